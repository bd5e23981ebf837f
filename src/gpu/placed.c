// Maps device memory at the addresses that buffers ask for.
#include "memory.h"

#include <inttypes.h>

// The driver honours a wish for an address only in blocks of this size.
#define BLOCK_BYTES ((uint64_t)32 << 20)

typedef struct {
    uint64_t first;
    uint64_t end;
    const Buffer *buffer; // the first in it
} MappedRange;

struct Placements {
    Device *device;
    GArray *mapped; // MappedRange
};

Placements *placements_new(Device *device) {
    Placements *placements = g_new(Placements, 1);
    *placements = (Placements){device, g_array_new(false, false, sizeof(MappedRange))};
    return placements;
}

void placements_free(Placements *placements) {
    for (uint32_t i = 0; i < placements->mapped->len; i++) {
        const MappedRange range = g_array_index(placements->mapped, MappedRange, i);
        driver.cuMemUnmap(range.first, range.end - range.first);
        driver.cuMemAddressFree(range.first, range.end - range.first);
    }
    g_array_unref(placements->mapped);
    g_free(placements);
}

DEFINE_ORDER(compare_ranges, MappedRange, item->first)

// What an earlier plan has mapped is cut from both ends.
static MappedRange unmapped_part(const Placements *placements, MappedRange range) {
    for (uint32_t i = 0; i < placements->mapped->len; i++) {
        const MappedRange mapped = g_array_index(placements->mapped, MappedRange, i);
        if (mapped.first <= range.first && range.first < mapped.end)
            range.first = MIN(mapped.end, range.end);
        else if (mapped.first < range.end && range.end <= mapped.end)
            range.end = mapped.first;
    }
    return range;
}

static GArray *wanted_ranges(const Placements *placements, const Plan *plan) {
    g_autoptr(GArray) each = g_array_new(false, false, sizeof(MappedRange));
    for (uint32_t i = 0; i < plan->buffers->len; i++) {
        const Buffer *buffer = plan_buffer(plan, i);
        const uint64_t end = (buffer->address + buffer_bytes(buffer) + BLOCK_BYTES - 1) & -BLOCK_BYTES;
        const MappedRange range = unmapped_part(placements, (MappedRange){buffer->address & -BLOCK_BYTES, end, buffer});
        if (buffer->address && range.first < range.end)
            g_array_append_val(each, range);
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

static bool back(Device *device, MappedRange range) {
    const uint64_t bytes = range.end - range.first;
    const CUmemLocation location = {CU_MEM_LOCATION_TYPE_DEVICE, device->handle};
    const CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = location};
    CUmemGenericAllocationHandle memory;
    if (!CALL(device, cuMemCreate, &memory, bytes, &properties, 0))
        return false;
    const bool ok = CALL(device, cuMemMap, range.first, bytes, 0, memory, 0) &&
                    CALL(device, cuMemSetAccess, range.first, bytes,
                         &(CUmemAccessDesc){location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE}, 1);
    driver.cuMemRelease(memory); // the mapping keeps it
    return ok;
}

bool placements_map(Placements *placements, const Plan *plan) {
    g_autoptr(GArray) wanted = wanted_ranges(placements, plan);
    // All are reserved before any is backed, which may itself take addresses.
    for (uint32_t i = 0; i < wanted->len; i++) {
        if (!reserve(placements->device, g_array_index(wanted, MappedRange, i)))
            return false;
        g_array_append_val(placements->mapped, g_array_index(wanted, MappedRange, i));
    }
    for (uint32_t i = 0; i < wanted->len; i++) {
        const MappedRange range = g_array_index(wanted, MappedRange, i);
        if (!back(placements->device, range))
            return device_fail(placements->device, range.buffer->place, "buffer", range.buffer->name);
    }
    return true;
}
