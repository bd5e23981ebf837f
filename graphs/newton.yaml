# Square roots by Newton's method. The GPU decides when to stop, with no trip to the CPU.
#   cugraphrun graphs/newton.yaml
#   cugraphrun dot graphs/newton.yaml | dot -Tsvg >graphs/newton.svg
name: Newton's method
params: {strips: 4, width: 64Ki}
modules:
  newton: |
    __global__ void refine(int n, const float *a, float *x, unsigned *unsettled) {
      int i = blockIdx.x * blockDim.x + threadIdx.x;
      if (i >= n) return;
      float better = (x[i] + a[i] / x[i]) / 2;
      if (fabsf(better - x[i]) > 1e-5f * better) atomicAdd(unsettled, 1);
      x[i] = better;
    }
    __global__ void tally(int n, const unsigned *unsettled, unsigned *left, unsigned *steps) {
      *left = 0;
      for (int k = 0; k < n; k++) *left += unsettled[k];
      ++*steps;
    }
buffers:
  a: {dtype: f32, shape: [strips, width], init: i + 1}
  x: {dtype: f32, shape: [strips, width]}
  roots: {dtype: f32, shape: [strips, width], memory: pinned}
  unsettled: {dtype: u32, shape: strips}
  left: {dtype: u32, shape: 1}
  steps: {dtype: u32, shape: 1, memory: pinned}
nodes:
  guess: {type: memset, to: x, value: 1}
  solve:
    type: conditional
    after: guess
    do_while: left(0) > 0 and steps(0) < 100
    body:
      clear: {type: memset, to: unsettled}
      strip:
        type: kernel
        for: {k: strips}
        function: refine
        threads: width
        args: [width, a(k), x(k), unsettled(k)]
        after: clear
      count: {type: kernel, function: tally, args: [strips, unsettled, left, steps], after: strip}
  fetch: {type: memcpy, from: x, to: roots, after: solve}
  say: {type: host, print: "settled in {steps(0)} steps", after: solve}
expect:
  roots: {equals: sqrt(i + 1), rtol: 1e-6}
