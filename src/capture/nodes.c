// The `nodes` of the file.
#include "draft.h"

#include <inttypes.h>

typedef struct {
    Draft *draft;
    Writer *writer;
    GHashTable *events; // from a CUevent to the name of the first node that records it
} Output;

static void write_graph(Output *out, const Steps *graph);

static void write_after(const Output *out, const Step *step) {
    const uint32_t count = RECORDED_COUNT(step->node->edges, RecordEdge);
    if (!count)
        return;
    writer_text(out->writer, "after");
    if (count > 1)
        writer_begin_list(out->writer, LAYOUT_FLOW);
    for (uint32_t i = 0; i < count; i++) {
        const RecordEdge edge = RECORDED(out->draft->recording, step->node->edges, RecordEdge)[i];
        const char *name = step->siblings->steps[edge.from].name;
        if (edge.port == CU_GRAPH_KERNEL_NODE_PORT_DEFAULT) {
            writer_text(out->writer, name);
            continue;
        }
        writer_begin_map(out->writer, LAYOUT_FLOW);
        writer_pair(out->writer, "node", "%s", name);
        writer_pair(out->writer, "port", "%s",
                    edge.port == CU_GRAPH_KERNEL_NODE_PORT_LAUNCH_ORDER ? "launch_order" : "programmatic");
        writer_end_map(out->writer);
    }
    if (count > 1)
        writer_end_list(out->writer);
}

static void write_body(Output *out, const char *key, const Steps *body) {
    writer_text(out->writer, key);
    write_graph(out, body);
}

static void write_conditional(Output *out, const Step *step) {
    const CUgraphConditionalNodeType type = step->node->conditional.type;
    const uint32_t value = step->node->conditional.value;
    writer_pair(out->writer, "type", "conditional");
    if (type == CU_GRAPH_COND_TYPE_IF) {
        writer_pair(out->writer, "if", "%u", value);
        for (uint32_t i = 0; i < step->body_count; i++)
            write_body(out, i ? "else" : "then", &step->bodies[i]);
    } else if (type == CU_GRAPH_COND_TYPE_WHILE) {
        writer_pair(out->writer, "while", "%u", value);
        write_body(out, "body", step->bodies);
    } else {
        writer_pair(out->writer, "switch", "%u", value);
        writer_text(out->writer, "cases");
        writer_begin_list(out->writer, LAYOUT_BLOCK);
        for (uint32_t i = 0; i < step->body_count; i++)
            write_graph(out, &step->bodies[i]);
        writer_end_list(out->writer);
    }
}

static void write_event(const Output *out, const Step *step) {
    const bool is_wait = step->node->type == CU_GRAPH_NODE_TYPE_WAIT_EVENT;
    const char *name = g_hash_table_lookup(out->events, step->node->event);
    if (is_wait && !name) {
        draft_remark(out->draft, step->name,
                     "this waited for work outside the graph, whose results are in the initial data; it is now empty");
        writer_pair(out->writer, "type", "empty");
        return;
    }
    writer_pair(out->writer, "type", "%s", is_wait ? "event_wait" : "event_record");
    if (name)
        writer_pair(out->writer, "event", "%s", name);
    else
        g_hash_table_insert(out->events, step->node->event, (char *)step->name);
}

static void write_free(const Output *out, const Step *step) {
    Area *area = areas_find(out->draft, step->node->allocation.address);
    if (!area || area->kind != REGION_GRAPH) {
        draft_remark(out->draft, step->name, "this freed memory that another graph had allocated; it is now empty");
        writer_pair(out->writer, "type", "empty");
        return;
    }
    writer_pair(out->writer, "type", "free");
    writer_pair(out->writer, "buffer", "%s", area->name);
    area->is_freed = true;
    area->region = NULL;
}

static const char *obstacle(const Draft *draft, const Step *step) {
    const CUgraphNodeType type = step->node->type;
    if (type == CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL || type == CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT)
        return "external semaphores are not captured, so an empty node stands in";
    if (step->node->is_unread || type > CU_GRAPH_NODE_TYPE_CONDITIONAL)
        return "the driver does not tell what this node holds, so an empty node stands in";
    if (type == CU_GRAPH_NODE_TYPE_KERNEL)
        return kernel_obstacle(draft, step);
    if (type == CU_GRAPH_NODE_TYPE_MEMCPY || type == CU_GRAPH_NODE_TYPE_MEMSET ||
        type == CU_GRAPH_NODE_TYPE_BATCH_MEM_OP)
        return transfer_obstacle(draft, step);
    return NULL;
}

static void write_keys(Output *out, const Step *step) {
    const char *why = obstacle(out->draft, step);
    if (why)
        draft_warn(out->draft, step->name, why);
    switch (why ? CU_GRAPH_NODE_TYPE_EMPTY : step->node->type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        kernel_write(out->draft, step, out->writer);
        break;
    case CU_GRAPH_NODE_TYPE_MEMCPY:
    case CU_GRAPH_NODE_TYPE_MEMSET:
        transfer_write(out->draft, step, out->writer);
        break;
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
        batch_write(out->draft, step, out->writer);
        break;
    case CU_GRAPH_NODE_TYPE_HOST:
        draft_warn(out->draft, step->name, "a host callback is the program's own code, so this node does nothing");
        writer_pair(out->writer, "type", "host");
        break;
    case CU_GRAPH_NODE_TYPE_GRAPH:
        writer_pair(out->writer, "type", "graph");
        write_body(out, "nodes", step->bodies);
        break;
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
        write_event(out, step);
        break;
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
        writer_pair(out->writer, "type", "alloc");
        writer_pair(out->writer, "shape", "%" PRIu64, areas_add_allocation(out->draft, step)->size);
        break;
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
        write_free(out, step);
        break;
    case CU_GRAPH_NODE_TYPE_CONDITIONAL:
        write_conditional(out, step);
        break;
    default:
        writer_pair(out->writer, "type", "empty");
    }
}

static void write_graph(Output *out, const Steps *graph) {
    writer_begin_map(out->writer, LAYOUT_BLOCK);
    for (uint32_t i = 0; i < graph->count; i++) {
        const Step *step = &graph->steps[graph->order[i]];
        const bool is_long = step->node->type == CU_GRAPH_NODE_TYPE_KERNEL || step->body_count;
        writer_text(out->writer, step->name);
        writer_begin_map(out->writer, is_long ? LAYOUT_BLOCK : LAYOUT_FLOW);
        write_keys(out, step);
        write_after(out, step);
        writer_end_map(out->writer);
    }
    writer_end_map(out->writer);
}

void nodes_write(Draft *draft) {
    g_autoptr(GHashTable) events = g_hash_table_new(NULL, NULL);
    Output out = {draft, writer_new(), events};
    writer_begin_map(out.writer, LAYOUT_BLOCK);
    write_body(&out, "nodes", &draft->graph);
    writer_end_map(out.writer);
    draft->nodes = writer_finish(out.writer);
}
