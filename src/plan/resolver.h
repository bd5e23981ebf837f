// What the files of the resolver share. The resolver makes a plan from a YAML tree, one section of the file at a time.
#pragma once

#include "nodes/nodes.h"
#include "plan/resolve.h"

typedef enum {
    FILE_VERSION,
    FILE_NAME,
    FILE_PARAMS,
    FILE_MODULES,
    FILE_BUFFERS,
    FILE_SEMAPHORES,
    FILE_PARTITIONS,
    FILE_GRAPHS,
    FILE_LIMITS,
    FILE_SETUP,
    FILE_NODES,
    FILE_FLAGS,
    FILE_LAUNCH,
    FILE_LAUNCHES,
    FILE_EACH_LAUNCH,
    FILE_SPANS,
    FILE_WORK,
    FILE_EXPECT,
    FILE_SAVE,
    FILE_UPDATES,
    FILE_KEY_COUNT
} FileKey;

typedef enum {
    KEY_TYPE,
    KEY_AFTER,
    KEY_FOR,
    KEY_LET,
    KEY_WHEN,
    KEY_ALLOW,
    KEY_PARTITION,
    KEY_LABEL,
    NODE_KEY_COUNT
} NodeKey;

extern const Key FILE_KEYS[], NODE_KEYS[], MODULE_KEYS[], BUFFER_KEYS[], SEMAPHORE_KEYS[], GRAPH_KEYS[], EDGE_KEYS[],
    LAUNCH_KEYS[], EACH_LAUNCH_KEYS[], EXPECT_KEYS[], UPDATE_KEYS[], PARTITION_KEYS[];

typedef struct {
    const Value *nodes;
    const Value *flags;
    bool is_resolved;
    bool is_busy; // it is being resolved, on its own or as a child
    bool is_used;
} NamedGraph;

typedef struct {
    Reader reader;
    PlanPurpose purpose;
    const Value *root;
    const Value *stage_root; // for a launch: the file without the launch's patch; else NULL
    Scope builtin_scope;     // `main`, and `launch` for each_launch
    Scope file_scope;        // params, buffers and graphs
    Scope launched_scope;    // the alloc and device-updatable nodes of the graphs launched so far
    GArray *named;           // NamedGraph, by graph
    uint32_t depth;          // of graphs within graphs
    bool has_launch_method;
    const GArray *peeks; // Peek; may be NULL
} Resolver;

// Adds a name to a scope's table, or reports its clash with one in scope and returns NULL.
Binding *declare_name(Resolver *resolver, Scope *scope, const Value *key, BindingKind kind);

// Names the node in the diagnostics from number `mark` on.
void blame_node(const Plan *plan, const Node *node, uint32_t mark, Diagnostics *diags);

void declare_params(Resolver *resolver, const Value *params);
// For the params of `each_launch`. It checks their names, and replaces their values only in the plan of a launch.
void override_params(Resolver *resolver, const Value *params);
// For a launch: a copy of the file scope's table, in which the params are those that the file itself gives.
GHashTable *names_with_stage_params(Resolver *resolver);
// Evaluates every param, for the report.
void finish_params(Resolver *resolver, const Value *params);

void resolve_modules(Resolver *resolver, const Value *modules);

void resolve_buffers(Resolver *resolver, const Value *buffers);
// A list, nested or not, as one formula an element. `shape` gets its extents.
bool read_list(Reader *reader, const Value *list, uint32_t abilities, Contents *contents, Shape *shape);
// The key `bytes` of an `init`, for contents that read_data_file has given.
bool read_file_ranges(Reader *reader, const Value *list, Contents *contents);
bool read_data_file(Reader *reader, const Value *path, Contents *contents);
// Checks that the contents fit the dtype and shape of the buffer or view `what`. `given` is the shape of a list.
bool check_contents(Reader *reader, const Contents *contents, const Shape *given, DType dtype, const Shape *shape,
                    const char *what);

// The keys of a buffer that is a CUDA array, once its dtype and shape are known.
bool read_array(Reader *reader, const Value *channels, const Value *layout, Buffer *buffer);
// Checks the buffers that have an `address` against each other.
void check_placed_buffers(Reader *reader);

void resolve_limits(Resolver *resolver, const Value *limits);
void resolve_partitions(Resolver *resolver, const Value *partitions);
// Gives a node the partition that `name` names, or else that of the node which holds it.
bool read_partition(Reader *reader, const Value *name, Node *node);

void declare_graphs(Resolver *resolver, const Value *const *file);
void resolve_semaphores(Resolver *resolver, const Value *semaphores);
void resolve_each_launch(Resolver *resolver, const Value *each_launch, const Value *launches);
void resolve_launches(Resolver *resolver, const Value *const *file);
// Resolves setup and every named graph that stands on its own, and orders them for building.
void resolve_graphs(Resolver *resolver, const Value *setup);
// `exports`, which may be NULL, is given the names of the graph's alloc and device-updatable nodes.
void resolve_graph(Resolver *resolver, uint32_t graph, const Value *nodes, Scope *exports);

void resolve_spans(Resolver *resolver, const Value *spans);
void resolve_work(Resolver *resolver, const Value *work);
void resolve_expectations(Resolver *resolver, const Value *expect);
void resolve_peeks(Resolver *resolver);
void resolve_saves(Resolver *resolver, const Value *save);
void resolve_updates(Resolver *resolver, const Value *updates);

// Calls `visit` for each scalar of the file, with the key that it is the value of, or NULL.
typedef void ScalarVisitor(const char *key, const char *text, GHashTable *found);
void visit_scalars(const Value *value, const char *key, ScalarVisitor *visit, GHashTable *found);
