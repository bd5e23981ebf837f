// Folds the nodes of a plan into the figures and arrows of a picture.
#include "dot_picture.h"

#include "nodes/nodes.h"

#include <inttypes.h>
#include <string.h>

// The keys that say most of a node, as the file has them.
static void describe_as_written(GString *out, const Node *node) {
    static const struct {
        const char *key;
        const char *lead;
    } PARTS[] = {{"from", "from "},     {"to", "to "},    {"value", "= "},     {"print", "print "},
                 {"sleep", "sleep "},   {"function", ""}, {"use", ""},         {"buffer", ""},
                 {"event", ""},         {"if", "if "},    {"while", "while "}, {"do_while", "do while "},
                 {"switch", "switch "}, {"call", "call "}};
    for (size_t i = 0; i < G_N_ELEMENTS(PARTS) && node->source; i++) {
        const Value *value = tree_get(&node->source->value, PARTS[i].key);
        if (value)
            g_string_append_printf(out, " %s%s", PARTS[i].lead, value->text);
    }
}

// What a node does, in one line that the caller frees. A brief one holds for all the nodes of its `for`.
static char *node_detail(const Plan *plan, const Node *node, bool is_brief) {
    GString *out = g_string_new(node->type == NODE_CONDITIONAL ? "" : NODE_TYPE_WORDS[node->type].name);
    if (NODE_KINDS[node->type]->describe)
        NODE_KINDS[node->type]->describe(plan, node, is_brief, out);
    else
        describe_as_written(out, node);
    return g_strstrip(g_string_free(out, false));
}

// What sets a node apart from a plain one, or NULL. The caller frees it.
static char *node_traits(const Plan *plan, const Node *node) {
    static const char *const DESCRIPTORS[] = {"tensor map", "texture", "surface"};
    g_autoptr(GString) out = g_string_new(NULL);
    if (node->partition)
        g_string_append_printf(out, ", in %s", node_partition_name(plan, node));
    for (ArgumentKind kind = ARGUMENT_TENSOR_MAP; kind <= ARGUMENT_SURFACE && node_symbol(node) != NONE; kind++)
        if (arguments_have(node_arguments(node), kind))
            g_string_append_printf(out, ", %s", DESCRIPTORS[kind - ARGUMENT_TENSOR_MAP]);
    for (Attribute i = 0; i < ATTRIBUTE_COUNT && node->type == NODE_KERNEL; i++)
        if (kernel_has_attribute(node->kernel, i))
            g_string_append_printf(out, ", %s", ATTRIBUTE_KINDS[i].key);
    if (node->type == NODE_KERNEL && node->kernel->cache != CACHE_DEFAULT)
        g_string_append_printf(out, ", %s", CACHE_WORDS[node->kernel->cache].name);
    return out->len ? g_strdup(out->str + strlen(", ")) : NULL;
}

typedef struct {
    Picture *picture;
    bool is_unfolded;
    GHashTable *frames; // by id
    GHashTable *figures;
    Frame **frame_of; // by graph
    const Grouping *groupings;
} Folding;

static void free_frame(gpointer frame) {
    g_ptr_array_unref(((Frame *)frame)->figures);
}

static void free_figure(gpointer figure) {
    g_clear_pointer(&((Figure *)figure)->frames, g_ptr_array_unref);
}

// `owner` is NULL for an outermost graph. An id is the start of the paths of the graph's nodes.
static void place_graph(const Folding *folding, uint32_t index, Figure *owner) {
    Picture *picture = folding->picture;
    const Graph *graph = plan_graph(picture->plan, index);
    const bool is_in_path = graph->name && index != MAIN_GRAPH;
    g_autofree char *id = g_strdup_printf("%s%s%s%s", owner ? owner->id : "", owner ? "/" : "",
                                          is_in_path ? graph->name : "", is_in_path ? "/" : "");
    // A node of main may have the name of another graph.
    Frame *frame = owner ? g_hash_table_lookup(folding->frames, id) : NULL;
    if (!frame) {
        frame = arena_copy(picture->arena, &(Frame){arena_strdup(picture->arena, id), graph, g_ptr_array_new()},
                           sizeof(Frame));
        g_ptr_array_add(picture->frames, frame);
        if (owner && !owner->frames)
            owner->frames = g_ptr_array_new();
        g_ptr_array_add(owner ? owner->frames : picture->roots, frame);
        if (owner)
            g_hash_table_insert(folding->frames, (gpointer)frame->id, frame);
        else if (index != MAIN_GRAPH)
            frame->id = arena_printf(picture->arena, "/%s", id);
    }
    folding->frame_of[index] = frame;
}

static Figure *find_figure(const Folding *folding, const Node *node) {
    Picture *picture = folding->picture;
    const Frame *frame = folding->frame_of[node->graph];
    g_autoptr(GString) id = g_string_append(g_string_new(frame->id), node->name);
    for (uint32_t level = 0; level < node->rank && folding->is_unfolded; level++)
        g_string_append_printf(id, "(%" PRId64 ")", node->index[level]);
    const Grouping grouping = folding->groupings[node - plan_node(picture->plan, 0)];
    g_autofree char *key = g_strconcat(grouping.key ? frame->id : id->str, "\n", grouping.key, NULL);
    Figure *figure = g_hash_table_lookup(folding->figures, key);
    if (figure)
        return figure;
    // The labels of one `for` may part it.
    if (g_hash_table_contains(folding->figures, id->str))
        g_string_append_printf(id, " %u", picture->figures->len);
    figure = ARENA_NEW(picture->arena, Figure, 1);
    *figure = (Figure){arena_strdup(picture->arena, id->str),
                       picture->figures->len,
                       node,
                       grouping,
                       .low = arena_copy(picture->arena, node->index, node->rank * sizeof(int64_t)),
                       .high = arena_copy(picture->arena, node->index, node->rank * sizeof(int64_t))};
    g_hash_table_insert(folding->figures, (gpointer)figure->id, figure);
    g_hash_table_insert(folding->figures, arena_strdup(picture->arena, key), figure);
    g_ptr_array_add(picture->figures, figure);
    g_ptr_array_add(frame->figures, figure);
    for (const Node *inner = node; inner;) {
        folding->frame_of[inner->graph]->box_count++;
        const uint32_t parent = node_holder(picture->plan, inner);
        inner = parent == NONE ? NULL : plan_node(picture->plan, parent);
    }
    return figure;
}

static void add_to_figure(const Picture *picture, Figure *figure, const Node *node) {
    figure->count++;
    figure->disabled_count += node->is_disabled;
    for (uint32_t level = 0; level < MIN(node->rank, figure->node->rank); level++) {
        figure->low[level] = MIN(figure->low[level], node->index[level]);
        figure->high[level] = MAX(figure->high[level], node->index[level]);
    }
    g_autofree char *traits = figure->count == 1 || figure->traits ? node_traits(picture->plan, node) : NULL;
    if (g_strcmp0(traits, figure->traits) != 0)
        figure->traits = figure->count == 1 ? arena_strdup(picture->arena, traits) : NULL;
    if (figure->has_varying_detail)
        return;
    g_autofree char *detail = node_detail(picture->plan, node, false);
    if (!figure->detail) {
        figure->detail = arena_strdup(picture->arena, detail);
    } else if (strcmp(figure->detail, detail) != 0) {
        g_autofree char *brief = node_detail(picture->plan, node, true);
        figure->detail = arena_strdup(picture->arena, brief);
        figure->has_varying_detail = true;
    }
}

static void add_arrows(Picture *picture) {
    const Plan *plan = picture->plan;
    g_autoptr(GHashTable) drawn = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        const Node *node = plan_node(plan, i);
        for (uint32_t at = node->first_edge; at < node->first_edge + node->edge_count; at++) {
            const Arrow arrow = {picture->figure_of[plan_edge(plan, at)->from], picture->figure_of[i],
                                 plan_edge(plan, at)->kind};
            const size_t key = ((size_t)arrow.from->number * picture->figures->len + arrow.to->number) * 4 + arrow.kind;
            if (arrow.from == arrow.to && arrow.to->grouping.label)
                continue;
            if (arrow.from->count + arrow.to->count == 2 || g_hash_table_add(drawn, GSIZE_TO_POINTER(key + 1)))
                g_array_append_val(picture->arrows, arrow);
        }
    }
}

Picture picture_new(const Plan *plan, bool is_unfolded) {
    Picture picture = {plan,
                       arena_new(),
                       labels_new(plan),
                       g_new0(Figure *, plan->nodes->len + 1),
                       g_ptr_array_new_with_free_func(free_frame),
                       g_ptr_array_new(),
                       g_ptr_array_new_with_free_func(free_figure),
                       g_array_new(false, false, sizeof(Arrow))};
    g_autoptr(GHashTable) frames = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) figures = g_hash_table_new(g_str_hash, g_str_equal);
    g_autofree Frame **frame_of = g_new0(Frame *, plan->graphs->len);
    const Folding folding = {&picture, is_unfolded, frames,
                             figures,  frame_of,    group_nodes(plan, picture.labels, is_unfolded, picture.arena)};
    for (uint32_t i = 0; i < plan->graphs->len; i++) {
        const Graph *graph = plan_graph(plan, i);
        if (graph->parent == NONE && (graph->node_count || graph_is_instantiated(graph)))
            place_graph(&folding, i, NULL);
    }
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        const Node *node = plan_node(plan, i);
        Figure *figure = picture.figure_of[i] = find_figure(&folding, node);
        add_to_figure(&picture, figure, node);
        for (uint32_t k = 0; k < node->nested_count; k++)
            place_graph(&folding, node->first_nested + k, figure);
    }
    add_arrows(&picture);
    return picture;
}

void picture_clear(Picture *picture) {
    g_ptr_array_unref(picture->frames);
    g_ptr_array_unref(picture->roots);
    g_ptr_array_unref(picture->figures);
    g_array_unref(picture->arrows);
    g_free(picture->figure_of);
    labels_free(picture->labels);
    arena_free(picture->arena);
}

// The tool's own kernels, such as loop.test, stand for the conditional that they serve.
static Figure *figure_named(GHashTable *by_path, const json_t *path) {
    g_autofree char *own =
        json_is_string(path) ? g_strndup(json_string_value(path), strcspn(json_string_value(path), ".")) : NULL;
    return own ? g_hash_table_lookup(by_path, own) : NULL;
}

static GHashTable *index_paths(const Picture *picture) {
    const Plan *plan = picture->plan;
    GHashTable *by_path = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (uint32_t i = 0; i < plan->nodes->len; i++)
        g_hash_table_insert(by_path, node_path(plan, plan_node(plan, i)), picture->figure_of[i]);
    return by_path;
}

bool picture_show_flows(Picture *picture, const json_t *observed) {
    g_autoptr(GHashTable) by_path = index_paths(picture);
    g_autoptr(GHashTable) drawn = g_hash_table_new(NULL, NULL);
    const json_t *flows = json_object_get(observed, "flows");
    g_array_set_size(picture->arrows, 0);
    for (size_t i = 0; i < json_array_size(flows); i++) {
        const json_t *flow = json_array_get(flows, i);
        const Arrow arrow = {figure_named(by_path, json_object_get(flow, "from")),
                             figure_named(by_path, json_object_get(flow, "to"))};
        if (!arrow.from || !arrow.to || (arrow.from == arrow.to && arrow.to->grouping.label))
            continue;
        gpointer key = GSIZE_TO_POINTER((uint64_t)arrow.from->number << 32 | arrow.to->number);
        if (!g_hash_table_contains(drawn, key))
            g_hash_table_insert(drawn, key, GUINT_TO_POINTER(g_array_append_val(picture->arrows, arrow)->len));
        g_array_index(picture->arrows, Arrow, GPOINTER_TO_UINT(g_hash_table_lookup(drawn, key)) - 1).bytes +=
            (uint64_t)CLAMP(json_number_value(json_object_get(flow, "bytes")), 1, 0x1p53);
    }
    const json_t *nodes = json_object_get(observed, "nodes");
    bool has_nodes = false;
    for (size_t i = 0; i < json_array_size(nodes); i++)
        has_nodes |= figure_named(by_path, json_object_get(json_array_get(nodes, i), "node")) != NULL;
    return has_nodes;
}

bool picture_add_times(Picture *picture, const json_t *profile) {
    g_autoptr(GHashTable) by_path = index_paths(picture);
    bool has_times = false;
    const json_t *nodes = json_object_get(profile, "nodes");
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        Figure *figure = figure_named(by_path, json_object_get(json_array_get(nodes, i), "node"));
        const json_t *total = json_object_get(json_array_get(nodes, i), "total_us");
        if (!figure || !json_is_number(total))
            continue;
        has_times = figure->is_timed = true;
        figure->total_us += MAX(json_number_value(total), 0);
        if (!figure->frames)
            picture->longest_us = MAX(picture->longest_us, figure->total_us);
    }
    const json_t *path = json_object_get(profile, "critical_path");
    for (size_t i = 0; i < json_array_size(path); i++) {
        Figure *figure = figure_named(by_path, json_array_get(path, i));
        if (figure)
            figure->is_critical = true;
    }
    return has_times;
}
