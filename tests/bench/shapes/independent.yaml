# Small kernels that wait for nothing.
params: {n: 1000}
modules: {m: kernels.cu}
buffers:
  x: {dtype: f32, shape: [n, 16Ki]}
x-add: &add {type: kernel, function: add, grid: 64, block: 256}
nodes:
  add: {<<: *add, for: {i: n}, args: x(i)}
expect: {x: 1}
