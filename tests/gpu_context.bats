# Launch attributes, edge types, limits, partitions and mappings, each by what a kernel notices of it.
load helpers
load gpu

write_probes() {
    cat >probes.cu <<'EOF'
__device__ unsigned sm() { unsigned id; asm volatile("mov.u32 %0, %%smid;" : "=r"(id)); return id; }
__device__ void linger(long long cycles) { for (long long from = clock64(); clock64() - from < cycles;) {} }
// Counts in p[0] the SMs that it meets.
__global__ void visit(int *p) {
  linger(20000);
  if (threadIdx.x == 0 && !atomicExch(p + 1 + sm(), 1)) atomicAdd(p, 1);
}
// Leaves in p[0] the most blocks that one SM held at once.
__global__ void crowd(int *p) {
  atomicMax(p, atomicAdd(p + 1 + sm(), 1) + 1);
  linger(200000);
  atomicSub(p + 1 + sm(), 1);
}
__global__ void put(int *p, int v) { *p = v; }
__global__ void slow_put(int *p) { linger(2000000); *p = 42; }
__global__ void follow(volatile int *p) { cudaGridDependencySynchronize(); p[1] = p[0] + 1; }
__global__ void retarget(cudaGraphDeviceNode_t node, int v) { cudaGraphKernelNodeSetParam(node, 8, v); }
__global__ void fetch(const int *from, int *to) { *to = *from; }
EOF
}

@test "a carveout and a cache configuration decide how many blocks an SM holds" {
    write_probes
    holds --streams <<'EOF'
modules: {m: probes.cu}
buffers: {most: {dtype: i32, shape: [3, 512]}}
nodes:
  plain: &crowd {type: kernel, function: crowd, grid: 16 * sm_count, shared: 16Ki, args: most(0)}
  small: {<<: *crowd, carveout: 0, args: most(1), after: plain}
  cached: {<<: *crowd, cache: prefer_l1, args: most(2), after: small}
expect:
  most(0)(0): {min: 6}
  most(1..3)(0): {min: 1, max: 4}
EOF
}

@test "the launch-order port with the programmatic type still lets a kernel wait for the one before" {
    write_probes
    holds --streams <<'EOF'
modules: {m: probes.cu}
buffers: {x: {dtype: i32, shape: 2}}
nodes:
  a: {type: kernel, function: slow_put, args: x}
  b: {type: kernel, function: follow, args: x, after: {node: a, port: launch_order, type: programmatic}}
expect: {x: [42, 43]}
EOF
}

@test "a kernel updates a device-updatable node, which starts afresh in each run" {
    write_probes
    holds <<'EOF'
modules: {m: probes.cu}
buffers: {x: {dtype: i32, shape: 2}}
nodes:
  early: {type: kernel, function: put, args: [x(0), 1], device_updatable: true}
  change_early: {type: kernel, function: retarget, args: [early, 7], after: early}
  change_late: {type: kernel, function: retarget, args: [late, 8], after: change_early}
  late: {type: kernel, function: put, args: [x(1), 2], device_updatable: true, after: change_late}
expect: {x: [1, 8]}
EOF
}

@test "limits give kernels their stack, their heap and room to print" {
    graph <<'EOF'
params: {heap: 128Mi, text: 32Mi}
limits: {stack: 16Ki, heap: heap, printf: text}
modules:
  m: |
    __device__ __noinline__ int sum(int n) { volatile int own[16]; own[n % 16] = n; return n ? sum(n - 1) + own[n % 16] : 0; }
    __global__ void deep(int *out, int n) { *out = sum(n); }
    __global__ void greedy(int *out) { void *p = malloc(48 << 20); *out = p != nullptr; free(p); }
    __global__ void talk() { printf("line\n"); }
buffers: {out: {dtype: i32, shape: 2}}
nodes:
  a: {type: kernel, function: deep, args: [out(0), 120]}
  b: {type: kernel, function: greedy, args: out(1)}
  c: {type: kernel, function: talk, threads: 64Ki}
expect: {out: [7260, heap > 48Mi]}
EOF
    (($("$CUGRAPHRUN" graph.yaml -n 0 -q 2>&1 | grep -c ^line) == 65536))
    "$CUGRAPHRUN" graph.yaml -n 0 -q -D heap=8Mi -D text=1Mi >few 2>&1
    (($(grep -c ^line few) < 65536))
}

@test "partitions share no SM, and hold children and conditionals, as a graph and as streams" {
    write_probes
    holds --streams <<'EOF'
modules: {m: probes.cu}
partitions: {few: {sms: 16}, more: {sms: 40}}
buffers: {seen: {dtype: i32, shape: [4, 512]}, copy: {dtype: i32, shape: 512, init: 9}}
nodes:
  a: &visit {type: kernel, function: visit, grid: 1024, block: 1024, args: seen(0), partition: few}
  b: {type: graph, partition: more, nodes: {k: {type: kernel, function: visit, grid: 1024, block: 1024, args: seen(1)}}}
  c: {<<: *visit, args: seen(2), partition: none, after: [a, b]}
  clear: {type: memset, to: copy, partition: few}
  move: {type: memcpy, from: seen(0)(0), to: copy(0), partition: more, after: [a, clear]}
expect:
  seen(0..3)(0): [16, 40, sm_count]
  seen(0)(1..512): 0 if seen(1)(i + 1) else seen(0)(i + 1)
  copy(0..2): [16, 0]
EOF
    assert_report '.streams.wall_us.median > 0'
    holds <<'EOF'
modules: {m: probes.cu}
partitions: {few: {sms: 16}}
buffers: {seen: {dtype: i32, shape: 512}}
nodes:
  once:
    type: conditional
    partition: few
    while: seen(0) == 0
    body: {k: {type: kernel, function: visit, grid: 1024, block: 1024, args: seen}}
expect: {seen(0): 16}
EOF
}

@test "an alias shows the same memory, and pinned memory can have an address" {
    write_probes
    holds <<'EOF'
modules: {m: probes.cu}
buffers:
  ring: {dtype: i32, shape: 512Ki, address: 0x300000000000, init: i}
  again: {dtype: i32, shape: 512Ki, address: 0x300000200000, alias: ring}
  host: {dtype: i32, shape: 4, memory: pinned, address: 0x310000000000, init: 5}
nodes:
  a: {type: kernel, function: put, args: [ring(3), -1]}
  b: {type: kernel, function: fetch, args: [again(3), host(0)], after: a}
  c: {type: memcpy, from: again(7), to: host(1)}
  d: {type: memcpy, from: host(2), to: ring(9)}
expect: {host: [-1, 7, 5, 5], again(9): 5}
EOF
}

@test "f8e4m3 and f8e5m2 hold the bits that cuda_fp8.h gives, and conditions read them" {
    holds <<'EOF'
modules:
  m: |
    #include <cuda_fp8.h>
    __global__ void narrow(const double *x, __nv_fp8_e4m3 *a, __nv_fp8_e5m2 *b) {
      const int k = blockIdx.x * blockDim.x + threadIdx.x;
      a[k] = __nv_fp8_e4m3(x[k]), b[k] = __nv_fp8_e5m2(x[k]);
    }
buffers:
  x: {dtype: f64, shape: 8192, init: &values (1 - i % 2 * 2) * (1 + i // 2 % 64 / 64) * 2.0 ** (i // 128 - 32)}
  ours_a: {dtype: f8e4m3, shape: 8192, init: *values}
  ours_b: {dtype: f8e5m2, shape: 8192, init: *values}
  a: {dtype: f8e4m3, shape: 8192}
  b: {dtype: f8e5m2, shape: 8192}
  bits: {dtype: u8, shape: [2, 8192]}
  taken: {dtype: u8, shape: 1}
nodes:
  k: {type: kernel, function: narrow, threads: 8192, args: [x, a, b]}
  copy_a: {type: memcpy, from: ours_a, to: bits(0)}
  copy_b: {type: memcpy, from: ours_b, to: bits(1)}
  test: {type: conditional, after: k, if: a(4160) == 1.5 and b(4161) == -1.5, then: {m: {type: memset, to: taken, value: 1}}}
expect:
  a: {dtype: u8, equals: bits(0)(i)}
  b: {dtype: u8, equals: bits(1)(i)}
  taken: 1
EOF
}

@test "a cooperative grid that is too large is told how many blocks fit, and that many do" {
    graph <<'EOF'
params: {blocks: 1Mi}
nodes: {k: {type: kernel, function: nop, grid: blocks, block: 1024, cooperative: true}}
EOF
    tool graph.yaml -n 0
    local fit
    # shellcheck disable=SC2154 # bats' `run` sets it
    fit=$(grep -oE 'only [0-9]+ fit' <<<"$stderr" | tr -cd 0-9)
    tool graph.yaml -n 0 -D blocks="$fit"
    assert_status 0
    tool graph.yaml -n 0 -D blocks=$((fit + 1))
    assert_stderr "only $fit fit at once"
}
