#!/usr/bin/env bats
# Plan, driver, record, plan: `capture` records the tool itself as it runs a file on the stub driver, which needs no GPU.
# The files name things as a capture does, so the two flat forms must be the same text.

load helpers

setup() {
    common_setup
    [[ -e ${CUGRAPHRUN%/*}/libcugraphrun-capture.so ]] || skip "built without CUPTI"
    use_stub
    mkdir cupti
    ln -s "$PROGRAMS/stub/libcuda.so.1" cupti/libcupti.so.13
    LD_LIBRARY_PATH=$PWD/cupti:$LD_LIBRARY_PATH
    cat >common.yaml <<'EOF'
modules:
  module_0: |
    struct Pair { int count; float *data; };
    extern "C" __global__ void a_sizes_8_4_16(float *, int, Pair) {}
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
