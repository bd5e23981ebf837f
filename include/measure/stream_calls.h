// The stream call that stands for a node, which --streams, --observe and the warm-up of library calls share.
#pragma once

#include "gpu/build.h"

// For all but alloc nodes, empty nodes, graph nodes and conditionals. Notes a failure, and does not report it.
bool queue_node(const Build *build, const Node *node, const CUgraphNodeParams *params, bool is_programmatic,
                CUstream stream);
