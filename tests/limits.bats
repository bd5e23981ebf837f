#!/usr/bin/env bats
# Each limit gives a clear refusal, under a cap on memory and on CPU time.

load helpers

@test "many updates of a large graph end with 'limit', not with all memory" {
    {
        echo '{params: {v: 0}, nodes: {a: {type: kernel, function: spin, args: v, for: {k: 100000}}}, updates: ['
        printf '{params: {v: %d}},' {1..200}
        echo ']}'
    } >graph.yaml
    tool_json check graph.yaml
    assert_status 2
    assert_diagnostic limit 2 'updates before this one'
}

# capped MIB ARGS...: as tool_json. AddressSanitizer needs terabytes of address space, and more time.
capped() {
    local caps="ulimit -t 30 -v $(($1 * 1024))"
    if grep -q __asan_init "$CUGRAPHRUN"; then caps='ulimit -t 300'; fi
    run --separate-stderr bash -c "$caps"' && exec "$@"' bash "$CUGRAPHRUN" "${@:2}" --json
}

# refused MIB REGEX [CODE]: graph.yaml gets this error and no other.
refused() {
    capped "$1" check graph.yaml
    assert_status 2
    # shellcheck disable=SC2016 # these are jq's variables
    assert_report '.diagnostics | length == 1 and .[0].code == $code and (.[0].message | test($regex))' \
        --arg code "${3-limit}" --arg regex "$2"
}

# repeat COUNT TEXT
repeat() {
    yes -- "$2" | head -n "$1" | tr -d '\n'
}

@test "a file above 512 MiB, and one without an end" {
    truncate -s 513M graph.yaml
    refused 400 '512 MiB'
    capped 1500 check /dev/zero
    assert_diagnostic limit null '512 MiB'
}

@test "an alias bomb" {
    {
        echo 'x-0: &a0 [1, 1, 1, 1, 1, 1, 1, 1, 1, 1]'
        for k in {1..12}; do echo "x-$k: &a$k [$(repeat 10 "*a$((k - 1)), ")]"; done
        echo 'buffers: {x: {init: *a12}}'
        echo 'nodes: {}'
    } | graph
    refused 400 '100,000,000 values'
}

@test "a bomb of merge keys" {
    {
        echo 'x-0: &a0 {type: empty}'
        for k in {1..12}; do echo "x-$k: &a$k {<<: [$(repeat 10 "*a$((k - 1)), ")]}"; done
        echo 'nodes: {a: *a12}'
    } | graph
    refused 400 '100,000,000 values'
}

@test "YAML nested more than 64 deep" {
    echo "{nodes: {}, x-deep: $(repeat 63 '[')$(repeat 63 ']')}" | graph
    capped 400 check graph.yaml
    assert_status 0
    repeat 1000000 '[' | graph
    refused 400 'nested.*64'
}

@test "an expression nested more than 64 deep, or without an end" {
    echo "{nodes: {}, params: {n: $(repeat 100000 '(')1$(repeat 100000 ')')}}" | graph
    refused 400 '64'
    echo "{nodes: {}, params: {n: 1$(repeat 100000 ' + 1')}}" | graph
    refused 400 ''
}

@test "names that refer to names" {
    {
        echo 'nodes: {a: {type: kernel, function: spin, args: p0}}'
        echo 'params:'
        seq 0 49999 | awk '{print "  p" $1 ": p" $1 + 1 " + 0"}'
        echo '  p50000: 1'
    } | graph
    capped 400 check graph.yaml
    assert_status 2
    assert_report '.diagnostics | length > 0 and all(.code == "limit")'
    {
        echo 'buffers: {x: {shape: 1}}'
        echo "nodes: {a: {type: conditional, if: v60, then: {}, let: {v0: x(0), $(seq 60 | awk '{printf "v%d: v%d + v%d, ", $1, $1 - 1, $1 - 1}')}}}"
    } | graph
    refused 400 'operations'
}

@test "more than 2,000,000 nodes" {
    graph <<<'nodes: {a: {type: empty, for: {i: 2_000_001}}}'
    refused 400 '2,000,000 nodes'
    graph <<<'nodes: {a: {type: empty, for: [{i: 1e6}, {j: 1e6}, {k: 1e6}]}}'
    refused 400 '2,000,000 nodes'
    graph <<<'nodes: {a: {type: graph, for: {i: 2000}, nodes: {b: {type: empty, for: {j: 2000}}}}}'
    refused 400 '2,000,000 nodes'
    graph <<<'nodes: {a: {type: graph, for: {i: 3000}, nodes: {b: {type: empty, for: {j: i}}}}}'
    refused 800 '2,000,000 nodes'
}

@test "2,000,000 nodes are allowed" {
    graph <<<'nodes: {a: {type: empty, for: {i: 2_000_000}, after: a(i - 1) if i}}'
    capped 1024 check graph.yaml
    assert_report '.ok and .graph.nodes == 2000000'
}

@test "a large first instance says nothing of the others if its index shapes it" {
    graph <<<'nodes: {a: {type: graph, for: {i: 3000}, let: {n: 1 if i else 3000}, nodes: {b: {type: empty, for: {j: n}}}}}'
    capped 400 check graph.yaml
    assert_report '.ok and .graph.types.empty == 5999'
}

@test "a bomb of use" {
    {
        echo 'nodes: {a: {type: graph, use: g40}}'
        echo 'graphs:'
        echo '  g0: {nodes: {}}'
        for k in {1..40}; do echo "  g$k: {nodes: {a: &u$k {type: graph, use: g$((k - 1))}, b: *u$k}}"; done
    } | graph
    refused 1024 '2,000,000'
}

@test "more than 20,000,000 edges" {
    graph <<<'nodes: {a: {type: empty, for: {i: 1e5}}, b: {type: empty, for: {i: 1e5}, after: a}}'
    refused 600 '20,000,000 edges'
}

@test "more than 100,000,000 loop steps, though they make no node" {
    graph <<<'nodes: {a: {type: empty, for: {i: 1e18}, when: false}}'
    refused 400 '100,000,000 values'
    graph <<<'nodes: {a: {type: empty, for: [{i: 1e12}, {j: 0}]}}'
    refused 400 '100,000,000 values'
}

@test "more than 100,000,000 arguments" {
    graph <<<"nodes: {a: {type: kernel, function: nop, for: {i: 1e5}, args: [$(repeat 2000 '1, ')]}}"
    refused 400 '100,000,000 values'
}

@test "too many values in nested graphs, or in what is printed" {
    graph <<<"nodes: {g: {type: graph, for: {j: 1000}, nodes: {a: {type: kernel, function: nop, for: {i: 1000},
        args: [$(repeat 200 '1, ')]}}}}"
    capped 400 check graph.yaml
    assert_diagnostic limit 1 '100,000,000 values'
    graph <<<"{buffers: {x: {shape: 1, memory: pinned}}, nodes: {a: {type: host, for: {i: 1e5}, print: '$(repeat 1000 '{x(0)}')'}}}"
    refused 400 '100,000,000 values'
}

@test "aliases that stay within the limit share their memory" {
    graph <<<"{x-0: &a [$(repeat 200 '1, ')], x-1: &b [$(repeat 200 '*a, ')], buffers: {x: {init: [$(repeat 250 '*b, ')]}}, nodes: {}}"
    capped 400 check graph.yaml
    assert_status 0
    graph <<<"{x-0: &a {struct: [$(repeat 3000 'u8(1), ')]}, nodes: {a: {type: kernel, function: nop, args: [$(repeat 30000 '*a, ')]}}}"
    refused 400 'at most 32764 bytes' arguments
}

@test "too many launches to plan" {
    graph <<<'{params: {k: 0}, launches: 1e9, each_launch: {params: {k: launch}}, nodes: {a: {type: empty}}}'
    refused 400 'launches'
}

@test "a recursive alias or use is a cycle" {
    graph <<<'nodes: &all {a: {type: graph, nodes: *all}}'
    refused 400 'inside its own anchor' cycle
    graph <<<'{nodes: {a: {type: graph, use: g}}, graphs: {g: {nodes: {a: {type: graph, use: h}}}, h: {nodes: {a: {type: graph, use: g}}}}}'
    refused 400 'uses itself' cycle
}

@test "check spends no memory on a buffer, and refuses one that no machine holds" {
    graph <<<'{buffers: {x: {dtype: f32, shape: 1024 * 1Gi, init: i % 7}}, nodes: {}, expect: {x: i % 7}}'
    capped 400 check graph.yaml
    assert_status 0
    graph <<<'{buffers: {x: {shape: [1e18, 1e18]}}, nodes: {}}'
    refused 400 '1e\+36 bytes'
}

@test "run refuses a buffer larger than the machine before it spends the memory" {
    local memory
    for memory in device pinned pageable managed; do
        graph <<<"{buffers: {x: {shape: 65536 * 1Gi, memory: $memory, init: i % 7}}, nodes: {}}"
        LD_LIBRARY_PATH=$STUB_PATH capped 2000 run graph.yaml
        assert_status 2
        assert_diagnostic limit 1 "'x' takes 64 TiB"
    done
}

@test "a mistake that a generated file repeats is reported a bounded number of times" {
    { echo nodes: && seq 100000 | awk '{print "  n" $1 ": {type: empty, after: m" $1 "}"}'; } | graph
    capped 600 check graph.yaml
    assert_status 2
    assert_report '.diagnostics | length <= 201'
}
