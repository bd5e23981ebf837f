// The fourteen node types. Each has a NodeKind, which gives its keys, where CUDA allows it, and the hooks that read,
// bind, lower, compare and write a node. To lower a node is to make the driver's parameters for it.
#pragma once

#include "reader/reader.h"
#include "yaml/keys.h"
#include "yaml/writer.h"

#include <cuda.h>
#include <stdatomic.h>

// What the kernels of a graph do on the device.
typedef struct {
    bool launch_graphs;
    bool update_graphs;
} DeviceGraphCalls;

// The state of a piece of graph memory, once an executable graph and those before it are built.
typedef enum {
    ALLOCATION_LIVE,
    ALLOCATION_FREED,
    ALLOCATION_REUSABLE, // freed, and an alloc node was made after that
} AllocationState;

// What a node type is told of an update.
typedef struct {
    const Plan *old_plan;
    const Plan *new_plan;
    UpdateMethod method;
    const uint32_t *partners;     // by node of the new plan: the node of the old one that it takes over
    uint32_t *buffers;            // by buffer of the new plan: the old one with the same address, or NONE
    AllocationState *allocations; // by buffer of the new plan
    uint32_t *old_ranks;          // by conditional: how many handles its outermost graph makes before it
    uint32_t *new_ranks;

    // Of the executable graph that holds the node, as it was instantiated.
    uint32_t flags;
    DeviceGraphCalls kernels;
    bool launches_in_partition; // one of the kernels that launch graphs is in a partition
    bool is_as_instantiated;    // no update has come between
} UpdateContext;

// Why the driver will refuse an update of a node, or with UPDATE_UNKNOWN why it may. With METHOD_NODES,
// UPDATE_NOT_SUPPORTED is a change that no driver call can express.
typedef struct {
    UpdateResult result;
    const char *key; // of the new node, to point at; may be NULL
    char *text;      // follows the node's name: what changed, and the rule that it breaks
    const char *help;
} Refusal;

// Whether the new node's parameters differ from those of the old one, which is of the same type. `refusal` starts
// empty, and stays so if the driver takes the change. The caller frees its text.
bool node_diff(const UpdateContext *update, const Node *old, const Node *new, Refusal *refusal);

bool same_function(const UpdateContext *update, uint32_t old_symbol, uint32_t new_symbol);
// Whether two kernel nodes have the same grid, block, shared memory and arguments.
bool same_call(const UpdateContext *update, const KernelNode *old, const KernelNode *new);
DeviceGraphCalls kernel_graph_calls(const Plan *plan, const KernelNode *kernel);

uint64_t volume(const uint32_t size[3]);
// "2" or "[2, 2, 1]", and "none" for zeros.
ShortText format_dimensions(const uint32_t size[3]);

// What a library call has queued.
typedef struct {
    CUgraph graph;       // NULL once it has been moved into another
    uint32_t node_count; // with those of its children
    bool allocates;
} CapturedCall;

// Makes tensor maps, textures and surfaces. The layer that has the driver defines it.
typedef struct Descriptors Descriptors;

// The addresses and CUDA handles that a plan's indexes stand for, which lowering puts into the driver's parameters.
typedef struct Lowering Lowering;
struct Lowering {
    const Plan *plan;
    CUcontext context;
    const CUcontext *partitions;
    int device;
    const CUdeviceptr *addresses;     // by buffer
    const uint8_t *const *host_bytes; // by buffer, where the host can read it
    const CUarray *arrays;            // by buffer
    const CUfunction *kernels;        // by symbol
    const CUgraph *graphs;
    const CapturedCall *calls; // by node; NULL if the plan has none
    const CUgraphExec *execs;  // by graph
    const CUgraphConditionalHandle *handles;
    const CUgraphDeviceNode *device_nodes;
    const CUevent *events;
    const CUexternalSemaphore *semaphores;
    const uint64_t *semaphore_bases; // added to each value
    CUdeviceptr fault_word;
    const atomic_bool *prints_enabled; // whether `print` nodes print
    Arena *scratch;                    // for what the driver copies during the call
    Arena *lasting;                    // for what it uses at each launch
    Descriptors *descriptors;
    // Writes the value of an argument that has a descriptor, and reports a failure.
    void (*encode)(const Lowering *lowering, const Argument *argument, uint8_t *value);
};

CUdeviceptr view_address(const Lowering *lowering, View view);

static inline CUcontext node_context(const Lowering *lowering, const Node *node) {
    return node->partition ? lowering->partitions[node->partition - 1] : lowering->context;
}

// Where nodes are written, and the names that the flat file gives to buffers and handles, by index.
typedef struct {
    const Plan *plan;
    Writer *writer;
    const char *folder; // paths are written to work from here, or as absolute ones if it is NULL
    const char *const *buffers;
    const char *const *handles;
    const char *const *device_nodes;
    bool is_raw; // the memory is untyped, as a capture's is: sizes are in Mi, bit patterns in hexadecimal
} NodeWriter;

// What a graph can ask for that not every driver or GPU has. The first are the node types, by NodeType.
typedef enum {
    FEATURE_ELSE_AND_SWITCH = NODE_TYPE_COUNT,
    FEATURE_MOVED_CHILD,
    FEATURE_FIRST_ATTRIBUTE,
    FEATURE_EDGE_PORTS = FEATURE_FIRST_ATTRIBUTE + ATTRIBUTE_COUNT,
    FEATURE_WIDE_VALUES,
    FEATURE_WAIT_NOR,
    FEATURE_FLUSH,
    FEATURE_MANAGED,
    FEATURE_ADDRESS,
    FEATURE_TENSOR_MAP,
    FEATURE_PARTITION,
    FEATURE_COUNT
} Feature;

// A bit for each Feature.
typedef uint64_t Features;
G_STATIC_ASSERT(FEATURE_COUNT < 64);

static inline Features feature_if(bool is_used, Feature feature) {
    return (Features)is_used << feature;
}

// What a feature needs of the driver and the GPU. Zeros are no requirement.
typedef struct {
    int driver_version; // as cuDriverGetVersion counts
    int capability;     // the major one
    CUdevice_attribute attribute;
    const char *attribute_name;
} Requirements;

#define DEVICE_ATTRIBUTE(name) .attribute = CU_DEVICE_ATTRIBUTE_##name, .attribute_name = "CU_DEVICE_ATTRIBUTE_" #name

// A row of LAUNCH_ATTRIBUTES.
typedef struct {
    const char *key;
    CUlaunchAttributeID id;
    AttributeForm form;
    const Word *words;
    const Key *keys;
    const char *member; // of CUlaunchAttributeValue
    int64_t least;
    int64_t most;          // for dimensions, of their product too
    uint32_t flag;         // the GraphFlag without which it does nothing, or 0
    bool counts_zero;      // a value of zeros is not the same as none
    const char *why_fixed; // why cuGraphExecUpdate refuses to change it while it has effect; NULL if it accepts
    const char *remedy;    // the help for a change that is refused; may be NULL
    Requirements needs;
} AttributeKind;

extern const AttributeKind ATTRIBUTE_KINDS[ATTRIBUTE_COUNT];

// Fills `out` with the attributes that are set and have effect under these flags, and returns their number.
uint32_t lower_attributes(const Lowering *lowering, const KernelNode *kernel, uint32_t flags, CUlaunchAttribute *out);
// Sets an attribute from the driver's value. For the access policy, the caller sets the window's view.
void attribute_from_driver(LaunchAttributes *all, Attribute attribute, const CUlaunchAttributeValue *value);

// Where a plan's buffers and handles go when some are added or removed: by old index, the new one or NONE.
typedef struct {
    Plan *plan;
    const uint32_t *buffers;
    const uint32_t *handles;
    const uint32_t *device_nodes;
    bool is_dangling;      // a buffer or a handle that is gone was still referred to
    struct PlanUses *uses; // if not NULL, each buffer and handle that is referred to is marked there
} Renumbering;

// By index, which of a plan's buffers and handles are referred to.
typedef struct PlanUses {
    bool *buffers;
    bool *handles;
    bool *device_nodes;
} PlanUses;

void renumber_buffer(Renumbering *map, uint32_t *buffer);
// Replaces the formula, which may be NULL, with a copy.
void renumber_formula(Renumbering *map, const Expr **formula);

typedef enum {
    TRAIT_IN_BODY = 1,
    TRAIT_IN_DEVICE_GRAPH = 2,
    TRAIT_CAN_BE_DISABLED = 4,
    TRAIT_ADDS_ORDER = 8,   // it can order nodes that no edge joins
    TRAIT_KEEPS_PLACE = 16, // a rewrite must not order it with any further node
} NodeTrait;

enum { MOST_NODE_KEYS = 32 };

// A hook that a type has no use for is NULL. `found` has the node's value for each of `keys`, or NULL.
typedef struct {
    const char *help;
    const Key *keys;
    uint32_t traits;
    Requirements needs;

    // For a type that other nodes can name: runs for the whole graph before any node is resolved.
    bool (*declare)(Reader *reader, Node *node, const Value *const *found);
    const char *naming_key; // if not NULL, only a node with this key is declared, and has its name in scope
    bool (*resolve)(Reader *reader, Node *node, const Value *const *found);
    // Checks the node against the compiled code, once its symbol has been found.
    bool (*bind)(const Plan *plan, Node *node, Diagnostics *diags);
    // Appends an Access for each view that the node itself touches.
    void (*accesses)(const Plan *plan, const Node *node, GArray *accesses);
    // Fills the union in `params`. The caller makes the graph node from it.
    void (*lower)(const Lowering *lowering, const Node *node, CUgraphNodeParams *params);
    // As node_diff. It leaves out `enabled` and the graphs in the node.
    bool (*diff)(const UpdateContext *update, const Node *old, const Node *new, Refusal *refusal);
    // Writes its own keys, but not the graphs in it.
    void (*write)(const NodeWriter *out, const Node *node);
    // Adds a few words to the type's name in `out`, for a drawing. Brief ones hold for all the nodes of a `for`.
    // Without this hook the drawing quotes the node's keys.
    void (*describe)(const Plan *plan, const Node *node, bool is_brief, GString *out);
    // The features that the node uses, besides its type.
    Features (*features)(const Node *node);
    // Replaces the payload, which other plans may share, with one that has the new indexes.
    void (*renumber)(Renumbering *map, Node *node);
    // In a drawing. Related types share a colour or a shape, never both, so that print without colour tells them apart.
    struct {
        const char *shape; // this and the next two as Graphviz spells them
        const char *style;
        const char *colour;
        bool is_sloped; // the shape has slanting sides, and so needs no further margin around its text
    } look;
} NodeKind;

extern const NodeKind *const NODE_KINDS[NODE_TYPE_COUNT];

void node_accesses(const Plan *plan, const Node *node, GArray *accesses);
CUgraphNodeParams node_lower(const Lowering *lowering, const Node *node);
// The arguments of a node that has a node_symbol.
const Arguments *node_arguments(const Node *node);
// Whether it waits for a value in memory or for a semaphore.
bool node_waits(const Node *node);
// Whether an argument is of that kind, or a field of one at any depth.
bool arguments_have(const Arguments *arguments, ArgumentKind kind);

// The bytes that the argument takes, once bound.
uint32_t argument_size(const Argument *argument);
// Calls `visit` for the argument or, in a struct, for each innermost value. Offsets start at `offset`.
typedef void ValueVisitor(const Argument *value, uint32_t offset, void *context);
void argument_visit_values(const Argument *argument, uint32_t offset, ValueVisitor *visit, void *context);

// The file that an argument has its bytes from, or NULL.
const char *argument_file(const Argument *argument);

// Whether it is a kernel node that is device-updatable, or is given the handle of one that is.
bool node_updates_on_device(const Node *node);

// NULL if cuda.h's rules allow the descriptor; else the rule that it breaks, for the caller to free. `key` is then set
// to the key to blame.
char *tensor_map_problem(const Plan *plan, const Descriptor *descriptor, const char **key);
char *texture_problem(const Plan *plan, const Descriptor *descriptor, const char **key);
CUtensorMapDataType tensor_map_type(DType dtype, TensorConversion conversion);
// By the values of the driver's enums.
extern const Word SWIZZLE_WORDS[], INTERLEAVE_WORDS[], PROMOTION_WORDS[], FILL_WORDS[], FILTER_WORDS[], ADDRESS_WORDS[];
// A pointer to each value, as cuLaunchKernel takes them.
void **pack_arguments(const Lowering *lowering, const Arguments *arguments, Arena *arena);
// These work out the rest of a payload from its views and its value, and return false if CUDA cannot take those.
bool memcpy_find_geometry(const Plan *plan, MemcpyNode *copy);
bool memset_find_geometry(const Plan *plan, MemsetNode *fill);
// Gives the node at that index a conditional's payload and the next handle.
void conditional_declare(Plan *plan, uint32_t index);
// Sets the handle's default and the condition kernels, from the form and the condition.
void conditional_plan_kernels(Plan *plan, const Node *node);

void write_dtype_and_shape(const NodeWriter *out, const Buffer *buffer);
// The keys `function`, `symbol` or `call`, and `module`.
void write_symbol(const NodeWriter *out, uint32_t symbol);
// A scalar for a field in which $name would stand for a param.
void write_literal(Writer *writer, const char *text);
// A scalar for a path that starts from the working directory.
void write_path(const NodeWriter *out, const char *path);
