// One plan as a file, section by section.
#include "expand_private.h"

#include <inttypes.h>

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

static void write_graph_keys(const Flat *flat, uint32_t index) {
    Writer *writer = flat->out.writer;
    const Graph *graph = plan_graph(flat->out.plan, index);
    writer_text(writer, "nodes");
    flat_write_nodes(flat, index);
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

// A graph that only `use` names is written where it is used.
static bool stands_alone(const Graph *graph) {
    return graph->role == GRAPH_NAMED && (graph->is_launched || graph->is_argument || graph->node_count);
}

static void write_graphs(const Flat *flat) {
    const Plan *plan = flat->out.plan;
    Writer *writer = flat->out.writer;
    uint32_t count = 0;
    for (uint32_t i = MAIN_GRAPH + 1; i < plan->graphs->len; i++)
        count += stands_alone(plan_graph(plan, i));
    if (!flat_begin_section(flat, "graphs", count))
        return;
    for (uint32_t i = MAIN_GRAPH + 1; i < plan->graphs->len; i++) {
        if (!stands_alone(plan_graph(plan, i)))
            continue;
        writer_text(writer, plan_graph(plan, i)->name);
        writer_begin_map(writer, LAYOUT_BLOCK);
        write_graph_keys(flat, i);
        writer_end_map(writer);
    }
    writer_end_map(writer);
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

static void write_spans(const Flat *flat) {
    const Plan *plan = flat->out.plan;
    Writer *writer = flat->out.writer;
    if (!flat_begin_section(flat, "spans", plan->spans->len))
        return;
    for (uint32_t i = 0; i < plan->spans->len; i++) {
        writer_text(writer, plan_span(plan, i)->name);
        writer_begin_list(writer, LAYOUT_FLOW);
        writer_text(writer, flat->out.events[plan_span(plan, i)->from]);
        writer_text(writer, flat->out.events[plan_span(plan, i)->to]);
        writer_end_list(writer);
    }
    writer_end_map(writer);
}

GString *expand_plan(const Plan *plan, const char *folder) {
    g_autoptr(Arena) arena = arena_new();
    Writer *writer = writer_new();
    Flat flat = {{plan, writer}, .folder = folder, .arena = arena};
    flat_choose_names(&flat);
    writer_begin_map(writer, LAYOUT_BLOCK);
    if (plan->name)
        writer_pair(writer, "name", "%s", plan->name);
    flat_write_modules(&flat);
    flat_write_buffers(&flat);
    write_semaphores(&flat);
    write_graphs(&flat);
    if (plan->setup != NONE) {
        writer_text(writer, "setup");
        flat_write_nodes(&flat, plan->setup);
    }
    write_graph_keys(&flat, MAIN_GRAPH);
    write_launch_list(plan, writer);
    if (plan->launches != 1)
        writer_pair(writer, "launches", "%" PRIu64, plan->launches);
    write_spans(&flat);
    flat_write_results(&flat);
    writer_end_map(writer);
    return writer_finish(writer);
}
