# Independent child graphs, each a short chain.
params: {n: 200, steps: 5}
modules: {m: kernels.cu}
buffers:
  x: {dtype: f32, shape: [n, 16Ki]}
x-add: &add {type: kernel, function: add, grid: 64, block: 256}
nodes:
  part:
    type: graph
    for: {i: n}
    nodes:
      add: {<<: *add, for: {k: steps}, args: x(i), after: add(k - 1) if k > 0}
expect: {x: steps}
