// Random graph files and their expansions must give the same plans, those of each launch and update too. The plans are
// compared field by field, without the writer's help.
#include "compile_fixture.h"

#include "expr/formula.h"
#include "nodes/nodes.h"
#include "pipeline/workload.h"

#include <inttypes.h>

enum { FILE_COUNT = 150 };

#define PICK(random, ...)                                                                                              \
    WORDS(__VA_ARGS__)[g_rand_int_range(random, 0, sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *))]

// `k` is a param from 0 to 2 that launches and updates change.
static void append_nodes(GString *text, GRand *random, int depth, bool is_plain) {
    static const char *const NAMES[] = {"b", "a_1", "z", "a", "a2", "n0_a"};
    const int count = g_rand_int_range(random, 0, depth ? 4 : 7);
    g_string_append(text, "{");
    for (int i = 0; i < count; i++) {
        g_string_append_printf(text, "\n %s: {%s%s", NAMES[i],
                               PICK(random, "", "", "for: {j: k + 1}, ", "for: {j: -1..6 * k}, "),
                               PICK(random, "", "", "when: k != 1, ", "allow: [race, hang], "));
        g_string_append(text, "after: [");
        for (int before = i; before-- > 0;)
            if (!g_rand_int_range(random, 0, 3))
                g_string_append_printf(text, "%s, ", NAMES[before]);
        g_string_append(text, "], ");
        const int kind = g_rand_int_range(random, 0, 10);
        if (kind < 2 && depth < 2 && !(kind && is_plain)) {
            g_string_append(text, kind ? PICK(random, "type: conditional, if: x(0) > k, then: ",
                                              "type: conditional, switch: k, cases: ")
                                       : "type: graph, let: {k: 2 - k}, nodes: ");
            append_nodes(text, random, depth + 1, true);
        } else if (kind == 2 && !is_plain) {
            g_string_append(text, PICK(random, "type: host, print: '{{{x(k)} $ {k}'",
                                       "type: batch_mem_op, ops: [{write: x(k), value: k}, {barrier: gpu}]",
                                       "type: event_record", "type: graph, use: part"));
        } else {
            g_string_append(
                text,
                PICK(random, "type: empty",
                     "type: kernel, function: 'f<$k>', args: [x(k..), k / 10], threads: 300 * k + 1",
                     "type: kernel, function: spin, args: 1 << 20 * k, grid: [2, k + 1], cluster: 2, priority: -k",
                     "type: kernel, function: nop, shared: 64 * k, cooperative: k, writes: img(k), reads: []",
                     "type: memset, to: img(0..2)(k..4), value: k - 0.5, enabled: k",
                     "type: memset, to: x, dtype: u16, value: k",
                     "type: memcpy, from: img(k..k + 2)(0..2), to: x(0..4)"));
        }
        g_string_append(text, "},");
    }
    g_string_append(text, "}");
}

static GBytes *random_file(GRand *random) {
    GString *text = g_string_new(
        "params: {k: 0}\n"
        "modules: {m: 'template <int N> __global__ void f(int *, float) {}'}\n"
        "buffers: {x: {dtype: i32, shape: 8, memory: pinned, init: i * k}, img: {dtype: f32, shape: [4, 4]}}\n"
        "graphs: {part: {nodes: {a: {type: kernel, function: spin, args: k}}}}\nnodes: ");
    append_nodes(text, random, 0, false);
    if (g_rand_boolean(random))
        append_nodes(g_string_append(text, "\nsetup: "), random, 1, true);
    g_string_append(text, PICK(random, "", "\nflags: use_node_priority", "\nlaunch: [main, {graph: part, stream: s}]"));
    g_string_append(text, PICK(random, "", "\nexpect: {x(k..): i, img: {min: k}}"));
    g_string_append(text,
                    PICK(random, "", "\nlaunches: k + 1",
                         "\nlaunches: k + 2\neach_launch: {params: {k: (k + launch) % 3}, method: reinstantiate}"));
    g_string_append(
        text,
        PICK(random, "", "\nupdates: [{params: {k: 1}}, {params: {k: 2}, method: nodes}]",
             "\nupdates: [{params: {k: 2}, on_failure: keep}, {expect: null, buffers: {new: {shape: 3, init: k}}}]"));
    return g_string_free_to_bytes(text);
}

static void describe_payload(GString *out, const Plan *plan, const Node *node) {
    if (node->type == NODE_KERNEL) {
        const KernelNode *kernel = node->kernel;
        g_string_append_printf(out, " %s %s",
                               node->is_internal ? plan_symbol(plan, kernel->function)->source
                                                 : plan_symbol(plan, kernel->function)->name,
                               format_dimensions(kernel->grid).text);
        g_string_append_printf(out, " %s %u", format_dimensions(kernel->block).text, kernel->shared);
        for (Attribute i = 0; i < ATTRIBUTE_COUNT; i++)
            g_string_append_printf(out, " %d=%s", kernel_has_attribute(kernel, i),
                                   format_dimensions(kernel_attribute(kernel, i)).text);
        // The number that a condition kernel gets first is its handle's index, which goes by the nodes' names.
        for (uint32_t i = node->is_internal ? 3 : 0; i < kernel->arguments.count; i++)
            if (kernel->arguments.items[i].kind == ARGUMENT_NUMBER)
                g_string_append_printf(out, " %a", number_to_real(kernel->arguments.items[i].number));
    } else if (node->type == NODE_MEMSET) {
        g_string_append_printf(out, " %x %u", node->fill->pattern, node->fill->element_size);
    } else if (node->type == NODE_BATCH_MEM_OP) {
        for (uint32_t i = 0; i < node->batch->count; i++)
            g_string_append_printf(out, " %d %" PRIu64, node->batch->ops[i].kind, node->batch->ops[i].bits);
    } else if (node->type == NODE_CONDITIONAL) {
        g_string_append_printf(out, " %d %u", node->conditional->form, node->conditional->initial);
    } else if (node->type == NODE_EVENT_RECORD) {
        g_string_append(out, plan_event(plan, node->event)->name);
    }
    for (uint32_t i = 0; node->type == NODE_HOST && i < node->host->piece_count; i++)
        g_string_append_printf(out, "[%s]", node->host->pieces[i].text);
}

static void describe_graph(GString *out, const Plan *plan, uint32_t index) {
    const Graph *graph = plan_graph(plan, index);
    g_string_append_printf(out, "graph with flags %u {\n", graph->flags);
    for (uint32_t i = 0; i < graph->node_count; i++) {
        const Node *node = plan_node(plan, graph->first_node + i);
        g_string_append_printf(out, "%s %d %x", NODE_TYPE_WORDS[node->type].name, node->is_disabled, node->allowed);
        for (uint32_t k = 0; k < node->edge_count; k++)
            g_string_append_printf(out, " <%u", plan_edge(plan, node->first_edge + k)->from - graph->first_node);
        g_autoptr(GArray) accesses = g_array_new(false, false, sizeof(Access));
        node_accesses(plan, node, accesses);
        for (uint32_t k = 0; k < accesses->len; k++) {
            const Access access = g_array_index(accesses, Access, k);
            g_string_append_printf(out, " %d:%u(%" PRIu64 "..%" PRIu64 ")", access.mode, access.view.buffer,
                                   access.view.first, access.view.end);
        }
        describe_payload(out, plan, node);
        g_string_append_c(out, '\n');
        for (uint32_t k = 0; k < node->nested_count; k++)
            describe_graph(out, plan, node->first_nested + k);
    }
    g_string_append(out, "}\n");
}

static void describe_plan(GString *out, const Plan *plan) {
    for (uint32_t i = 0; i < plan->launch->len; i++) {
        g_string_append_printf(out, "on stream %u: ", plan_launch(plan, i)->stream);
        describe_graph(out, plan, plan_launch(plan, i)->graph);
    }
    if (plan->setup != NONE)
        describe_graph(g_string_append(out, "setup: "), plan, plan->setup);
    for (uint32_t i = 0; i < plan->buffers->len; i++) {
        const Buffer *buffer = plan_buffer(plan, i);
        Number last;
        formula_evaluate(buffer->init.formula, shape_count(&buffer->shape) - 1, NULL, &last);
        g_string_append_printf(out, "%s %d %d %" PRIu64 " %s\n", buffer->name, buffer->dtype, buffer->memory,
                               buffer_bytes(buffer), number_format(last).text);
    }
    uint64_t checked = 0;
    for (uint32_t i = 0; i < plan->expectations->len; i++)
        checked += plan_expectation(plan, i)->view.end - plan_expectation(plan, i)->view.first;
    g_string_append_printf(out, "%" PRIu64 " elements are checked\n", checked);
}

static GString *describe(const Workload *workload) {
    GString *out = g_string_new(NULL);
    for (uint32_t i = 0; i < workload->stages->len; i++) {
        const Stage *stage = workload->stages->pdata[i];
        g_string_append_printf(out, "stage of %" PRIu64 " launches, by method %d\n", stage->plan->launches,
                               stage->plan->each_launch_method);
        describe_plan(out, stage->plan);
        for (uint32_t k = 0; k < stage->launch_plans->len; k++)
            describe_plan(g_string_append(out, "launch\n"), stage->launch_plans->pdata[k]);
    }
    for (uint32_t i = 0; i < workload->updates->len; i++)
        g_string_append_printf(out, "gives %d\n",
                               g_array_index(workload->updates, PlannedUpdate, i).prediction->result);
    return out;
}

static Workload *load(GBytes *text) {
    static const LoadOptions OPTIONS = {"graph.yaml"};
    Workload *workload = workload_new(&OPTIONS);
    if (!workload_resolve(workload, text) || !workload_bind(workload, NULL) || !workload_prepare(workload))
        g_error("%s in:\n%.*s", diag_first_error(workload->diags)->message, (int)g_bytes_get_size(text),
                (const char *)g_bytes_get_data(text, NULL));
    return workload;
}

static void test_random_files(void) {
    uint32_t with_both = 0;
    for (uint32_t seed = 0; seed < FILE_COUNT; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(GBytes) text = random_file(random);
        g_autoptr(Workload) original = load(text);
        g_autoptr(GBytes) flat = workload_to_yaml(original, NULL, NULL, NULL, NULL);
        g_autoptr(Workload) expanded = load(flat);
        g_autoptr(GString) before = describe(original);
        g_autoptr(GString) after = describe(expanded);
        if (!g_string_equal(before, after))
            g_error("seed %u:\n%s\nbecame\n%s", seed, before->str, after->str);
        g_autoptr(GBytes) again = workload_to_yaml(expanded, NULL, NULL, NULL, NULL);
        g_assert_true(g_bytes_equal(flat, again));
        with_both += original->updates->len && original->first->launch_plans->len;
    }
    g_assert_cmpuint(with_both, >, FILE_COUNT / 10);
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    add_test("/expand/a random file and its expansion give the same plans", test_random_files);
    return g_test_run();
}
