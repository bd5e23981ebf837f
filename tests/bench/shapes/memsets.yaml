# A chain with a memset before each kernel.
params: {n: 500}
modules: {m: kernels.cu}
buffers:
  x: {dtype: f32, shape: 16Ki}
x-add: &add {type: kernel, function: add, grid: 64, block: 256}
nodes:
  clear: {type: memset, for: {i: n}, to: x, value: i, after: add(i - 1) if i > 0}
  add: {<<: *add, for: {i: n}, args: x, after: clear(i)}
expect: {x: n}
