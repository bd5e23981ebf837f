#!/usr/bin/env bats
# Settings that do nothing, and waits and loops that never end.

load helpers
load analysis

priorities() {
    check_graph <<EOF
nodes:
  a: {type: kernel, for: {k: 4}, function: nop, priority: -k}
  b: {type: kernel, function: nop, priority: -1, allow: ignored}
  c: {type: kernel, function: nop, priority: $2}
flags: [$1]
EOF
}

@test "a priority needs its flag, and its range" {
    priorities '' 0
    assert_only ignored 1 'without the flag use_node_priority'
    priorities use_node_priority -5
    assert_clean
    priorities use_node_priority 3
    assert_only ignored 3 'counts as 0'
}

@test "a graph that never runs, and flags on one that is only a child, are ignored" {
    check_graph <<EOF
nodes: {a: {type: empty}}
graphs:
  first: {nodes: {child: {type: graph, use: part}}}
  idle: {nodes: {a: {type: empty}}}
  part: {nodes: {a: {type: empty}}, flags: device_launch}
launch: first
EOF
    assert_found 'ignored:0 ignored:3 ignored:4'
}

@test "a launch from a kernel may hang in a graph that has a conditional" {
    check_graph <<EOF
nodes:
  beside: {type: kernel, function: fire, args: worker}
  branch: {type: conditional, if: 1, then: {inside: {type: kernel, function: fire, args: worker}}}
graphs:
  worker: {nodes: {a: {type: kernel, function: nop}}}
  next: {nodes: {apart: {type: kernel, function: fire, args: worker}}}
launch: [main, next]
EOF
    assert_found 'hang:1 hang:2'
}

# waiting OPS [NODE]
waiting() {
    check_graph <<EOF
nodes:
  wait: {type: batch_mem_op, ops: [$1]}
  other: {${2:-type: empty}}
EOF
}

@test "a wait is judged against the initial data" {
    for op in '{wait: w(3), geq: 3}' '{wait: w(3), eq: 3}' '{wait: w(3), and: 6}' '{wait: w(3), nor: -8}' \
        '{wait: v(0), geq: -1}' '{wait: raw(4..8), dtype: u32, eq: 0x01010101}'; do
        waiting "$op"
        assert_clean
    done
    for op in '{wait: w(3), geq: 4}' '{wait: w(3), eq: 2}' '{wait: w(3), and: 4}' '{wait: w(3), nor: -4}' \
        '{wait: raw(4..8), dtype: u32, eq: 1}'; do
        waiting "$op"
        assert_status 0
        assert_found hang:1
    done
}

@test "the operations of a batch go in order" {
    waiting '{write: v(0), value: 1}, {wait: v(0), eq: 1}'
    assert_clean
    waiting '{wait: v(0), eq: 1}, {write: v(0), value: 1}'
    assert_only hang 1 'v\(0\) to equal 1, but it is 0'
}

@test "whatever may write the value may end the wait" {
    for node in 'type: kernel, function: put, args: v' 'type: kernel, function: put, args: {struct: [v]}' \
        'type: memcpy, from: w, to: v' 'type: memset, to: v, value: 2' \
        'type: conditional, if: w(1), then: {a: {type: memset, to: v, value: 2}}'; do
        waiting '{wait: v(2), geq: 2}' "$node"
        assert_clean
    done
    waiting '{wait: global(0), geq: 2}' 'type: kernel, function: bump'
    assert_clean
    waiting '{wait: raw(4..8), dtype: u32, eq: 0x01010102}' 'type: memset, to: raw(4), value: 2'
    assert_clean
}

@test "a write that is too low, elsewhere, disabled or after the wait does not end it" {
    for node in 'type: memset, to: v, value: 1' 'type: kernel, function: put, args: v(3..)' \
        'type: kernel, function: copy, args: [v, w]' 'type: kernel, function: put, args: v, enabled: false' \
        'type: kernel, function: put, args: v, after: wait'; do
        waiting '{wait: v(2), geq: 2}' "$node"
        assert_found hang:1
    done
}

@test "setup, a graph that a kernel launches and an earlier launch may write the value" {
    check_graph <<EOF
setup: {a: {type: memset, to: v(0), value: 1}}
graphs: {worker: {nodes: {a: {type: kernel, function: put, args: v(1)}}}}
nodes:
  fire: {type: kernel, function: fire, args: worker}
  wait: {type: batch_mem_op, ops: [{wait: v(0), eq: 1}, {wait: v(1), eq: 1}], allow: race}
  turn: {type: batch_mem_op, ops: [{wait: v(2), eq: n}, {write: v(2), value: n + 1}]}
params: {n: 0}
launches: 3
each_launch: {params: {n: launch}}
EOF
    assert_clean
}

# turns WAITS_FOR TOP_KEYS
turns() {
    check_graph <<EOF
nodes: {turn: {type: batch_mem_op, ops: [{wait: v(0), eq: $1}, {write: v(0), value: n + 1}]}}
params: {n: 0}
launches: 3
${2-}
EOF
}

@test "a later launch starts with what the one before left, and not with the initial data or the setup's" {
    local each='each_launch: {params: {n: launch}}'
    turns n "$each"$'\nsetup: {a: {type: memset, to: v}}'
    assert_clean
    turns '2 * n' "$each"
    assert_only hang 0 'to equal 2, but it is 1'
    turns 0
    assert_only hang 0 'in the second launch.* but it is 1'
}

@test "with each_launch, the first launch can hang, and the file's own params cannot" {
    turns 'n + (n == 0)' 'each_launch: {params: {n: launch}}'
    assert_only hang 0 'to equal 1, but it is 0'
    check_graph <<'EOF'
nodes: {wait: {type: batch_mem_op, ops: {wait: v(0), eq: n}}}
params: {n: 7}
launches: 2
each_launch: {params: {n: 0}}
EOF
    assert_clean
}

two_graphs() {
    check_graph <<EOF
nodes: {wait: {type: batch_mem_op, ops: {wait: v(0), geq: 1}}}
graphs: {later: {nodes: {a: {type: memset, to: v, value: 1}}}}
launch: [main, $1]
EOF
}

@test "a later graph ends a wait only from another stream" {
    two_graphs '{graph: later, stream: side}'
    assert_clean
    two_graphs later
    assert_found hang:0
}

@test "two waits for each other both hang, unless allowed" {
    check_graph <<EOF
nodes:
  a: {type: batch_mem_op, ops: [{wait: v(0), geq: 1}, {write: v(1), value: 1}]}
  b: {type: batch_mem_op, ops: [{wait: v(1), geq: 1}, {write: v(0), value: 1}]}
  c: {type: batch_mem_op, ops: {wait: v(2), geq: 1}, allow: hang}
EOF
    assert_found 'hang:1 hang:2'
}

# semaphore KEYS WAIT SIGNAL
semaphore() {
    check_graph <<EOF
semaphores: {s: {$1}}
nodes:
  acquire: {type: semaphore_wait, values: {s: $2}}
  release: {type: semaphore_signal, values: {s: $3}, after: acquire}
EOF
}

@test "both sides of a semaphore must get their values" {
    semaphore 'signal: 1, wait: 2' 1 2
    assert_clean
    semaphore 'fd: 9, timeline: true' 5 6
    assert_clean
    semaphore 'signal: 1' 2 3
    assert_only hang 2 'to reach 2, but it is 1'
    semaphore 'signal: 1, wait: 3' 1 2
    assert_only hang 0 'which no node signals'
}

# loop CONDITION BODY [NODE]
loop() {
    check_graph <<EOF
nodes:
  loop: {type: conditional, $1, body: {a: {$2}}, after: first}
  first: {${3:-type: empty}}
EOF
}

@test "a loop on a handle needs a kernel that takes it" {
    loop 'while: 1' 'type: kernel, function: set, args: loop'
    assert_clean
    for condition in 'while: 0' 'do_while: 0' 'while: 1, allow: hang'; do
        loop "$condition" 'type: empty'
        assert_clean
    done
    loop 'do_while: 1' 'type: kernel, function: set, args: loop, enabled: false'
    assert_only hang 1 'no kernel in it is given its handle'
    loop 'while: 0' 'type: empty' 'type: kernel, function: set, args: loop'
    assert_found hang:1
}

@test "a loop on a condition needs a node that writes it, or a condition that is false" {
    loop 'while: v(0) < 5' 'type: kernel, function: put, args: v'
    assert_clean
    loop 'while: global(0) < 5' 'type: kernel, function: bump'
    assert_clean
    loop 'while: global(0) < 5' 'type: kernel, function: nop'
    assert_found hang:1
    loop 'do_while: w(2) != 2' 'type: empty'
    assert_clean
    loop 'while: v(0) < 5' 'type: kernel, function: put, args: v(1)'
    assert_only hang 1 'no node in it writes what its condition reads'
    loop 'while: v(0) > 0' 'type: empty' 'type: kernel, function: put, args: v'
    assert_found hang:1
}

# aliased NODES: 'twin' shows the memory of 'own', which starts with ones.
aliased() {
    graph <<EOF
nodes: {$1}
modules: {k: "__global__ void put(unsigned *to) {}\n"}
buffers:
  own: {dtype: u32, shape: 512Ki, address: 0x6a0000000000, init: 1}
  twin: {dtype: u32, shape: 512Ki, address: 0x6a0000200000, alias: own}
EOF
    tool_json check graph.yaml
}

@test "a loop's condition reads the initial data through an alias" {
    aliased 'loop: {type: conditional, while: twin(0) == 0, body: {}}'
    assert_clean
    aliased 'loop: {type: conditional, while: twin(0) == 1, body: {}}'
    assert_only hang 0 'nothing ends it'
}

@test "what a node states of an alias replaces its arguments in the same memory" {
    aliased 'a: {type: kernel, function: put, args: own, writes: twin(0)}, b: {type: memset, to: own(1)}'
    assert_clean
}

@test "two buffers that are one variable are not called valid" {
    graph <<'EOF'
buffers:
  a: {dtype: i32, shape: 1, symbol: counter}
  b: {dtype: u8, shape: 4, symbol: counter}
modules: {k: "__device__ int counter;\n"}
nodes: {first: {type: memset, to: a}, second: {type: memset, to: b, value: 1}}
EOF
    tool_json check graph.yaml
    assert_only race-incomplete 2 "'a' and 'b' are both the variable 'counter'"
}

@test "a wait through an alias follows the write that ends it" {
    aliased 'a: {type: memset, to: own(1)}, signal: {type: memset, to: own(0), value: 2, after: a},
        wait: {type: batch_mem_op, ops: {wait: twin(0), eq: 2}}, b: {type: memset, to: own(1), after: wait}'
    assert_clean
}

@test "a wait for a buffer with an address follows a kernel only if it needs one" {
    local wait='wait: {type: batch_mem_op, ops: {wait: twin(0), eq: 2}}'
    aliased "$wait, a: {type: kernel, function: nop}"
    assert_clean
    aliased "$wait, a: {type: kernel, function: nop, writes: []}"
    assert_found hang:0
    aliased "$wait, signal: {type: memset, to: own(0), value: 2}, a: {type: memset, to: own(1), after: signal},
        b: {type: kernel, function: nop, after: a}, c: {type: memset, to: own(1), after: wait}"
    assert_only race 1 'own\(1\)'
    aliased 'a: {type: kernel, function: nop}, set: {type: memcpy, from: own(8), to: own(0), after: idle},
        idle: {type: empty}, wait: {type: batch_mem_op, ops: {wait: own(0), eq: 1}, after: set},
        reset: {type: memcpy, from: own(9), to: own(0), after: set}, b: {type: memset, to: own(9), after: wait}'
    assert_clean
}

@test "no launch can show other memory through an alias" {
    graph <<EOF
nodes: {a: {type: memset, to: twin}}
buffers:
  own: {shape: 2Mi, address: 0x6a0000000000}
  other: {shape: 2Mi, address: 0x6a0000400000}
  twin: {shape: 2Mi, address: 0x6a0000200000, alias: own}
each_launch: {patches: [{}, {buffers: {twin: {alias: other}}}]}
EOF
    tool_json check graph.yaml
    assert_only not-allowed 4 "the place of 'twin'"
}

@test "a copy must not overlap itself through an alias" {
    aliased 'copy: {type: memcpy, from: own(0..8), to: twin(4..12)}'
    assert_only race 0 'both reads and writes own\(4..8\)'
}

@test "a library call may write a buffer with an address, and so end a loop or a wait" {
    command -v nvcc || skip "needs nvcc"
    graph <<'EOF'
modules: {k: "void queue(cudaStream_t stream) {}"}
buffers: {x: {dtype: u32, shape: 2, address: 0x6a0000000000}, y: {shape: 1}}
nodes:
  before: {type: memset, to: y}
  loop: {type: conditional, while: x(0) == 0, body: {a: {type: graph, call: queue}}, after: before}
  wait: {type: batch_mem_op, ops: {wait: x(1), eq: 1}}
  later: {type: memset, to: y, after: wait}
EOF
    tool_json check graph.yaml
    assert_clean
}

@test "a loop may get its condition from a graph that comes before its second launch" {
    check_graph <<EOF
nodes: {loop: {type: conditional, while: v(0), body: {}}}
graphs: {between: {nodes: {a: {type: memset, to: v, value: 1}}}}
launch: [main, between, main]
EOF
    assert_found hang:0
}

@test "a node beside a loop may end it" {
    check_graph <<EOF
nodes:
  poll: {type: conditional, while: v(0) == 0, body: {}}
  stop: {type: memset, to: v, value: 1, allow: race}
EOF
    assert_clean
}

@test "no hang follows from an error in the node that would end it" {
    loop 'while: 1' 'type: kernel, function: sett, args: loop'
    assert_found unknown-name:1
    waiting '{wait: v(0), geq: 1}' 'type: kernel, function: putt, args: v'
    assert_found unknown-name:2
}
