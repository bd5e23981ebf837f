#pragma once

#include "gpu/exec.h"

// For a graph that the build has made. The Exec keeps the result, and the build too.
bool exec_instantiate(Exec *exec, Build *build, uint32_t graph, bool may_upload);
// A graph that the device launches sees a change only once it is uploaded again.
bool exec_upload_device_graphs(const Exec *exec);
// The executable graph that a node of the build's plan is in; NULL if it is in none.
CUgraphExec exec_of_node(const Build *build, const Node *node);
