# Seven graphs for the benchmarks of `compare`: the first, and one for each update. With more=1, each takes about 5%
# longer, the launch included.
params: {more: 0, n: 64Mi + more * 3456Ki}
modules:
  k: |
    __global__ void scale(const float *x, float *y) {
      int i = blockIdx.x * blockDim.x + threadIdx.x;
      y[i] = 2 * x[i];
    }
nodes:
  a: {type: kernel, function: nop, grid: 1 + more * 500}
updates:
  - {name: 10 µs kernel, nodes: {a: {function: spin, grid: null, args: 10000 + more * 800}}}
  - name: chain of 200
    nodes: {a: {function: nop, args: null, for: {k: 200 + more * 11}, after: a(k - 1) if k > 0}}
  - {name: 4 chains of 100, nodes: {a: {for: {k: 400 + more * 24}, after: a(k - 4) if k > 3}}}
  - {name: 100 side by side, nodes: {a: {for: {k: 100 + more * 5}, after: null}}}
  - {name: 100 of 200 µs side by side, nodes: {a: {for: {k: 100}, function: spin, args: 200000 + more * 15000}}}
  - name: 512 MiB moved
    buffers: {x: {dtype: f32, shape: n}, y: {dtype: f32, shape: n}}
    nodes: {a: {function: scale, args: [x, y], threads: n, for: null}}
