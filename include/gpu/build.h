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
    CUgraphDeviceNode *device_nodes;
    CapturedCall *calls; // by node; NULL if the plan has none
    uint64_t *semaphore_bases;
    GArray *semaphore_nodes; // uint32_t

    Arena *tables;
    Build *basis; // for one that makes no graphs: the build whose conditional handles it uses
};

// Finds the plan's kernels, events and semaphores, and makes no graph yet. NULL after a report.
Build *build_new(const Buffers *buffers, const Plan *plan);
Build *build_ref(Build *build);
void build_unref(Build *build);

// Makes an outermost graph with all that is in it.
bool build_graph(Build *build, uint32_t graph);
// What `params` points to lasts until the build's scratch arena is reset.
bool build_lower(const Build *build, const Node *node, CUgraphNodeParams *params);
// Gives a node's parameters to its executable graph. Notes a failure, and does not report it.
bool build_set_params(const Build *build, uint32_t node, CUgraphNodeParams *params);

// The node that has this handle in `nodes`, or NULL.
const Node *build_find_node(const Build *build, CUgraphNode handle);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Build, build_unref)

// Library calls. These give false or NULL after a report.

// The stream of the calls in a partition, which counts as in a Node. That of the whole GPU is a blocking one, so that a
// call that uses the default stream breaks its capture, and does not just escape it.
CUstream call_stream(Device *device, uint32_t partition);
// Calls the node's function, which queues its work on that stream.
bool call_queue(const Build *build, const Node *node, CUstream stream);
// Whether the function queues on the stream of its first use, whichever it is given. Nothing is run to find out.
bool call_keeps_stream(const Build *build, const Node *node, CUstream other);
// Fills the node's entry in `calls`, if CUDA allows what it queues in that place.
bool call_capture(const Build *build, const Node *node);

// What a graph can ask for that not every driver or GPU has.
// A word such as "conditional" or "cluster", or NULL for a launch attribute that every GPU has.
const char *feature_name(Feature feature);
// NULL if the device has it; else what it needs and what was found, for the caller to free. Needs no context.
char *feature_lack(const Device *device, Feature feature);
// Reports each feature that the plan uses and the device lacks, where it is first used.
bool features_require(const Device *device, const Plan *plan);
