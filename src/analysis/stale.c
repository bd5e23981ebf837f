// Warns of changes that the driver accepts in an update and does not carry out.
#include "checks.h"
#include "pairing.h"

#include <string.h>

typedef struct {
    const Pairing *pairing;
    const UpdateContext *update;
    Diagnostics *diags;
} StaleCheck;

// The attribute, or else what the function was compiled for.
static const uint32_t *cluster_of(const Plan *plan, const Node *node) {
    const uint32_t *given = kernel_attribute(node->kernel, ATTRIBUTE_CLUSTER);
    return given[0] ? given : plan_symbol(plan, node->kernel->function)->kernel->required_cluster;
}

static bool same_cluster(const uint32_t a[3], const uint32_t b[3]) {
    return MAX(a[0], 1) == MAX(b[0], 1) && MAX(a[1], 1) == MAX(b[1], 1) && MAX(a[2], 1) == MAX(b[2], 1);
}

// Once a graph has been launched, the driver takes a new cluster size only along with another function, which
// cuGraphExecUpdate must find to have other parameters too. It never drops one.
static void warn_cluster(const StaleCheck *check, uint32_t index) {
    const UpdateContext *update = check->update;
    const Node *new = plan_node(update->new_plan, index);
    const Node *old = plan_node(update->old_plan, update->partners[index]);
    const uint32_t *was = cluster_of(update->old_plan, old);
    const uint32_t *is = cluster_of(update->new_plan, new);
    if (same_cluster(was, is))
        return;
    const bool has_other_function = !same_function(update, old->kernel->function, new->kernel->function);
    if (is[0] && has_other_function && (update->method == METHOD_NODES || !same_call(update, old->kernel, new->kernel)))
        return;
    g_autofree char *path = node_path(update->new_plan, new);
    g_autofree char *subject = name_with_partner(check->pairing, index);
    g_autofree char *state =
        was[0] ? g_strdup_printf("in clusters of %s", format_dimensions(was).text) : g_strdup("without clusters");
    Diagnostic *warning = diag_warning(check->diags, DIAG_STALE_UPDATE, node_key_place(new, "cluster"),
                                       "%s changes its cluster from %s to %s, but after the update it %s still run %s",
                                       subject, format_dimensions(was).text, format_dimensions(is).text,
                                       is[0] && has_other_function ? "may" : "will", state);
    diag_help(warning, "instantiate the graph afresh, or hold a node for each size and switch them with 'enabled'");
    diag_node(warning, path);
}

// cuGraphExecUpdate sets the attributes that the new node has, and clears none. It takes a cache configuration only
// from a node whose parameters it finds changed.
static void warn_hints(const StaleCheck *check, uint32_t index) {
    const UpdateContext *update = check->update;
    const Node *node = plan_node(update->new_plan, index);
    const KernelNode *new = node->kernel;
    const KernelNode *old = plan_node(update->old_plan, update->partners[index])->kernel;
    const char *key = old->cache != new->cache ? "cache" : NULL;
    for (Attribute i = 0; i < ATTRIBUTE_COUNT; i++)
        if (i != ATTRIBUTE_CLUSTER && !ATTRIBUTE_KINDS[i].why_fixed && kernel_has_attribute(old, i) &&
            !kernel_has_attribute(new, i))
            key = ATTRIBUTE_KINDS[i].key;
    if (!key || update->method != METHOD_GRAPH)
        return;
    const bool is_cache = strcmp(key, "cache") == 0;
    g_autofree char *path = node_path(update->new_plan, node);
    g_autofree char *subject = name_with_partner(check->pairing, index);
    Diagnostic *warning = diag_warning(check->diags, DIAG_STALE_UPDATE, node_key_place(node, key),
                                       "%s %s its '%s', but after the update it may still run with the old one",
                                       subject, is_cache ? "changes" : "drops", key);
    diag_help(diag_node(warning, path), "%s",
              is_cache ? "use 'method: nodes'" : "give it the value that it is to have");
}

// Whether a node is disabled stays with its place in the executable graph. `namesake` is the old node of the same name.
static void warn_enabled(const Pairing *pairing, uint32_t index, const Node *namesake, Diagnostics *diags) {
    const Node *new = plan_node(pairing->new, index);
    const Node *partner = plan_node(pairing->old, pairing->partners[index]);
    if (partner->is_disabled == new->is_disabled || partner->is_disabled == namesake->is_disabled)
        return;
    g_autofree char *path = node_path(pairing->new, new);
    g_autofree char *other = node_path(pairing->old, partner);
    Diagnostic *warning = diag_warning(diags, DIAG_STALE_UPDATE, node_place(new),
                                       "nodes pair by position, so '%s' takes over from '%s', and the update leaves it "
                                       "%s as that was",
                                       path, other, partner->is_disabled ? "disabled" : "enabled");
    diag_help(warning,
              "cugraphrun then puts that right with cuGraphNodeSetEnabled, and a program of your own must too; "
              "or keep each 'after' in its old order");
    diag_node(warning, path);
}

static bool has_switched_partner(const Pairing *pairing, const Graph *graph) {
    for (uint32_t i = graph->first_node; i < graph->first_node + graph->node_count; i++)
        if (plan_node(pairing->new, i)->is_disabled != plan_node(pairing->old, pairing->partners[i])->is_disabled)
            return true;
    return false;
}

// `namesake` is the old graph of the same path, or NONE.
static void warn_graph(const StaleCheck *check, uint32_t graph, uint32_t namesake) {
    const Pairing *pairing = check->pairing;
    const Graph *own = plan_graph(pairing->new, graph);
    bool needs_names = has_switched_partner(pairing, own);
    for (uint32_t i = own->first_node; i < own->first_node + own->node_count; i++)
        needs_names |= plan_node(pairing->new, i)->nested_count > 0;
    g_autofree uint32_t *names =
        needs_names && namesake != NONE ? match_names(pairing, (GraphPair){namesake, graph}) : NULL;
    for (uint32_t i = 0; i < own->node_count; i++) {
        const Node *new = plan_node(pairing->new, own->first_node + i);
        const Node *old = names && names[i] != NONE ? plan_node(pairing->old, names[i]) : NULL;
        const bool is_silenced = is_allowed(pairing->new, new, DIAG_STALE_UPDATE);
        if (new->type == NODE_KERNEL && !is_silenced) {
            warn_cluster(check, own->first_node + i);
            warn_hints(check, own->first_node + i);
        }
        if (old && !is_silenced)
            warn_enabled(pairing, own->first_node + i, old, check->diags);
        // A child that takes over from a library call has no partners.
        const bool is_paired =
            plan_node(pairing->old, pairing->partners[own->first_node + i])->nested_count == new->nested_count;
        for (uint32_t k = 0; k < new->nested_count &&is_paired; k++)
            warn_graph(check, new->first_nested + k, old && k < old->nested_count ? old->first_nested + k : NONE);
    }
}

static void warn_flags(const Pairing *pairing, const Graph *root, Diagnostics *diags) {
    const Plan *plan = find_original(pairing, root->name);
    const uint32_t changed =
        (plan_graph(plan, find_root(plan, root->name))->flags ^ root->flags) & ~(uint32_t)FLAG_UPLOAD;
    if (!changed)
        return;
    const int bit = g_bit_nth_lsf(changed, -1);
    diag_help(diag_warning(diags, DIAG_STALE_UPDATE, root->flags_place,
                           "the graph '%s' will stay %s the flag %s, since flags are fixed at instantiation",
                           root->name, root->flags & 1U << bit ? "without" : "with", FLAG_WORDS[bit].name),
              "give it the same flags from the start");
}

void warn_stale(const Pairing *pairing, const UpdateContext *update, Diagnostics *diags) {
    for (uint32_t i = 0; i < pairing->new->build_order->len; i++) {
        const uint32_t root = g_array_index(pairing->new->build_order, uint32_t, i);
        const uint32_t old_root = find_root(pairing->old, plan_graph(pairing->new, root)->name);
        if (old_root == NONE)
            continue;
        warn_flags(pairing, plan_graph(pairing->new, root), diags);
        warn_graph(&(StaleCheck){pairing, update, diags}, root, old_root);
    }
}
