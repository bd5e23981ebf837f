// A plan as the driver has it: a handle or an address for each of its indexes.
#pragma once

#include "gpu/buffers.h"
#include "gpu/device.h"
#include "nodes/nodes.h"

typedef struct Build Build;

struct Build {
    Device *device;
    const Plan *plan;
    Lowering lowering; // it refers to the tables below

    CUdeviceptr *addresses;            // by buffer; graph memory has one once its alloc node is added
    CUgraph *graphs;                   // by graph
    CUgraphExec *execs;                // by graph; the Exec owns them
    CUgraphNode *nodes;                // by node
    CUgraphNode *targets;              // by node: the handle by which the executable graph knows it
    CUgraphConditionalHandle *handles; // by conditional
    CUgraphDeviceNode *device_nodes;   // by index in Plan.device_nodes
    CapturedCall *calls;               // by node; NULL if the plan has no library calls
    uint64_t *semaphore_bases;         // by semaphore: what is added to its values
    GArray *semaphore_nodes;           // uint32_t: the nodes that signal or wait for one
    bool allocates;                    // its graphs have an alloc node, which may be in a library call

    Arena *tables;
    Build *basis; // for an update by nodes, which makes no graphs: the build whose conditional handles it uses
};

// Finds the plan's kernels, events and semaphores, and makes no graph yet. NULL after a report.
Build *build_new(const Buffers *buffers, const Plan *plan);
void build_unref(Build *build);

// Fills in the driver's parameters for a node. What they point to lasts until the build's scratch arena is reset. False
// after a report.
bool build_lower(const Build *build, const Node *node, CUgraphNodeParams *params);
// Gives the caller the scratch arena, so that the parameters lowered so far last, and starts a new one.
Arena *build_take_scratch(Build *build);
// Sets `semaphore_bases` for the next launch.
void build_advance_semaphores(const Build *build);

// The executable graph that a node of the build's plan is in; NULL if it is in none.
static inline CUgraphExec exec_of_node(const Build *build, const Node *node) {
    return build->execs[plan_graph(build->plan, node->graph)->root];
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Build, build_unref)

// Library calls.

// The stream for the calls in a partition, which counts as in a Node. That of the whole GPU is a blocking stream, so
// that a call that uses the default stream breaks its capture, and does not just escape it. NULL after a report.
CUstream call_stream(Device *device, uint32_t partition);
// Calls the node's function, which queues its work on that stream. False after a report.
bool call_queue(const Build *build, const Node *node, CUstream stream);
// Whether the function queues on the stream of its first use, whichever it is given. Nothing is run to find out.
bool call_keeps_stream(const Build *build, const Node *node, CUstream other);

// Features: what a graph can ask for that not every driver or GPU has.

// A word such as "conditional" or "cluster", or NULL for a launch attribute that every GPU has.
const char *feature_name(Feature feature);
// NULL if the device has it; else what it needs and what was found, for the caller to free. Needs no context.
char *feature_lack(const Device *device, Feature feature);
// Reports each feature that the plan uses and the device lacks, where it is first used.
bool features_require(const Device *device, const Plan *plan);
