// Finds the device images in a file: a cubin, PTX, a fatbin, or the fatbins in what a host compiler or linker made.
#include "inventory.h"

#include "base/elf_file.h"

#include <ar.h>
#include <lz4.h>
#include <string.h>
#include <zstd.h>

static const uint8_t FATBIN_MAGIC[] = {0x50, 0xed, 0x55, 0xba};
#define THIN_ARCHIVE_MAGIC "!<thin>\n"

enum { ENTRY_PTX = 1, ENTRY_CUBIN = 2 };
enum { ENTRY_LZ4 = 0x2000, ENTRY_ZSTD = 0x8000, ENTRY_COMPRESSED = 0xf000 };
enum { ENTRY_FOR_ONE_ARCH = 0x100000, ENTRY_FOR_FAMILY = 0x200000 };
// Neither compression can do better, so a size beyond it is damage.
enum { MOST_COMPRESSION = 1 << 16 };

typedef struct {
    uint32_t magic;
    uint16_t version;
    uint16_t header_size;
    uint64_t size;
} FatbinHeader;

typedef struct {
    uint16_t kind;
    uint16_t version;
    uint32_t header_size;
    uint64_t size; // with padding
    uint32_t compressed_size;
    uint32_t unread[2];
    uint32_t arch;
    uint32_t name[2];
    uint64_t flags;
    uint64_t reserved;
    uint64_t uncompressed_size;
} FatbinEntryHeader;

typedef struct {
    FatbinEntryHeader header;
    const uint8_t *contents;
} FatbinEntry;

typedef struct {
    GPtrArray *inventories;
    uint32_t gpu;
} ImageSearch;

Arch arch_parse(const char *text) {
    char *end = NULL;
    const uint64_t number = g_ascii_strtoull(text + strcspn(text, "0123456789"), &end, 10);
    return (Arch){(uint32_t)number, *end};
}

ShortText arch_format(Arch arch, bool is_ptx) {
    ShortText name;
    g_snprintf(name.text, sizeof name.text, "%s_%u%.1s", is_ptx ? "compute" : "sm", arch.number, &arch.suffix);
    return name;
}

bool arch_runs_on(Arch code, bool is_ptx, uint32_t gpu) {
    if (code.suffix == 'a')
        return code.number == gpu;
    return code.number <= gpu && ((is_ptx && !code.suffix) || code.number / 10 == gpu / 10);
}

static bool starts_with(const uint8_t *bytes, size_t size, const void *magic, size_t magic_size) {
    return size >= magic_size && memcmp(bytes, magic, magic_size) == 0;
}

static Arch entry_arch(const FatbinEntry *entry) {
    const uint64_t flags = entry->header.flags;
    return (Arch){entry->header.arch, (char)(flags & ENTRY_FOR_ONE_ARCH ? 'a' : flags & ENTRY_FOR_FAMILY ? 'f' : 0)};
}

// The driver takes the newest cubin that runs, else the newest PTX that does. Code that cannot run ranks lowest, and
// still gives the names of kernels.
static uint64_t rank(const FatbinEntry *entry, uint32_t gpu) {
    const bool is_cubin = entry->header.kind == ENTRY_CUBIN;
    const Arch arch = entry_arch(entry);
    const uint64_t tier = 1 + is_cubin + 2 * arch_runs_on(arch, !is_cubin, gpu);
    return tier << 40 | (uint64_t)arch.number << 1 | (arch.suffix != 0);
}

// A NUL follows the bytes. NULL if they are damaged.
static GBytes *unpack(const FatbinEntry *entry) {
    const FatbinEntryHeader *header = &entry->header;
    const uint64_t method = header->flags & ENTRY_COMPRESSED;
    const uint64_t size = method ? header->uncompressed_size : header->size;
    const uint32_t packed = header->compressed_size;
    if (!size || (method && !packed))
        return NULL;
    if (method && (packed > MIN(header->size, INT_MAX) || size > MIN((uint64_t)packed * MOST_COMPRESSION, INT_MAX)))
        return NULL;
    g_autofree char *bytes = g_try_malloc(size + 1);
    if (!bytes)
        return NULL;
    if (!method)
        memcpy(bytes, entry->contents, size);
    else if (method == ENTRY_ZSTD ? ZSTD_decompress(bytes, size, entry->contents, packed) != size
                                  : method != ENTRY_LZ4 || LZ4_decompress_safe((const char *)entry->contents, bytes,
                                                                               (int)packed, (int)size) != (int)size)
        return NULL;
    bytes[size] = '\0';
    return g_bytes_new_take(g_steal_pointer(&bytes), size);
}

static Inventory *add_inventory(const ImageSearch *search) {
    Inventory *inventory = inventory_new();
    inventory->index = search->inventories->len;
    g_ptr_array_add(search->inventories, inventory);
    return inventory;
}

static const char *add_best(const ImageSearch *search, const FatbinEntry *entries, uint32_t count) {
    const FatbinEntry *best = entries;
    g_autoptr(GString) offer = g_string_new(NULL);
    for (const FatbinEntry *entry = entries; entry < entries + count; entry++) {
        best = rank(entry, search->gpu) > rank(best, search->gpu) ? entry : best;
        g_string_append_printf(offer, "%s%s", offer->len ? ", " : "",
                               arch_format(entry_arch(entry), entry->header.kind == ENTRY_PTX).text);
    }
    g_autoptr(GBytes) code = unpack(best);
    if (!code)
        return "it is damaged: one of its images cannot be decompressed";
    Inventory *inventory = add_inventory(search);
    const char *problem = inventory_read(inventory, code);
    inventory->arch = entry_arch(best);
    inventory->offer = arena_strdup(inventory->arena, offer->str);
    for (const FatbinEntry *entry = entries; entry < entries + count && !inventory->is_ptx && !inventory->ptx; entry++)
        if (entry->header.kind == ENTRY_PTX && entry->header.arch == best->header.arch)
            inventory->ptx = unpack(entry);
    return problem;
}

static const char *read_entries(const ImageSearch *search, const uint8_t *at, const uint8_t *end) {
    g_autoptr(GArray) entries = g_array_new(false, false, sizeof(FatbinEntry));
    while (at < end) {
        const size_t left = (size_t)(end - at);
        FatbinEntry entry = {0};
        const FatbinEntryHeader *header = memcpy(&entry.header, at, MIN(left, sizeof entry.header));
        if (header->header_size < offsetof(FatbinEntryHeader, reserved) || header->header_size > left ||
            header->size > left - header->header_size)
            return "it is damaged: one of its images runs past the end";
        entry.contents = at + header->header_size;
        if (header->kind == ENTRY_PTX || header->kind == ENTRY_CUBIN)
            g_array_append_val(entries, entry);
        at = entry.contents + header->size;
    }
    return entries->len ? add_best(search, &g_array_index(entries, FatbinEntry, 0), entries->len) : NULL;
}

// A linker puts the fatbins of its inputs one after the other, with zeros between.
static const char *read_fatbins(const ImageSearch *search, const uint8_t *bytes, size_t size) {
    const char *problem = NULL;
    for (size_t at = 0; at < size && !problem;) {
        const size_t left = size - at;
        FatbinHeader header = {0};
        if (!bytes[at]) {
            at++;
            continue;
        }
        memcpy(&header, bytes + at, MIN(left, sizeof header));
        if (!starts_with(bytes + at, left, FATBIN_MAGIC, sizeof FATBIN_MAGIC))
            return "it is damaged: what should be a fatbin does not start as one";
        if (header.header_size < sizeof header || header.header_size > left || header.size > left - header.header_size)
            return "it is cut short: its header promises more bytes than there are";
        at += header.header_size + header.size;
        problem = read_entries(search, bytes + at - header.size, bytes + at);
    }
    return problem;
}

// Relocatable code is in __nv_relfatbin. A file that has been linked keeps that section, but runs only .nv_fatbin.
static const char *read_host_file(const ImageSearch *search, const ElfFile *file) {
    const char *problem = NULL;
    for (size_t i = 0; i < file->section_count && !problem; i++) {
        const Elf64_Shdr section = elf_section(file, i);
        const char *name = elf_section_name(file, &section);
        if (section.sh_type == SHT_PROGBITS &&
            (strcmp(name, ".nv_fatbin") == 0 || (file->header.e_type == ET_REL && strcmp(name, "__nv_relfatbin") == 0)))
            problem = read_fatbins(search, file->bytes + section.sh_offset, section.sh_size);
    }
    return problem;
}

static const char *read_elf(const ImageSearch *search, const uint8_t *bytes, size_t size) {
    ElfFile file;
    const char *problem = elf_open(&file, bytes, size);
    if (problem || file.header.e_machine != EM_CUDA)
        return problem ? problem : read_host_file(search, &file);
    g_autoptr(GBytes) code = g_bytes_new(bytes, size);
    return inventory_read(add_inventory(search), code);
}

static const char *read_archive(const ImageSearch *search, const uint8_t *bytes, size_t size) {
    const char *problem = NULL;
    for (size_t at = SARMAG; at < size && !problem;) {
        struct ar_hdr header = {0};
        memcpy(&header, bytes + at, MIN(size - at, sizeof header));
        g_autofree char *digits = g_strndup(header.ar_size, sizeof header.ar_size);
        const uint64_t length = g_ascii_strtoull(digits, NULL, 10);
        at += sizeof header;
        if (memcmp(header.ar_fmag, ARFMAG, sizeof header.ar_fmag) != 0 || length > size - at)
            return "it is cut short or damaged: a member of the archive runs past the end";
        if (elf_has_magic(bytes + at, length))
            problem = read_elf(search, bytes + at, length);
        at += length + length % 2;
    }
    return problem;
}

const char *images_read(GPtrArray *inventories, GBytes *file, bool may_be_ptx, uint32_t gpu) {
    const ImageSearch search = {inventories, gpu};
    size_t size = 0;
    const uint8_t *bytes = g_bytes_get_data(file, &size);
    if (!size)
        return "it is empty";
    if (elf_has_magic(bytes, size))
        return read_elf(&search, bytes, size);
    if (starts_with(bytes, size, FATBIN_MAGIC, sizeof FATBIN_MAGIC))
        return read_fatbins(&search, bytes, size);
    if (starts_with(bytes, size, ARMAG, SARMAG))
        return read_archive(&search, bytes, size);
    if (starts_with(bytes, size, THIN_ARCHIVE_MAGIC, SARMAG))
        return "it is a thin archive, which only names its object files; give those as modules";
    return may_be_ptx ? inventory_read(add_inventory(&search), file)
                      : "it starts as no cubin, fatbin, object file, archive or executable does";
}

bool file_is_binary(const char *path) {
    g_autoptr(GMappedFile) file =
        g_file_test(path, G_FILE_TEST_IS_REGULAR) ? g_mapped_file_new(path, false, NULL) : NULL;
    const uint8_t *bytes = file ? (const uint8_t *)g_mapped_file_get_contents(file) : NULL;
    const size_t size = bytes ? g_mapped_file_get_length(file) : 0;
    return elf_has_magic(bytes, size) || starts_with(bytes, size, FATBIN_MAGIC, sizeof FATBIN_MAGIC) ||
           starts_with(bytes, size, ARMAG, SARMAG);
}
