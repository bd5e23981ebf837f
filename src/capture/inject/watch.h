// What the program's calls mean for its graphs. Any thread may call these.
#pragma once

#include "capture/record.h"

void watch_instantiate(CUgraphExec handle, CUgraph graph, uint64_t flags);
void watch_destroy(CUgraphExec handle);
void watch_update(CUgraphExec handle, CUgraph graph);
void watch_set_params(CUgraphExec handle, CUgraphNode node, const CUgraphNodeParams *params);
void watch_set_enabled(CUgraphExec handle, CUgraphNode node, bool is_enabled);
void watch_add_node(CUgraphNode node, const CUgraphNodeParams *params);
void watch_conditional_handle(CUgraphConditionalHandle handle, uint32_t value);
void watch_texture(uint64_t handle, bool exists);
void watch_allocation(uint64_t address);

// On the thread that launches, just before and just after it does.
void watch_launch_begin(CUgraphExec handle, CUstream stream);
void watch_launch_end(bool is_launched);
