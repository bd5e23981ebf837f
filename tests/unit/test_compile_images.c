#include "compile_fixture.h"

#include <elf.h>

enum { FATBIN_HEADER_BYTES = 16, ENTRY_HEADER_BYTES = 64, ENTRY_CUBIN = 2, COMPRESSED = 0x8000 };

static const char SOURCE[] =
    "namespace ns { __constant__ float table[7]; static __device__ short inner[3]; }\n"
    "__device__ int unused = 3;\n"
    "template <class T> struct Wide { using type = double; };\n"
    "template <class T, unsigned N> __global__ void scale(const T *, typename Wide<T>::type, int2) {}\n"
    "template __global__ void scale<float, 4>(const float *, double, int2);\n"
    "extern \"C\" __global__ void __launch_bounds__(96) __cluster_dims__(2, 1, 1) plain(float *, char, int4) {}\n"
    "__device__ __noinline__ void relay(cudaGraphExec_t g) { cudaGraphLaunch(g, cudaStreamGraphTailLaunch); }\n"
    "__global__ void launcher() { relay(cudaGetCurrentGraphExec()); }\n"
    "__global__ void setter(cudaGraphConditionalHandle h) { cudaGraphSetConditional(h, 1); }\n";

static GBytes *compile_image(const char *source, const char *option) {
    g_auto(Built) built = build((ModuleSpec){.source = source, .options = WORDS(option)}, NULL);
    assert_diagnostics(built.diags, "");
    const uint8_t *image = module_code(built.module);
    if (image[0] != ELFMAG0)
        return g_bytes_new(image, strlen((const char *)image) + 1);
    Elf64_Ehdr header;
    memcpy(&header, image, sizeof header);
    return g_bytes_new(image, MAX(header.e_phoff + header.e_phnum * sizeof(Elf64_Phdr),
                                  header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr)));
}

static GBytes *wrap_in_fatbin(GBytes *cubin, uint64_t flags) {
    const uint64_t size = g_bytes_get_size(cubin);
    const uint64_t headers[(FATBIN_HEADER_BYTES + ENTRY_HEADER_BYTES) / sizeof(uint64_t)] = {
        0x00100001ba55ed50,
        ENTRY_HEADER_BYTES + size,
        (uint64_t)ENTRY_HEADER_BYTES << 32 | ENTRY_CUBIN,
        size,
        0,
        (uint64_t)90 << 32,
        0,
        flags};
    GByteArray *fatbin = g_byte_array_append(g_byte_array_new(), (const uint8_t *)headers, sizeof headers);
    return g_byte_array_free_to_bytes(g_byte_array_append(fatbin, g_bytes_get_data(cubin, NULL), size));
}

static Built load_bytes(ModuleKind kind, const void *bytes, size_t size) {
    return build((ModuleSpec){.kind = kind, .path = write_file("image", bytes, (gssize)size)}, NULL);
}

static Built load(ModuleKind kind, GBytes *image) {
    return load_bytes(kind, g_bytes_get_data(image, NULL), g_bytes_get_size(image));
}

static void assert_calls(const Built *built, const char *name, bool launches_graphs, bool uses_device_runtime) {
    const KernelInfo *kernel = module_kernel(built->module, name, NULL);
    g_assert_cmpint(kernel->launches_graphs, ==, launches_graphs);
    g_assert_cmpint(kernel->uses_device_runtime, ==, uses_device_runtime);
}

static void assert_contents(ModuleKind kind, GBytes *image) {
    g_auto(Built) built = load(kind, image);
    assert_diagnostics(built.diags, "");
    g_assert_false(module_is_guessing(built.module, "any"));
    assert_kernel(&built, "scale<float,4>", "const f32*:8 ?:8 opaque:8");
    assert_kernel(&built, "_Z6settery", "u64:8");
    assert_kernel(&built, "plain", "?:8 ?:1 ?:16");
    assert_kernel(&built, "relay", "absent");
    const KernelInfo *plain = module_kernel(built.module, "plain", NULL);
    g_assert_cmpuint(plain->most_threads, ==, 96);
    g_assert_cmpmem(plain->required_cluster, sizeof plain->required_cluster, ((uint32_t[]){2, 1, 1}), 12);
    assert_calls(&built, "launcher", true, true);
    assert_calls(&built, "setter", false, true);
    assert_calls(&built, "plain", false, false);
    g_assert_cmpuint(variable_size(&built, "ns::table"), ==, 28);
    g_assert_cmpuint(variable_size(&built, "ns::inner"), ==, 6);
    g_assert_cmpuint(variable_size(&built, "unused"), ==, 4);
    g_assert_null(module_variable(built.module, "table", NULL));
    assert_suggests(&built, SYMBOL_VARIABLE, "table", "ns::table");
}

static void test_cubin(void) {
    for (const char *const *option = WORDS("-lineinfo", "-G", "-rdc=true"); *option; option++) {
        g_autoptr(GBytes) cubin = compile_image(SOURCE, *option);
        assert_contents(MODULE_BINARY, cubin);
    }
}

static void test_ptx(void) {
    g_autoptr(GBytes) ptx = compile_image(SOURCE, "-arch=compute_90");
    assert_contents(MODULE_PTX, ptx);
}

static void test_written_ptx(void) {
    static const char PTX[] = "/* .entry no() {} */ .version 8.0\n.target sm_75\n"
                              ".global .v2 .f32 a[2][3] = {{{1, 2}}}, b;\n"
                              ".entry bare { ret; }\n"
                              ".entry f(.param .u64 .ptr .global .align 16 p, .param .f16x2 h) .reqntid 8, 4 { ret; }";
    g_auto(Built) built = load_bytes(MODULE_PTX, PTX, strlen(PTX));
    assert_kernel(&built, "no", "absent");
    assert_kernel(&built, "bare", "");
    assert_kernel(&built, "f", "?:8 ?:4");
    g_assert_cmpuint(module_kernel(built.module, "f", NULL)->most_threads, ==, 32);
    g_assert_cmpuint(variable_size(&built, "a"), ==, 48);
    g_assert_cmpuint(variable_size(&built, "b"), ==, 8);
    g_assert_cmpstr((const char *)module_code(built.module), ==, PTX);
    g_auto(Built) cut = load_bytes(MODULE_PTX, PTX, strlen(PTX) - 1);
    assert_diagnostics(cut.diags, "0:0 file: *cut short*");
}

static void test_fatbin(void) {
    g_autoptr(GBytes) cubin = compile_image(SOURCE, "-w");
    g_autoptr(GBytes) plain = wrap_in_fatbin(cubin, 0);
    assert_contents(MODULE_BINARY, plain);
    g_autoptr(GBytes) said_to_be_compressed = wrap_in_fatbin(cubin, COMPRESSED);
    g_auto(Built) built = load(MODULE_BINARY, said_to_be_compressed);
    assert_diagnostics(built.diags, "0:0 file: *damaged*");
}

static void test_enormous_name(void) {
    g_autofree char *name = g_strnfill(5000, 'k');
    g_autofree char *source = g_strdup_printf("__global__ void %s(short, double) {}", name);
    g_autofree char *symbol = g_strdup_printf("_Z5000%ssd", name);
    g_autoptr(GBytes) cubin = compile_image(source, "-w");
    g_auto(Built) built = load(MODULE_BINARY, cubin);
    const KernelInfo *kernel = module_kernel(built.module, symbol, NULL);
    g_assert_cmpuint(kernel->parameter_count, ==, 2);
    g_assert_cmpuint(kernel->parameters[0].size, ==, 2);
    g_assert_cmpuint(kernel->parameters[1].size, ==, 8);
}

static void test_wrong_files(void) {
    g_auto(Built) empty = load_bytes(MODULE_BINARY, "", 0);
    assert_diagnostics(empty.diags, "0:0 file: *it is empty");
    g_auto(Built) text = load_bytes(MODULE_BINARY, "text", 4);
    assert_diagnostics(text.diags, "0:0 file: *starts as no cubin, fatbin*");
    g_auto(Built) source = load_bytes(MODULE_PTX, SOURCE, sizeof SOURCE);
    assert_diagnostics(source.diags, "0:0 file: *.version*");
    g_auto(Built) program = build((ModuleSpec){.kind = MODULE_BINARY, .path = "/bin/sh"}, NULL);
    assert_diagnostics(program.diags, "0:0 file: *no code for a GPU*");
}

// A cut must be found. Other damage may pass, and then what was read must be safe to use.
static void test_damage(void) {
    g_autoptr(GBytes) cubin = compile_image(SOURCE, "-w");
    g_autoptr(GBytes) fatbin = wrap_in_fatbin(cubin, 0);
    g_autoptr(GBytes) ptx = compile_image(SOURCE, "-arch=compute_90");
    GBytes *const images[] = {ptx, cubin, fatbin};
    for (size_t i = 0; i < G_N_ELEMENTS(images); i++) {
        const ModuleKind kind = i ? MODULE_BINARY : MODULE_PTX;
        const size_t size = g_bytes_get_size(images[i]);
        for (size_t at = 4; at < size; at += at < 100 ? 1 : 29) {
            g_autofree uint8_t *bytes = g_memdup2(g_bytes_get_data(images[i], NULL), size);
            g_auto(Built) cut = load_bytes(kind, bytes, at);
            if (kind != MODULE_PTX)
                assert_diagnostics(cut.diags, "0:0 file: *cut short*");
            bytes[at] ^= 0xff;
            g_auto(Built) damaged = load_bytes(kind, bytes, size);
            g_assert_cmpuint(diag_count(damaged.diags), ==, module_failed(damaged.module));
            assert_kernel(&damaged, "scale<int, 4>", "absent");
        }
    }
}

static void test_demangle(void) {
    static const char *const CASES[][2] = {
        {"_ZN3ops5scaleIfEEvPT_", "ops::scale<float>"}, {"_ZN2ns1vE", "ns::v"}, {"f", "f"}, {"_Zwrong", "_Zwrong"}};
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autofree char *name = demangle(CASES[i][0]);
        g_assert_cmpstr(name, ==, CASES[i][1]);
    }
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    add_test("/compile/images/cubin", test_cubin);
    add_test("/compile/images/ptx", test_ptx);
    add_test("/compile/images/written-ptx", test_written_ptx);
    add_test("/compile/images/fatbin", test_fatbin);
    add_test("/compile/images/enormous-name", test_enormous_name);
    add_test("/compile/images/wrong-files", test_wrong_files);
    add_test("/compile/images/damage", test_damage);
    add_test("/compile/images/demangle", test_demangle);
    return g_test_run();
}
