#!/usr/bin/env bats
# --streams. Which calls a graph becomes is tested in unit/test_schedule.c.

load helpers
load measure

# One node of each type that streams can express, but semaphores.
every_type() {
    cp "$ROOT/tests/data/kernels.cu" .
    graph <<'EOF'
modules: {k: kernels.cu}
buffers:
  v: {dtype: i32, shape: 4}
  flag: {dtype: u32, shape: 1}
  image: {dtype: u16, shape: [4, 4]}
  out: {dtype: u16, shape: [4, 4], memory: pinned}
nodes:
  tmp: {type: alloc, dtype: i32, shape: 1}
  slow: {type: kernel, function: spin, args: 200e3, after: tmp}
  put: {type: kernel, function: store, args: [tmp, 5], after: slow}
  gap: {type: empty, after: put}
  child:
    type: graph
    after: gap
    nodes:
      take: {type: kernel, function: move, args: [tmp, v(0)]}
      twice: {type: kernel, function: multiply, args: [v(0), 2], after: take}
  drop: {type: free, buffer: tmp, after: child}
  never: {type: kernel, function: store, args: [v(3), 1], enabled: false}
  paint: {type: memset, to: image(1..3)(0..2), value: 7}
  fetch: {type: memcpy, from: image(1..3)(0..2), to: out(0..2)(2..4), after: paint}
  nap: {type: host, print: awake, after: fetch}
  mark: {type: event_record, after: nap}
  marked: {type: event_wait, event: mark, after: mark}
  raise: {type: batch_mem_op, ops: {write: flag, value: 9}, after: marked}
  last: {type: memcpy, from: v(0), to: v(1), after: [child, raise]}
expect:
  v: [10, 10, 0, 0]
  flag: 9
  out: 7 if i < 8 and i % 4 > 1 else 0
EOF
}

@test "a chain is one call a node on one stream, with no event" {
    use_logged_stub
    chain
    tool_json graph.yaml -n 0 -D n=50 --streams
    assert_status 0
    assert_report '.streams | .streams == 1 and .calls == 50 and .event_calls == 0 and .speedup == null'
    assert_calls cuLaunchKernelEx 50
    assert_calls cuStreamCreate 1
    assert_calls cuEventRecord 0
}

@test "the speed-up is the ratio of the medians" {
    use_logged_stub
    chain
    tool_json graph.yaml -n 5 -D n=50 --streams --raw
    assert_report '(.streams.speedup - .streams.wall_us.median / .timing.wall_us.median | fabs) < 0.1
        and (.streams.wall_us.raw | length) == 5'
    tool graph.yaml -n 5 -D n=50 --streams
    assert_stdout 'streams: 50 calls a launch on 1 stream$'
}

@test "each type of node becomes its stream call, and expect applies to them too" {
    use_logged_stub
    every_type
    tool_json graph.yaml -n 0 --streams --no-blame
    assert_status 1
    assert_report '[.streams.checks[].ok] == [false, false, false]'
    assert_calls cuLaunchKernelEx 4
    for call in cuMemAllocFromPoolAsync cuMemFreeAsync cuMemsetD2D16Async cuMemcpy3DAsync cuLaunchHostFunc \
        cuStreamBatchMemOp cuMemPoolDestroy; do
        assert_calls "$call" 1
    done
}

@test "each launch has its own calls and no update, and what it leaves allocated is freed" {
    use_logged_stub
    graph <<'EOF'
params: {n: 1}
nodes:
  tmp: {type: alloc, shape: 8}
  a: {type: kernel, function: spin, args: n}
flags: auto_free_on_launch
launches: 3
each_launch: {params: {n: launch}}
EOF
    tool_json graph.yaml -n 0 --streams
    assert_status 0
    sed -i '1,/cuMemPoolCreate/d' "$STUB_LOG"
    assert_calls cuGraphExecNodeSetParams 0
    assert_calls cuLaunchKernelEx 3
    assert_calls cuMemAllocFromPoolAsync 3
    # One more is for what the graph left.
    assert_calls cuMemFreeAsync 4
}

@test "streams run the file as it is before its updates, and after all other timing" {
    use_logged_stub
    chain
    echo 'updates: [{params: {n: 9}}]' >>graph.yaml
    tool_json graph.yaml -n 1 --streams
    assert_report '.ok and .streams.calls == 3'
    sed -i '1,/cuLaunchKernelEx/d' "$STUB_LOG"
    assert_calls cuGraphLaunch 0
}

@test "a node that streams cannot express is named, and the graph is timed all the same" {
    use_logged_stub
    graph <<'EOF'
nodes:
  a: {type: kernel, function: nop}
  pick: {type: conditional, if: 1, then: {b: {type: kernel, function: nop}}}
EOF
    tool_json graph.yaml -n 1 --streams
    assert_status 0
    assert_diagnostic ignored 3 "cannot express the conditional node 'pick'"
    assert_report '.timing.samples == 1 and (.streams | .node == "pick" and .wall_us == null and .speedup == null)'
    graph <<'EOF'
modules: {k: "__global__ void again() { cudaGraphLaunch(cudaGetCurrentGraphExec(), cudaStreamGraphTailLaunch); }"}
nodes: {a: {type: kernel, function: again}}
flags: [device_launch, upload]
EOF
    tool graph.yaml -n 1 --streams
    assert_stdout "streams cannot express 'a': only a kernel that is in a graph"
    assert_calls cuLaunchKernelEx 0
}

@test "a wait never shares a stream with work that it does not precede" {
    use_logged_stub
    graph <<'EOF'
params: {n: 2}
buffers: {flag: {dtype: u32, shape: 1}}
nodes:
  a: {type: batch_mem_op, ops: {wait: flag, eq: 1}}
  b: {type: kernel, function: nop, for: {k: n}}
  c: {type: batch_mem_op, ops: {write: flag, value: 1}}
EOF
    tool_json graph.yaml -n 3 --streams --sweep n=2,20
    assert_reports '.[0].streams.streams == 4 and .[1].streams.node == "a"'
}

@test "a stream call that fails names its node" {
    use_logged_stub
    chain
    STUB_FAIL=cuLaunchKernelEx:2 tool_json graph.yaml -n 0 --streams
    assert_status 3
    assert_diagnostic cuda 3 "cuLaunchKernelEx failed for the kernel node 'a\\(1\\)'"
}

@test "on a GPU, streams give the same results for each type of node, and print nothing" {
    require_gpu
    every_type
    tool_json graph.yaml -n 3 --streams --timeout 10s
    assert_status 0
    assert_report '[.streams.checks[].ok] == [true, true, true] and .streams.wall_us.min > 200'
    # shellcheck disable=SC2154 # `tool` sets stderr
    [[ $(grep -c awake <<<"$stderr") == 1 ]]
}
