// The fourteen node types, each a descriptor: its keys, where CUDA allows it, and what it does at each stage.
#pragma once

#include "model/reader.h"
#include "nodes/diff.h"
#include "yaml/keys.h"
#include "yaml/writer.h"

#include <cuda.h>
#include <stdatomic.h>

// What stands behind a plan's indexes on the GPU.
typedef struct {
    const Plan *plan;
    CUcontext context;
    int device;
    const CUdeviceptr *addresses;     // by buffer
    const uint8_t *const *host_bytes; // by buffer, where the host can read it
    const CUfunction *kernels;        // by symbol
    const CUgraph *graphs;
    const CUgraphExec *execs; // by graph
    const CUgraphConditionalHandle *handles;
    const CUevent *events;
    const CUexternalSemaphore *semaphores;
    const uint64_t *semaphore_bases; // added to each value
    CUdeviceptr fault_word;
    const atomic_bool *is_speaking; // whether `print` nodes print
    Arena *scratch;                 // for what the driver copies during the call
    Arena *lasting;                 // for what it uses at each launch
} Lowering;

// The names under which a flat file knows things.
typedef struct {
    const Plan *plan;
    Writer *writer;
    const char *const *buffers;
    const char *const *handles;
    const char *const *events;
} NodeWriter;

typedef enum {
    TRAIT_IN_BODY = 1,
    TRAIT_IN_DEVICE_GRAPH = 2,
    TRAIT_CAN_BE_DISABLED = 4,
} NodeTrait;

enum { MOST_NODE_KEYS = 32 };

// For the `keys` of a NodeKind. It does not compile if the table is too long for the arrays that hold its values.
#define NODE_KEY_TABLE(keys) (&(keys)[0 * sizeof(char[G_N_ELEMENTS(keys) <= MOST_NODE_KEYS + 1 ? 1 : -1])])

// A hook that a type has no use for is NULL. `found` has the values of `keys`.
typedef struct {
    const char *help;
    const Key *keys;
    uint32_t traits;
    int driver_version; // the first that has it, as cuDriverGetVersion counts

    // For a type that other nodes can name: runs for the whole graph before any node is resolved.
    bool (*declare)(Reader *reader, Node *node, const Value *const *found);
    bool (*resolve)(Reader *reader, Node *node, const Value *const *found);
    // After compiling, with the node's symbol found.
    bool (*bind)(const Plan *plan, Node *node, Diagnostics *diags);
    // Appends an Access for each view that the node itself touches.
    void (*accesses)(const Plan *plan, const Node *node, GArray *accesses);
    // Fills the union in `params`, and calls nothing.
    void (*lower)(const Lowering *lowering, const Node *node, CUgraphNodeParams *params);
    // As node_diff. It leaves out `enabled` and the graphs in the node.
    bool (*diff)(const Update *update, const Node *old, const Node *new, Refusal *refusal);
    // Writes its own keys, but not the graphs in it.
    void (*write)(const NodeWriter *out, const Node *node);
} NodeKind;

extern const NodeKind *const NODE_KINDS[NODE_TYPE_COUNT];

void node_accesses(const Plan *plan, const Node *node, GArray *accesses);
CUgraphNodeParams node_lower(const Lowering *lowering, const Node *node);
// The kernel or host function that it calls, or NONE.
uint32_t node_symbol(const Node *node);
// Whether it waits for a value in memory or for a semaphore.
bool node_waits(const Node *node);
// Also within structs.
bool arguments_have(const Arguments *arguments, ArgumentKind kind);
// The bytes that the argument takes, once bound.
uint32_t argument_size(const Argument *argument);
void write_dtype_and_shape(Writer *writer, const Buffer *buffer);
// The keys `function` or `symbol`, and `module`.
void write_symbol(const NodeWriter *out, uint32_t symbol);
// A scalar for a field in which $name would stand for a param.
void write_literal(Writer *writer, const char *text);
