x-free: &free {type: free, for: {i: 2}}
modules: {m: {source: "int a;", defines: {A: 1}}}
buffers: {flag: {dtype: u64, shape: 1}, s: {shape: 4, symbol: a, module: m}}
semaphores: {t: {signal: 1, wait: 2}}
setup: {z: {type: memset, to: flag}}
graphs:
  later:
    nodes:
      w: {type: event_wait, event: r}
      f: {<<: *free, buffer: tmp(i), after: w}
      e: {type: event_record, after: f}
nodes:
  tmp: {type: alloc, for: {i: 2}, dtype: f16, shape: 4}
  o: {type: batch_mem_op, ops: [{write: flag, value: 1}, {wait: flag(0), geq: 1}, {barrier: gpu}]}
  in: {type: semaphore_wait, values: {t: 1}}
  out: {type: semaphore_signal, values: {t: 2}, after: in}
  r: {type: event_record, after: [tmp, o]}
  h: {type: host, sleep: 5us}
launch: [main, {graph: later, stream: side}]
launches: 2
spans: {all: [r, e]}
updates: [{nodes: {h: null}, result: topology_changed}]
