// What the injected library leaves for `capture`: raw structs, which only the same build reads.
//
// In the folder that RECORD_DIRECTORY_VARIABLE names, each graph that is launched claims the folder N. That holds:
//   record               the structs below, with a Record last; it appears once all else is written
//   module_K.cubin       each module that a kernel is in
//   R.before, R.after    region R, with holes for the chunks that are zero and unchanged respectively
#pragma once

#include "model/attributes.h"

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>

#define RECORD_DIRECTORY_VARIABLE "CUGRAPHRUN_CAPTURE"

// Files beside the numbered folders. The first is written by `capture`, the others by the library.
#define RECORD_REQUEST "request"           // a RecordRequest
#define RECORD_PROGRESS "progress"         // a RecordProgress, while memory is being saved
#define RECORD_STARTED "started"           // empty: some process initialised CUDA
#define RECORD_INSTANTIATED "instantiated" // empty
#define RECORD_UNAVAILABLE "unavailable"   // text: why some process could not be watched
// Files in a numbered folder.
#define RECORD_FILE "record"
#define RECORD_BEGUN "begun"   // empty: the launch to record was reached
#define RECORD_FAILED "failed" // text: why there is no record
#define RECORD_MODULE "module_%u.cubin"
#define RECORD_BEFORE "%u.before"
#define RECORD_AFTER "%u.after"

enum { RECORD_VERSION = 2, MOST_GRAPH_RANGES = 64, CHUNK_BYTES = 1 << 20 };

typedef struct {
    uint32_t first;
    uint32_t last;
} GraphRange;

typedef struct {
    uint32_t version;
    uint32_t range_count; // 0 for all graphs
    GraphRange ranges[MOST_GRAPH_RANGES];
    uint32_t launch;     // counted from 0
    uint64_t timeout_us; // for the GPU to become idle; 0 for none
    bool wants_all_memory;
} RecordRequest;

typedef struct {
    uint32_t graph;
    uint64_t done;
    uint64_t total;
} RecordProgress;

// Bytes of the record file, aligned to 8. Text includes its NUL.
typedef struct {
    uint64_t offset;
    uint64_t size;
} Slice;

typedef struct {
    uint32_t from; // in the same graph
    uint32_t port; // CUgraphEdgeData.from_port
} RecordEdge;

// Why a kernel may not replay faithfully.
typedef enum { DOUBT_NO_IMAGE, DOUBT_SEVERAL_IMAGES, DOUBT_DEVICE_UPDATABLE, DOUBT_TEXTURE, DOUBT_COUNT } KernelDoubt;

// Launch attributes that change speed alone, and that a graph file has no key for.
typedef enum { HINT_ACCESS_POLICY, HINT_SYNC_DOMAIN, HINT_CARVEOUT, HINT_CLUSTER_POLICY, HINT_COUNT } KernelHint;

typedef struct {
    CUfunction function; // means nothing outside the program
    Slice symbol;
    Slice arguments; // of Slice
    uint32_t module;
    uint32_t grid[3];
    uint32_t block[3];
    uint32_t shared;
    LaunchAttributes attributes;
    uint32_t doubts; // a bit for each KernelDoubt
    uint32_t hints;  // a bit for each KernelHint
} RecordKernel;

// `depth` planes of `height` rows of `width` bytes.
typedef struct {
    uint64_t address; // 0 for a CUDA array
    uint64_t width;
    uint64_t height;
    uint64_t depth;
    uint64_t row_pitch;
    uint64_t plane_pitch;
} RecordBox;

typedef struct {
    CUgraphNode handle; // means nothing outside the program
    CUgraphNodeType type;
    bool is_disabled;
    bool is_unread; // the driver did not give its parameters
    Slice edges;    // of RecordEdge
    Slice bodies;   // of Slice, each of RecordNode: a child graph, or the bodies of a conditional
    union {
        RecordKernel kernel;
        struct {
            RecordBox from;
            RecordBox to;
        } copy;
        struct {
            RecordBox to;
            uint32_t value;
            uint32_t element_size;
        } set;
        CUevent event;
        struct {
            uint64_t address;
            uint64_t size; // 0 in a free node
        } allocation;
        Slice operations; // of CUstreamBatchMemOpParams
        struct {
            uint64_t handle;
            CUgraphConditionalNodeType type;
            uint32_t value; // at the start of a launch
        } conditional;
    };
} RecordNode;

typedef enum {
    REGION_DEVICE,
    REGION_PINNED,
    REGION_PAGEABLE,
    REGION_MANAGED,
    REGION_VARIABLE,
    REGION_GRAPH, // made by an alloc node and not freed; it counts as zero before the launch
} RegionKind;

enum { CHUNK_NONZERO = 1, CHUNK_CHANGED = 2 };

typedef struct {
    RegionKind kind;
    uint64_t address;
    uint64_t size;
    Slice chunks;    // a byte for each CHUNK_BYTES: whether it was nonzero before, and whether it changed
    bool is_foreign; // it is on another GPU

    uint32_t module; // this and the rest for variables only
    Slice symbol;
    bool is_as_loaded;
    bool holds_code; // the loader puts the addresses of functions in it
} RecordRegion;

typedef struct {
    Slice nodes;   // of RecordNode, in the order of their creation
    Slice regions; // of RecordRegion
    Slice device;  // its name
    CUuuid uuid;
    uint32_t compute_capability; // 90
    uint32_t module_count;
    uint64_t flags; // of instantiation
    uint32_t launch;
    bool has_results; // false if the launch failed, or did not end in time
} Record;

static inline bool request_wants(const RecordRequest *request, uint32_t graph) {
    for (uint32_t i = 0; i < request->range_count; i++)
        if (graph >= request->ranges[i].first && graph <= request->ranges[i].last)
            return true;
    return request->range_count == 0;
}

// From its first byte to its last.
static inline uint64_t record_box_reach(const RecordBox *box) {
    return (box->depth - 1) * box->plane_pitch + (box->height - 1) * box->row_pitch + box->width;
}

static inline uint64_t chunk_count(uint64_t bytes) {
    return (bytes + CHUNK_BYTES - 1) / CHUNK_BYTES;
}

static inline uint64_t chunk_size(uint64_t bytes, uint64_t chunk) {
    const uint64_t rest = bytes - chunk * CHUNK_BYTES;
    return rest < CHUNK_BYTES ? rest : CHUNK_BYTES;
}

static inline bool bytes_are_zero(const uint8_t *bytes, uint64_t size) {
    return size == 0 || (bytes[0] == 0 && __builtin_memcmp(bytes, bytes + 1, size - 1) == 0);
}

static inline uint64_t word_at(const uint8_t *bytes) {
    uint64_t word;
    __builtin_memcpy(&word, bytes, sizeof word);
    return word;
}

static inline bool could_be_address(uint64_t word) {
    return word >= 1U << 16 && word < 1ULL << 56;
}

// Where to look for the allocation that a pointer lies just in front of. Large ones start at multiples of 2 MiB.
static inline uint64_t overhang_end(uint64_t address) {
    return (address | ((1 << 20) - 1)) + 1;
}

// 0 for an operation that has none.
static inline uint64_t operation_address(const CUstreamBatchMemOpParams *operation) {
    const CUstreamBatchMemOpType type = operation->operation;
    const bool has_none = type == CU_STREAM_MEM_OP_BARRIER || type == CU_STREAM_MEM_OP_FLUSH_REMOTE_WRITES;
    return has_none ? 0 : operation->writeValue.address;
}
