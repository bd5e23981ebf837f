#include "compile_fixture.h"

static Built build_source(const char *source, const char *const *wanted) {
    const Built built = build((ModuleSpec){.source = source}, wanted);
    assert_diagnostics(built.diags, "");
    return built;
}

static void test_parameter_types(void) {
    g_auto(Built) built = build_source(
        "#include <stdint.h>\n#include <cuda_bf16.h>\n"
        "struct Big { char bytes[5000]; }; enum class Mode : short { A };\n"
        "#define TYPES (char, uint8_t, short, int, size_t, int64_t, __half, __nv_bfloat16, float, double, bool, Mode)\n"
        "__global__ void numbers TYPES {}\n"
        "extern \"C\" __global__ void c_numbers TYPES {}\n"
        "__global__ void pointers(const float *__restrict__, volatile unsigned *, const void *, char *, float **,\n"
        "                         float4 *, const __half *const, const float (*)[4], int (*)(int, int)) {}\n"
        "__global__ void others(Big, cudaGraphExec_t, int3) {}\n",
        WORDS("numbers", "c_numbers", "pointers", "others"));
    const char *numbers = "i8:1 u8:1 i16:2 i32:4 u64:8 i64:8 f16:2 bf16:2 f32:4 f64:8 bool:1 i16:2";
    assert_kernel(&built, "numbers", numbers);
    assert_kernel(&built, "c_numbers", numbers);
    assert_kernel(&built, "pointers", "const f32*:8 u32*:8 const *:8 *:8 *:8 *:8 const f16*:8 const *:8 *:8");
    assert_kernel(&built, "others", "opaque:5000 graph:8 opaque:12");
    g_assert_cmpstr(module_kernel(built.module, "pointers", NULL)->parameters[0].spelling, ==, "const float *");
}

static void test_names(void) {
    static const struct {
        const char *name;
        const char *expected;
    } CASES[] = {
        {"ops::swish<float, 4>", "f32*:8 f64:8"},
        {"ops::swish<int,2+1>", "i32*:8 f64:8"},
        {"pack<>", ""},
        {"pack<int, float *>", "i32:4 f32*:8"},
        {"hidden", "i16:2"},
        {"local", "i32:4"},
        {"ops::linked", "f32:4"},
        {"pasted_kernel", "u32:4"},
        {"_Z5twicef", "f32:4"},
        {"twice", "unusable: it is overloaded*_Z5twicef, _Z5twicei"},
        {"ops::swish", "unusable: it is a template*"},
        {"ops::swish<flot, 4>", "unusable: identifier \"flot\" is undefined"},
        {"ops::swish<4>", "unusable: the template arguments fit no*"},
        {"swish<float, 4>", "absent"},
        {"other::swish<float, 4>", "absent"},
        {"unheard_of<int>", "absent"},
        {"switched_off", "absent"},
        {"helper", "absent"},
        {"pack<int>; int", "absent"},
        {"pack<(", "absent"},
    };
    const char *wanted[G_N_ELEMENTS(CASES) + 1] = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++)
        wanted[i] = CASES[i].name;
    // The second round comes from the cache.
    for (int round = 0; round < 2; round++) {
        g_auto(Built) built =
            build_source("template <class T> struct Wide { using type = double; };\n"
                         "namespace ops {\n"
                         "template <class T, int N> __global__ void swish(T *, typename Wide<T>::type) {}\n"
                         "extern \"C\" __global__ void linked(float) {}\n"
                         "}\n"
                         "template <class... T> __global__ void pack(T...) {}\n"
                         "namespace { __global__ void hidden(short) {} }\n"
                         "static __global__ void local(int) {}\n"
                         "#define MAKE(name) extern \"C\" __global__ void name##_kernel(unsigned) {}\n"
                         "MAKE(pasted)\n"
                         "__global__ void twice(int) {} __global__ void twice(float) {}\n"
                         "#if 0\n__global__ void switched_off() {}\n#endif\n"
                         "__device__ void helper() {}\n",
                         wanted);
        for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++)
            assert_kernel(&built, CASES[i].name, CASES[i].expected);
        assert_suggests(&built, SYMBOL_KERNEL, "locl", "local");
        assert_suggests(&built, SYMBOL_KERNEL, "swish", "ops::swish<float, 4>");
    }
}

static void test_more_names_later(void) {
    g_auto(Built) built = build_source("template <class T> __global__ void f(T) {}", WORDS("f<int>"));
    const KernelInfo *first = module_kernel(built.module, "f<int>", NULL);
    module_want_kernel(built.module, "f<double>", false);
    compiler_build(built.compiler, "sm_90");
    assert_kernel(&built, "f<double>", "f64:8");
    g_assert_cmpstr(first->symbol, ==, module_kernel(built.module, "f<int>", NULL)->symbol);
}

static uint32_t thread_count(void) {
    g_autoptr(GDir) tasks = g_dir_open("/proc/self/task", 0, NULL);
    uint32_t count = 0;
    while (g_dir_read_name(tasks))
        count++;
    return count;
}

// The kernel may list a thread for a moment after it was joined.
static void assert_no_other_thread(void) {
    for (int tries = 0; tries < 500 && thread_count() > 1; tries++)
        g_usleep(10000);
    g_assert_cmpuint(thread_count(), ==, 1);
}

static void test_several_modules(void) {
    g_auto(Built) built = build_source("__global__ void first() {}", NULL);
    Module *modules[4];
    for (size_t i = 0; i < G_N_ELEMENTS(modules); i++) {
        g_autofree char *source = g_strdup_printf("__device__ char table[%zu];", 1 + i % 3);
        modules[i] = compiler_module(built.compiler, &(ModuleSpec){.name = source, .source = source});
    }
    compiler_build(built.compiler, "sm_90");
    assert_no_other_thread();
    g_assert_true(modules[0] == modules[3]);
    for (size_t i = 0; i < G_N_ELEMENTS(modules); i++)
        g_assert_cmpuint(module_variable(modules[i], "table", NULL)->size, ==, 1 + i % 3);
}

static void test_headers(void) {
    static const char C_HEADERS[] =
        "#include <stdint.h>\n#include <cstdint>\n#include <stddef.h>\n#include <cstddef>\n#include <stdio.h>\n"
        "#include <cstdio>\n#include <math.h>\n#include <cmath>\n#include <cfloat>\n#include <limits.h>\n"
        "#include <assert.h>\n#include <cstring>\n#include <cstdlib>\n";
    static const char CUDA_HEADERS[] =
        "#include <cuda.h>\n#include <cuda_runtime.h>\n#include <cuda_fp16.h>\n#include <cooperative_groups.h>\n"
        "#include <cuda/std/cstdint>\n#include <cuda/std/limits>\n#include <cub/cub.cuh>\n";
    static const char USES[] =
        "using cuda::std::numeric_limits;\n"
        "static_assert(offsetof(int2, y) == 4 && INT64_MIN == numeric_limits<int64_t>::min());\n"
        "static_assert(UINT64_C(1) << 40 && SIZE_MAX == ~size_t(0) && INFINITY > FLT_MAX);\n"
        "static_assert(FLT_MAX == numeric_limits<float>::max() && DBL_MIN == numeric_limits<double>::min());\n"
        "static_assert(FLT_EPSILON == numeric_limits<float>::epsilon() && DBL_MAX == numeric_limits<double>::max());\n"
        "__global__ void f(float *p, std::uint16_t) {\n"
        "  __shared__ cub::BlockReduce<float, 32>::TempStorage storage;\n"
        "  *p = cub::BlockReduce<float, 32>(storage).Sum(std::sqrt(*p) * M_PI + NAN);\n"
        "  assert(*p);\n"
        "}\n";
    for (int c_first = 0; c_first < 2; c_first++) {
        g_autofree char *source =
            g_strconcat(c_first ? C_HEADERS : CUDA_HEADERS, c_first ? CUDA_HEADERS : C_HEADERS, USES, NULL);
        g_auto(Built) built = build_source(source, WORDS("f"));
        assert_kernel(&built, "f", "f32*:8 u16:2");
    }
}

static void test_own_header_wins(void) {
    write_file("math.h", "typedef short Own;", -1);
    g_auto(Built) built = build_source("#include \"math.h\"\n__global__ void f(Own) {}", WORDS("f"));
    assert_kernel(&built, "f", "i16:2");
}

static void test_byte_order_marks(void) {
    write_file("sub/marked.h", "\xef\xbb\xbf#pragma once\r\n#include \"beside.h\"\r\nstruct S { T t; };\r\n", -1);
    write_file("sub/beside.h", "typedef short T;", -1);
    g_auto(Built) built =
        build_source("#include \"sub/marked.h\"\n#include \"sub/marked.h\"\n__global__ void f(S) {}", WORDS("f"));
    assert_kernel(&built, "f", "opaque:2");
}

static void test_options(void) {
    write_file("deep/a.h", "typedef float A;", -1);
    write_file("first.h", "typedef short B;", -1);
    const char *source = "#include <a.h>\n#ifdef __CUDA_ARCH_FEAT_SM90_ALL\n__global__ void f(A, B, C) {}\n#endif\n";
    const ModuleSpec spec = {.source = source,
                             .options = WORDS("-I", "deep", "-include first.h", "-DC=unsigned char", "-arch=sm_90a",
                                              "-Xptxas", "-O2,-v", "--use_fast_math", "-maxrregcount 32")};
    g_auto(Built) built = build(spec, WORDS("f"));
    assert_diagnostics(built.diags, "");
    assert_kernel(&built, "f", "f32:4 i16:2 u8:1");
}

static void assert_options_fail(const char *const *options, const char *pattern) {
    g_auto(Built) built = build((ModuleSpec){.source = "", .options = options}, NULL);
    assert_diagnostics(built.diags, pattern);
    g_assert_true(module_failed(built.module));
}

static void test_bad_options(void) {
    static const char *const WRITERS[] = {
        "--time=t.csv",
        "-time t.csv",
        " --time=t.csv",
        "--fdevice-time-trace=t",
        "-pch",
        "--create-pch=p",
        "-Xptxas=-o,x",
        "-Xptxas -o=x",
        "-Xptxas=-v -optf f",
        "--ptxas-options=--options-file=f",
        "-Xcudafe=--xref=x",
        "@f",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(WRITERS); i++)
        assert_options_fail(WORDS(WRITERS[i]), "0:0 bad-value: option * could write files*");
    assert_options_fail(WORDS("-Xptxas", "--output-file=x"), "0:0 bad-value: option * could write files*");
    assert_options_fail(WORDS("-w", "-I"), "0:0 bad-value: option '-I' needs a value");
    assert_options_fail(WORDS("--nonsense"), "0:0 compile: *unrecognized option --nonsense is refused*");
    assert_options_fail(WORDS("-arch=sm_12"), "0:0 bad-value: NVRTC * cannot compile for 'sm_12' | it knows *sm_90*");
    assert_options_fail(WORDS("-dlto"), "0:0 compile: *");
}

static void test_places_in_yaml(void) {
    static const struct {
        const char *yaml;
        const char *place;
    } CASES[] = {
        {"k: |\n    __device__ int a;\n\n    __device__ int b =\tbad;\n", "4:24"},
        {"x: 1\r\nk: &source |- # note\r\n\r\n  /* \xc3\xa9 */ int b = bad;\r\n", "4:19"},
        {"k: >\n  int a;\n  int b = bad;\n", "3:11"},
        {"k: int a = 1;\n  int b = bad;\n", "2:11"},
        {"k: 'char a = ''x''; int b = bad;'", "1:29"},
        {"{\"k\": \"int a; // \\\"\\u00e9\\ud83d\\ude00\\n\\tint b = bad;\"}", "1:50"},
        {"k: \"int a;\\\n  int b = bad;\"", "2:11"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_auto(Built) built = build_from_yaml(MODULE_CUDA, CASES[i].yaml);
        g_autofree char *pattern = g_strconcat(CASES[i].place, " compile: identifier \"bad\" is undefined", NULL);
        assert_diagnostics(built.diags, pattern);
    }
}

static void test_errors_in_files(void) {
    const char *header = write_file("sub/h.cuh", "\xef\xbb\xbfint a = one;\r\n", -1);
    const char *path = write_file("sub/k.cu",
                                  "\xef\xbb\xbf#include \"h.cuh\"\r\n"
                                  "template <class T> __global__ void f(T p) { int unused; p.x = 1; }\r\n"
                                  "int b = two;\r\n",
                                  -1);
    g_auto(Built) built = build((ModuleSpec){.path = path}, WORDS("f<int>", "f<absent>"));
    assert_diagnostics(built.diags,
                       "1:9 compile: *\"one\"*\n3:9 compile: *\"two\"*\n2:57 compile: *class type* | *T=int*");
    g_assert_cmpstr(diag_source_path(built.diags, diag_at(built.diags, 0)->place.source), ==, header);
    g_assert_cmpstr(diag_source_path(built.diags, diag_at(built.diags, 1)->place.source), ==, path);
    g_assert_true(module_failed(built.module));
}

static void assert_yaml_fails(const char *yaml, const char *pattern) {
    g_auto(Built) built = build_from_yaml(MODULE_CUDA, yaml);
    assert_diagnostics(built.diags, pattern);
}

static void test_other_lines_in_yaml(void) {
    assert_yaml_fails("\n\nk: |\n  __device__ int a;\n  __device__ float a;\n", "5:20 compile: *at line 4)");
    assert_yaml_fails("\n\nk: |\n  template <class T> void g(T t) { t.x = 1; }\n  void f() { g(1); }\n",
                      "4:36 compile: * | *T=int]\" at line 5 | 5:3 the template is used here");
    write_file("deep.cuh",
               "template <int N> void g() { g<N - 1>(); static_assert(N != 1, \"deep\"); }\n"
               "template <> void g<0>() {}\n",
               -1);
    assert_yaml_fails("\n\nk: |\n  #include \"deep.cuh\"\n  void f() { g<1>(); }\n",
                      "1:41 compile: * | *at line 5 of test.yaml | 5:3 the template is used here");
    assert_yaml_fails("\n\nk: |\n  #include \"deep.cuh\"\n  void f() { g<5>(); }\n",
                      "1:41 compile: * | 5:3 the template is used here");
    write_file("bad.cuh", "int a = b;\n", -1);
    assert_yaml_fails("k: |\n  #include \"bad.cuh\"\n", "1:9 compile: * | 1:4 module 'm' includes that file");
    assert_yaml_fails("k: |\n  #line 100\n  int a = b;\n  int c;\n", "1:4 compile: m, line 100: *");
}

static void test_hints(void) {
    assert_yaml_fails("k: uint32_t a;", "1:4 compile: * | add #include <stdint.h>");
    assert_yaml_fails("k: half a;", "1:4 compile: * | add #include <cuda_fp16.h>");
    assert_yaml_fails("k: >\n  // first\n  void f() {\n\n  }\n", "5:3 compile: * | *start the source with '|'");
}

static void assert_source_fails(ModuleSpec spec, const char *pattern) {
    g_auto(Built) built = build(spec, WORDS("f"));
    assert_diagnostics(built.diags, pattern);
}

static void test_other_errors(void) {
    assert_source_fails((ModuleSpec){.source = "\nint a = b;"},
                        "0:0 compile: m, line 2: identifier \"b\" is undefined");
    assert_source_fails((ModuleSpec){.source = "__device__ void g(); __global__ void f() { g(); }"},
                        "0:0 compile: module 'm' does not compile: *Unresolved extern function*");
    assert_source_fails((ModuleSpec){.path = write_file("a.cu", "__global__ void f() {\n  return;\n", -1)},
                        "2:9 compile: expected a \"}\"");
    assert_source_fails((ModuleSpec){.path = write_file("b.cu", "#include <vector>\n", -1), .compiler = COMPILER_NVRTC},
                        "1:* compile: cannot open source file \"vector\" | *<cuda/std/...>*");
    assert_source_fails((ModuleSpec){.path = write_file("c.cu", "i\0n\0t", 5)}, "0:0 file: *not UTF-8 text");
    assert_source_fails((ModuleSpec){.path = test_folder()}, "0:0 file: *not a regular file");
    assert_source_fails((ModuleSpec){.path = "absent.cu"}, "0:0 file: cannot read 'absent.cu': No such file*");
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    add_test("/compile/source/parameter-types", test_parameter_types);
    add_test("/compile/source/names", test_names);
    add_test("/compile/source/more-names-later", test_more_names_later);
    add_test("/compile/source/several-modules", test_several_modules);
    add_test("/compile/source/headers", test_headers);
    add_test("/compile/source/own-header-wins", test_own_header_wins);
    add_test("/compile/source/byte-order-marks", test_byte_order_marks);
    add_test("/compile/source/options", test_options);
    add_test("/compile/source/bad-options", test_bad_options);
    add_test("/compile/source/places-in-yaml", test_places_in_yaml);
    add_test("/compile/source/errors-in-files", test_errors_in_files);
    add_test("/compile/source/other-lines-in-yaml", test_other_lines_in_yaml);
    add_test("/compile/source/hints", test_hints);
    add_test("/compile/source/other-errors", test_other_errors);
    return g_test_run();
}
