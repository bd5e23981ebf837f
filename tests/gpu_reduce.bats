# `reduce` of graphs that fail on the GPU.
# shellcheck disable=SC2154 # bats' `run` sets stderr

load helpers
load gpu

# reduces_to NODES [ARGS...]: leaves the report of the result's own run.
reduces_to() {
    tool_json reduce graph.yaml -o small "${@:2}"
    assert_status 0
    assert_report ".reduce.after.nodes == $1"
    mkdir moved
    mv small moved
    tool_json moved/small/graph.yaml -n 0 --timeout 1s --no-blame
}

lookup_kernels() {
    cat >lookup.cu <<'END'
__global__ void step(long *at) { *at += 1; }
__global__ void fetch(const long *at, const int *table, int *out) { *out = table[*at == 17 ? 1L << 40 : *at]; }
__global__ void wait_at(const volatile long *at) { while (*at == 17) {} }
__global__ void gather(const long *at, const int *table, int *out) { out[threadIdx.x] = table[*at * 1000 + threadIdx.x]; }
END
}

@test "a fault becomes one node, with the data that the nodes before it left and no weights" {
    lookup_kernels
    graph <<'END'
modules: {k: lookup.cu, unused: kernels.cu}
buffers: {at: {dtype: i64, shape: 1}, table: {dtype: i32, shape: 1Mi, init: {random: uniform, max: 99}}, out: {dtype: i32, shape: 30}}
nodes:
  step: {type: kernel, function: step, for: {k: 30}, args: at, after: fetch(k - 1) if k > 0}
  fetch: {type: kernel, function: fetch, for: {k: 30}, args: [at, table, out(k)], after: step(k)}
END
    reduces_to 1
    assert_status 3
    assert_report '.diagnostics[0].message | test("ILLEGAL_ADDRESS")'
    (($(cat moved/small/* | wc -c) < 4096))
run ! grep -q 'kernels.cu' moved/small/graph.yaml
}

@test "a hang in a loop becomes one node" {
    lookup_kernels
    graph <<'END'
modules: {k: lookup.cu}
buffers: {at: {dtype: i64, shape: 1}}
nodes:
  loop:
    type: conditional
    while: at(0) < 30
    body: {step: {type: kernel, function: step, args: at}, stay: {type: kernel, function: wait_at, args: at, after: step}}
END
    tool check graph.yaml
    reduces_to 1 --timeout 1s
    assert_status 4
}

@test "a failed check becomes the node that writes the wrong value" {
    graph <<'END'
modules: {k: kernels.cu}
buffers: {x: {dtype: i32, shape: 8}}
nodes:
  a: {type: kernel, function: store, for: {k: 8}, args: [x(k), 5]}
  b: {type: kernel, function: increase, for: {k: 8}, args: [x(k), 2 if k == 3 else 1], after: a(k)}
expect: {x: 6}
END
    reduces_to 1
    assert_status 1
    assert_report '.diagnostics[0].message | test("7 at i = ")'
}

@test "a refused update keeps the node that it refuses" {
    graph <<'END'
buffers: {x: {dtype: i32, shape: [8, 8]}, y: {dtype: i32, shape: 8}}
nodes:
  a: {type: memset, for: {k: 8}, to: y(k), value: 1}
  box: {type: memset, to: x(0..4)(0..4), value: 1}
updates:
  - {name: fine, nodes: {a: {value: 2}}}
  - {name: taller, nodes: {box: {to: x(0..6)(0..4)}}}
END
    reduces_to 1
    assert_report '[.updates[].result] == ["parameters_changed"]'
}

@test "--node makes a benchmark that checks itself, and notices another function" {
    lookup_kernels
    graph <<'END'
modules: {k: lookup.cu}
buffers: {at: {dtype: i64, shape: 1}, table: {dtype: i32, shape: 1Mi, init: {random: uniform, max: 99}}, out: {dtype: i32, shape: 64}}
nodes:
  step: {type: kernel, function: step, for: {k: 9}, args: at, after: gather(k - 1) if k > 0}
  gather: {type: kernel, function: gather, block: 64, for: {k: 9}, args: [at, table, out], after: step(k)}
END
    reduces_to 1 --node 'gather(4)'
    assert_status 0
    assert_report '(.checks | length) == 1 and .checks[0].ok and .checks[0].elements == 64'
    sed -i 's/\* 1000 +/* 1000 + 1 +/' moved/small/*.cu
    tool_json moved/small/graph.yaml -n 0 --no-blame
    assert_status 1
}

@test "--node expects a variable without init to keep what its module loads where the node does not write" {
    graph <<'END'
modules: {k: "__device__ int v[4] = {1, 2, 3, 4}; __global__ void store(int *to) { *to = 9; }"}
buffers: {v: {symbol: v, dtype: i32, shape: 4}}
nodes: {a: {type: kernel, function: store, args: v(0)}}
END
    reduces_to 1 --node a
    assert_status 0
    assert_report '(.checks | length) == 1 and .checks[0].ok'
}

@test "a graph that does not fail is not reduced" {
    tool reduce "$ROOT/graphs/saxpy.yaml" -o small
    assert_status 2
    assert_stderr 'runs and passes its checks'
    [[ ! -e small ]]
}

# capture_planted KIND
capture_planted() {
    python3 -c 'import torch' 2>/dev/null || skip "needs PyTorch"
    tool capture -o "$1" -- python3 "$ROOT/tests/capture/planted.py" "$1"
    [[ -s $1/graph-0/graph.yaml ]] || fail_showing_run "a capture"
}

@test "a bad index in a PyTorch model is named, and reduced to one node and under 1% of the data" {
    capture_planted index
    tool_json index/graph-0/graph.yaml -n 0
    assert_status 3
    assert_report '.graph.nodes >= 200 and any(.diagnostics[]; .code == "cuda" and .label == "layers.30")'
    tool_json reduce index/graph-0/graph.yaml -o small
    assert_status 0
    assert_report '.reduce | .after.nodes == 1 and .after.data_bytes < .before.data_bytes / 100'
    tool export small/graph.yaml -o program
    make -C program
    run program/graph
    ((status == 3)) && [[ $output == *CUDA_ERROR_ASSERT* ]]
}

@test "--find-nan gives the node with its real inputs, in a file that fails by itself and when exported" {
    graph <<'END'
modules:
  k: |
    __global__ void grow(float *x) { x[threadIdx.x] *= 1e30f; }
    __global__ void ratio(const float *x, float *y) { y[threadIdx.x] = x[threadIdx.x] / x[threadIdx.x]; }
buffers: {x: {dtype: f32, shape: [2, 4], init: 1e20 if i == 6 else 1}, y: {dtype: f32, shape: [2, 4]}, z: {shape: 1Mi, init: i % 7}}
nodes:
  grow: {type: kernel, function: grow, block: 8, args: x}
  ratio: {type: kernel, function: ratio, block: 8, args: [x, y], after: grow}
  wipe: {type: memset, to: y, value: 0, after: ratio}
END
    tool_json reduce --find-nan graph.yaml -o small
    assert_report '.reduce | .after.nodes == 1 and .after.buffers == 2 and (.failure | test("ratio.* writes a NaN"))'
    tool_json small/graph.yaml -n 0 --show 'x(1)(2)' --show 'y(1)(1..3)'
    assert_status 1
    assert_report '[.shown[].values] == [["inf"], [1, "nan"]] and .checks[0].ok == false'
    tool export small/graph.yaml -o program
    make -s -C program
    run -1 program/graph
    sed -i s/1e20/2/ graph.yaml
    tool reduce graph.yaml -o none --find-nan
    assert_status 2
    assert_stderr 'no node writes a NaN'
    [[ ! -e none ]]
}

@test "a matrix product that writes only NaNs is observed, and is cut out with its own inputs alone" {
    python3 -c 'import torch' 2>/dev/null || skip "needs PyTorch"
    tool capture -o model --no-verify -- python3 "$ROOT/tests/capture/overflow.py"
    tool_json model/graph-0/graph.yaml -n 0 --observe --find-nan=f16
    assert_report 'any(.diagnostics[]; .code == "nan" and .label == "down" and (.message | test("512 of them")))'
    assert_report '.observed | .opaque_nodes == 0 and any(.nodes[]; .label == "down" and .read_bytes == 2 * 513 * 2048)'
    tool_json reduce model/graph-0/graph.yaml -o small --find-nan=f16
    assert_status 0
    assert_report '.diagnostics == [] and .reduce.after.data_bytes == 2 * 513 * 2048'
}

@test "a NaN in a PyTorch model is named, and its node can be cut out" {
    capture_planted nan
    tool_json nan/graph-0/graph.yaml -n 0 --find-nan=bf16
    assert_status 1
    assert_report 'any(.diagnostics[]; .code == "nan" and .label == "layers.30" and (.node | test("log")))'
    tool_json reduce nan/graph-0/graph.yaml -o small --node "$(jq -r '.diagnostics[] | select(.code == "nan").node' <<<"$output")"
    assert_status 0
    tool_json small/graph.yaml -n 3
    assert_status 0
    assert_report '.graph.nodes == 1 and (.checks | length) > 0'
    tool_json reduce nan/graph-0/graph.yaml -o failing --find-nan=bf16
    assert_status 0
    tool_json failing/graph.yaml -n 0
    assert_status 1
    assert_report '.graph.nodes == 1 and any(.diagnostics[]; .code == "expect" and (.message | test("nan")))'
}
