# Independent kernels, of which every sixteenth takes 40 us and the others 1 us.
params: {n: 512}
nodes:
  work: {type: kernel, function: spin, for: {i: n}, args: [40000 if i % 16 == 15 else 1000]}
