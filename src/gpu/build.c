// Makes the CUDA graphs of a plan, node by node.
#include "build_private.h"
#include "device_private.h"

#include "base/phase.h"
#include "base/terminal.h"

enum { NODES_BETWEEN_PROGRESS = 4096 };

static const CUfunction *find_kernels(const Build *build) {
    const Plan *plan = build->plan;
    CUfunction *kernels = ARENA_NEW(build->tables, CUfunction, plan->symbols->len + 1);
    for (uint32_t i = 0; i < plan->symbols->len; i++) {
        if (plan_symbol(plan, i)->kind != SYMBOL_KERNEL)
            continue;
        kernels[i] = modules_kernel(build->device->modules, plan, i);
        if (!kernels[i])
            return NULL;
    }
    return kernels;
}

static const CUevent *find_events(const Build *build) {
    const Plan *plan = build->plan;
    CUevent *events = ARENA_NEW(build->tables, CUevent, plan->events->len + 1);
    for (uint32_t i = 0; i < plan->events->len; i++) {
        events[i] = device_event(build->device, plan_event(plan, i)->name, plan_event(plan, i)->is_timed);
        if (!events[i])
            return NULL;
    }
    return events;
}

void build_advance_semaphores(const Build *build) {
    for (uint32_t i = 0; i < build->plan->semaphores->len; i++)
        build->semaphore_bases[i] = semaphores_base(build->device->semaphores, plan_semaphore(build->plan, i));
}

static const CUexternalSemaphore *find_semaphores(const Build *build) {
    const Plan *plan = build->plan;
    CUexternalSemaphore *semaphores = ARENA_NEW(build->tables, CUexternalSemaphore, plan->semaphores->len + 1);
    for (uint32_t i = 0; i < plan->semaphores->len; i++) {
        semaphores[i] = semaphores_import(build->device->semaphores, plan_semaphore(plan, i));
        if (!semaphores[i])
            return NULL;
    }
    build_advance_semaphores(build);
    for (uint32_t i = 0; plan->semaphores->len && i < plan->nodes->len; i++)
        if (plan_node(plan, i)->type == NODE_SEMAPHORE_SIGNAL || plan_node(plan, i)->type == NODE_SEMAPHORE_WAIT)
            g_array_append_val(build->semaphore_nodes, i);
    return semaphores;
}

Build *build_new(const Buffers *buffers, const Plan *plan) {
    Device *device = buffers->device;
    Arena *tables = arena_new();
    g_autoptr(Build) build = g_rc_box_new(Build);
    *build = (Build){device,
                     plan,
                     .addresses = ARENA_NEW(tables, CUdeviceptr, plan->buffers->len),
                     .graphs = ARENA_NEW(tables, CUgraph, plan->graphs->len),
                     .execs = ARENA_NEW(tables, CUgraphExec, plan->graphs->len),
                     .nodes = ARENA_NEW(tables, CUgraphNode, plan->nodes->len),
                     .handles = ARENA_NEW(tables, CUgraphConditionalHandle, plan->conditionals->len),
                     .device_nodes = ARENA_NEW(tables, CUgraphDeviceNode, plan->device_nodes->len),
                     .calls = plan_has_calls(plan) ? ARENA_NEW(tables, CapturedCall, plan->nodes->len) : NULL,
                     .semaphore_bases = ARENA_NEW(tables, uint64_t, plan->semaphores->len),
                     .semaphore_nodes = g_array_new(false, false, sizeof(uint32_t)),
                     .tables = tables};
    for (uint32_t i = 0; i < buffers->count; i++)
        build->addresses[i] = buffers->addresses[i];
    // A launch may still be running when its build is replaced, so what host nodes use lasts as long as the context.
    Lowering *lowering = &build->lowering;
    *lowering = (Lowering){.plan = plan,
                           .context = device->context,
                           .partitions = partition_contexts(device->partitions),
                           .arrays = arena_copy(tables, buffers->arrays, buffers->count * sizeof(CUarray)),
                           .device_nodes = build->device_nodes,
                           .descriptors = device->descriptors,
                           .encode = descriptors_encode,
                           .device = device->handle,
                           .addresses = build->addresses,
                           .host_bytes = (const uint8_t *const *)buffers->host_bytes,
                           .graphs = build->graphs,
                           .calls = build->calls,
                           .execs = build->execs,
                           .handles = build->handles,
                           .semaphore_bases = build->semaphore_bases,
                           .fault_word = (uintptr_t)&device->mailbox->condition_fault,
                           .prints_enabled = &device->prints_enabled,
                           .scratch = arena_new(),
                           .lasting = device->arena};
    lowering->kernels = find_kernels(build);
    lowering->events = lowering->kernels ? find_events(build) : NULL;
    lowering->semaphores = lowering->events ? find_semaphores(build) : NULL;
    return lowering->semaphores ? g_steal_pointer(&build) : NULL;
}

Build *build_ref(Build *build) {
    return g_rc_box_acquire(build);
}

static void release(gpointer data) {
    const Build *build = data;
    for (uint32_t i = 0; i < build->plan->graphs->len; i++)
        if (build->graphs[i] && plan_graph(build->plan, i)->parent == NONE)
            driver.cuGraphDestroy(build->graphs[i]);
    for (uint32_t i = 0; build->calls && i < build->plan->nodes->len; i++)
        if (build->calls[i].graph)
            driver.cuGraphDestroy(build->calls[i].graph);
    build_unref(build->basis);
    g_array_unref(build->semaphore_nodes);
    arena_free(build->lowering.scratch);
    arena_free(build->tables);
}

void build_unref(Build *build) {
    if (build)
        g_rc_box_release_full(build, release);
}

const Node *build_find_node(const Build *build, CUgraphNode handle) {
    for (uint32_t i = 0; handle && i < build->plan->nodes->len; i++)
        if (build->nodes[i] == handle)
            return plan_node(build->plan, i);
    return NULL;
}

bool build_lower(const Build *build, const Node *node, CUgraphNodeParams *params) {
    const ProfilerHooks *profiler = &build->device->profiler;
    if (node->is_call && !call_capture(build, node))
        return false;
    const uint64_t errors = diag_error_count(build->device->diags);
    *params = node_lower(&build->lowering, node);
    if (diag_error_count(build->device->diags) != errors)
        return false;
    if (node->type == NODE_HOST && profiler->context)
        profiler->wrap_host_call(profiler->context, build->plan, node, &params->host);
    return node->type != NODE_KERNEL || modules_prepare_kernel(build->device->modules, build->plan, node,
                                                               build->lowering.kernels[node->kernel->function]);
}

Arena *build_take_scratch(Build *build) {
    Arena *taken = build->lowering.scratch;
    build->lowering.scratch = arena_new();
    return taken;
}

bool build_set_params(const Build *build, uint32_t node, CUgraphNodeParams *params) {
    const Node *own = plan_node(build->plan, node);
    return (own->type != NODE_KERNEL ||
            modules_set_cache(build->device->modules, build->lowering.kernels[own->kernel->function],
                              own->kernel->cache)) &&
           CALL(build->device, cuGraphExecNodeSetParams, exec_of_node(build, own), build->targets[node], params);
}

static bool set_attributes(const Build *build, uint32_t index) {
    CUlaunchAttribute attributes[ATTRIBUTE_COUNT];
    const uint32_t count =
        lower_attributes(&build->lowering, plan_node(build->plan, index)->kernel, UINT32_MAX, attributes);
    for (uint32_t i = 0; i < count; i++)
        if (!CALL(build->device, cuGraphKernelNodeSetAttribute, build->nodes[index], attributes[i].id,
                  &attributes[i].value))
            return false;
    return true;
}

static bool call_add_node(const Build *build, uint32_t index, CUgraphNodeParams *params) {
    const Node *node = plan_node(build->plan, index);
    CUgraphNode *dependencies = ARENA_NEW(build->lowering.scratch, CUgraphNode, node->edge_count);
    CUgraphEdgeData *data = NULL;
    for (uint32_t i = 0; i < node->edge_count; i++) {
        const Edge edge = *plan_edge(build->plan, node->first_edge + i);
        dependencies[i] = build->nodes[edge.from];
        if (edge.kind != EDGE_FULL && !data)
            data = ARENA_NEW(build->lowering.scratch, CUgraphEdgeData, node->edge_count);
        if (data)
            data[i] = (CUgraphEdgeData){(uint8_t)edge_port(edge.kind), .type = edge_is_programmatic(edge.kind)};
    }
    return CALL(build->device, cuGraphAddNode_v2, &build->nodes[index], build->graphs[node->graph],
                node->edge_count ? dependencies : NULL, data, node->edge_count, params);
}

// A cloned child has nodes of its own, and only those stand for anything in the executable graph. The driver lists
// them in the order in which they were made.
static bool follow_clone(const Build *build, uint32_t child) {
    const uint32_t inner = plan_node(build->plan, child)->first_nested;
    const Graph *graph = plan_graph(build->plan, inner);
    size_t count = graph->node_count;
    if (!CALL(build->device, cuGraphChildGraphNodeGetGraph, build->nodes[child], &build->graphs[inner]) ||
        (count &&
         !CALL(build->device, cuGraphGetNodes, build->graphs[inner], &build->nodes[graph->first_node], &count)))
        return false;
    for (uint32_t i = graph->first_node; i < graph->first_node + graph->node_count; i++)
        if (node_is_child(plan_node(build->plan, i)) && !follow_clone(build, i))
            return false;
    return true;
}

static bool add_nodes(Build *build, uint32_t graph);

static bool add_plain_node(const Build *build, uint32_t index, CUgraphNodeParams *params) {
    const Node *node = plan_node(build->plan, index);
    arena_reset(build->lowering.scratch);
    return build_lower(build, node, params) &&
           ((call_add_node(build, index, params) && (node->type != NODE_KERNEL || set_attributes(build, index))) ||
            device_fail_node(build->device, build->plan, node));
}

static bool add_child(Build *build, uint32_t index) {
    const Node *node = plan_node(build->plan, index);
    CUgraph child;
    if (!CALL(build->device, cuGraphCreate, &child, 0))
        return device_fail_node(build->device, build->plan, node);
    build->graphs[node->first_nested] = child;
    const bool is_added = add_nodes(build, node->first_nested) && add_plain_node(build, index, &(CUgraphNodeParams){0});
    if (is_added && node->ownership == OWNERSHIP_MOVE)
        return true;
    driver.cuGraphDestroy(child);
    return is_added && (follow_clone(build, index) || device_fail_node(build->device, build->plan, node));
}

static bool add_node(Build *build, uint32_t index) {
    const Node *node = plan_node(build->plan, index);
    if (node_is_child(node))
        return add_child(build, index);
    CUgraphNodeParams params;
    if (!add_plain_node(build, index, &params))
        return false;
    // A child graph that allocates is moved into its parent, which then owns it.
    const bool is_moved = node->is_call && build->calls[index].allocates;
    if (is_moved)
        build->calls[index].graph = NULL;
    if (node->type == NODE_ALLOC)
        build->addresses[node->buffer] = params.alloc.dptr;
    build->allocates |= is_moved || node->type == NODE_ALLOC;
    for (uint32_t body = 0; body < node->nested_count; body++) {
        build->graphs[node->first_nested + body] = params.conditional.phGraph_out[body];
        if (!add_nodes(build, node->first_nested + body))
            return false;
    }
    return true;
}

// A kernel may take the handle of a conditional that comes after it, so the handles of a graph are made first.
static bool create_handles(const Build *build, uint32_t graph) {
    const Graph *own = plan_graph(build->plan, graph);
    for (uint32_t i = own->first_node; build->plan->conditionals->len && i < own->first_node + own->node_count; i++) {
        const Node *node = plan_node(build->plan, i);
        if (node->type == NODE_CONDITIONAL &&
            !CALL(build->device, cuGraphConditionalHandleCreate, &build->handles[node->conditional->handle],
                  build->graphs[graph], node_context(&build->lowering, node), node->conditional->initial,
                  CU_GRAPH_COND_ASSIGN_DEFAULT))
            return device_fail_node(build->device, build->plan, node);
    }
    return true;
}

static bool add_nodes(Build *build, uint32_t graph) {
    const Graph *own = plan_graph(build->plan, graph);
    if (!create_handles(build, graph))
        return false;
    for (uint32_t i = 0; i < own->node_count; i++) {
        if (i % NODES_BETWEEN_PROGRESS == NODES_BETWEEN_PROGRESS - 1)
            progress_show("building", (double)i / own->node_count);
        if (!add_node(build, own->first_node + i))
            return false;
    }
    return true;
}

// A device-updatable node that is cloned with its graph gets a new handle, so the handles are read once the whole graph
// is made.
static bool find_device_nodes(const Build *build, uint32_t root) {
    const Plan *plan = build->plan;
    for (uint32_t i = 0; i < plan->device_nodes->len; i++) {
        const uint32_t index = g_array_index(plan->device_nodes, uint32_t, i);
        CUkernelNodeAttrValue value = {0};
        if (plan_graph(plan, plan_node(plan, index)->graph)->root != root)
            continue;
        if (!CALL(build->device, cuGraphKernelNodeGetAttribute, build->nodes[index],
                  CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE, &value))
            return device_fail_node(build->device, plan, plan_node(plan, index));
        build->device_nodes[i] = value.deviceUpdatableKernelNode.devNode;
    }
    return true;
}

bool build_graph(Build *build, uint32_t graph) {
    PHASE("build");
    CUgraph made;
    if (!CUDA(build->device, cuGraphCreate, &made, 0))
        return false;
    build->graphs[graph] = made;
    return add_nodes(build, graph) && find_device_nodes(build, graph);
}
