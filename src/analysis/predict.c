// Pairs two plans, and asks each node's type what the driver makes of its change.
#include "pairing.h"

#include "nodes/diff.h"

#include <string.h>

typedef struct {
    const Plan *instantiated;
    Pairing pairing;
    Update update;
    Prediction *prediction;
} Forecast;

// Among the graphs that are instantiated.
static uint32_t find_root(const Plan *plan, const char *name) {
    for (uint32_t i = 0; i < plan->build_order->len; i++) {
        const uint32_t graph = g_array_index(plan->build_order, uint32_t, i);
        if (strcmp(plan_graph(plan, graph)->name, name) == 0)
            return graph;
    }
    return NONE;
}

static void forget_verdict(Prediction *prediction) {
    g_clear_pointer(&prediction->node, g_free);
    g_clear_pointer(&prediction->from_node, g_free);
    g_clear_pointer(&prediction->reason, g_free);
    g_clear_pointer(&prediction->help, g_free);
}

static void blame_node(Forecast *forecast, uint32_t index, Refusal refusal) {
    Prediction *prediction = forecast->prediction;
    const Node *node = plan_node(forecast->pairing.new, index);
    forget_verdict(prediction);
    prediction->result = refusal.result;
    prediction->node = node_path(forecast->pairing.new, node);
    prediction->place = refusal.key ? node_key_place(node, refusal.key) : node_place(node);
    prediction->reason = g_strdup_printf("'%s' %s", prediction->node, refusal.text);
    prediction->help = g_strdup(refusal.help);
    explain_position(&forecast->pairing, index, prediction);
}

static bool check_type(Forecast *forecast, uint32_t index) {
    const Node *new = plan_node(forecast->pairing.new, index);
    const Node *old = plan_node(forecast->pairing.old, forecast->pairing.partners[index]);
    if (old->type == new->type)
        return true;
    g_autofree char *text = g_strdup_printf("changed its type from %s to %s; an update cannot change a node's type",
                                            NODE_TYPE_WORDS[old->type].name, NODE_TYPE_WORDS[new->type].name);
    blame_node(forecast, index,
               (Refusal){UPDATE_NODE_TYPE_CHANGED, "type", text,
                         "hold both nodes in both graphs, and switch between them with 'enabled'"});
    return false;
}

static bool pair_level(Forecast *forecast, GraphPair graphs) {
    Break at;
    if (pair_graphs(&forecast->pairing, graphs, &at))
        return true;
    forecast->prediction->result = UPDATE_TOPOLOGY_CHANGED;
    explain_topology(&forecast->pairing, graphs, at, forecast->prediction);
    return false;
}

static bool pair_root(Forecast *forecast, uint32_t root) {
    Pairing *pairing = &forecast->pairing;
    const Graph *graph = plan_graph(pairing->new, root);
    const uint32_t old_root = find_root(pairing->old, graph->name);
    if (old_root == NONE) {
        *forecast->prediction = (Prediction){
            UPDATE_TOPOLOGY_CHANGED, .place = graph->place,
            .reason = g_strdup_printf("the graph '%s' was not instantiated, so it cannot be updated", graph->name),
            .help = g_strdup("launch it, or pass it to a kernel, from the start")};
        return false;
    }
    uint32_t next = pairing->order->len;
    if (!pair_level(forecast, (GraphPair){old_root, root}))
        return false;
    for (; next < pairing->order->len; next++) {
        const uint32_t index = g_array_index(pairing->order, uint32_t, next);
        const Node *new = plan_node(pairing->new, index);
        const Node *old = plan_node(pairing->old, pairing->partners[index]);
        if (!check_type(forecast, index))
            return false;
        for (uint32_t k = 0; k < new->nested_count && old->nested_count == new->nested_count; k++)
            if (!pair_level(forecast, (GraphPair){old->first_nested + k, new->first_nested + k}))
                return false;
    }
    return true;
}

// Declared buffers are in the order of their names in both plans.
static uint32_t *match_buffers(const Pairing *pairing) {
    uint32_t *buffers = g_new(uint32_t, pairing->new->buffers->len + 1);
    for (uint32_t i = 0, at = 0; i < pairing->new->buffers->len; i++) {
        const Buffer *new = plan_buffer(pairing->new, i);
        buffers[i] = NONE;
        if (new->node != NONE) {
            if (pairing->partners[new->node] != NONE)
                buffers[i] = plan_node(pairing->old, pairing->partners[new->node])->buffer;
            continue;
        }
        while (at < pairing->old->buffers->len && strcmp(plan_buffer(pairing->old, at)->name, new->name) < 0)
            at++;
        if (at < pairing->old->buffers->len &&
            buffer_keeps_address(pairing->old, plan_buffer(pairing->old, at), pairing->new, new))
            buffers[i] = at;
    }
    return buffers;
}

static void enter_executable(Forecast *forecast, uint32_t new_root) {
    const Plan *plan = forecast->instantiated;
    const uint32_t root = find_root(plan, plan_graph(forecast->pairing.new, new_root)->name);
    forecast->update.flags = plan_graph(plan, root)->flags;
    forecast->update.launches_graphs = false;
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        const Node *node = plan_node(plan, i);
        forecast->update.launches_graphs |= node->type == NODE_KERNEL && plan_graph(plan, node->graph)->root == root &&
                                            plan_symbol(plan, node->kernel->function)->kernel->launches_graphs;
    }
}

static void compare_nodes(Forecast *forecast) {
    const Pairing *pairing = &forecast->pairing;
    Prediction *prediction = forecast->prediction;
    const bool is_by_node = forecast->update.method == METHOD_NODES;
    prediction->changed = is_by_node ? g_array_new(false, false, sizeof(uint32_t)) : NULL;
    for (uint32_t i = 0, root = NONE; i < pairing->new->nodes->len; i++) {
        const Node *new = plan_node(pairing->new, i);
        if (pairing->partners[i] == NONE)
            continue;
        if (plan_graph(pairing->new, new->graph)->root != root)
            enter_executable(forecast, root = plan_graph(pairing->new, new->graph)->root);
        Refusal refusal = {UPDATE_SUCCESS};
        if (node_diff(&forecast->update, plan_node(pairing->old, pairing->partners[i]), new, &refusal) && is_by_node)
            g_array_append_val(prediction->changed, i);
        const bool is_final = is_by_node && refusal.result == UPDATE_NOT_SUPPORTED;
        if (refusal.text && (prediction->result == UPDATE_SUCCESS || is_final))
            blame_node(forecast, i, refusal);
        g_free(refusal.text);
        if (is_final) {
            g_clear_pointer(&prediction->changed, g_array_unref);
            return;
        }
    }
}

Prediction *predict_update(const Plan *instantiated, const Plan *old, const Plan *new, UpdateMethod method,
                           Diagnostics *diags) {
    Prediction *prediction = g_new0(Prediction, 1);
    Forecast forecast = {instantiated, pairing_start(old, new), .prediction = prediction};
    bool is_paired = true;
    for (uint32_t i = 0; is_paired && i < new->build_order->len; i++)
        is_paired = pair_root(&forecast, g_array_index(new->build_order, uint32_t, i));
    if (is_paired) {
        g_autofree uint32_t *buffers = match_buffers(&forecast.pairing);
        forecast.update = (Update){old, new, method, forecast.pairing.partners, buffers};
        compare_nodes(&forecast);
    }
    if (method == METHOD_NODES && !prediction->changed)
        prediction->result = UPDATE_NOT_SUPPORTED;
    else if (method == METHOD_NODES && prediction->result != UPDATE_SUCCESS && prediction->result != UPDATE_UNKNOWN)
        prediction->result = UPDATE_PARAMETERS_CHANGED;
    if (diags && prediction->result == UPDATE_SUCCESS)
        warn_stale(&forecast.pairing, diags);
    prediction->partners = g_steal_pointer(&forecast.pairing.partners);
    pairing_clear(&forecast.pairing);
    return prediction;
}

void prediction_free(Prediction *prediction) {
    if (!prediction)
        return;
    forget_verdict(prediction);
    g_free(prediction->partners);
    if (prediction->changed)
        g_array_unref(prediction->changed);
    g_free(prediction);
}
