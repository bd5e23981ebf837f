// Pairs two plans, and asks each node's type what the driver makes of its change.
#include "pairing.h"

typedef enum { WEIGHT_NONE, WEIGHT_DOUBT, WEIGHT_REFUSAL, WEIGHT_WITHHELD } Weight;

typedef struct {
    Pairing pairing;
    Prediction *prediction;
    UpdateContext update;
    Weight weight; // of the node that is blamed
} Predictor;

// The first device-updatable node in an outermost graph, or NULL.
static const Node *find_device_node(const Plan *plan, uint32_t root) {
    for (uint32_t i = 0; i < plan->device_nodes->len; i++)
        if (plan_graph(plan, plan_device_node(plan, i)->graph)->root == root)
            return plan_device_node(plan, i);
    return NULL;
}

static void forget_verdict(Prediction *prediction) {
    g_clear_pointer(&prediction->node, g_free);
    g_clear_pointer(&prediction->from_node, g_free);
    g_clear_pointer(&prediction->reason, g_free);
    g_clear_pointer(&prediction->help, g_free);
}

static void blame_node(Predictor *predictor, uint32_t index, Refusal refusal) {
    Prediction *prediction = predictor->prediction;
    const Node *node = plan_node(predictor->pairing.new, index);
    forget_verdict(prediction);
    prediction->result = refusal.result;
    prediction->node = node_path(predictor->pairing.new, node);
    prediction->place = refusal.key ? node_key_place(node, refusal.key) : node_place(node);
    g_autofree char *subject = name_with_partner(&predictor->pairing, index);
    prediction->reason = g_strdup_printf("%s %s", subject, refusal.text);
    prediction->help = g_strdup(refusal.help);
    explain_position(&predictor->pairing, index, prediction);
}

static void blame_type(Predictor *predictor, uint32_t index) {
    const Node *new = plan_node(predictor->pairing.new, index);
    const Node *old = plan_node(predictor->pairing.old, predictor->pairing.partners[index]);
    g_autofree char *text = g_strdup_printf("changed its type from %s to %s; an update cannot change a node's type",
                                            NODE_TYPE_WORDS[old->type].name, NODE_TYPE_WORDS[new->type].name);
    blame_node(predictor, index,
               (Refusal){UPDATE_NODE_TYPE_CHANGED, "type", text,
                         "hold both nodes in both graphs, and switch between them with 'enabled'"});
}

static void blame_device_node(Predictor *predictor, GraphPair graphs) {
    const Node *new = find_device_node(predictor->pairing.new, graphs.new);
    const Plan *plan = new ? predictor->pairing.new : predictor->pairing.old;
    const Node *node = new ? new : find_device_node(plan, graphs.old);
    Prediction *prediction = predictor->prediction;
    prediction->node = node_path(plan, node);
    prediction->place = node_key_place(node, "device_updatable");
    prediction->reason =
        g_strdup_printf("'%s' %s device-updatable, and cuGraphExecUpdate takes no graph with such a node",
                        prediction->node, new ? "is" : "was");
    prediction->help = g_strdup("use 'method: nodes'");
}

static void blame_break(Predictor *predictor, Break at) {
    Prediction *prediction = predictor->prediction;
    forget_verdict(prediction);
    prediction->result = at.result;
    if (at.result == UPDATE_NODE_TYPE_CHANGED) {
        blame_type(predictor, at.node);
    } else if (at.result == UPDATE_NOT_SUPPORTED) {
        blame_device_node(predictor, at.graphs);
    } else if (at.graphs.old != NONE) {
        explain_topology(&predictor->pairing, at, prediction);
    } else {
        const Graph *graph = plan_graph(predictor->pairing.new, at.graphs.new);
        prediction->place = graph->place;
        prediction->reason =
            g_strdup_printf("the graph '%s' was not instantiated, so it cannot be updated", graph->name);
        prediction->help = g_strdup("use 'method: graph', which instantiates it");
    }
}

// A graph that has no executable yet gets one, unless the update goes node by node.
static Break pair_plans(Pairing *pairing, UpdateMethod method) {
    Break at = {UPDATE_SUCCESS};
    for (uint32_t i = 0; at.result == UPDATE_SUCCESS && i < pairing->new->build_order->len; i++) {
        const uint32_t root = g_array_index(pairing->new->build_order, uint32_t, i);
        const GraphPair graphs = {find_root(pairing->old, plan_graph(pairing->new, root)->name), root};
        if (graphs.old != NONE && method == METHOD_GRAPH &&
            (find_device_node(pairing->old, graphs.old) || find_device_node(pairing->new, root)))
            at = (Break){UPDATE_NOT_SUPPORTED, graphs};
        else if (graphs.old != NONE)
            at = pair_graphs(pairing, graphs);
        else if (method == METHOD_NODES)
            at = (Break){UPDATE_TOPOLOGY_CHANGED, graphs};
    }
    return at;
}

// How strongly a node's result settles the whole update's. Among equals the first counts. A doubt gives way to a
// refusal that is sure, unless the driver may stop at the doubtful node with another result. A call is doubtful
// whether or not it has changed, and would hide every refusal behind it.
static Weight weight(const Node *node, UpdateResult result, UpdateMethod method) {
    if (result == UPDATE_SUCCESS)
        return WEIGHT_NONE;
    if (result == UPDATE_UNKNOWN && (method == METHOD_NODES || node->is_call))
        return WEIGHT_DOUBT;
    return method == METHOD_NODES && result == UPDATE_NOT_SUPPORTED ? WEIGHT_WITHHELD : WEIGHT_REFUSAL;
}

static void compare_nodes(Predictor *predictor, GArray *changed) {
    const UpdateMethod method = predictor->update.method;
    const Pairing *pairing = &predictor->pairing;
    for (uint32_t i = 0, root = NONE; i < pairing->order->len; i++) {
        const uint32_t index = g_array_index(pairing->order, uint32_t, i);
        const Node *new = plan_node(pairing->new, index);
        if (plan_graph(pairing->new, new->graph)->root != root) {
            root = plan_graph(pairing->new, new->graph)->root;
            update_enter(&predictor->update, pairing, plan_graph(pairing->new, root));
        }
        Refusal refusal = {UPDATE_SUCCESS};
        if (node_diff(&predictor->update, plan_node(pairing->old, pairing->partners[index]), new, &refusal))
            g_array_append_val(changed, index);
        if (weight(new, refusal.result, method) > predictor->weight) {
            predictor->weight = weight(new, refusal.result, method);
            blame_node(predictor, index, refusal);
        }
        g_free(refusal.text);
    }
}

// By buffer: whether the outermost graph that allocates it also frees it. The caller frees this.
static bool *find_temporaries(const Plan *plan) {
    bool *is_temporary = g_new0(bool, plan->buffers->len + 1);
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        const Node *node = plan_node(plan, i);
        if (node->type != NODE_FREE)
            continue;
        const Node *alloc = plan_node(plan, plan_buffer(plan, node->buffer)->node);
        is_temporary[node->buffer] |= plan_graph(plan, alloc->graph)->root == plan_graph(plan, node->graph)->root;
    }
    return is_temporary;
}

// The driver accepts an update that changes which of its own allocations a graph frees. It then loses count of them,
// and later writes to host memory that it has given back.
static void withhold_if_harmful(Predictor *predictor) {
    const Pairing *pairing = &predictor->pairing;
    g_autofree bool *was_freed = find_temporaries(pairing->old);
    g_autofree bool *is_freed = find_temporaries(pairing->new);
    for (uint32_t i = 0; i < pairing->order->len && !predictor->prediction->is_withheld; i++) {
        const uint32_t index = g_array_index(pairing->order, uint32_t, i);
        const Node *new = plan_node(pairing->new, index);
        if (new->type != NODE_ALLOC ||
            is_freed[new->buffer] == was_freed[plan_node(pairing->old, pairing->partners[index])->buffer])
            continue;
        g_autofree char *text = g_strdup_printf(
            "is %s freed by its graph; the driver would accept that and corrupt its own memory, so it is not asked",
            is_freed[new->buffer] ? "now" : "no longer");
        blame_node(predictor, index,
                   (Refusal){UPDATE_NOT_SUPPORTED, NULL, text, "free the same allocations in both graphs"});
        predictor->prediction->is_withheld = true;
    }
}

// The driver misses a device-updatable node in the body of a conditional, accepts the update, and crashes later.
static bool hides_device_node(const Plan *plan) {
    for (uint32_t i = 0; i < plan->device_nodes->len; i++)
        if (node_holder(plan, plan_device_node(plan, i)) != NONE)
            return true;
    return false;
}

// The driver accepts some moves of a memcpy or a memset to another partition, and then leaves the node where it was.
static bool withhold_moved_transfer(Predictor *predictor, const GArray *changed) {
    const Pairing *pairing = &predictor->pairing;
    for (uint32_t i = 0; i < changed->len && !predictor->prediction->is_withheld; i++) {
        const uint32_t index = g_array_index(changed, uint32_t, i);
        const Node *new = plan_node(pairing->new, index);
        const Node *old = plan_node(pairing->old, pairing->partners[index]);
        const bool is_transfer = new->type == NODE_MEMCPY || new->type == NODE_MEMSET;
        if (!is_transfer || new->partition == old->partition)
            continue;
        Refusal refusal = {UPDATE_SUCCESS};
        node_diff(&predictor->update, old, new, &refusal);
        blame_node(predictor, index, refusal);
        g_free(refusal.text);
        predictor->prediction->is_withheld = true;
    }
    return predictor->prediction->is_withheld;
}

static void predict_by_graph(Predictor *predictor, Break at) {
    if (at.result == UPDATE_NOT_SUPPORTED &&
        (hides_device_node(predictor->pairing.old) || hides_device_node(predictor->pairing.new))) {
        blame_break(predictor, at);
        predictor->prediction->is_withheld = true;
        return;
    }
    g_autoptr(GArray) changed = g_array_new(false, false, sizeof(uint32_t));
    compare_nodes(predictor, changed);
    const UpdateResult result = predictor->prediction->result;
    if (withhold_moved_transfer(predictor, changed))
        return;
    if (predictor->weight <= WEIGHT_DOUBT && at.result != UPDATE_SUCCESS)
        blame_break(predictor, at);
    // Of several graphs, one may be updated before another is refused.
    if ((at.result == UPDATE_SUCCESS && (result == UPDATE_SUCCESS || result == UPDATE_UNKNOWN)) ||
        predictor->pairing.new->build_order->len > 1)
        withhold_if_harmful(predictor);
}

DEFINE_ORDER(compare_indexes, uint32_t, *item)

// A graph with a device-updatable node must be uploaded again after a change. The driver crashes in that if the graph
// also has a partition and a launch-order edge.
static void withhold_second_upload(Predictor *predictor) {
    const Plan *plan = predictor->pairing.new;
    bool has_partition = false;
    bool has_launch_order = false;
    for (uint32_t i = 0; i < plan->nodes->len && plan->device_nodes->len; i++) {
        const Node *node = plan_node(plan, i);
        has_partition |= node->partition != 0;
        for (uint32_t k = 0; k < node->edge_count; k++)
            has_launch_order |= edge_port(plan_edge(plan, node->first_edge + k)->kind) == PORT_LAUNCH_ORDER;
    }
    if (has_partition && has_launch_order)
        blame_node(predictor, g_array_index(plan->device_nodes, uint32_t, 0),
                   (Refusal){UPDATE_NOT_SUPPORTED, "device_updatable",
                             "is device-updatable, in a file with a partition and a launch-order edge; the driver "
                             "may crash when it uploads the change, so it is not asked",
                             "instantiate the graph afresh"});
}

static void predict_by_nodes(Predictor *predictor, Break at) {
    Prediction *prediction = predictor->prediction;
    prediction->changed = g_array_new(false, false, sizeof(uint32_t));
    if (at.result == UPDATE_SUCCESS) {
        g_array_sort(predictor->pairing.order, compare_indexes);
        compare_nodes(predictor, prediction->changed);
        withhold_second_upload(predictor);
    } else {
        blame_break(predictor, at);
        prediction->result = UPDATE_NOT_SUPPORTED;
    }
    prediction->is_withheld = prediction->result == UPDATE_NOT_SUPPORTED;
    if (!prediction->is_withheld && prediction->result != UPDATE_SUCCESS && prediction->result != UPDATE_UNKNOWN)
        prediction->result = UPDATE_PARAMETERS_CHANGED;
}

Prediction *predict_update(const Plan *instantiated, const Plan *old, const Plan *new, UpdateMethod method,
                           Diagnostics *diags) {
    Prediction *prediction = g_new0(Prediction, 1);
    Predictor predictor = {pairing_start(instantiated, old, new), prediction};
    const Break at = pair_plans(&predictor.pairing, method);
    predictor.update = update_start(&predictor.pairing, method);
    if (method == METHOD_NODES)
        predict_by_nodes(&predictor, at);
    else
        predict_by_graph(&predictor, at);
    if (diags && at.result == UPDATE_SUCCESS &&
        (prediction->result == UPDATE_SUCCESS || prediction->result == UPDATE_UNKNOWN))
        warn_stale(&predictor.pairing, &predictor.update, diags);
    prediction->partners = g_steal_pointer(&predictor.pairing.partners);
    update_clear(&predictor.update);
    pairing_clear(&predictor.pairing);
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
