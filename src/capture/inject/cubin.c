#include "cubin.h"

#include <elf.h>
#include <string.h>

enum { SYMBOL_IS_KERNEL = 0x10, SYMBOL_TYPE_CUDA_OBJECT = 13 };

typedef struct {
    const uint8_t *bytes;
    const Elf64_Shdr *sections;
    size_t section_count;
    const char *section_names;
    const Elf64_Sym *symbols;
    size_t symbol_count;
    const char *symbol_names;
} Cubin;

static Cubin cubin_read(const uint8_t *bytes) {
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)bytes;
    Cubin cubin = {.bytes = bytes};
    if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
        return cubin;
    cubin.sections = (const Elf64_Shdr *)(bytes + header->e_shoff);
    cubin.section_count = header->e_shnum ? header->e_shnum : cubin.sections[0].sh_size;
    cubin.section_names = (const char *)bytes + cubin.sections[header->e_shstrndx].sh_offset;
    for (size_t i = 0; i < cubin.section_count; i++) {
        const Elf64_Shdr *section = &cubin.sections[i];
        if (section->sh_type != SHT_SYMTAB)
            continue;
        cubin.symbols = (const Elf64_Sym *)(bytes + section->sh_offset);
        cubin.symbol_count = section->sh_size / sizeof(Elf64_Sym);
        cubin.symbol_names = (const char *)bytes + cubin.sections[section->sh_link].sh_offset;
    }
    return cubin;
}

static bool is_defined(const Cubin *cubin, const Elf64_Sym *symbol) {
    return symbol->st_shndx != SHN_UNDEF && symbol->st_shndx < cubin->section_count;
}

static CubinSymbol describe(const Cubin *cubin, const Elf64_Sym *symbol) {
    const Elf64_Shdr *section = &cubin->sections[symbol->st_shndx];
    const bool is_zero =
        section->sh_type == SHT_NOBITS || !strcmp(cubin->section_names + section->sh_name, ".nv.global");
    return (CubinSymbol){.name = cubin->symbol_names + symbol->st_name,
                         .contents = is_zero ? NULL : cubin->bytes + section->sh_offset + symbol->st_value,
                         .size = symbol->st_size};
}

Blob cubin_kernels(const uint8_t *bytes) {
    const Cubin cubin = cubin_read(bytes);
    Blob kernels = {0};
    for (size_t i = 0; i < cubin.symbol_count; i++) {
        const Elf64_Sym *symbol = &cubin.symbols[i];
        if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || !(symbol->st_other & SYMBOL_IS_KERNEL) ||
            !is_defined(&cubin, symbol))
            continue;
        const CubinSymbol kernel = describe(&cubin, symbol);
        blob_add(&kernels, &kernel, sizeof kernel);
    }
    return kernels;
}

static bool holds_code(const Cubin *cubin, const Elf64_Sym *variable) {
    for (size_t i = 0; i < cubin->section_count; i++) {
        const Elf64_Shdr *table = &cubin->sections[i];
        if ((table->sh_type != SHT_REL && table->sh_type != SHT_RELA) || table->sh_info != variable->st_shndx)
            continue;
        const size_t step = table->sh_type == SHT_REL ? sizeof(Elf64_Rel) : sizeof(Elf64_Rela);
        for (size_t at = 0; at + step <= table->sh_size; at += step) {
            const Elf64_Rel *relocation = (const Elf64_Rel *)(cubin->bytes + table->sh_offset + at);
            if (relocation->r_offset - variable->st_value < variable->st_size &&
                ELF64_ST_TYPE(cubin->symbols[ELF64_R_SYM(relocation->r_info)].st_info) == STT_FUNC)
                return true;
        }
    }
    return false;
}

static bool is_variable(const Cubin *cubin, const Elf64_Sym *symbol) {
    const int type = ELF64_ST_TYPE(symbol->st_info);
    if ((type != STT_OBJECT && type != SYMBOL_TYPE_CUDA_OBJECT) || !symbol->st_size || !is_defined(cubin, symbol))
        return false;
    const char *section = cubin->section_names + cubin->sections[symbol->st_shndx].sh_name;
    return !strcmp(section, ".nv.global") || !strcmp(section, ".nv.global.init") || !strcmp(section, ".nv.constant3");
}

Blob cubin_variables(const uint8_t *bytes) {
    const Cubin cubin = cubin_read(bytes);
    Blob variables = {0};
    for (size_t i = 0; i < cubin.symbol_count; i++) {
        if (!is_variable(&cubin, &cubin.symbols[i]))
            continue;
        CubinSymbol variable = describe(&cubin, &cubin.symbols[i]);
        variable.holds_code = holds_code(&cubin, &cubin.symbols[i]);
        blob_add(&variables, &variable, sizeof variable);
    }
    return variables;
}
