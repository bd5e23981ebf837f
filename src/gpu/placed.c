// Maps memory at the addresses that buffers ask for.
#include "memory.h"

#include <inttypes.h>

// cuMemAddressReserve gives the address that it is asked for only in aligned blocks of this size.
#define BLOCK_BYTES ((uint64_t)32 << 20)

typedef struct {
    uint64_t first;
    uint64_t end;
    const Buffer *buffer; // the first in it
} MappedRange;

// Pages that one allocation backs.
typedef struct {
    uint64_t first;
    uint64_t end;
    MemoryKind memory;
    uint64_t original; // for an alias: where the same pages are mapped too. Else 0
    CUmemGenericAllocationHandle handle;
} Mapping;

struct Placements {
    Device *device;
    GArray *reserved; // MappedRange
    GArray *mapped;   // MappedRange: the parts of those that plans have used
    GArray *mappings; // Mapping
};

Placements *placements_new(Device *device) {
    Placements *placements = g_new(Placements, 1);
    *placements =
        (Placements){device, g_array_new(false, false, sizeof(MappedRange)),
                     g_array_new(false, false, sizeof(MappedRange)), g_array_new(false, false, sizeof(Mapping))};
    return placements;
}

void placements_free(Placements *placements) {
    for (uint32_t i = 0; i < placements->mappings->len; i++) {
        const Mapping mapping = g_array_index(placements->mappings, Mapping, i);
        driver.cuMemUnmap(mapping.first, mapping.end - mapping.first);
        if (!mapping.original)
            driver.cuMemRelease(mapping.handle);
    }
    g_array_unref(placements->mappings);
    for (uint32_t i = 0; i < placements->reserved->len; i++) {
        const MappedRange range = g_array_index(placements->reserved, MappedRange, i);
        driver.cuMemAddressFree(range.first, range.end - range.first);
    }
    g_array_unref(placements->reserved);
    g_array_unref(placements->mapped);
    g_free(placements);
}

DEFINE_ORDER(compare_ranges, MappedRange, item->first)

// The range without those parts at its two ends that are in `taken` already.
static MappedRange missing_part(const GArray *taken, MappedRange range) {
    for (uint32_t i = 0; i < taken->len; i++) {
        const MappedRange mapped = g_array_index(taken, MappedRange, i);
        if (mapped.first <= range.first && range.first < mapped.end)
            range.first = MIN(mapped.end, range.end);
        else if (mapped.first < range.end && range.end <= mapped.end)
            range.end = mapped.first;
    }
    return range;
}

static MappedRange blocks_of(const Buffer *buffer) {
    const uint64_t end = (buffer->address + buffer_bytes(buffer) + BLOCK_BYTES - 1) & -BLOCK_BYTES;
    return (MappedRange){buffer->address & -BLOCK_BYTES, end, buffer};
}

bool buffers_want_same_addresses(const Plan *plan, const Plan *other) {
    for (uint32_t i = 0; i < plan->buffers->len; i++) {
        const MappedRange own = blocks_of(plan_buffer(plan, i));
        for (uint32_t k = 0; own.buffer->address && k < other->buffers->len; k++) {
            const MappedRange range = blocks_of(plan_buffer(other, k));
            if (range.buffer->address && range.first < own.end && own.first < range.end)
                return true;
        }
    }
    return false;
}

// The blocks that the plans' buffers need and that are not in `taken`, in order, with those that overlap merged.
static GArray *wanted_ranges(const GArray *taken, const Plan *const *plans, uint32_t count) {
    g_autoptr(GArray) each = g_array_new(false, false, sizeof(MappedRange));
    for (const Plan *const *plan = plans; plan < plans + count; plan++) {
        for (uint32_t i = 0; i < (*plan)->buffers->len; i++) {
            const MappedRange range = missing_part(taken, blocks_of(plan_buffer(*plan, i)));
            if (range.buffer->address && range.first < range.end)
                g_array_append_val(each, range);
        }
    }
    g_array_sort(each, compare_ranges);
    GArray *merged = g_array_new(false, false, sizeof(MappedRange));
    for (uint32_t i = 0; i < each->len; i++) {
        const MappedRange range = g_array_index(each, MappedRange, i);
        MappedRange *last = merged->len ? &g_array_index(merged, MappedRange, merged->len - 1) : NULL;
        if (last && range.first < last->end)
            last->end = MAX(last->end, range.end);
        else
            g_array_append_val(merged, range);
    }
    return merged;
}

static bool reserve(Device *device, MappedRange range) {
    const uint64_t bytes = range.end - range.first;
    CUdeviceptr address = 0;
    const bool is_reserved = CALL(device, cuMemAddressReserve, &address, bytes, 0, range.first, 0);
    if (is_reserved && address == range.first)
        return true;
    if (!is_reserved)
        return device_fail(device, range.buffer->place, "address of the buffer", range.buffer->name);
    driver.cuMemAddressFree(address, bytes);
    diag_help(diag_error(device->diags, DIAG_CUDA, range.buffer->place,
                         "'%s' cannot have its address 0x%" PRIx64 ": cuMemAddressReserve does not give 0x%" PRIx64
                         " to 0x%" PRIx64 " in this process",
                         range.buffer->name, range.buffer->address, range.first, range.end),
              "what a process has free differs from start to start, so try again; if no data holds a pointer to the "
              "buffer, remove 'address'");
    return false;
}

bool buffers_reserve_addresses(Device *device, const Plan *const *plans, uint32_t count) {
    GArray *reserved = device->placements->reserved;
    g_autoptr(GArray) wanted = wanted_ranges(reserved, plans, count);
    for (uint32_t i = 0; i < wanted->len; i++) {
        if (!reserve(device, g_array_index(wanted, MappedRange, i)))
            return false;
        g_array_append_val(reserved, g_array_index(wanted, MappedRange, i));
    }
    return true;
}

static bool map(Placements *placements, Mapping mapping) {
    Device *device = placements->device;
    const uint64_t bytes = mapping.end - mapping.first;
    const bool is_pinned = mapping.memory == MEMORY_PINNED;
    const CUmemAccessDesc users[] = {
        {{CU_MEM_LOCATION_TYPE_DEVICE, .id = device->handle}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE},
        {{CU_MEM_LOCATION_TYPE_HOST_NUMA, .id = 0}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE}};
    const CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                            .location = users[is_pinned].location};
    if (!mapping.original && !CALL(device, cuMemCreate, &mapping.handle, bytes, &properties, 0))
        return false;
    g_array_append_val(placements->mappings, mapping);
    return CALL(device, cuMemMap, mapping.first, bytes, 0, mapping.handle, 0) &&
           CALL(device, cuMemSetAccess, mapping.first, bytes, users, 1 + is_pinned);
}

static const Mapping *mapping_at(const Placements *placements, uint64_t address) {
    for (uint32_t i = 0; i < placements->mappings->len; i++) {
        const Mapping *mapping = &g_array_index(placements->mappings, Mapping, i);
        if (address >= mapping->first && address < mapping->end)
            return mapping;
    }
    return NULL;
}

static uint64_t original_of(const Plan *plan, const Buffer *buffer) {
    return buffer->alias ? plan_buffer(plan, plan_find_buffer(plan, buffer->alias))->address : 0;
}

DEFINE_ORDER(compare_mappings, Mapping, item->first)

// In order, the pages that cannot share an allocation with their neighbours: pinned ones, those of an alias, and those
// that an alias shows, since the driver maps only whole allocations.
static GArray *special_pages(const Plan *plan) {
    GArray *pages = g_array_new(false, false, sizeof(Mapping));
    for (uint32_t i = 0; i < plan->buffers->len; i++) {
        const Buffer *buffer = plan_buffer(plan, i);
        const uint64_t original = original_of(plan, buffer);
        const uint64_t end =
            (buffer->address + buffer_bytes(buffer) + MAPPING_BYTES - 1) / MAPPING_BYTES * MAPPING_BYTES;
        const Mapping own[] = {{buffer->address / MAPPING_BYTES * MAPPING_BYTES, end, buffer->memory, original},
                               {original, original + buffer_bytes(buffer), MEMORY_DEVICE}};
        g_array_append_vals(pages, own, original ? 2 : buffer->address && buffer->memory == MEMORY_PINNED);
    }
    g_array_sort(pages, compare_mappings);
    return pages;
}

// Makes and maps the allocations for a reserved range, but for the pages of aliases.
static bool back_with_memory(Placements *placements, MappedRange range, const GArray *special) {
    uint64_t at = range.first;
    for (uint32_t i = 0; i < special->len; i++) {
        Mapping pages = g_array_index(special, Mapping, i);
        pages.first = MAX(pages.first, at);
        pages.end = MIN(pages.end, range.end);
        if (pages.first >= pages.end)
            continue;
        if ((at < pages.first && !map(placements, (Mapping){at, pages.first})) ||
            (!pages.original && !map(placements, pages)))
            return false;
        at = pages.end;
    }
    return at == range.end || map(placements, (Mapping){at, range.end});
}

// Maps the buffer if it is an alias, and checks that no earlier plan has mapped its addresses in another way.
static bool finish_buffer(Placements *placements, const Plan *plan, const Buffer *buffer) {
    Device *device = placements->device;
    const uint64_t end = buffer->address + buffer_bytes(buffer);
    const uint64_t original = original_of(plan, buffer);
    const Mapping *shared = original ? mapping_at(placements, original) : NULL;
    if (shared && shared->first == original && shared->end == original + buffer_bytes(buffer) &&
        !mapping_at(placements, buffer->address) &&
        !map(placements, (Mapping){buffer->address, end, MEMORY_DEVICE, original, shared->handle}))
        return device_fail(device, buffer->place, "buffer", buffer->name);
    for (uint64_t at = buffer->address; at < end;) {
        const Mapping *mapping = mapping_at(placements, at);
        if (!mapping || mapping->memory != buffer->memory || mapping->original != original) {
            diag_error(device->diags, DIAG_NOT_ALLOWED, buffer->place,
                       "'%s' cannot have its address: what an update finds mapped stays device memory, pinned memory "
                       "or an alias",
                       buffer->name);
            return false;
        }
        at = mapping->end;
    }
    return true;
}

bool placements_map(Placements *placements, const Plan *plan) {
    // All are reserved before any is backed, which may itself take addresses.
    if (!buffers_reserve_addresses(placements->device, &plan, 1))
        return false;
    g_autoptr(GArray) wanted = wanted_ranges(placements->mapped, &plan, 1);
    g_array_append_vals(placements->mapped, wanted->data, wanted->len);
    g_autoptr(GArray) special = special_pages(plan);
    for (uint32_t i = 0; i < wanted->len; i++) {
        const MappedRange range = g_array_index(wanted, MappedRange, i);
        if (!back_with_memory(placements, range, special))
            return device_fail(placements->device, range.buffer->place, "buffer", range.buffer->name);
    }
    for (uint32_t i = 0; i < plan->buffers->len; i++)
        if (plan_buffer(plan, i)->address && !finish_buffer(placements, plan, plan_buffer(plan, i)))
            return false;
    return true;
}
