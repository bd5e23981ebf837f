// Runs a graph under CUPTI, and traces each activity record to its node.
#include "measure/sample.h"

#include "activity.h"

#include "base/clock.h"
#include "base/phase.h"
#include "base/terminal.h"

#include <string.h>

// The first run only warms up, unless it alone uses up the time.
enum { MOST_RUNS = 6 };
static const double BUDGET_US = 500e3;

// The nodes of an executable graph, by their positions in it.
typedef struct {
    const Plan *plan;
    GArray *nodes; // uint32_t
} ExecNodes;

typedef struct {
    Runner *runner;
    GHashTable *nodes_by_exec; // by the id of the executable graph
    GMutex lock;
    GArray *host_executions;
} Profiler;

typedef struct {
    Profiler *profiler;
    NodeExecution execution;
    CUDA_HOST_NODE_PARAMS_v2 call;
} TimedCall;

bool profiler_load(Diagnostics *diags) {
    return cupti_load(diags);
}

static void exec_nodes_free(gpointer exec_nodes) {
    g_array_unref(((ExecNodes *)exec_nodes)->nodes);
    g_free(exec_nodes);
}

// Instantiation flattens a graph: its own nodes keep the order in which they were made, and after them come the graphs
// in them, each flattened likewise. No document promises that, so find_node checks what it can.
// The nodes that a library call has queued all stand for the call.
static void list_nodes(const Plan *plan, const CapturedCall *calls, uint32_t index, GArray *nodes) {
    const Graph *graph = plan_graph(plan, index);
    const uint32_t end = graph->first_node + graph->node_count;
    for (uint32_t i = graph->first_node; i < end; i++)
        g_array_append_val(nodes, i);
    for (uint32_t i = graph->first_node; i < end; i++) {
        for (uint32_t k = 0; k < plan_node(plan, i)->nested_count; k++)
            list_nodes(plan, calls, plan_node(plan, i)->first_nested + k, nodes);
        for (uint32_t k = 0; calls && k < calls[i].node_count; k++)
            g_array_append_val(nodes, i);
    }
}

static void note_exec_nodes(void *context, const Plan *plan, const CapturedCall *calls, uint32_t root,
                            CUgraphExec exec) {
    const Profiler *profiler = context;
    ExecNodes *exec_nodes = g_new(ExecNodes, 1);
    *exec_nodes = (ExecNodes){plan, g_array_new(false, false, sizeof(uint32_t))};
    list_nodes(plan, calls, root, exec_nodes->nodes);
    g_hash_table_insert(profiler->nodes_by_exec, GUINT_TO_POINTER(cupti_exec_id(exec)), exec_nodes);
}

static void CUDA_CB call_timed(void *data) {
    const TimedCall *timed = data;
    NodeExecution execution = timed->execution;
    execution.start_ns = cupti_now_ns();
    timed->call.fn(timed->call.userData);
    execution.end_ns = cupti_now_ns();
    g_mutex_lock(&timed->profiler->lock);
    g_array_append_val(timed->profiler->host_executions, execution);
    g_mutex_unlock(&timed->profiler->lock);
}

// CUPTI has no record for a host node.
static void time_host_node(void *context, const Plan *plan, const Node *node, CUDA_HOST_NODE_PARAMS_v2 *call) {
    Profiler *profiler = context;
    const TimedCall timed = {profiler, {plan, node}, *call};
    *call = (CUDA_HOST_NODE_PARAMS_v2){call_timed, ARENA_COPY(profiler->runner->device->arena, &timed)};
}

// In a conditional's body the driver makes copies and memsets with kernels of its own. With `each_launch` a node may
// have had its kernel changed.
static const Node *find_node(const Profiler *profiler, const ExecNodes *exec_nodes, const CuptiRecord *record) {
    if (!exec_nodes || record->position >= exec_nodes->nodes->len)
        return NULL;
    const Node *node = plan_node(exec_nodes->plan, g_array_index(exec_nodes->nodes, uint32_t, record->position));
    if (node->type != NODE_KERNEL)
        return node->type == NODE_MEMCPY || node->type == NODE_MEMSET || node->is_call ? node : NULL;
    const char *symbol = plan_symbol(exec_nodes->plan, node->kernel->function)->kernel->symbol;
    return record->kernel && (profiler->runner->stage->plan->each_launch || strcmp(record->kernel, symbol) == 0) ? node
                                                                                                                 : NULL;
}

// A call runs from the first start of its nodes to their last end. The n-th record of each belongs to its n-th run.
static void add_to_call(GHashTable *seen, GHashTable *runs, const CuptiRecord *record, NodeExecution execution,
                        GArray *executions) {
    gpointer position = GSIZE_TO_POINTER((uint64_t)record->exec << 32 | record->position);
    const uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(seen, position));
    g_hash_table_insert(seen, position, GUINT_TO_POINTER(number + 1));
    char *key = g_strdup_printf("%u %p %u", record->exec, (const void *)execution.node, number);
    const uint32_t known = GPOINTER_TO_UINT(g_hash_table_lookup(runs, key));
    if (!known)
        g_array_append_val(executions, execution);
    g_hash_table_insert(runs, key, GUINT_TO_POINTER(known ? known : executions->len));
    NodeExecution *whole = &g_array_index(executions, NodeExecution, (known ? known : executions->len) - 1);
    whole->start_ns = MIN(whole->start_ns, execution.start_ns);
    whole->end_ns = MAX(whole->end_ns, execution.end_ns);
}

static Profile *profile_once(Profiler *profiler, bool is_cold) {
    Runner *runner = profiler->runner;
    g_autoptr(GArray) records = g_array_new(false, false, sizeof(CuptiRecord));
    uint32_t unnamed = 0;
    if (!runner_reset(runner, is_cold) || !runner_run(runner, RUN_PLAIN, 1, &(RunTimes){0}) ||
        !cupti_collect(records, &unnamed, runner->device->diags))
        return NULL;
    GArray *executions = profiler->host_executions;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) call_runs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (uint32_t i = 0; i < records->len; i++) {
        const CuptiRecord *record = &g_array_index(records, CuptiRecord, i);
        const ExecNodes *exec_nodes = g_hash_table_lookup(profiler->nodes_by_exec, GUINT_TO_POINTER(record->exec));
        const Node *node = find_node(profiler, exec_nodes, record);
        const NodeExecution execution = {node ? exec_nodes->plan : NULL, node, record->start_ns, record->end_ns};
        if (node && node->is_call)
            add_to_call(seen, call_runs, record, execution, executions);
        else if (node)
            g_array_append_val(executions, execution);
        unnamed += !node;
    }
    Profile *profile = profile_new(stage_live_plan(runner->stage), executions);
    profile->unnamed = unnamed;
    g_array_set_size(executions, 0);
    return profile;
}

DEFINE_ORDER(shortest_first, Profile *, (*item)->span_us)

static Profile *profile_typical_run(Profiler *profiler, bool is_cold) {
    g_autoptr(GPtrArray) profiles = g_ptr_array_new_with_free_func((GDestroyNotify)profile_free);
    const double start = monotonic_us();
    do {
        progress_show("profiling", (double)profiles->len / MOST_RUNS);
        Profile *profile = profile_once(profiler, is_cold);
        if (!profile)
            return NULL;
        g_ptr_array_add(profiles, profile);
    } while (profiles->len < MOST_RUNS && monotonic_us() - start < BUDGET_US);
    if (profiles->len > 1)
        g_ptr_array_remove_index(profiles, 0);
    g_ptr_array_sort(profiles, shortest_first);
    return g_ptr_array_steal_index(profiles, (profiles->len - 1) / 2);
}

// A figure that the driver does not give leaves the use unknown, and is no error.
static KernelUse find_use(Device *device, const Plan *plan, const Node *node) {
    const KernelNode *kernel = node->kernel;
    CUfunction function = modules_kernel(device->modules, plan, kernel->function);
    const int threads = (int)volume(kernel->block);
    int registers = 0;
    int shared = 0;
    int blocks = 0;
    if (!function || !CALL(device, cuFuncGetAttribute, &registers, CU_FUNC_ATTRIBUTE_NUM_REGS, function) ||
        !CALL(device, cuFuncGetAttribute, &shared, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function) ||
        !CALL(device, cuOccupancyMaxActiveBlocksPerMultiprocessor, &blocks, function, threads, kernel->shared))
        return (KernelUse){0};
    const int warp = device_attribute(device, CU_DEVICE_ATTRIBUTE_WARP_SIZE);
    const int resident_threads = blocks * ((threads + warp - 1) / warp * warp);
    return (KernelUse){(uint32_t)registers, (uint32_t)shared + kernel->shared,
                       (double)resident_threads /
                           device_attribute(device, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR),
                       volume(kernel->grid) < device_sms_for(device, plan, node)};
}

Profile *profiler_run(Runner *runner, bool is_cold) {
    PHASE("profile");
    Device *device = runner->device;
    g_autoptr(GHashTable) nodes_by_exec = g_hash_table_new_full(NULL, NULL, NULL, exec_nodes_free);
    g_autoptr(GArray) host_executions = g_array_new(false, false, sizeof(NodeExecution));
    Profiler profiler = {runner, nodes_by_exec, .host_executions = host_executions};
    if (!runner_reset(runner, false))
        return NULL;
    runner_drop_exec(runner);
    device->profiler = (ProfilerHooks){&profiler, note_exec_nodes, time_host_node};
    Profile *profile =
        cupti_attach(device->diags) && runner_instantiate(runner) ? profile_typical_run(&profiler, is_cold) : NULL;
    runner_drop_exec(runner);
    device->profiler = (ProfilerHooks){0};
    cupti_detach();
    g_mutex_clear(&profiler.lock);
    for (uint32_t i = 0; profile && i < profile->nodes->len; i++) {
        NodeTime *time = profile_node(profile, i);
        if (time->node->type == NODE_KERNEL)
            time->use = find_use(device, time->plan, time->node);
    }
    if (profile)
        profile_sum_up(profile);
    return profile;
}
