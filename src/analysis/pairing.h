// Which node of a new graph takes over which of an old one. The driver knows no names: it goes by position.
#pragma once

#include "analysis/predict.h"

typedef struct {
    const Plan *old;
    const Plan *new;
    uint32_t *partners;   // by node of the new plan, or NONE
    uint32_t *successors; // the reverse: by node of the old plan
    GArray *order;        // uint32_t: the new nodes, in the order in which the driver compares them
} Pairing;

typedef struct {
    uint32_t old;
    uint32_t new;
} GraphPair;

// Where the driver gives up. The nodes are of the new plan, and NONE where it names none.
typedef struct {
    UpdateResult result; // UPDATE_SUCCESS if it does not
    GraphPair graphs;
    uint32_t node;
    uint32_t from_node;
} Break;

Pairing pairing_start(const Plan *old, const Plan *new);
void pairing_clear(Pairing *pairing);
// Goes as far as topologies and types match. It leaves out the bodies of conditionals that differ in their count.
Break pair_graphs(Pairing *pairing, GraphPair graphs);

// Of the name and the indexes, within a graph.
bool same_name(const Node *a, const Node *b);
// By node of the new graph, from its first: the node of the old graph that has its name, or NONE. The caller frees it.
uint32_t *match_names(const Pairing *pairing, GraphPair graphs);

// Sets the prediction's nodes, place, reason and help.
void explain_topology(const Pairing *pairing, Break at, Prediction *prediction);
// Adds to the reason, if the node or one around it takes over a node of another name.
void explain_position(const Pairing *pairing, uint32_t node, Prediction *prediction);

// For an update that the driver accepts.
void warn_stale(const Pairing *pairing, Diagnostics *diags);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Pairing, pairing_clear)
