# Two graphs on two streams meet through a flag in memory, with no event and no kernel that polls.
buffers:
  flag: {dtype: u32, shape: 1}
  made: {dtype: u32, shape: 1Ki}
  used: {dtype: u32, shape: 1Ki}
graphs:
  producer:
    nodes:
      think: {type: kernel, function: spin, args: 50e3}
      write: {type: memset, to: made, value: 7, after: think}
      raise: {type: batch_mem_op, ops: [{barrier: gpu}, {write: flag(0), value: 1}], after: write}
nodes:
  wait: {type: batch_mem_op, ops: {wait: flag(0), geq: 1}}
  read: {type: memcpy, from: made, to: used, after: wait}
launch: [{graph: producer, stream: side}, main]
expect:
  used: 7
