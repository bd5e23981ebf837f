#!/usr/bin/env bats
# Plan, driver, record, plan: `capture` records the tool itself as it runs a file on the stub driver, which needs no GPU.
# The files name things as a capture does, so the two flat forms must be the same text.

load helpers

setup() {
    common_setup
    require_capture_library
    use_stub
    mkdir cupti
    ln -s "$PROGRAMS/stub/libcuda.so.1" cupti/libcupti.so.13
    LD_LIBRARY_PATH=$PWD/cupti:$LD_LIBRARY_PATH
    # The tool's own ranges would label the nodes.
    export NVTX_INJECTION64_PATH=
    cat >common.yaml <<'EOF'
modules:
  module_0: |
    struct Pair { int count; float *data; };
    extern "C" __global__ void a_sizes_8_4_16(float *, int, Pair) {}
    #include <cuda.h>
    struct alignas(128) Operands { long *first; alignas(128) CUtensorMap map; long last; };
    extern "C" __global__ void c_sizes_128_384(CUtensorMap, Operands) {}
    extern "C" __global__ void d_sizes_8_8(unsigned long long, void *) {}
    extern "C" __global__ void b_sizes_8(cudaGraphConditionalHandle handle) { cudaGraphSetConditional(handle, 0); }
buffers:
  device_0: {shape: 2Mi, address: 0x6a0000000000, init: i % 251}
  device_1: {shape: [2048, 1024], address: 0x6b0000000000}
EOF
}

# round_trip [CAPTURE_OPTION...] <<EOF
round_trip() {
    cat common.yaml - >graph.yaml
    tool capture -o out --force --no-verify "$@" -- "$CUGRAPHRUN" run graph.yaml -n 0 -q
    assert_status 0
}

# The `nodes` and `flags` of a file's flat form. A cubin has no signatures, so its numbers keep their types.
nodes_of() {
    "$CUGRAPHRUN" expand "$@" | sed -n '/^nodes:/,$p' | sed -E '/^(launches|expect|updates):/,$d; s/i32\((-?[0-9]+)\)/\1/'
}

@test "every type of node that a capture keeps comes back as it was, with its edges, attributes and data" {
    round_trip <<'EOF'
flags: [use_node_priority]
nodes:
  n00_a_sizes_8_4_16:
    type: kernel
    function: a_sizes_8_4_16
    args: [device_0(64), i32(-7), {struct: [{bytes: 05 00 00 00 00 00 00 00}, device_0(128)]}]
    grid: [4, 2, 3]
    block: [32, 2]
    shared: 512
    cluster: [2, 2]
    priority: -2
  n01_a_sizes_8_4_16:
    type: kernel
    function: a_sizes_8_4_16
    args: [device_0(0), i32(1), {bytes: 01 02 03 04 05 06 07 08 09 0a 0b 0c 0d 0e 0f 10}]
    cooperative: true
    after: {node: n00_a_sizes_8_4_16, port: programmatic}
  n02_memcpy: {type: memcpy, from: device_0(0..64), to: device_1(1..5)(16..32), after: n01_a_sizes_8_4_16}
  n03_memset: {type: memset, to: device_0(8..24), dtype: u32, value: 0x01020304, enabled: false, after: n02_memcpy}
  n04_event_record: {type: event_record, after: [n03_memset, n00_a_sizes_8_4_16]}
  n05_event_wait: {type: event_wait, event: n04_event_record, after: n04_event_record}
  n06_alloc: {type: alloc, shape: 256, after: n05_event_wait}
  n07_child:
    type: graph
    after: n06_alloc
    nodes:
      n08_memset: {type: memset, to: n06_alloc(0..100), value: 9}
      n09_empty: {type: empty, after: n08_memset}
  n10_batch:
    type: batch_mem_op
    after: n07_child
    ops: [{write: device_0(8..16), dtype: u64, value: 1 << 40}, {barrier: sys}, {wait: device_0(4..8), dtype: u32, and: 4}]
  n11_conditional:
    type: conditional
    after: n10_batch
    while: 1
    body: {n12_b_sizes_8: {type: kernel, function: b_sizes_8, args: n11_conditional}}
  n13_conditional:
    type: conditional
    after: n11_conditional
    switch: 1
    cases: [{}, {n14_memset: {type: memset, to: device_1(7), value: 1}}]
  n15_free: {type: free, buffer: n06_alloc, after: n13_conditional}
EOF
    (($(nodes_of graph.yaml | grep -c 'type: ') == 16))
    diff <(nodes_of graph.yaml | sed 's/device_1(7)/device_1(7..8)/') <(nodes_of out/graph-0/graph.yaml)
    grep -E 'device_1: .shape: \[[0-9]+, 1024\], address: 0x6b0000000000' out/graph-0/graph.yaml
    [[ $(od -An -tu1 -j 250 -N 3 out/graph-0/device_0.bin | xargs) == '250 0 1' ]]
}

@test "attributes, limits, edge types and flags come back as they were" {
    round_trip <<'EOF'
limits: {stack: 4096, heap: 64Mi}
nodes:
  n0_d_sizes_8_8:
    type: kernel
    function: d_sizes_8_8
    args: [i64(0), n1_d_sizes_8_8]
    carveout: 0
    cache: prefer_l1
    access_policy: {window: device_0(256..1024), hit_ratio: 0.5, hit: persisting, miss: streaming}
    sync_domain: remote
    sync_domain_map: {default: 2, remote: 3}
  n1_d_sizes_8_8:
    type: kernel
    function: d_sizes_8_8
    args: [i64(0), device_0(0)]
    grid: 2
    cluster: 2
    cluster_scheduling: load_balancing
    device_updatable: true
    after: {node: n0_d_sizes_8_8, port: launch_order, type: programmatic}
  n2_batch:
    type: batch_mem_op
    after: n1_d_sizes_8_8
    ops: [{write: device_0(8..12), dtype: u32, value: 1}, {wait: device_0(8..12), dtype: u32, eq: 1, flush: true}]
EOF
    diff <(nodes_of graph.yaml) <(nodes_of out/graph-0/graph.yaml | sed 's/i64(0)/0/')
    diff <("$CUGRAPHRUN" expand graph.yaml | grep -A2 ^limits) <(grep -A2 ^limits out/graph-0/graph.yaml)
}

@test "tensor maps, textures, surfaces and copies of CUDA arrays come back as they were" {
    round_trip <<'EOF'
  array_0: {dtype: f32, shape: [3, 8, 16, 2], memory: array, channels: 2, layout: layered}
nodes:
  n0_memcpy: {type: memcpy, from: device_0(0..96), to: array_0(1..3)(2..4)(5..8)}
  n1_c_sizes_128_384:
    type: kernel
    function: c_sizes_128_384
    after: n0_memcpy
    args:
    - {tensor_map: device_0(1024..3008), dtype: f16, shape: [8, 96], strides: [128, 1], box: [4, 16], swizzle: 32B}
    - struct:
        first: device_0(8)
        map: {tensor_map: device_0(0..3840), dtype: f32, shape: [2, 5, 6, 16], strides: [480, 96, 16, 1],
         im2col: {lower: [-1, -2], upper: [0, 1], channels: 8, pixels: 4}, convert: tf32}
        last: 7
  n2_d_sizes_8_8:
    type: kernel
    function: d_sizes_8_8
    after: n1_c_sizes_128_384
    args: [{texture: array_0, filter: linear, normalized: true, address: [wrap, border], border: [1, 2]}, device_0(0)]
  n3_d_sizes_8_8:
    type: kernel
    function: d_sizes_8_8
    after: n2_d_sizes_8_8
    args: [{texture: device_0(512..744), shape: [4, 10, 4], strides: [64, 4, 1], channels: 4, read: normalized_float}, device_0(0)]
  n4_d_sizes_8_8: {type: kernel, function: d_sizes_8_8, args: [{surface: array_0}, device_0(0)], after: n3_d_sizes_8_8}
EOF
    diff <(nodes_of graph.yaml | grep -v '^  n1_') <(nodes_of out/graph-0/graph.yaml | grep -v '^  n1_')
    local map
    for map in '{tensor_map: device_0(1024..3008)[^}]*}' '{tensor_map: device_0(0..3840)[^}]*}[^}]*}'; do
        diff <(nodes_of graph.yaml | grep -o "$map") <(nodes_of out/graph-0/graph.yaml | grep -o "$map")
    done
    nodes_of out/graph-0/graph.yaml | grep -F 'args.bin, size: 384, at: {0: device_0(8), 128: {tensor_map'
}

@test "a texture is kept in a buffer that a pitched copy also writes, and over memory that is mostly zero" {
    local view
    for view in 'device_1(1..4)(512..552)' 'device_1(0..4)(0..40)'; do
        round_trip <<EOF
nodes:
  a: {type: memcpy, from: device_0(0..160), to: device_1(0..4)(0..40)}
  b: {type: kernel, function: d_sizes_8_8, args: [{texture: $view}, null], after: a}
EOF
        refute_stderr 'not kept'
        grep -F 'strides: [1024, 1]' out/graph-0/graph.yaml
        tool check out/graph-0/graph.yaml
        assert_status 0
    done
    grep -F 'to: device_1(0..4)(0..40)' out/graph-0/graph.yaml
    round_trip <<'EOF'
  sparse: {dtype: u64, shape: 12Mi, address: 0x6c0000000000, init: i < 8}
nodes: {a: {type: kernel, function: d_sizes_8_8, args: [{texture: sparse, dtype: f32, shape: [6144, 4096]}, null]}}
EOF
    refute_stderr 'not kept'
}

@test "NVTX ranges label the nodes and name the graph" {
    unset NVTX_INJECTION64_PATH
    round_trip <<<'nodes: {a: {type: empty}}'
    grep -E '^name: .*build$' out/graph-0/graph.yaml
    grep -E 'n0_empty: .*label: .*build' out/graph-0/graph.yaml
}

@test "a launch that faults is named, and --launch failing and last need no number" {
    cat common.yaml - >graph.yaml <<'EOF'
params: {k: 0}
launches: 5
each_launch: {params: {k: launch}}
nodes: {a: {type: memset, to: device_0(0..8), value: k}}
EOF
    local program=(env STUB_FAIL=cuGraphLaunch:4 STUB_ERROR=700 "$CUGRAPHRUN" run graph.yaml -n 0 -q)
    tool capture -o first --no-verify -- "${program[@]}"
    assert_status 3
    assert_stderr 'first/graph-0: warning: launch 3 faulted with CUDA_ERROR_ILLEGAL_ADDRESS'
    assert_stderr '1 node, launched 4 times, .*; launch 3 faulted, but for launch 0 '
    tool capture -o failing --launch failing --no-verify -- "${program[@]}"
    assert_stderr 'graph.yaml: warning: launch 3 faulted with CUDA_ERROR_ILLEGAL_ADDRESS'
    grep 'value: 0x3' failing/graph-0/graph.yaml
    tool capture -o last --launch last --no-verify -- "${program[@]:3}"
    grep 'value: 0x4' last/graph-0/graph.yaml
    tool capture -o none --launch failing -- "${program[@]:3}"
    assert_stderr 'not captured: it was launched 5 times, and none failed'
    [[ -z $(ls -A none) ]]
}

@test "a graph that the driver refuses to instantiate is saved" {
    cat common.yaml - >graph.yaml <<<'nodes: {a: {type: memset, to: device_0(0..8), value: 7}}'
    tool capture -o out -- env STUB_INSTANTIATE_RESULT=3 "$CUGRAPHRUN" run graph.yaml -n 0 -q
    assert_stderr 'warning: the driver refused to instantiate this graph with CUDA_ERROR_INVALID_VALUE'
    assert_stderr '1 node, never launched, .*; not replayed$'
    grep 'value: 0x7' out/graph-0/graph.yaml
}

@test "a refused update is saved as a step, which check explains" {
    STUB_UPDATE_RESULT=2 round_trip <<'EOF'
nodes:
  a: {type: kernel, function: d_sizes_8_8, args: [i64(0), device_0(0)]}
updates:
- {nodes: {b: {type: memset, to: device_1(0), value: 1, after: a}}, result: topology_changed, on_failure: keep}
EOF
    assert_stderr 'warning: the driver refused an update of this graph with topology_changed'
    tool_json check out/graph-0/graph.yaml
    assert_status 0
    assert_report '.updates[0] | .predicted == "topology_changed" and (.reason | test("n1_memset"))'
    [[ $(cd out/graph-0 && echo *.cubin) == module_0.cubin ]]
}

@test "a refused update that could not be recorded gets a warning" {
    cat common.yaml - >graph.yaml <<'EOF'
nodes: {a: {type: empty}}
updates:
- {nodes: {b: {type: memset, to: device_1(0), value: 1, after: a}}, result: topology_changed, on_failure: keep}
EOF
    # The library makes this call once for the launch, and once for the update.
    tool capture -o out --no-verify -- \
        env STUB_UPDATE_RESULT=2 STUB_FAIL=cuStreamGetCtx:2 "$CUGRAPHRUN" run graph.yaml -n 0 -q
    assert_stderr 'warning: the driver refused an update of this graph, which could not be saved: cannot use the context'
    [[ -e out/graph-0/graph.yaml && ! -e out/graph-0/update.yaml ]]
}

@test "a replay is verified in another process, and the summary says if something was not kept" {
    cat common.yaml - >graph.yaml <<<'nodes: {a: {type: memset, to: device_0(0..8), value: 7}}'
    tool capture -o out -- "$CUGRAPHRUN" run graph.yaml -n 0 -q
    assert_stderr 'nothing to check but that memory stays as it was: the replay matches [0-9]+ MiB bit for bit$'
    cat common.yaml - >graph.yaml <<<'nodes: {a: {type: memset, to: device_0(0..8), value: 7}, b: {type: host}}'
    tool capture -o host -- "$CUGRAPHRUN" run graph.yaml -n 0 -q
    assert_stderr 'bit for bit, but not all of the graph was kept'
}

@test "a later launch is recorded with the updates before it, by either method" {
    local method
    for method in nodes graph; do
        round_trip --launch 2 <<EOF
params: {k: 0}
launches: 3
each_launch: {params: {k: launch}, method: $method}
nodes:
  n0_memset: {type: memset, to: device_0(8 * k..64), value: k + 1}
  n1_a_sizes_8_4_16:
    type: kernel
    function: a_sizes_8_4_16
    grid: k + 1
    args: [device_0(4 * k), i32(k), {struct: [{bytes: 05 00 00 00 00 00 00 00}, device_0(4 * k)]}]
    enabled: k != 2
    after: n0_memset
EOF
        nodes_of out/graph-0/graph.yaml | grep -F 'to: device_0(16..64), value: 3'
        diff <(nodes_of graph.yaml -D k=2) <(nodes_of out/graph-0/graph.yaml)
    done
}
