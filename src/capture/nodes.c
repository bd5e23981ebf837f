// Turns recorded nodes into those of the plan. A node that cannot be kept stays an empty one, with a warning.
#include "conversion.h"

#include <stdio.h>
#include <string.h>

static const char *body_name(Arena *arena, const RecordNode *record, uint32_t body) {
    if (record->type == CU_GRAPH_NODE_TYPE_GRAPH)
        return NULL;
    if (record->conditional.type == CU_GRAPH_COND_TYPE_IF)
        return body ? "else" : "then";
    return record->conditional.type == CU_GRAPH_COND_TYPE_WHILE ? "body" : arena_printf(arena, "cases(%u)", body);
}

static void add_conditional(Plan *plan, uint32_t index, const RecordNode *record) {
    const CUgraphConditionalNodeType type = record->conditional.type;
    Node *node = plan_node(plan, index);
    node->type = NODE_CONDITIONAL;
    conditional_declare(plan, index);
    node->conditional->form = type == CU_GRAPH_COND_TYPE_IF      ? CONDITIONAL_IF
                              : type == CU_GRAPH_COND_TYPE_WHILE ? CONDITIONAL_WHILE
                                                                 : CONDITIONAL_SWITCH;
    node->conditional->constant = record->conditional.value;
    conditional_plan_kernels(plan, node);
}

// The text as a label that a file can hold: valid UTF-8, and only its innermost MOST_LABEL_LEVELS. NULL if it is empty.
static const char *label_of(const Conversion *conversion, Slice text) {
    char *label = text.size > 1 ? g_utf8_make_valid(RECORDED(conversion->recording, text, char), -1) : NULL;
    if (label)
        arena_adopt(conversion->arena, label);
    while (label && label_levels(label) > MOST_LABEL_LEVELS)
        label = strchr(label, '/') + 1;
    return label;
}

// A node's origin is its index in `records`.
static void add_graph(Conversion *conversion, Slice nodes, uint32_t graph, GPtrArray *records) {
    PlanBuilder *builder = &conversion->builder;
    const RecordNode *all = RECORDED(conversion->recording, nodes, RecordNode);
    const uint32_t first = records->len;
    for (uint32_t i = 0; i < RECORDED_COUNT(nodes, RecordNode); i++) {
        builder_add_node(builder, (Node){.label = label_of(conversion, all[i].label),
                                         .graph = graph,
                                         .origin = records->len,
                                         .type = NODE_EMPTY});
        g_ptr_array_add(records, (gpointer)&all[i]);
    }
    for (uint32_t i = 0; i < RECORDED_COUNT(nodes, RecordNode); i++) {
        const RecordEdge *edges = RECORDED(conversion->recording, all[i].edges, RecordEdge);
        for (uint32_t k = 0; k < RECORDED_COUNT(all[i].edges, RecordEdge); k++)
            builder_add_edge(builder, first + edges[k].from, first + i,
                             edge_kind((Port)edges[k].port, edges[k].type == CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC));
        if (all[i].type == CU_GRAPH_NODE_TYPE_CONDITIONAL && !all[i].is_unread)
            add_conditional(builder->plan, first + i, &all[i]);
        const uint32_t bodies = all[i].is_unread ? 0 : RECORDED_COUNT(all[i].bodies, Slice);
        const uint32_t first_body = builder->plan->graphs->len;
        for (uint32_t k = 0; k < bodies; k++)
            plan_nest_graph(builder->plan, plan_node(builder->plan, first + i),
                            body_name(conversion->arena, &all[i], k), NOWHERE);
        for (uint32_t k = 0; k < bodies; k++)
            add_graph(conversion, RECORDED(conversion->recording, all[i].bodies, Slice)[k], first_body + k, records);
    }
}

// What follows the number in a node's name.
static const char *describe(const Conversion *conversion, const RecordNode *record) {
    if (record->type == CU_GRAPH_NODE_TYPE_KERNEL && !record->is_unread)
        return function_short_name(conversion->arena, RECORDED(conversion->recording, record->kernel.symbol, char));
    if (record->type == CU_GRAPH_NODE_TYPE_GRAPH || record->type == CU_GRAPH_NODE_TYPE_BATCH_MEM_OP)
        return record->type == CU_GRAPH_NODE_TYPE_GRAPH ? "child" : "batch";
    return (int)record->type < NODE_TYPE_COUNT ? NODE_TYPE_WORDS[record->type].name : "unknown";
}

// Ties in dependency order go by name, so numbers of one width bring the nodes to the driver as the program did.
static void name_nodes(Conversion *conversion, const Graph *graph, const GPtrArray *records, bool is_in_child) {
    Plan *plan = conversion->builder.plan;
    const int digits = snprintf(NULL, 0, "%u", MAX(records->len, 1) - 1);
    for (uint32_t i = graph->first_node; i < graph->first_node + graph->node_count; i++) {
        Node *node = plan_node(plan, i);
        const RecordNode *record = records->pdata[node->origin];
        node->name =
            arena_printf(conversion->arena, "n%0*u_%s", digits, conversion->nodes->len, describe(conversion, record));
        const bool is_updatable = record->type == CU_GRAPH_NODE_TYPE_KERNEL && !kernel_problem(conversion, record) &&
                                  record->kernel.attributes_set >> ATTRIBUTE_DEVICE_UPDATABLE & 1;
        if (is_updatable && is_in_child)
            note_loss(conversion, node->name, "a node in a child graph cannot be device-updatable in a graph file");
        const uint32_t device_node = is_updatable && !is_in_child ? g_array_append_val(plan->device_nodes, i)->len : 0;
        g_array_append_val(conversion->nodes, ((CapturedNode){record, node->name, i, device_node}));
        for (uint32_t k = 0; k < node->nested_count; k++)
            name_nodes(conversion, plan_graph(plan, node->first_nested + k), records,
                       is_in_child || record->type == CU_GRAPH_NODE_TYPE_GRAPH);
    }
}

static bool ends_level(char next) {
    return next == '/' || next == '\0';
}

// The levels that the labels of all nodes start with, or NULL.
static const char *shared_label(const Conversion *conversion) {
    const Plan *plan = conversion->builder.plan;
    const char *first = plan->nodes->len ? plan_node(plan, 0)->label : NULL;
    size_t length = first ? strlen(first) : 0;
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        const char *label = plan_node(plan, i)->label ? plan_node(plan, i)->label : "";
        while (length &&
               (strncmp(first, label, length) != 0 || !ends_level(first[length]) || !ends_level(label[length])))
            length--;
    }
    return length ? arena_strndup(conversion->arena, first, length) : NULL;
}

void nodes_add(Conversion *conversion) {
    const Record *record = conversion->recording->record;
    g_autoptr(GPtrArray) records = g_ptr_array_new();
    add_graph(conversion, record->nodes, MAIN_GRAPH, records);
    Graph *main_graph = plan_graph(builder_finish(&conversion->builder), MAIN_GRAPH);
    main_graph->flags =
        (uint32_t)record->flags & (FLAG_AUTO_FREE | FLAG_UPLOAD | FLAG_DEVICE_LAUNCH | FLAG_NODE_PRIORITY);
    name_nodes(conversion, main_graph, records, false);
    const char *name = shared_label(conversion);
    conversion->builder.plan->name = name ? name : label_of(conversion, record->name);
}

// An event is named after the first node that records it. `events` has its index + 1 by its handle.
static void convert_event(Conversion *conversion, const CapturedNode *node, GHashTable *events) {
    GArray *all = conversion->builder.plan->events;
    const bool is_known = g_hash_table_contains(events, node->record->event);
    if (!is_known && node->record->type == CU_GRAPH_NODE_TYPE_WAIT_EVENT) {
        note_remark(conversion, node->name,
                    "this waited for work outside the graph, whose results are in the initial data; it is now empty");
        return;
    }
    if (!is_known)
        g_hash_table_insert(events, node->record->event,
                            GUINT_TO_POINTER(g_array_append_val(all, (Event){node->name})->len));
    converted_node(conversion, node)->type = (NodeType)node->record->type;
    converted_node(conversion, node)->event = GPOINTER_TO_UINT(g_hash_table_lookup(events, node->record->event)) - 1;
}

static void convert_free(Conversion *conversion, const CapturedNode *node) {
    Area *area = areas_find(conversion, node->record->allocation.address);
    if (!area || area->kind != REGION_GRAPH) {
        note_remark(conversion, node->name, "this freed memory that another graph had allocated; it is now empty");
        return;
    }
    converted_node(conversion, node)->type = NODE_FREE;
    converted_node(conversion, node)->buffer = area->buffer;
    area->is_freed = true;
    area->region = NULL;
}

// Returns what the user must be warned of, or NULL.
static const char *convert_node(Conversion *conversion, const CapturedNode *node, GHashTable *events) {
    Node *own = converted_node(conversion, node);
    const bool is_known = !node->record->is_unread && (int)node->record->type < NODE_TYPE_COUNT;
    switch (is_known ? (NodeType)node->record->type : NODE_TYPE_COUNT) {
    case NODE_KERNEL:
        return kernel_convert(conversion, node);
    case NODE_MEMCPY:
    case NODE_MEMSET:
        return transfer_convert(conversion, node);
    case NODE_BATCH_MEM_OP:
        return batch_convert(conversion, node);
    case NODE_HOST:
        own->type = NODE_HOST;
        own->host = ARENA_COPY(conversion->arena, &(HostNode){.function = NONE});
        return "a host callback is the program's own code, so this node does nothing";
    case NODE_GRAPH:
        own->type = NODE_GRAPH;
        own->ownership = OWNERSHIP_EITHER;
        break;
    case NODE_EVENT_WAIT:
    case NODE_EVENT_RECORD:
        convert_event(conversion, node, events);
        break;
    case NODE_ALLOC:
        own->type = NODE_ALLOC;
        own->buffer = areas_add_allocation(conversion, node)->buffer;
        break;
    case NODE_FREE:
        convert_free(conversion, node);
        break;
    case NODE_SEMAPHORE_SIGNAL:
    case NODE_SEMAPHORE_WAIT:
        return "external semaphores are not captured, so an empty node stands in";
    case NODE_TYPE_COUNT:
        return "the driver does not tell what this node holds, so an empty node stands in";
    case NODE_EMPTY:
    case NODE_CONDITIONAL:
        break;
    }
    return NULL;
}

void nodes_convert(Conversion *conversion) {
    g_autoptr(GHashTable) events = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 0; i < conversion->nodes->len; i++) {
        const CapturedNode *node = &g_array_index(conversion->nodes, CapturedNode, i);
        const char *warning = convert_node(conversion, node, events);
        if (warning)
            note_loss(conversion, node->name, warning);
        Node *own = converted_node(conversion, node);
        own->partition = node_takes_partition(own) ? (uint8_t)node->record->partition : 0;
    }
}
