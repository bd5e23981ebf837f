load helpers
load gpu

@test "graph memory passes from one graph to the next, and through a moved child" {
    holds <<'END'
buffers: {x: {dtype: u32, shape: 2}}
graphs:
  first:
    nodes:
      kept: {type: alloc, dtype: u32, shape: 16Mi}
      fill: {type: memset, to: kept, value: 3, after: kept}
nodes:
  read: {type: memcpy, from: kept(5), to: x(0)}
  drop: {type: free, buffer: kept, after: read}
  child:
    type: graph
    nodes:
      own: {type: alloc, dtype: u32, shape: 1}
      fill: {type: memset, to: own, value: 4, after: own}
      read: {type: memcpy, from: own, to: x(1), after: fill}
      drop: {type: free, buffer: own, after: read}
launch: [first, main]
launches: 2
expect: {x: [3, 4]}
END
    assert_report '.memory.graph_peak_bytes >= 64 * 1024 * 1024'
}

@test "leftover graph memory is checked, saved and freed between runs, of a batch too" {
    holds <<'END'
nodes:
  left: {type: alloc, dtype: u16, shape: 8}
  fill: {type: memset, to: left, value: 0x4141, after: left}
expect: {left: 0x4141}
save: {left: left.bin}
END
    [[ $(<left.bin) == AAAAAAAAAAAAAAAA ]]
    tool -n 2 --batch 3 graph.yaml
    assert_status 0
}

@test "auto_free_on_launch lets a graph that never frees be launched again" {
    holds --flags auto_free_on_launch <<'END'
nodes:
  left: {type: alloc, dtype: u32, shape: 1Mi}
  fill: {type: memset, to: left, value: 1, after: left}
launches: 5
expect: {left: 1}
END
    tool_json graph.yaml
    assert_diagnostic lifetime 2
}

@test "upload is done before the first launch" {
    holds --flags upload <<'END'
buffers: {x: {shape: 1}}
nodes: {a: {type: memset, to: x, value: 1}, b: {type: kernel, for: {k: 5000}, function: nop, after: b(k - 1) if k > 0}}
expect: {x: 1}
END
    assert_report '.flags == ["upload"] and .setup_us.upload > 0'
}

@test "device_launch lets a graph launch itself, and a kernel tail-launches another" {
    holds <<'END'
modules:
  k: kernels.cu
  launcher: |
    __global__ void again(int *count, cudaGraphExec_t last) {
      const cudaGraphExec_t self = cudaGetCurrentGraphExec();
      cudaGraphLaunch(++*count < 7 && self ? self : last, cudaStreamGraphTailLaunch);
    }
buffers: {x: {dtype: i32, shape: 1}}
graphs: {last: {nodes: {a: {type: kernel, function: multiply, args: [x, 10], allow: race}}}}
nodes: {a: {type: kernel, function: again, args: [x, last]}}
flags: [device_launch, upload]
expect: {x: 70}
END
    tool_json -n 0 graph.yaml --flags none
    assert_report '.checks[0].max_abs_error == 60'
}

@test "use_node_priority lets an urgent kernel pass the blocks of a long one" {
    holds <<'END'
params: {blocks: 20000}
modules:
  k: |
    __global__ void crowd(int *done) {
      for (int i = 0; i < 20; i++) __nanosleep(2000);
      if (!threadIdx.x) atomicAdd(done, 1);
    }
    __global__ void look(const int *done, int *seen) { *seen = *done; }
buffers: {done: {dtype: i32, shape: 1}, seen: {dtype: i32, shape: 1}}
nodes:
  crowd: {type: kernel, function: crowd, grid: blocks, block: 768, args: done, priority: 0, allow: race}
  delay: {type: kernel, function: spin, args: 100e3, priority: -5}
  look: {type: kernel, function: look, block: 768, args: [done, seen], priority: -5, after: delay}
flags: use_node_priority
expect: {seen: {max: blocks / 2}}
END
    tool -n 0 graph.yaml --flags none
    assert_status 1
}

@test "a span lies within its run, and streams join between launches" {
    holds <<'END'
modules: {k: kernels.cu}
buffers: {x: {dtype: i32, shape: 1}}
graphs:
  first:
    nodes:
      begin: {type: event_record}
      slow: {type: kernel, function: spin, args: 300e3, after: begin}
      add: {type: kernel, function: increase, args: [x, 1], after: slow}
      end: {type: event_record, event: added, after: add}
nodes:
  wait: {type: event_wait, event: added}
  slow: {type: kernel, function: spin, args: 600e3, after: wait}
  times: {type: kernel, function: multiply, args: [x, 10], after: slow}
launch: [{graph: first, stream: side}, main]
launches: 3
spans: {adding: [begin, added]}
expect: {x: 1110}
END
    assert_report '.timing | .spans.adding.min >= 300 and .gpu_us.min >= 2700 and .wall_us.min >= 2700 and .gated'
}

@test "each comparison of a wait holds the graph until its value is written, in 32 and 64 bits" {
    holds --sweep width=u32,u64 <<'END'
params: {width: u32}
buffers:
  flags: {dtype: $width, init: [0, 0, 0, ~0 & 0xffffffff]}
  host_flag: {dtype: $width, shape: 1, memory: pinned}
  data: {dtype: u32, shape: 4}
  seen: {dtype: u32, shape: 4}
graphs:
  writer:
    nodes:
      pause: {type: kernel, for: {k: 4}, function: spin, args: 200e3, after: raise(k - 1) if k > 0}
      write: {type: memset, for: {k: 4}, to: data(k), value: 1, after: pause(k), allow: race}
      raise:
        type: batch_mem_op
        for: {k: 4}
        ops: [{barrier: sys}, {write: flags(k), value: 6}, {write: host_flag(0), value: k}]
        after: write(k)
nodes:
  geq: {type: batch_mem_op, ops: {wait: flags(0), geq: 5}}
  eq: {type: batch_mem_op, ops: {wait: flags(1), eq: 6}, after: read0}
  any: {type: batch_mem_op, ops: {wait: flags(2), and: 3}, after: read1}
  nor: {type: batch_mem_op, ops: [{wait: flags(3), nor: 0xfffffffe}, {wait: host_flag(0), eq: 3}], after: read2}
  read0: {type: memcpy, from: data(0), to: seen(0), after: geq}
  read1: {type: memcpy, from: data(1), to: seen(1), after: eq}
  read2: {type: memcpy, from: data(2), to: seen(2), after: any}
  read3: {type: memcpy, from: data(3), to: seen(3), after: nor}
launch: [{graph: writer, stream: side}, main]
expect: {seen: 1, flags: 6}
END
}

@test "flush runs where the GPU has it, and otherwise names what is missing" {
    graph <<<'nodes: {a: {type: batch_mem_op, ops: {flush: true}}}'
    tool_json devices
    local has_flush
    has_flush=$(jq '.devices[0].features | any(. == "flush")' <<<"$output")
    tool_json -n 1 graph.yaml
    if [[ $has_flush == true ]]; then
        assert_status 0
    else
        assert_status 5
        assert_diagnostic no-gpu 1 CAN_FLUSH_REMOTE_WRITES
    fi
}

@test "the Vulkan side signals first, or answers, on several semaphores and through updates" {
    holds <<'END'
params: {by: 1}
modules: {k: kernels.cu}
buffers: {x: {dtype: i32, shape: 1}}
semaphores: {lead: {signal: 1, wait: 2}, answer: {wait: 3, signal: 5}}
nodes:
  a: {type: semaphore_wait, values: {lead: 1}}
  b: {type: semaphore_signal, values: {answer: 3}, after: a}
  c: {type: semaphore_wait, values: {answer: 5}, after: b}
  d: {type: kernel, function: increase, args: [x, by], after: c}
  e: {type: semaphore_signal, values: {lead: 2}, after: d}
launches: 3
expect: {x: 3 * by}
updates: [{params: {by: 2}, result: success}, {params: {by: 3}, method: nodes, result: success}]
END
    assert_report '.timing.gated | not'
}

@test "an inherited semaphore is waited for and signalled" {
    graph <<'END'
semaphores: {frame: {fd: 9, timeline: true}}
nodes:
  a: {type: semaphore_wait, values: {frame: 1}}
  b: {type: semaphore_signal, values: {frame: 2}, after: a}
END
    run --separate-stderr timeout 60 "$PROGRAMS/semaphore_parent" "$CUGRAPHRUN" -n 0 graph.yaml
    assert_status 0
    assert_stderr 'the parent was answered'
}
