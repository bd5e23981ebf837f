# Each kernel waits for the one before it.
params: {n: 1000}
modules: {m: kernels.cu}
buffers:
  x: {dtype: f32, shape: 16Ki}
x-add: &add {type: kernel, function: add, grid: 64, block: 256}
nodes:
  add: {<<: *add, for: {i: n}, args: x, after: add(i - 1) if i > 0}
expect: {x: n}
