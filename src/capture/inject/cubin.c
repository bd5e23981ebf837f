// Lists the symbols of a cubin, within the program that is captured.
#include "cubin.h"

#include "base/elf_file.h"

#include <string.h>

enum { SYMBOL_IS_KERNEL = 0x10, SYMBOL_TYPE_CUDA_OBJECT = 13 };

static bool holds_code(const ElfSymbols *symbols, const Elf64_Sym *variable) {
    for (size_t i = 0; i < symbols->file->section_count; i++) {
        const Elf64_Shdr table = elf_section(symbols->file, i);
        if ((table.sh_type != SHT_REL && table.sh_type != SHT_RELA) || table.sh_info != variable->st_shndx)
            continue;
        const size_t step = table.sh_type == SHT_REL ? sizeof(Elf64_Rel) : sizeof(Elf64_Rela);
        for (size_t at = 0; at + step <= table.sh_size; at += step) {
            Elf64_Rel relocation;
            memcpy(&relocation, symbols->file->bytes + table.sh_offset + at, sizeof relocation);
            if (relocation.r_offset - variable->st_value < variable->st_size &&
                ELF64_ST_TYPE(elf_symbol(symbols, ELF64_R_SYM(relocation.r_info)).st_info) == STT_FUNC)
                return true;
        }
    }
    return false;
}

static bool is_variable(const Elf64_Sym *symbol, const char *section) {
    const int type = ELF64_ST_TYPE(symbol->st_info);
    return (type == STT_OBJECT || type == SYMBOL_TYPE_CUDA_OBJECT) && symbol->st_size &&
           (!strcmp(section, ".nv.global") || !strcmp(section, ".nv.global.init") || !strcmp(section, ".nv.constant3"));
}

// The compiler's constants, such as the text of a printf, and the tables of the runtime for kernels that launch
// kernels.
static bool is_toolkits_own(const char *name) {
    static const char *const PREFIXES[] = {"$", "__cudart_", "cudartError", "__CNPRT_"};
    for (size_t i = 0; i < LENGTH(PREFIXES); i++)
        if (strncmp(name, PREFIXES[i], strlen(PREFIXES[i])) == 0)
            return true;
    return strstr(name, "_cuda_device_runtime_");
}

static Blob list_symbols(const Blob *cubin, bool wants_kernels) {
    Blob list = {0};
    ElfFile file;
    if (elf_open(&file, cubin->bytes, cubin->size))
        return list;
    const ElfSymbols symbols = elf_symbols(&file, SHT_SYMTAB);
    for (size_t i = 0; i < symbols.count; i++) {
        const Elf64_Sym symbol = elf_symbol(&symbols, i);
        const Elf64_Shdr section = elf_section(&file, symbol.st_shndx);
        const char *section_name = elf_section_name(&file, &section);
        const bool is_kernel = ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_other & SYMBOL_IS_KERNEL;
        if (section.sh_type == SHT_NULL || !(wants_kernels ? is_kernel : is_variable(&symbol, section_name)))
            continue;
        const bool is_zero = section.sh_type == SHT_NOBITS || !strcmp(section_name, ".nv.global");
        const CubinSymbol found = {elf_symbol_name(&symbols, &symbol),
                                   is_zero ? NULL : elf_symbol_bytes(&file, &symbol), symbol.st_size,
                                   !wants_kernels && holds_code(&symbols, &symbol)};
        if ((found.contents || is_zero) && (wants_kernels || !is_toolkits_own(found.name)))
            blob_add(&list, &found, sizeof found);
    }
    return list;
}

Blob cubin_kernels(const Blob *cubin) {
    return list_symbols(cubin, true);
}

Blob cubin_variables(const Blob *cubin) {
    return list_symbols(cubin, false);
}
