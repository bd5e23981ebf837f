# Finding the node behind a failure, and looking inside a run.
# shellcheck disable=SC2154 # bats' `run` sets stderr

load helpers
load gpu

# The graph counts up, and `use` goes wrong as its argument says once the counter is at 7.
counting_kernels() {
    cat >count.cu <<'END'
__global__ void step(int *at) { *at += 1; }
__global__ void use(const int *at, int *out, long index) { out[*at == 7 ? index : 0] = *at; }
__global__ void wait_at(const volatile int *at, int value) { while (*at == value) {} }
END
}

blames() {
    assert_report "any(.diagnostics[]; .code == \"$1\" and .node == \"$2\" and (${3:-true}))"
}

@test "a fault is traced to its node, with its label and line" {
    counting_kernels
    graph <<'END'
modules: {k: count.cu}
buffers: {at: {dtype: i32, shape: 1}, out: {dtype: i32, shape: 1}}
nodes:
  step: {type: kernel, function: step, for: {k: 20}, args: at, after: use(k - 1) if k > 0}
  use: {type: kernel, function: use, for: {k: 20}, args: [at, out, 1 << 40], after: step(k), label: lookup}
END
    tool_json graph.yaml
    assert_status 3
    blames cuda 'use(6)' '.line == 5 and .label == "lookup" and (.message | test("ILLEGAL_ADDRESS"))'
    tool_json graph.yaml --no-blame
    assert_status 3
    assert_report '.diagnostics[0].node == null'
}

@test "a kernel's failed assertion is printed once, though trials meet it again" {
    graph <<'END'
modules: {k: "__global__ void insist(int k) { assert(k != 2); }"}
nodes:
  a: {type: kernel, function: insist, for: {k: 4}, args: k, after: a(k - 1) if k > 0}
END
    tool_json graph.yaml
    assert_status 3
    blames cuda 'a(2)'
    [[ $(grep -c 'Assertion .k != 2. failed' <<<"$stderr") == 1 ]]
}

@test "a fault is traced to its launch and its iteration" {
    counting_kernels
    graph <<'END'
modules: {k: count.cu}
launches: 4
buffers: {at: {dtype: i32, shape: 1}, out: {dtype: i32, shape: 1}}
nodes:
  loop:
    type: conditional
    do_while: at(0) % 3 != 0
    body:
      step: {type: kernel, function: step, args: at}
      use: {type: kernel, function: use, args: [at, out, 1 << 40], after: step}
END
    tool_json graph.yaml
    assert_status 3
    blames cuda loop/body/use '.launch == 2 and .iteration == 0'
}

@test "a kernel that hangs is named" {
    counting_kernels
    graph <<'END'
modules: {k: count.cu}
buffers: {at: {dtype: i32, shape: 1}}
nodes:
  step: {type: kernel, function: step, for: {k: 9}, args: at, after: stay(k - 1) if k > 0}
  stay: {type: kernel, function: wait_at, for: {k: 9}, args: [at, 4], after: step(k)}
END
    tool_json check graph.yaml
    tool_json graph.yaml --timeout 1s
    assert_status 4
    blames timeout 'stay(3)'
}

@test "a fault that needs two nodes to overlap is said to" {
    graph <<'END'
modules:
  k: |
    __global__ void blink(volatile int *flag) { *flag = 1; for (int i = 0; i < 2000; i++) __nanosleep(10000); *flag = 0; }
    __global__ void peek(volatile int *flag) { for (int i = 0; i < 1000; i++) { if (*flag) __trap(); __nanosleep(10000); } }
buffers: {flag: {dtype: i32, shape: 1}}
nodes:
  a: {type: kernel, function: blink, args: flag, allow: race}
  b: {type: kernel, function: peek, args: flag, allow: race}
END
    tool_json graph.yaml
    assert_status 3
    assert_report '.diagnostics[0] | .node == null and (.help | test("only when nodes overlap"))'
}

@test "the node behind an overrun is named" {
    counting_kernels
    graph <<'END'
modules: {k: count.cu}
buffers: {at: {dtype: i32, shape: 1}, out: {dtype: i32, shape: 4}}
nodes:
  step: {type: kernel, function: step, for: {k: 9}, args: at, after: use(k - 1) if k > 0}
  use: {type: kernel, function: use, for: {k: 9}, args: [at, out, 5], after: step(k)}
END
    tool_json graph.yaml -n 0
    assert_status 1
    blames overrun 'use(6)'
}

@test "a failed check names the last node that wrote its first wrong element" {
    graph <<'END'
modules: {k: kernels.cu}
buffers: {x: {dtype: i32, shape: 3}}
nodes:
  a: {type: kernel, function: store, for: {k: 3}, args: [x(k), 5]}
  b: {type: kernel, function: increase, args: [x(1), 1], after: a}
  c: {type: kernel, function: increase, args: [x(2), 1], after: b}
expect: {x: 5}
END
    tool_json graph.yaml -n 0
    assert_status 1
    blames expect b
}

@test "--stop-after runs only what the node waits for, and --show and --save see that" {
    graph <<'END'
modules: {k: kernels.cu}
buffers: {x: {dtype: i32, shape: 2, init: 1}}
nodes:
  other: {type: kernel, function: store, args: [x(1), 99]}
  step: {type: kernel, function: multiply, for: {k: 9}, args: [x(0), 3], after: step(k - 1) if k > 0}
expect: {x: 0}
END
    tool_json graph.yaml --stop-after 'step(2)' --show x --show 'x(0..1):u8' --save x=x.npy
    assert_status 0
    assert_report '[.shown[].values] == [[27, 1], [27, 0, 0, 0]] and .checks == [] and .timing == null'
    [[ $(tail -c 8 x.npy | od -An -td4 | xargs) == '27 1' ]]
}

@test "--stop-after takes a launch and an iteration" {
    graph <<'END'
modules: {k: kernels.cu}
launches: 3
buffers: {n: {dtype: i32, shape: 1}}
nodes: {loop: {type: conditional, do_while: n(0) % 10 != 0, body: {add: {type: kernel, function: increase, args: [n, 1]}}}}
END
    tool_json graph.yaml --stop-after loop/body/add@1.3 --show n
    assert_status 0
    assert_report '.shown[0].values == [14]'
}

@test "--show sums up a large view" {
    graph <<'END'
buffers: {x: {dtype: f32, shape: 10000, init: nan if i == 5 else inf if i == 6 else i % 100}}
nodes: {a: {type: empty}}
END
    tool_json graph.yaml -n 0 --show x
    assert_report '.shown[0] | .elements == 10000 and .nans == 1 and .infinities == 1 and .zeros == 100 and .max == 99'
    tool graph.yaml -n 0 --show x
    assert_stdout 'from 0.0 to 99.0, mean .*100 zeros, 1 NaN, 1 infinite'
}

@test "--find-nan names the first node that writes one, and takes no infinity for one" {
    graph <<'END'
params: {by: -9}
modules: {k: "__global__ void root(float *x, float by) { x[threadIdx.x] = sqrtf(x[threadIdx.x] + by); }"}
buffers: {x: {dtype: f32, shape: 64, init: i + 1}, mask: {dtype: f32, shape: 4}}
nodes:
  hide: {type: memset, to: mask, value: -inf}
  layer: {type: kernel, function: root, block: 64, for: {k: 6}, args: [x, by if k == 4 else 0], after: layer(k - 1) if k > 0}
END
    tool_json graph.yaml -n 0 --find-nan
    assert_status 1
    blames nan 'layer(4)'
    tool_json graph.yaml -n 0 --find-nan -D by=0
    assert_status 0
    assert_report '.nan_search == {found: false, buffers: 2, untyped_buffers_left_out: 0}'
}

@test "--find-nan counts each NaN among huge numbers in untyped memory, and none in other types' bits" {
    graph <<'END'
params: {f: halves, from: 1000, count: 1}
modules:
  k: |
    __device__ unsigned chance(unsigned i) { i = (i ^ i >> 16) * 0x45d9f3b; i = (i ^ i >> 16) * 0x45d9f3b; return i ^ i >> 16; }
    #define FILL(name, type, value) __global__ void name(void *x, unsigned from, unsigned count) { \
        const unsigned i = blockIdx.x * blockDim.x + threadIdx.x; ((type *)x)[i] = value; }
    FILL(halves, unsigned short, i - from < count ? 0x7fff : 0x7000 + chance(i) % 0xc01)
    FILL(bfloats, unsigned short, i - from < count ? 0x7fff : 0x7000 + chance(i) % 0xf81)
    FILL(floats, float, chance(i) / 4e9f)
    FILL(indexes, int, i)
    FILL(noise, unsigned, chance(i))
buffers: {x: {dtype: u8, shape: 4Mi}}
nodes: {fill: {type: kernel, function: $f, grid: 4096, block: 256, args: [x, from, count]}}
END
    for case in halves:f16 bfloats:bf16; do
        for count in 1 512; do
            tool graph.yaml -n 0 "--find-nan=${case#*:}" -D "f=${case%:*}" -D count=$count
            assert_status 1
            assert_stderr "write a NaN: $count of them, from x\(2000\.\.2002\)"
        done
        tool_json graph.yaml -n 0 "--find-nan=${case#*:}" --sweep f=floats,indexes,noise
        assert_status 0
        assert_reports 'length == 3 and all(.nan_search.found == false)'
    done
}

@test "--stop-after reports a condition that cannot be evaluated" {
    graph <<'END'
buffers: {x: {dtype: i32, shape: 1}}
nodes:
  choose: {type: conditional, if: 1 // x(0) > 0, then: {fill: {type: memset, to: x, value: 1}}}
  last: {type: memset, to: x, value: 2, after: choose}
END
    tool graph.yaml --stop-after last
    assert_status 3
    assert_stderr "the condition of 'choose' could not be evaluated"
}

@test "what a kernel prints is shown once" {
    graph <<'END'
modules: {k: '__global__ void greet() { printf("hello\n"); }'}
nodes: {a: {type: kernel, function: greet}}
END
    tool graph.yaml -n 20 --streams
    assert_status 0
    (($(grep -c '^hello$' <<<"$output") == 1))
}

@test "--observe keeps the static verdict on a body that never ran" {
    graph <<'END'
modules: {k: kernels.cu}
buffers: {x: {dtype: i32, shape: 1}}
nodes:
  never:
    type: conditional
    if: x(0) > 0
    then: {a: {type: kernel, function: store, args: [x, 1]}, b: {type: kernel, function: store, args: [x, 2]}}
END
    tool_json graph.yaml -n 0 --observe
    ((status != 5)) || skip "needs the Compute Sanitizer API"
    assert_diagnostic race 7
}
