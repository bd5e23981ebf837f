x-a: &a {type: empty, after: [b, ~]}
nodes:
  n: {<<: [*a], k: !!str null}
p: {nodes: {n: {type: host, k: }}}
