// The stream call that stands for a node, which --streams, --observe and the warm-up of library calls share.
#pragma once

#include "gpu/build.h"

// Queues any node but an alloc, empty, graph or conditional node. Notes a failure, and does not report it.
bool queue_node(const Build *build, const Node *node, const CUgraphNodeParams *params, bool is_programmatic,
                CUstream stream);
