# CUDA source as people have it: the choice of compiler, its options, warnings, targets and linking. No GPU is needed.
# shellcheck disable=SC2016 # each $ and ` in single quotes is meant to reach the tool as it is
load helpers

# module KEYS [NODE_KEYS]: checks a graph with that module and one kernel node.
module() {
    printf 'modules: {m: %s}\nbuffers: {x: {dtype: f32, shape: 32}}\nnodes: {a: {type: kernel, %s}}\n' \
        "$1" "${2:-function: k, args: x}" >graph.yaml
    tool check graph.yaml "${@:3}"
}

program() {
    printf '#include <vector>\n%s\nint main() { return std::vector<int>().size(); }\n' "$1" >"${2:-app.cu}"
}

@test "a program gives the same signatures as NVRTC does, for every kind of kernel" {
    printf '\xef\xbb\xbf' >kernels.cuh
    cat >>kernels.cuh <<'EOF'
enum class Mode : short { ONE };
static __global__ void hidden(float *x, Mode m) {}
namespace { __global__ void nameless(const float *x) {} }
namespace ops { template <class T, int By = 2> __global__ void shift(T *x, T by) {} }
extern "C" __global__ void plain(float *x, double d) {}
__global__ void nothing() {}
EOF
    program '#include "kernels.cuh"'
    graph <<'EOF'
params: {file: app.cu}
modules: {m: $file}
buffers: {x: {dtype: f32, shape: 32}}
nodes:
  a: {type: kernel, function: hidden}
  b: {type: kernel, function: nameless}
  c: {type: kernel, function: "ops::shift<float>"}
  d: {type: kernel, function: plain}
  e: {type: kernel, function: nothing, args: x}
  f: {type: kernel, function: "ops::shift"}
  g: {type: kernel, function: hiden}
EOF
    tool_json check graph.yaml
    assert_status 2
    with_nvcc=$(jq -c '[.diagnostics[] | .message, .help]' <<<"$output")
    [[ $with_nvcc == *'hidden(float *, short)'*'ops::shift<float>(float *, float)'*'plain(float *, double)'*"needs its arguments"*"'hidden'"* ]]
    tool_json check graph.yaml -D file=kernels.cuh
    [[ $(jq -c '[.diagnostics[] | .message, .help]' <<<"$output") == "$with_nvcc" ]]
}

@test "nvcc's errors are at the user's own line, in a file and in the YAML" {
    mkdir 'é $x'
    program '__global__ void k(float *x) { *x = nosuch; }' 'é $x/app.cu'
    module "'é \$\$x/app.cu'"
    assert_status 2
    assert_stderr 'app.cu:2:36: error: identifier "nosuch" is undefined'
    sed -i s/nosuch/1/ 'é $x/app.cu'
    module "'é \$\$x/app.cu'"
    assert_status 0
    printf 'modules:\n  m: |\n    #include <vector>\n\n    __global__ void k() { nosuch(); }\nnodes: {a: {type: kernel, function: k}}\n' >graph.yaml
    tool check graph.yaml
    assert_stderr '^graph.yaml:5:27: error: identifier "nosuch" is undefined'
}

@test "'compiler' forces one" {
    program '__global__ void k(float *x) {}'
    module '{file: app.cu, compiler: nvrtc}'
    assert_status 2
    assert_stderr 'cannot open source file "vector"'
    printf '#ifdef __CUDACC_RTC__\n__global__ void rtc() {}\n#else\n__global__ void k(float *) {}\n#endif\n' >both.cu
    module '{file: both.cu, compiler: nvcc}'
    assert_status 0
    module both.cu 'function: rtc'
    assert_status 0
}

# without_nvcc COMMAND...: runs it with /bin/false mounted over each nvcc that the tool would try. A machine can have
# several: in PATH, where the first may be a wrapper script, in the usual folders, and in the toolkit of the build.
without_nvcc() {
    local headers nvccs
    headers=$(grep -s '^CUDA_INCLUDE_DIRECTORY:' "${CUGRAPHRUN%/*}/CMakeCache.txt" | cut -d = -f 2-)
    mapfile -t nvccs < <(type -ap nvcc; realpath -qe {"${headers%/*}",/usr/local/cuda,/opt/cuda}/bin/nvcc)
    env -u CUDA_HOME -u CUDA_PATH -u VIRTUAL_ENV -u CONDA_PREFIX unshare -rm bash -ec \
        'for nvcc in "${@:2:$1}"; do mount --bind /bin/false "$nvcc"; done; exec "${@:$1+2}"' \
        bash "${#nvccs[@]}" "${nvccs[@]}" "$@"
}

@test "a file that needs nvcc says so where there is none" {
    unshare -rm true 2>/dev/null || skip 'needs a mount namespace, to hide nvcc'
    program '__global__ void k(float *x) {}'
    module app.cu
    assert_status 0
    use_empty_cache
    run -5 without_nvcc "$CUGRAPHRUN" check graph.yaml
    [[ $output == *"the module 'm' needs nvcc, which is not found"*'"vector"'* ]]
}

@test "nvcc may be a wrapper script, a link to a launcher or a link to itself, and calls link with its toolkit" {
    mkdir -p {wrapper,launcher,link}/bin
    wrap_nvcc launch '[[ $0 == */nvcc ]] || exit' "printf '%s\n' \"\$@\" >>${PWD@Q}/words"
    cp launch wrapper/bin/nvcc
    ln -s "$PWD/launch" launcher/bin/nvcc
    echo 'void fill(cudaStream_t, float *) {}' >call.cu
    graph <<<'{modules: {m: call.cu}, buffers: {x: {dtype: f32, shape: 4}}, nodes: {a: {type: graph, call: fill, args: x}}}'
    for kind in wrapper launcher; do
        rm -f words
        CUDA_HOME=$PWD/$kind tool check graph.yaml
        assert_status 0
        toolkit=$(sed -n 's|^--library-path=\(.*\)/lib64$|\1|p' words)
        [[ -e $toolkit/bin/nvcc.profile ]]
    done
    ln -s "$toolkit/bin/nvcc" link/bin/nvcc
    CUDA_HOME=$PWD/link tool check graph.yaml
    assert_status 0
}

@test "the cache of nvcc's code sees a changed header, a new one that hides it, and a changed option" {
    use_empty_cache
    mkdir first second bin
    echo '#define TYPE float' >second/type.h
    program $'#include <type.h>\n__global__ void k(TYPE *x) {}'
    wrap_nvcc bin/nvcc "[[ \$1 == --* ]] || echo >>${PWD@Q}/compiles"
    export CUDA_HOME=$PWD
    module '{file: app.cu, options: [-Ifirst, -I, second]}'
    module '{file: app.cu, options: [-Ifirst, -I, second]}'
    assert_status 0
    [[ $(wc -l <compiles) == 1 ]]
    echo '#define TYPE int' >second/type.h
    module '{file: app.cu, options: [-Ifirst, -I, second]}'
    assert_stderr "takes 'int \*'"
    echo '#define TYPE double' >first/type.h
    module '{file: app.cu, options: [-Ifirst, -I, second]}'
    assert_stderr "takes 'double \*'"
}

@test "'..' from a folder that is a symbolic link leads nvcc and the C compiler to the right files" {
    mkdir -p real/graphs real/headers
    ln -s real/graphs link
    touch real/beside.h real/headers/searched.h real/first.h
    printf '#include "beside.h"\n#include <searched.h>\nvoid fill(cudaStream_t) { void part(); part(); }\n' >real/call.cu
    echo 'void part() {}' | c++ -x c++ -c -fPIC -o real/part.o -
    echo 'void on_host(void **args) {}' >real/host.c
    cd link
    graph <<'EOF'
modules: {m: {file: ../call.cu, options: [-I../headers, --pre-include=../first.h], libraries: [../part.o]}, c: ../host.c}
nodes: {a: {type: graph, call: fill}, b: {type: host, function: on_host}}
EOF
    tool export graph.yaml -o program
    assert_status 0
}

@test "source that includes CUB comes from the cache too" {
    use_empty_cache
    mkdir bin
    program $'#include <cub/version.cuh>\n#include <cuda/std/version>\n__global__ void k(float *x) {}'
    wrap_nvcc bin/nvcc "[[ \$1 == --* ]] || echo >>${PWD@Q}/compiles"
    for _ in 1 2; do CUDA_HOME=$PWD module app.cu; done
    assert_status 0
    [[ $(wc -l <compiles) == 1 ]]
}

@test "a Makefile's line of options is not taken for one folder" {
    module "{source: '__global__ void k(float *) {}', options: '-Iinclude -O3'}"
    assert_status 2
    assert_stderr 'each option as an item of a list'
}

@test "nvcc's usual options work, and none can make it run anything" {
    program '__global__ void k(float *x) { static_assert(sizeof(TEXT) > 9 && __cplusplus > 202000, ""); }'
    module "{file: app.cu, defines: {TEXT: '\"\$\$(touch $PWD/ran), \`touch $PWD/ran\`\"'}, options: [-std=c++20, -O3, -G,
        --expt-relaxed-constexpr, --extended-lambda, -Xcompiler, '-Wall,-fPIC', -gencode, 'arch=compute_80,code=sm_80',
        -Xptxas=-v, -diag-suppress, 177, '-I\$\$(touch $PWD/ran)']}"
    assert_status 0
    for option in --run -ccbin=./evil -Xcompiler=-fplugin=./evil.so '-Xcompiler=-Wl,-plugin,evil' -Xcompiler=-B. \
        -Xlinker=-plugin=evil --options-file=evil '-std=c++17;touch ran' '-L`touch ran`' -Xcudafe=--evil; do
        module "{file: app.cu, options: ['$option']}"
        assert_status 2
        assert_stderr 'is refused'
    done
    [[ ! -e ran ]]
}

@test "warnings are shown at their lines, from the cache too, and --strict leaves them warnings" {
    printf 'modules:\n  m: |\n    __global__ void k() {\n      int unused;\n    }\nnodes: {a: {type: kernel, function: k}}\n' >graph.yaml
    for _ in 1 2; do
        tool check graph.yaml --strict
        assert_status 0
        assert_stderr '^graph.yaml:4:11: warning: variable "unused" was declared but never referenced'
    done
    program '__global__ void k(float *x) { int unused; }'
    module app.cu
    assert_stderr '^app.cu:2:35: warning: variable "unused"'
    # NVRTC does not have this option, so the source goes to nvcc.
    module "{source: '__global__ void k(float *) { int unused; }', options: [-O3, --use_fast_math, -Werror=all-warnings]}"
    assert_status 2
    assert_stderr 'error: variable "unused"'
}

@test "hundreds of a compiler's warnings do not hide a race" {
    printf '__global__ void k(float *x) {\n%s\n}\n' "$(seq -f 'int unused%g;' 210)" >noisy.cu
    module noisy.cu 'function: k, args: x, for: {i: 2}' --strict
    assert_status 2
    assert_stderr '\[race\]'
}

@test "compiles that fail in NVRTC leave nothing behind, in the folder or for later compiles" {
    use_empty_cache
    mkdir work temporary
    cd work
    # Each update has one module to compile, and so does that on the main thread.
    graph <<'EOF'
modules: {m: "__global__ void k() {}"}
nodes: {a: {type: kernel, function: k}}
updates:
  - modules: {m: "#include <vector>\n__global__ void k() {}"}
  - modules: {m: "__global__ void k() { __syncthreads(); }"}
EOF
    TMPDIR=$PWD/../temporary "$CUGRAPHRUN" check graph.yaml
    [[ $(find . ../temporary -mindepth 1) == ./graph.yaml ]]
}

@test "wgmma needs no option on Hopper, and --arch is used or said not to be" {
    echo '__global__ void k(float *) { asm volatile("wgmma.fence.sync.aligned;"); }' >k.cu
    module k.cu
    assert_status 0
    module k.cu '' --arch sm_80
    assert_stderr 'wgmma'
    use_stub
    tool graph.yaml -n 0 --arch sm_80
    assert_status 2
    assert_stderr 'wgmma'
    echo '__global__ void k(float *) {}' >k.cu
    tool graph.yaml -n 0 --arch sm_80
    assert_status 0
    tool graph.yaml -n 0 --arch sm_100
    assert_stderr 'its code is for sm_100, and this GPU is sm_90'
    module '{file: k.cu, options: -arch=sm_80}' '' --arch sm_90
    assert_status 0
    assert_stderr "warning: --arch sm_90 does not apply to the module 'm'"
}

@test "NVRTC comes from CUDA_HOME, unless that one is too new for the driver" {
    use_stub
    use_empty_cache
    printf 'nodes: {a: {type: kernel, function: nop}}\n' >graph.yaml
    # opens: the path under which the tool loads NVRTC.
    opens() {
        LD_DEBUG=files "$CUGRAPHRUN" graph.yaml -n 0 2>&1 | sed -n 's/.*calling init: \(.*libnvrtc\.so.*\)/\1/p'
    }
    real=$(opens)
    mkdir -p home/lib64 other/lib
    ln -s "$real" home/lib64/libnvrtc.so.13
    ln -s "$real" other/lib/libnvrtc.so.12
    [[ $(CUDA_HOME=$PWD/home CONDA_PREFIX=$PWD/other opens) == "$PWD/home/lib64/libnvrtc.so.13" ]]
    [[ $(CUDA_HOME=$PWD/other opens) == "$PWD/other/lib/libnvrtc.so.12" ]]
    [[ $(CUDA_HOME=$PWD/home CONDA_PREFIX=$PWD/other STUB_VERSION=12080 opens) == */libnvrtc.so.12 ]]
}

@test "a GPU that is newer than the compilers gets PTX" {
    use_stub
    program '__global__ void k(float *x) {}'
    module app.cu
    STUB_MAJOR=25 tool graph.yaml -n 0
    assert_status 0
}

@test "check says what relocatable code lacks or has twice" {
    graph <<'EOF'
params: {name: triple, other: spare}
modules:
  caller: {options: -rdc=true, source: "extern __device__ float triple(float); __device__ int spare; __global__ void k(float *x) { *x = triple(*x); }"}
  callee: {options: -dc, defines: {F: $name, V: $other}, source: "__device__ float F(float v) { return 3 * v; } __device__ int V;"}
buffers: {x: {dtype: f32, shape: 1}}
nodes: {a: {type: kernel, function: k, args: x}}
EOF
    tool check graph.yaml -D other=own
    assert_status 0
    tool check graph.yaml
    assert_stderr "linked with code that also defines 'spare'"
    tool check graph.yaml -D name=double_it
    assert_status 2
    assert_stderr "it uses 'triple', which no module of relocatable device code defines"
}

@test "sm_count is the GPU's, and 132 without one" {
    printf 'params: {n: 2 * sm_count}\nnodes: {a: {type: empty}}\n' >graph.yaml
    CUDA_VISIBLE_DEVICES='' tool_json check graph.yaml
    assert_reports '.[0].params.n == 264'
    use_stub
    STUB_SMS=20 tool_json graph.yaml -n 0
    assert_reports '.[0].params.n == 2 * 20'
}

@test "a call is checked by its signature, its const feeds the race check, and expand writes it" {
    graph <<'EOF'
params: {function: fill, second: copy}
modules:
  m:
    libraries: [m]
    source: |
      struct Job { const float *from; float *to; };
      void fill(cudaStream_t, float *, int) {}
      void copy(cudaStream_t, const Job &) {}
      void streamless(float *, int) {}
      void lost(int);
      void unlinked(cudaStream_t, float *, int n) { lost(n); }
buffers: {x: {dtype: f32, shape: 4}, y: {dtype: f32, shape: 4}}
nodes:
  a: {type: graph, call: $function, args: [y, 4]}
  b: {type: graph, call: copy, args: [{struct: {from: y, to: x(k)}}], for: {k: 2}}
EOF
    tool_json check graph.yaml
    assert_reports '[.[0].diagnostics[] | select(.code == "race") | .message] | length > 0 and all(test("\u0027a\u0027"))'
    tool expand graph.yaml -o flat.yaml
    assert_status 0
    grep -F 'call: copy, module: m, args: [{struct: {from: ' flat.yaml
    grep -F 'libraries: [m]' flat.yaml
    tool dot graph.yaml
    assert_stdout 'call copy'
    tool check graph.yaml -D function=streamless
    assert_stderr 'takes a cudaStream_t first'
    tool check graph.yaml -D function=fil
    assert_stderr "did you mean 'fill'"
    tool check graph.yaml -D function=unlinked
    assert_stderr "undefined reference to .lost"
}
