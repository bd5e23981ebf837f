# Struct arguments, whose fields come from the compiler.
load helpers

# passes FIELDS [MODULE_KEYS]
passes() {
    cat >job.cu <<'EOF'
#include <cuda_fp16.h>
struct Base { short first; };
enum class Mode : char { A, B };
struct Point { float x, y; };
struct Job : Base { Mode mode; float4 bias; const float *in; float *out; Point points[2]; union { int i; float f; }; __half h; };
struct Flags { char tag; int count; unsigned low : 4, high : 4; };
__global__ void k(Job j) {
    const float all[] = {float(j.first), float(j.mode), j.bias.x, j.bias.w, *j.in, j.points[0].y, j.points[1].x, j.f, j.h};
    for (int n = 0; n < 9; n++) j.out[n] = all[n];
}
__global__ void flags(Flags) {}
__global__ void pairs(float2 *) {}
EOF
    graph <<EOF
modules: {m: {file: job.cu${2:+, $2}}}
buffers: {one: {dtype: f32, shape: 1, init: 5}, all: {dtype: f32, shape: 9}, whole: {dtype: i32, shape: 2}}
nodes:
  a: {type: kernel, function: ${KERNEL:-k}, args: [$1]}
expect: {all: i + 1}
EOF
    tool check graph.yaml
}

NAMED='{struct: {h: 9, f: 8, out: all, in: one, first: 1, mode: 2, bias: {w: 4, x: 3, y: 0, z: 0}, points: [{x: 0, y: 6}, {x: 7, y: 0}]}}'
LISTED='{struct: [i16(1), i8(2), {bytes: 00}, i32(0), i64(0), f32(3), f32(0), f32(0), f32(4), one, all, [f32(0), f32(6), f32(7), f32(0)], f32(8), f16(9)]}'

@test "fields arrive where the kernel reads them: by name, with nvcc too, as a list, and after expand" {
    passes "$NAMED"
    assert_status 0
    tool expand graph.yaml -o named.yaml
    passes "$NAMED" 'compiler: nvcc'
    assert_status 0
    mv graph.yaml nvcc.yaml
    passes "$LISTED"
    assert_status 0
    require_gpu
    for file in named nvcc graph; do
        tool $file.yaml -n 0
        assert_status 0
    done
}

@test "a field that is missing, unknown or of another type is named" {
    passes "${NAMED/, y: 0, z: 0/}"
    assert_stderr "lacks a value for 'bias.y', 'bias.z'"
    passes "${NAMED/first/frist}"
    assert_stderr "'Job' has no field 'frist'"
    assert_stderr "did you mean 'first'"
    passes "${NAMED/f: 8/f: 8, i: 8}"
    assert_stderr 'exactly one member of the union'
    passes "${NAMED/first: 1/first: 1.5}"
    assert_stderr "the field 'first' of argument 1 of 'k' takes 'short', and is given 1.5"
    passes "${NAMED/out: all/out: whole}"
    assert_stderr "the field 'out' of argument 1 of 'k' takes 'float \*', and is given 'whole', which holds i32"
    passes "${LISTED/, f16(9)/}"
    assert_stderr "lacks a value for 'h'"
    passes "${LISTED/f32(3)/i32(3)}"
    assert_stderr "the field 'bias.x' .* is given a number of the type i32"
    passes "${LISTED/i32(0), i64(0), /}"
    assert_status 2
}

@test "bit-fields go in a list, as one word" {
    KERNEL=flags passes '{struct: [i8(1), i32(2), u32(0x21)]}'
    assert_status 0
    KERNEL=flags passes '{struct: {tag: 1, count: 2, low: 1, high: 2}}'
    assert_stderr "'low' is a bit-field"
}

@test "an array of no elements takes no bytes" {
    graph <<'EOF'
modules: {m: "struct Row { int n; int rest[0]; }; __global__ void k(Row) {}"}
nodes: {a: {type: kernel, function: k, args: [{struct: {n: 1, rest: {bytes: 01 02 03 04}}}]}}
EOF
    tool check graph.yaml
    assert_status 2
    assert_stderr "the field 'rest' .* is given 4 bytes"
}

# swaps_fields MACRO COMPILER: passes a struct's last two fields in the wrong order. It has one more under that macro.
swaps_fields() {
    graph <<EOF
modules:
  m:
    compiler: $2
    source: |
      struct Job {
          float *x;
      #ifdef $1
          int line;
      #endif
          float a;
          int n;
      };
      #ifndef HIDES_KERNEL
      __global__ void k(Job j) { j.x[j.n] = j.a; }
      #endif
buffers: {x: {dtype: f32, shape: 32}}
nodes: {a: {type: kernel, function: k, args: [{struct: [x, i32(1), f32(2)]}]}}
EOF
    tool_json check graph.yaml
}

@test "the fields are those of the code that runs, though -G would add one" {
    for compiler in nvrtc nvcc; do
        swaps_fields __CUDACC_DEBUG__ "$compiler"
        assert_status 2
        assert_diagnostic arguments 17 "the field 'a' .* takes 'float', and is given a number of the type i32"
    done
}

@test "a struct whose fields the compiler does not describe is said to be checked by size alone" {
    mkdir bin
    # shellcheck disable=SC2016 # the wrapper expands them
    wrap_nvcc bin/nvcc '[[ " $* " != *" -G "* ]] || set -- "$@" "$UNDER_DEBUG"'
    export CUDA_HOME=$PWD
    for macro in ADDS_FIELD HIDES_KERNEL; do
        export UNDER_DEBUG=-D$macro XDG_CACHE_HOME=$PWD/$macro
        swaps_fields ADDS_FIELD nvcc
        assert_status 0
        assert_diagnostic ignored 17 "fields of argument 1 of 'k', so only its size is checked"
    done
    export UNDER_DEBUG=--no-such-option XDG_CACHE_HOME=$PWD/fails
    swaps_fields ADDS_FIELD nvcc
    assert_diagnostic ignored 4 'does not compile with -G, so the fields of its structs are not checked'
}

@test "a vector pointer warns of a buffer of another type" {
    KERNEL=pairs passes whole
    assert_status 0
    assert_stderr "warning: argument 1 of 'pairs' takes 'float2 \*', and is given 'whole', which holds i32"
    KERNEL=pairs passes all
    tool_json check graph.yaml
    assert_reports 'all(.[0].diagnostics[]; .code != "arguments")'
}
