#!/usr/bin/env bats
# Races, as `check` finds them.

load helpers
load analysis

@test "a read beside a write is a race, with the edge to add" {
    check_graph <<EOF
nodes:
  scale: {type: kernel, function: put, args: v}
  reduce: {type: kernel, function: copy, args: [v(2), w]}
EOF
    assert_status 0
    assert_only race 2 "^'reduce' reads v\(2\) while 'scale' writes it, and nothing orders them$"
    assert_stderr "help: add 'after: scale'$"
}

@test "--strict makes a race an error" {
    check_graph --strict <<EOF
nodes: {a: {type: memset, to: v}, b: {type: memset, to: v}}
EOF
    assert_status 2
    assert_report '.diagnostics[0].severity == "error"'
}

@test "readers, other elements, empty views, disabled nodes and allowed ones do not race" {
    check_graph <<EOF
nodes:
  read: {type: kernel, for: {k: 4}, function: copy, args: [v, w(k)]}
  nothing: {type: kernel, function: put, args: v(3..3)}
  off: {type: memset, to: v, enabled: false}
  atomic: {type: kernel, for: {k: 4}, function: put, args: w, allow: race}
  inside: {type: graph, allow: race, nodes: {a: {type: memset, to: v}}}
EOF
    assert_clean
}


@test "rectangles race only where they share an element" {
    check_graph <<EOF
nodes:
  left: {type: memset, to: img(..)(..4)}
  top_right: {type: memset, to: img(..3)(4..)}
  bottom_right: {type: memset, to: img(3..)(4..)}
  peek: {type: memcpy, from: img(2..4)(5..7), to: v(0..4), after: top_right}
EOF
    assert_only race 4 "reads img\(3..4\)\(5..7\) while 'bottom_right'"
}

@test "a node that repeats is reported once, and two partners are two races" {
    check_graph <<EOF
nodes:
  step: {type: kernel, for: {k: 1000}, function: put, args: img}
  a: {type: memset, to: v}
  b: {type: memset, to: w}
  c: {type: kernel, function: copy, args: [v, w]}
EOF
    assert_found 'race:1 race:4 race:4'
    assert_stderr "add 'after: step\(k - 1\) if k > 0'"
}

@test "races go through children and bodies, and the edge goes between their holders" {
    check_graph <<EOF
nodes:
  child: {type: graph, nodes: {a: {type: memset, to: v}}}
  branch: {type: conditional, if: 1, then: {b: {type: kernel, function: copy, args: [v, w]}}}
EOF
    assert_only race 2 "'branch/then/b' reads v while 'child/a' writes"
    assert_stderr "add 'after: child' to 'branch'"
}

@test "branches never race, and a condition reads what it names" {
    check_graph <<EOF
nodes:
  set: {type: memset, to: v(0)}
  other: {type: memset, to: v(1)}
  pick: {type: conditional, switch: v(0), cases: [{a: {type: memset, to: w}}, {a: {type: memset, to: w}}]}
EOF
    assert_only race 3 "'pick' reads v\(0\) while 'set'"
}

@test "a programmatic edge is a path, and a launch_order edge only for what came before it" {
    check_graph <<EOF
nodes:
  fill: {type: memset, to: img}
  a: {type: kernel, function: put, args: v, after: fill}
  b: {type: kernel, function: follow, args: [v, w(0)], after: {node: a, port: programmatic}}
  c: {type: kernel, function: copy, args: [img, w(1)], after: {node: a, port: launch_order}}
  d: {type: kernel, function: copy, args: [v, w(2)], after: {node: a, port: launch_order}}
EOF
    assert_only race 5 "'d' reads v while 'a'"
    assert_stderr "write a plain 'after: a'"
}

double_buffered() {
    check_graph <<EOF
nodes:
  load: {type: memset, for: {k: 50}, to: img(k % 2), after: use(k - $1) if k >= $1}
  use: {type: kernel, for: {k: 50}, function: copy, args: [img(k % 2), w], after: [load(k), use(k - 1) if k > 0]}
EOF
}

@test "double buffering is clean, unless a load runs too far ahead" {
    double_buffered 2
    assert_clean
    double_buffered 3
    assert_report 'any(.diagnostics[]; .code == "race" and (.message | test("use.*reads img.*load")))'
}

@test "setup, one stream, repeated launches and graphs that kernels launch bring no race" {
    check_graph <<EOF
setup: {a: {type: memset, to: v}}
graphs:
  next: {nodes: {a: {type: memset, to: v}}}
  worker: {nodes: {a: {type: memset, to: v}}}
nodes: {a: {type: memset, to: v}, b: {type: kernel, function: fire, args: worker, after: a}}
launch: [main, next, main]
launches: 3
EOF
    assert_clean
}

@test "setup and a graph that a kernel launches can race within themselves" {
    check_graph <<EOF
nodes: {a: {type: kernel, function: fire, args: worker}}
setup: {a: {type: memset, to: v}, b: {type: memset, to: v}}
graphs: {worker: {nodes: {a: {type: memset, to: w}, b: {type: memset, to: w}}}}
EOF
    assert_found 'race:1 race:2'
}

@test "one graph on two streams does not race with itself" {
    check_graph <<EOF
nodes: {a: {type: memset, to: v}}
launch: [main, {graph: main, stream: side}]
EOF
    assert_clean
}

# two_streams SIGNAL WAIT: only w is written after the signal, so only w races once the wait works.
two_streams() {
    check_graph <<EOF
nodes:
  wait: {$2}
  early: {type: kernel, function: copy, args: [v, img(0)], after: wait}
  late: {type: kernel, function: copy, args: [w, img(1)], after: wait}
graphs:
  producer:
    nodes:
      first: {type: memset, to: v}
      signal: {$1, after: first}
      second: {type: memset, to: w, after: signal}
semaphores: {frame: {}, other: {fd: 9, timeline: true}}
launch: [{graph: producer, stream: side}, main]
EOF
}

@test "graphs on two streams race" {
    two_streams 'type: empty' 'type: empty'
    assert_found 'race:2 race:3'
    assert_stderr "launch 'main' after 'producer' on one stream"
}

@test "an event orders two streams" {
    two_streams 'type: event_record' 'type: event_wait, event: signal'
    assert_found race:3
}

@test "a value orders two streams, whoever writes it" {
    local wait='type: batch_mem_op, ops: {wait: flag(1), eq: 7}'
    for signal in 'type: batch_mem_op, ops: {write: flag(1), value: 7}' 'type: memset, to: flag, value: 7' \
        'type: kernel, function: put, args: flag'; do
        two_streams "$signal" "$wait"
        assert_found race:3
    done
}

@test "a wait that the initial data meets orders nothing" {
    two_streams 'type: batch_mem_op, ops: {write: flag(0), value: 7}' 'type: batch_mem_op, ops: {wait: flag(0), geq: 0}'
    assert_found 'race:2 race:3'
}

@test "a wait for a variable follows only the kernels that may write it" {
    check_graph <<EOF
nodes:
  wait: {type: batch_mem_op, ops: {wait: global(0), geq: 1}}
  signal: {type: kernel, function: bump, after: early}
  early: {type: kernel, function: put, args: v}
  loose: {type: kernel, function: put, args: w}
  use: {type: memcpy, from: v, to: w, after: wait}
EOF
    assert_only race 5 "'loose'"
}

@test "a wait that an earlier value meets does not follow the write that comes next" {
    for signal in 'type: kernel, function: put, args: w' 'type: memset, to: w(3), value: 1' \
        'type: memset, to: w(3), value: 7'; do
        check_graph <<EOF
nodes:
  make: {type: memset, to: v}
  signal: {$signal, after: make}
  wait: {type: batch_mem_op, ops: {wait: w(3), and: 1}}
  use: {type: memset, to: v, after: wait}
EOF
        assert_found race:4
    done
}

@test "a kernel that sets a condition must be in order with the conditional" {
    local branch='type: conditional, if: 1, then: {inner: {type: kernel, function: set, args: branch}}'
    check_graph <<<"nodes: {choose: {type: kernel, function: set, args: branch}, branch: {$branch}}"
    assert_only race 0 "'choose' can change 'branch'"
    check_graph <<<"nodes: {choose: {type: kernel, function: set, args: branch}, branch: {$branch, after: choose}}"
    assert_clean
}

@test "a semaphore orders two streams" {
    for name in frame other; do
        two_streams "type: semaphore_signal, values: {$name: 1}" "type: semaphore_wait, values: {$name: 1}"
        assert_found race:3
    done
}

# counted_chunks LAG: the consumer waits for a counter that the producer raises after each chunk.
counted_chunks() {
    check_graph <<EOF
nodes:
  use: {type: kernel, for: {k: 8}, function: copy, args: [v(k), w(k)], after: wait(k)}
  wait: {type: batch_mem_op, for: {k: 8}, ops: {wait: flag(0), geq: k + 1 - $1}}
  make: {type: memset, for: {k: 8}, to: v(k), after: done(k - 1) if k > 0}
  done: {type: batch_mem_op, for: {k: 8}, ops: {write: flag(0), value: k + 1}, after: make(k)}
EOF
}

@test "a wait for a counter follows the first write that is high enough, and no later one" {
    counted_chunks 0
    assert_clean
    counted_chunks 1
    assert_found race:3
}

@test "two sides that take turns by flags that kernels raise do not race" {
    check_graph <<EOF
nodes:
  work: {type: kernel, for: [{s: 2}, {k: 5}], function: put, args: v, after: wait(s)(k)}
  raise: {type: kernel, for: [{s: 2}, {k: 5}], function: put, args: flag(s), after: work(s)(k)}
  wait:
    type: batch_mem_op
    for: [{s: 2}, {k: 5}]
    ops: {wait: flag(1 - s), geq: k + s}
    after: raise(s)(k - 1) if k > 0
EOF
    assert_clean
}

@test "many readers after many writers stay within the budget" {
    check_graph <<EOF
nodes:
  write: {type: kernel, for: {k: 20000}, function: put, args: big(k)}
  meet: {type: empty, after: write}
  zero: {type: kernel, for: {k: 20000}, function: copy, args: [big(..20000), big(20000 + k)], after: meet}
EOF
    assert_clean
}

@test "a search that runs out of its budget says so" {
    check_graph <<EOF
nodes:
  write: {type: kernel, for: {k: 15000}, function: put, args: big(k)}
  zero: {type: kernel, for: {k: 15000}, function: copy, args: [big(..15000), big(15000 + k)]}
EOF
    assert_found 'race:2 race-incomplete:2'
}
