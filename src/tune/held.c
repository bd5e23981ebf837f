// Finds the held nodes: those that may wait for others in ways that no edge shows, or that record a time.
#include "rewriter.h"

#include "nodes/nodes.h"

// What nodes in a race do with a buffer.
typedef enum { RACE_NONE, RACE_READS, RACE_WRITES } RaceUse;

static bool is_held_by_type(const Node *node) {
    return NODE_KINDS[node->type]->traits & TRAIT_KEEPS_PLACE ||
           (node->type == NODE_HOST && node->host->action == HOST_FUNCTION) || node_waits(node);
}

static RaceUse use_of(const Access *access) {
    return access->mode == ACCESS_READ || access->mode == ACCESS_WAIT ? RACE_READS : RACE_WRITES;
}

static void list_accesses(const Plan *plan, uint32_t node, GArray *accesses) {
    g_array_set_size(accesses, 0);
    node_accesses(plan, plan_node(plan, node), accesses);
}

// `allow` on one node of a race is enough, and either may be the one that spins until the other has written.
static void hold_racers(const Plan *plan, bool *is_held) {
    g_autofree RaceUse *uses = g_new0(RaceUse, plan->buffers->len + 1);
    g_autoptr(GArray) accesses = g_array_new(false, false, sizeof(Access));
    for (uint32_t i = 0; i < plan->races->len; i++)
        uses[g_array_index(plan->races, Race, i).buffer] = RACE_WRITES;
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        const uint32_t parent = node_holder(plan, plan_node(plan, i));
        is_held[i] = node_allows(plan_node(plan, i), DIAG_RACE) || (parent != NONE && is_held[parent]);
        if (!is_held[i])
            continue;
        list_accesses(plan, i, accesses);
        for (uint32_t k = 0; k < accesses->len; k++) {
            const Access *access = &g_array_index(accesses, Access, k);
            uses[access->view.buffer] = MAX(uses[access->view.buffer], use_of(access));
        }
    }
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        list_accesses(plan, i, accesses);
        for (uint32_t k = 0; k < accesses->len; k++) {
            const Access *access = &g_array_index(accesses, Access, k);
            const RaceUse use = uses[access->view.buffer];
            is_held[i] |= use == RACE_WRITES || (use == RACE_READS && use_of(access) == RACE_WRITES);
        }
    }
}

bool *find_held(const Plan *plan) {
    g_auto(PlanWithVariables) whole = plan_with_variables(plan);
    bool *is_held = g_new0(bool, plan->nodes->len + 1);
    hold_racers(&whole, is_held);
    for (uint32_t i = plan->nodes->len; i-- > 0;) {
        const Node *node = plan_node(plan, i);
        is_held[i] |= is_held_by_type(node);
        for (uint32_t at = node->first_edge; at < node->first_edge + node->edge_count; at++)
            if (plan_edge(plan, at)->kind != EDGE_FULL)
                is_held[i] = is_held[plan_edge(plan, at)->from] = true;
        const uint32_t parent = node_holder(plan, node);
        if (parent != NONE)
            is_held[parent] |= is_held[i];
    }
    return is_held;
}

uint32_t rewrite_count_held(const Plan *plan) {
    g_autofree bool *is_held = find_held(plan);
    uint32_t count = 0;
    for (uint32_t i = 0; i < plan->nodes->len; i++)
        count += is_held[i] && !plan_node(plan, i)->is_internal &&
                 plan_graph(plan, plan_node(plan, i)->graph)->root != plan->setup;
    return count;
}
