// What is drawn. dot_picture.c folds a plan into it, and dot.c writes it.
#pragma once

#include "emit/emit.h"
#include "model/labels.h"

// What its label means for a node's box.
typedef struct {
    const char *key;   // equal for the nodes of a graph that share a box; NULL if its name decides
    const char *frame; // the label of the innermost frame around the box, or NULL
    const char *label; // if the box stands for a run of nodes, the label that they start with; else NULL
} Grouping;

// By node, in the arena.
Grouping *group_nodes(const Plan *plan, Labels *labels, bool is_unfolded, Arena *arena);

typedef struct Figure Figure;

// A graph, or the same graph in all the nodes of a `for`.
typedef struct {
    const char *id;
    const Graph *graph;
    GPtrArray *figures;
    uint32_t box_count; // those in nested graphs too
} Frame;

// A node, all the nodes of a `for`, or nodes that their labels put together.
struct Figure {
    const char *id; // its path, without indexes if it is folded
    uint32_t number;
    const Node *node; // the first
    Grouping grouping;
    const char *detail;
    bool has_varying_detail;
    const char *traits; // its partition, attributes and descriptors, as far as all its nodes have the same; or NULL
    uint32_t count;
    uint32_t disabled_count;
    int64_t *low; // by index, the least and the greatest
    int64_t *high;
    GPtrArray *frames; // NULL without nested graphs

    double total_us;
    bool is_timed;
    bool is_critical;
    bool is_racing;
};

typedef struct {
    const Figure *from;
    const Figure *to;
    EdgeKind kind;
    uint64_t bytes; // that flow along it, or 0 for an edge
} Arrow;

typedef struct {
    const Plan *plan;
    Arena *arena;
    Labels *labels;
    Figure **figure_of; // by node
    GPtrArray *frames;  // all, and their owner
    GPtrArray *roots;   // Frame
    GPtrArray *figures;
    GArray *arrows;
    double longest_us; // of the figures that hold no others
} Picture;

Picture picture_new(const Plan *plan, bool is_unfolded);
void picture_clear(Picture *picture);
// False if the profile times none of the plan's nodes.
bool picture_add_times(Picture *picture, const json_t *profile);

// Replaces the arrows with the flows of a report's `observed`. False if that has none of the plan's nodes.
bool picture_show_flows(Picture *picture, const json_t *observed);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Picture, picture_clear)
