# Independent child graphs, each of independent kernels.
params: {n: 50, width: 20}
modules: {m: kernels.cu}
buffers:
  x: {dtype: f32, shape: [n, width, 16Ki]}
x-add: &add {type: kernel, function: add, grid: 64, block: 256}
nodes:
  part:
    type: graph
    for: {i: n}
    nodes:
      add: {<<: *add, for: {k: width}, args: x(i)(k)}
expect: {x: 1}
