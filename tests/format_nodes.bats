#!/usr/bin/env bats
# The keys that every node takes, and those of each type.

load helpers
load format

with_buffers() {
    given <<'EOF'
buffers:
  img: {dtype: i32, shape: [4, 8]}
  v: {dtype: i32, shape: 8}
  wide: {dtype: i64, shape: 2}
  box: {shape: [3, 3, 3, 3]}
  seen: {dtype: f32, shape: 2, memory: pinned}
  paged: {dtype: i32, shape: 8, memory: pageable}
EOF
}

@test "a node needs a type, and takes only that type's keys" {
    rejects 'nodes: {a: {function: nop}}' missing-key "needs a 'type'"
    rejects 'nodes: {a: {tpye: empty}}' unknown-key "'tpye'"
    rejects 'nodes: {a: {type: empty, grid: 1}}' unknown-key "'grid' in an empty node"
    rejects 'nodes: {a: {type: host, enabled: false}}' unknown-key "'enabled'"
    rejects 'nodes: [{type: empty}]' bad-value 'mapping from names to nodes'
    rejects 'nodes: {a: kernel}' bad-value 'must be a mapping'
}

@test "nodes go in dependency order, ties by name and then by index" {
    means 'nodes: {z: {type: empty}, a: {type: empty, after: z}, m: {type: empty, for: {k: 9..11}}, B: {type: empty}}' \
        B: m_09: m_10: z: a:
}

@test "edges keep their order, and one named twice counts once" {
    means 'nodes: {a: {type: empty}, b: {type: empty}, c: {type: empty, after: [b, a, b]}}' 'after: [b, a]'
}

@test "after names nodes of the same graph, without a cycle" {
    rejects 'nodes: {first: {type: empty}, b: {type: empty, after: frist}}' unknown-name "'frist'"
    assert_stderr "did you mean 'first'"
    rejects 'nodes: {a: {type: empty}, g: {type: graph, nodes: {b: {type: empty, after: a}}}}' unknown-name 'this graph'
    rejects 'nodes: {a: {type: empty, after: b}, b: {type: empty, after: a}}' cycle "'a' waits for 'b', which waits for 'a'"
    rejects 'nodes: {a: {type: empty, for: {i: 2}, after: a}}' cycle 'a\(0\)'
}

@test "a cycle among nodes that when leaves out is harmless" {
    accepts 'nodes: {a: {type: empty, when: no, after: b}, b: {type: empty, when: no, after: a}, c: {type: empty, after: a}}' \
        '.graph.nodes == 1 and .graph.edges == 0'
}

@test "for takes a count, a range or a list of them" {
    means 'nodes: {a: {type: empty, for: [{k: 3}, {r: k + 1..3}]}, b: {type: empty, for: {i: 5..2}}, c: {type: empty, after: b}}' \
        $'nodes:\n  a_0_1: {type: empty}\n  a_0_2: {type: empty}\n  a_1_2: {type: empty}\n  c: {type: empty}'
    means 'nodes: {a: {type: empty, for: {i: -1..1}}}' a_m1 a_0
    rejects 'nodes: {a: {type: empty, for: {i: 2, j: 2}}}' bad-value 'one index'
    rejects 'nodes: {a: {type: empty, for: 8}}' bad-value 'one index'
    rejects 'nodes: {a: {type: empty, for: {i: 2..}}}' bad-value 'needs an end'
    rejects 'nodes: {a: {type: empty, for: [{i: j}, {j: 2}]}}' unknown-name 'indexes before it'
    rejects 'nodes: {a: {type: empty, for: [{i: 2}, {i: 2}]}}' duplicate-key 'loop index'
}

@test "a range may use the param or outer index that its own index shadows" {
    accepts '{params: {n: 3}, nodes: {a: {type: empty, for: {n: n}}}}' '.graph.nodes == 3'
    accepts 'nodes: {g: {type: graph, for: {i: 3}, nodes: {a: {type: empty, for: {i: i}}}}}' '.graph.types.empty == 3'
}

@test "an after item takes indexes, ranges and a guard" {
    given <<<'  a: {type: empty, for: [{t: 2}, {r: 3}]}'
    means $'nodes:\n  b: {type: empty, after: [a(1)(1..), a(0)]}' 'after: [a_1_1, a_1_2, a_0_0, a_0_1, a_0_2]'
    means $'nodes:\n  b: {type: empty, after: a(..)(2)}' 'after: [a_0_2, a_1_2]'
    means $'nodes:\n  b: {type: empty, for: {i: 2}, after: b(i - 1) if i > 0}' 'b_0: {type: empty}' 'after: [b_0]'
    rejects $'nodes:\n  b: {type: empty, for: {i: 2}, after: b(i - 1)}' bounds 'index -1' 2
    assert_stderr "add a guard: 'b\(i - 1\) if i > 0'"
    rejects $'nodes:\n  b: {type: empty, after: a(0)(0)(0)}' bounds '2 indexes, not 3' 2
}

@test "a port needs a kernel at both ends" {
    given <<<'  a: {type: kernel, function: nop}'
    means $'nodes:\n  b: {type: kernel, function: nop, after: {node: a, port: launch-order}}' \
        'after: [{node: a, port: launch_order}]'
    rejects $'nodes:\n  b: {type: empty, after: {node: a, port: programmatic}}' not-allowed 'two kernel nodes' 2
}

@test "those after a node that when leaves out inherit its after" {
    means 'nodes: {a: {type: empty}, b: {type: empty, for: {i: 3}, when: i == 7, after: [a, b(i - 1) if i]},
        c: {type: empty, after: b(2)}}' 'c: {type: empty, after: [a]}'
    accepts 'nodes: {a: {type: kernel, when: false, function: absent, args: [nothing]}}' '.graph.nodes == 0'
}

@test "let names expressions and views, in any order, for the node and those in it" {
    with_buffers
    means 'nodes: {g: {type: graph, for: {k: 1..2}, let: {row: img(next), next: k + 1},
        nodes: {a: {type: memset, to: row(2..), value: next}}}}' 'to: img(2)(2..8), value: 2'
    rejects 'nodes: {a: {type: empty, let: {n: 1}}, b: {type: memset, to: v, value: n}}' unknown-name "'n'"
    rejects 'nodes: {a: {type: memset, let: {p: q, q: p}, to: v, value: p}}' cycle 'itself'
}

@test "allow takes the codes of warnings" {
    means 'nodes: {a: {type: empty, allow: race}}' 'allow: [race]'
    rejects 'nodes: {a: {type: empty, allow: [bounds]}}' bad-value "'bounds'"
}

@test "an error names a nested node by its path" {
    with_buffers
    rejects 'nodes: {pick: {type: conditional, switch: 0, cases: [{}, {loop: {type: conditional, while: 0,
        body: {step: {type: memset, for: {k: 9}, to: v(k)}}}}]}}' bounds 'index 8' 2
    assert_report '.diagnostics[0].node == "pick/cases(1)/loop/body/step(8)"'
}

@test "a label with too many levels is one error, which nested nodes do not inherit" {
    rejects "nodes: {a: {type: graph, label: $(printf 'a/%.0s' {1..64})b, nodes: {b: {type: empty}}}}" limit '64 levels'
}

@test "kernel: grid, threads and block" {
    means 'nodes: {a: {type: kernel, function: nop, threads: 1000}, b: {type: kernel, function: nop, threads: [33, 9], block: [16, 8]},
        c: {type: kernel, function: nop, grid: [4, 1, 2], cluster: 2, shared: 1Ki, cooperative: yes, priority: -1, enabled: no}}' \
        'grid: 4, block: 256' 'grid: [3, 2], block: [16, 8]' \
        'grid: [4, 1, 2], cluster: 2, shared: 1024, cooperative: true, priority: -1, enabled: false'
    rejects 'nodes: {a: {type: kernel}}' missing-key "'function'"
    rejects 'nodes: {a: {type: kernel, function: nop, grid: 1, threads: 1}}' bad-value 'exclude each other'
    rejects 'nodes: {a: {type: kernel, function: nop, grid: 0}}' bad-value 'at least 1'
    rejects 'nodes: {a: {type: kernel, function: nop, block: 2048}}' bad-value 'at most 1024'
    rejects 'nodes: {a: {type: kernel, function: nop, block: [64, 32]}}' bad-value '2048'
    rejects 'nodes: {a: {type: kernel, function: nop, grid: [1, 1, 1, 1]}}' bad-value 'x, y, z'
    rejects 'nodes: {a: {type: kernel, function: nop, grid: 3, cluster: 2}}' bad-value 'no multiple'
}

@test "memcpy: equal bytes, and equal extents unless one side is contiguous" {
    with_buffers
    accepts 'nodes: {a: {type: memcpy, from: img(0..2)(0..4), to: v}, b: {type: memcpy, from: wide, to: paged(0..4)}}'
    rejects 'nodes: {a: {type: memcpy, from: img, to: v}}' bad-value '128 bytes.*32'
    rejects 'nodes: {a: {type: memcpy, from: img(0..2)(0..4), to: img(0..4)(6..8)}}' bad-value '2 x 4.*4 x 2'
    rejects 'nodes: {a: {type: memcpy, from: v(0..0), to: paged}}' bad-value 'is empty'
    rejects 'nodes: {a: {type: memcpy, from: box(..2)(..2)(..2)(..2), to: wide}}' bad-value 'three dimensions'
    rejects 'nodes: {a: {type: memcpy}}' missing-key "'from' and 'to'"
}

@test "memset: a contiguous view or a rectangle, and a value of its dtype" {
    with_buffers
    means 'nodes: {a: {type: memset, to: img(1..3)(2..4)}, b: {type: memset, to: wide, value: -1}}' 'value: 0' 'value: -1'
    rejects 'nodes: {a: {type: memset, to: wide, value: 1}}' bad-value 'halves'
    rejects 'nodes: {a: {type: memset, to: v, value: 0.5}}' bad-value '0.5'
    rejects 'nodes: {a: {type: memset, to: box(..2)(..2)(..2)}}' bad-value 'neither contiguous nor a rectangle'
}

@test "host: print, sleep, a function, or nothing" {
    with_buffers
    means 'nodes: {a: {type: host}, b: {type: host, for: {k: 1..2}, print: "{{{k}}} {seen(k) * 2}"}}' \
        'a: {type: host}' '{{{1}}} {seen(1) * 2}'
    rejects 'nodes: {a: {type: host, print: "{v(0)}"}}' bad-value 'device memory'
    rejects 'nodes: {a: {type: host, print: "{seen(0)"}}' bad-value 'no partner'
    rejects 'nodes: {a: {type: host, print: a, sleep: 1us}}' bad-value 'exclude each other'
    rejects 'nodes: {a: {type: host, args: [1]}}' missing-key "needs a 'function'"
}

@test "graph: nodes or use, and an ownership that works" {
    given <<<'graphs: {part: {nodes: {a: {type: kernel, function: spin, args: n}}}}'
    means 'nodes: {g: {type: graph, use: part, for: {n: 2}}}' 'ownership: clone' 'args: [0]' 'args: [1]'
    rejects 'nodes: {g: {type: graph, use: prat}}
params: {n: 1}' unknown-name "'prat'"
    given <<<'graphs: {few: {nodes: {}}, many: {nodes: {a: {type: empty, for: {k: n}}}}}'
    accepts 'nodes: {g: {type: graph, let: {n: 1}, use: many if n > 1 else few}}' '.graph.nodes == 1'
    given </dev/null
    means 'nodes: {g: {type: graph, nodes: {t: {type: alloc, shape: 1}, f: {type: free, buffer: t, after: t}}}}' \
        'ownership: move'
    rejects 'nodes: {g: {type: graph}}' missing-key "'nodes', 'use' or 'call'"
}

@test "events are named after their node by default" {
    means 'nodes: {r: {type: event_record, for: {k: 2}}, w: {type: event_wait, event: r(1), after: r}}' \
        'event: r(0)' 'event: r(1)' 'event_wait, event: r(1)'
    rejects 'nodes: {w: {type: event_wait, event: done}}' unknown-name "no node records the event 'done'"
    rejects 'nodes: {w: {type: event_wait}}' missing-key "'event'"
}

@test "semaphore nodes take a value for each semaphore" {
    given <<<'semaphores: {s: {wait: 1}, t: {fd: 3, timeline: true}}'
    means 'nodes: {a: {type: semaphore_signal, values: {t: 5, s: 1}}}' '{fd: 3, timeline: true}' 'values: {s: 1, t: 5}'
    rejects 'nodes: {a: {type: semaphore_signal, values: {u: 1}}}' unknown-name "no semaphore 'u'"
    rejects 'nodes: {a: {type: semaphore_wait, values: {}}}' bad-value 'at least one'
}

@test "an alloc node is a buffer, its own indexes first" {
    with_buffers
    means 'nodes: {tmp: {type: alloc, for: {i: 2}, dtype: i32, shape: 4 + i}, a: {type: memset, to: tmp(1)(0..5), after: tmp},
        f: {type: free, for: {i: 2}, buffer: tmp(i), after: a}}' 'shape: 5' 'to: tmp_1,' 'buffer: tmp_0'
    rejects 'nodes: {tmp: {type: alloc, for: {i: 2}, shape: 4}, a: {type: memset, to: tmp, after: tmp}}' bad-value 'repeats'
    rejects 'nodes: {f: {type: free, buffer: v}}' lifetime 'not an alloc node'
    rejects 'nodes: {t: {type: alloc, shape: 4}, f: {type: free, buffer: t(1..), after: t}}' bad-value 'whole'
    rejects 'nodes: {t: {type: alloc, shape: 4, when: no}, f: {type: free, buffer: t}}' unknown-name 'left out'
}

@test "batch_mem_op: up to 255 operations on one integer each" {
    with_buffers
    means 'nodes: {a: {type: batch_mem_op, ops: [{write: v(0), value: -1}, {wait: wide(1), nor: 2}, {barrier: sys}, {flush: yes}]}}' \
        'ops: [{write: v(0), value: -1}, {wait: wide(1), nor: 2}, {barrier: sys}, {flush: true}]'
    rejects 'nodes: {a: {type: batch_mem_op, ops: {write: v, value: 1}}}' bad-value 'not one integer'
    rejects 'nodes: {a: {type: batch_mem_op, ops: {write: seen(0), value: 1}}}' bad-value 'not one integer'
    rejects 'nodes: {a: {type: batch_mem_op, ops: {write: paged(0), value: 1}}}' not-allowed 'pageable'
    rejects 'nodes: {a: {type: batch_mem_op, ops: {wait: v(0), value: 1}}}' bad-value 'does not go with'
    rejects 'nodes: {a: {type: batch_mem_op, ops: {wait: v(0)}}}' missing-key "'geq'"
    local ops
    ops=$(printf '{barrier: gpu}, %.0s' {1..255})
    accepts "nodes: {a: {type: batch_mem_op, ops: [$ops]}}"
    rejects "nodes: {a: {type: batch_mem_op, ops: [$ops {barrier: gpu}]}}" bad-value 'not 256'
}

@test "conditional: each form has its own bodies" {
    with_buffers
    means 'nodes: {c: {type: conditional, if: v(0) > 1 + 1, then: {}, else: {a: {type: empty}}}}' \
        'if: v(0) > 2' 'then: {}' 'else:'
    accepts 'nodes: {c: {type: conditional, do_while: v(0), body: {a: {type: memset, to: v}}}}' \
        '.graph.types == {memset: 1, conditional: 1}'
    rejects 'nodes: {c: {type: conditional, then: {}}}' missing-key "'if', 'while'"
    rejects 'nodes: {c: {type: conditional, if: 1, else: {}}}' missing-key "needs 'then'"
    rejects 'nodes: {c: {type: conditional, while: 0, then: {}}}' bad-value "'then' does not go with 'while'"
    rejects 'nodes: {c: {type: conditional, switch: 0.5, cases: [{}]}}' bad-value 'whole number'
    rejects 'nodes: {c: {type: conditional, switch: 0, cases: []}}' missing-key "needs 'cases'"
    rejects 'nodes: {c: {type: conditional, if: paged(0), then: {}}}' not-allowed 'pageable'
}

@test "a condition takes the words for true and false" {
    means 'nodes: {c: {type: conditional, if: yes, then: {}}, d: {type: conditional, while: off, body: {}}}' 'if: 1' 'while: 0'
}
