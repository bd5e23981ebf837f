# A chain in which each kernel waits for the five before it.
params: {n: 1000}
modules: {m: kernels.cu}
buffers:
  x: {dtype: f32, shape: 16Ki}
x-add: &add {type: kernel, function: add, grid: 64, block: 256}
nodes:
  add: {<<: *add, for: {i: n}, args: x, after: "add(max(i - 5, 0)..i)"}
expect: {x: n}
