// Finds the allocations that a graph can reach, by asking the driver about whatever looks like a pointer.
#pragma once

#include "blob.h"

typedef struct {
    RecordRegion record;
    const uint8_t *loaded; // what a variable held when it was loaded; NULL for zeros
    bool is_freed;         // by the graph
} FoundRegion;

typedef struct {
    CUdevice device;
    Blob regions;     // of FoundRegion
    Blob excluded;    // of AddressSpan: graph memory and the handles of nodes, which are not to be saved
    Blob mappings;    // of AddressSpan: this process's address space, in order
    Blob textures;    // of RecordTexture
    uint64_t *misses; // a cache of the blocks of addresses that are not CUDA's
    size_t last_hit;  // the region in which an address was last found
} Memory;

// 0 for a format that a graph file lacks.
uint64_t array_row_bytes(const CUDA_ARRAY3D_DESCRIPTOR *array);

Memory memory_new(CUdevice device);
void memory_free(Memory *memory);

static inline size_t memory_count(const Memory *memory) {
    return memory->regions.size / sizeof(FoundRegion);
}

// Valid until a region is added.
static inline FoundRegion *memory_region(const Memory *memory, size_t index) {
    return &((FoundRegion *)memory->regions.bytes)[index];
}

void memory_add(Memory *memory, FoundRegion region);
void memory_exclude(Memory *memory, uint64_t address, uint64_t size);
// Adds the allocation at `address`. False if CUDA knows of none.
bool memory_reach(Memory *memory, uint64_t address);
// Adds what a copy or a memset touches, which may be memory that CUDA does not know.
void memory_reach_box(Memory *memory, const RecordBox *box);
// Appends a RecordAlias for each mapping in the regions that shows the same memory as an earlier one.
Slice memory_list_aliases(const Memory *memory, Blob *record);
// Follows the pointers, at any offset, and the handles of textures in a kernel's argument.
void memory_scan_argument(Memory *memory, const uint8_t *bytes, size_t size);
// Follows the pointers, aligned to 8, in data that came from `address`.
void memory_scan_data(Memory *memory, const uint8_t *bytes, size_t size, uint64_t address);
