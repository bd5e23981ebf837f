// Asks the driver which allocation each word that looks like a pointer is in.
#include "memory.h"

#include "driver.h"
#include "program_state.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>

enum { MISS_SLOTS = 1 << 16, BLOCK_BYTES = 256 };

typedef struct {
    uint64_t start;
    uint64_t end;
} AddressSpan;

typedef struct {
    RegionKind kind;
    int device;
    uint64_t block;      // the same for all mappings of one allocation
    AddressSpan range;   // of the allocation, or of the reservation that it is mapped into
    AddressSpan mapping; // which may hold several allocations, or be one of several in a reservation
} DriverAllocation;

static bool holds(AddressSpan span, uint64_t address) {
    return address >= span.start && address < span.end;
}

// Whatever CUDA allocates has its addresses reserved in the process too, which rules out most data at no cost.
static Blob read_mappings(void) {
    Blob mappings = {0};
    FILE *file = fopen("/proc/self/maps", "re");
    char *line = NULL;
    size_t capacity = 0;
    while (file && getline(&line, &capacity, file) > 0) {
        char *dash = NULL;
        const uint64_t start = strtoull(line, &dash, 16);
        const AddressSpan mapping = {start, strtoull(dash + 1, NULL, 16)};
        if (start >> 32 && could_be_address(start))
            blob_add(&mappings, &mapping, sizeof mapping);
    }
    free(line);
    if (file)
        fclose(file);
    else
        blob_add(&mappings, &(AddressSpan){1ULL << 32, UINT64_MAX}, sizeof(AddressSpan));
    return mappings;
}

Memory memory_new(CUdevice device) {
    return (Memory){.device = device,
                    .mappings = read_mappings(),
                    .textures = objects_list_textures(),
                    .misses = allocate(MISS_SLOTS * sizeof(uint64_t))};
}

void memory_free(Memory *memory) {
    blob_free(&memory->regions);
    blob_free(&memory->excluded);
    blob_free(&memory->mappings);
    blob_free(&memory->textures);
    free(memory->misses);
    memory->misses = NULL;
}

void memory_add(Memory *memory, FoundRegion region) {
    blob_add(&memory->regions, &region, sizeof region);
}

void memory_exclude(Memory *memory, uint64_t address, uint64_t size) {
    blob_add(&memory->excluded, &(AddressSpan){address, address + size}, sizeof(AddressSpan));
}

static bool query(uint64_t address, DriverAllocation *allocation) {
    unsigned type = 0;
    unsigned is_managed = 0;
    unsigned is_mapped = 0;
    uint64_t range_size = 0;
    uint64_t mapping_size = 0;
    *allocation = (DriverAllocation){0};
    CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                        CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                        CU_POINTER_ATTRIBUTE_MAPPED,
                                        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                        CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                                        CU_POINTER_ATTRIBUTE_RANGE_SIZE,
                                        CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR,
                                        CU_POINTER_ATTRIBUTE_MAPPING_SIZE,
                                        CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID};
    void *values[] = {&type,
                      &is_managed,
                      &is_mapped,
                      &allocation->device,
                      &allocation->range.start,
                      &range_size,
                      &allocation->mapping.start,
                      &mapping_size,
                      &allocation->block};
    if (driver.cuPointerGetAttributes(LENGTH(attributes), attributes, values, address) || !type || !is_mapped)
        return false;
    allocation->kind = type == CU_MEMORYTYPE_HOST ? REGION_PINNED : REGION_DEVICE;
    if (is_managed)
        allocation->kind = REGION_MANAGED;
    allocation->range.end = allocation->range.start + range_size;
    allocation->mapping.end = allocation->mapping.start + mapping_size;
    if (allocation->kind == REGION_MANAGED || !holds(allocation->mapping, address))
        allocation->mapping = allocation->range;
    return holds(allocation->range, address);
}

// An array may run on through every mapping that adjoins its own in the same reservation.
static AddressSpan mapped_around(const DriverAllocation *allocation) {
    const AddressSpan range = allocation->range;
    AddressSpan mapped = allocation->mapping;
    DriverAllocation next;
    while (mapped.start > range.start && query(mapped.start - 1, &next))
        mapped.start = next.mapping.start;
    while (mapped.end < range.end && query(mapped.end, &next))
        mapped.end = next.mapping.end;
    return (AddressSpan){mapped.start > range.start ? mapped.start : range.start,
                         mapped.end < range.end ? mapped.end : range.end};
}

static bool region_holds(const Memory *memory, size_t index, uint64_t address) {
    const RecordRegion *region = &memory_region(memory, index)->record;
    return region->kind != REGION_PAGEABLE && region->kind != REGION_ARRAY && address - region->address < region->size;
}

static bool is_known(Memory *memory, uint64_t address) {
    if (memory_count(memory) && region_holds(memory, memory->last_hit, address))
        return true;
    for (size_t i = 0; i < memory_count(memory); i++) {
        if (region_holds(memory, i, address)) {
            memory->last_hit = i;
            return true;
        }
    }
    BLOB_EACH(&memory->excluded, const AddressSpan, excluded) {
        if (holds(*excluded, address))
            return true;
    }
    return false;
}

static bool is_tuned(RegionKind kind, AddressSpan extent) {
    unsigned flags = 0;
    if (kind == REGION_PINNED)
        return !driver.cuMemHostGetFlags(&flags, (void *)extent.start) && flags & CU_MEMHOSTALLOC_WRITECOMBINED;
    int is_read_mostly = 0;
    int location = CU_DEVICE_INVALID;
    if (kind == REGION_MANAGED) {
        driver.cuMemRangeGetAttribute(&is_read_mostly, sizeof(int), CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY, extent.start,
                                      extent.end - extent.start);
        driver.cuMemRangeGetAttribute(&location, sizeof(int), CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION, extent.start,
                                      extent.end - extent.start);
    }
    return is_read_mostly || location != CU_DEVICE_INVALID;
}

bool memory_reach(Memory *memory, uint64_t address) {
    if (is_known(memory, address))
        return true;
    DriverAllocation allocation;
    if (!query(address, &allocation))
        return false;
    const AddressSpan extent = mapped_around(&allocation);
    memory_add(memory,
               (FoundRegion){{.kind = allocation.kind,
                              .address = extent.start,
                              .size = extent.end - extent.start,
                              .is_foreign = allocation.kind == REGION_DEVICE && allocation.device != memory->device,
                              .is_tuned = is_tuned(allocation.kind, extent)}});
    return true;
}

typedef struct {
    uint64_t block;
    AddressSpan first;
} MappedBlock;

Slice memory_list_aliases(const Memory *memory, Blob *record) {
    Slice aliases = blob_add(record, NULL, 0);
    Index blocks = {0};
    BLOB_EACH(&memory->regions, const FoundRegion, region) {
        const uint64_t end = region->record.address + region->record.size;
        DriverAllocation own;
        for (uint64_t at = region->record.address; region->record.kind == REGION_DEVICE && at < end && query(at, &own);
             at = own.mapping.end) {
            MappedBlock *block = index_add(&blocks, own.block, sizeof *block);
            block->first = block->first.end ? block->first : own.mapping;
            const RecordAlias alias = {own.mapping.start, block->first.start, own.mapping.end - own.mapping.start};
            if (own.block && alias.address != alias.original)
                aliases.size += blob_add(record, &alias, sizeof alias).size;
        }
    }
    tdestroy(blocks.root, free);
    return aliases;
}

uint64_t array_row_bytes(const CUDA_ARRAY3D_DESCRIPTOR *array) {
    const uint64_t elements = array->Width * array->NumChannels;
    switch (array->Format) {
    case CU_AD_FORMAT_UNSIGNED_INT8:
    case CU_AD_FORMAT_SIGNED_INT8:
        return elements;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF:
        return 2 * elements;
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT:
        return 4 * elements;
    default:
        return 0;
    }
}

// An array of a format or a kind that a graph file lacks is left out.
static void reach_array(Memory *memory, CUarray array) {
    BLOB_EACH(&memory->regions, const FoundRegion, region) {
        if (region->record.kind == REGION_ARRAY && region->record.address == (uintptr_t)array)
            return;
    }
    CUDA_ARRAY3D_DESCRIPTOR own;
    if (driver.cuArray3DGetDescriptor(&own, array) || !array_row_bytes(&own) || own.Flags & CUDA_ARRAY3D_SPARSE)
        return;
    const uint64_t size = array_row_bytes(&own) * (own.Height ? own.Height : 1) * (own.Depth ? own.Depth : 1);
    memory_add(memory, (FoundRegion){{REGION_ARRAY, (uintptr_t)array, size, .array = own}});
}

static void reach_textures(Memory *memory, const uint8_t *bytes, size_t size) {
    BLOB_EACH(&memory->textures, RecordTexture, texture) {
        for (size_t at = 0; at + sizeof(uint64_t) <= size && !texture->is_reached; at += sizeof(uint64_t)) {
            texture->is_reached = word_at(bytes + at) == texture->handle;
            if (texture->is_reached && texture->resource.resType == CU_RESOURCE_TYPE_ARRAY)
                reach_array(memory, texture->resource.res.array.hArray);
            else if (texture->is_reached && texture->resource.resType != CU_RESOURCE_TYPE_MIPMAPPED_ARRAY)
                memory_reach(memory, texture->resource.res.linear.devPtr);
        }
    }
}

// Copies that overlap share one region, so that what one writes the other reads.
static void add_pageable(Memory *memory, AddressSpan extent) {
    for (size_t i = memory_count(memory); i-- > 0;) {
        FoundRegion *region = memory_region(memory, i);
        const AddressSpan other = {region->record.address, region->record.address + region->record.size};
        if (region->record.kind != REGION_PAGEABLE || other.start >= extent.end || other.end <= extent.start)
            continue;
        extent.start = other.start < extent.start ? other.start : extent.start;
        extent.end = other.end > extent.end ? other.end : extent.end;
        BLOB_REMOVE(&memory->regions, region);
    }
    memory->last_hit = 0;
    memory_add(memory,
               (FoundRegion){{.kind = REGION_PAGEABLE, .address = extent.start, .size = extent.end - extent.start}});
}

void memory_reach_box(Memory *memory, const RecordBox *box) {
    if (box->array)
        reach_array(memory, box->array);
    else if (!memory_reach(memory, box->address))
        add_pageable(memory, (AddressSpan){box->address, box->address + record_box_reach(box)});
}

static bool is_mapped(const Memory *memory, uint64_t address) {
    const AddressSpan *mappings = (const AddressSpan *)memory->mappings.bytes;
    size_t low = 0;
    size_t high = memory->mappings.size / sizeof(AddressSpan);
    if (!high || address < mappings[0].start || address >= mappings[high - 1].end)
        return false;
    while (high - low > 1) {
        const size_t middle = low + (high - low) / 2;
        *(address < mappings[middle].start ? &high : &low) = middle;
    }
    return holds(mappings[low], address);
}

// Structs may be packed, so every offset is tried. A kernel may also be given a pointer just outside its array: the
// end, or a start that is moved back by a border.
void memory_scan_argument(Memory *memory, const uint8_t *bytes, size_t size) {
    reach_textures(memory, bytes, size);
    for (size_t at = 0; at + sizeof(uint64_t) <= size; at++) {
        const uint64_t word = word_at(bytes + at);
        if (!could_be_address(word) || memory_reach(memory, word) || at % sizeof word || !is_mapped(memory, word))
            continue;
        if (!memory_reach(memory, word - 1))
            memory_reach(memory, overhang_end(word));
    }
}

void memory_scan_data(Memory *memory, const uint8_t *bytes, size_t size, uint64_t address) {
    if (size <= MOST_BYTES_WITH_TEXTURES)
        reach_textures(memory, bytes, size);
    for (size_t at = -address % sizeof(uint64_t); at + sizeof(uint64_t) <= size; at += sizeof(uint64_t)) {
        const uint64_t word = word_at(bytes + at);
        if (!is_mapped(memory, word))
            continue;
        const uint64_t block = word / BLOCK_BYTES;
        uint64_t *miss = &memory->misses[block % MISS_SLOTS];
        if (*miss != block && !memory_reach(memory, word) && !memory_reach(memory, block * BLOCK_BYTES))
            *miss = block;
    }
}
