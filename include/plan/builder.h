// Makes or changes a plan without a file: copy one or start afresh, add and remove its parts, and finish.
//
// While a plan is edited, every node and buffer keeps its index, new ones go at the end, and a node's header may be
// changed in place, its graph included. Payloads are shared with the original, so they are replaced and never changed.
// A finished plan can be analysed and written. To run it, request and bind any new symbols and add the condition
// kernels.
#pragma once

#include "nodes/nodes.h"

typedef struct {
    Plan *plan;
    GArray *slots;          // what the builder knows of each node
    GArray *order;          // nodes, in the order that finishing keeps where the edges allow
    GHashTable *removed;    // buffers
    uint32_t bound_buffers; // how many the plan had when it was last finished
    uint32_t last_extended; // the node whose edges are the last in the array, or NONE
    uint32_t *places;       // after finishing, by a node's earlier index: its new one, or NONE
} PlanBuilder;

// A new plan with nothing but an empty main graph, which is launched once.
PlanBuilder builder_new(void);
// A copy of a plan without its condition kernels. The original is free of errors, and must outlive the copy.
PlanBuilder builder_copy(const Plan *plan);
// Edits that plan itself.
PlanBuilder builder_open(Plan *plan);
// The plan stays, for the caller to free.
void builder_clear(PlanBuilder *builder);

// Adds a node, without edges, to the graph that its header names. Pointers to nodes do not survive this.
uint32_t builder_add_node(PlanBuilder *builder, Node node);
// Whatever waited for the node waits for what the node waited for. Its graphs, graph memory and races go with it.
void builder_remove_node(PlanBuilder *builder, uint32_t node);
// Puts the node after all others, as far as the edges allow.
void builder_move_last(PlanBuilder *builder, uint32_t node);

// Two edges of different kinds between one pair become one full edge. Returns whether the edge is a new one.
bool builder_add_edge(PlanBuilder *builder, uint32_t from, uint32_t to, EdgeKind kind);
// `at` is an index in the plan's edges. Other edges keep theirs.
void builder_remove_edge(const PlanBuilder *builder, uint32_t at);
// Makes `heir` wait for all that `node` waits for, and `node` for nothing.
void builder_move_edges(PlanBuilder *builder, uint32_t node, uint32_t heir);
// Brings the node's edges up to date with the removals before it, and returns how many it then has.
uint32_t builder_settle_edges(PlanBuilder *builder, uint32_t node);

uint32_t builder_add_buffer(const PlanBuilder *builder, Buffer buffer);
// No node may use it by the time that the plan is finished. Expectations and saves that do are removed with it.
void builder_remove_buffer(const PlanBuilder *builder, uint32_t buffer);
// Returns the index of the module, which is the last before the tool's own.
uint32_t builder_add_module(const PlanBuilder *builder, ModuleSpec spec);
// The module is one of the file's own, and no node or buffer may have a symbol in it.
void builder_remove_module(const PlanBuilder *builder, uint32_t module);
// Returns the index of the symbol, which is added only if the plan lacks it.
uint32_t builder_add_symbol(const PlanBuilder *builder, SymbolKind kind, const char *name, uint32_t module);

// Finds the buffers and handles that the expectations and the nodes refer to. It passes over the nodes that are marked
// in `is_removed`, which may be NULL. The tables last as long as the plan.
PlanUses builder_find_uses(const PlanBuilder *builder, const bool *is_removed);

// Drops what was removed, restores the order that a plan has, and renumbers every reference. Editing can go on after
// it.
Plan *builder_finish(PlanBuilder *builder);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PlanBuilder, builder_clear)
