# Kernels from what is already built.
# shellcheck disable=SC2016 # $name is a param of the graph file
load helpers

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    cat >one.cu <<'EOF'
namespace ops { template <class T> __global__ void scale(T *x, T by) { *x *= by; } }
static __global__ void twin(float *x) { *x = 1; }
__device__ int total;
extern "C" void on_host(void **args) {}
void launch(cudaStream_t s, float *x, float by) { ops::scale<<<1, 1, 0, s>>>(x, by), twin<<<1, 1, 0, s>>>(x); }
EOF
    printf 'static __global__ void twin(float *x) { *x = 2; }\nint main() { twin<<<1, 1>>>(0); }\n' >two.cu
    nvcc -c -arch=sm_90 -Xcompiler -fPIC one.cu
    nvcc -c -arch=sm_90 two.cu
    nvcc -arch=sm_90 one.o two.o -o app
    nvcc -arch=sm_90 -shared one.o -o lib.so
    ar rc lib.a two.o one.o
    nvcc -fatbin -arch=sm_90 -Xfatbin -compress-all --compress-mode=size one.cu -o zstd.fatbin
    nvcc -fatbin -arch=sm_90 -Xfatbin -compress-all --compress-mode=speed one.cu -o lz4.fatbin
    nvcc -fatbin -arch=compute_80 -code=compute_80 one.cu -o ptx.fatbin
    nvcc -fatbin -gencode arch=compute_80,code=sm_80 -gencode arch=compute_90a,code=compute_90a one.cu -o some.fatbin
}

setup() {
    common_setup
    cp "$BATS_FILE_TMPDIR"/* .
    graph <<'EOF'
params: {code: app, name: "ops::scale<float>", by: 2}
modules: {m: $code}
buffers: {x: {dtype: f32, shape: 1}}
nodes: {k: {type: kernel, function: $name, args: [x, by]}}
EOF
}

@test "each form gives names and signatures" {
    for code in one.o lib.a lib.so app zstd.fatbin lz4.fatbin ptx.fatbin; do
        tool check graph.yaml -D "code=$code"
        assert_status 0
        tool check graph.yaml -D "code=$code" -D 'name=ops::scale<flot>'
        assert_stderr "did you mean 'ops::scale<float>'"
        tool check graph.yaml -D "code=$code" -D by=1e99
        assert_stderr "takes 'float'"
    done
}

@test "two static kernels of one name are not mixed up" {
    tool check graph.yaml -D name=twin
    assert_status 2
    assert_stderr 'several of the files that the module was built from each define their own'
}

@test "check says when an image cannot run on the target, and dot does not mind" {
    for arch in sm_86 sm_90; do
        tool check graph.yaml -D code=some.fatbin --arch $arch
        assert_status 0
    done
    for arch in sm_75 sm_100; do
        tool check graph.yaml -D code=some.fatbin --arch $arch
        assert_status 2
        assert_stderr "its code is for sm_80, compute_90a, and the target, which --arch sets, is $arch"
    done
    tool dot graph.yaml -D code=some.fatbin --arch sm_75
    assert_status 0
}

@test "a damaged file gets an error that names it" {
    for code in one.o lib.a app zstd.fatbin; do
        truncate -s -100 $code
        tool check graph.yaml -D "code=$code"
        assert_status 2
        assert_stderr "cannot load '$code': it is cut short"
    done
    tool check graph.yaml -D code=/bin/true
    assert_stderr 'it holds no code for a GPU'
}

@test "a shared object serves kernels, host functions and calls at once" {
    graph <<'EOF'
modules: {m: lib.so}
buffers: {x: {dtype: f32, shape: 1, init: 3}}
nodes:
  k: {type: kernel, function: "ops::scale<float>", args: [x, 2]}
  h: {type: host, function: on_host}
  c: {type: graph, call: launch, args: [x, 2], after: k}
expect: {x: 1}
EOF
    tool check graph.yaml --strict
    assert_status 0
    require_gpu
    tool graph.yaml -n 2
    assert_status 0
}

@test "a shared object gives way to source with the same kernel, and does not pretend to share variables with its calls" {
    sed -i 's/{m: $code}/{m: lib.so, source: one.cu}/' graph.yaml
    tool check graph.yaml
    assert_status 0
    graph <<'EOF'
modules: {m: lib.so}
buffers: {x: {dtype: f32, shape: 1}, v: {dtype: i32, shape: 1, symbol: total}}
nodes: {c: {type: graph, call: launch, args: [x, 2]}}
EOF
    tool check graph.yaml
    assert_status 2
    assert_stderr "would use another copy of the variables of 'm'"
}

@test "each form runs" {
    require_gpu
    sed -i 's/shape: 1}/shape: 1, init: 3}/; $a expect: {x: 6}' graph.yaml
    tool graph.yaml -n 0 --sweep code=one.o,lib.a,lib.so,app,zstd.fatbin,lz4.fatbin,ptx.fatbin,some.fatbin
    assert_status 0
}
