# Library calls, linked modules and template-heavy source, on the GPU.
load helpers
load gpu

# blas LINE...: a graph with cuBLAS calls. On Hopper, cuBLAS allocates graph memory for n = 96, and not for n = 8.
blas() {
    cat <<'EOF'
params: {n: 96, alpha: 1}
modules:
  blas:
    libraries: [cublas]
    source: |
      #include <cublas_v2.h>
      static cublasHandle_t handle_on(cudaStream_t stream) {
        static cublasHandle_t handle;
        if (!handle) cublasCreate(&handle);
        return cublasSetStream(handle, stream), handle;
      }
      const float one = 1;
      cublasStatus_t add_product(cudaStream_t s, const float *a, const float *b, float *c, int n, float alpha) {
        return cublasSgemm(handle_on(s), CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &alpha, b, n, a, n, &one, c, n);
      }
      cublasStatus_t in_workspace(cudaStream_t s, const float *a, const float *b, float *c, int n, void *room) {
        cublasHandle_t handle = handle_on(s);
        cublasSetWorkspace(handle, room, 32 << 20);
        return cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, b, n, a, n, &one, c, n);
      }
      __global__ void point(float **table, float *a, float *b, float *c) { table[0] = a, table[1] = b, table[2] = c; }
      cublasStatus_t batched(cudaStream_t s, float **t, int n) {
        return cublasSgemmBatched(handle_on(s), CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, t + 1, n, t, n, &one, t + 2, n, 1);
      }
buffers:
  a: {dtype: f32, shape: [n, n], init: i % 7}
  b: {dtype: f32, shape: [n, n], init: i % 5}
  c: {dtype: f32, shape: [n, n], init: 1}
  room: {dtype: u8, shape: 32Mi}
  table: {dtype: u64, shape: 3}
EOF
    printf '%s\n' "$@"
}

PRODUCT='sum(a(i // n)(j) * b(j)(i % n) for j in range(n))'
GEMM='{type: graph, call: add_product, args: [a, b, c, n, alpha]'

@test "cuBLAS: in a loop of nodes, a child, a sweep, on streams and in the profile, from untouched data" {
    blas "nodes:" "  g: $GEMM, for: {k: 2}, after: g(k - 1) if k > 0}" "  outer: {type: graph, after: g, nodes: {inner: $GEMM}}}" \
        "  last: {type: kernel, function: nop, after: outer}" "expect: {c: '1 + 3 * $PRODUCT'}" >blas.yaml
    holds --sweep n=32,96,256 --streams --profile <blas.yaml
    assert_reports 'length == 3 and all(.[]; .streams.wall_us.median > 0)'
    assert_reports 'all(.[]; .profile.critical_path == ["g(0)", "g(1)", "outer/inner", "last"] and all(.profile.nodes[]; .count == 1))'
}

@test "cuBLAS: updates and each_launch change its arguments, and a refusal says why" {
    blas "nodes: {g: $GEMM}}" "expect: {c: '1 + alpha * $PRODUCT'}" \
        "updates: [{params: {alpha: 2}}, {params: {alpha: 3}, method: nodes}, {params: {n: 8}}]" >blas.yaml
    holds <blas.yaml
    assert_reports '.[0].updates | .[0].result == "success" and (.[1].reason | test("allocates")) and (.[2].reason | test("differ in number"))'
    blas "nodes: {g: $GEMM}}" "launches: 3" "each_launch: {params: {alpha: launch + 1}}" "expect: {c: '1 + 6 * $PRODUCT'}" >blas.yaml
    holds --streams <blas.yaml
}

# The fault that this guards against needs several processes on the GPU, and then comes in only some of them.
@test "cuBLAS: each_launch replaces a graph that allocates while other processes use the GPU" {
    blas "nodes: {g: $GEMM}}" "launches: 3" "each_launch: {params: {alpha: launch + 1}, method: reinstantiate}" \
        "expect: {c: '1 + 6 * $PRODUCT'}" >graph.yaml
    tool check graph.yaml
    run xargs -P 10 -n 1 timeout 120 "$CUGRAPHRUN" run -q -n 40 < <(printf 'graph.yaml\n%.0s' {1..10})
    assert_status 0
}

@test "cuBLAS: a body takes it with a workspace, and says why not without" {
    blas "nodes: {maybe: {type: conditional, if: 1, then: {g: $GEMM}}}}" >graph.yaml
    tool graph.yaml -n 0
    assert_status 2
    assert_stderr "'maybe/then/g' queued a node of the type alloc, which CUDA does not allow in the body"
    blas "nodes: {maybe: {type: conditional, if: 1, then: {g: {type: graph, call: in_workspace, args: [a, b, c, n, room]}}}}" \
        "expect: {c: '1 + $PRODUCT'}" >blas.yaml
    holds <blas.yaml
}

@test "cuBLAS: the first use sees the pointers that an earlier node wrote" {
    blas "nodes:" "  p: {type: kernel, function: point, args: [table, a, b, c]}" \
        "  g: {type: graph, call: batched, args: [table, n], after: p}" "expect: {c: '1 + $PRODUCT'}" >blas.yaml
    holds <blas.yaml
}

@test "tune keeps calls" {
    blas "nodes:" "  g: $GEMM}" "  e: {type: empty, after: g}" "  h: $GEMM, after: e}" "expect: {c: '1 + 2 * $PRODUCT'}" >graph.yaml
    tool_json tune graph.yaml -o tuned.yaml --budget 3s
    assert_status 0
    holds <tuned.yaml
}

@test "cuFFT: each point of a sweep makes its own plan" {
    holds --sweep n=64,1000 <<'EOF'
params: {n: 64}
modules:
  fft:
    libraries: cufft
    source: |
      #include <cufft.h>
      cufftResult transform(cudaStream_t stream, cufftComplex *x, int n) {
        static cufftHandle plan = [&] { cufftHandle made; cufftPlan1d(&made, n, CUFFT_C2C, 1); return made; }();
        cufftSetStream(plan, stream);
        return cufftExecC2C(plan, x, x, CUFFT_FORWARD);
      }
buffers: {x: {dtype: f32, shape: [n, 2], init: 0 if i % 2 else i % 10}}
nodes: {f: {type: graph, call: transform, args: [x, n]}}
expect:
  x(..)(0): {equals: sum(initial(x(j)(0)) * cos(6.283185307179586 * i * j / n) for j in range(n)), atol: 0.01}
EOF
}

@test "device-wide CUB sorts graph memory, and a kernel comes from the same template-heavy file" {
    cat >sort.cu <<'EOF'
#include <cub/cub.cuh>
#include <thrust/device_vector.h>
void sort(cudaStream_t stream, const int *in, int *out, int n) {
    size_t bytes = 0;
    void *room = nullptr;
    cub::DeviceRadixSort::SortKeys(room, bytes, in, out, n, 0, 32, stream);
    cudaMallocAsync(&room, bytes, stream);
    cub::DeviceRadixSort::SortKeys(room, bytes, in, out, n, 0, 32, stream);
    cudaFreeAsync(room, stream);
}
template <class T, int Threads, class Op, cub::BlockReduceAlgorithm How = cub::BLOCK_REDUCE_RAKING>
__global__ void fold(const T *in, T *out) {
    __shared__ typename cub::BlockReduce<T, Threads, How>::TempStorage room;
    const T total = cub::BlockReduce<T, Threads, How>(room).Reduce(in[threadIdx.x], Op());
    if (!threadIdx.x) *out = total;
}
int main() { return thrust::device_vector<int>(1)[0]; }
EOF
    holds <<'EOF'
params: {n: 100000}
modules: {m: sort.cu}
buffers: {keys: {dtype: i32, shape: n, init: i * 7 % n}, out: {dtype: i32, shape: n}, total: {dtype: i32, shape: 1}}
nodes:
  sorted: {type: alloc, dtype: i32, shape: n}
  s: {type: graph, call: sort, args: [keys, sorted, n], after: sorted}
  keep: {type: memcpy, from: sorted, to: out, after: s}
  drop: {type: free, buffer: sorted, after: keep}
  f: {type: kernel, function: "fold<int, 128, thrust::plus<int>>", block: 128, args: [out, total], after: keep}
expect: {out: i, total: sum(j for j in range(128))}
EOF
}

calls() {
    cat <<'EOF'
params: {f: fine, by: 2}
modules:
  m: |
    #include <stdexcept>
    __device__ int total = 10;
    __global__ void add(int by) { total += by; }
    __global__ void slow() { __nanosleep(500000); }
    __global__ void fetch(int *out) { *out = total; }
    void fine(cudaStream_t s, int by) { add<<<1, 1, 0, s>>>(by); }
    void throws(cudaStream_t, int) { throw std::runtime_error("no plan"); }
    void idle(cudaStream_t, int) {}
    void sticky(cudaStream_t s, int by) { static cudaStream_t first = s; slow<<<1, 1, 0, first>>>(), fine(first, by); }
    void waits(cudaStream_t s, int by) { fine(s, by), cudaStreamSynchronize(s); }
    void strays(cudaStream_t s, int by) { fine(s, by), fine(0, by); }
    void oversized(cudaStream_t s, int by) { add<<<1, 5000, 0, s>>>(by); }
    enum Status { OK, BAD = 7 };
    Status fails(cudaStream_t, int) { return BAD; }
buffers: {out: {dtype: i32, shape: 1}}
nodes:
  c: {type: graph, call: $f, args: by}
  k: {type: kernel, function: fetch, args: out, after: c}
expect: {out: 10 + by}
updates: [{params: {by: 5}, method: nodes, result: success}]
EOF
}

@test "a call and a kernel node share the module's variables, which each run finds as they were" {
    calls >calls.yaml
    holds <calls.yaml
    # This one keeps the stream of its first use, and adds late there, so the check fails unless the baseline waits for it.
    holds -D f=sticky --streams <calls.yaml
    assert_reports '.[0].streams | .samples > 0 and (.checks | length > 0 and all(.ok))'
}

@test "a call that goes wrong gets an error with the node and the cause" {
    calls >graph.yaml
    for case in 'throws:threw an exception: no plan' 'idle:queued nothing' 'waits:broke the stream capture' \
        'strays:broke the stream capture' 'oversized:met cudaError' 'fails:returned the status 7'; do
        tool graph.yaml -n 0 -D "f=${case%%:*}"
        assert_status 3
        assert_stderr "the call of '${case%%:*}' in 'c' ${case#*:}"
    done
}

@test "linked modules share functions and variables, from source and from an archive" {
    echo '__device__ int total = 4; __device__ int bump() { return ++total; } __global__ void first() { bump(); }' >callee.cu
    nvcc -dc -arch=native callee.cu
    ar rc callee.a callee.o
    holds --sweep code=callee.cu,callee.a <<'EOF'
params: {code: callee.cu}
modules:
  caller: {options: -rdc=true, source: "__device__ int bump(); static __global__ void k(int *x) { *x = bump(); }"}
  callee: {file: $code, options: -rdc=true}
buffers: {x: {dtype: i32, shape: 1}}
nodes: {a: {type: kernel, function: first}, b: {type: kernel, function: k, args: x, after: a}}
expect: {x: 6}
EOF
}

@test "a kernel launches a kernel with no option, through either compiler" {
    holds --sweep compiler=nvrtc,nvcc <<'EOF'
params: {compiler: nvrtc}
modules:
  m:
    compiler: $compiler
    source: |
      __global__ void child(int *x) { x[threadIdx.x] = threadIdx.x; }
      __global__ void parent(int *x) { child<<<1, 32>>>(x); }
buffers: {x: {dtype: i32, shape: 32}}
nodes: {a: {type: kernel, function: parent, args: x}}
expect: {x: i}
EOF
}

@test "kernels from nvcc set conditions and launch graphs" {
    holds <<'EOF'
modules:
  m:
    compiler: nvcc
    source: |
      __global__ void step(int *x, cudaGraphConditionalHandle loop) { cudaGraphSetConditional(loop, ++*x < 3); }
      __global__ void mark(int *x) { *x = 3; }
      __global__ void start(cudaGraphExec_t graph) { cudaGraphLaunch(graph, cudaStreamGraphFireAndForget); }
buffers: {x: {dtype: i32, shape: 2}}
graphs:
  inner: {nodes: {m: {type: kernel, function: mark, args: x(1)}}}
  outer: {nodes: {s: {type: kernel, function: start, args: inner}}}
launch: [main, outer]
nodes: {loop: {type: conditional, while: 1, body: {s: {type: kernel, function: step, args: [x(0), loop]}}}}
expect: {x: 3}
EOF
}

@test "compute-sanitizer points at the YAML line of inline source, and at a program's own" {
    command -v compute-sanitizer >/dev/null || skip 'needs compute-sanitizer'
    printf 'modules:\n  m: |\n    __global__ void k(int *x) {\n      *x = 1;\n    }\nnodes: {a: {type: kernel, function: k, args: [null]}}\n' >graph.yaml
    run timeout 100 compute-sanitizer "$CUGRAPHRUN" graph.yaml -n 0
    [[ $output == *graph.yaml:4* ]]
    printf '#include <vector>\n__global__ void k(int *x) {\n  *x = 1;\n}\n' >app.cu
    printf 'modules: {m: app.cu}\nnodes: {a: {type: kernel, function: k, args: [null]}}\n' >graph.yaml
    run timeout 100 compute-sanitizer "$CUGRAPHRUN" graph.yaml -n 0
    [[ $output == *app.cu:3* ]]
}
