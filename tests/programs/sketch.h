// Random graphs, and random changes to them. A seed gives the same ones on every machine.
#pragma once

#include "model/plan.h"

#include <string.h>

enum { MOST_SKETCHED = 24, MOST_AFTER = 4, MOST_BODIES = 3, KNOB_COUNT = 14, TOP = MOST_SKETCHED };

// A node waits only for earlier ones. Its knobs choose its fields, and 0 chooses the plainest.
typedef struct {
    bool is_removed;
    NodeType type;
    char letter; // of its name, which decides the order of creation
    uint32_t parent;
    uint32_t body;
    uint32_t after_count;
    Edge after[MOST_AFTER];
    uint32_t knobs[KNOB_COUNT];
} SketchNode;

// Some rules show only where rare nodes meet, so some graphs have many of those.
typedef enum { THEME_ANY, THEME_MEMORY, THEME_NESTING } Theme;

typedef struct {
    uint32_t flags;
    Theme theme;
    uint32_t count;
    SketchNode nodes[MOST_SKETCHED];
} Sketch;

static inline uint32_t roll(GRand *random, uint32_t count) {
    return g_rand_int(random) % count;
}

static inline bool one_in(GRand *random, uint32_t count) {
    return roll(random, count) == 0;
}

static inline bool are_siblings(const SketchNode *a, const SketchNode *b) {
    return !a->is_removed && !b->is_removed && a->parent == b->parent && a->body == b->body;
}

static inline bool is_within(const Sketch *sketch, const SketchNode *node, NodeType type) {
    for (; node->parent != TOP; node = &sketch->nodes[node->parent])
        if (sketch->nodes[node->parent].type == type)
            return true;
    return false;
}

static inline bool is_allowed(const Sketch *sketch, const SketchNode *node, NodeType type) {
    if (type == NODE_KERNEL || type == NODE_MEMCPY || type == NODE_MEMSET || type == NODE_GRAPH)
        return true;
    if (sketch->flags & FLAG_DEVICE_LAUNCH)
        return false;
    if (type == NODE_CONDITIONAL)
        return !is_within(sketch, node, NODE_GRAPH);
    return type == NODE_EMPTY || !is_within(sketch, node, NODE_CONDITIONAL);
}

static inline void roll_type(GRand *random, const Sketch *sketch, SketchNode *node) {
    static const NodeType COMMON[][5] = {
        [THEME_ANY] = {NODE_KERNEL, NODE_KERNEL, NODE_KERNEL, NODE_MEMCPY, NODE_MEMSET},
        [THEME_MEMORY] = {NODE_ALLOC, NODE_FREE, NODE_MEMCPY, NODE_MEMSET, NODE_KERNEL},
        [THEME_NESTING] = {NODE_KERNEL, NODE_GRAPH, NODE_CONDITIONAL, NODE_CONDITIONAL, NODE_CONDITIONAL},
    };
    do
        node->type = one_in(random, sketch->theme == THEME_ANY ? 2 : 5)
                         ? roll(random, NODE_TYPE_COUNT)
                         : COMMON[sketch->theme][roll(random, G_N_ELEMENTS(*COMMON))];
    while (!is_allowed(sketch, node, node->type));
    for (uint32_t k = 0; k < KNOB_COUNT; k++)
        node->knobs[k] = one_in(random, 3) ? g_rand_int(random) : 0;
}

static inline void add_random_edge(GRand *random, Sketch *sketch, uint32_t to) {
    SketchNode *node = &sketch->nodes[to];
    const uint32_t start = roll(random, to + 1);
    for (uint32_t i = 0; i < to && node->after_count < MOST_AFTER; i++) {
        const uint32_t from = (start + i) % to;
        bool is_new = are_siblings(node, &sketch->nodes[from]);
        for (uint32_t k = 0; k < node->after_count; k++)
            is_new &= node->after[k].from != from;
        if (is_new) {
            node->after[node->after_count++] = (Edge){from, one_in(random, 6) ? 1 + roll(random, 3) : EDGE_FULL};
            return;
        }
    }
}

static inline void add_random_node(GRand *random, Sketch *sketch) {
    if (sketch->count == MOST_SKETCHED)
        return;
    const uint32_t index = sketch->count++;
    SketchNode *node = &sketch->nodes[index];
    *node = (SketchNode){.letter = (char)('a' + roll(random, 8)), .parent = TOP};
    for (uint32_t i = 0; i < index; i++) {
        const SketchNode *holder = &sketch->nodes[i];
        if ((holder->type == NODE_GRAPH || holder->type == NODE_CONDITIONAL) && one_in(random, 2)) {
            node->parent = i;
            node->body = holder->type == NODE_CONDITIONAL && one_in(random, 3) ? 1 : 0;
        }
    }
    roll_type(random, sketch, node);
    // Graph memory needs a path from its alloc through each use to its free.
    if (sketch->theme == THEME_MEMORY && index && are_siblings(node, node - 1))
        node->after[node->after_count++] = (Edge){index - 1};
    if (sketch->theme == THEME_MEMORY && !index && is_allowed(sketch, node, NODE_ALLOC))
        node->type = NODE_ALLOC;
    for (uint32_t k = roll(random, MOST_AFTER); k > 0; k--)
        add_random_edge(random, sketch, index);
}

static inline Sketch sketch_new(GRand *random) {
    static const uint32_t FLAGS[] = {
        0, 0, 0, 0, 0, 0, FLAG_NODE_PRIORITY, FLAG_NODE_PRIORITY, FLAG_AUTO_FREE, FLAG_DEVICE_LAUNCH};
    Sketch sketch = {FLAGS[roll(random, G_N_ELEMENTS(FLAGS))]};
    sketch.theme = one_in(random, 3) ? 1 + roll(random, 2) : THEME_ANY;
    for (uint32_t count = 1 + roll(random, one_in(random, 3) ? 3 : 12); count > 0; count--)
        add_random_node(random, &sketch);
    return sketch;
}

static inline void remove_random_edge(GRand *random, SketchNode *node) {
    if (!node->after_count)
        return;
    const uint32_t at = roll(random, node->after_count--);
    memmove(&node->after[at], &node->after[at + 1], (node->after_count - at) * sizeof(Edge));
}

static inline void change_type(GRand *random, Sketch *sketch, uint32_t index) {
    roll_type(random, sketch, &sketch->nodes[index]);
    for (uint32_t i = index + 1; i < sketch->count; i++)
        sketch->nodes[i].is_removed |= sketch->nodes[i].parent == index;
}

// It may come to nothing, as a knob that the node's type does not read.
static inline void sketch_change(GRand *random, Sketch *sketch) {
    const uint32_t index = roll(random, sketch->count);
    SketchNode *node = &sketch->nodes[index];
    const Edge first = node->after[0];
    const uint32_t other = roll(random, MAX(node->after_count, 1));
    const uint32_t knob = roll(random, KNOB_COUNT);
    switch (roll(random, 48)) {
    case 0:
        add_random_node(random, sketch);
        break;
    case 1:
        node->is_removed = true;
        break;
    case 2:
    case 3:
        change_type(random, sketch, index);
        break;
    case 4:
        add_random_edge(random, sketch, index);
        break;
    case 5:
        remove_random_edge(random, node);
        break;
    case 6:
    case 7:
        remove_random_edge(random, node);
        add_random_edge(random, sketch, index);
        break;
    case 8:
    case 9:
        node->after[other].kind = roll(random, 4);
        break;
    case 10:
        node->letter = (char)('a' + roll(random, 8));
        break;
    case 11:
    case 12:
    case 13:
    case 14:
    case 15:
    case 16:
        node->after[0] = node->after[other];
        node->after[other] = first;
        break;
    default:
        node->knobs[knob] = node->knobs[knob] && one_in(random, 2) ? 0 : g_rand_int(random);
    }
}
