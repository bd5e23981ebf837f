# What --observe sees, proves and reports.
load helpers
load gpu

# observe [ARGS...] <<EOF
observe() {
    graph
    tool_json run -n 0 --observe --timeout 20s graph.yaml "$@"
    [[ $status != 5 ]] || [[ -n ${CUGRAPHRUN_REQUIRE_GPU:-} ]] || skip "needs the Compute Sanitizer API"
}

# assert_seen NODE READS WRITES: the node is proved, and these are its views, with blanks between them.
assert_seen() {
    assert_report ".observed.nodes[] | select(.node == \"$1\") |
        [.opaque, (.reads, .writes | sort | join(\" \"))] == [false, \"$2\", \"$3\"]"
}

assert_codes() {
    assert_report "[.diagnostics[].code] | sort | join(\" \") == \"$1\""
}

@test "300 random kernels have exactly the accesses that they were made with" {
    awk -v seed=1 -v count=300 -f "$ROOT/tests/data/random_accesses.awk"
    mv graph.yaml random.yaml
    observe <random.yaml
    assert_status 0
    assert_report '.observed | .opaque_nodes == 0 and all(.nodes[]; .exact)'
    local -r fields='[.node, .read_bytes, .written_bytes, (.reads, .writes | sort)]'
    diff <(jq -c "$fields" wanted.json) <(jq -c ".observed.nodes[] | $fields" <<<"$output")
}

@test "a race through stored pointers has its nodes, their labels, the bytes and the edge" {
    observe <<'EOF'
modules:
  m: |
    __global__ void point(int **table, int *x) { *table = x; }
    __global__ void put(int *const *table, int at) { (*table)[at + threadIdx.x] = 1; }
buffers: {x: {dtype: i32, shape: 32}, table: {dtype: u64, shape: 1}}
nodes:
  point: {type: kernel, function: point, args: [table, x]}
  low: {type: kernel, function: put, block: 8, args: [table, 0], after: point, label: left}
  middle: {type: kernel, function: put, block: 8, args: [table, 6], after: point, label: right}
  high: {type: kernel, function: put, block: 8, args: [table, 14], after: point}
EOF
    assert_codes race
    assert_report '.diagnostics[0] | (.message | contains("x(6..8)")) and (.help | contains("after")) and
        [.node, .label, .other_node, .other_label] == ["middle", "right", "low", "left"]'
    assert_stderr "label of 'low': left"
    assert_seen high table "x(14..22)"
}

@test "atomic updates race with a read, and not with each other; arguments that overlap in vain are no race" {
    cat >atomic.yaml <<'EOF'
params: {reads: false}
modules:
  m: |
    __global__ void add(int *x) { atomicAdd(x, 1); }
    __global__ void own(int *x, int at, int from) { x[at] = x[from] + 1; }
buffers: {x: {dtype: i32, shape: 8}}
nodes:
  add: {type: kernel, for: {k: 3}, function: add, args: x}
  own: {type: kernel, for: {k: 2}, function: own, args: [x, k + 1, 0 if reads else 7]}
EOF
    observe <atomic.yaml
    assert_codes ""
    assert_seen "add(1)" "x(0..1)" "x(0..1)"
    observe -D reads=true <atomic.yaml
    assert_report '.observed.races > 0 and all(.diagnostics[]; .code == "race" and (.message | test("own")))'
}

@test "overruns: past a view, outside what is stated, and not from a bare pointer" {
    observe <<'EOF'
modules: {m: "__global__ void copy(const int *from, int *to) { to[threadIdx.x] = from[threadIdx.x]; }"}
buffers: {x: {dtype: i32, shape: 64}, y: {dtype: i32, shape: 64}}
nodes:
  bare: {type: kernel, function: copy, block: 16, args: [x(0), y(0)]}
  reads: {type: kernel, function: copy, block: 16, args: [x(0..8), y], after: bare}
  stated: {type: kernel, function: copy, block: 16, args: [x, y], reads: [x], writes: [y(0..12)], after: reads}
EOF
    assert_status 1
    assert_codes "overrun overrun"
    assert_report '[.diagnostics[].message] | (.[0] | test("reads x\\(8..16\\)")) and (.[1] | test("writes y\\(12..16\\)"))'
}

@test "graph memory that nothing wrote" {
    cat >half.yaml <<'EOF'
params: {filled: 16}
modules: {m: "__global__ void total(const int *x, int *sum) { atomicAdd(sum, x[threadIdx.x]); }"}
buffers: {sum: {dtype: i32, shape: 1}}
nodes:
  tmp: {type: alloc, dtype: i32, shape: 32}
  fill: {type: memset, to: tmp(0..filled), after: tmp}
  use: {type: kernel, function: total, block: 32, args: [tmp, sum], after: fill}
  drop: {type: free, buffer: tmp, after: use}
EOF
    observe <half.yaml
    assert_codes uninitialised
    assert_report '.diagnostics[0].message | contains("tmp(16..32)")'
    observe -D filled=32 <half.yaml
    assert_codes ""
}

@test "loops, branches, children, all launches, variables and pinned memory" {
    observe <<'EOF'
params: {pos: 0}
modules:
  m: |
    __device__ int table[8];
    __global__ void step(int *turn, int *x) { x[(*turn)++] = 1; }
    __global__ void put(int *x, int at) { x[at] = table[at]; table[7] = 1; }
buffers: {turn: {dtype: i32, shape: 1}, x: {dtype: i32, shape: 16}, near: {dtype: i32, shape: 8, memory: pinned}}
launches: 3
each_launch: {params: {pos: launch}}
nodes:
  loop: {type: conditional, while: turn(0) < 5, body: {step: {type: kernel, function: step, args: [turn, x]}}}
  never: {type: conditional, if: turn(0) > 9, after: loop, then: {clear: {type: memset, to: x}}}
  child: {type: graph, nodes: {put: {type: kernel, function: put, args: [near, pos]}}}
EOF
    assert_status 0
    assert_codes ""
    assert_report '.observed | .opaque_nodes == 0 and (.nodes | map({(.node | sub(".*[./]"; "")): .}) | add |
        (.step | [.count, .writes]) == [5, ["turn", "x(0..5)"]] and .clear.count == 0 and
        (.put | [.count, .read_bytes, .written_bytes]) == [3, 12, 16])'
}

@test "tensor maps, bulk copies, textures and surfaces" {
    cat >bulk.cu <<'EOF'
#include <cuda/ptx>
__global__ void move(const int *from, int *to) {
    namespace ptx = cuda::ptx;
    __shared__ alignas(128) int near[64];
    __shared__ unsigned long arrival;
    ptx::mbarrier_init(&arrival, 1);
    ptx::fence_proxy_async();
    ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, &arrival, 96);
    ptx::cp_async_bulk(ptx::space_cluster, ptx::space_global, near, from + 4, 96, &arrival);
    while (!ptx::mbarrier_try_wait_parity(&arrival, 0)) {}
    ptx::cp_async_bulk(ptx::space_global, ptx::space_shared, to + 8, near, 64);
    ptx::cp_async_bulk_commit_group();
    ptx::cp_async_bulk_wait_group(ptx::n32_t<0>());
}
EOF
    observe <<EOF
modules: {m: $ROOT/tests/data/descriptors.cu, bulk: bulk.cu}
buffers:
  x: {dtype: f32, shape: [16, 64], init: i}
  out: {dtype: f32, shape: [2, 32]}
  from: {dtype: i32, shape: 64}
  to: {dtype: i32, shape: 64}
nodes:
  tile: {type: kernel, function: load, args: [{tensor_map: x(2..6)(8..16), box: [4, 8]}, out(0), 128, 0, 0]}
  texel: {type: kernel, function: sample, args: [{texture: x}, out(1), 1, 1]}
  move: {type: kernel, function: move, args: [from, to]}
EOF
    assert_codes ""
    assert_seen tile "x(2..6)(8..16)" "out(0)"
    assert_seen texel x "out(1)(0..1)"
    assert_seen move "from(4..28)" "to(8..24)"
    tool_json run -n 0 --observe "$ROOT/graphs/tma.yaml"
    assert_report '.observed | .opaque_nodes == 0 and all(.nodes[]; .read_bytes > 0 and .read_bytes == .written_bytes)'
}

@test "a write to a surface is seen in its own CUDA array, and not in the next" {
    observe <<EOF
modules: {m: $ROOT/tests/data/descriptors.cu}
buffers:
  a: {dtype: f32, shape: [4, 8], memory: array, init: i}
  b: {dtype: f32, shape: [4, 8], memory: array, init: i}
nodes:
  first: {type: kernel, function: increase_surface, block: [8, 4], args: {surface: a}}
  second: {type: kernel, function: increase_surface, block: [8, 4], args: {surface: b}}
EOF
    assert_codes ""
    assert_report '[.observed.nodes[] | .writes | map(gsub("^bytes .* of |[(].*"; "")) | unique] == [["a"], ["b"]]'
}

@test "a stored pointer to an alias leads to its original, and is no overrun" {
    observe <<'EOF'
modules: {m: "__global__ void put(int *const *table) { **table = 1; }"}
buffers:
  own: {dtype: i32, shape: 512Ki, address: 0x300000000000}
  twin: {dtype: i32, shape: 512Ki, address: 0x300000200000, alias: own}
  table: {dtype: u64, shape: 1, init: 0x300000200008}
nodes: {put: {type: kernel, function: put, args: table}}
EOF
    assert_codes ""
    assert_seen put table "own(2..3)"
}

@test "a node that cannot be proved is opaque, and is not said to be free of races" {
    observe <<'EOF'
modules:
  m: |
    __global__ void heap(int *x) { volatile int *p = (int *)malloc(4); *p = 1; *x = *p; free((void *)p); }
    __global__ void chance(unsigned long long *x) { *x = clock64() * 0x9e3779b97f4a7c15; }
    __global__ void put(int *x) { *x = 1; }
buffers: {x: {dtype: i32, shape: 2}, time: {dtype: u64, shape: 1}}
nodes:
  heap: {type: kernel, function: heap, args: x(0)}
  chance: {type: kernel, function: chance, args: time}
  put: {type: kernel, function: put, args: x(1)}
EOF
    assert_report '[.observed.nodes[] | select(.opaque) | .node] == ["chance", "heap"]'
    assert_codes "race-incomplete race-incomplete"
    assert_seen put "" "x(1..2)"
    tool run -n 0 --observe graph.yaml
    [[ $output == *"1 proved, 2 opaque"*"opaque: chance"*"opaque: heap"* ]]
}

@test "a kernel that waits for another cannot run alone" {
    observe <<'EOF'
modules:
  m: |
    __global__ void wait(volatile int *flag) { while (!*flag) {} }
    __global__ void give(volatile int *flag) { *flag = 1; }
buffers: {flag: {dtype: i32, shape: 1}}
nodes:
  await: {type: kernel, function: wait, args: flag, allow: [race]}
  give: {type: kernel, function: give, args: flag, allow: [race]}
EOF
    assert_status 0
    assert_report '.observed.nodes[0] | .opaque and .reason == "cannot run alone"'
}

@test "dot draws the flow of data from a report" {
    observe <<'EOF'
modules: {m: "__global__ void copy(const int *from, int *to) { to[threadIdx.x] = from[threadIdx.x]; }"}
buffers: {x: {dtype: i32, shape: [4, 8]}}
nodes:
  a: {type: kernel, function: copy, block: 8, args: [x(0), x(1)]}
  b: {type: kernel, function: copy, block: 8, args: [x(0), x(2)], after: a}
  c: {type: kernel, function: copy, block: 4, args: [x(1), x(3)], after: b}
EOF
    assert_report '.observed.flows == [{from: "a", to: "c", bytes: 16}]'
    echo "$output" >report.json
    tool dot graph.yaml --report report.json
    assert_status 0
    [[ $(grep -c -- '->' <<<"$output") == 1 && $output == *"16 B"* ]]
}

@test "the examples have no false alarm" {
    local name
    for name in saxpy jacobi branches scratch decode programmatic gemm; do
        tool_json run -n 0 --observe "$ROOT/graphs/$name.yaml"
        assert_status 0
        assert_report '.observed.races == 0 and any(.observed.nodes[]; .written_bytes > 0)'
    done
}
