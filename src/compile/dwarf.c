// Reads DWARF from the text of PTX, which no library does. There is one compilation unit, with its strings in place.
#include "dwarf.h"

#include <string.h>

enum { UNIT_HEADER_BYTES = 11, DW_OP_plus_uconst = 0x23 };

enum {
    DW_AT_name = 0x03,
    DW_AT_byte_size = 0x0b,
    DW_AT_bit_size = 0x0d,
    DW_AT_upper_bound = 0x2f,
    DW_AT_count = 0x37,
    DW_AT_data_member_location = 0x38,
    DW_AT_type = 0x49,
    DW_AT_linkage_name = 0x6e,
    DW_AT_MIPS_linkage_name = 0x2007,
};

// How each DW_FORM is stored: a number of some bytes or in LEB128, perhaps with a block of that length after it.
enum { FORM_UNKNOWN = 0, FORM_LEB128 = 0x10, FORM_TEXT = 0x20, FORM_NOTHING = 0x40, FORM_BLOCK = 0x80 };
// clang-format off
static const uint8_t FORMS[] = {
    [0x01] = 8, [0x03] = FORM_BLOCK | 2, [0x04] = FORM_BLOCK | 4, [0x05] = 2, [0x06] = 4, [0x07] = 8,
    [0x08] = FORM_TEXT, [0x09] = FORM_BLOCK | FORM_LEB128, [0x0a] = FORM_BLOCK | 1, [0x0b] = 1, [0x0c] = 1,
    [0x0d] = FORM_LEB128, [0x0e] = 4, [0x0f] = FORM_LEB128, [0x10] = 4, [0x11] = 1, [0x12] = 2, [0x13] = 4, [0x14] = 8,
    [0x15] = FORM_LEB128, [0x17] = 4, [0x18] = FORM_BLOCK | FORM_LEB128, [0x19] = FORM_NOTHING,
};
// clang-format on

// Past its end it gives zeros.
typedef struct {
    const uint8_t *at;
    const uint8_t *end;
} ByteCursor;

typedef struct {
    uint64_t number;
    const char *text;
    ByteCursor block;
} DwarfValue;

// Each line is such as `.b8 1, 2` or `.b32 label`, and a label is taken for 0.
static GByteArray *read_section(const char *ptx, const char *name) {
    GByteArray *bytes = g_byte_array_new();
    g_autofree char *heading = g_strconcat(".section\t", name, NULL);
    const char *at = strstr(ptx, heading);
    for (at = at ? strchr(at, '{') : NULL; at && *at && *at != '}'; at += strspn(at, " \t\r\n")) {
        const char *end = at + strcspn(at, "\n");
        char *item = NULL;
        const uint64_t bits = strncmp(at, ".b", 2) == 0 ? g_ascii_strtoull(at + 2, &item, 10) : 0;
        for (; bits && item; item = memchr(item, ',', (size_t)(end - item))) {
            const uint64_t value = GUINT64_TO_LE(g_ascii_strtoull(++item, NULL, 0));
            g_byte_array_append(bytes, (const uint8_t *)&value, MIN(bits / 8, sizeof value));
        }
        at = end;
    }
    return g_byte_array_append(bytes, (const uint8_t *)"", 1);
}

static uint64_t read_fixed(ByteCursor *cursor, uint32_t size) {
    uint64_t value = 0;
    for (uint32_t i = 0; i < size && cursor->at < cursor->end; i++)
        value |= (uint64_t)*cursor->at++ << 8 * i;
    return value;
}

static uint64_t read_leb128(ByteCursor *cursor) {
    uint64_t value = 0;
    for (uint32_t shift = 0;; shift += 7) {
        const uint64_t byte = read_fixed(cursor, 1);
        value |= shift < 64 ? (byte & 0x7f) << shift : 0;
        if (byte < 0x80)
            return value;
    }
}

// By code, where the abbreviation's tag is.
static GHashTable *index_abbreviations(const GByteArray *table) {
    GHashTable *places = g_hash_table_new(NULL, NULL);
    ByteCursor cursor = {table->data, table->data + table->len};
    for (uint64_t code; (code = read_leb128(&cursor));) {
        g_hash_table_insert(places, GSIZE_TO_POINTER(code), (gpointer)cursor.at);
        read_leb128(&cursor);
        read_fixed(&cursor, 1);
        while (read_leb128(&cursor))
            read_leb128(&cursor);
        read_leb128(&cursor);
    }
    return places;
}

static DwarfValue read_value(ByteCursor *cursor, uint8_t form) {
    DwarfValue value = {form & FORM_LEB128 ? read_leb128(cursor) : read_fixed(cursor, form & 0xf)};
    if (form == FORM_TEXT && cursor->at < cursor->end) {
        value.text = (const char *)cursor->at;
        cursor->at += strlen(value.text) + 1;
    } else if (form & FORM_BLOCK) {
        value.block = (ByteCursor){cursor->at, cursor->at + MIN(value.number, (uint64_t)(cursor->end - cursor->at))};
        cursor->at = value.block.end;
    }
    return value;
}

static void set_attribute(DwarfEntry *entry, uint64_t attribute, DwarfValue value) {
    switch (attribute) {
    case DW_AT_name:
        entry->name = value.text;
        break;
    case DW_AT_linkage_name:
    case DW_AT_MIPS_linkage_name:
        entry->symbol = value.text;
        break;
    case DW_AT_type:
        entry->type = value.number;
        break;
    case DW_AT_byte_size:
        entry->size = value.number;
        break;
    case DW_AT_bit_size:
        entry->is_bit_field = true;
        break;
    case DW_AT_count:
    case DW_AT_upper_bound:
        entry->count = value.number + (attribute == DW_AT_upper_bound);
        break;
    case DW_AT_data_member_location:
        entry->has_offset = !value.block.at || read_fixed(&value.block, 1) == DW_OP_plus_uconst;
        entry->offset = value.block.at ? read_leb128(&value.block) : value.number;
        break;
    default:
        break;
    }
}

static bool read_attributes(DwarfEntry *entry, ByteCursor *cursor, ByteCursor *abbreviation) {
    for (uint64_t attribute; (attribute = read_leb128(abbreviation));) {
        const uint64_t form = read_leb128(abbreviation);
        if (form >= G_N_ELEMENTS(FORMS) || FORMS[form] == FORM_UNKNOWN)
            return false;
        set_attribute(entry, attribute, read_value(cursor, FORMS[form]));
    }
    return true;
}

Dwarf *dwarf_read(const char *ptx) {
    Dwarf *dwarf = g_new(Dwarf, 1);
    *dwarf = (Dwarf){read_section(ptx, ".debug_info"), g_hash_table_new_full(NULL, NULL, NULL, g_free),
                     g_hash_table_new(g_str_hash, g_str_equal)};
    g_autoptr(GByteArray) table = read_section(ptx, ".debug_abbrev");
    g_autoptr(GHashTable) abbreviations = index_abbreviations(table);
    const uint8_t *start = dwarf->info->data;
    ByteCursor cursor = {start + MIN(UNIT_HEADER_BYTES, dwarf->info->len), start + dwarf->info->len};

    // For each list of children that is open, the pointer that its next entry goes into.
    g_autoptr(GPtrArray) tails = g_ptr_array_new();
    const DwarfEntry *unit = NULL;
    g_ptr_array_add(tails, (gpointer)&unit);
    while (cursor.at < cursor.end && tails->len) {
        const size_t position = (size_t)(cursor.at - start);
        const uint8_t *place = g_hash_table_lookup(abbreviations, GSIZE_TO_POINTER(read_leb128(&cursor)));
        if (!place) {
            g_ptr_array_set_size(tails, (int)tails->len - 1);
            continue;
        }
        ByteCursor abbreviation = {place, table->data + table->len};
        DwarfEntry *entry = g_new0(DwarfEntry, 1);
        g_hash_table_insert(dwarf->entries, GSIZE_TO_POINTER(position), entry);
        entry->tag = (uint32_t)read_leb128(&abbreviation);
        const bool has_children = read_fixed(&abbreviation, 1);
        if (!read_attributes(entry, &cursor, &abbreviation))
            break;
        *(const DwarfEntry **)tails->pdata[tails->len - 1] = entry;
        tails->pdata[tails->len - 1] = (gpointer)&entry->next;
        if (has_children)
            g_ptr_array_add(tails, (gpointer)&entry->first_child);
        if (entry->tag == DW_TAG_subprogram && has_children && (entry->symbol || entry->name))
            g_hash_table_insert(dwarf->functions, (char *)(entry->symbol ? entry->symbol : entry->name), entry);
    }
    return dwarf;
}

void dwarf_free(Dwarf *dwarf) {
    if (!dwarf)
        return;
    g_hash_table_unref(dwarf->functions);
    g_hash_table_unref(dwarf->entries);
    g_byte_array_unref(dwarf->info);
    g_free(dwarf);
}
