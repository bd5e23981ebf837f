// Maps memory at the addresses that buffers ask for. Captured data holds pointers, so it must lie where it lay.
#include "harness.h"

#include <inttypes.h>

// cuMemAddressReserve gives the address that it is asked for only in whole blocks, and cuMemMap maps whole pages.
static const uint64_t BLOCK = 32 << 20;
static const uint64_t PAGE = 2 << 20;

// Pages that one allocation backs.
typedef struct {
    CUdeviceptr first;
    CUdeviceptr end;
    const Buffer *owner; // NULL for plain device memory
    CUmemGenericAllocationHandle handle;
} Mapping;

// The first block from `from` on that a buffer needs, or 0.
static CUdeviceptr next_block(const Program *program, CUdeviceptr from) {
    CUdeviceptr next = 0;
    EACH(const Stage, stage, program->stages) {
        EACH(Buffer, buffer, stage->buffers) {
            const CUdeviceptr first = buffer->fixed_address < from ? from : buffer->fixed_address / BLOCK * BLOCK;
            if (buffer->fixed_address && buffer->fixed_address + buffer->bytes > from && (!next || first < next))
                next = first;
        }
    }
    return next;
}

// The pinned buffer or the alias that keeps this page from sharing an allocation with its neighbours, or NULL. An alias
// owns both its own pages and those that it shows.
static const Buffer *page_owner(const Program *program, CUdeviceptr page) {
    EACH(const Stage, stage, program->stages) {
        EACH(Buffer, buffer, stage->buffers) {
            const CUdeviceptr own = buffer->fixed_address;
            if (own && (buffer->memory == PINNED || buffer->alias_of) && own < page + PAGE &&
                page < own + buffer->bytes)
                return buffer;
            if (buffer->alias_of && buffer->alias_of <= page && page < buffer->alias_of + buffer->bytes)
                return buffer;
        }
    }
    return NULL;
}

static bool is_alias(const Mapping *mapping) {
    return mapping->owner && mapping->owner->alias_of && mapping->owner->alias_of != mapping->first;
}

static void map(Mapping *mapping) {
    CUdevice device;
    CUDA(cuCtxGetDevice(&device));
    const size_t bytes = mapping->end - mapping->first;
    const bool is_pinned = mapping->owner && mapping->owner->memory == PINNED;
    const CUmemAccessDesc users[] = {
        {{.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE},
        {{.type = CU_MEM_LOCATION_TYPE_HOST_NUMA, .id = 0}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE}};
    const CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                            .location = users[is_pinned].location};
    if (!is_alias(mapping))
        CUDA(cuMemCreate(&mapping->handle, bytes, &properties, 0));
    CUDA(cuMemMap(mapping->first, bytes, 0, mapping->handle, 0));
    CUDA(cuMemSetAccess(mapping->first, bytes, users, 1 + is_pinned));
}

static void reserve(Range range) {
    CUdeviceptr address = 0;
    CUDA(cuMemAddressReserve(&address, range.end - range.first, 0, range.first, 0));
    if (address != range.first)
        fail("the addresses from 0x%" PRIx64 " to 0x%" PRIx64 " are taken in this process; try again", range.first,
             range.end);
}

// All addresses are reserved before any is backed, which may itself take addresses.
static size_t reserve_all(const Program *program, Mapping **mappings) {
    size_t count = 0;
    for (Range range = {0, 1}; (range.first = next_block(program, range.end));) {
        for (range.end = range.first + BLOCK; next_block(program, range.end) == range.end;)
            range.end += BLOCK;
        reserve(range);
        for (CUdeviceptr page = range.first; page < range.end; page += PAGE) {
            const Buffer *owner = page_owner(program, page);
            Mapping *last = page > range.first ? &(*mappings)[count - 1] : NULL;
            if (last && last->owner == owner && !(owner && (page == owner->alias_of || page == owner->fixed_address))) {
                last->end += PAGE;
                continue;
            }
            Mapping *more = realloc(*mappings, ++count * sizeof *more);
            if (!more)
                fail("out of memory");
            more[count - 1] = (Mapping){page, page + PAGE, owner, 0};
            *mappings = more;
        }
    }
    return count;
}

void map_fixed_addresses(const Program *program) {
    Mapping *mappings = NULL;
    const size_t count = reserve_all(program, &mappings);
    for (size_t i = 0; i < count; i++)
        if (!is_alias(&mappings[i]))
            map(&mappings[i]);
    for (size_t i = 0; i < count; i++) {
        for (size_t k = 0; is_alias(&mappings[i]) && k < count; k++) {
            if (mappings[k].first != mappings[i].owner->alias_of)
                continue;
            mappings[i].handle = mappings[k].handle;
            map(&mappings[i]);
        }
    }
    free(mappings);
}
