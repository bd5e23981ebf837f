#!/usr/bin/env bats
# What `check` says where it cannot see what a node touches, and of edges that order less than they seem to.

load helpers
load analysis

assert_unjudged() {
    assert_report ".graph.unjudged_nodes == $1"
}

@test "unordered nodes that share a view through a struct are counted as not judged, and the file is not called valid" {
    check_graph <<EOF
nodes:
  a: {type: kernel, function: put, for: {k: 3}, args: {struct: [v(k)]}}
  b: {type: memset, to: v(0..2)}
EOF
    assert_only race-incomplete 2 "'b' and 'a\(.\)' share v\(.\).*cannot tell what 'a"
    assert_unjudged 3
    tool check graph.yaml
    assert_stdout 'has no errors, but 1 warning'
    assert_stdout '3 nodes could not be judged'
    [[ $output != *valid* ]]
    tool check --strict graph.yaml
    assert_status 2
}

@test "an edge settles it, and 'allow' silences the warning but not the count" {
    local unknown='a: {type: kernel, function: put, args: {struct: [v]}}'
    check_graph <<<"nodes: {$unknown, b: {type: memset, to: v, after: a}}"
    assert_clean
    assert_unjudged 0
    check_graph <<<"nodes: {$unknown, b: {type: memset, to: v, allow: race-incomplete}}"
    assert_clean
    assert_unjudged 2
}

@test "a node that silences its doubts hides none between two others" {
    check_graph <<EOF
nodes:
  a: {type: kernel, function: bump}
  b: {type: kernel, function: bump, allow: race-incomplete}
  c: {type: kernel, function: bump}
EOF
    assert_only race-incomplete 3 "'c' and 'a'"
}

stating() {
    check_graph <<EOF
nodes:
  a: {type: kernel, function: copy, args: [{struct: [v]}, w], $1}
  b: {type: memcpy, from: v(4..), to: img(0)(4..)}
  c: {type: memcpy, from: w(0), to: big(0), when: ${2:-false}}
EOF
}

@test "reads and writes settle it, narrow a view, and leave the other known arguments as they are" {
    for statement in 'reads: v' 'writes: [v(0..4)]' 'writes: []'; do
        stating "$statement"
        assert_clean
        assert_unjudged 0
    done
    stating 'writes: [v(3..5)]'
    assert_only race 2 "'b' reads v\(4..5\) while 'a' writes it"
    stating 'reads: v' true
    assert_only race 3 "'c' reads w"
    stating 'reads: [v, w]' true
    assert_clean
    stating 'reads: [v(9)]'
    assert_found bounds:1
}

@test "expand keeps reads and writes" {
    stating 'writes: [v(3..5)]'
    "$CUGRAPHRUN" expand graph.yaml -o flat.yaml
    tool_json check flat.yaml
    assert_report '[.diagnostics[].code] == ["race"]'
}

@test "an unknown access hides no sure race" {
    check_graph <<EOF
nodes:
  a: {type: memset, to: v}
  b: {type: kernel, function: put, args: {struct: [v]}}
  c: {type: memset, to: v, after: b}
EOF
    assert_found 'race-incomplete:2 race:3'
}

@test "host functions, PTX without types and tables of pointers cannot be judged either" {
    printf '.version 8.0\n.target sm_70\n.address_size 64\n.visible .entry raw(.param .u64 p) { ret; }\n' >raw.ptx
    graph <<'EOF'
params: {f: raw}
modules:
  c: {language: c, source: "void on_host(void **args) {}"}
  p: raw.ptx
  k: |
    __global__ void through(int *const *table) {}
    __global__ void look(const int *const *table) {}
buffers: {x: {dtype: u64, shape: 1, memory: pinned}}
nodes:
  a: {type: kernel, function: $f, for: {k: 2}, args: x}
EOF
    for function in raw through; do
        tool_json check graph.yaml -D f=$function
        assert_report '[.diagnostics[].code] == ["race-incomplete"]'
    done
    tool_json check graph.yaml -D f=look
    assert_clean
    sed -i 's/type: kernel/type: host/' graph.yaml
    tool_json check graph.yaml -D f=on_host
    assert_report '[.diagnostics[].code] == ["race-incomplete"]'
    sed -i 's/args: x/&, reads: x/' graph.yaml
    tool_json check graph.yaml -D f=on_host
    assert_clean
}

# with_variables FUNCTION [NODE]
with_variables() {
    graph <<EOF
modules:
  k:
    options: -lineinfo
    source: |
      __device__ int total, table[64], declared[64];
      __constant__ int factor;
      static __device__ __noinline__ void add(int *to) { atomicAdd(to, 1); }
      __global__ void direct(int *out) { total += 1; }
      __global__ void indexed(int *out) { if (*out) table[threadIdx.x] = 1; }
      __global__ void by_callee(int *out) { add(&table[*out]); }
      __global__ void in_static(int *out) { static int calls; *out = ++calls; }
      __global__ void reader(int *out) { *out = table[*out] + declared[*out] * factor; printf("%d", int(sinf(*out))); }
buffers:
  out: {dtype: i32, shape: 2}
  d: {dtype: i32, shape: 64, symbol: declared}
nodes:
  a: {type: kernel, function: $1, for: {k: 2}, args: out(k)}
  ${2-}
EOF
    tool_json check graph.yaml
}

@test "kernels that may write one variable are found from their code, whether or not the file declares it" {
    for function in direct indexed by_callee in_static; do
        with_variables $function
        assert_report '[.diagnostics[].code] == ["race-incomplete"]'
        assert_stderr 'share (total|table|.*calls)'
    done
    with_variables reader
    assert_clean
    with_variables reader 'b: {type: memset, to: d}'
    assert_report '[.diagnostics[].code] == ["race"]'
}

@test "a graph that a kernel launches may run beside the nodes that do not come before that kernel" {
    check_graph <<EOF
graphs: {worker: {nodes: {a: {type: memset, to: v}}}}
nodes:
  fire: {type: kernel, function: fire, args: worker}
  later: {type: memset, to: v, after: fire}
EOF
    assert_report '[.diagnostics[].code] == ["race-incomplete"]'
    assert_stderr "launch of 'worker'"
    echo 'launch: [worker, main]' >>graph.yaml
    tool_json check graph.yaml
    assert_report '[.diagnostics[].code] == ["race-incomplete"]'
}

@test "a programmatic edge needs a kernel that waits, and a cubin can only show that it does" {
    cat >k.cu <<'EOF'
static __device__ __noinline__ void wait_for_producer() { cudaGridDependencySynchronize(); }
__global__ void waits() { wait_for_producer(); }
__global__ void hurries() {}
EOF
    graph <<'EOF'
params: {file: k.cu, f: waits}
modules: {k: $file}
nodes:
  a: {type: kernel, function: nop}
  b: {type: kernel, function: $f, after: {node: a, port: programmatic}}
EOF
    tool_json check graph.yaml
    assert_clean
    tool_json check graph.yaml -D f=hurries
    assert_only race 4 "'b' never waits for 'a'"
    command -v nvcc || skip "needs nvcc"
    nvcc -arch=sm_90 -ptx k.cu
    nvcc -arch=sm_90 -cubin k.cu
    tool_json check graph.yaml -D file=k.ptx
    assert_clean
    tool_json check graph.yaml -D file=k.ptx -D f=hurries
    assert_found race:4
    tool_json check graph.yaml -D file=k.cubin
    assert_clean
    tool_json check graph.yaml -D file=k.cubin -D f=hurries
    assert_only race-incomplete 4 'cannot tell'
    assert_unjudged 1
}

# handshake WRITER WAIT_OPS TOP_KEYS
handshake() {
    check_graph <<EOF
nodes:
  await: {type: batch_mem_op, ops: [$2]}
  signal: $1
params: {n: 1, other: 0}
$3
EOF
}

@test "a flag that stays set lets the wait of a later launch pass" {
    local write='{type: batch_mem_op, ops: [{write: flag(0), value: n}]}' wait='{wait: flag(0), geq: n}'
    handshake "$write" "$wait" 'launches: 2'
    assert_only race 1 "from the second launch on, 'await' does not wait"
    handshake '{type: kernel, function: put, args: flag(0)}' "$wait" 'launches: 2'
    assert_found race:1
    handshake "$write" "$wait" $'launches: 2\neach_launch: {params: {other: launch}}'
    assert_found race:1

    handshake "$write" "$wait" 'launches: 1'
    assert_clean
    handshake "$write" "$wait, {write: flag(0), value: 0}" 'launches: 2'
    assert_clean
    handshake "$write" "$wait" $'launches: 3\neach_launch: {params: {n: launch + 1}}'
    assert_clean
    check_graph <<EOF
nodes:
  clear: {type: memset, to: flag}
  await: {type: batch_mem_op, ops: [{wait: flag(0), geq: 1}], after: clear}
  signal: {type: batch_mem_op, ops: [{write: flag(0), value: 1}], after: clear}
launches: 2
EOF
    assert_clean
}

@test "a copy must not overlap itself" {
    check_graph <<<'nodes: {a: {type: memcpy, from: img(0..4)(0..4), to: img(3..7)(3..7)}}'
    assert_only race 0 'both reads and writes img\(3..4\)\(3..4\)'
    check_graph <<<'nodes: {a: {type: memcpy, from: img(0..8)(0..4), to: img(0..8)(4..)}}'
    assert_clean
}

@test "a copy from pageable memory may miss what the graph wrote there" {
    local down='type: memcpy, from: v, to: pageable' up='type: memcpy, from: pageable, to: w'
    check_graph <<<"nodes: {a: {$down}, b: {$up, after: a}}"
    assert_only race 0 "'b' may miss what 'a' writes to 'pageable'"
    check_graph <<<"nodes: {a: {${down/pageable/pinned}}, b: {${up/pageable/pinned}, after: a}}"
    assert_clean
    check_graph <<<"nodes: {b: {$up}}"$'\n'"setup: {a: {$down}}"
    assert_clean
    check_graph <<<"nodes: {b: {$up}, a: {$down, after: b}}"
    assert_clean
    check_graph <<<"nodes: {b: {$up}, a: {$down, after: b}}"$'\nlaunches: 2'
    assert_found race:0
}

@test "signatures need no C++ library at run time" {
    mkdir broken
    touch broken/libstdc++.so.6 broken/libc++abi.so.1
    local path=broken:${LD_LIBRARY_PATH-}
    LD_LIBRARY_PATH=$path "$CUGRAPHRUN" --version || skip "the sanitizers need that library"
    printf '.version 8.0\n.target sm_70\n.address_size 64\n.visible .entry _Z3putPi(.param .u64 p) { ret; }\n' >k.ptx
    graph <<<'{modules: {k: k.ptx}, buffers: {x: {shape: 4}}, nodes: {a: {type: kernel, function: put, for: {k: 2}, args: x}}}'
    LD_LIBRARY_PATH=$path tool_json check graph.yaml
    assert_report 'any(.diagnostics[]; .code == "race")'
}
