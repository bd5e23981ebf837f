// Tells device images apart, and picks from a fatbin the one to read.
#include "base/elf_file.h"
#include "inventory.h"

#include <string.h>

static const uint8_t FATBIN_MAGIC[] = {0x50, 0xed, 0x55, 0xba};

enum { ENTRY_PTX = 1, ENTRY_CUBIN = 2, ENTRY_COMPRESSION_FLAGS = 0xf000 };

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
    uint64_t size;
    uint32_t unread[3];
    uint32_t arch;
    uint32_t name[2];
    uint64_t flags;
} FatbinEntry;

// Follows the driver: the newest cubin of the target's generation, else the newest PTX that is not too new.
static uint64_t rank(const FatbinEntry *entry, uint32_t target) {
    if (entry->kind != ENTRY_PTX && entry->kind != ENTRY_CUBIN)
        return 0;
    const bool is_cubin = entry->kind == ENTRY_CUBIN;
    if (entry->arch > target || (is_cubin && entry->arch / 10 != target / 10))
        return 1;
    return ((uint64_t)(1 + is_cubin) << 32) + entry->arch;
}

static const char *fatbin_read(Inventory *inventory, const uint8_t *bytes, size_t size, uint32_t target) {
    FatbinHeader header = {0};
    memcpy(&header, bytes, MIN(size, sizeof header));
    if (header.header_size < sizeof header || header.header_size > size || header.size > size - header.header_size)
        return "it is cut short: its header promises more bytes than there are";
    if (!header.size)
        return "it holds no code";
    FatbinEntry best = {0};
    const uint8_t *contents = NULL;
    const uint8_t *end = bytes + header.header_size + header.size;
    for (const uint8_t *at = bytes + header.header_size; at < end;) {
        const size_t left = end - at;
        FatbinEntry entry = {0};
        memcpy(&entry, at, MIN(left, sizeof entry));
        if (entry.header_size < sizeof entry || entry.header_size > left || entry.size > left - entry.header_size)
            return "it is damaged: one of its images runs past the end";
        if (rank(&entry, target) > rank(&best, target)) {
            best = entry;
            contents = at + entry.header_size;
        }
        at += entry.header_size + entry.size;
    }
    inventory->is_opaque = !contents || (best.flags & ENTRY_COMPRESSION_FLAGS);
    if (inventory->is_opaque)
        return NULL;
    return best.kind == ENTRY_CUBIN ? cubin_read(inventory, contents, best.size)
                                    : ptx_read(inventory, (const char *)contents, best.size);
}

static const char *read_by_contents(Inventory *inventory, GBytes *image, ModuleKind kind, const char *arch) {
    size_t size = 0;
    const uint8_t *bytes = g_bytes_get_data(image, &size);
    if (!size)
        return "it is empty";
    if (elf_has_magic(bytes, size))
        return cubin_read(inventory, bytes, size);
    if (size >= sizeof FATBIN_MAGIC && memcmp(bytes, FATBIN_MAGIC, sizeof FATBIN_MAGIC) == 0)
        return fatbin_read(inventory, bytes, size,
                           (uint32_t)g_ascii_strtoull(arch + strcspn(arch, "0123456789"), NULL, 10));
    if (kind == MODULE_CUBIN || kind == MODULE_FATBIN)
        return "it starts as neither a cubin nor a fatbin does";
    return ptx_read(inventory, (const char *)bytes, size);
}

const char *image_read(Inventory *inventory, GBytes *image, ModuleKind kind, const char *arch) {
    const char *problem = read_by_contents(inventory, image, kind, arch);
    inventory_follow_calls(inventory);
    return problem;
}
