# shellcheck disable=SC2154 # bats' `run` sets stderr
load helpers
load gpu

@test "every dtype and every kind of init reaches the GPU and comes back" {
    {
        echo "nodes: {a: {type: empty}}"
        echo "buffers:"
        for dtype in i8 i16 i32 i64 u8 u16 u32 u64 f16 bf16 f32 f64; do
            echo "  c_$dtype: {dtype: $dtype, shape: 1001, init: 3}"
            echo "  e_$dtype: {dtype: $dtype, shape: 1001, init: i % 100}"
            echo "  l_$dtype: {dtype: $dtype, init: [4, 5, 6]}"
            echo "  r_$dtype: {dtype: $dtype, shape: 1001, init: {random: uniform, min: 2, max: 9}}"
        done
        echo "expect:"
        for dtype in i8 i16 i32 i64 u8 u16 u32 u64 f16 bf16 f32 f64; do
            printf '  %s\n' "c_$dtype: 3" "e_$dtype: i % 100" "l_$dtype: 4 + i" "r_$dtype: {min: 2, max: 9}"
        done
    } >all.yaml
    holds <all.yaml
    assert_report '.checks | length == 48'
}

@test "each kind of memory is put back before every run" {
    holds <<'END'
modules: {k: kernels.cu}
buffers:
  d: {dtype: i32, shape: 2, init: i + 7}
  p: {dtype: i32, shape: 2, init: i + 7, memory: pinned}
  m: {dtype: i32, shape: 2, init: 7, memory: managed}
  h: {dtype: i32, shape: 2, init: 7, memory: pageable}
  t: {dtype: i32, shape: 1}
nodes:
  d: {type: kernel, function: multiply, args: [d, 2]}
  p: {type: kernel, function: multiply, args: [p, 2]}
  m: {type: kernel, function: multiply, args: [m, 2]}
  up: {type: memcpy, from: h(0), to: t}
  t: {type: kernel, function: multiply, args: [t, 2], after: up}
  down: {type: memcpy, from: t, to: h(0), after: t}
launches: 3
expect: {d(0): 56, p(0): 56, m(0): 56, h(0): 8 * initial(h(0)), d(1): initial(d(1))}
END
}

@test "a symbol starts as it was loaded, or from its init, in every run" {
    holds <<'END'
modules:
  k: |
    namespace state { __device__ int counter = 40; }
    __constant__ int step = 1;
    __global__ void tick() { state::counter += step; }
buffers:
  counter: {symbol: "state::counter", dtype: i32, shape: 1}
  step: {symbol: step, dtype: i32, shape: 1, init: 2}
nodes: {a: {type: kernel, function: tick}}
expect: {counter: 42}
END
}

@test "setup makes the initial data once, and its pointers stay good" {
    holds <<'END'
modules:
  k: |
    __global__ void point(int **slot, int *target) { *slot = target; *target = 5; }
    __global__ void follow(int *const *slot) { **slot += 1; }
buffers: {slot: {dtype: u64, shape: 1}, target: {dtype: i32, shape: 1}}
setup:
  a: {type: kernel, function: point, args: [slot, target]}
  b: {type: host, print: setting up}
nodes: {a: {type: kernel, function: follow, args: slot}}
expect: {target: initial(target(0)) + 1, target(0): 6}
END
    [[ $(grep -c 'setting up' <<<"$stderr") == 1 ]]
}

@test "buffers get the address that they ask for" {
    holds <<'END'
params: {base: 0x300000000000}
modules:
  k: "__global__ void follow(int *const *slot) { **slot += 1; }"
buffers:
  slot: {dtype: u64, init: [base + 64Mi + 4], address: base + 512}
  target: {dtype: i32, shape: 2, address: base + 64Mi}
nodes: {a: {type: kernel, function: follow, args: slot}}
expect: {target: [0, 1]}
END
}

@test "what is saved can be loaded again, as .npy and raw" {
    holds <<'END'
buffers: {x: {dtype: i16, shape: [4, 6], init: i}}
nodes: {a: {type: memset, to: x(1), value: -1}}
expect: {x(1): -1}
save: {x(1..3)(2..4): corner.npy, x(3): row.bin}
END
    assert_report '.saved == ["corner.npy", "row.bin"]'
    holds <<'END'
buffers: {corner: {init: {file: corner.npy}}, row: {dtype: i16, shape: 6, init: {file: row.bin}}}
nodes: {}
expect: {corner(0): -1, corner(1): [14, 15], row: 18 + i}
END
}

@test "a wrong result gives its count, indexes and largest error, and exits 1" {
    graph <<'END'
buffers: {x: {dtype: f32, shape: 100}}
nodes: {a: {type: memset, to: x(10..13), value: 0.5}}
expect: {x: 0}
END
    tool_json -n 1 graph.yaml
    assert_status 1
    assert_report '.checks[0] | .mismatches == 3 and .max_abs_error == 0.5'
    assert_diagnostic expect 3 'i = 10'
}

@test "a graph that is right only once fails the check after the last sample" {
    graph <<'END'
modules: {h: {language: c, source: "void count(void **args) { static int hidden; **(int **)args[0] = hidden++; }"}}
buffers: {x: {dtype: i32, shape: 1, memory: pinned}}
nodes: {a: {type: host, function: count, args: x}}
expect: {x: 0}
END
    tool_json -n 0 graph.yaml
    assert_status 0
    tool_json -n 1 graph.yaml
    assert_status 1
    assert_diagnostic expect 4 'after the last sample'
}

@test "a large view that starts and ends inside a page comes back whole, and so does its initial data" {
    holds <<'END'
buffers: {x: {dtype: u8, shape: 40Mi + 7, init: i % 251 + 1}}
nodes: {a: {type: memset, to: x(0..3), value: 0}}
expect:
  x(3..40Mi + 5): (i + 3) % 251 + 1
  x(5..40Mi + 7): initial(x(i + 5))
END
    assert_report '[.checks[].elements] == [41943042, 41943042]'
}

@test "an update can add a buffer at a lower address than those in use" {
    holds <<'END'
buffers: {x: {dtype: i32, shape: 1, address: 0x300000000000}}
nodes: {a: {type: memset, to: x, value: 1}}
updates:
  - buffers: {y: {dtype: i32, shape: 1, address: 0x300000000000 - 1Gi}}
    nodes: {a: {to: y}}
    expect: {x: 0, y: 1}
expect: {x: 1}
END
}
