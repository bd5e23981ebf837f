# Features that work alone, together.
load helpers
load gpu

@test "conditions read every kind of memory that the GPU can, in the setup too" {
    holds <<'END'
modules: {k: {source: "__device__ int flag = 1;"}}
buffers:
  pinned: {dtype: i32, init: [1], memory: pinned}
  managed: {dtype: i32, init: [1], memory: managed}
  flag: {dtype: i32, shape: 1, symbol: flag}
  hit: {dtype: i32, shape: 2}
setup:
  first: {type: conditional, if: flag(0), then: {a: {type: memset, to: hit(0), value: 1}}}
nodes:
  own: {type: alloc, dtype: i32, shape: 1}
  fill: {type: memset, to: own, value: 1, after: own}
  all:
    type: conditional
    after: fill
    if: pinned(0) + managed(0) + flag(0) + own(0) == 4
    then: {a: {type: memcpy, from: own, to: hit(1)}}
  drop: {type: free, buffer: own, after: all}
expect: {hit: 1}
END
}

@test "handles reach kernels in children, in structs and by index, and bodies hold children" {
    holds <<'END'
modules:
  k: kernels.cu
  packed: |
    struct Choice { unsigned value; cudaGraphConditionalHandle handle; };
    __global__ void choose(Choice choice) { cudaGraphSetConditional(choice.handle, choice.value); }
buffers: {x: {dtype: i32, shape: 4}, out: {dtype: i32, shape: 2, memory: pinned}}
nodes:
  choose: {type: kernel, function: choose, args: {struct: [u32(1), pick]}}
  pick: {type: conditional, switch: 0, cases: [{}, {a: {type: memset, to: x(2), value: 5}}], after: choose}
  beside: {type: graph, nodes: {a: {type: kernel, function: decide, args: [branch, 1]}}}
  branch: {type: conditional, if: 0, then: {a: {type: memset, to: x(3), value: 6}}, after: beside}
  loop:
    type: conditional
    for: {k: 2}
    while: 1
    body:
      child: {type: graph, nodes: {a: {type: kernel, function: increase, args: [x(k), 1]}}}
      off: {type: kernel, function: store, args: [x(k), 100], enabled: false, after: child}
      copy: {type: memcpy, from: x(k), to: out(k), after: off}
      test: {type: kernel, function: repeat_below, args: [loop(k), x(k), 3 + k], after: off}
expect: {x: [3, 4, 5, 6], out: [3, 4]}
END
}

@test "one graph is launched by the setup's kernel, by main's, and twice by the host" {
    holds <<'END'
modules:
  k: kernels.cu
  launcher: "__global__ void fire(cudaGraphExec_t graph) { cudaGraphLaunch(graph, cudaStreamGraphFireAndForget); }"
buffers: {x: {dtype: i32, shape: 1}}
graphs: {worker: {nodes: {a: {type: kernel, function: increase, args: [x, 1]}}}}
setup: {a: {type: kernel, function: fire, args: worker}}
nodes: {a: {type: kernel, function: fire, args: worker}}
launch: [worker, main, worker]
expect: {x: 4}
END
}

@test "events within a graph and in a child, a span across graphs, and graphs with nothing in them" {
    holds <<'END'
buffers: {x: {shape: 1}}
graphs:
  idle: {nodes: {}}
  first: {nodes: {child: {type: graph, nodes: {begin: {type: event_record}}}}}
nodes:
  nothing: {type: graph, nodes: {}}
  slow: {type: kernel, function: spin, args: 200e3}
  end: {type: event_record, after: slow}
  wait: {type: event_wait, event: end, after: end}
  mark: {type: memset, to: x, value: 1, after: wait}
launch: [idle, first, main]
spans: {across: [begin, end]}
expect: {x: 1}
END
    assert_report '.timing.spans.across.min >= 200'
}

@test "copies and memsets between all kinds of memory" {
    holds <<'END'
buffers:
  a: {dtype: i32, shape: [4, 8], memory: pageable, init: i}
  b: {dtype: i32, shape: [4, 8], memory: pinned}
  c: {dtype: i32, shape: [4, 8], memory: managed}
  d: {dtype: i32, shape: [4, 8]}
  e: {dtype: i32, shape: [4, 8], memory: pageable}
nodes:
  ab: {type: memcpy, from: a, to: b}
  fill_b: {type: memset, to: b(..)(..2), value: -1, after: ab}
  bc: {type: memcpy, from: b(..)(..7), to: c(..)(..7), after: fill_b}
  fill_c: {type: memset, to: c(..)(7..), value: -2, after: bc}
  cd: {type: memcpy, from: c, to: d, after: fill_c}
  de: {type: memcpy, from: d, to: e, after: cd}
expect: {e: -1 if i % 8 < 2 else -2 if i % 8 == 7 else i}
END
}

@test "each_launch changes conditionals, host arguments, graph memory and what is enabled, by each method" {
    holds --sweep how=nodes,graph,reinstantiate <<'END'
params: {pos: 0, how: nodes}
modules:
  k: kernels.cu
  host: {language: c, source: "void note(void **args) { **(int **)args[0] = *(int *)args[1]; }"}
buffers:
  turns: {dtype: i32, shape: 4}
  odd: {dtype: i32, shape: 1}
  noted: {dtype: i32, shape: 4, memory: pinned}
  passed: {dtype: i32, shape: 4}
nodes:
  loop: {type: conditional, while: turns(pos) < 2 * pos, body: {a: {type: kernel, function: increase, args: [turns(pos), 1]}}}
  odd: {type: kernel, function: increase, args: [odd, 1], enabled: pos % 2}
  note: {type: host, function: note, args: [noted(pos), i32(pos + 1)]}
  own: {type: alloc, dtype: i32, shape: 1}
  fill: {type: kernel, function: store, args: [own, pos], after: own}
  pass: {type: kernel, function: move, args: [own, passed(pos)], after: fill}
  drop: {type: free, buffer: own, after: pass}
flags: upload
launches: 4
each_launch: {params: {pos: launch}, method: $how}
expect: {turns: 2 * i, odd: 2, noted: i + 1, passed: i}
END
}

@test "each_launch by reinstantiate changes the shape, and leaves graph memory" {
    holds <<'END'
params: {count: 1}
modules: {k: kernels.cu}
buffers: {x: {dtype: i32, shape: 1}}
nodes:
  step: {type: kernel, for: {k: count}, function: increase, args: [x, 1], after: step(k - 1) if k > 0}
  left: {type: alloc, dtype: i32, shape: 1}
  keep: {type: memcpy, from: x, to: left, after: [left, step]}
flags: auto_free_on_launch
launches: 4
each_launch: {params: {count: launch + 1}, method: reinstantiate}
expect: {x: 10, left: 10}
END
}

@test "more launches than the driver can queue are timed without the gate" {
    holds <<'END'
modules: {k: kernels.cu}
buffers: {x: {dtype: i32, shape: 1}}
nodes: {a: {type: kernel, function: increase, args: [x, 1]}}
launches: 10000
expect: {x: 10000}
END
    assert_report '.timing | (.gated | not) and .samples == 3'
}

@test "what kernels and host functions print stays out of a JSON report" {
    holds <<'END'
modules:
  k: '__global__ void say() { printf("from the kernel\n"); }'
  host: {language: c, source: "#include <stdio.h>\nvoid speak(void **args) { puts(\"from the host\"); }"}
buffers: {x: {shape: 1}}
nodes: {a: {type: kernel, function: say}, b: {type: host, function: speak}}
expect: {x: 0}
END
    assert_stderr 'from the kernel'
    assert_stderr 'from the host'
}
