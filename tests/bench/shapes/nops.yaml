# Independent kernels of one thread that do nothing.
params: {n: 1000}
nodes:
  work: {type: kernel, function: nop, for: {i: n}}
