// The entries of the debugging information that a compiler puts in PTX under -G, as far as types need them.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef enum {
    DW_TAG_array_type = 0x01,
    DW_TAG_class_type = 0x02,
    DW_TAG_enumeration_type = 0x04,
    DW_TAG_formal_parameter = 0x05,
    DW_TAG_member = 0x0d,
    DW_TAG_pointer_type = 0x0f,
    DW_TAG_reference_type = 0x10,
    DW_TAG_structure_type = 0x13,
    DW_TAG_typedef = 0x16,
    DW_TAG_union_type = 0x17,
    DW_TAG_inheritance = 0x1c,
    DW_TAG_const_type = 0x26,
    DW_TAG_subprogram = 0x2e,
    DW_TAG_volatile_type = 0x35,
    DW_TAG_restrict_type = 0x37,
} DwarfTag;

typedef struct DwarfEntry DwarfEntry;
struct DwarfEntry {
    uint32_t tag;
    const char *name;
    const char *symbol;
    uint64_t type; // the position of another entry; 0 for void
    uint64_t size;
    uint64_t count;  // of a subrange
    uint64_t offset; // of a member
    bool has_offset; // a static member has none
    bool is_bit_field;
    const DwarfEntry *first_child;
    const DwarfEntry *next;
};

typedef struct {
    GByteArray *info;      // which the names lie in
    GHashTable *entries;   // by position
    GHashTable *functions; // by symbol
} Dwarf;

// What cannot be read is left out.
Dwarf *dwarf_read(const char *ptx);
void dwarf_free(Dwarf *dwarf);

static inline const DwarfEntry *dwarf_type_of(const Dwarf *dwarf, const DwarfEntry *entry) {
    return g_hash_table_lookup(dwarf->entries, GSIZE_TO_POINTER(entry->type));
}
