#!/usr/bin/env bats
# --profile and --trace. Without a GPU the times are invented, by programs/invented_profile.c.

load helpers
load measure

# invent text|json [PATH START END]...
invent() {
    run --separate-stderr "$PROGRAMS/invented_profile" graph.yaml "$1" trace.json "${@:2}"
    assert_status 0
}

diamond() {
    graph <<'EOF'
x-k: &k {type: kernel, function: nop}
nodes:
  fork: {type: empty}
  a: {<<: *k, for: {k: 2}, after: [fork, a(k - 1) if k > 0]}
  b: {<<: *k, after: fork}
  join: {type: empty, after: [b, a]}
EOF
}

nested() {
    cp "$ROOT/tests/data/kernels.cu" .
    graph <<'EOF'
x-k: &k {type: kernel, function: nop}
modules: {k: kernels.cu}
buffers: {v: {dtype: i32, shape: 2}, x: {shape: 100001}, y: {shape: 100001}}
nodes:
  also: {type: graph, nodes: {z: {type: graph, nodes: {deep: *k}}, none: {type: graph, nodes: {}}, off: {<<: *k, enabled: false}}}
  loop:
    type: conditional
    while: v(0) < 3
    body:
      step: {type: kernel, function: increase, args: [v(0), 1]}
      fill: {type: memset, to: x}
      copy: {type: memcpy, from: x(1..), to: y(..100000), after: fill}
      pick:
        type: conditional
        after: step
        if: v(0) == 2
        then: {slow: {type: kernel, function: spin, args: 300e3}}
        else: {quick: {type: kernel, function: store, args: [v(1), 1]}}
  side: {type: graph, nodes: {s: {type: kernel, function: spin, args: 50e3}}}
  tail: {type: graph, after: loop, nodes: {end: {type: memset, to: y}}}
EOF
}

@test "the critical path is the chain whose times add up to most" {
    diamond
    invent json 'a(0)' 10 40 b 10 60 'a(1)' 40 70
    assert_report '.profile | .critical_path == ["fork", "a(0)", "a(1)", "join"] and .critical_path_us == 60 and .span_us == 60'
    assert_report '.profile.nodes[1] == {node: "b", label: null, type: "kernel", function: "nop", count: 1, total_us: 50}'
    invent json 'a(0)' 10 20 b 10 60 'a(1)' 20 30
    assert_report '.profile.critical_path == ["fork", "b", "join"]'
}

@test "it goes through children and bodies, adds up iterations, and leaves the tool's kernels unnamed" {
    nested
    invent json loop.condition 0 1 side/s 0 25 loop/body/step 1 11 loop/body/fill 1 2 loop/body/step 20 30 \
        loop/body/pick/then/slow 30 35 tail/end 40 42
    assert_report '.profile | .critical_path == ["loop/body/step", "loop/body/pick/then/slow", "tail/end"]
        and .critical_path_us == 28 and [.conditions[].node] == ["loop.condition"]'
    assert_report '.profile.nodes[] | select(.node == "loop/body/step") | .count == 2 and .total_us == 20'
}

@test "of several streams, the longest has the critical path" {
    graph <<'EOF'
x-nodes: &nodes {a: {type: kernel, function: nop}}
nodes: *nodes
graphs: {one: {nodes: *nodes}, two: {nodes: *nodes}}
launch: [main, {graph: one, stream: s}, {graph: two, stream: s}]
EOF
    invent json a 0 15 one/a 0 10 two/a 10 20
    assert_report '.profile.critical_path == ["one/a", "two/a"]'
}

@test "a long critical path through all nodes is not listed" {
    graph <<<'nodes: {a: {type: kernel, function: nop, for: {k: 13}, after: a(k - 1) if k > 0}}'
    local k records=()
    for k in {0..12}; do records+=("a($k)" $((10 * k)) $((10 * k + 10))); done
    invent text "${records[@]}"
    assert_stdout 'path +all 13 nodes, one after another$'
}

@test "a path with an empty node, and a kernel beside it, does not pass for all nodes" {
    graph <<'EOF'
nodes:
  a: {type: kernel, function: nop, for: {k: 12}, after: a(k - 1) if k > 0}
  end: {type: empty, after: a(11)}
  side: {type: kernel, function: nop}
EOF
    local k records=(side 0 5)
    for k in {0..11}; do records+=("a($k)" $((10 * k)) $((10 * k + 10))); done
    invent text "${records[@]}"
    assert_stdout 'path +a\(\*\) × 12, end$'
}

@test "the timeline has one row for a repeated node, and marks the critical ones" {
    diamond
    invent text 'a(0)' 0 10 b 0 20 'a(1)' 20 40
    assert_stdout '^  \* a\(\*\) +nop +2 +30.00 µs +60% +(█){8}(·){8}(█){16}$'
    assert_stdout '^    b +nop +1 +20.00 µs +40% +(█){16}(·){16}$'
    assert_stdout 'path +fork, a\(\*\) × 2, join$'
    invent text
    assert_stdout 'no kernel, copy, memset or host node ran'
}

layers() {
    graph <<'EOF'
modules: {k: "namespace ops { template <int N> __global__ void mix() {} }"}
buffers: {x: {shape: 4}}
nodes:
  q: {type: kernel, function: "ops::mix<4>", for: {k: 2}, label: model/layers.$k/attention/q}
  s: {type: kernel, function: nop, for: {k: 2}, label: model/layers.$k/attention/scores}
  f: {type: kernel, function: "ops::mix<4>", for: {k: 2}, label: model/layers.$k/mlp}
  clear: {type: memset, to: x}
EOF
    LAYER_TIMES=('q(0)' 0 10 's(0)' 12 17 'f(0)' 20 50 'q(1)' 50 60 's(1)' 55 60 'f(1)' 60 90 clear 95 105)
}

@test "the profile is summed up by function and by label, with repeated layers folded, and has its gaps" {
    layers
    invent json "${LAYER_TIMES[@]}"
    assert_report '[.profile.kernels[] | [.function, .count, .total_us, .share]] == [["ops::mix<4>", 4, 80, 0.8], ["nop", 2, 10, 0.1]]
        and .profile.others == [{function: "memset", count: 1, total_us: 10, share: 0.1}] and .profile.gaps_us == 10'
    assert_report '[.profile.labels[] | [.label, .repeats, .total_us]] == [["model", 1, 90], ["model/layers.*", 2, 90],
        ["model/layers.*/mlp", 2, 60], ["model/layers.*/attention", 2, 30], ["model/layers.*/attention/q", 2, 20],
        ["model/layers.*/attention/scores", 2, 10], [null, 1, 10]]'
    invent text "${LAYER_TIMES[@]}"
    assert_stdout '^  ops::mix<4> +4 +80.00 µs +80%$'
    assert_stdout '^    layers\.\* × 2 +6 +90.00 µs +90%$'
    assert_stdout '^        scores +2 +10.00 µs +10%$'
    assert_stdout 'Gaps between nodes take 10.00 µs, 10% of the run'
}

@test "the rows cover nine tenths of the time, however many functions that takes" {
    local times=() k
    graph <<<'modules: {k: "template <int N> __global__ void f() {}"}
nodes:'
    for k in {0..39}; do
        echo "  n$k: {type: kernel, function: f<$k>}" >>graph.yaml
        times+=("n$k" $((10 * k)) $((10 * k + 10)))
    done
    invent text "${times[@]}"
    (($(grep -c '^  f<' <<<"$output") == 36))
    assert_stdout 'and 4 more, with 40.00 µs in all'
}

# The rules are those of the Trace Event Format for complete events, and Perfetto's for slices on one thread's track.
@test "the trace follows its format, and has labels as slices around their nodes" {
    layers
    invent json "${LAYER_TIMES[@]}"
    output=$(<trace.json)
    assert_report '.displayTimeUnit == "ns" and all(.traceEvents[]; (.name | type) == "string" and (.pid | type) == "number"
        and (.tid | type) == "number" and if .ph == "M" then .args.name != null else .ph == "X" and .ts >= 0 and .dur >= 0 end)'
    # shellcheck disable=SC2016 # jq's own variables
    assert_report '[.traceEvents[] | select(.ph == "X")] | group_by([.pid, .tid]) | all(.[]; . as $all | all(
        range(length) as $i | range($i + 1; length) as $k | [$all[$i], $all[$k]];
        .[1].ts >= .[0].ts + .[0].dur or (.[1].ts >= .[0].ts and .[1].ts + .[1].dur <= .[0].ts + .[0].dur)))'
    assert_report '[.traceEvents[] | select(.cat == "label" and .tid == 1) | [.name, .ts, .dur]][:6]
        == [["model", 0, 90], ["layers.0", 0, 50], ["attention", 0, 17], ["q", 0, 10], ["scores", 12, 5], ["mlp", 20, 30]]'
}

@test "the trace puts what overlaps on separate tracks" {
    diamond
    invent json 'a(0)' 10 40 b 20 60 'a(1)' 40 70
    output=$(<trace.json)
    assert_report '[.traceEvents[] | select(.ph == "X") | [.name, .ts, .dur, .tid, .args.critical]]
        == [["a(0)", 0, 30, 1, true], ["b", 10, 40, 2, false], ["a(1)", 30, 30, 1, true]]'
}

@test "dot colours by the report" {
    diamond
    invent json 'a(0)' 10 40 b 20 60 'a(1)' 40 70
    echo "$output" >report.json
    tool dot graph.yaml --report report.json
    assert_status 0
    assert_stdout '60.00 µs'
}

@test "--trace does not overwrite an input" {
    chain
    tool_json graph.yaml --trace ./graph.yaml
    assert_status 2
    assert_diagnostic bad-value null 'would overwrite'
}

@test "on a GPU, every node that ran is found under its name" {
    require_gpu
    nested
    tool_json graph.yaml -n 1 --trace trace.json
    assert_status 0
    assert_report '.profile | .unnamed == 0 and (.nodes | map({(.node): .count}) | add) == {"also/z/deep": 1, "side/s": 1,
        "loop/body/step": 3, "loop/body/fill": 3, "loop/body/copy": 3, "loop/body/pick/then/slow": 1,
        "loop/body/pick/else/quick": 2, "tail/end": 1}'
    assert_report '.profile.nodes[] | select(.node == "loop/body/pick/then/slow") | .total_us >= 299'
    output=$(<trace.json)
    assert_report '[.traceEvents[] | select(.name == "loop/body/step")] | length == 3'
}

@test "on a GPU, a kernel has its registers, shared memory and occupancy, and a small one is counted" {
    require_gpu
    graph <<'EOF'
modules: {k: "__global__ void hog() { __shared__ volatile char a[1024]; a[threadIdx.x] = 1; }"}
nodes:
  wide: {type: kernel, function: spin, grid: sm_count, block: 256, args: 200e3}
  narrow: {type: kernel, function: hog, block: 32, shared: 200Ki, after: wide}
EOF
    tool_json graph.yaml -n 1 --profile
    assert_report '.profile.kernels[0] | .function == "spin" and .occupancy == 1 and .registers > 0 and .shared_bytes == 0'
    assert_report '.profile.kernels[1] | .function == "hog" and .occupancy == 0.0156 and .shared_bytes == 201 * 1024'
    assert_report '.profile.small_kernels_us == .profile.kernels[1].total_us'
}

@test "on a GPU, each update has its own profile and its own streams" {
    require_gpu
    graph <<'EOF'
nodes: {a: {type: kernel, function: nop}}
updates: [{nodes: {a: {function: spin, args: 1000}}}, {nodes: {b: {type: kernel, function: nop, after: a}}}]
EOF
    tool_json graph.yaml -n 3 --streams --trace trace.json
    assert_status 0
    assert_report '[., .updates[] | [[.profile.nodes[].function], .streams.calls]] == [[["nop"], 1], [["spin"], 1], [["spin", "nop"], 2]]'
    output=$(<trace.json)
    assert_report '[.traceEvents[] | select(.name == "process_name").args.name][2] == "graph.yaml, after update 2"'
}

@test "on a GPU, --observe gives each node its bytes per second, and no profile unasked" {
    require_gpu
    graph <<'EOF'
modules: {k: "__global__ void copy(const int *x, int *y) { y[blockIdx.x * 256 + threadIdx.x] = x[blockIdx.x * 256 + threadIdx.x]; }"}
buffers: {x: {dtype: i32, shape: 1Mi, init: 1}, y: {dtype: i32, shape: 1Mi}}
nodes: {a: {type: kernel, function: copy, threads: 1Mi, args: [x, y]}}
EOF
    tool_json graph.yaml -n 0 --observe --profile
    ((status != 5)) || skip "needs the Compute Sanitizer API"
    assert_report '.observed.nodes[0].bytes_per_second * .profile.nodes[0].total_us / 1e6 / 8388608 - 1 | fabs < 0.001'
    tool_json graph.yaml -n 0 --observe
    assert_report '.observed.nodes[0].bytes_per_second > 0 and .profile == null'
}

@test "on a GPU, each point of a sweep is profiled, with its host nodes and all its launches" {
    require_gpu
    graph <<'EOF'
params: {how: nodes, ns: 0}
nodes:
  a: {type: kernel, function: spin, args: ns}
  nap: {type: host, sleep: 1ms, after: a}
launches: 3
each_launch: {params: {ns: 1e5 * launch}, method: $how}
updates: [{nodes: {nap: null}}]
EOF
    tool_json graph.yaml -n 1 --trace trace.json --sweep how=nodes,graph,reinstantiate
    assert_status 0
    assert_reports 'length == 3 and all(.[].profile; .critical_path == ["a", "nap"] and [.nodes[].count] == [3, 3]
        and .nodes[0].total_us >= 299 and .nodes[1].total_us >= 3000)'
    output=$(<trace.json)
    assert_report '[.traceEvents[] | select(.ph == "X") | .pid] | unique == [1, 2, 3, 4, 5, 6]'
}
