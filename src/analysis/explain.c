// Explains a change of topology by the names of the nodes, although the driver pairs nodes by their position.
#include "pairing.h"

typedef struct {
    const Plan *old;
    const Plan *new;
    const Graph *old_graph;
    const Graph *new_graph;
    uint32_t *namesakes; // by node of the new graph, from its first: the old node of that name, or NONE
    Prediction *prediction;
} Explanation;

static uint32_t namesake(const Explanation *explanation, uint32_t new) {
    return explanation->namesakes[new - explanation->new_graph->first_node];
}

G_GNUC_PRINTF(6, 7)
static void blame(const Explanation *explanation, const Plan *plan, const Node *node, const char *key, const char *help,
                  const char *format, ...) {
    g_autofree char *text = FORMAT_ARGUMENTS(format);
    Prediction *prediction = explanation->prediction;
    prediction->node = node_path(plan, node);
    prediction->place = key ? node_key_place(node, key) : node_place(node);
    prediction->reason = g_strdup_printf("'%s' %s", prediction->node, text);
    prediction->help = g_strdup(help);
}

static const Node *first_added(const Explanation *explanation) {
    for (uint32_t i = 0; i < explanation->new_graph->node_count; i++)
        if (explanation->namesakes[i] == NONE)
            return plan_node(explanation->new, explanation->new_graph->first_node + i);
    return NULL;
}

static const Node *first_removed(const Explanation *explanation) {
    g_autofree bool *is_kept = g_new0(bool, explanation->old_graph->node_count + 1);
    for (uint32_t i = 0; i < explanation->new_graph->node_count; i++)
        if (explanation->namesakes[i] != NONE)
            is_kept[explanation->namesakes[i] - explanation->old_graph->first_node] = true;
    for (uint32_t i = 0; i < explanation->old_graph->node_count; i++)
        if (!is_kept[i])
            return plan_node(explanation->old, explanation->old_graph->first_node + i);
    return NULL;
}

static void tell_count(const Explanation *explanation) {
    const uint32_t was = explanation->old_graph->node_count;
    const uint32_t is = explanation->new_graph->node_count;
    const Node *node = is > was ? first_added(explanation) : first_removed(explanation);
    const char *help = node->is_internal
                           ? "keep the condition a constant in both graphs, or one that reads buffers in both"
                           : "hold every node in both graphs, and switch kernels, memcpys and memsets with 'enabled'";
    blame(explanation, is > was ? explanation->new : explanation->old, node, NULL, help,
          "%swas %s, so the count of nodes changed from %u to %u; an update cannot add or remove nodes",
          node->is_internal ? "is a kernel that serves a condition and " : "", is > was ? "added" : "removed", was, is);
}

// "[a, b]"
static char *dependencies_text(const Plan *plan, const Node *node) {
    enum { MOST_SHOWN = 6 };
    GString *text = g_string_new("[");
    for (uint32_t k = 0; k < MIN(node->edge_count, MOST_SHOWN); k++) {
        g_autofree char *path = node_path(plan, plan_node(plan, plan_edge(plan, node->first_edge + k)->from));
        g_string_append_printf(text, "%s%s", k ? ", " : "", path);
    }
    if (node->edge_count > MOST_SHOWN)
        g_string_append_printf(text, " and %u more", node->edge_count - MOST_SHOWN);
    return g_string_free(g_string_append_c(text, ']'), false);
}

// Blames an edge that the new node at `index` has gained or lost, and returns whether there is one. `marks` is working
// space, by old node: those that the node's namesake waited for are marked with `index`.
static bool tell_edges(const Explanation *explanation, uint32_t index, uint32_t *marks) {
    static const char HELP[] = "give both graphs the same edges; one that only the other needs does no harm to results";
    const Node *new = plan_node(explanation->new, index);
    const Node *old = plan_node(explanation->old, namesake(explanation, index));
    for (uint32_t k = 0; k < old->edge_count; k++)
        marks[plan_edge(explanation->old, old->first_edge + k)->from] = index;
    for (uint32_t k = 0; k < new->edge_count; k++) {
        const uint32_t from = plan_edge(explanation->new, new->first_edge + k)->from;
        if (namesake(explanation, from) == NONE || marks[namesake(explanation, from)] != index) {
            explanation->prediction->from_node = node_path(explanation->new, plan_node(explanation->new, from));
            blame(explanation, explanation->new, new, "after", HELP,
                  "now waits for '%s'; an update cannot add or move an edge", explanation->prediction->from_node);
            return true;
        }
        marks[namesake(explanation, from)] = NONE;
    }
    for (uint32_t k = 0; k < old->edge_count; k++) {
        const uint32_t from = plan_edge(explanation->old, old->first_edge + k)->from;
        if (marks[from] == index) {
            explanation->prediction->from_node = node_path(explanation->old, plan_node(explanation->old, from));
            blame(explanation, explanation->new, new, "after", HELP,
                  "no longer waits for '%s'; an update cannot remove an edge", explanation->prediction->from_node);
            return true;
        }
    }
    return false;
}

// For a node that waits for the same nodes as its namesake. Returns whether it found an edge to blame.
static bool tell_order_or_port(const Explanation *explanation, uint32_t index) {
    const Node *new = plan_node(explanation->new, index);
    const Node *old = plan_node(explanation->old, namesake(explanation, index));
    for (uint32_t k = 0; k < new->edge_count; k++) {
        const Edge was = *plan_edge(explanation->old, old->first_edge + k);
        const Edge is = *plan_edge(explanation->new, new->first_edge + k);
        if (namesake(explanation, is.from) != was.from) {
            g_autofree char *before = dependencies_text(explanation->old, old);
            g_autofree char *after = dependencies_text(explanation->new, new);
            blame(explanation, explanation->new, new, "after", "write 'after' in the same order in both graphs",
                  "changed the order of its dependencies from %s to %s; the driver pairs nodes by position, not by "
                  "name, and so finds other edges",
                  before, after);
            return true;
        }
        if (was.kind != is.kind) {
            explanation->prediction->from_node = node_path(explanation->new, plan_node(explanation->new, is.from));
            blame(explanation, explanation->new, new, "after", "give the edge the same port and type in both graphs",
                  "changed the port of its edge from '%s' from %s to %s; its port and type are part of the topology",
                  explanation->prediction->from_node, EDGE_NAMES[was.kind], EDGE_NAMES[is.kind]);
            return true;
        }
    }
    return false;
}

static void tell(const Explanation *explanation) {
    if (explanation->old_graph->node_count != explanation->new_graph->node_count) {
        tell_count(explanation);
        return;
    }
    const Node *added = first_added(explanation);
    if (added) {
        g_autofree char *removed = node_path(explanation->old, first_removed(explanation));
        blame(explanation, explanation->new, added, NULL, "give the new node the old one's name and edges",
              "was added and '%s' removed, and the edges differ or come in another order; the driver pairs nodes by "
              "position: those that nothing waits for in their order of creation, then each 'after' as written",
              removed);
        return;
    }
    const uint32_t first = explanation->new_graph->first_node;
    const uint32_t end = first + explanation->new_graph->node_count;
    g_autofree uint32_t *marks = indexes_new(explanation->old->nodes->len);
    for (uint32_t i = first; i < end; i++)
        if (tell_edges(explanation, i, marks))
            return;
    for (uint32_t i = first; i < end; i++)
        if (tell_order_or_port(explanation, i))
            return;
}

static void name_instead(char **path, const Plan *plan, uint32_t node) {
    g_free(*path);
    *path = node == NONE ? NULL : node_path(plan, plan_node(plan, node));
}

void explain_topology(const Pairing *pairing, Break at, Prediction *prediction) {
    const GraphPair graphs = at.graphs;
    Explanation explanation = {pairing->old, pairing->new, plan_graph(pairing->old, graphs.old),
                               plan_graph(pairing->new, graphs.new), .prediction = prediction};
    explanation.namesakes = match_names(pairing, graphs);
    tell(&explanation);
    g_free(explanation.namesakes);
    if (explanation.new_graph->parent != NONE)
        explain_position(pairing, explanation.new_graph->parent, prediction);
    if (at.node != NONE) {
        name_instead(&prediction->node, pairing->new, at.node);
        name_instead(&prediction->from_node, pairing->new, at.from_node);
    }
}

// Whether the new node takes over a node of another name.
static bool is_crosswise(const Pairing *pairing, uint32_t node) {
    return !same_name(plan_node(pairing->new, node), plan_node(pairing->old, pairing->partners[node]));
}

char *name_with_partner(const Pairing *pairing, uint32_t node) {
    g_autofree char *new = node_path(pairing->new, plan_node(pairing->new, node));
    if (!is_crosswise(pairing, node))
        return g_strdup_printf("'%s'", new);
    g_autofree char *old = node_path(pairing->old, plan_node(pairing->old, pairing->partners[node]));
    return g_strdup_printf("'%s', as the successor of '%s',", new, old);
}

// Why the node, or one that waits for it, has a partner of another name.
static char *position_cause(const Pairing *pairing, uint32_t node, const char **help) {
    while (pairing->through[node] != NONE && is_crosswise(pairing, pairing->through[node]))
        node = pairing->through[node];
    const bool is_sink = pairing->through[node] == NONE;
    node = is_sink ? node : pairing->through[node];
    const Node *new = plan_node(pairing->new, node);
    const Node *old = plan_node(pairing->old, pairing->partners[node]);
    g_autofree char *path = node_path(pairing->new, new);
    if (is_sink) {
        g_autofree char *old_path = node_path(pairing->old, old);
        *help = "name the nodes that nothing waits for so that they keep their order";
        return g_strdup_printf(
            "those that nothing waits for go in their order of creation, where '%s' has the place of '%s'", path,
            old_path);
    }
    g_autofree char *before = dependencies_text(pairing->old, old);
    g_autofree char *after = dependencies_text(pairing->new, new);
    *help = "write 'after' in the same order in both graphs";
    return g_strdup_printf("'%s' waits in the order %s, where it had %s", path, after, before);
}

void explain_position(const Pairing *pairing, uint32_t node, Prediction *prediction) {
    while (!is_crosswise(pairing, node)) {
        node = node_holder(pairing->new, plan_node(pairing->new, node));
        if (node == NONE)
            return;
    }
    const char *remedy = NULL;
    g_autofree char *cause = position_cause(pairing, node, &remedy);
    g_autofree char *reason = prediction->reason;
    g_autofree char *help = prediction->help;
    prediction->reason = g_strdup_printf("%s. Nodes pair by position, not by name: %s", reason, cause);
    prediction->help = help ? g_strdup_printf("%s; or %s", remedy, help) : g_strdup(remedy);
}
