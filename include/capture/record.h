// What the injected library leaves for `capture`: raw structs, which only the same build reads.
//
// In the folder that RECORD_DIRECTORY_VARIABLE names, each graph that is launched or refused claims a folder, which is
// named by the graph's number and holds:
//   record               the structs below, with a Record last; it appears once all else is written
//   module_K.cubin       each module that a kernel is in
//   R.before, R.after    the region whose `file` is R, with holes where chunks are zero (before) or unchanged (after)
//   update/              the same, without data, for the first new graph with which cuGraphExecUpdate failed
#pragma once

#include "model/attributes.h"

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define RECORD_DIRECTORY_VARIABLE "CUGRAPHRUN_CAPTURE"

// Files beside the numbered folders. The first is written by `capture`, the others by the library.
#define RECORD_REQUEST "request"           // a RecordRequest
#define RECORD_PROGRESS "progress"         // a RecordProgress, while memory is being saved
#define RECORD_STARTED "started"           // empty: some process initialised CUDA
#define RECORD_INSTANTIATED "instantiated" // empty
#define RECORD_UNAVAILABLE "unavailable"   // text: why some process could not be watched
#define RECORD_TROUBLE "trouble"           // text: a line for each problem that belongs to no graph

// Files in a numbered folder.
#define RECORD_STATUS "status" // a RecordStatus, which the library keeps up to date
#define RECORD_UPDATE "update"
#define RECORD_FILE "record"
#define RECORD_BEGUN "begun"   // empty: the launch to record was reached
#define RECORD_FAILED "failed" // text: why there is no record
#define RECORD_MODULE "module_%u.cubin"
#define RECORD_BEFORE "%u.before"
#define RECORD_AFTER "%u.after"

enum { RECORD_VERSION = 3, MOST_GRAPH_RANGES = 64, CHUNK_BYTES = 1 << 20, CUPTI_NAMES_BYTES = 1 << 14 };

// Where a tensor map can lie in a struct.
enum { TENSOR_MAP_ALIGNMENT = 64 };

// A word that equals a texture's handle is taken for that in a region of up to this size, and for a number in a larger.
enum { MOST_BYTES_WITH_TEXTURES = 64 << 10 };

// For the last two, every launch is recorded over the one before.
typedef enum { LAUNCH_BY_NUMBER, LAUNCH_FAILING, LAUNCH_LAST } LaunchChoice;

typedef struct {
    uint32_t first;
    uint32_t last;
} GraphRange;

typedef struct {
    uint32_t version;
    uint32_t range_count; // 0 for all graphs
    GraphRange ranges[MOST_GRAPH_RANGES];
    LaunchChoice choice;
    uint32_t launch;     // counted from 0
    uint64_t timeout_us; // for the GPU to become idle; 0 for none
    bool wants_all_memory;
    char cupti_names[CUPTI_NAMES_BYTES]; // to try in turn, each with its NUL; an empty one ends them
} RecordRequest;

typedef struct {
    char text[64]; // "CUDA_ERROR_ILLEGAL_ADDRESS", or empty
} ErrorName;

typedef struct {
    uint64_t launches;
    uint64_t failed_launch; // the first, if there is an error
    ErrorName error;
    bool has_faulted; // it failed on the GPU, and not in the call
} RecordStatus;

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
    uint16_t port; // this and the next as in CUgraphEdgeData
    uint16_t type;
} RecordEdge;

// Why a kernel may not replay faithfully.
typedef enum { DOUBT_NO_IMAGE, DOUBT_SEVERAL_IMAGES, DOUBT_UNKNOWN_ATTRIBUTE, DOUBT_COUNT } KernelDoubt;

// The part of a CUlaunchAttributeValue that any attribute uses.
typedef union {
    uint32_t words[3];
    CUaccessPolicyWindow window;
    struct {
        int is_set;
        CUgraphDeviceNode handle;
    } updatable;
} RecordAttribute;

typedef struct {
    CUfunction function; // means nothing outside the program
    Slice symbol;
    Slice arguments; // of Slice
    uint32_t module;
    uint32_t grid[3];
    uint32_t block[3];
    uint32_t shared;
    CUfunc_cache cache;
    uint32_t attributes_set; // a bit for each Attribute
    RecordAttribute attributes[ATTRIBUTE_COUNT];
    uint32_t doubts; // a bit for each KernelDoubt
} RecordKernel;

// `depth` planes of `height` rows of `width` bytes.
typedef struct {
    uint64_t address; // 0 for a CUDA array
    uint64_t width;
    uint64_t height;
    uint64_t depth;
    uint64_t row_pitch;
    uint64_t plane_pitch;
    CUarray array;
    uint64_t origin[3]; // in that: bytes, rows and planes
} RecordBox;

typedef struct {
    CUgraphNode handle; // means nothing outside the program
    CUgraphNodeType type;
    bool is_disabled;
    bool is_unread;     // the driver did not give its parameters
    CUcontext context;  // NULL if it is not known; it too means nothing outside the program
    uint32_t partition; // 1 + its index in Record.partitions, or 0
    uint64_t epoch;     // when it got its parameters, as RecordFree counts
    Slice label;        // the NVTX ranges that were open when it was made; may be empty
    Slice edges;        // of RecordEdge
    Slice bodies;       // of Slice, each of RecordNode: a child graph, or the bodies of a conditional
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
    REGION_ARRAY, // its address is its handle, and its data has no gaps
    REGION_GRAPH, // made by an alloc node and not freed; it counts as zero before the launch
} RegionKind;

enum { CHUNK_NONZERO = 1, CHUNK_CHANGED = 2 };

typedef struct {
    RegionKind kind;
    uint64_t address;
    uint64_t size;
    Slice chunks; // a byte for each CHUNK_BYTES: whether it was nonzero before, and whether it changed
    uint32_t file;
    bool is_foreign;   // it is on another GPU
    bool is_gone;      // it could not be read, and counts as zero
    bool is_unreached; // nothing seems to point to it
    bool is_tuned;     // it has advice, or is write-combined
    CUDA_ARRAY3D_DESCRIPTOR array;

    uint32_t module; // this and the rest for variables only
    Slice symbol;
    bool is_as_loaded;
    bool holds_code; // the loader puts the addresses of functions in it
} RecordRegion;

// Memory that is mapped at two addresses.
typedef struct {
    uint64_t address;
    uint64_t original;
    uint64_t size;
} RecordAlias;

// Memory that the program gave back. It did so after it made a node if the epoch is above that node's.
typedef struct {
    uint64_t address;
    uint64_t size;
    uint64_t epoch;
} RecordFree;

// A texture or a surface.
typedef struct {
    uint64_t handle;
    bool is_surface;
    bool has_view;
    bool is_reached; // its handle was found, and its memory is among the regions
    CUDA_RESOURCE_DESC resource;
    CUDA_TEXTURE_DESC texture;
} RecordTexture;

// A call that encoded a tensor map. Its lists start with the innermost dimension, and `strides` with the second.
typedef struct {
    uint8_t bytes[sizeof(CUtensorMap)];
    uint64_t address;
    CUtensorMapDataType type;
    uint32_t rank;
    uint64_t extents[5];
    uint64_t strides[4];
    uint32_t box[5];
    uint32_t element_strides[5];
    int32_t lower[3];
    int32_t upper[3];
    uint32_t channels;
    uint32_t pixels; // 0 unless it is for im2col
    uint32_t interleave;
    uint32_t swizzle;
    uint32_t l2_promotion;
    uint32_t fill;
} RecordTensorMap;

typedef struct {
    uint32_t sms;
    uint32_t overlaps; // whether it has some, but not all, of the SMs of another
} RecordPartition;

typedef enum {
    OUTCOME_ENDED,
    OUTCOME_FAULTED,
    OUTCOME_CALL_FAILED,
    OUTCOME_TIMED_OUT,
    OUTCOME_CUT_OFF, // the program ended in the launch
    OUTCOME_NOT_INSTANTIATED,
    OUTCOME_NOT_LAUNCHED,
} RecordOutcome;

typedef struct {
    Slice nodes;              // of RecordNode, in the order of their creation
    Slice aliases;            // of RecordAlias
    Slice frees;              // of RecordFree
    Slice textures;           // of RecordTexture: all that exist
    Slice tensor_maps;        // of RecordTensorMap: those in arguments
    Slice partitions;         // of RecordPartition
    Slice name;               // the NVTX ranges that were open when it was instantiated, or else launched
    Slice escaped;            // texts padded with NULs: the kernels and calls that missed its stream capture
    ContextLimits limits;     // those that the program has set
    bool has_unknown_setting; // it has set something of the context or a stream that a graph file cannot
    Slice regions;            // of RecordRegion
    Slice device;             // its name
    CUuuid uuid;
    uint32_t compute_capability; // 90
    uint32_t module_count;
    uint64_t flags; // of instantiation
    uint64_t launch;
    RecordOutcome outcome;
    ErrorName error;
    CUgraphExecUpdateResult refusal; // in the record of an update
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

static inline bool bytes_are_zero(const uint8_t *bytes, uint64_t size) {
    return size == 0 || (bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0);
}

static inline uint64_t word_at(const uint8_t *bytes) {
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

static inline bool could_be_address(uint64_t word) {
    return word >= 1U << 16 && word < 1ULL << 56;
}

// The next multiple of 1 MiB. Large allocations start at such addresses, so this is where to look for the one that a
// pointer lies just in front of.
static inline uint64_t overhang_end(uint64_t address) {
    return (address | ((1 << 20) - 1)) + 1;
}

// The address that a batch operation waits on or writes to, or 0 if it has none.
static inline uint64_t operation_address(const CUstreamBatchMemOpParams *operation) {
    const CUstreamBatchMemOpType type = operation->operation;
    const bool has_one = type == CU_STREAM_MEM_OP_WAIT_VALUE_32 || type == CU_STREAM_MEM_OP_WAIT_VALUE_64 ||
                         type == CU_STREAM_MEM_OP_WRITE_VALUE_32 || type == CU_STREAM_MEM_OP_WRITE_VALUE_64;
    return has_one ? operation->writeValue.address : 0;
}
