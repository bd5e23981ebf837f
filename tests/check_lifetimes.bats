#!/usr/bin/env bats
# The lifetimes of graph memory, as `check` judges them.

load helpers
load analysis

@test "memory that is used between its alloc and its free is clean, in children and bodies too" {
    check_graph <<EOF
nodes:
  tmp: {type: alloc, for: {k: 4}, shape: 4}
  child: {type: graph, after: tmp, nodes: {a: {type: memset, to: tmp(0)}}}
  branch: {type: conditional, after: tmp(1), if: tmp(1)(0), then: {a: {type: memset, to: tmp(1)}}}
  drop: {type: free, for: {k: 4}, buffer: tmp(k), after: [child, branch]}
launches: 2
EOF
    assert_clean
}

@test "a use must wait for the alloc" {
    check_graph <<EOF
nodes:
  tmp: {type: alloc, shape: 8}
  fill: {type: memset, for: {k: 8}, to: tmp(k)}
EOF
    assert_status 2
    assert_only lifetime 2 "'fill\(0\)' uses 'tmp' without waiting"
    assert_stderr "add 'after: tmp'$"
}

@test "lifetimes are checked in a file whose kernels use a variable that it does not declare" {
    graph <<'EOF'
nodes:
  tmp: {type: alloc, shape: 8}
  fill: {type: memset, to: tmp}
  count: {type: kernel, function: count}
modules: {k: "__device__ int total; __global__ void count() { total++; }"}
EOF
    tool_json check graph.yaml
    assert_only lifetime 2 "'fill' uses 'tmp' without waiting"
}

@test "a disabled node must wait for the alloc too" {
    check_graph <<EOF
nodes:
  tmp: {type: alloc, shape: 8}
  off: {type: memset, to: tmp, enabled: false}
EOF
    assert_status 2
    assert_only lifetime 2 "'off' uses 'tmp' without waiting"
}

@test "a use before the alloc is offered no edge, which would close a cycle" {
    check_graph <<EOF
nodes:
  fill: {type: memset, to: tmp}
  tmp: {type: alloc, shape: 8, after: fill}
EOF
    assert_only lifetime 1 'before it is allocated'
    refute_stderr 'help'
}

@test "a free must wait for every use, whatever allow says and whether or not the signature is known" {
    check_graph <<EOF
nodes:
  tmp: {type: alloc, shape: 8}
  beside: {type: kernel, function: put, args: {struct: [tmp]}, after: tmp, allow: race}
  drop: {type: free, buffer: tmp, after: tmp}
  late: {type: memset, to: tmp, after: drop}
EOF
    assert_found 'lifetime:2 lifetime:4'
    assert_diagnostic lifetime 5 "after 'drop' has freed it"
    assert_stderr "add 'after: beside' to 'drop'"
}

@test "a free must wait for its alloc, and that is its only error" {
    check_graph <<EOF
nodes:
  tmp: {type: alloc, shape: 8}
  fill: {type: memset, to: tmp, after: tmp}
  drop: {type: free, buffer: tmp}
EOF
    assert_only lifetime 3 "'drop' frees 'tmp' without waiting"
}

@test "a kernel that a launch_order edge leaves running still uses its memory" {
    check_graph <<EOF
nodes:
  tmp: {type: alloc, shape: 8}
  a: {type: kernel, function: put, args: tmp(0), after: tmp}
  b: {type: kernel, function: put, args: tmp(1), after: {node: a, port: launch_order}}
  drop: {type: free, buffer: tmp, after: b}
EOF
    assert_only lifetime 2 "while 'drop' may free it"
}

@test "a second free is an error, in the same graph or in another" {
    check_graph <<EOF
nodes:
  tmp: {type: alloc, shape: 8}
  a: {type: free, buffer: tmp, after: tmp}
  b: {type: free, buffer: tmp, after: a}
graphs: {next: {nodes: {c: {type: free, buffer: tmp}}}}
launch: [main, next]
EOF
    assert_found 'lifetime:3 lifetime:4'
}

# across LAUNCH [MORE]: main allocates, `user` uses and `last` frees.
across() {
    check_graph <<EOF
nodes:
  tmp: {type: alloc, shape: 8}
graphs:
  user: {nodes: {a: {type: memset, to: tmp}}}
  last: {nodes: {drop: {type: free, buffer: tmp}}}
launch: [$1]
${2-}
EOF
}

@test "a later graph may use and free what an earlier one allocated" {
    across 'main, user, user, last, main, user, last' 'launches: 5'
    assert_clean
}

@test "graphs in the wrong order, or on streams that nothing orders, are errors" {
    across 'main, last, user'
    assert_only lifetime 3 'has freed it'
    across 'main, {graph: user, stream: side}, last'
    assert_only lifetime 3 'without waiting'
    across 'main, user, last, last'
    assert_only lifetime 4 'a second time'
    across 'main, user, main, last'
    assert_only lifetime 1 'never freed'
    across 'main, user, last, {graph: main, stream: side}'
    assert_only lifetime 1 'allocated again'
}

@test "an event carries memory to another stream" {
    check_graph <<EOF
nodes: {tmp: {type: alloc, shape: 8}, ready: {type: event_record, after: tmp}}
graphs:
  user: {nodes: {wait: {type: event_wait, event: ready}, drop: {type: free, buffer: tmp, after: wait}}}
launch: [main, {graph: user, stream: side}]
launches: 2
EOF
    assert_clean
}

leak() {
    check_graph <<EOF
nodes:
  child: {type: graph, nodes: {tmp: {type: alloc, for: {k: 3}, shape: 8}}}
setup: {once: {type: alloc, shape: 8}}
launches: $1
flags: [$2]
EOF
}

@test "memory may be left over for one launch, or with auto_free_on_launch" {
    leak 1 ''
    assert_clean
    leak 2 auto_free_on_launch
    assert_clean
    leak 2 ''
    assert_only lifetime 1 'never freed'
    assert_stderr auto_free_on_launch
}

# freed_by_launch STREAM
freed_by_launch() {
    check_graph <<EOF
nodes: {t: {type: alloc, shape: 4}, made: {type: event_record, after: t}}
graphs: {user: {nodes: {wait: {type: event_wait, event: made}, use: {type: memset, to: t, after: wait}}}}
flags: auto_free_on_launch
launch: [{graph: main, stream: one}, {graph: user, stream: $1}, {graph: main, stream: one}]
EOF
}

@test "a launch that frees what the one before left must wait for its uses" {
    freed_by_launch one
    assert_clean
    freed_by_launch two
    assert_only lifetime 1 "while the next launch of 'main' may free it"
}

@test "expect and save cannot read what has been freed" {
    check_graph <<EOF
nodes: {tmp: {type: alloc, shape: 8}, kept: {type: alloc, shape: 8}, drop: {type: free, buffer: tmp, after: tmp}}
expect:
  tmp: 0
  v: tmp(i)
  kept: 0
save: {tmp: out.npy}
EOF
    assert_found 'lifetime:2 lifetime:3 lifetime:5'
}

@test "a list that expects another dtype is searched for freed memory to its end, and no further" {
    local nodes='nodes: {tmp: {type: alloc, shape: 8}, drop: {type: free, buffer: tmp, after: tmp}}'
    check_graph <<<"$nodes"$'\nexpect: {raw: {dtype: u64, equals: [0, 0]}}'
    assert_clean
    check_graph <<<"$nodes"$'\nexpect: {v(0..1): {dtype: u8, equals: [0, 0, 0, tmp(0)]}}'
    assert_only lifetime 1 'has been freed'
}

@test "no lifetime error follows from another error" {
    check_graph <<EOF
nodes:
  tmp: {type: alloc, shape: 8}
  drop: {type: free, buffer: tpm, after: tmp}
launches: 2
EOF
    assert_found unknown-name:2
    check_graph <<EOF
nodes:
  tmp: {type: alloc, shape: 8}
  fill: {type: memset, to: tmp, aftr: tmp}
EOF
    assert_found unknown-key:2
}
