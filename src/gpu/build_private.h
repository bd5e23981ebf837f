// What the files that build, instantiate and update graphs share.
#pragma once

#include "gpu/exec.h"

Build *build_ref(Build *build);
// Makes an outermost graph with all that is in it. False after a report.
bool build_graph(Build *build, uint32_t graph);
// Gives a node's parameters to its executable graph. Notes a failure, and does not report it.
bool build_set_params(const Build *build, uint32_t node, CUgraphNodeParams *params);
// The node that has this handle in `nodes`, or NULL.
const Node *build_find_node(const Build *build, CUgraphNode handle);

// Captures what a library call queues, as the node's entry in `calls`. False after a report, also if CUDA does not
// allow those nodes where the call is.
bool call_capture(const Build *build, const Node *node);

// For a graph that the build has made. The Exec keeps the result, and the build too. False after a report.
bool exec_instantiate(Exec *exec, Build *build, uint32_t graph, bool may_upload);
