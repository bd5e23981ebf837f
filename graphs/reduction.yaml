# A sum in two stages, with a kernel template from a file. A host function in C then makes a mean of it.
params: {n: 4Mi, blocks: 512}
modules:
  sums: ../kernels/reduction.cu
  callbacks:
    language: c
    source: |
      void divide(void **args) {
        const double *total = *(double **)args[0];
        double *mean = *(double **)args[2];
        *mean = *total / *(int *)args[1];
      }
buffers:
  x: {dtype: f32, shape: n, init: i}
  partial: {dtype: f64, shape: blocks}
  total: {dtype: f64, shape: 1, memory: pinned}
  mean: {dtype: f64, shape: 1, memory: pinned}
nodes:
  first: {type: kernel, function: "block_sums<float, double>", grid: blocks, block: 256, args: [x, n, partial]}
  second: {type: kernel, function: "block_sums<double, double>", block: 256, args: [partial, blocks, total], after: first}
  average: {type: host, function: divide, args: [total, i32(n), mean], after: second}
  say: {type: host, print: "the mean is {mean(0)}", after: average}
expect:
  mean: {equals: (n - 1) / 2, rtol: 1e-7}
