#!/usr/bin/env bats
# Updates of a live executable graph. predict.bats has what `check` says of them.

load helpers

setup() {
    common_setup
    cat >k.cu <<'EOF'
__global__ void add(int *p, int v) { *p += v; }
__global__ void mul(int *p, int v) { *p *= v; }
__global__ void ramp(int *p, int n) { for (int i = 0; i < n; i++) p[i] = i; }
__global__ void set(cudaGraphConditionalHandle h, int v) { cudaGraphSetConditional(h, v); }
template <int> __global__ void cluster_size(int *p) { asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(*p)); }
__global__ void again(int *p, int n) {
    if (++*p < n) cudaGraphLaunch(cudaGetCurrentGraphExec(), cudaStreamGraphTailLaunch);
}
EOF
}

# Every check holds, and every result is the predicted one.
run_as_predicted() {
    tool_json run graph.yaml -n 2 "$@"
    assert_status 0
    assert_report '.updates | length > 0 and all(.result == .predicted and all(.checks[]; .ok))'
}

# With both methods, which the file takes as $how.
run_both_ways() {
    local how
    for how in graph nodes; do
        run_as_predicted -D how=$how
        assert_report "all(.updates[]; .method == \"$how\" and .action == \"updated\" and .checks != [])"
    done
}

# refused RESULT NODE PATCH: the old graph is kept whole, and then the same patch is instantiated afresh.
refused() {
    graph <<EOF
modules: {k: k.cu}
buffers: {v: {dtype: i32, shape: 1}, img: {dtype: i32, shape: [4, 64]}}
nodes:
  a: {type: kernel, function: add, args: [v, 1]}
  fill: {type: memset, to: img(..)(..16), value: 7, after: a}
expect: {v: 1, img(0)(0): 7}
updates:
  - {result: $1, on_failure: keep, $3}
  - {result: $1, $3}
EOF
    run_as_predicted
    assert_report "all(.updates[]; .node == \"$2\" and .cuda_error == \"CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE\")"
    assert_report '[.updates[].action] == ["kept", "reinstantiated"] and all(.updates[]; .reason | length > 0)'
}

@test "success, with its price beside that of instantiating" {
    require_gpu
    graph <<'EOF'
params: {by: 3, how: graph}
modules: {k: k.cu}
buffers: {v: {dtype: i32, shape: 1, init: 10}}
nodes: {a: {type: kernel, function: add, args: [v, by]}}
expect: {v: 10 + by}
updates:
  - {method: $how, params: {by: 4}}
  - {method: $how, nodes: {a: {function: mul}}, expect: {v: 40}}
EOF
    run_both_ways
    assert_report 'all(.updates[]; .update_us > 0 and .instantiate_us > 0 and .timing.samples == 2)'
}

@test "topology_changed" {
    require_gpu
    refused topology_changed extra 'nodes: {extra: {type: empty, after: fill}}'
}

@test "node_type_changed" {
    require_gpu
    refused node_type_changed a 'nodes: {a: {type: memset, to: v, value: 1}}'
}

@test "parameters_changed" {
    require_gpu
    refused parameters_changed fill 'nodes: {fill: {to: img(..)(..32)}}'
}

@test "attributes_changed" {
    require_gpu
    refused attributes_changed a 'nodes: {a: {cooperative: true}}'
}

@test "unsupported_function_change" {
    require_gpu
    graph <<'EOF'
modules: {k: k.cu}
buffers: {v: {dtype: i32, shape: 1}}
nodes: {a: {type: kernel, function: add, args: [v, 1]}}
expect: {v: 1}
updates: {nodes: {a: {function: again}}, result: unsupported_function_change, on_failure: keep}
EOF
    run_as_predicted
    assert_report '.updates[0] | .node == "a" and .action == "kept"'
}

@test "not_supported" {
    require_gpu
    graph <<'EOF'
modules: {k: k.cu}
buffers: {v: {dtype: i32, shape: 1}}
nodes: {pick: {type: conditional, if: 0, then: {}}}
expect: {v: 0}
updates: {nodes: {pick: {else: {a: {type: kernel, function: add, args: [v, 5]}}}}, expect: {v: 5}, result: not_supported}
EOF
    run_as_predicted
    assert_report '.updates[0] | .node == "pick" and .action == "reinstantiated"'
}

@test "error, from a memset on graph memory that is freed" {
    require_gpu
    graph <<'EOF'
params: {value: 1}
buffers: {v: {dtype: i32, shape: 4}}
nodes:
  tmp: {type: alloc, dtype: i32, shape: 4}
  fill: {type: memset, to: tmp, value: value, after: tmp}
  copy: {type: memcpy, from: tmp, to: v, after: fill}
  drop: {type: free, buffer: tmp, after: copy}
expect: {v: value}
updates:
  - {params: {value: 2}, result: error, on_failure: keep}
  - {params: {value: 3}, result: success, method: nodes}
EOF
    run_as_predicted
    assert_report '.updates[0] | .node == "fill" and .action == "kept"'
}

@test "another result than the declared one fails the run" {
    require_gpu
    graph <<<'{nodes: {a: {type: empty}}, updates: {nodes: {b: {type: empty}}, result: success}}'
    tool_json run graph.yaml -n 0
    assert_status 1
    assert_report 'any(.diagnostics[]; .code == "update" and .severity == "error")'
}

@test "nodes in children and bodies change, again and again" {
    require_gpu
    graph <<'EOF'
params: {by: 1, rounds: 2, how: graph}
modules: {k: k.cu}
buffers: {v: {dtype: i32, shape: 6}}
nodes:
  cloned:
    type: graph
    nodes:
      a: {type: kernel, function: add, args: [v(0), by]}
      deeper: {type: graph, nodes: {b: {type: memset, to: v(1), value: by}}}
  moved: {type: graph, ownership: move, nodes: {c: {type: kernel, function: add, args: [v(2), by]}}}
  loop:
    type: conditional
    while: v(3) < rounds
    body:
      count: {type: kernel, function: add, args: [v(3), 1]}
      choose: {type: kernel, function: set, args: [pick, by % 2]}
      pick:
        type: conditional
        if: 0
        after: choose
        then: {d: {type: kernel, function: add, args: [v(4), by]}}
        else: {e: {type: memset, to: v(5), value: by}}
expect: {v: [by, by, by, rounds, by % 2 * by * rounds, (1 - by % 2) * by]}
updates:
  - {method: $how, params: {by: 2}}
  - {method: $how, params: {by: 3, rounds: 5}}
EOF
    run_both_ways
}

@test "the methods follow each other on one executable graph" {
    require_gpu
    graph <<'EOF'
params: {by: 1}
modules: {k: k.cu}
buffers: {v: {dtype: i32, shape: 2}}
nodes:
  a: {type: kernel, function: add, args: [v(0), by]}
  b: {type: kernel, function: add, args: [v(1), 10]}
  end: {type: empty, after: [a, b]}
expect: {v: [by, 10]}
updates:
  - {nodes: {end: {after: [b, a]}}}
  - {method: nodes, params: {by: 2}}
  - {method: nodes, nodes: {end: {after: [a, b]}}}
  - {params: {by: 3}}
  - {method: nodes, params: {by: 4}}
EOF
    run_as_predicted
    assert_report 'all(.updates[]; .action == "updated")'
}

@test "copies and fills move to other memory that the driver allows" {
    require_gpu
    graph <<'EOF'
params: {n: 16, from: pinned, to: device, how: graph}
buffers:
  source: {dtype: i32, shape: n, init: i, memory: $from}
  copied: {dtype: i32, shape: n}
  filled: {dtype: i32, shape: n, memory: $to}
nodes:
  copy: {type: memcpy, from: source, to: copied}
  fill: {type: memset, to: filled, value: n}
expect: {copied: i, filled: n}
updates:
  - {method: $how, params: {n: 100000}}
  - {method: $how, params: {from: pageable, to: pinned}}
  - {method: $how, params: {from: pinned, to: managed, n: 3}}
EOF
    run_both_ways
}

@test "host nodes, events, batches and semaphores change" {
    require_gpu
    graph <<'EOF'
params: {k: 1, how: graph}
buffers: {v: {dtype: u32, shape: 1, memory: pinned}}
semaphores: {s: {signal: 1, wait: 2}}
nodes:
  wait: {type: semaphore_wait, values: {s: 1}}
  write: {type: batch_mem_op, ops: {write: v(0), value: k}, after: wait}
  say: {type: host, print: "{k} is {v(0)}", after: write}
  same: {type: host, print: "still {v(0)}", after: say}
  mark: {type: event_record, after: same}
  signal: {type: semaphore_signal, values: {s: 2}, after: mark}
expect: {v: k}
updates: {method: $how, params: {k: 2}, nodes: {mark: {event: later}}}
EOF
    run_both_ways
    assert_stderr '^2 is 2$'
    assert_stderr '^still 2$'
}

@test "an allocation grows and a default changes" {
    require_gpu
    graph <<'EOF'
params: {n: 16, go: 0}
modules: {k: k.cu}
buffers: {v: {dtype: i32, shape: 2}}
nodes:
  tmp: {type: alloc, dtype: i32, shape: n}
  write: {type: kernel, function: ramp, args: [tmp, n], after: tmp}
  last: {type: memcpy, from: tmp(n - 1), to: v(0), after: write}
  drop: {type: free, buffer: tmp, after: last}
  pick: {type: conditional, if: go, then: {a: {type: kernel, function: add, args: [v(1), 1]}}}
expect: {v: [n - 1, go]}
updates:
  - {method: nodes, nodes: {last: {from: tmp(n - 2)}}, expect: {v: [n - 2, go]}, result: success}
  - {params: {n: 1Mi, go: 1}, result: success}
EOF
    run_as_predicted
}

@test "an update is not made if the graph would free other allocations" {
    require_gpu
    graph <<'EOF'
params: {first: 1, by: 1}
modules: {k: k.cu}
buffers: {v: {dtype: i32, shape: 1}}
nodes:
  p: {type: alloc, shape: 64}
  q: {type: alloc, shape: 64, after: p}
  a: {type: kernel, function: add, args: [v, by], after: q}
  drop: {type: free, buffer: p if first else q, after: a}
expect: {v: by}
updates: [{params: {first: 0}, result: not_supported}, {params: {by: 2}, result: success}]
EOF
    run_as_predicted
    assert_report '.updates[0] | .action == "reinstantiated" and .cuda_error == null'
}

@test "graph memory that passes from one graph to the next follows an update" {
    require_gpu
    graph <<'EOF'
params: {n: 16, k: 1}
modules: {k_module: k.cu}
buffers: {v: {dtype: i32, shape: 1}}
nodes:
  tmp: {type: alloc, dtype: i32, shape: n}
  write: {type: kernel, function: ramp, args: [tmp, n], after: tmp}
graphs:
  second:
    nodes:
      read: {type: memcpy, from: tmp(n - k), to: v}
      drop: {type: free, buffer: tmp, after: read}
launch: [main, second]
expect: {v: n - k}
updates: [{params: {k: 2}}, {params: {n: 1Mi}}, {params: {k: 3}}]
EOF
    run_as_predicted
}

@test "a graph that a kernel launches is updated too" {
    require_gpu
    graph <<'EOF'
params: {by: 1, how: graph}
modules:
  k: k.cu
  launcher: "__global__ void start(cudaGraphExec_t g) { cudaGraphLaunch(g, cudaStreamGraphFireAndForget); }"
buffers: {v: {dtype: i32, shape: 1}}
graphs: {work: {nodes: {a: {type: kernel, function: add, args: [v, by]}}}}
nodes: {start: {type: kernel, function: start, args: work}}
expect: {v: by}
updates: {method: $how, params: {by: 2}}
EOF
    run_both_ways
}

@test "enabled switches kernels, copies and fills, in a child too" {
    require_gpu
    graph <<'EOF'
params: {live: 0, by: 1, how: graph}
modules: {k: k.cu}
buffers: {v: {dtype: i32, shape: 3}, seven: {dtype: i32, shape: 1, init: 7}}
nodes:
  a: {type: kernel, function: add, args: [v(0), by], enabled: live}
  b: {type: memcpy, from: seven, to: v(1), enabled: not live}
  child: {type: graph, nodes: {c: {type: memset, to: v(2), value: by, enabled: live}}}
expect: {v: [live * by, 7 - 7 * live, live * by]}
updates:
  - {method: $how, params: {by: 2}}
  - {method: $how, params: {live: 1}}
  - {method: $how, params: {live: 0}}
EOF
    run_both_ways
}

@test "enabled stays with its node when nodes pair crosswise" {
    require_gpu
    graph <<'EOF'
params: {how: graph}
modules: {k: k.cu}
buffers: {v: {dtype: i32, shape: 2}}
nodes:
  a: {type: kernel, function: add, args: [v(0), 1]}
  b: {type: kernel, function: add, args: [v(1), 1], enabled: false}
  end: {type: empty, after: [a, b]}
expect: {v: [1, 0]}
updates: {method: $how, nodes: {end: {after: [b, a]}}}
EOF
    run_both_ways
    assert_diagnostic stale-update 5 'leaves it disabled'
}

@test "a cluster size stays just where a warning says so" {
    require_gpu
    graph <<'EOF'
modules: {k: k.cu}
buffers: {v: {dtype: i32, shape: 1}}
nodes: {a: {type: kernel, function: cluster_size<0>, grid: 8, cluster: 2, args: v}}
expect: {v: 2}
updates:
  - nodes: {a: {cluster: 4}}
  - {nodes: {a: {cluster: 8, function: cluster_size<1>, grid: 16}}, expect: {v: 8}}
  - nodes: {a: {cluster: null}}
EOF
    run_as_predicted
    assert_report '[.diagnostics[] | [.code, .line]] | sort == [["stale-update", 3], ["stale-update", 6]]'
}

@test "keep runs the old graph whole after a failure half-way through the nodes" {
    require_gpu
    graph <<'EOF'
params: {by: 1, columns: 16}
modules: {k: k.cu}
buffers: {v: {dtype: i32, shape: 1}, img: {dtype: i32, shape: [4, 64]}}
nodes:
  a: {type: kernel, function: add, args: [v, by]}
  fill: {type: memset, to: img(..)(..columns), value: by, after: a}
expect: {v: by, img: by if i % 64 < columns else 0}
updates:
  - {method: nodes, params: {by: 2, columns: 32}, on_failure: keep, result: parameters_changed}
  - {method: nodes, nodes: {a: {cooperative: true}}, on_failure: keep, result: not_supported}
  - {method: nodes, params: {by: 3}, result: success}
EOF
    run_as_predicted
    assert_report '[.updates[] | [.action, .node, .cuda_error]] ==
        [["kept", "fill", "CUDA_ERROR_INVALID_VALUE"], ["kept", "a", null], ["updated", null, null]]'
}

@test "keep runs all old graphs when only the second is refused" {
    require_gpu
    graph <<'EOF'
params: {by: 1, count: 1}
modules: {k: k.cu}
buffers: {v: {dtype: i32, shape: 1}}
nodes: {a: {type: kernel, function: add, args: [v, by]}}
graphs: {second: {nodes: {b: {type: empty, for: {k: count}}}}}
launch: [main, second]
expect: {v: by}
updates: {params: {by: 2, count: 2}, on_failure: keep, result: topology_changed}
EOF
    run_as_predicted
    assert_report '.updates[0] | .action == "kept" and .node == "second/b(1)"'
}

@test "whole files follow as steps and through --update" {
    require_gpu
    local by
    for by in 1 2 3; do
        graph $by.yaml <<EOF
modules: {k: k.cu}
buffers: {v: {dtype: i32, shape: $by}}
nodes: {node$by: {type: kernel, function: add, args: [v, $by]}}
expect: {v(0): $by}
EOF
    done
    { cat 1.yaml && echo 'updates: {file: 2.yaml, method: nodes}'; } >graph.yaml
    run_as_predicted --update 3.yaml
    assert_report '[.updates[] | [.action, (.checks | length)]] == [["updated", 1], ["updated", 1]]'
    assert_report '.updates[1].name == "3.yaml"'
}

@test "each_launch gives the same results by all three methods" {
    require_gpu
    tool_json run "$ROOT/graphs/decode.yaml" -n 2 -D layers=4 --sweep how=nodes,graph,reinstantiate
    assert_status 0
    assert_reports 'length == 3 and all(.[]; (.checks | length == 2 and all(.ok)) and .timing.update_us.median > 0)'
}

@test "an update follows each_launch" {
    require_gpu
    graph <<'EOF'
params: {pos: 0, by: 1, how: graph, each: nodes}
modules: {k: k.cu}
buffers: {v: {dtype: i32, shape: 4}}
nodes: {a: {type: kernel, function: add, args: [v(pos), by], enabled: pos != 2}}
launches: 4
each_launch: {params: {pos: launch}, method: $each}
expect: {v: by if i != 2 else 0}
updates: {method: $how, params: {by: 2}}
EOF
    run_both_ways
    run_as_predicted -D each=graph -D how=nodes
    run_as_predicted -D each=reinstantiate -D how=nodes
}

@test "the example's steps give the results that it declares" {
    require_gpu
    tool_json run "$ROOT/graphs/updates.yaml" -n 0 --strict
    assert_status 0
    assert_report '.updates | length == 9 and all(.result == .predicted)'
}

@test "the prediction agrees with the driver on random updates" {
    require_gpu
    timeout 300 "$PROGRAMS/update_pairs" record 1000000 1500 >answers.txt
    run "$PROGRAMS/update_pairs" judge <answers.txt
    assert_status 0
    assert_report '.pairs >= 2000 and .wrong == 0 and .unknown <= .pairs / 50 and .node_types == 14'
    assert_report '[.success, .topology_changed, .node_type_changed, .parameters_changed, .not_supported,
        .unsupported_function_change, .attributes_changed] | all(. > 0)'
}

# With the stub driver, which runs nothing and answers as it is told.
stubbed() {
    graph <<'EOF'
params: {by: 1, how: graph, failure: reinstantiate}
nodes:
  a: {type: kernel, function: spin, args: by}
  b: {type: kernel, function: nop, after: a}
  c: {type: kernel, function: spin, args: by, after: b}
updates: {method: $how, on_failure: $failure, params: {by: 2}}
EOF
    LD_LIBRARY_PATH=$STUB_PATH STUB_LOG=calls tool_json run graph.yaml -n 0 "$@"
    assert_status 0
}

@test "all nine results have their names, error and function_changed too" {
    local number names=(success error topology_changed node_type_changed function_changed parameters_changed
        not_supported unsupported_function_change attributes_changed)
    for number in "${!names[@]}"; do
        STUB_UPDATE_RESULT=$number stubbed
        assert_report ".updates[0] | .predicted == \"success\" and .result == \"${names[number]}\""
        ((number == 0)) || assert_report '.updates[0] | .node == "c" and .action == "reinstantiated" and .reason != null'
    done
}

@test "a failed call that leaves the result at success is judged by its error" {
    STUB_FAIL=cuGraphExecUpdate STUB_ERROR=801 stubbed
    assert_report '.updates[0] | .result == "not_supported" and .cuda_error == "CUDA_ERROR_NOT_SUPPORTED"'
    STUB_FAIL=cuGraphExecUpdate STUB_ERROR=1 stubbed
    assert_report '.updates[0] | .result == "error" and .cuda_error == "CUDA_ERROR_INVALID_VALUE"'
}

@test "each_launch waits for a launch only before it replaces a graph that allocates" {
    local how nodes waits=()
    for nodes in 'a: {type: empty}' 'a: {type: alloc, shape: 1}, b: {type: free, buffer: a, after: a}'; do
        for how in nodes graph reinstantiate; do
            graph <<<"{params: {k: 0}, launches: 3, each_launch: {params: {k: launch}, method: $how}, nodes: {$nodes}}"
            rm -f calls
            LD_LIBRARY_PATH=$STUB_PATH STUB_LOG=calls tool graph.yaml -n 0
            assert_status 0
            waits+=("$(grep -A1 -x cuGraphLaunch calls | grep -cx cuStreamSynchronize)")
        done
    done
    # Every run waits after its last launch.
    [[ ${waits[*]} == '1 1 1 1 3 3' ]]
}

@test "only the nodes that changed are set" {
    stubbed -D how=nodes
    [[ $(grep -c '^cuGraphExecNodeSetParams$' calls) == 2 && $(grep -c '^cuGraphExecUpdate$' calls) == 0 ]]
}

@test "a node that the driver refuses is named" {
    STUB_FAIL=cuGraphExecNodeSetParams:2 STUB_ERROR=1 stubbed -D how=nodes -D failure=keep
    assert_report '.updates[0] | .result == "parameters_changed" and .node == "c" and .action == "kept"'
}
