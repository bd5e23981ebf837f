#!/usr/bin/env bats
# Nodes and flags where CUDA forbids them.

load helpers
load analysis

HOST_SIDE_NODES=('type: host' 'type: event_record' 'type: alloc, shape: 4' 'type: batch_mem_op, ops: {barrier: sys}'
    'type: semaphore_signal, values: {s: 1}' 'type: memcpy, from: v, to: pageable' 'type: memcpy, from: pageable, to: v')
GPU_SIDE_NODES=('type: kernel, function: nop' 'type: memset, to: v' 'type: memcpy, from: v, to: pinned'
    'type: memcpy, from: v, to: managed')

in_body() {
    check_graph <<EOF
nodes: {branch: {type: conditional, if: 1, then: {child: {type: graph, nodes: {
  a: {$1}}}}}}
semaphores: {s: {}}
EOF
}

in_device_graph() {
    check_graph <<EOF
nodes: {work: {type: kernel, function: nop}, child: {type: graph, nodes: {
  a: {$1}}}}
semaphores: {s: {}}
flags: device_launch
EOF
}

@test "a body holds only what the GPU can run by itself, at any depth" {
    for node in "${HOST_SIDE_NODES[@]}"; do
        in_body "$node"
        assert_status 2
        assert_only not-allowed 1 'in the body of a conditional'
    done
    for node in "${GPU_SIDE_NODES[@]}" 'type: empty'; do
        in_body "$node"
        assert_clean
    done
}

@test "a graph for device launch holds less still" {
    for node in "${HOST_SIDE_NODES[@]}" 'type: empty'; do
        in_device_graph "$node"
        assert_only not-allowed 1 'in a graph for device launch'
    done
    for node in "${GPU_SIDE_NODES[@]}"; do
        in_device_graph "$node"
        assert_clean
    done
}

@test "a kernel's argument is a graph for device launch" {
    check_graph <<EOF
nodes: {a: {type: kernel, function: fire, args: worker}, b: {type: host}}
graphs:
  worker:
    flags: auto_free_on_launch
    nodes: {c: {type: conditional, if: 1, then: {}}}
EOF
    assert_found 'not-allowed:3 not-allowed:4'
    assert_stderr "'worker' is a kernel's argument"
}

@test "a graph for device launch needs work" {
    check_graph <<EOF
nodes: {child: {type: graph, nodes: {}}}
flags: device_launch
EOF
    assert_only not-allowed 1 'no kernel, memcpy or memset'
}

@test "--flags is judged as the file's flags are" {
    check_graph --flags device_launch,auto_free_on_launch <<EOF
nodes: {a: {type: kernel, function: nop}}
EOF
    assert_status 2
    assert_report '[.diagnostics[].code] == ["not-allowed"]'
}

@test "a conditional may be in a body, and never in a child" {
    check_graph <<EOF
nodes:
  outer: {type: conditional, if: 1, then: {inner: {type: conditional, if: 1, then: {}}}}
  child: {type: graph, use: branchy, ownership: move}
graphs: {branchy: {nodes: {c: {type: conditional, if: 1, then: {}}}}}
EOF
    assert_only not-allowed 3 "'child/c' is a conditional node"
}

@test "a child that allocates must be moved, as must those around it" {
    check_graph <<EOF
nodes:
  chosen: {type: graph, nodes: {inner: {type: graph, nodes: {a: {type: alloc, shape: 4}}}}}
  cloned: {type: graph, ownership: clone, nodes: {inner: {type: graph, nodes: {a: {type: alloc, shape: 4}}}}}
EOF
    assert_only not-allowed 2 'child graph that is cloned'
    assert_stderr "give 'cloned' 'ownership: move'"
}

@test "a port joins only kernels" {
    check_graph <<EOF
nodes:
  a: {type: empty}
  b: {type: kernel, function: nop, after: {node: a, port: programmatic}}
EOF
    assert_found not-allowed:2
}

@test "an event must be recorded before the wait" {
    check_graph <<EOF
nodes:
  ready: {type: event_record}
  good: {type: event_wait, event: ready, after: ready}
  beside: {type: event_wait, event: ready}
  early: {type: event_wait, event: done}
graphs: {next: {nodes: {done: {type: event_record}, late: {type: event_wait, event: ready}}}}
launch: [main, next]
EOF
    assert_found 'not-allowed:3 not-allowed:4'
    assert_stderr "add 'after: ready'"
    assert_stderr "put 'next' before 'main' in 'launch'"
}

@test "an event that only an idle graph records serves no wait and no span" {
    check_graph <<EOF
nodes: {here: {type: event_record}, a: {type: event_wait, event: there}}
graphs: {idle: {nodes: {there: {type: event_record}}}}
spans: {s: [here, there]}
EOF
    assert_found 'not-allowed:0 ignored:1 not-allowed:2'
}

@test "placement is judged beside other errors" {
    check_graph <<EOF
nodes:
  a: {type: empty, after: nobody}
  b: {type: conditional, if: 1, then: {c: {type: host}}}
EOF
    assert_found 'unknown-name:1 not-allowed:2'
}

@test "a batch operation cannot take graph memory" {
    graph <<'EOF'
nodes:
  tmp: {type: alloc, dtype: u32, shape: 1}
  flag: {type: batch_mem_op, ops: {write: tmp(0), value: 1}, after: tmp}
EOF
    tool_json check graph.yaml
    assert_status 2
    assert_diagnostic not-allowed 3 "'tmp' is graph memory"
}
