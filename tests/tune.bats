# The search with the stub driver, which runs no graph and is slow for one number of nodes; then on a GPU.
# shellcheck disable=SC2016 # jq's variables, and YAML's
load helpers

# with_stub SLOW_NODE_COUNT ARGS...: not every machine has CUPTI, so the calls are the same only without it.
with_stub() {
    [[ $2 != tune ]] || set -- "$@" --no-profile
    LD_LIBRARY_PATH=$STUB_PATH STUB_SLOW=$1 tool "${@:2}"
}

# Of its four nodes, only 'ends' makes another number.
four_kernels() {
    cat - >graph.yaml
    echo 'nodes: {work: {type: kernel, function: spin, for: {i: 4}, args: [t]}}' >>graph.yaml
    grep -q '^params' graph.yaml || echo 'params: {t: 1}' >>graph.yaml
}

# Its one rewrite takes its three nodes to two.
one_empty() {
    graph <<EOF
nodes:
  first: {type: kernel, function: nop}
  meet: {type: empty, after: first}
  last: {type: kernel, function: nop, after: meet}
${1-}
EOF
}

@test "tune writes the faster graph, says what it did, and confirms it in a new process" {
    one_empty
    STUB_LOG=calls with_stub 3 tune graph.yaml -o out.yaml --json
    assert_status 0
    assert_report '.ok and (.tune | .changed and .output == "out.yaml" and .speedup > 2 and (.cut_short | not) and
        [.trials[].label] == ["empties"] and .confirmation.verdict == "faster" and .confirmation.rounds >= 6 and
        .confirmation.rewrites[0].changes == 1 and .speedup == .confirmation.speedup.median)'
    # One to check the file, one for the search and one for the confirmation.
    [[ $(grep -c cuDevicePrimaryCtxRetain calls) == 3 ]]
    grep -q '^# - replaced 1 empty node' out.yaml
    grep -q 'last: .*after: \[first\]' out.yaml
    with_stub 3 tune graph.yaml -o out.yaml
    assert_stdout '^  empties .*x .* faster$'
    assert_stdout '^  empties, again '
    assert_stdout 'times as fast'
    assert_stdout "no results: the file has no 'expect'"
}

@test "tune writes the graph unchanged when nothing is faster, or nothing applies" {
    one_empty
    with_stub 2 tune graph.yaml -o out.yaml --json
    assert_status 0
    assert_report '.tune | (.changed | not) and .speedup == 1 and .confirmation == null and .trials[0].verdict == "slower"'
    grep -q '^# Nothing was .* unchanged' out.yaml
    diff <(sed '1,/^$/d' out.yaml) <("$CUGRAPHRUN" expand graph.yaml)
    with_stub 0 tune - -o out.yaml <<<'nodes: {a: {type: kernel, function: nop}}'
    assert_status 0
    assert_stdout 'No rewrite applies'
}

@test "tune tries each rewrite, several numbers of chains, and no recipe twice" {
    graph <<'EOF'
buffers: {x: {shape: 8}}
nodes:
  clear: {type: memset, to: x}
  meet: {type: empty, after: clear}
  part: {type: graph, for: {i: 20}, after: [clear, meet], nodes: {a: {type: kernel, function: nop}}}
  other: {type: kernel, function: nop}
EOF
    with_stub 0 tune graph.yaml -o out.yaml --budget 0 --json
    assert_status 0
    assert_report '[.tune.trials[].label] | length == (unique | length) and
        ["children", "empties", "edges", "memsets", "ends", "1 chain", "4 chains", "16 chains"] - . == []'
    assert_report 'all(.tune.trials[]; .reason == null and .rounds >= 6)'
}

@test "tune goes on when no profile can be had" {
    four_kernels </dev/null
    LD_LIBRARY_PATH=$STUB_PATH STUB_SLOW=4 tool_json tune graph.yaml -o out.yaml
    assert_status 0
    assert_report '.diagnostics == [] and (.tune | .changed and .node_times == "unknown")'
}

@test "tune stops at its budget, after one trial at least" {
    four_kernels </dev/null
    with_stub 4 tune graph.yaml -o out.yaml --budget 1us --json
    assert_status 0
    assert_report '.tune | .cut_short and (.trials | length) == 1 and .output == "out.yaml"'
}

@test "tune launches each executable before it makes the next" {
    four_kernels <<<'flags: upload'
    STUB_LOG=calls with_stub 4 tune graph.yaml -o out.yaml -q
    assert_status 0
    grep -E 'cuGraphInstantiate|cuGraphLaunch' calls | uniq -c >turns
    (($(grep -c Instantiate turns) > 4))
    run ! grep -E '^ *([2-9]|[0-9]{2,}) cuGraphInstantiate' turns
    tail -n 1 turns | grep -q cuGraphLaunch
}

@test "tune orders no nodes that are in a race, allowed or not" {
    for allowed in race ''; do
        graph <<EOF
modules: {m: "__global__ void add(int *x) { atomicAdd(x, 1); }"}
buffers: {x: {dtype: i32, shape: 1}}
nodes: {add: {type: kernel, function: add, for: {i: 8}, args: x, allow: [$allowed]}}
EOF
        with_stub 0 tune graph.yaml -o out.yaml --json
        assert_status 0
        assert_report '.tune | .held_nodes == 8 and [.trials[].label] == ["ends"]'
    done
}

@test "a buffer that an update adds does not change which nodes are held" {
    graph <<'EOF'
modules: {m: "__global__ void put(int *x) { *x = 1; }"}
buffers: {y: {dtype: i32, shape: 40}, z: {dtype: i32, shape: 1}}
nodes:
  free: {type: kernel, function: put, for: {k: 40}, args: y(k)}
  racing: {type: kernel, function: put, for: {k: 2}, args: z}
updates: [{buffers: {a: {shape: 1}}}]
EOF
    with_stub 0 tune graph.yaml -o out.yaml --budget 3s --json
    assert_report '.tune | .held_nodes == 2 and (.trials | any(.label | test("chains")) and all(.verdict != "refused"))'
}

@test "the tuned file's paths work from its own folder, and it keeps 'save', which tune does not write" {
    mkdir in 'far away'
    echo '__global__ void nop(int *x) {} __global__ void joint(int *x) {}' >in/k.cu
    head -c 16 /dev/zero >in/x.bin
    graph in/graph.yaml <<'EOF'
modules: {tune: k.cu}
buffers: {x: {dtype: i32, shape: 4, init: {file: x.bin}}}
nodes: {work: {type: kernel, function: joint, for: {i: 4}, args: x(i)}}
expect: {x: {file: x.bin}}
save: {x: saved.npy}
EOF
    with_stub 4 tune in/graph.yaml -o 'far away/out.yaml' --json
    assert_status 0
    assert_report '.tune | .changed and .steady_buffers == 1 and any(.confirmation.rewrites[]; .name == "ends")'
    [[ ! -e in/saved.npy ]]
    cd 'far away'
    with_stub 0 run out.yaml -n 0 --strict --json
    assert_status 0
    assert_report '.graph.nodes == 6 and .checks[0].ok'
    [[ -e ../in/saved.npy ]]
}

@test "a file's name stays within the header's comments" {
    one_empty
    mv graph.yaml $'two\nflags: upload\n\xe2\x80\xa8launches: 3\xff.yaml'
    with_stub 3 tune two*.yaml -o out.yaml -q
    assert_status 0
    [[ $(sed '/^$/q' out.yaml | grep -vc '^#') == 1 ]]
    tool_json check out.yaml
    assert_report '.ok and .flags == []'
}

@test "tune carries updates and each_launch over, rewritten alike" {
    four_kernels <<'EOF'
params: {t: 1}
launches: 3
each_launch: {params: {t: launch + 1}}
updates: [{name: wider, nodes: {work: {grid: 2}}, result: success}]
EOF
    STUB_LOG=calls with_stub 4 tune graph.yaml -o out.yaml --budget 5s --json
    assert_status 0
    assert_report '.tune.changed'
    [[ $(grep -c cuGraphExecUpdate calls) == 1 ]]
    grep -q '^each_launch:' out.yaml
    tool_json check out.yaml
    assert_report '.ok and .graph.nodes == 6 and [.updates[] | .name, .predicted] == ["wider", "success"]'
}

@test "tune refuses a rewrite that would change what an update gives" {
    one_empty 'updates: [{name: shorter, nodes: {meet: null, last: {after: first}}}]'
    with_stub 3 tune graph.yaml -o out.yaml --json
    assert_status 0
    assert_report '.tune | (.changed | not) and .trials[0].verdict == "refused" and
        (.trials[0].reason | test("shorter. would give success, not topology_changed"))'
}

@test "a winner whose updates fail on the GPU is not written" {
    one_empty 'updates: [{nodes: {last: {grid: 2}}, result: success}]'
    STUB_UPDATE_RESULT=5 with_stub 3 tune graph.yaml -o out.yaml --json
    assert_status 0
    assert_report '.tune | (.changed | not) and .trials[0].verdict == "faster" and .confirmation.verdict == "wrong"'
    grep -q 'type: empty' out.yaml
}

@test "tune goes on after the driver refuses a candidate" {
    four_kernels </dev/null
    STUB_FAIL=cuGraphInstantiateWithParams:2 with_stub 4 tune graph.yaml -o out.yaml --json
    assert_status 0
    assert_report '.tune | .output == "out.yaml" and (.trials | length) >= 3 and
        (.trials[0] | .verdict == "refused" and (.reason | test("cuGraphInstantiate")))'
}

@test "a candidate that faults or hangs ends its own trial, and the search goes on to a winner" {
    graph <<'EOF'
nodes:
  meet: {type: empty}
  work: {type: kernel, function: nop, for: {i: 3}, after: meet}
EOF
    # Of the four nodes, 'empties' alone leaves three, and 'ends' makes five.
    STUB_FAULT=5 with_stub 4 tune graph.yaml -o out.yaml --json
    assert_status 0
    assert_report '.diagnostics == [] and (.tune | .changed and .confirmation.verdict == "faster" and
        (.trials | (map(.label) | index("ends")) as $at | length > $at + 1 and .[$at + 1].reason == null and
            (.[$at] | .verdict == "refused" and (.reason | test("ILLEGAL_ADDRESS")))) and
        any(.trials[]; .over_leader != null))'
    STUB_STUCK=5 with_stub 4 tune graph.yaml -o out.yaml --timeout 2s --json
    assert_status 0
    assert_report '.tune | .changed and
        (.trials[] | select(.label == "ends") | .verdict == "unfinished" and (.reason | test("did not end within 2")))'
}

@test "an original that faults or hangs ends the search" {
    four_kernels </dev/null
    STUB_FAULT=4 with_stub 0 tune graph.yaml -o out.yaml
    assert_status 3
    STUB_STUCK=4 with_stub 0 tune graph.yaml -o out.yaml --timeout 2s
    assert_status 4
    [[ ! -e out.yaml ]]
}

@test "tune takes a file whose launches differ in their number of nodes" {
    graph <<<'{params: {n: 4}, launches: 2, each_launch: {params: {n: 3 + launch}, method: reinstantiate},
        nodes: {work: {type: kernel, function: nop, for: {i: n}}}}'
    with_stub 4 tune graph.yaml -o out.yaml --json
    assert_status 0
    assert_report '.tune | .changed and all(.trials[]; .reason == null)'
    tool check out.yaml
    assert_status 0
}

@test "tune writes nothing for a file that is wrong or fails its own 'expect'" {
    one_empty $'buffers: {x: {shape: 1}}\nexpect: {x: 1}'
    with_stub 3 tune graph.yaml -o out.yaml --json
    assert_status 1
    assert_diagnostic expect 6
    one_empty 'flag: upload'
    with_stub 3 tune graph.yaml -o out.yaml
    assert_status 2
    [[ ! -e out.yaml ]]
}

@test "tune refuses an output that the file needs or that cannot be written, before it opens the GPU" {
    head -c 1 /dev/zero >x.bin
    one_empty $'buffers: {x: {shape: 1, init: {file: x.bin}}}\nsave: {x: y.bin}'
    cp graph.yaml copy
    ln -s graph.yaml link.yaml
    for path in graph.yaml link.yaml x.bin y.bin; do
        STUB_LOG=calls with_stub 3 tune graph.yaml -o "$path"
        assert_status 2
        assert_stderr "'$path'"
    done
    for path in missing/out.yaml x.bin/out.yaml .; do
        STUB_LOG=calls with_stub 3 tune graph.yaml -o "$path"
        assert_status 3
        assert_stderr "cannot write $path"
    done
    cmp graph.yaml copy
    [[ ! -e calls ]]
}

@test "tune checks its command line" {
    one_empty
    tool tune graph.yaml
    assert_status 2
    assert_stderr 'needs -o OUT.yaml'
    tool tune graph.yaml -o -
    assert_status 2
    tool_json tune graph.yaml -o out.yaml --budget 30
    assert_status 2
    assert_diagnostic bad-value null 'budget takes a duration'
}

@test "run points to tune for hundreds of nodes that start at once, in its text alone" {
    graph <<'EOF'
params: {n: 300}
nodes:
  start: {type: empty, when: n != 300}
  work: {type: kernel, function: nop, for: {i: n}, after: start}
EOF
    with_stub 0 graph.yaml -n 1
    assert_stdout "300 nodes start at once.*'cugraphrun tune'"
    with_stub 0 graph.yaml -n 1 -D n=400
    assert_stdout "400 nodes start at once"
    with_stub 0 graph.yaml -n 1 -D n=30
    [[ $status == 0 && $output != *tune* ]]
    with_stub 0 graph.yaml -n 1 --json
    [[ $status == 0 && $output != *"cugraphrun tune"* ]]
}

@test "on a GPU, every rewrite of a graph with all that they touch gives the same bytes" {
    require_gpu
    graph <<'EOF'
modules: {m: "__global__ void add(int *to, const int *from) { *to += *from; }"}
buffers:
  bytes: {dtype: i8, shape: 1001, init: 1}
  halves: {dtype: f16, shape: 300}
  wide: {dtype: i64, shape: 300}
  x: {dtype: i32, shape: 6}
  flag: {dtype: u32, shape: 1}
nodes:
  odd: {type: memset, to: bytes(3..1000), value: -2}
  half: {type: memset, to: halves, value: 1.5}
  long: {type: memset, to: wide(1..), value: -1}
  off: {type: memset, to: wide(0), value: -1, enabled: false}
  kept: {type: alloc, dtype: i32, shape: 1}
  seven: {type: memset, to: kept, value: 7, after: kept}
  meet: {type: empty, after: [kept, seven]}
  part:
    type: graph
    for: {i: 6}
    after: meet
    nodes:
      set: {type: memset, to: x(i), value: i}
      add: {type: kernel, function: add, args: [x(i), kept], after: set}
  await: {type: batch_mem_op, ops: {wait: flag, eq: 0}}
expect: {x: i + 7, halves: 1.5, wide: -1 if i else 0}
EOF
    tool_json tune graph.yaml -o out.yaml --budget 0
    assert_status 0
    assert_report '.tune | .steady_buffers == 5 and all(.trials[]; .reason == null) and
        ([.trials[].rewrites[].name] | unique | length) == 6'
    tool_json -n 1 out.yaml
    assert_status 0
}

@test "on a GPU, a candidate that gives other bytes is not taken, and bytes that vary are not compared" {
    require_gpu
    graph <<'EOF'
modules:
  m: |
    __device__ volatile int is_done;
    __global__ void start() { is_done = 0; }
    __global__ void slow() { for (long long t = clock64(); clock64() - t < 4000000;) {} is_done = 1; }
    __global__ void look(int *seen, long long *time) { *seen = is_done; *time = clock64(); }
buffers: {seen: {dtype: i32, shape: 1}, time: {dtype: i64, shape: 1}}
nodes:
  start: {type: kernel, function: start}
  a: {type: kernel, function: slow, after: start}
  b: {type: kernel, function: look, args: [seen, time], after: start}
EOF
    tool_json tune graph.yaml -o out.yaml --budget 0
    assert_status 0
    assert_report '.tune | .steady_buffers == 1 and .varying_buffers == 1 and
        (.trials[] | select(.label == "1 chain") | .verdict == "wrong" and (.reason | test("other bytes in .seen."))) and
        (.trials[] | select(.label == "ends") | .reason == null)'
}

@test "on a GPU, a candidate that traps or spins for ever does not end the search" {
    require_gpu
    # In one chain the waiter comes first. The address given as a number hides the race from the analysis.
    graph <<'EOF'
params: {give_up: 0}
modules:
  m: |
    __global__ void wait(size_t flag, bool give_up) {
      for (long long start = clock64(); !*(volatile int *)flag;)
        if (give_up && clock64() - start > 500000000) __trap();
    }
    __global__ void set(size_t flag) { *(volatile int *)flag = 1; }
buffers: {flag: {dtype: i32, shape: 1, address: 0x6a0000000000}}
nodes:
  a: {type: kernel, function: wait, args: [0x6a0000000000, give_up]}
  b: {type: kernel, function: set, args: 0x6a0000000000}
  meet: {type: empty, after: [a, b]}
EOF
    tool_json tune graph.yaml -o out.yaml --no-profile -D give_up=1
    assert_status 0
    assert_report '.tune.trials | any(.label == "1 chain" and .verdict == "refused") and any(.reason == null)'
    tool_json tune graph.yaml -o out.yaml --no-profile --timeout 3s
    assert_status 0
    assert_report '.tune.trials | any(.label == "1 chain" and .verdict == "unfinished") and any(.reason == null)'
}

@test "on a GPU, tune weighs uneven nodes by a profile" {
    require_gpu
    graph <<<'nodes: {work: {type: kernel, function: spin, for: {i: 4}, args: [200000 if i % 2 else 0]}}'
    tool_json run graph.yaml -n 0 --profile
    [[ $status != 5 ]] || skip "needs CUPTI"
    tool_json tune graph.yaml -o out.yaml --budget 0
    assert_status 0
    assert_report '.tune | .node_times == "measured" and any(.trials[]; .label == "2 chains" and .reason == null)'
}
