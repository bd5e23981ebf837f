// Reads a cubin: an ELF file whose .nv.info sections describe each kernel.
#include "base/elf_file.h"
#include "inventory.h"

#include <string.h>

enum { SHT_CUDA_INFO = 0x70000000, SHT_CUDA_CALLGRAPH = 0x70000001, STT_CUDA_OBJECT = 13, STO_CUDA_ENTRY = 0x10 };
enum { STO_CUDA_MEMORY_SPACE = 0xe0, STO_CUDA_SHARED = 0x40 };
// From this version of the format on, the target is in the second byte of the flags, and not in the first.
enum { ABI_OF_CUDA_13 = 8 };

// An attribute is a format, a tag and 16 bits, which in this format count the bytes that follow.
enum { FORMAT_SIZED = 4, ATTRIBUTE_HEADER_BYTES = 4 };

enum {
    TAG_MOST_THREADS = 0x05,
    TAG_EXTERNALS = 0x0f,
    TAG_REQUIRED_THREADS = 0x10,
    TAG_PARAMETER = 0x17,
    TAG_CLUSTER = 0x3d,
    TAG_LARGE_PARAMETER = 0x45,
};

typedef struct {
    Inventory *inventory;
    ElfFile file;
    ElfSymbols symbols;
    Routine **by_symbol;
    Routine **by_section; // whose code each section holds
} Cubin;

static uint32_t word_at(const uint8_t *bytes, size_t index) {
    uint32_t word;
    memcpy(&word, bytes + index * sizeof word, sizeof word);
    return word;
}

static Routine *routine_at(const Cubin *cubin, size_t symbol_index) {
    return symbol_index < cubin->symbols.count ? cubin->by_symbol[symbol_index] : NULL;
}

static Routine *routine_in(const Cubin *cubin, size_t section_index) {
    return section_index < cubin->file.section_count ? cubin->by_section[section_index] : NULL;
}

static Routine *routine_of_section(const Cubin *cubin, const Elf64_Shdr *section, const char *prefix) {
    const char *name = elf_section_name(&cubin->file, section);
    return g_str_has_prefix(name, prefix) ? g_hash_table_lookup(cubin->inventory->routines, name + strlen(prefix))
                                          : NULL;
}

static bool is_variable(const Cubin *cubin, const Elf64_Sym *symbol) {
    const int type = ELF64_ST_TYPE(symbol->st_info);
    const Elf64_Shdr section = elf_section(&cubin->file, symbol->st_shndx);
    const char *name = elf_section_name(&cubin->file, &section);
    return (type == STT_OBJECT || type == STT_CUDA_OBJECT) &&
           (g_str_has_prefix(name, ".nv.global") || strcmp(name, ".nv.constant3") == 0);
}

// Dynamic shared memory is undefined too, and a weak symbol may stay so.
static Linkage linkage_of(const Elf64_Sym *symbol) {
    const int binding = ELF64_ST_BIND(symbol->st_info);
    if (binding == STB_LOCAL || (symbol->st_other & STO_CUDA_MEMORY_SPACE) == STO_CUDA_SHARED)
        return LINKAGE_LOCAL;
    if (symbol->st_shndx == SHN_UNDEF)
        return binding == STB_WEAK ? LINKAGE_LOCAL : LINKAGE_IMPORTED;
    return binding == STB_WEAK ? LINKAGE_WEAK : LINKAGE_EXPORTED;
}

// From sm_90 on, the low 12 bits of each instruction of 16 bytes are its opcode. A kernel without this one may still
// call a function that waits.
static bool has_grid_wait(const uint8_t *code, size_t size) {
    enum { INSTRUCTION_BYTES = 16, OPCODE_OF_GRID_WAIT = 0x82e };
    for (size_t at = 0; at + INSTRUCTION_BYTES <= size; at += INSTRUCTION_BYTES)
        if ((word_at(code + at, 0) & 0xfff) == OPCODE_OF_GRID_WAIT)
            return true;
    return false;
}

static void read_symbols(Cubin *cubin) {
    for (size_t i = 0; i < cubin->symbols.count; i++) {
        const Elf64_Sym symbol = elf_symbol(&cubin->symbols, i);
        const char *name = elf_symbol_name(&cubin->symbols, &symbol);
        if (cubin->file.header.e_type == ET_REL)
            inventory_set_linkage(cubin->inventory, name, linkage_of(&symbol));
        if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC) {
            Routine *routine = cubin->by_symbol[i] = inventory_routine(cubin->inventory, name);
            routine->is_defined |= symbol.st_shndx != SHN_UNDEF;
            routine->is_kernel |= routine->is_defined && (symbol.st_other & STO_CUDA_ENTRY);
        } else if (is_variable(cubin, &symbol)) {
            const Elf64_Shdr section = elf_section(&cubin->file, symbol.st_shndx);
            inventory_add_variable(cubin->inventory, name, symbol.st_size,
                                   g_str_has_prefix(elf_section_name(&cubin->file, &section), ".nv.constant"));
        }
    }
    for (size_t i = 0; i < cubin->file.section_count; i++) {
        const Elf64_Shdr section = elf_section(&cubin->file, i);
        Routine *routine = cubin->by_section[i] = routine_of_section(cubin, &section, ".text.");
        if (routine && section.sh_type == SHT_PROGBITS) {
            const char *code = (const char *)cubin->file.bytes + section.sh_offset;
            routine->body = (Token){code, code, code + section.sh_size};
            if (cubin->inventory->arch.number >= 90 && has_grid_wait((const uint8_t *)code, section.sh_size))
                routine->info.grid_wait = GRID_WAIT_CALLED;
        }
    }
}

static void read_parameter(GArray *sizes, uint8_t tag, const uint8_t *value) {
    const uint32_t ordinal = word_at(value, 1) & 0xffff;
    if (ordinal >= sizes->len)
        g_array_set_size(sizes, ordinal + 1);
    g_array_index(sizes, uint32_t, ordinal) =
        tag == TAG_PARAMETER ? word_at(value, 2) >> 18 : word_at(value, 2) & 0xffff;
}

static void read_attribute(Cubin *cubin, Routine *routine, GArray *sizes, const uint8_t *attribute, size_t words) {
    const uint8_t tag = attribute[1];
    const uint8_t *value = attribute + ATTRIBUTE_HEADER_BYTES;
    for (size_t i = 0; tag == TAG_EXTERNALS && i < words; i++)
        inventory_add_call(cubin->inventory, routine, routine_at(cubin, word_at(value, i)));
    if (words < 3)
        return;
    if (tag == TAG_PARAMETER || tag == TAG_LARGE_PARAMETER)
        read_parameter(sizes, tag, value);
    else if (tag == TAG_CLUSTER)
        memcpy(routine->info.required_cluster, value, sizeof routine->info.required_cluster);
    else if (tag == TAG_MOST_THREADS || tag == TAG_REQUIRED_THREADS)
        routine->info.most_threads = word_at(value, 0) * word_at(value, 1) * word_at(value, 2);
}

static bool read_attributes(Cubin *cubin, const Elf64_Shdr *section) {
    Routine *routine = routine_of_section(cubin, section, ".nv.info.");
    if (!routine)
        return true;
    g_autoptr(GArray) sizes = g_array_new(false, true, sizeof(uint32_t));
    for (size_t at = 0; at + ATTRIBUTE_HEADER_BYTES <= section->sh_size;) {
        const uint8_t *attribute = cubin->file.bytes + section->sh_offset + at;
        const size_t length = attribute[0] == FORMAT_SIZED ? word_at(attribute, 0) >> 16 : 0;
        at += ATTRIBUTE_HEADER_BYTES + length;
        if (at > section->sh_size)
            return false;
        read_attribute(cubin, routine, sizes, attribute, length / sizeof(uint32_t));
    }
    inventory_set_parameters(cubin->inventory, routine, sizes);
    return true;
}

// Pairs of symbols, in parts that each start with 0 and a negative number. Direct calls are part -1.
static void read_call_graph(Cubin *cubin, const Elf64_Shdr *section) {
    const uint8_t *pairs = cubin->file.bytes + section->sh_offset;
    for (size_t i = 0; i + 1 < section->sh_size / sizeof(uint32_t); i += 2) {
        const uint32_t caller = word_at(pairs, i);
        const uint32_t callee = word_at(pairs, i + 1);
        if (!caller && callee != UINT32_MAX)
            return;
        inventory_add_call(cubin->inventory, routine_at(cubin, caller), routine_at(cubin, callee));
    }
}

static void read_relocations(Cubin *cubin, const Elf64_Shdr *section) {
    const size_t step = section->sh_type == SHT_RELA ? sizeof(Elf64_Rela) : sizeof(Elf64_Rel);
    for (size_t at = 0; at + step <= section->sh_size; at += step) {
        Elf64_Rel relocation;
        memcpy(&relocation, cubin->file.bytes + section->sh_offset + at, sizeof relocation);
        inventory_add_call(cubin->inventory, routine_in(cubin, section->sh_info),
                           routine_at(cubin, ELF64_R_SYM(relocation.r_info)));
    }
}

const char *cubin_read(Inventory *inventory, const uint8_t *bytes, size_t size) {
    Cubin cubin = {inventory};
    const char *problem = elf_open(&cubin.file, bytes, size);
    if (problem)
        return problem;
    if (cubin.file.header.e_machine != EM_CUDA)
        return "it holds code for a CPU, not for a GPU";
    cubin.symbols = elf_symbols(&cubin.file, SHT_SYMTAB);
    if (!cubin.symbols.count)
        return "it has no table of symbols";
    const Elf64_Ehdr *header = &cubin.file.header;
    inventory->arch.number = header->e_flags >> (header->e_ident[EI_ABIVERSION] >= ABI_OF_CUDA_13 ? 8 : 0) & 0xff;
    inventory->image.needs_linking |= header->e_type == ET_REL;
    cubin.by_symbol = ARENA_NEW(inventory->arena, Routine *, cubin.symbols.count);
    cubin.by_section = ARENA_NEW(inventory->arena, Routine *, cubin.file.section_count);
    read_symbols(&cubin);
    for (size_t i = 0; i < cubin.file.section_count; i++) {
        const Elf64_Shdr section = elf_section(&cubin.file, i);
        if (section.sh_type == SHT_CUDA_INFO && !read_attributes(&cubin, &section))
            return "it is damaged: a kernel's attributes run past their section";
        if (section.sh_type == SHT_CUDA_CALLGRAPH)
            read_call_graph(&cubin, &section);
        else if (section.sh_type == SHT_REL || section.sh_type == SHT_RELA)
            read_relocations(&cubin, &section);
    }
    return NULL;
}
