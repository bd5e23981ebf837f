// Which node of a new graph takes over which of an old one. The driver knows no names: it goes by position.
#pragma once

#include "analysis/analyse.h"
#include "nodes/nodes.h"

typedef struct {
    const Plan *instantiated;
    const Plan *old;
    const Plan *new;
    uint32_t *partners;   // by node of the new plan, or NONE
    uint32_t *successors; // the reverse: by node of the old plan
    uint32_t *through;    // by node of the new plan: the node whose edge paired it, or NONE for a sink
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

Pairing pairing_start(const Plan *instantiated, const Plan *old, const Plan *new);
void pairing_clear(Pairing *pairing);
// Goes as far as topologies and types match. It leaves out the bodies of conditionals that differ in their count.
Break pair_graphs(Pairing *pairing, GraphPair graphs);

// The instantiated graph of that name, or NONE.
uint32_t find_root(const Plan *plan, const char *name);
// The plan from which the old plan's graph of that name was instantiated, as far as that is known.
const Plan *find_original(const Pairing *pairing, const char *name);

UpdateContext update_start(const Pairing *pairing, UpdateMethod method);
// Goes on to the next outermost graph of the new plan.
void update_enter(UpdateContext *update, const Pairing *pairing, const Graph *root);
void update_clear(UpdateContext *update);

// Compares the names and the `for` indexes, but not the graphs around the nodes.
bool same_name(const Node *a, const Node *b);
// By node of the new graph, from its first: the node of the old graph that has its name, or NONE. The caller frees it.
uint32_t *match_names(const Pairing *pairing, GraphPair graphs);

// Sets the prediction's nodes, place, reason and help.
void explain_topology(const Pairing *pairing, Break at, Prediction *prediction);
// The path in quotes, and its partner's too if that has another name. The caller frees it.
char *name_with_partner(const Pairing *pairing, uint32_t node);
// Adds to the reason, if the node or one around it takes over a node of another name.
void explain_position(const Pairing *pairing, uint32_t node, Prediction *prediction);

// For an update that the driver accepts: warns of what it leaves as it was.
void warn_stale(const Pairing *pairing, const UpdateContext *update, Diagnostics *diags);
