# A programmatic edge lets a kernel start while the one before it still runs. Needs compute capability 9.0.
# Try: cugraphrun graphs/programmatic.yaml --sweep port=default,programmatic
params: {steps: 100, port: programmatic}
modules:
  chain: |
    __global__ void step(int *x) {
      asm volatile("griddepcontrol.launch_dependents;");
      asm volatile("griddepcontrol.wait;" ::: "memory"); // from here on, the last step's writes are visible
      x[blockIdx.x * blockDim.x + threadIdx.x] += 1;
    }
buffers:
  x: {dtype: i32, shape: 16Ki}
nodes:
  step:
    type: kernel
    for: {k: steps}
    function: step
    threads: 16Ki
    args: x
    after: {node: step(k - 1) if k > 0, port: $port}
expect:
  x: steps
