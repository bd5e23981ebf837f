# tune --relax on a GPU. The kernels spin for so long that work side by side wins on any GPU, however busy.
load helpers
load gpu

# layers [LINE...]: four layers of two projections, in one chain, that share nothing but their scratch memory.
layers() {
    graph <<'EOF'
modules:
  m: |
    __global__ void slow(const float *in, float *out) {
      for (const long long end = clock64() + 2000000; clock64() < end;) {}
      out[threadIdx.x] = in[threadIdx.x] + 1;
    }
buffers: {x: {dtype: f32, shape: [4, 32], init: i}, y: {dtype: f32, shape: [4, 32]}, scratch: {dtype: f32, shape: 32}}
expect: {y: i + 2, scratch: i + 97}
nodes:
  up: {type: kernel, for: {k: 4}, function: slow, block: 32, args: [x(k), scratch], after: down(k - 1) if k > 0, label: ffn/up}
  down: {type: kernel, for: {k: 4}, function: slow, block: 32, args: [scratch, y(k)], after: up(k), label: ffn/down}
EOF
    printf '%s\n' "$@" >>graph.yaml
}

@test "scratch memory moves, its last value stays, and the report says what runs side by side" {
    layers
    tool_json tune graph.yaml -o out.yaml --relax --budget 5s
    assert_status 0
    assert_report '.tune | .changed and (.relax | .added_bytes == 3 * 512 and .bound > 2 and
        ([.groups[].members[] | {(.name): .needs_memory}] | add) == {"ffn/up": true, "ffn/down": false})'
    grep -q '^# The edges come from observing' out.yaml
    tool_json run out.yaml -n 3 --strict
    assert_status 0
    assert_report '.checks | length == 2'
}

@test "without memory to add no edge can go, and a plain tune points to --relax" {
    layers
    tool_json tune graph.yaml -o out.yaml --relax --extra-memory 0 --budget 2s
    assert_report '.tune | (.changed | not) and .relax.added_bytes == 0'
    tool tune graph.yaml -o out.yaml --budget 1s
    assert_stdout 'one chain; --relax'
}

@test "a host node keeps its order with all that it had one with" {
    layers '  note: {type: host, after: down(3)}'
    tool_json tune graph.yaml -o out.yaml --relax --budget 5s
    assert_report '.tune.changed'
    # Every kernel is still before the host node if a write to all of y in its place is no race.
    sed 's/type: host/type: memset, to: y/' out.yaml >overwriting.yaml
    run ! cmp -s out.yaml overwriting.yaml
    tool check overwriting.yaml --strict
    assert_status 0
}

@test "no candidate is wrong for loops, branches, children, launches, graph memory, tensor maps or library calls" {
    local name
    local -r names=(jacobi branches tiles decode scratch tma gemm programmatic)
    for name in "${names[@]}"; do
        timeout 120 "$CUGRAPHRUN" tune "$ROOT/graphs/$name.yaml" -o "$name.yaml" --relax --budget 1s --json >"$name.json" &
    done
    wait
    for name in "${names[@]}"; do
        output=$(<"$name.json") assert_report '.ok and (.tune | .relax.bound >= 1 and
            all(.trials[], .confirmation // empty; .verdict != "wrong" and .verdict != "refused"))'
    done
}

@test "--relax refuses a file with updates" {
    layers 'updates: [{nodes: {up: {block: 16}}}]'
    tool_json tune graph.yaml -o out.yaml --relax
    assert_status 2
    assert_report '.diagnostics[0] | .code == "not-allowed" and (.message | test("after an update"))'
    [[ ! -e out.yaml ]]
}
