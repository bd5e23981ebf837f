// @title
//
// To use it in an application, make a context current, fill a GraphInputs, and call graph_build with a Graph that is
// zeroed. Launch graph.execs[GRAPH_main] with cuGraphLaunch. graph.c needs only the CUDA driver API.
#ifndef GRAPH_H
#define GRAPH_H

#include <cuda.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// A green context as a CUcontext, and one of its streams.
typedef struct {
    CUcontext context;
    CUstream stream;
} GraphPartition;

// `base` is added to each value that a node signals or waits for.
typedef struct {
    CUexternalSemaphore handle;
    uint64_t base;
} GraphSemaphore;

enum { GRAPH_PROBLEM_BYTES = 512 };

// Both kinds of function get a pointer to each argument. A library call queues work on the stream, or fills `problem`.
typedef void GraphHostFunction(void **arguments);
typedef void GraphLibraryCall(CUstream stream, void **arguments, char problem[GRAPH_PROBLEM_BYTES]);

typedef struct {
    CUstream stream; // for uploads, and for capturing library calls
    // @inputs
} GraphInputs;

// The outermost graphs.
typedef enum {
    GRAPH_main,
    // @graphs
    GRAPH_COUNT
} GraphId;

typedef enum {
    NO_NODE,
    // @nodes
    NODE_COUNT
} NodeId;

// Memory that the driver uses for as long as the graph exists.
typedef struct GraphBlock GraphBlock;

typedef struct {
    CUgraphNode handle; // as the executable graph knows it: for cuGraphExecNodeSetParams and its kin
    CUgraphNode latest; // in the graph that was built last
    GraphId graph;
    CUdeviceptr address;                // of an alloc node's memory
    CUgraphConditionalHandle condition; // of a conditional node
    CUgraphDeviceNode device_node;      // of a kernel node that is device-updatable
    GraphBlock *host_calls;
} GraphNode;

typedef struct {
    CUgraphExec execs[GRAPH_COUNT];
    CUgraph graphs[GRAPH_COUNT];  // that they were instantiated from
    CUgraph updates[GRAPH_COUNT]; // that they were last updated from
    GraphNode nodes[NODE_COUNT];
    GraphBlock *textures;
    bool allocates; // it has had an alloc node, which may be in a library call

    // When a function has failed, these say what failed, where, and why the driver refused an update if it did.
    char problem[GRAPH_PROBLEM_BYTES];
    NodeId failed_node;
    CUgraphExecUpdateResult refusal;
} Graph;

// Builds and instantiates the graph. If `graph` is built already, this updates it with cuGraphExecUpdate.
// If `graph->allocates`, wait for its launches first: with driver 580, one that still runs can fault.
CUresult graph_build(Graph *graph, const GraphInputs *in);
// @functions

// Destroys all that was made, after a failure too, and zeroes `graph`. None of its launches may still be running.
void graph_destroy(Graph *graph);

#ifdef __cplusplus
}
#endif

#endif
