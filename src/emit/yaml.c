// Writes one plan as a graph file, section by section.
#include "flat.h"

#include <inttypes.h>

enum { RAW_WIDTH = 120 };

static void write_nodes(const Flat *flat, uint32_t graph);

static void write_after(const Flat *flat, const Node *node) {
    Writer *writer = flat->out.writer;
    writer_text(writer, "after");
    writer_begin_list(writer, LAYOUT_FLOW);
    for (uint32_t at = node->first_edge; at < node->first_edge + node->edge_count; at++) {
        const Edge *edge = plan_edge(flat->out.plan, at);
        if (edge->kind == EDGE_FULL) {
            writer_text(writer, flat->nodes[edge->from]);
            continue;
        }
        writer_begin_map(writer, LAYOUT_FLOW);
        writer_pair(writer, "node", "%s", flat->nodes[edge->from]);
        writer_pair(writer, "port", "%s", PORT_WORDS[edge_port(edge->kind)].name);
        if (edge->kind == EDGE_PROGRAMMATIC_AT_LAUNCH)
            writer_pair(writer, "type", "programmatic");
        writer_end_map(writer);
    }
    writer_end_list(writer);
}

static void write_allow(Writer *writer, const Node *node) {
    writer_text(writer, "allow");
    writer_begin_list(writer, LAYOUT_FLOW);
    for (DiagCode code = 0; code < DIAG_CODE_COUNT; code++)
        if (node_allows(node, code))
            writer_text(writer, diag_code_name(code));
    writer_end_list(writer);
}

static void write_nested(const Flat *flat, const Node *node) {
    Writer *writer = flat->out.writer;
    const bool is_switch = node->type == NODE_CONDITIONAL && node->conditional->form == CONDITIONAL_SWITCH;
    if (node_is_child(node) && flat->used_graphs[node->first_nested]) {
        writer_pair(writer, "use", "%s", flat->used_graphs[node->first_nested]);
        return;
    }
    if (is_switch) {
        writer_text(writer, "cases");
        writer_begin_list(writer, LAYOUT_BLOCK);
    }
    for (uint32_t graph = node->first_nested; graph < node->first_nested + node->nested_count; graph++) {
        if (!is_switch)
            writer_text(writer, node->type == NODE_GRAPH ? "nodes" : plan_graph(flat->out.plan, graph)->name);
        write_nodes(flat, graph);
    }
    if (is_switch)
        writer_end_list(writer);
}

static void write_node(const Flat *flat, const Node *node) {
    Writer *writer = flat->out.writer;
    writer_begin_map(writer, node->nested_count || (flat->out.is_raw && node->type == NODE_KERNEL) ? LAYOUT_BLOCK
                                                                                                   : LAYOUT_FLOW);
    writer_pair(writer, "type", "%s", NODE_TYPE_WORDS[node->type].name);
    const uint32_t parent = node_holder(flat->out.plan, node);
    if (g_strcmp0(node->label, parent == NONE ? NULL : plan_node(flat->out.plan, parent)->label) != 0) {
        writer_text(writer, "label");
        write_literal(writer, node->label ? node->label : "");
    }
    if (NODE_KINDS[node->type]->write)
        NODE_KINDS[node->type]->write(&flat->out, node);
    // A child's nodes each say their own.
    if (node->partition && !node_is_child(node))
        writer_pair(writer, "partition", "%s", node_partition_name(flat->out.plan, node));
    if (node->is_disabled)
        writer_pair(writer, "enabled", "false");
    if (node->edge_count)
        write_after(flat, node);
    if (node->allowed)
        write_allow(writer, node);
    write_nested(flat, node);
    writer_end_map(writer);
}

static void write_nodes(const Flat *flat, uint32_t graph) {
    const Graph *own = plan_graph(flat->out.plan, graph);
    writer_begin_map(flat->out.writer, LAYOUT_BLOCK);
    for (uint32_t i = own->first_node; i < own->first_node + own->node_count; i++) {
        writer_text(flat->out.writer, flat->nodes[i]);
        write_node(flat, plan_node(flat->out.plan, i));
    }
    writer_end_map(flat->out.writer);
}

static void write_semaphores(const Flat *flat) {
    const Plan *plan = flat->out.plan;
    Writer *writer = flat->out.writer;
    if (!flat_begin_section(flat, "semaphores", plan->semaphores->len))
        return;
    for (uint32_t i = 0; i < plan->semaphores->len; i++) {
        const Semaphore *semaphore = plan_semaphore(plan, i);
        writer_text(writer, semaphore->name);
        writer_begin_map(writer, LAYOUT_FLOW);
        if (semaphore->fd >= 0) {
            writer_pair(writer, "fd", "%d", semaphore->fd);
            writer_pair(writer, "timeline", "%s", semaphore->is_timeline ? "true" : "false");
        }
        if (semaphore->has_signal)
            writer_pair(writer, "signal", "%" PRIu64, semaphore->signal);
        if (semaphore->has_wait)
            writer_pair(writer, "wait", "%" PRIu64, semaphore->wait);
        writer_end_map(writer);
    }
    writer_end_map(writer);
}

static void write_context(const Flat *flat) {
    const Plan *plan = flat->out.plan;
    Writer *writer = flat->out.writer;
    if (flat_begin_section(flat, "limits", plan->limits.are_set != 0)) {
        for (ContextLimit limit = 0; limit < CONTEXT_LIMIT_COUNT; limit++)
            if (plan->limits.are_set >> limit & 1)
                writer_pair(writer, LIMIT_KEYS[limit].name, "%" PRIu64, plan->limits.values[limit]);
        writer_end_map(writer);
    }
    if (!flat_begin_section(flat, "partitions", plan->partitions->len))
        return;
    for (uint32_t i = 0; i < plan->partitions->len; i++) {
        writer_text(writer, plan_partition(plan, i)->name);
        writer_begin_map(writer, LAYOUT_FLOW);
        writer_pair(writer, "sms", "%u", plan_partition(plan, i)->sms);
        writer_end_map(writer);
    }
    writer_end_map(writer);
}

static void write_graph_keys(const Flat *flat, uint32_t index) {
    Writer *writer = flat->out.writer;
    const Graph *graph = plan_graph(flat->out.plan, index);
    writer_text(writer, "nodes");
    write_nodes(flat, index);
    const uint32_t implied = graph->is_argument ? FLAG_DEVICE_LAUNCH | FLAG_UPLOAD : 0;
    const uint32_t flags = graph->flags & ~implied;
    if (!flags)
        return;
    writer_text(writer, "flags");
    writer_begin_list(writer, LAYOUT_FLOW);
    for (uint32_t bit = 0; FLAG_WORDS[bit].name; bit++)
        if (flags & (1U << bit))
            writer_text(writer, FLAG_WORDS[bit].name);
    writer_end_list(writer);
}

static void write_graph(const Flat *flat, const char *name, uint32_t index) {
    writer_text(flat->out.writer, name);
    writer_begin_map(flat->out.writer, LAYOUT_BLOCK);
    write_graph_keys(flat, index);
    writer_end_map(flat->out.writer);
}

static void write_graphs(const Flat *flat) {
    const Plan *plan = flat->out.plan;
    uint32_t count = flat->used_order->len;
    for (uint32_t i = MAIN_GRAPH + 1; i < plan->graphs->len; i++)
        count += stands_alone(plan_graph(plan, i));
    if (!flat_begin_section(flat, "graphs", count))
        return;
    for (uint32_t i = MAIN_GRAPH + 1; i < plan->graphs->len; i++)
        if (stands_alone(plan_graph(plan, i)))
            write_graph(flat, plan_graph(plan, i)->name, i);
    for (uint32_t i = 0; i < flat->used_order->len; i++) {
        const uint32_t child = g_array_index(flat->used_order, uint32_t, i);
        write_graph(flat, flat->used_graphs[child], child);
    }
    writer_end_map(flat->out.writer);
}

static void write_launch_list(const Plan *plan, Writer *writer) {
    if (plan->launch->len == 1 && plan_launch(plan, 0)->graph == MAIN_GRAPH && !plan_launch(plan, 0)->stream)
        return;
    writer_text(writer, "launch");
    writer_begin_list(writer, LAYOUT_FLOW);
    for (uint32_t i = 0; i < plan->launch->len; i++) {
        const Launch *launch = plan_launch(plan, i);
        const char *graph = plan_graph(plan, launch->graph)->name;
        if (!launch->stream) {
            writer_text(writer, graph);
            continue;
        }
        writer_begin_map(writer, LAYOUT_FLOW);
        writer_pair(writer, "graph", "%s", graph);
        writer_pair(writer, "stream", "%s", (const char *)plan->streams->pdata[launch->stream]);
        writer_end_map(writer);
    }
    writer_end_list(writer);
}

static void write_work(const Flat *flat) {
    const double *work = flat->out.plan->work;
    if (!flat_begin_section(flat, "work", work[WORK_BYTES] + work[WORK_FLOPS] + work[WORK_ITEMS] > 0))
        return;
    for (WorkKind kind = 0; kind < WORK_KIND_COUNT; kind++) {
        Number amount = number_real(work[kind]);
        number_make_whole(&amount);
        if (work[kind] > 0)
            writer_pair(flat->out.writer, WORK_KEYS[kind].name, "%s", number_format(amount).text);
    }
    writer_end_map(flat->out.writer);
}

static void write_spans(const Flat *flat) {
    const Plan *plan = flat->out.plan;
    Writer *writer = flat->out.writer;
    if (!flat_begin_section(flat, "spans", plan->spans->len))
        return;
    for (uint32_t i = 0; i < plan->spans->len; i++) {
        writer_text(writer, plan_span(plan, i)->name);
        writer_begin_list(writer, LAYOUT_FLOW);
        writer_text(writer, plan_event(plan, plan_span(plan, i)->from)->name);
        writer_text(writer, plan_event(plan, plan_span(plan, i)->to)->name);
        writer_end_list(writer);
    }
    writer_end_map(writer);
}

// Takes the writer's text, and puts the plan's comment before it.
static GString *finish(const Plan *plan, Writer *writer, Diagnostics *diags) {
    const bool is_valid = !writer_invalid_text(writer);
    if (!is_valid)
        diag_help(diag_error(diags, DIAG_BAD_VALUE, NOWHERE, "a graph file cannot hold '%s', which is not UTF-8",
                             printable(writer_invalid_text(writer))),
                  "paths are written relative to -o, so write the file into that folder, or rename it");
    g_autoptr(GString) text = writer_finish(writer);
    g_autoptr(GString) comment = g_string_new(NULL);
    if (plan->comment) {
        writer_append_comment(comment, plan->comment);
        g_string_prepend(text, g_string_append_c(comment, '\n')->str);
    }
    return is_valid ? g_steal_pointer(&text) : NULL;
}

GString *plan_to_yaml(const Plan *plan, const YamlOptions *options, Diagnostics *diags) {
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GArray) used_order = g_array_new(false, false, sizeof(uint32_t));
    Writer *writer = writer_new(options->is_raw ? RAW_WIDTH : 0);
    Flat flat = {{plan, writer, options->folder, .is_raw = options->is_raw}, .arena = arena, .used_order = used_order};
    flat_choose_names(&flat);
    writer_begin_map(writer, LAYOUT_BLOCK);
    if (plan->name)
        writer_pair(writer, "name", "%s", plan->name);
    write_context(&flat);
    flat_write_modules(&flat);
    flat_write_buffers(&flat);
    write_semaphores(&flat);
    write_graphs(&flat);
    if (plan->setup != NONE) {
        writer_text(writer, "setup");
        write_nodes(&flat, plan->setup);
    }
    write_graph_keys(&flat, MAIN_GRAPH);
    write_launch_list(plan, writer);
    if (plan->launches != 1)
        writer_pair(writer, "launches", "%" PRIu64, plan->launches);
    write_spans(&flat);
    write_work(&flat);
    flat_write_results(&flat);
    writer_end_map(writer);
    return finish(plan, writer, diags);
}
