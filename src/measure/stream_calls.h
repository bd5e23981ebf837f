// The stream call that stands for each type of node.
#pragma once

#include "gpu/build.h"

// For all but alloc nodes and those that hold graphs. Notes a failure, and does not report it.
bool queue_node(const Build *build, const Node *node, const CUgraphNodeParams *params, bool is_programmatic,
                CUstream stream);
