# `dtype` in a memset, a batch operation and an expectation.

load helpers

write_typed_graph() {
    graph <<'EOF'
buffers:
  raw: {shape: [4, 32]}
nodes:
  fill: {type: memset, to: raw(0..2)(4..12), dtype: f32, value: 1.5}
  mark: {type: batch_mem_op, ops: {write: raw(3)(8..16), dtype: u64, value: 2 ** 40 + 7}}
expect:
  raw(0..2)(0..16): {dtype: f32, equals: [0, 1.5, 1.5001, 0, 0, 1.5, 1.5, 0], atol: 1e-3}
  raw(3)(8..16): {dtype: u32, equals: [7, 256]}
EOF
}

@test "dtype: a view must be whole, aligned elements of it" {
    graph <<'EOF'
buffers:
  raw: {shape: [4, 30]}
nodes:
  start: {type: memset, to: raw(0)(2..10), dtype: u32}
  pitch: {type: memset, to: raw(0..2)(0..4), dtype: u32}
  two: {type: batch_mem_op, ops: {write: raw(0)(0..8), dtype: u32, value: 1}}
  none: {type: batch_mem_op, ops: {barrier: gpu, dtype: u32}}
expect:
  raw(0)(0..6): {dtype: f32, equals: 0}
  raw(0)(0..8): {dtype: f32, equals: [1, 2, 3]}
EOF
    tool_json check graph.yaml
    assert_status 2
    assert_diagnostic bad-value 4 'cannot be read as u32'
    assert_diagnostic bad-value 5 'cannot be read as u32'
    assert_diagnostic bad-value 6 'not one integer'
    assert_diagnostic bad-value 7 "'dtype' does not go with 'barrier'"
    assert_diagnostic bad-value 9 'cannot be read as f32'
    assert_diagnostic bad-value 10 '3 elements.* has 2'
}

@test "dtype: expand keeps it" {
    write_typed_graph
    tool expand graph.yaml
    assert_status 0
    [[ $(grep -Eo 'dtype: [fu](32|64)' <<<"$output" | sort | xargs) == "dtype: f32 dtype: f32 dtype: u32 dtype: u64" ]]
}

@test "dtype: bytes are written and compared as that type" {
    require_gpu
    write_typed_graph
    tool run graph.yaml -n 0
    assert_status 0
    sed -i 's/1e-3/1e-5/' graph.yaml
    tool_json run graph.yaml -n 0
    assert_status 1
    assert_report '[.checks[].mismatches] | sort == [0, 1]'
}
