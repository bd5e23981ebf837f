# Graph memory: each step allocates its scratch space and frees it, and the next step gets the same memory again.
# The report's peak is that of one step. Try -D in_turn=false, which lets all steps run at once.
params: {steps: 4, n: 16Mi, in_turn: true}
buffers:
  last: {dtype: u32, shape: steps}
x-each: &each {for: {k: steps}}
nodes:
  tmp: {<<: *each, type: alloc, dtype: u32, shape: n, after: drop(k - 1) if in_turn and k > 0}
  fill: {<<: *each, type: memset, to: tmp(k), value: k + 1, after: tmp(k)}
  read: {<<: *each, type: memcpy, from: tmp(k)(n - 1), to: last(k), after: fill(k)}
  drop: {<<: *each, type: free, buffer: tmp(k), after: read(k)}
expect:
  last: i + 1
