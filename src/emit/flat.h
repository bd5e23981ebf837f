// What the parts of the YAML writer share.
#pragma once

#include "emit/emit.h"
#include "nodes/nodes.h"

typedef struct {
    NodeWriter out;
    const char *const *nodes; // their flat names
    Arena *arena;
    // By graph: the name under which a child is written in `graphs`, or NULL. Children stay in place unless the graphs
    // nest too deeply for YAML.
    const char **used_graphs;
    GArray *used_order; // uint32_t: those graphs
} Flat;

// Sets the names of nodes, buffers, handles and used graphs.
void flat_choose_names(Flat *flat);
void flat_write_modules(const Flat *flat);
void flat_write_buffers(const Flat *flat);
// `expect` and `save`.
void flat_write_results(const Flat *flat);

// A graph that only `use` names is written where it is used.
static inline bool stands_alone(const Graph *graph) {
    return graph->role == GRAPH_NAMED && (graph_is_instantiated(graph) || graph->node_count);
}

// Opens a section unless it has no entries, and returns whether it did.
static inline bool flat_begin_section(const Flat *flat, const char *key, uint32_t entries) {
    if (entries) {
        writer_text(flat->out.writer, key);
        writer_begin_map(flat->out.writer, LAYOUT_BLOCK);
    }
    return entries;
}
