// A node: a small header, and a payload that belongs to its type. References are indexes into the plan.
#pragma once

#include "model/attributes.h"
#include "model/buffer.h"
#include "model/descriptor.h"
#include "yaml/tree.h"

// In the order of CUgraphNodeType. A row has our name, the word in a file, and the ends of the driver's and runtime's
// names.
// clang-format off
#define NODE_TYPES(X) \
    X(KERNEL, "kernel", "KERNEL", "Kernel") \
    X(MEMCPY, "memcpy", "MEMCPY", "Memcpy") \
    X(MEMSET, "memset", "MEMSET", "Memset") \
    X(HOST, "host", "HOST", "Host") \
    X(GRAPH, "graph", "GRAPH", "Graph") \
    X(EMPTY, "empty", "EMPTY", "Empty") \
    X(EVENT_WAIT, "event_wait", "WAIT_EVENT", "WaitEvent") \
    X(EVENT_RECORD, "event_record", "EVENT_RECORD", "EventRecord") \
    X(SEMAPHORE_SIGNAL, "semaphore_signal", "EXT_SEMAS_SIGNAL", "ExtSemaphoreSignal") \
    X(SEMAPHORE_WAIT, "semaphore_wait", "EXT_SEMAS_WAIT", "ExtSemaphoreWait") \
    X(ALLOC, "alloc", "MEM_ALLOC", "MemAlloc") \
    X(FREE, "free", "MEM_FREE", "MemFree") \
    X(BATCH_MEM_OP, "batch_mem_op", "BATCH_MEM_OP", "BatchMemOp") \
    X(CONDITIONAL, "conditional", "CONDITIONAL", "Conditional")
// clang-format on

#define NODE_TYPE_NAME(name, ...) NODE_##name,
typedef enum { NODE_TYPES(NODE_TYPE_NAME) NODE_TYPE_COUNT } NodeType;

extern const Word NODE_TYPE_WORDS[];

// The pairs of port and type that CUDA allows an edge, from the one that waits for most to the one that waits for
// least.
typedef enum {
    EDGE_FULL,
    EDGE_PROGRAMMATIC,
    EDGE_PROGRAMMATIC_AT_LAUNCH, // the launch-order port with the programmatic type
    EDGE_LAUNCH_ORDER,
} EdgeKind;

// In the order of the CU_GRAPH_KERNEL_NODE_PORT_ constants.
typedef enum { PORT_DEFAULT, PORT_PROGRAMMATIC, PORT_LAUNCH_ORDER } Port;
extern const Word PORT_WORDS[];
// By EdgeKind, for messages and drawings.
extern const char *const EDGE_NAMES[];

static inline Port edge_port(EdgeKind kind) {
    return kind == EDGE_FULL ? PORT_DEFAULT : kind == EDGE_PROGRAMMATIC ? PORT_PROGRAMMATIC : PORT_LAUNCH_ORDER;
}

// Whether cudaGridDependencySynchronize waits for the kernel that the edge comes from.
static inline bool edge_is_programmatic(EdgeKind kind) {
    return kind == EDGE_PROGRAMMATIC || kind == EDGE_PROGRAMMATIC_AT_LAUNCH;
}

// The type counts only with the launch-order port, since each of the others allows just one.
static inline EdgeKind edge_kind(Port port, bool is_programmatic) {
    if (port == PORT_LAUNCH_ORDER)
        return is_programmatic ? EDGE_PROGRAMMATIC_AT_LAUNCH : EDGE_LAUNCH_ORDER;
    return port == PORT_PROGRAMMATIC ? EDGE_PROGRAMMATIC : EDGE_FULL;
}

typedef struct {
    uint32_t from : 30;
    EdgeKind kind : 2;
} Edge;

typedef enum {
    ACCESS_UNKNOWN, // the node has the address, and no signature says what it does with it
    ACCESS_READ,
    ACCESS_WRITE,
    ACCESS_WAIT,    // a read that is meant to meet another node's write
    ACCESS_ADDRESS, // the node has the address, and its `reads` and `writes` say what it touches
    ACCESS_POINTER, // built code has a pointer into untyped memory, as in a capture, which says nothing of an extent
} AccessMode;

typedef struct {
    View view;
    AccessMode mode;
} Access;

typedef struct {
    const Access *items;
    uint32_t count;
} Accesses;

static inline bool may_write(const Access *access) {
    return access->mode == ACCESS_WRITE || access->mode == ACCESS_UNKNOWN || access->mode == ACCESS_POINTER;
}

typedef enum {
    ARGUMENT_NUMBER,
    ARGUMENT_NULL,
    ARGUMENT_VIEW,
    ARGUMENT_HANDLE,
    ARGUMENT_GRAPH,
    ARGUMENT_STRUCT,
    ARGUMENT_BYTES,
    ARGUMENT_FAULT_WORD,  // where a condition kernel reports a fault
    ARGUMENT_DEVICE_NODE, // the handle of a kernel node that is device-updatable
    ARGUMENT_TENSOR_MAP,  // this and the rest have a descriptor
    ARGUMENT_TEXTURE,
    ARGUMENT_SURFACE,
} ArgumentKind;

typedef struct Argument Argument;

typedef struct {
    Argument *items;
    uint32_t count;
    uint32_t size; // of a struct whose layout is the compiler's, once bound; 0 for one that is laid out as C would
} Arguments;

struct Argument {
    Place place;
    ArgumentKind kind : 4;
    DType dtype : 5;     // of a number: its own if `is_typed`, and after binding the one that it is passed as
    AccessMode mode : 4; // of a view or a descriptor, after binding
    bool is_typed : 1;
    bool is_from_file : 1; // a struct that is bytes of one file, with other values at some offsets
    uint32_t offset : 16;  // of a value in a struct that has a `size`, from the start of the outermost one
    union {
        Number number;
        View view;
        uint32_t handle; // in Plan.conditionals or Plan.device_nodes
        uint32_t graph;
        const Descriptor *descriptor;
        struct {
            Arguments fields;
            const char *const *field_names; // NULL for a list
        };
        struct {
            const uint8_t *data;
            uint32_t size;
            uint32_t file_offset;
            const char *file; // NULL if they are written out
        } bytes;
    };
};

static inline bool has_descriptor(const Argument *argument) {
    return argument->kind >= ARGUMENT_TENSOR_MAP;
}

// In the order of CUfunc_cache.
typedef enum { CACHE_DEFAULT, CACHE_PREFER_SHARED, CACHE_PREFER_L1, CACHE_PREFER_EQUAL } CacheConfig;
extern const Word CACHE_WORDS[];

typedef struct {
    uint32_t function;
    uint32_t grid[3];
    uint32_t block[3];
    uint32_t shared;
    CacheConfig cache;
    uint32_t device_node;               // 1 + its index in Plan.device_nodes, or 0 if it is not device-updatable
    const LaunchAttributes *attributes; // NULL if none is set
    Arguments arguments;
    const Accesses *stated; // its `reads` and `writes`; NULL if it has neither key
} KernelNode;

static inline bool kernel_has_attribute(const KernelNode *kernel, Attribute attribute) {
    return kernel->attributes && kernel->attributes->are_set >> attribute & 1;
}

// Its three words, which are zeros if it is not set.
static inline const uint32_t *kernel_attribute(const KernelNode *kernel, Attribute attribute) {
    static const uint32_t UNSET[3] = {0};
    return kernel->attributes ? kernel->attributes->words[attribute] : UNSET;
}

typedef struct {
    View view;
    uint64_t pitch;     // bytes from one row to the next
    uint64_t rows;      // from one slice to the next
    uint64_t origin[3]; // in a CUDA array: bytes, rows and slices
} CopySide;

typedef struct {
    CopySide from;
    CopySide to;
    uint64_t width; // in bytes
    uint64_t height;
    uint64_t depth;
} MemcpyNode;

typedef struct {
    View to;
    DType dtype; // of the value
    Number value;
    uint32_t pattern;
    uint32_t element_size;
    uint64_t width; // in elements of `element_size`
    uint64_t height;
    uint64_t pitch;
} MemsetNode;

typedef enum { HOST_NOTHING, HOST_PRINT, HOST_SLEEP, HOST_FUNCTION } HostAction;

// Text, then the value of a formula unless that is NULL.
typedef struct {
    const char *text;
    const Expr *formula;
} PrintPiece;

typedef struct {
    HostAction action;
    const PrintPiece *pieces;
    uint32_t piece_count;
    double sleep_us;
    uint32_t function;
    Arguments arguments;
    const Accesses *stated; // as for a kernel
} HostNode;

// A child graph that is made by capturing what a host function queues on a stream.
typedef struct {
    uint32_t function;
    Arguments arguments;    // those after the stream
    const Accesses *stated; // as for a kernel
} CallNode;

typedef enum { OWNERSHIP_CLONE, OWNERSHIP_MOVE, OWNERSHIP_EITHER } Ownership;

typedef struct {
    uint32_t semaphore;
    uint64_t value;
} SemaphoreValue;

typedef struct {
    const SemaphoreValue *values;
    uint32_t count;
} SemaphoreNode;

typedef enum { MEM_OP_WRITE, MEM_OP_WAIT, MEM_OP_BARRIER, MEM_OP_FLUSH } MemOpKind;
// In the order of CUstreamWaitValue_flags.
typedef enum { COMPARE_GEQ, COMPARE_EQ, COMPARE_AND, COMPARE_NOR } Comparison;

typedef struct {
    MemOpKind kind;
    Place place;
    View view;
    DType dtype;   // of the integer
    uint64_t bits; // the value, as stored in that dtype
    Comparison comparison;
    bool is_system_wide;
    bool flushes; // a wait that is followed by a flush of remote writes
} MemOp;

typedef struct {
    const MemOp *ops;
    uint32_t count;
} BatchNode;

typedef enum { CONDITIONAL_IF, CONDITIONAL_WHILE, CONDITIONAL_DO_WHILE, CONDITIONAL_SWITCH } ConditionalForm;

typedef struct {
    ConditionalForm form;
    uint32_t handle;     // in Plan.conditionals
    const Expr *formula; // NULL for a constant
    uint32_t constant;
    uint32_t initial; // the handle's default
    bool is_argument;

    // The tool's own one-thread kernels, each NULL where it is not needed.
    KernelNode *arm;        // first in the graph that holds the node: sets the default again within a loop
    KernelNode *before;     // just before the node
    KernelNode *body_start; // first in the body
    KernelNode *body_end;   // last in the body
} ConditionalNode;

typedef struct {
    const char *name;
    const char *label;    // what it is for, with / between the levels; may be NULL
    const int64_t *index; // `rank` of them
    const Pair *source;   // its name and its keys in the file; shared by the nodes of one `for`; may be NULL
    union {
        KernelNode *kernel;
        MemcpyNode *copy;
        MemsetNode *fill;
        HostNode *host;
        CallNode *call; // of a graph node that `is_call`
        SemaphoreNode *semaphores;
        BatchNode *batch;
        ConditionalNode *conditional;
        Ownership ownership; // never OWNERSHIP_EITHER once the plan is bound
        uint32_t event;
        uint32_t buffer; // of an alloc or a free
    };
    uint32_t graph;
    uint32_t first_edge; // from the nodes that it waits for, in the order written
    uint32_t edge_count;
    uint32_t first_nested; // the graphs in it: a child, or the bodies
    uint32_t nested_count;
    uint32_t allowed; // a bit for each DiagCode that `allow` silences
    uint32_t origin;  // in a plan that a builder made: its index in what that was made from, or NONE
    NodeType type : 8;
    uint8_t rank;
    uint8_t partition; // 1 + its index in Plan.partitions, or 0 for the whole GPU
    bool is_disabled : 1;
    bool is_internal : 1; // a kernel of the tool's own, named after the conditional that it serves: loop.test
    bool is_call : 1;     // a graph node that holds no graph of the plan
    bool has_failed : 1;  // it has had an error, and its payload is not to be read
} Node;

Place node_place(const Node *node);
// The place of a key's value, or the node's if it has no such key.
Place node_key_place(const Node *node, const char *key);

// The kernel, host function or library function that it calls, or NONE.
static inline uint32_t node_symbol(const Node *node) {
    if (node->type == NODE_KERNEL && node->kernel)
        return node->kernel->function;
    if (node->is_call)
        return node->call->function;
    return node->type == NODE_HOST && node->host ? node->host->function : NONE;
}

// Its `reads` and `writes`, or NULL if it has neither key.
static inline const Accesses *node_stated(const Node *node) {
    if (node->is_call)
        return node->call->stated;
    if (node->type == NODE_KERNEL)
        return node->kernel->stated;
    return node->type == NODE_HOST ? node->host->stated : NULL;
}

static inline bool node_is_child(const Node *node) {
    return node->type == NODE_GRAPH && !node->is_call;
}

// Whether it can be given a partition: it runs on multiprocessors, or holds nodes that may.
static inline bool node_takes_partition(const Node *node) {
    return node->type == NODE_KERNEL || node->type == NODE_MEMCPY || node->type == NODE_MEMSET ||
           node->type == NODE_GRAPH || node->type == NODE_CONDITIONAL;
}

static inline bool node_is_loop(const Node *node) {
    return node->type == NODE_CONDITIONAL &&
           (node->conditional->form == CONDITIONAL_WHILE || node->conditional->form == CONDITIONAL_DO_WHILE);
}

static inline bool node_allows(const Node *node, DiagCode code) {
    return node->allowed & (1U << code);
}
