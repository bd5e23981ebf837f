// Reads 64-bit ELF files in memory, with every table checked against the size. The capture library uses it too, so it
// needs nothing but libc.
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct {
    const uint8_t *bytes;
    size_t size;
    Elf64_Ehdr header;
    size_t section_count;
} ElfFile;

typedef struct {
    const ElfFile *file;
    Elf64_Shdr table;
    size_t count;
} ElfSymbols;

bool elf_has_magic(const uint8_t *bytes, size_t size);
// Returns NULL, or what is wrong with the file.
const char *elf_open(ElfFile *file, const uint8_t *bytes, size_t size);

// An index out of range gives zeros, and a name out of range "".
Elf64_Shdr elf_section(const ElfFile *file, size_t index);
const char *elf_section_name(const ElfFile *file, const Elf64_Shdr *section);
// `type` is SHT_SYMTAB or SHT_DYNSYM. The count is 0 if there is no such table.
ElfSymbols elf_symbols(const ElfFile *file, uint32_t type);
Elf64_Sym elf_symbol(const ElfSymbols *symbols, size_t index);
// The bytes of a symbol in an object file, or NULL unless they all lie in the file and in their section.
const uint8_t *elf_symbol_bytes(const ElfFile *file, const Elf64_Sym *symbol);
const char *elf_symbol_name(const ElfSymbols *symbols, const Elf64_Sym *symbol);
