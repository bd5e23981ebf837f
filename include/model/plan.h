// A graph file with everything worked out: flat arrays, with no address and no CUDA handle in them.
#pragma once

#include "compile/compile.h"
#include "model/node.h"
#include "yaml/keys.h"

// The bits of CUgraphInstantiate_flags. FLAG_WORDS goes by the bit's number.
typedef enum { FLAG_AUTO_FREE = 1, FLAG_UPLOAD = 2, FLAG_DEVICE_LAUNCH = 4, FLAG_NODE_PRIORITY = 8 } GraphFlag;

extern const Word FLAG_WORDS[];

typedef enum { GRAPH_NAMED, GRAPH_SETUP, GRAPH_CHILD, GRAPH_BODY } GraphRole;

// `nodes` at the top of the file.
enum { MAIN_GRAPH = 0 };

// Its nodes are consecutive and in dependency order. Those of a nested graph come after the node that holds it.
typedef struct {
    GraphRole role;
    const char *name; // of a body: then, else, body or cases(2). NULL for a child
    Place place;
    uint32_t parent; // the node that holds it, or NONE
    uint32_t root;   // the outermost graph around it, or itself
    uint32_t first_node;
    uint32_t node_count;
    uint32_t flags; // as it is instantiated: a kernel's argument has device_launch and upload
    Place flags_place;
    bool is_launched;
    bool is_argument; // a named graph that is neither of these is not built, and has no nodes if `use` names it
} Graph;

typedef struct {
    const char *name;
    const char *text; // NULL for a number
    Number number;
} Param;

typedef struct {
    ModuleSpec spec;
    bool is_internal; // the built-in kernels, or those of conditions
    bool has_failed;
    Module *module; // once compiled
} PlanModule;

// The tool's own kernels, which every plan has after the file's modules.
extern const PlanModule BUILTIN_MODULE;

// Something that the file wants from a module.
typedef struct {
    SymbolKind kind;
    const char *name;
    uint32_t module;          // NONE, unless the file names one, until it is bound
    const char *source;       // of a condition kernel: what follows its name. Else NULL
    bool takes_struct;        // a node passes one to it
    const KernelInfo *kernel; // of a call too
    const VariableInfo *variable;
    Accesses variable_accesses; // of a kernel: the variables that its code uses, as buffers of plan_with_variables
} Symbol;

typedef struct {
    const char *name;
    Place place; // where it is first named
    bool is_recorded;
    bool is_timed;
} Event;

typedef struct {
    const char *name;
    uint32_t from;
    uint32_t to;
    Place place;
} Span;

typedef struct {
    const char *name;
    Place place;
    int fd; // -1 for one that the tool makes
    bool is_timeline;
    bool has_signal;
    bool has_wait;
    uint64_t signal;
    uint64_t wait;
    uint64_t largest; // what each launch adds to its values; 0 with `fd`
} Semaphore;

// Some of the GPU's multiprocessors, as a green context. No two partitions of a plan share any.
typedef struct {
    const char *name;
    Place place;
    uint32_t sms;
} Partition;

enum { MOST_PARTITIONS = 128 };

// By ContextLimit.
extern const Key LIMIT_KEYS[];

// Launches on one stream follow each other. All streams join before the list is launched again.
typedef struct {
    uint32_t graph;
    uint32_t stream; // in Plan.streams; 0 is the default
    Place place;
} Launch;

typedef enum { METHOD_GRAPH, METHOD_NODES, METHOD_REINSTANTIATE } UpdateMethod;

extern const Word METHOD_WORDS[];

// In the order of CUgraphExecUpdateResult.
typedef enum {
    UPDATE_SUCCESS,
    UPDATE_ERROR,
    UPDATE_TOPOLOGY_CHANGED,
    UPDATE_NODE_TYPE_CHANGED,
    UPDATE_FUNCTION_CHANGED,
    UPDATE_PARAMETERS_CHANGED,
    UPDATE_NOT_SUPPORTED,
    UPDATE_UNSUPPORTED_FUNCTION_CHANGE,
    UPDATE_ATTRIBUTES_CHANGED,
    UPDATE_UNKNOWN, // not declared, not predictable, or not reached
} UpdateResult;

// Without UPDATE_UNKNOWN.
extern const Word UPDATE_RESULT_WORDS[];

const char *update_result_name(UpdateResult result);

typedef struct {
    const char *name;
    Place place;
    const char *file;   // or NULL, and then
    const Value *patch; // a mapping
    UpdateMethod method;
    UpdateResult declared;
    Place declared_place;
    bool keeps_on_failure;
} UpdateStep;

// Two nodes that touch one buffer in no fixed order.
typedef struct {
    uint32_t first;
    uint32_t second;
    uint32_t buffer; // of plan_with_variables
} Race;

// What a file can say that one run does, for its throughput. WORK_KEYS goes by this.
typedef enum { WORK_BYTES, WORK_FLOPS, WORK_ITEMS, WORK_KIND_COUNT } WorkKind;

extern const Key WORK_KEYS[];

// What a launch leaves in an integer that one of its nodes waits for.
typedef struct {
    View view;
    uint64_t bits;
    bool is_known; // else it is only a value that meets the last wait
} FlagValue;

typedef struct {
    Arena *arena; // the plan also refers to the tree that it came from
    const char *name;
    const char *comment;   // written at the top of its file; may be NULL
    bool is_partial;       // after an error, nodes or edges are missing
    bool will_be_observed; // so the races that its arguments suggest are not reported

    // Params, modules, declared buffers, semaphores and the named graphs after main are sorted by name.
    GArray *params;  // Param
    GArray *modules; // PlanModule
    GArray *symbols; // Symbol
    GArray *buffers; // Buffer: the declared ones, then those of alloc nodes
    GArray *graphs;  // Graph
    GArray *nodes;   // Node
    GArray *edges;   // Edge

    uint32_t builtin_module; // after the file's own
    GArray *conditionals;    // uint32_t: the node of each handle
    GArray *device_nodes;    // uint32_t: likewise for the kernel nodes that are device-updatable
    GArray *partitions;      // Partition, by name
    ContextLimits limits;
    Place limits_place;
    GArray *events;     // Event
    GArray *spans;      // Span
    GArray *semaphores; // Semaphore

    uint32_t setup;      // a graph, or NONE
    GArray *build_order; // uint32_t: launched graphs and arguments, each after those whose memory or handle it needs
    GArray *setup_order; // likewise, for the setup graph
    GArray *launch;      // Launch
    GPtrArray *streams;  // their names; NULL for the default
    uint64_t launches;
    const Value *each_launch;    // that key's params or else its patches; NULL if all launches are the same
    const Value *launch_patches; // one for each launch, or NULL
    UpdateMethod each_launch_method;
    uint32_t launch_index; // of the launch that this plan is for, or NONE for the file's own plan

    double work[WORK_KIND_COUNT]; // 0 where it is not given

    GArray *expectations; // Expectation
    GArray *saves;        // Save
    GArray *peeks;        // Save: what --show and --save ask for
    GArray *updates;      // UpdateStep
    GArray *variables;    // Buffer: the module variables that kernels use and no buffer covers, once the plan is bound

    // What the analysis has found.
    GArray *races;           // Race
    GArray *final_flags;     // FlagValue, in the order of their views
    uint32_t unjudged_nodes; // that may or may not be in a race
} Plan;

Plan *plan_new(void);
void plan_free(Plan *plan);
// The copy has arrays of its own, and shares names and payloads with the original, which must outlive it.
Plan *plan_copy(const Plan *plan);
// Roughly what it takes in memory.
uint64_t plan_bytes(const Plan *plan);

// A shallow copy in which `variables` follow the buffers, so that the accesses of kernels include them.
typedef Plan PlanWithVariables;
PlanWithVariables plan_with_variables(const Plan *plan);
void plan_with_variables_clear(PlanWithVariables *plan);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PlanWithVariables, plan_with_variables_clear)

// Pointers into an array last until it grows.
#define PLAN_ACCESSOR(Type, item, array)                                                                               \
    static inline __typeof__(Type) *plan_##item(const Plan *plan, uint32_t index) {                                    \
        return &g_array_index(plan->array, Type, index);                                                               \
    }
PLAN_ACCESSOR(Param, param, params)
PLAN_ACCESSOR(PlanModule, module, modules)
PLAN_ACCESSOR(Symbol, symbol, symbols)
PLAN_ACCESSOR(Buffer, buffer, buffers)
PLAN_ACCESSOR(Graph, graph, graphs)
PLAN_ACCESSOR(Node, node, nodes)
PLAN_ACCESSOR(Edge, edge, edges)
PLAN_ACCESSOR(Event, event, events)
PLAN_ACCESSOR(Span, span, spans)
PLAN_ACCESSOR(Partition, partition, partitions)
PLAN_ACCESSOR(Semaphore, semaphore, semaphores)
PLAN_ACCESSOR(Launch, launch, launch)
PLAN_ACCESSOR(Expectation, expectation, expectations)
PLAN_ACCESSOR(Save, save, saves)
PLAN_ACCESSOR(Save, peek, peeks)
PLAN_ACCESSOR(UpdateStep, update, updates)
#undef PLAN_ACCESSOR

// The saves, and then the peeks.
static inline uint32_t plan_output_count(const Plan *plan) {
    return plan->saves->len + plan->peeks->len;
}

static inline const Save *plan_output(const Plan *plan, uint32_t index) {
    return index < plan->saves->len ? plan_save(plan, index) : plan_peek(plan, index - plan->saves->len);
}

static inline Node *plan_conditional(const Plan *plan, uint32_t handle) {
    return plan_node(plan, g_array_index(plan->conditionals, uint32_t, handle));
}

static inline Node *plan_device_node(const Plan *plan, uint32_t handle) {
    return plan_node(plan, g_array_index(plan->device_nodes, uint32_t, handle));
}

// The child graph node or the conditional whose graph the node is in, or NONE.
static inline uint32_t node_holder(const Plan *plan, const Node *node) {
    return plan_graph(plan, node->graph)->parent;
}

// The outermost graph around the node.
static inline const Graph *root_graph(const Plan *plan, const Node *node) {
    return plan_graph(plan, plan_graph(plan, node->graph)->root);
}

// Whether an outermost graph gets an executable graph.
static inline bool graph_is_instantiated(const Graph *root) {
    return root->is_launched || root->is_argument;
}

// NULL for a node that has the whole GPU.
static inline const char *node_partition_name(const Plan *plan, const Node *node) {
    return node->partition ? plan_partition(plan, node->partition - 1U)->name : NULL;
}

// A declared buffer, or NONE.
uint32_t plan_find_buffer(const Plan *plan, const char *name);

// The buffer whose memory an alias shows. Any other buffer gives its own index.
static inline uint32_t plan_unaliased(const Plan *plan, uint32_t buffer) {
    const char *alias = plan_buffer(plan, buffer)->alias;
    return alias ? plan_find_buffer(plan, alias) : buffer;
}

// The caller frees these. A path is loop/body/step(3); outside main it starts with its graph's name.
char *node_path(const Plan *plan, const Node *node);
// `name` NULL means the buffer's own.
char *view_text(const Plan *plan, View view, const char *name);

// An array of `count` indexes that are all NONE. The caller frees it.
uint32_t *indexes_new(uint32_t count);

// For two plans of one graph, such as a plan and its flat file's: by node of the first, its index in the second. A
// condition kernel has NONE. The caller frees it.
uint32_t *plan_match_nodes(const Plan *plan, const Plan *other);

// The device code that a bound symbol is in, or NULL.
const DeviceImage *symbol_image(const Plan *plan, const Symbol *symbol);
bool plan_has_calls(const Plan *plan);
// Whether all nodes run in one order: outside the setup each waits for the one before it, there is one stream, and no
// kernel is given a graph.
bool plan_is_chain(const Plan *plan);
// How many buffers come before graph memory.
uint32_t plan_declared_buffers(const Plan *plan);
// For each node, how many others wait for its end; an edge from another port does not. The caller frees it.
uint32_t *plan_count_waiters(const Plan *plan);
// Adds an empty graph to a node, whose graphs must be added one after the other. `name` is NULL for a child graph.
uint32_t plan_nest_graph(Plan *plan, Node *node, const char *name, Place place);
// The innermost node that holds this one in a graph of that role, or NULL.
const Node *enclosing(const Plan *plan, const Node *node, GraphRole role);
// Whether a loop is around the graph, at any depth.
bool graph_is_in_loop(const Plan *plan, uint32_t graph);
// Whether the buffer of a later plan keeps the address of an earlier plan's. Never so for graph memory.
bool buffer_keeps_address(const Plan *old_plan, const Buffer *old, const Plan *new_plan, const Buffer *new);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Plan, plan_free)
