#!/usr/bin/env bats
# Sampling, its options and its warnings.

load helpers
load measure

@test "five samples have no interval, and more have one that allows for other processes" {
    use_stub
    graph <<<'nodes: {a: {type: empty}}'
    tool_json -n 5 graph.yaml
    assert_report '.timing.wall_us.ci95 == null'
    tool -n 1 graph.yaml
    [[ $output != *±* ]]
    # The stub's events are always 1 ms apart.
    tool_json -n 6 graph.yaml
    assert_report '.timing.gpu_us | .drift > 3 and (.ci95[1] - .ci95[0] - 2 * .drift | fabs) < 0.01'
}

@test "--cold does not go with --batch" {
    graph <<<'nodes: {a: {type: empty}}'
    for command in run 'tune -o out.yaml'; do
        # shellcheck disable=SC2086 # several words
        tool $command graph.yaml --cold --batch 2
        assert_status 2
        assert_stderr 'exclude each other'
    done
}

@test "-n gives that many samples of each time, and --raw lists them" {
    use_logged_stub
    chain
    tool_json graph.yaml -n 7 --raw
    assert_status 0
    assert_report '.timing | .samples == 7 and .gated and .gpu_us.median == 1000 and
        all(.wall_us, .launch_us, .gpu_us; (.raw | length) == 7 and (.raw | sort[3]) == .median and (.raw | min) == .min)'
    assert_calls cuLaunchKernel 7
    tool graph.yaml --raw
    assert_status 2
}

@test "the GPU resets a pinned buffer, and the CPU a pageable one, or one whose copy the GPU has no room for" {
    use_logged_stub
    graph <<'EOF'
params: {where: pinned}
buffers: {y: {dtype: i32, shape: 4, memory: $where, init: i}}
nodes: {a: {type: memcpy, from: y(0), to: y(1)}}
expect: {y(2..4): initial(y(i + 2))}
EOF
    sed 's/init: i/init: 7/' graph.yaml >constant.yaml
    # calls_in NAME ARGS...: 50 samples of each of two times take 100 resets.
    calls_in() {
        rm -f "$STUB_LOG"
        tool_json -n 50 "${@:2}"
        assert_status 0
        calls=$(grep -cx "$1" "$STUB_LOG") || true
    }
    calls_in cuMemsetD32Async constant.yaml
    ((calls >= 100))
    calls_in cuMemcpyAsync graph.yaml
    ((calls >= 100))
    calls_in cuMemcpyAsync graph.yaml -D where=pageable
    ((calls < 50))
    local -r out_of_memory=2
    STUB_FAIL=cuMemAlloc:2 STUB_ERROR=$out_of_memory calls_in cuMemcpyAsync graph.yaml
    ((calls < 50))
}

@test "the copies of pinned buffers take at most 1 GiB of the GPU's memory" {
    use_logged_stub
    graph <<'EOF'
params: {n: 2}
buffers: {x: {dtype: i64, shape: 64Mi, memory: pinned, init: i}, y: {dtype: i64, shape: n, memory: pinned, init: i}}
nodes: {a: {type: memset, to: x}, b: {type: memset, to: y}}
EOF
    tool_json -n 0 graph.yaml
    assert_status 0
    local allocations
    allocations=$(grep -cx cuMemAlloc "$STUB_LOG")
    rm "$STUB_LOG"
    tool_json -n 0 graph.yaml -D n=65Mi
    assert_status 0
    assert_calls cuMemAlloc $((allocations - 1))
}

@test "-n 0 launches once, and times nothing" {
    use_logged_stub
    chain
    tool_json graph.yaml -n 0
    assert_report '.ok and .timing.samples == 0 and .timing.wall_us == null'
    assert_calls cuGraphLaunch 1
    assert_calls cuEventRecord 0
}

@test "--batch divides by its count, and warns where a run would change the next" {
    use_logged_stub
    graph <<'EOF'
buffers: {v: {dtype: i32, shape: 1}}
nodes:
  once: {type: conditional, if: v(0) == 0, then: {set: {type: memset, to: v, value: 1}}}
EOF
    tool_json graph.yaml -n 2 --batch 8
    assert_report '.timing | .batch == 8 and .gpu_us.median == 125'
    assert_diagnostic batch 3 "'once' depends on 'v'"
}

@test "--cold flushes before every timed run" {
    use_logged_stub
    chain
    tool_json graph.yaml -n 2 --cold
    assert_report '.timing.cold'
    assert_calls cuMemsetD8Async $(($(grep -cx cuGraphLaunch "$STUB_LOG") - 1))
}

@test "a throttled clock and another process are warned of, with what to do" {
    use_logged_stub
    chain
    STUB_THROTTLE=4 STUB_PROCESSES=3 tool_json graph.yaml
    assert_status 0
    assert_report 'any(.timing.warnings[]; test("throttled by its power limit, to 1200 of 2000 MHz.*-lgc"))'
    assert_report 'any(.timing.warnings[]; test("^2 other processes have this GPU open"))'
    STUB_THROTTLE=64 tool graph.yaml
    assert_stdout 'Warning: .* throttled by heat'
}

@test "NVML is asked for a MIG instance under that name" {
    use_logged_stub
    chain
    STUB_MIG=1 STUB_THROTTLE=4 STUB_PROCESSES=2 tool_json graph.yaml
    assert_report '[.timing.warnings[] | select(test("throttled|other process"))] | length == 2'
}

@test "an idle clock and the tool's own process are no cause for a warning, and checking does without NVML" {
    use_logged_stub
    chain
    STUB_THROTTLE=1 tool_json graph.yaml
    assert_report '.ok and all(.timing.warnings[]; test("throttled|other process") | not)'
    tool_json graph.yaml -n 0
    assert_calls nvmlInit 1
}

@test "NVTX ranges mark the phases, and each is closed" {
    use_logged_stub
    chain
    echo 'updates: [{name: again}]' >>graph.yaml
    NVTX_INJECTION64_PATH=$PROGRAMS/stub/libcuda.so.1 tool graph.yaml -n 1 --streams
    assert_status 0
    grep -q ^range "$STUB_LOG" || skip "built without NVTX's headers"
    [[ $(sed -n 's/^range //p' "$STUB_LOG" | awk '!seen[$0]++' | paste -sd,) == \
        'load,compile,context,buffers,build,instantiate,checked run,check,warm-up,sampling,update,streams' ]]
    assert_calls 'end of range' "$(grep -c ^range "$STUB_LOG")"
}

@test "on a GPU, spans and gpu_us hold the kernel's own time, and a launch call that blocks turns the gate off" {
    require_gpu
    graph <<'EOF'
nodes:
  start: {type: event_record}
  wait: {type: kernel, function: spin, args: 200e3, after: start}
  stop: {type: event_record, after: wait}
spans: {waiting: [start, stop]}
EOF
    tool_json graph.yaml -n 20 --cold
    assert_status 0
    assert_report '.timing | .gated and .spans.waiting.min >= 200 and .gpu_us.min >= 200 and .wall_us.min >= 200'
    tool_json graph.yaml -n 1 --batch 2000
    assert_report '.ok and (.timing | (.gated | not) and .gpu_us.min >= 200)'
}

@test "the gate comes after all plain samples, and never holds a graph with branches that is timed again" {
    use_logged_stub
    graph <<'END'
params: {chained: false}
nodes: {a: {type: kernel, function: nop}, b: {type: kernel, function: nop, after: a if chained}}
updates: {name: again}
END
    # With each stretch of one call made one letter: Instantiate, Launch, the gate's Kernel, Destroy, Update.
    order() {
        sed -nE 's/^cuGraphI.*/I/p; s/^cuGraphLaunch/L/p; s/^cuLaunchKernel/K/p; s/^cuGraphExecDestroy/D/p
            s/^cuGraphExecUpdate/U/p' "$1" | uniq | tr -d '\n' | sed -E 's/(KL)+/G/g'
    }
    STUB_LOG=branched tool -n 500 graph.yaml
    [[ $(order branched) == ILILGDLUIDLGD ]]
    STUB_LOG=chained tool -n 500 graph.yaml -D chained=true
    [[ $(order chained) == ILGUIDLGD ]]
}
