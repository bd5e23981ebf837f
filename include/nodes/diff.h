// What a node type is told of an update, and how it says that the driver will refuse its part.
#pragma once

#include "model/plan.h"

// What the kernels of a graph do on the device.
typedef struct {
    bool launch_graphs;
    bool update_graphs;
    bool are_unknown; // one is from an image that cannot be read without a driver
} KernelHabits;

// Of graph memory, once an executable graph and those before it are built.
typedef enum {
    ALLOCATION_LIVE,
    ALLOCATION_FREED,
    ALLOCATION_REUSABLE, // freed, and an alloc node was made after that
} AllocationState;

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
    KernelHabits kernels;
    bool is_as_instantiated; // no update has come between
} Update;

// With METHOD_NODES, UPDATE_NOT_SUPPORTED is a change that no call can express.
typedef struct {
    UpdateResult result;
    const char *key; // of the new node, to point at; may be NULL
    char *text;      // follows the node's name: what changed, and the rule that it breaks
    const char *help;
} Refusal;

// Whether the new node's parameters differ from those of the old one, which is of the same type. `refusal` starts
// empty, and stays so if the driver takes the change. The caller frees its text.
bool node_diff(const Update *update, const Node *old, const Node *new, Refusal *refusal);

bool same_function(const Update *update, uint32_t old_symbol, uint32_t new_symbol);
// Of the grid, the block, the shared memory and the arguments.
bool same_call(const Update *update, const KernelNode *old, const KernelNode *new);
KernelHabits kernel_habits(const Plan *plan, const KernelNode *kernel);

// "2" or "[2, 2, 1]", and "none" for zeros.
ShortText format_dimensions(const uint32_t size[3]);
