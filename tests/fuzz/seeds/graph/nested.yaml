buffers: {v: {dtype: u32, init: [1, 2]}}
graphs:
  part: {nodes: {f: {type: memset, to: v(k), value: k}}}
  tail: {nodes: {a: {type: kernel, function: k}}, flags: use_node_priority}
nodes:
  g: {type: graph, for: {k: 2}, use: part}
  loop:
    type: conditional
    while: 1
    after: g
    body:
      s: {type: kernel, function: k_us, args: [loop, {struct: [i8(1), v, f32(0.5)]}]}
      p: {type: conditional, switch: v(0) % 2, cases: [{}, {e: {type: empty}}], after: s}
  c: {type: conditional, if: v(1) > 0 and v(0), then: {}, else: {}, after: loop}
  go: {type: kernel, function: k_gbx, args: [tail, true, {bytes: "01 ff"}]}
