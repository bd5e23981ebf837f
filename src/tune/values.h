// What an observation says about the data of a graph, as the relaxing rewrites need it.
//
// An operand is one of a node's pointers, with the bytes that the node reaches from it. A value is a set of operands
// that share data: the one that writes it, and all that read that.
#pragma once

#include "model/observation.h"
#include "rewrite.h"

typedef struct {
    uint32_t value;
    int64_t pointer; // its offset in the buffer of its span, or -1 for bytes that no argument leads to
    ByteRange span;  // from the pointer to the end of its view, or to the last byte that it reaches
    bool is_bare;    // no view bounds it, so on other data it may reach all of its value
    bool is_used;
    bool is_untyped_field; // it is only passed within a struct whose fields have no known types
    bool writes;           // or may on other data
} Operand;

typedef struct {
    ByteSet *bytes; // the spans of its operands
    ByteRange hull;
    uint32_t buffer; // of the plan, if it can move
    bool can_move;
} DataValue;

// Nodes go by their index in the observed plan, and buffers as in the ObservedRun.
struct Values {
    const Plan *plan;
    GArray **operands;    // by node: Operand
    GArray *values;       // DataValue
    uint32_t *buffer_ids; // by buffer of the plan
    uint32_t buffer_count;
    bool *keeps_order; // by node: it keeps its order with every node that it is ordered with now
};

static inline DataValue *value_at(const Values *values, uint32_t index) {
    return &g_array_index(values->values, DataValue, index);
}

static inline Operand *operand_at(const Values *values, uint32_t node, uint32_t index) {
    return &g_array_index(values->operands[node], Operand, index);
}

// operands.c
typedef void PointerVisitor(void *context, View *view, AccessMode mode, bool is_field);
// Visits each view whose address the node is given. With an arena the node gets a payload of its own first, in which
// the visitor may change them.
void visit_pointers(Node *node, Arena *arena, PointerVisitor *visit, void *context);
// Appends the node's operands in the order of their addresses, without their values.
void find_operands(const ObservedRun *run, NodeId id, const uint32_t *buffer_ids, GArray *operands);
// For each buffer of the plan, what the run calls it. The caller frees it.
uint32_t *find_buffer_ids(const ObservedRun *run, const Plan *plan);
