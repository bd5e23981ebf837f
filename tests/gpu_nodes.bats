# shellcheck disable=SC2154 # bats' `run` sets stderr
load helpers
load gpu

@test "arguments arrive as the kernel declares them" {
    holds <<'END'
modules:
  k: |
    #include <cuda_fp16.h>
    #include <stdint.h>
    struct Pair { char tag; double value; };
    enum Mode { SLOW, FAST };
    __global__ void take(double *to, int8_t a, uint64_t b, __half c, bool d, float e, Pair f, const int *g, Mode h,
                         short k) {
      const double all[] = {(double)a, (double)b, (double)__half2float(c), (double)d, e, (double)f.tag, f.value,
                            (double)(g == nullptr), (double)h, (double)k};
      for (int i = 0; i < 10; i++) to[i] = all[i];
    }
buffers: {seen: {dtype: f64, shape: 10}}
nodes:
  a:
    type: kernel
    function: take
    args: [seen, -3, 1 << 63, 1.5, true, 2, {struct: [i8(7), f64(0.25)]}, null, 1, {bytes: "01 01"}]
expect: {seen: [-3, 2.0 ** 63, 1.5, 1, 2, 7, 0.25, 1, 1, 257]}
END
}

@test "grid, block and shared memory above 48 KiB are as written" {
    holds <<'END'
modules:
  k: |
    __global__ void shape(int *to, int last) {
      extern __shared__ int room[];
      __shared__ volatile int fixed[2048];
      room[last] = fixed[threadIdx.x] = 9;
      const int all[] = {(int)gridDim.x, (int)gridDim.y, (int)gridDim.z, (int)blockDim.x, (int)blockDim.y, room[last]};
      for (int i = 0; i < 6; i++) to[i] = all[i];
    }
buffers: {seen: {dtype: i32, shape: [2, 6]}}
nodes:
  a: {type: kernel, function: shape, grid: [2, 3, 4], block: [5, 6], shared: 64Ki, args: [seen(0), 16Ki - 1]}
  b: {type: kernel, function: shape, threads: 257, shared: 44Ki, args: [seen(1), 11Ki - 1]}
expect: {seen: [2, 3, 4, 5, 6, 9, 2, 1, 1, 256, 1, 9]}
END
}

@test "PTX, cubin and fatbin modules run" {
    command -v nvcc || skip "needs nvcc"
    for kind in ptx cubin fatbin; do
        nvcc "-$kind" -arch=native -o "k.$kind" -x cu - <<<'__global__ void store(int *to, int value) { *to = value; }' &
    done
    wait
    holds <<'END'
modules: {a: k.ptx, b: k.cubin, c: k.fatbin}
buffers: {x: {dtype: i32, shape: 3}}
nodes:
  a: {type: kernel, module: a, function: store, args: [x(0), 1]}
  b: {type: kernel, module: b, function: store, args: [x(1), 2]}
  c: {type: kernel, module: c, function: store, args: [x(2), 3]}
expect: {x: i + 1}
END
}

@test "copies in one, two and three dimensions, and memsets of each size" {
    holds <<'END'
buffers:
  cube: {dtype: i16, shape: [4, 5, 6], init: i}
  other: {dtype: i16, shape: [3, 4, 5]}
  packed: {dtype: i16, shape: 12, memory: pinned}
  flat: {dtype: i16, shape: 6, memory: pageable}
  bytes: {shape: [3, 7]}
  wide: {dtype: i64, shape: 3}
  reals: {dtype: f16, shape: [3, 8]}
nodes:
  box: {type: memcpy, from: cube(1..3)(1..3)(2..5), to: other(1..3)(2..4)(1..4)}
  pack: {type: memcpy, from: cube(1..3)(1..3)(2..5), to: packed}
  rectangle: {type: memcpy, from: cube(0)(1..4)(1..3), to: flat}
  a: {type: memset, to: bytes(1..)(2..5), value: 255}
  b: {type: memset, to: wide(1..), value: -1}
  c: {type: memset, to: reals(..)(4..), value: 1.5}
expect:
  other(1..3)(2..4)(1..4): &box 38 + i // 6 * 30 + i // 3 % 2 * 6 + i % 3
  other(0): 0
  packed: *box
  flat: [7, 8, 13, 14, 19, 20]
  bytes: 255 if i >= 7 and 2 <= i % 7 < 5 else 0
  wide: [0, -1, -1]
  reals: 1.5 if i % 8 >= 4 else 0
END
}

@test "host nodes call, sleep and print, and print only in the checked run" {
    holds <<'END'
modules:
  k: kernels.cu
  host: {language: c, source: "void twice(void **args) { **(int **)args[0] *= *(long *)args[1]; }"}
buffers: {x: {dtype: i32, shape: 1, memory: pinned}}
nodes:
  a: {type: kernel, function: store, args: [x, 4]}
  b: {type: host, function: twice, args: [x, i64(2)], after: a}
  c: {type: host, print: "x is {x(0)}", after: b}
  d: {type: host, sleep: 2ms, after: c}
  e: {type: host, after: d}
expect: {x: 8}
END
    [[ $stderr == "x is 8" ]]
    assert_report '.timing.wall_us.min >= 2000'
}

@test "nodes in nested children run in order, and can be disabled" {
    holds <<'END'
modules: {k: kernels.cu}
buffers: {x: {dtype: i32, shape: 1}, y: {dtype: i32, shape: 2, init: 5}}
nodes:
  outer:
    type: graph
    for: {k: 2}
    after: outer(k - 1) if k > 0
    nodes:
      z: {type: kernel, function: increase, args: [x, 1]}
      inner:
        type: graph
        after: z
        nodes:
          z: {type: kernel, function: multiply, args: [x, 10]}
          m: {type: kernel, function: store, args: [x, 0], enabled: false, after: z}
          a: {type: memset, to: y(k), enabled: k == 0}
      a: {type: memcpy, from: y(1), to: x, enabled: false, after: inner}
expect: {x: 110, y: [0, 5]}
END
}

@test "clusters, wide ones too, and cooperative grids" {
    holds <<'END'
modules:
  k: |
    #include <cooperative_groups.h>
    __global__ void size(int *to) { *to = cooperative_groups::this_cluster().num_blocks(); }
    __global__ void meet(int *to) {
      atomicAdd(to, 1);
      cooperative_groups::this_grid().sync();
      if (blockIdx.x == 0) to[1] = to[0];
    }
buffers: {x: {dtype: i32, shape: 4}}
nodes:
  a: {type: kernel, function: size, grid: [4, 4], cluster: [2, 2], args: x(0)}
  b: {type: kernel, function: size, grid: 16, cluster: 16, args: x(1)}
  c: {type: kernel, function: meet, grid: 20, cooperative: true, args: x(2..)}
expect: {x: [4, 16, 20, 20]}
END
}

@test "programmatic and launch-order edges let the second kernel start early, and a plain edge does not" {
    holds <<'END'
params: {port: default}
modules:
  k: |
    // Waits for the other for 20 ms.
    __global__ void first(volatile int *flag, int *met) {
      asm volatile("griddepcontrol.launch_dependents;");
      for (int i = 0; i < 20000 && !*flag; i++) __nanosleep(1000);
      *met = *flag;
    }
    __global__ void second(int *flag) { *flag = 1; }
buffers: {flag: {dtype: i32, shape: 1}, met: {dtype: i32, shape: 1}}
nodes:
  a: {type: kernel, function: first, args: [flag, met], allow: race}
  b: {type: kernel, function: second, args: flag, after: {node: a, port: $port}}
expect: {met: 0}
END
    tool_json -n 0 graph.yaml --sweep port=programmatic,launch_order
    assert_reports 'length == 2 and all(.[]; .checks[0].max_abs_error == 1)'
}
