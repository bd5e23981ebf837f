# Two graphs on two streams. An event orders them, and a span times a part of one.
buffers:
  made: {dtype: u32, shape: 1Mi}
  used: {dtype: u32, shape: 1Mi}
graphs:
  producer:
    nodes:
      start: {type: event_record}
      think: {type: kernel, function: spin, args: 100e3, after: start}
      write: {type: memset, to: made, value: 7, after: think}
      ready: {type: event_record, after: write}
nodes:
  wait: {type: event_wait, event: ready}
  read: {type: memcpy, from: made, to: used, after: wait}
launch: [{graph: producer, stream: side}, main]
spans:
  producing: [start, ready]
expect:
  used: 7
