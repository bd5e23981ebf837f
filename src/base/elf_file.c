// Checks the tables of an ELF file against its size, and reads sections and symbols.
#include "base/elf_file.h"

#include <string.h>

// CUDA has section types of its own for memory that takes no room in the file.
enum { SHT_CUDA_GLOBAL = 0x70000007, SHT_CUDA_LOCAL = 0x70000009, SHT_CUDA_SHARED = 0x7000000a };
enum { SHT_CUDA_RESERVED_SHARED = 0x70000015 };

static bool holds(const ElfFile *file, uint64_t offset, uint64_t count, uint64_t item_size) {
    return offset <= file->size && count <= (file->size - offset) / item_size;
}

static bool takes_room(const Elf64_Shdr *section) {
    const uint32_t type = section->sh_type;
    return type != SHT_NULL && type != SHT_NOBITS && type != SHT_CUDA_GLOBAL && type != SHT_CUDA_LOCAL &&
           type != SHT_CUDA_SHARED && type != SHT_CUDA_RESERVED_SHARED;
}

static const char *check_segments(const ElfFile *file) {
    const Elf64_Ehdr *header = &file->header;
    if (header->e_phnum && !holds(file, header->e_phoff, header->e_phnum, sizeof(Elf64_Phdr)))
        return "it is cut short: its program headers lie past the end";
    for (size_t i = 0; i < header->e_phnum; i++) {
        Elf64_Phdr segment;
        memcpy(&segment, file->bytes + header->e_phoff + i * sizeof segment, sizeof segment);
        if (!holds(file, segment.p_offset, segment.p_filesz, 1))
            return "it is cut short: a segment lies past the end";
    }
    return NULL;
}

static const char *check_sections(ElfFile *file) {
    const Elf64_Ehdr *header = &file->header;
    if (!header->e_shoff || header->e_shentsize != sizeof(Elf64_Shdr))
        return "it has no table of sections";
    // A count too large for the header is kept in section 0.
    file->section_count = holds(file, header->e_shoff, 1, sizeof(Elf64_Shdr));
    file->section_count = header->e_shnum ? header->e_shnum : elf_section(file, 0).sh_size;
    if (!file->section_count)
        return "it has no sections";
    if (!holds(file, header->e_shoff, file->section_count, sizeof(Elf64_Shdr)))
        return "it is cut short: its table of sections lies past the end";
    for (size_t i = 0; i < file->section_count; i++) {
        const Elf64_Shdr section = elf_section(file, i);
        if (takes_room(&section) && !holds(file, section.sh_offset, section.sh_size, 1))
            return "it is cut short: a section lies past the end";
        if (section.sh_type == SHT_STRTAB && section.sh_size && file->bytes[section.sh_offset + section.sh_size - 1])
            return "it is damaged: a table of names has no end";
    }
    return NULL;
}

bool elf_has_magic(const uint8_t *bytes, size_t size) {
    return size >= SELFMAG && memcmp(bytes, ELFMAG, SELFMAG) == 0;
}

const char *elf_open(ElfFile *file, const uint8_t *bytes, size_t size) {
    *file = (ElfFile){.bytes = bytes, .size = size};
    if (!elf_has_magic(bytes, size))
        return "it is no ELF file";
    if (size < sizeof file->header)
        return "it is cut short within its header";
    memcpy(&file->header, bytes, sizeof file->header);
    if (bytes[EI_CLASS] != ELFCLASS64 || bytes[EI_DATA] != ELFDATA2LSB)
        return "it is not for a 64-bit little-endian machine";
    const char *problem = check_sections(file);
    return problem ? problem : check_segments(file);
}

Elf64_Shdr elf_section(const ElfFile *file, size_t index) {
    Elf64_Shdr section = {0};
    if (index < file->section_count)
        memcpy(&section, file->bytes + file->header.e_shoff + index * sizeof section, sizeof section);
    return section;
}

static const char *string_at(const ElfFile *file, size_t table_index, uint32_t offset) {
    const Elf64_Shdr table = elf_section(file, table_index);
    return table.sh_type == SHT_STRTAB && offset < table.sh_size ? (const char *)file->bytes + table.sh_offset + offset
                                                                 : "";
}

const char *elf_section_name(const ElfFile *file, const Elf64_Shdr *section) {
    const size_t names = file->header.e_shstrndx;
    return string_at(file, names == SHN_XINDEX ? elf_section(file, 0).sh_link : names, section->sh_name);
}

ElfSymbols elf_symbols(const ElfFile *file, uint32_t type) {
    for (size_t i = 0; i < file->section_count; i++) {
        const Elf64_Shdr section = elf_section(file, i);
        if (section.sh_type == type)
            return (ElfSymbols){file, section, section.sh_size / sizeof(Elf64_Sym)};
    }
    return (ElfSymbols){file};
}

Elf64_Sym elf_symbol(const ElfSymbols *symbols, size_t index) {
    Elf64_Sym symbol = {0};
    if (index < symbols->count)
        memcpy(&symbol, symbols->file->bytes + symbols->table.sh_offset + index * sizeof symbol, sizeof symbol);
    return symbol;
}

const uint8_t *elf_symbol_bytes(const ElfFile *file, const Elf64_Sym *symbol) {
    const Elf64_Shdr section = elf_section(file, symbol->st_shndx);
    const bool fits = symbol->st_value <= section.sh_size && symbol->st_size <= section.sh_size - symbol->st_value;
    return takes_room(&section) && fits ? file->bytes + section.sh_offset + symbol->st_value : NULL;
}

const char *elf_symbol_name(const ElfSymbols *symbols, const Elf64_Sym *symbol) {
    return string_at(symbols->file, symbols->table.sh_link, symbol->st_name);
}
