// Refuses nodes and flags where CUDA forbids them, and warns of device launches that hang beside a conditional.
#include "checks.h"

#include "nodes/nodes.h"

typedef struct {
    const Plan *plan;
    const Node *node;
    Diagnostics *diags;
} PlacedNode;

// `what` goes on from "'name' is ", and `where` from "which CUDA does not allow in ".
static Diagnostic *refuse(const PlacedNode *placed, const char *what, const char *where) {
    g_autofree char *path = node_path(placed->plan, placed->node);
    return diag_node(diag_error(placed->diags, DIAG_NOT_ALLOWED, node_place(placed->node),
                                "'%s' is %s, which CUDA does not allow in %s", path, what, where),
                     path);
}

static Diagnostic *refuse_type(const PlacedNode *placed, const char *where) {
    const char *type = NODE_TYPE_WORDS[placed->node->type].name;
    g_autofree char *what = g_strdup_printf("%s %s node", type[0] == 'a' || type[0] == 'e' ? "an" : "a", type);
    return refuse(placed, what, where);
}

static bool needs_host_to_copy(const Buffer *buffer) {
    return buffer->memory == MEMORY_PAGEABLE || buffer->memory == MEMORY_ARRAY;
}

static const Buffer *side_needing_host(const Plan *plan, const Node *node) {
    if (node->type != NODE_MEMCPY)
        return NULL;
    const Buffer *from = plan_buffer(plan, node->copy->from.view.buffer);
    const Buffer *to = plan_buffer(plan, node->copy->to.view.buffer);
    return needs_host_to_copy(from) ? from : needs_host_to_copy(to) ? to : NULL;
}

// The GPU runs a body and a device graph by itself, so both have much the same rules.
static Diagnostic *check_run_by_gpu(const PlacedNode *placed, NodeTrait trait, const char *where, const char *help) {
    if (!(NODE_KINDS[placed->node->type]->traits & trait))
        return diag_help(refuse_type(placed, where), "%s", help);
    const Buffer *buffer = side_needing_host(placed->plan, placed->node);
    if (!buffer)
        return NULL;
    g_autofree char *what = g_strdup_printf("a copy of %s memory", MEMORY_WORDS[buffer->memory].name);
    if (buffer->memory == MEMORY_ARRAY)
        return diag_help(refuse(placed, what, where), "copy with a kernel, through a surface");
    return diag_help(refuse(placed, what, where), "give '%s' 'memory: pinned'", buffer->name);
}

static void check_in_body(const PlacedNode *placed, const Node *conditional) {
    Diagnostic *error =
        check_run_by_gpu(placed, TRAIT_IN_BODY, "the body of a conditional",
                         "a body holds only kernel, memcpy, memset, empty, graph and conditional nodes");
    diag_note(error, node_place(conditional), "it is inside '%s'", conditional->name);
}

static Diagnostic *note_device_launch(Diagnostic *error, const Graph *graph) {
    if (graph->is_argument)
        return diag_note(error, graph->place, "'%s' is a kernel's argument, so it is built for device launch",
                         graph->name);
    return diag_note(error, graph->flags_place, "'%s' has the flag device_launch", graph->name);
}

static void check_in_device_graph(const PlacedNode *placed, const Graph *root) {
    const char *help = placed->node->type == NODE_EMPTY
                           ? "use {type: kernel, function: nop} in its place"
                           : "such a graph holds only kernel, memcpy, memset and graph nodes";
    note_device_launch(check_run_by_gpu(placed, TRAIT_IN_DEVICE_GRAPH, "a graph for device launch", help), root);
}

// `first` is the first node of its graph that runs on SMs, or NULL.
static void check_one_partition(const PlacedNode *placed, const Graph *root, const Node **first) {
    const Node *node = placed->node;
    if (node_is_child(node) || !node_takes_partition(node))
        return;
    *first = *first ? *first : node;
    if (node->partition != (*first)->partition)
        note_device_launch(
            diag_help(refuse(placed, "in another partition than an earlier node", "a graph for device launch"),
                      "give all its nodes the partition of '%s'", (*first)->name),
            root);
}

static void check_in_child(const PlacedNode *placed, const Node *child) {
    const NodeType type = placed->node->type;
    if (type == NODE_CONDITIONAL) {
        Diagnostic *error =
            diag_help(refuse_type(placed, "a child graph"),
                      "move it out, or make '%s' a conditional with 'if: 1', which may hold others", child->name);
        diag_note(error, node_place(child), "it is inside '%s'", child->name);
    }
    // The driver accepts this, and crashes when either graph is destroyed.
    if (type == NODE_KERNEL && placed->node->kernel->device_node)
        diag_note(diag_help(refuse(placed, "device-updatable", "a child graph"), "move it out"), node_place(child),
                  "it is inside '%s'", child->name);
    if (type != NODE_ALLOC && type != NODE_FREE)
        return;
    while (child && (child->has_failed || child->ownership != OWNERSHIP_CLONE))
        child = enclosing(placed->plan, child, GRAPH_CHILD);
    if (child)
        diag_note(
            diag_help(refuse_type(placed, "a child graph that is cloned"), "give '%s' 'ownership: move'", child->name),
            node_key_place(child, "ownership"), "'%s' is cloned", child->name);
}

static void check_flags(const Graph *graph, bool has_work, Diagnostics *diags) {
    if (!(graph->flags & FLAG_DEVICE_LAUNCH))
        return;
    if (graph->flags & FLAG_AUTO_FREE) {
        Diagnostic *error = diag_error(diags, DIAG_NOT_ALLOWED, graph->flags_place,
                                       "CUDA does not allow auto_free_on_launch together with device_launch");
        diag_help(error, "drop auto_free_on_launch: a graph for device launch cannot allocate");
        if (graph->is_argument)
            note_device_launch(error, graph);
    }
    if (!has_work)
        note_device_launch(diag_error(diags, DIAG_NOT_ALLOWED, graph->is_argument ? graph->place : graph->flags_place,
                                      "'%s' has no kernel, memcpy or memset node, and CUDA needs one for device launch",
                                      graph->name),
                           graph);
}

void check_placement(const Plan *plan, Diagnostics *diags) {
    // By outermost graph. One whose nodes are wrong in another way is not also told that it has none.
    g_autofree bool *has_work = g_new0(bool, plan->graphs->len + 1);
    g_autofree const Node **first_on_sms = g_new0(const Node *, plan->graphs->len + 1);
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        const Node *node = plan_node(plan, i);
        const Graph *root = root_graph(plan, node);
        has_work[root->root] |= !node_is_child(node) || node->has_failed;
        if (node->has_failed)
            continue;
        const PlacedNode placed = {plan, node, diags};
        const Node *conditional = enclosing(plan, node, GRAPH_BODY);
        const Node *child = enclosing(plan, node, GRAPH_CHILD);
        const bool is_for_device = root->flags & FLAG_DEVICE_LAUNCH && graph_is_instantiated(root);
        if (conditional)
            check_in_body(&placed, conditional);
        else if (is_for_device)
            check_in_device_graph(&placed, root);
        if (is_for_device && plan->partitions->len)
            check_one_partition(&placed, root, &first_on_sms[root->root]);
        if (child)
            check_in_child(&placed, child);
    }
    for (uint32_t i = 0; i < plan->graphs->len; i++)
        if (graph_is_instantiated(plan_graph(plan, i)))
            check_flags(plan_graph(plan, i), has_work[i] || plan->is_partial, diags);
}

// The driver accepts a kernel that launches a graph from a graph that has a conditional, and then the launch hangs.
static bool is_launcher(const Plan *plan, const Node *node) {
    return node->type == NODE_KERNEL && !node->has_failed && !node->is_disabled &&
           plan_symbol(plan, node->kernel->function)->kernel->launches_graphs;
}

static void report_launcher(const Plan *plan, const Node *node, const Node *conditional, Diagnostics *diags) {
    g_autofree char *path = node_path(plan, node);
    Diagnostic *warning = diag_warning(
        diags, DIAG_HANG, node_place(node),
        "'%s' calls cudaGraphLaunch in a graph that has a conditional, and such a launch may never end", path);
    diag_help(diag_node(warning, path), "put the two in different graphs of 'launch'");
    diag_note(warning, node_place(conditional), "the conditional is here");
}

void check_launchers(const Plan *plan, Diagnostics *diags) {
    bool has_graph_to_launch = false;
    for (uint32_t i = 0; i < plan->graphs->len; i++)
        has_graph_to_launch |= plan_graph(plan, i)->is_argument;
    if (!has_graph_to_launch)
        return;
    g_autofree const Node **conditionals = g_new0(const Node *, plan->graphs->len); // by outermost graph
    for (uint32_t handle = 0; handle < plan->conditionals->len; handle++)
        conditionals[root_graph(plan, plan_conditional(plan, handle))->root] = plan_conditional(plan, handle);
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        const Node *node = plan_node(plan, i);
        const Node *conditional = conditionals[root_graph(plan, node)->root];
        if (conditional && is_launcher(plan, node) && !is_allowed(plan, node, DIAG_HANG))
            report_launcher(plan, node, conditional, diags);
    }
}
