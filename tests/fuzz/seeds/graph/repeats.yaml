params: {n: 3, T: i32, m: n * 2}
buffers:
  x: {dtype: $T, shape: [n, m], init: i % 7}
  y: {dtype: i32, shape: m, memory: pinned, init: {random: uniform, max: 9}}
nodes:
  a: {type: kernel, function: k_rwi, for: [{k: n}, {r: k..n}], let: {v: x(k)}, args: [v, x(r)(1..), k], after: [a(k - 1) if k > 0]}
  b: {type: kernel, function: k, threads: [8, 2], when: n > 1, after: {node: a(0)(0), port: programmatic}}
  c: {type: memcpy, from: x(0..2)(0..3), to: y, after: [a, b], allow: race}
  d: {type: host, print: "{y(0) + 1} {{", after: c}
expect: {y(1..): {equals: initial(x(i)) * 2, rtol: 1e-3}, x(0)(..2): [1, 2]}
save: {y: y.npy}
