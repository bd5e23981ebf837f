#!/usr/bin/env bats
# shellcheck disable=SC2154 # bats' `run` sets stderr
# Every run starts from the initial data, whatever wrote to it, and writes beside a buffer are found.

load helpers
load gpu

@test "initial() is the data before the run, though a kernel writes through a pointer to const" {
    graph <<'EOF'
params: {where: device}
modules:
  m: |
    __global__ void damage(const float *x) { const_cast<float *>(x)[threadIdx.x] += 1; }
    __global__ void prepare(float *x) { x[threadIdx.x] = 3; }
buffers:
  x: {dtype: f32, shape: 32, memory: $where, init: {random: uniform}}
  y: {dtype: f32, shape: 32, memory: $where}
setup: {a: {type: kernel, function: prepare, block: 32, args: y}}
nodes:
  a: {type: kernel, function: damage, block: 32, args: x}
  b: {type: kernel, function: damage, block: 32, args: y}
expect:
  x: initial(x(i))
  x(0..32): initial(x(i)) + 1
  y: initial(y(i)) + 1
  y(0): 4
EOF
    tool_json -n 3 graph.yaml --sweep where=device,pinned,managed
    assert_status 1
    assert_reports 'length == 3 and all(.[]; [.checks[].ok] == [false, true, true, true])'
}

@test "pinned buffers start each run with their initial data" {
    write_pinned_graph
    holds <<<"$(<graph.yaml)"
}

@test "pinned buffers are reset also beyond the 1 GiB that their copies may take on the GPU" {
    holds <<'EOF'
modules:
  m: |
    __global__ void add(int *x, int *y) { ++*x, ++*y; }
buffers:
  x: {dtype: i32, shape: 129Mi, memory: pinned, init: i}
  y: {dtype: i32, shape: 129Mi, memory: pinned, init: i}
nodes: {a: {type: kernel, function: add, args: [x, y]}}
expect: {x(0): 1, y(0): 1}
EOF
}

@test "variables that the file does not declare, or only in part, start each run as they were loaded" {
    holds --streams <<'EOF'
params: {by: 1}
modules:
  m: |
    __device__ int total = 10, pair[2] = {20, 30}, prepared;
    static __device__ char bytes[(1 << 20) + 3];
    namespace inner { __managed__ int shared = 40; }
    __global__ void prepare() { prepared = 50; }
    __global__ void count(int *out, int by) {
        static int calls;
        out[0] = total += by, out[1] = pair[1] += by, out[2] = inner::shared += by, out[3] = prepared += by;
        out[4] = calls += by, out[5] = bytes[sizeof bytes - 1 - threadIdx.x] += by;
    }
buffers: {out: {dtype: i32, shape: 6}, first: {dtype: i32, shape: 1, symbol: pair}}
setup: {a: {type: kernel, function: prepare}}
nodes: {a: {type: kernel, function: count, args: [out, by]}}
expect: {out: [10 + by, 30 + by, 40 + by, 50 + by, by, by]}
updates: [{params: {by: 2}}]
EOF
}

@test "memory that is reached through a stored pointer is put back" {
    holds <<'EOF'
modules:
  m: |
    __global__ void link(const void **table, const void *target) { *table = target; }
    __global__ void add(int *const *table) { table[0][99999] += 1; }
buffers: {table: {dtype: u64, shape: 1}, y: {dtype: i32, shape: 100000, init: i}}
setup: {a: {type: kernel, function: link, args: [table, y]}}
nodes: {a: {type: kernel, function: add, args: table}}
expect: {y: i + (i == 99999)}
EOF
}

@test "samples are taken again if a later run changes what the checked one did not" {
    holds <<'EOF'
modules:
  m: "__global__ void add(const int *by, const int *x, int *seen) { *seen = *x; *const_cast<int *>(x) += *by; }"
  h: {language: c, source: "void count(void **args) { static int runs; **(int **)args[0] = runs++ > 0; }"}
buffers: {by: {dtype: i32, shape: 1, memory: pinned}, x: {dtype: i32, init: [7]}, seen: {dtype: i32, shape: 1}}
nodes:
  a: {type: host, function: count, args: by}
  b: {type: kernel, function: add, args: [by, x, seen], after: a}
expect: {seen: 7}
EOF
}

@test "surplus threads are an overrun, with the buffer and the distance, whatever they compute" {
    graph <<'EOF'
params: {T: float, dtype: f32, where: device, work: "y[k] = 1"}
modules:
  m:
    defines: {WORK: $work, ELEMENT: $T}
    source: |
      #include <cuda_fp16.h>
      __global__ void f(const ELEMENT *x, ELEMENT *y) { int k = blockIdx.x * blockDim.x + threadIdx.x; WORK; }
buffers: {x: {dtype: $dtype, shape: 1001}, y: {dtype: $dtype, shape: 1001, memory: $where}}
nodes: {a: {type: kernel, function: f, threads: 1001, args: [x, y]}}
EOF
    for types in 'float f32 92' 'double f64 184' '__half f16 46' 'char u8 23'; do
        read -r type dtype bytes <<<"$types"
        tool_json -n 0 graph.yaml -D "T=$type" -D "dtype=$dtype" --sweep 'work=y[k] = 1,y[k] = x[k],y[k] += x[k]'
        assert_status 1
        assert_reports "length == 3 and all(.[]; [.diagnostics[] | [.code, .message]]
            == [[\"overrun\", \"a write went $bytes bytes (23 elements) past the end of 'y'\"]])"
    done
    tool_json -n 3 graph.yaml -D 'work=if (k == 0) y[-2] = 0' --sweep where=pinned,managed
    assert_reports 'length == 2 and all(.[]; [.diagnostics[].message] | length == 1 and (.[0] | test("8 bytes .* before the start")))'
    tool_json -n 3 graph.yaml -D 'work=if (k < 1001) y[k] = x[k]'
    assert_status 0
}

@test "an overrun by the setup or by a host function is found" {
    graph <<'EOF'
modules:
  m: "__global__ void fill(int *x) { x[threadIdx.x] = 1; }"
  h: {language: c, source: "void poke(void **args) { (*(char **)args[0])[5] = 0; }"}
buffers: {x: {dtype: i32, shape: 3}, text: {shape: 5, memory: pageable}}
setup: {a: {type: kernel, function: fill, block: 4, args: x}}
nodes: {a: {type: host, function: poke, args: text}}
EOF
    tool_json -n 3 graph.yaml
    assert_status 1
    assert_diagnostic overrun 4 "4 bytes \(1 element\) past the end of 'x' in the setup"
    assert_diagnostic overrun 4 "1 byte \(1 element\) past the end of 'text'"
}

@test "compute-sanitizer still sees a short overrun" {
    command -v compute-sanitizer || skip "needs compute-sanitizer"
    graph <<'EOF'
modules: {m: "__global__ void peek(int *x) { *x = x[3]; }"}
buffers: {x: {dtype: i32, shape: 3}}
nodes: {a: {type: kernel, function: peek, args: x}}
EOF
    run timeout 100 compute-sanitizer "$CUGRAPHRUN" -n 0 graph.yaml
    [[ $output != *'not supported'* ]] || skip "compute-sanitizer does not support this machine"
    [[ $output == *'Invalid __global__ read'* ]]
}

@test "a print node's text reaches the terminal without control codes" {
    graph <<<'nodes: {a: {type: host, print: "a\e[2Jb"}}'
    tool -n 0 graph.yaml
    [[ $stderr == 'a\x1b[2Jb' ]]
}
