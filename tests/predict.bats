#!/usr/bin/env bats
# What `check` says of updates, with no GPU.

load helpers

# predict STEP RESULT [NODE REASON_REGEX]: base.yaml with that one step.
predict() {
    { cat base.yaml && printf 'updates:\n  - %s\n' "$1"; } >graph.yaml
    tool_json check graph.yaml
    assert_status 0
    # shellcheck disable=SC2016 # these are jq's variables
    assert_report '.updates[0] | .predicted == $result and (.node // "") == $node and (.reason // "" | test($regex))' \
        --arg result "$2" --arg node "${3-}" --arg regex "${4-^$}"
}

assert_not_stale() {
    assert_report 'all(.diagnostics[]; .code != "stale-update")'
}

setup() {
    common_setup
    graph base.yaml <<'EOF'
modules:
  k: |
    __global__ void add(int *p, int v) { *p += v; }
    __global__ void __cluster_dims__(2) paired(int *p, int v) { *p = v; }
    __global__ void again(int *p, int n) {
      if (++*p < n) cudaGraphLaunch(cudaGetCurrentGraphExec(), cudaStreamGraphTailLaunch);
    }
buffers:
  v: {dtype: i32, shape: 8}
  img: {dtype: i32, shape: [4, 64]}
  other: {dtype: i32, shape: [4, 64]}
  host: {dtype: i32, shape: 8, memory: pinned}
nodes:
  a: {type: kernel, function: add, grid: 4, args: [v, 1]}
  b: {type: kernel, function: nop}
  fill: {type: memset, to: img(..)(..16), after: [a, b]}
  box: {type: memcpy, from: img(..)(..8), to: other(..)(..8), after: fill}
  copy: {type: memcpy, from: v, to: host, after: box}
  flag: {type: batch_mem_op, ops: {write: v(1), value: 1}, after: copy}
  inner: {type: graph, nodes: {c: {type: memset, to: v}}, after: flag}
  pick: {type: conditional, if: 1, then: {d: {type: kernel, function: nop}}, after: inner}
EOF
}

@test "arguments, sizes in one dimension, functions and defaults may change" {
    predict '{nodes: {a: {args: [v, 2], grid: 8}, b: {function: spin, args: 5}}}' success
    predict '{nodes: {copy: {from: v(..4), to: host(4..)}, fill: {to: other(..)(4..20), value: 3}}}' success
    predict '{nodes: {inner: {nodes: {c: {to: img}}}, pick: {if: 0}, flag: {ops: {write: v(2)}}}}' success
    assert_not_stale
}

@test "a change of topology is told by name" {
    predict '{nodes: {extra: {type: empty}}}' topology_changed extra "^'extra' was added.* from 8 to 9"
    assert_report '.updates[0].line == 23'
    predict '{nodes: {pick: null}}' topology_changed pick "^'pick' was removed.* from 8 to 7"
    predict '{nodes: {box: {after: [fill, a]}}}' topology_changed box "^'box' now waits for 'a'"
    predict '{nodes: {fill: {after: a}}}' topology_changed b "^'fill' no longer waits for 'b'"
    predict '{nodes: {inner: {nodes: {e: {type: empty}}}}}' topology_changed inner/e "^'inner/e' was added"
    predict '{nodes: {pick: {if: v(0) > 1}}}' topology_changed pick.condition 'serves a condition'
}

@test "a port is part of the topology" {
    graph base.yaml <<<'nodes: {a: {type: kernel, function: nop}, b: {type: kernel, function: nop, after: a}}'
    predict '{nodes: {b: {after: {node: a, port: programmatic}}}}' topology_changed b 'from default to programmatic'
    assert_report '.updates[0].from_node == "a"'
}

@test "each rule names the field and both values" {
    predict '{nodes: {b: {type: empty}}}' node_type_changed b 'from kernel to empty'
    predict '{nodes: {fill: {to: img(..)(..32)}}}' parameters_changed fill \
        "^'fill' is a 2D memset and its width changed from 16 to 32; only its address and value may change$"
    predict '{nodes: {box: {to: other(..)(8..16)}}}' parameters_changed box \
        "2D memcpy and its 'to' changed from other.*0\.\.8.* to other.*8\.\.16"
    predict '{buffers: {other: {shape: [8, 64]}}, nodes: {box: {to: other(..4)(..8)}}}' parameters_changed box \
        'moved to another address'
    predict '{buffers: {host: {memory: device}}}' parameters_changed copy 'in pinned memory to host in device memory'
    predict '{buffers: {v: {address: 0x300000000000}}}' parameters_changed copy 'in device memory to v in placed memory'
    predict '{nodes: {flag: {ops: [{barrier: gpu}]}}}' parameters_changed flag 'write of 4 bytes to a gpu barrier'
    predict '{nodes: {a: {cooperative: true}}}' attributes_changed a 'cooperative from false to true'
    predict '{nodes: {a: {function: again}}}' unsupported_function_change a "from 'add' to 'again'"
    predict '{nodes: {pick: {else: {}}}}' not_supported pick "gained an 'else'"
    assert_report '.updates[0].help | length > 0'
}

@test "flags decide whether a priority or a launching function may come" {
    predict '{nodes: {a: {priority: -1}}}' success
    echo 'flags: use_node_priority' >>base.yaml
    predict '{nodes: {a: {priority: -1}}}' attributes_changed a 'priority from 0 to -1'
    sed -i '/^  fill:/,$d' base.yaml
    echo 'flags: device_launch' >>base.yaml
    predict '{nodes: {a: {function: again}}}' success
}

@test "what counts is the function at instantiation, not the last one" {
    sed -i 's/function: add/function: again/; /^  fill:/,$d' base.yaml
    printf 'updates: [{nodes: {a: {function: add}}}, {nodes: {a: {function: again}}}]\n' >>base.yaml
    tool_json check base.yaml
    assert_report '[.updates[].predicted] == ["success", "success"]'
}

@test "of several changes the one nearest to the end is refused first" {
    predict '{nodes: {b: {type: empty}, fill: {to: img(..)(..32)}}}' parameters_changed fill 'width'
    predict '{nodes: {a: {cooperative: true}, pick: {then: {d: {type: empty}}}}}' node_type_changed pick/then/d 'empty'
}

@test "it says when nodes pair by position" {
    predict '{nodes: {fill: {after: [b, a]}}}' success
    sed -i 's/^  b: .*/  b: {type: empty}/' base.yaml
    predict '{nodes: {fill: {after: [b, a]}}}' node_type_changed b \
        "^'b', as the successor of 'a',.*by position.*'fill' waits in the order \[b, a\], where it had \[a, b\]"
    graph base.yaml <<<'nodes: {m: {type: empty}, n: {type: host}}'
    predict '{nodes: {m: null, z: {type: empty}}}' node_type_changed z "by position.*'z' has the place of 'n'"
}

@test "a library call hides neither a sure refusal nor stale state" {
    command -v nvcc || skip "needs nvcc"
    graph base.yaml <<'EOF'
modules: {k: "void queue(cudaStream_t stream) {}"}
nodes:
  a: {type: kernel, function: nop, grid: 2, cluster: 2}
  m: {type: graph, call: queue, after: a}
EOF
    predict '{nodes: {a: {type: empty}}}' node_type_changed a 'changed its type'
    predict '{nodes: {a: {cooperative: true, cluster: null}}}' attributes_changed a 'cooperative'
    predict '{nodes: {a: {cluster: null}, m: {call: null, nodes: {b: {type: empty}}}}}' unknown m 'written out'
    assert_report '[.diagnostics[].code] == ["stale-update"]'
}

@test "a refusal without help of its own gets only the help about position" {
    command -v nvcc || skip "needs nvcc"
    graph base.yaml <<'EOF'
modules: {k: "void queue(cudaStream_t stream) {}"}
nodes: {m: {type: graph, call: queue}}
EOF
    predict '{nodes: {m: null, z: {type: graph, call: queue}}}' unknown z 'by position'
    assert_report '.updates[0].help | endswith("keep their order")'
}

@test "graph memory is a kind of its own, and a memset on memory that is freed fails" {
    graph base.yaml <<'EOF'
buffers: {v: {shape: 8}, w: {shape: 8}}
nodes:
  tmp: {type: alloc, shape: 8}
  use: {type: memcpy, from: v, to: tmp, after: tmp}
  drop: {type: free, buffer: tmp, after: use}
EOF
    predict '{nodes: {use: {from: w}}}' success
    predict '{nodes: {use: {to: w}}}' parameters_changed use 'in graph memory to w in device memory'
    predict '{method: nodes, nodes: {tmp: {shape: 16}, use: {to: tmp(..8)}}}' not_supported tmp 'from 8 to 16 bytes'
    sed -i 's/type: memcpy, from: v/type: memset/' base.yaml
    predict '{nodes: {use: {value: 1}}}' error use 'which the graph frees'
    echo '  later: {type: alloc, shape: 8, after: drop}' >>base.yaml
    predict '{nodes: {use: {value: 1}}}' unknown use 'unless a later alloc node'
}

@test "a graph must go on freeing the same allocations" {
    graph base.yaml <<'EOF'
nodes:
  p: {type: alloc, shape: 8}
  q: {type: alloc, shape: 8, after: p}
  drop: {type: free, buffer: p, after: q}
EOF
    predict '{nodes: {drop: {buffer: q}}}' not_supported q "'q' is now freed by its graph"
    echo '  last: {type: free, buffer: q, after: drop}' >>base.yaml
    predict '{nodes: {drop: {buffer: q}, last: {buffer: p}}}' success
}

@test "node by node, edges, types, attributes and defaults are not supported" {
    predict '{method: nodes, nodes: {a: {args: [v, 2]}, inner: {nodes: {c: {value: 1}}}}}' success
    predict '{method: nodes, nodes: {box: {after: [fill, a]}}}' not_supported box 'now waits for'
    predict '{method: nodes, nodes: {b: {type: empty}}}' not_supported b 'type'
    predict '{method: nodes, nodes: {a: {cluster: 2}}}' not_supported a 'cluster from none to 2'
    predict '{method: nodes, nodes: {pick: {if: 0}}}' not_supported pick 'default from 1 to 0'
    predict '{method: nodes, nodes: {fill: {to: img(..)(..32)}}}' parameters_changed fill 'width'
    predict '{method: nodes, nodes: {fill: {to: img(..)(..32)}, pick: {if: 0}}}' not_supported pick 'default'
}

@test "a result other than the declared one is a warning with the reason" {
    predict '{nodes: {b: {type: empty}}, result: success}' node_type_changed b 'type'
    assert_diagnostic update 23 "will give node_type_changed, not success: 'b' changed its type"
}

@test "a cluster size is stale unless it comes with another function and other parameters" {
    predict '{nodes: {a: {cluster: 2}}}' success
    assert_diagnostic stale-update 23 "'a' changes its cluster from none to 2, but .* will still run without clusters"
    predict '{nodes: {a: {cluster: 1}}}' success
    assert_not_stale
    sed -i 's/grid: 4/grid: 4, cluster: 4/' base.yaml
    predict '{nodes: {a: {cluster: null, function: nop, args: null}}}' success
    assert_diagnostic stale-update 14 'from 4 to none, but .* will still run in clusters of 4'
    predict '{nodes: {a: {cluster: null, function: paired}}}' success
    assert_diagnostic stale-update 14 'from 4 to 2, but .* may still'
    predict '{nodes: {a: {cluster: null, function: paired, grid: 8}}}' success
    assert_not_stale
    predict '{nodes: {a: {cluster: 2, allow: stale-update}}}' success
    assert_not_stale
}

@test "allow on a child graph silences stale-update for the nodes in it" {
    graph base.yaml <<<'nodes: {g: {type: graph, allow: stale-update, nodes: {a: {type: kernel, function: nop, grid: 4}}}}'
    predict '{nodes: {g: {nodes: {a: {cluster: 2}}}}}' success
    assert_not_stale
}

@test "enabled that lands on another node is stale" {
    sed -i 's/^  b: .*/  b: {type: kernel, function: nop, enabled: false}/' base.yaml
    predict '{nodes: {b: {enabled: true}}}' success
    assert_not_stale
    predict '{nodes: {fill: {after: [b, a]}}}' success
    assert_diagnostic stale-update 14 "'a' takes over from 'b', and the update leaves it disabled"
    assert_diagnostic stale-update 15 "'b' takes over from 'a', and the update leaves it enabled"
}

@test "the flags of a whole file are stale" {
    { cat base.yaml && echo 'flags: use_node_priority'; } >next.yaml
    tool_json check base.yaml --update next.yaml
    assert_diagnostic stale-update 22 'will stay without the flag use_node_priority'
}

@test "each_launch with a change that its method cannot make is an error" {
    graph <<'EOF'
params: {n: 1}
nodes: {a: {type: empty, for: {k: n}}}
launches: 2
each_launch: {params: {n: launch + 1}}
EOF
    tool_json check graph.yaml
    assert_status 2
    assert_diagnostic not-allowed 2 "'a\(1\)' was removed"
}

@test "a chain of 300,000 nodes is paired and explained" {
    graph base.yaml <<'EOF'
params: {odd: -1}
nodes: {a: {type: kernel, for: {k: 300000}, function: nop, cooperative: k == odd, after: a(k - 1) if k > 0}}
EOF
    predict '{params: {odd: 1}}' attributes_changed 'a(1)' cooperative
}

@test "the prediction agrees with the driver's recorded answers" {
    run "$PROGRAMS/update_pairs" judge <"$ROOT/tests/data/update_answers.txt"
    assert_status 0
    assert_report '.pairs >= 1000 and .wrong == 0 and .unknown <= .pairs / 50 and .node_types == 14'
}

@test "a recorded answer that differs is found out" {
    sed '0,/ graph success 0 /s// graph not_supported 910 /' "$ROOT/tests/data/update_answers.txt" |
        sed '/ not_supported 910 - -/q' >answers.txt
    run "$PROGRAMS/update_pairs" judge <answers.txt
    assert_status 1
    assert_stdout '"wrong": 1,'
}
