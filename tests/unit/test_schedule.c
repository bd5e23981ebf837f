#include "../../src/measure/schedule.h"
#include "plan_fixture.h"

enum { RANDOM_GRAPHS = 2000, MOST_NODES = 60 };

#define NODES "x-k: &k {type: kernel, function: nop}\nnodes:\n"

// NAME@LANE, with ~ if it is programmatic, and record or wait likewise with the event's number.
static void assert_calls(const char *text, const char *expected) {
    g_auto(Planned) planned = plan_text(text);
    g_auto(Schedule) schedule = schedule_graph(planned.plan, MAIN_GRAPH, MOST_LANES);
    g_autoptr(GString) calls = g_string_new(NULL);
    for (uint32_t i = 0; i < schedule.steps->len; i++) {
        const StreamStep step = g_array_index(schedule.steps, StreamStep, i);
        g_autofree char *name = step.kind == STEP_NODE
                                    ? node_path(planned.plan, plan_node(planned.plan, step.index))
                                    : g_strdup_printf("%s%u", step.kind == STEP_WAIT ? "wait" : "record", step.index);
        g_string_append_printf(calls, "%s%s%s@%u", i ? " " : "", step.is_programmatic ? "~" : "", name, step.lane);
    }
    g_assert_cmpstr(calls->str, ==, expected);
}

static void test_shapes(void) {
    assert_calls("nodes: {}", "");
    assert_calls(NODES " a: *k\n b: {<<: *k, after: a}\n c: {<<: *k, after: [a, b]}", "a@0 b@0 c@0");
    assert_calls(NODES " a: *k\n b: *k", "record0@0 a@0 wait0@1 b@1 record0@1 wait0@0");
    assert_calls(NODES " a: *k\n b: {<<: *k, after: a}\n c: {<<: *k, after: a}\n d: {<<: *k, after: [b, c]}",
                 "a@0 record0@0 b@0 wait0@1 c@1 record0@1 wait0@0 d@0");
    assert_calls(NODES " a: *k\n b: {type: empty, after: a}\n c: {<<: *k, enabled: false, after: b}\n"
                       " d: {type: graph, after: c, nodes: {x: *k}}\n e: {<<: *k, after: d}",
                 "a@0 d/x@0 e@0");
    assert_calls(NODES " a: *k\n b: {<<: *k, after: {node: a, port: programmatic}}\n"
                       " c: {<<: *k, after: {node: b, port: launch_order}}",
                 "a@0 ~b@0 c@0");
}

// One record, and for each further lane one call to fork and two to join, however long the chains are.
static void test_chains_keep_their_lanes(void) {
    g_auto(Planned) planned = plan_text(NODES " a: {<<: *k, for: [{t: 50}, {c: 16}], after: a(t - 1)(c) if t > 0}");
    g_auto(Schedule) schedule = schedule_graph(planned.plan, MAIN_GRAPH, MOST_LANES);
    g_assert_true(schedule.is_folded);
    g_assert_cmpuint(schedule.lanes, ==, MOST_LANES);
    g_assert_cmpuint(schedule.steps->len, ==, 800 + 1 + 3 * (MOST_LANES - 1));
}

static char *random_graph(GRand *random) {
    GString *text = g_string_new(NODES);
    const int count = g_rand_int_range(random, 1, MOST_NODES);
    const double density = g_rand_double(random) * 0.4;
    for (int i = 0; i < count; i++) {
        g_string_append_printf(text, " n%d: {%s, after: [", i,
                               g_rand_int_range(random, 0, 5) ? "<<: *k" : "type: empty");
        for (int from = 0; from < i; from++)
            if (g_rand_double(random) < density)
                g_string_append_printf(text, "n%d, ", from);
        g_string_append(text, "]}\n");
    }
    return g_string_free(text, false);
}

// Sets of nodes are bits. The last stands for what was on the stream before.
static void check_order(const Plan *plan, const Schedule *schedule) {
    const uint64_t earlier = 1ULL << 63;
    uint64_t needed[MOST_NODES] = {0};
    uint64_t all = earlier;
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        const Node *node = plan_node(plan, i);
        for (uint32_t k = 0; k < node->edge_count; k++) {
            const uint32_t from = plan_edge(plan, node->first_edge + k)->from;
            needed[i] |= needed[from] | (uint64_t)(plan_node(plan, from)->type == NODE_KERNEL) << from;
        }
        needed[i] |= earlier;
        all |= (uint64_t)(node->type == NODE_KERNEL) << i;
    }
    uint64_t lanes[MOST_LANES] = {earlier};
    uint64_t events[MOST_NODES] = {0};
    for (uint32_t i = 0; i < schedule->steps->len; i++) {
        const StreamStep step = g_array_index(schedule->steps, StreamStep, i);
        uint64_t *lane = &lanes[step.lane];
        if (step.kind == STEP_RECORD) {
            events[step.index] = *lane;
        } else if (step.kind == STEP_WAIT) {
            g_assert_cmphex(events[step.index] & ~*lane, !=, 0);
            *lane |= events[step.index];
        } else {
            g_assert_cmphex(schedule->is_folded ? *lane & needed[step.index] : *lane, ==, needed[step.index]);
            *lane |= 1ULL << step.index;
        }
    }
    g_assert_cmphex(lanes[0], ==, all);
}

// Every edge holds, no wait is idle, and unless lanes run out no order is added.
static void test_random_graphs(void) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (uint32_t round = 0; round < RANDOM_GRAPHS; round++) {
        g_autofree char *text = random_graph(random);
        g_auto(Planned) planned = plan_text(text);
        g_auto(Schedule) schedule = schedule_graph(planned.plan, MAIN_GRAPH, round % 2 ? MOST_LANES : 1 + round % 3);
        check_order(planned.plan, &schedule);
    }
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/schedule/shapes", test_shapes);
    g_test_add_func("/schedule/chains-keep-their-lanes", test_chains_keep_their_lanes);
    g_test_add_func("/schedule/random-graphs", test_random_graphs);
    return g_test_run();
}
