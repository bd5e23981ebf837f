# Layers of independent kernels, with an empty node between one and the next.
params: {layers: 10, n: 100}
modules: {m: kernels.cu}
buffers:
  x: {dtype: f32, shape: [n, 16Ki]}
x-add: &add {type: kernel, function: add, grid: 64, block: 256}
nodes:
  meet: {type: empty, for: {l: layers}, after: add(l - 1) if l > 0}
  add: {<<: *add, for: [{l: layers}, {i: n}], args: x(i), after: meet(l)}
expect: {x: layers}
