// Makes library calls, and turns what they queue into graphs by stream capture.
#include "build_private.h"

#include "base/watchdog.h"

CUstream call_stream(Device *device, uint32_t partition) {
    if (partition)
        return partition_stream(device, partition, 0);
    return device->call_stream || CUDA(device, cuStreamCreate, &device->call_stream, CU_STREAM_DEFAULT)
               ? device->call_stream
               : NULL;
}

// `what` ends the sentence "the call of 'f' in 'node' ...".
static Diagnostic *report_call(const Build *build, const Node *node, DiagCode code, const char *what) {
    g_autofree char *path = node_path(build->plan, node);
    return diag_node(diag_error(build->device->diags, code, node_key_place(node, "call"), "the call of '%s' in '%s' %s",
                                plan_symbol(build->plan, node->call->function)->name, path, what),
                     path);
}

static void invoke(const Build *build, const Node *node, CUstream stream, char *problem) {
    const Symbol *function = plan_symbol(build->plan, node->call->function);
    LibraryCall *entry = module_call_entry(plan_module(build->plan, function->module)->module, function->name);
    g_autoptr(Arena) arena = arena_new();
    const uint64_t errors = diag_error_count(build->device->diags);
    void **arguments = pack_arguments(&build->lowering, &node->call->arguments, arena);
    if (diag_error_count(build->device->diags) == errors)
        entry(stream, arguments, problem);
    else
        g_strlcpy(problem, "could not be given its arguments", CALL_PROBLEM_BYTES);
}

bool call_queue(const Build *build, const Node *node, CUstream stream) {
    char problem[CALL_PROBLEM_BYTES] = "";
    invoke(build, node, stream, problem);
    if (*problem)
        report_call(build, node, DIAG_CUDA, problem);
    return !*problem;
}

bool call_keeps_stream(const Build *build, const Node *node, CUstream other) {
    const CUstream streams[] = {call_stream(build->device, node->partition), other};
    size_t counts[] = {0, 0};
    for (size_t i = 0; i < G_N_ELEMENTS(streams); i++)
        driver.cuStreamBeginCapture(streams[i], CU_STREAM_CAPTURE_MODE_RELAXED);
    invoke(build, node, other, (char[CALL_PROBLEM_BYTES]){0});
    for (size_t i = 0; i < G_N_ELEMENTS(streams); i++) {
        CUgraph graph = NULL;
        if (driver.cuStreamEndCapture(streams[i], &graph) == CUDA_SUCCESS) {
            driver.cuGraphGetNodes(graph, NULL, &counts[i]);
            driver.cuGraphDestroy(graph);
        }
    }
    return counts[0] > 0;
}

static void report_broken_capture(const Build *build, const Node *node, CUresult result, const char *problem) {
    g_autofree char *what = g_strdup_printf("broke the stream capture, which ended with %s%s%s",
                                            driver_error_name(result), *problem ? "; it " : "", problem);
    diag_help(report_call(build, node, DIAG_CUDA, what), "%s",
              result == CUDA_ERROR_STREAM_CAPTURE_UNJOINED
                  ? "each stream that it forks must be joined to its own again, with an event"
                  : "after its first use it may only queue work on its stream: no synchronising, no cudaMalloc or "
                    "cudaFree, and nothing on the default stream");
}

// Adds to the count of each NodeType.
static bool count_nodes(Device *device, CUgraph graph, uint32_t *counts) {
    size_t count = 0;
    if (!CALL(device, cuGraphGetNodes, graph, NULL, &count))
        return false;
    g_autofree CUgraphNode *nodes = g_new(CUgraphNode, count + 1);
    bool ok = !count || CALL(device, cuGraphGetNodes, graph, nodes, &count);
    for (size_t i = 0; i < count && ok; i++) {
        CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
        CUgraph child;
        ok = CALL(device, cuGraphNodeGetType, nodes[i], &type);
        counts[(int)type < NODE_TYPE_COUNT ? (int)type : NODE_EMPTY]++;
        if (ok && type == CU_GRAPH_NODE_TYPE_GRAPH)
            ok = CALL(device, cuGraphChildGraphNodeGetGraph, nodes[i], &child) && count_nodes(device, child, counts);
    }
    return ok;
}

// Which kind of graph around the call may not hold a node of that type, in words; NULL if all may.
static const char *find_forbidding_graph(const Plan *plan, const Node *node, NodeType type) {
    const uint32_t traits = NODE_KINDS[type]->traits;
    if (type == NODE_CONDITIONAL)
        return "a child graph";
    const Graph *graph = plan_graph(plan, node->graph);
    for (; graph->parent != NONE; graph = plan_graph(plan, plan_node(plan, graph->parent)->graph)) {
        if (graph->role == GRAPH_BODY && !(traits & TRAIT_IN_BODY))
            return "the body of a conditional";
        if (graph->role == GRAPH_CHILD && type == NODE_ALLOC &&
            plan_node(plan, graph->parent)->ownership == OWNERSHIP_CLONE)
            return "a child graph that is cloned";
    }
    return graph->flags & FLAG_DEVICE_LAUNCH && !(traits & TRAIT_IN_DEVICE_GRAPH) ? "a graph for device launch" : NULL;
}

static bool check_nodes(const Build *build, const Node *node, const uint32_t *counts, uint32_t total) {
    if (!total) {
        diag_help(report_call(build, node, DIAG_CUDA, "queued nothing on its stream"),
                  "pass the stream to each launch and each library, as with cublasSetStream");
        return false;
    }
    for (NodeType type = 0; type < NODE_TYPE_COUNT; type++) {
        const char *where = counts[type] ? find_forbidding_graph(build->plan, node, type) : NULL;
        if (!where)
            continue;
        g_autofree char *what = g_strdup_printf("queued a node of the type %s, which CUDA does not allow in %s",
                                                NODE_TYPE_WORDS[type].name, where);
        Diagnostic *error = report_call(build, node, DIAG_NOT_ALLOWED, what);
        if (type == NODE_ALLOC)
            diag_help(error, "give the library a buffer to work in, as cublasSetWorkspace does after cublasSetStream");
        return false;
    }
    g_autofree char *lack = counts[NODE_ALLOC] ? feature_lack(build->device, FEATURE_MOVED_CHILD) : NULL;
    g_autofree char *need = lack ? g_strconcat("allocates, and such a child graph needs ", lack, NULL) : NULL;
    if (need)
        report_call(build, node, DIAG_NO_GPU, need);
    else if (counts[NODE_ALLOC] > counts[NODE_FREE])
        report_call(build, node, DIAG_LIFETIME, "allocates on its stream and does not free, so it could run only once");
    return !need && counts[NODE_ALLOC] <= counts[NODE_FREE];
}

bool call_capture(const Build *build, const Node *node) {
    Device *device = build->device;
    CapturedCall *call = &build->calls[node - plan_node(build->plan, 0)];
    CUstream stream = call_stream(device, node->partition);
    if (!stream || !CUDA(device, cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL))
        return false;
    char problem[CALL_PROBLEM_BYTES] = "";
    watchdog_begin("a library call");
    invoke(build, node, stream, problem);
    watchdog_end();
    const CUresult result = driver.cuStreamEndCapture(stream, &call->graph);
    if (result != CUDA_SUCCESS) {
        call->graph = NULL;
        report_broken_capture(build, node, result, problem);
        return false;
    }
    if (*problem) {
        report_call(build, node, DIAG_CUDA, problem);
        return false;
    }
    uint32_t counts[NODE_TYPE_COUNT] = {0};
    if (!count_nodes(device, call->graph, counts))
        return device_fail_node(device, build->plan, node);
    for (NodeType type = 0; type < NODE_TYPE_COUNT; type++)
        call->node_count += counts[type];
    call->allocates = counts[NODE_ALLOC] || counts[NODE_FREE];
    return check_nodes(build, node, counts, call->node_count);
}
