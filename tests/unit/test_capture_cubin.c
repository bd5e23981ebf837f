// The capture library reads cubins inside other people's programs, so no damage to one may make it read out of bounds.
#include "../../src/capture/inject/cubin.h"
#include "compile_fixture.h"

#include <elf.h>

static GBytes *compile_cubin(void) {
    g_auto(Built) built = build((ModuleSpec){.kind = MODULE_CUDA,
                                             .source = "__device__ int zero, seven = 7;\n"
                                                       "extern \"C\" __global__ void k() { zero = seven; }"},
                                WORDS("k"));
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)module_code(built.module);
    return g_bytes_new(header, MAX(header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr),
                                   header->e_phoff + header->e_phnum * sizeof(Elf64_Phdr)));
}

// Returns how many symbols it has, once they are known to lie within it.
static size_t count_symbols(const Blob *cubin) {
    Blob lists[] = {cubin_kernels(cubin), cubin_variables(cubin)};
    size_t count = 0;
    for (Blob *list = lists; list < lists + G_N_ELEMENTS(lists); list++) {
        BLOB_EACH(list, const CubinSymbol, symbol) {
            const size_t offset = symbol->contents ? (size_t)(symbol->contents - cubin->bytes) : 0;
            g_assert_true(!symbol->contents || (offset <= cubin->size && symbol->size <= cubin->size - offset));
            g_assert_cmpuint(strlen(symbol->name), <, cubin->size);
            count++;
        }
        blob_free(list);
    }
    return count;
}

static void test_damage(void) {
    g_autoptr(GBytes) sound = compile_cubin();
    const size_t size = g_bytes_get_size(sound);
    g_autofree uint8_t *bytes = g_memdup2(g_bytes_get_data(sound, NULL), size);
    // The compiler may add variables of its own.
    g_assert_cmpuint(count_symbols(&(Blob){bytes, size}), >=, 3);
    for (size_t length = 1; length < size; length++) {
        g_autofree uint8_t *start = g_memdup2(bytes, length);
        g_assert_cmpuint(count_symbols(&(Blob){start, length}), ==, 0);
    }
    for (size_t at = 0; at < size; at++) {
        bytes[at] ^= 0xf0;
        count_symbols(&(Blob){bytes, size});
        bytes[at] ^= 0xf0;
    }
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    add_test("/capture/cubin/damage", test_damage);
    return g_test_run();
}
