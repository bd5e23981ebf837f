// Loads a stage, runs its setup, resets the data between runs, and reports a run that fails.
#include "runner_private.h"

#include "base/fault.h"
#include "base/output.h"
#include "base/phase.h"
#include "base/watchdog.h"

// The driver does not say which kernel faulted, so one is named only if there is no other.
static const Node *only_own_kernel(const Plan *plan, bool is_setup) {
    const Node *only = NULL;
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        const Node *node = plan_node(plan, i);
        if ((node->type != NODE_KERNEL && !node->is_call) || node->is_disabled ||
            plan_module(plan, plan_symbol(plan, node_symbol(node))->module)->is_internal ||
            (plan_graph(plan, node->graph)->root == plan->setup) != is_setup)
            continue;
        if (only)
            return NULL;
        only = node;
    }
    return only;
}

static const char *fault_help(CUresult failure, const Plan *plan) {
    for (uint32_t i = 0; failure == CUDA_ERROR_LAUNCH_FAILED && i < plan->conditionals->len; i++)
        if (node_is_loop(plan_conditional(plan, i)))
            return "on a GPU that other processes use, the driver can end a correct loop with this error; if it comes "
                   "on an idle GPU too, 'compute-sanitizer cugraphrun -n 0 FILE' shows which kernel faulted";
    return "a kernel faulted; 'compute-sanitizer cugraphrun -n 0 FILE' shows which, and the access";
}

bool report_run_failure(const Device *device, const Plan *plan, uint32_t root) {
    const Graph *graph = plan_graph(plan, root);
    const Node *node = error_is_fault(device->failure) ? only_own_kernel(plan, root == plan->setup) : NULL;
    Diagnostic *error =
        node ? device_report_node(device, plan, node) : device_report(device, graph->place, "graph", graph->name);
    if (error_is_fault(device->failure))
        symptoms_add(device->symptoms,
                     (Symptom){SYMPTOM_FAULT, .diagnostic = diag_help(error, "%s", fault_help(device->failure, plan))});
    else if (device->failure == CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE)
        diag_help(error, "all blocks of a cooperative kernel must fit on the GPU at once; make its grid smaller");
    return false;
}

bool check_conditions(const Device *device, const Plan *plan) {
    const uint64_t word = device->mailbox->condition_fault;
    if (!word)
        return true;
    device->mailbox->condition_fault = 0;
    const uint32_t handle = (uint32_t)(word >> 32);
    const Node *node = handle < plan->conditionals->len ? plan_conditional(plan, handle) : NULL;
    g_autofree char *path = node ? node_path(plan, node) : g_strdup("?");
    diag_node(diag_error(device->diags, DIAG_CUDA, node ? node_place(node) : NOWHERE,
                         "the condition of '%s' could not be evaluated on the GPU: %s", path,
                         expr_fault_text((ExprFault)(uint32_t)word)),
              path);
    return false;
}

const char ACTIVITY_RUN[] = "a run";
const char ACTIVITY_SETUP[] = "the setup";
const char ACTIVITY_WARM_UP[] = "the first use of the library calls";

Runner *runner_new(Device *device) {
    Runner *runner = g_new(Runner, 1);
    *runner = (Runner){device, .node_changes = g_ptr_array_new_with_free_func((GDestroyNotify)node_changes_free),
                       .leftovers = g_array_new(false, false, sizeof(CUdeviceptr))};
    return runner;
}

void runner_free(Runner *runner) {
    if (!runner)
        return;
    stdout_mute(false);
    for (uint32_t i = 0; i < runner->leftovers->len; i++)
        driver.cuMemFree(g_array_index(runner->leftovers, CUdeviceptr, i));
    if (runner->l2_flusher)
        driver.cuMemFree(runner->l2_flusher);
    g_array_unref(runner->leftovers);
    g_ptr_array_unref(runner->node_changes);
    exec_free(runner->exec);
    initial_state_free(runner->initial);
    buffers_free(runner->buffers);
    g_free(runner);
}

const Build *runner_build(const Runner *runner) {
    return runner->stepped   ? runner->stepped
           : runner->streams ? stream_work_build(runner->streams)
                             : runner->exec->current;
}

bool *find_unfreed(const Exec *exec) {
    const Build *build = exec->current;
    const Plan *plan = build->plan;
    bool *is_unfreed = g_new0(bool, plan->buffers->len + 1);
    for (uint32_t i = 0; i < plan->buffers->len; i++)
        is_unfreed[i] = plan_buffer(plan, i)->memory == MEMORY_GRAPH && build->addresses[i];
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        const Node *node = plan_node(plan, i);
        if (node->type == NODE_FREE && exec_of_node(build, node))
            is_unfreed[node->buffer] = false;
    }
    return is_unfreed;
}

static void find_leftovers(const Exec *exec, GArray *addresses) {
    const Plan *plan = exec->current->plan;
    if (!plan->buffers->len || plan_buffer(plan, plan->buffers->len - 1)->memory != MEMORY_GRAPH)
        return;
    g_autofree bool *is_unfreed = find_unfreed(exec);
    for (uint32_t i = 0; i < plan->buffers->len; i++)
        if (is_unfreed[i])
            g_array_append_val(addresses, exec->current->addresses[i]);
}

void note_leftovers(const Runner *runner) {
    if (runner->streams)
        stream_work_take_leftovers(runner->streams, runner->leftovers);
    else
        find_leftovers(runner->exec, runner->leftovers);
}

bool free_leftovers(const Runner *runner) {
    GArray *addresses = runner->leftovers;
    for (; addresses->len; g_array_set_size(addresses, addresses->len - 1))
        if (!CUDA(runner->device, cuMemFreeAsync, g_array_index(addresses, CUdeviceptr, addresses->len - 1),
                  device_stream(runner->device, 0)))
            return false;
    return true;
}

static bool run_setup(const Runner *runner) {
    Device *device = runner->device;
    const Plan *plan = runner->stage->plan;
    g_autoptr(Exec) exec = exec_new(runner->buffers, plan, EXEC_SETUP);
    if (!exec)
        return false;
    CUstream stream = device_stream(device, 0);
    device->prints_enabled = true;
    stdout_mute(false);
    watchdog_begin(ACTIVITY_SETUP);
    const bool ok = CALL(device, cuGraphLaunch, exec->current->execs[plan->setup], stream) &&
                    CALL(device, cuStreamSynchronize, stream);
    watchdog_end();
    device->prints_enabled = false;
    if (!ok)
        return report_run_failure(device, plan, plan->setup);
    find_leftovers(exec, runner->leftovers);
    return check_conditions(device, plan) && free_leftovers(runner) && device_wait(device);
}

// What a run is likely to write. Other changes show in the checksums, except those to pageable memory, which any host
// function may make.
static void mark_written(const Plan *plan, bool *is_written, uint32_t count) {
    g_autoptr(GArray) accesses = g_array_new(false, false, sizeof(Access));
    bool has_host_functions = false;
    for (uint32_t i = 0; i < plan->symbols->len; i++)
        has_host_functions |= plan_symbol(plan, i)->kind == SYMBOL_HOST_FUNCTION;
    for (uint32_t i = 0; i < count; i++) {
        const Buffer *buffer = plan_buffer(plan, i);
        is_written[i] |=
            buffer->symbol != NONE || buffer->address || (buffer->memory == MEMORY_PAGEABLE && has_host_functions);
    }
    for (uint32_t i = 0; i < plan->nodes->len && count; i++) {
        const Node *node = plan_node(plan, i);
        g_array_set_size(accesses, 0);
        node_accesses(plan, node, accesses);
        for (uint32_t k = 0; k < accesses->len && plan_graph(plan, node->graph)->root != plan->setup; k++) {
            const Access *access = &g_array_index(accesses, Access, k);
            if (access->view.buffer < count && may_write(access))
                is_written[access->view.buffer] = true;
        }
    }
}

bool *stage_find_written(const Stage *stage) {
    const uint32_t count = plan_declared_buffers(stage->plan);
    bool *is_written = g_new0(bool, count + 1);
    mark_written(stage->plan, is_written, count);
    for (uint32_t i = 0; i < stage->launch_plans->len; i++)
        mark_written(stage->launch_plans->pdata[i], is_written, count);
    return is_written;
}

bool runner_load(Runner *runner, const Stage *stage, Buffers *buffers) {
    PHASE("buffers");
    g_clear_pointer(&runner->initial, initial_state_free);
    if (buffers != runner->buffers)
        buffers_free(runner->buffers);
    runner->buffers = buffers;
    const bool is_first = !runner->stage;
    runner->stage = stage;
    g_ptr_array_set_size(runner->node_changes, 0);
    g_autofree bool *is_written = stage_find_written(stage);
    g_autoptr(GPtrArray) plans = g_ptr_array_new();
    g_ptr_array_add(plans, stage->plan);
    g_ptr_array_extend(plans, stage->launch_plans, NULL, NULL);
    if (runner->device->symptoms)
        runner->device->symptoms->plan = stage->plan;
    if (free_leftovers(runner) && (!is_first || runner->is_stepped || warm_up_calls(buffers, stage)))
        runner->initial = initial_state_new(buffers, (const Plan *const *)plans->pdata, plans->len);
    return runner->initial && (runner->is_stepped || ((stage->plan->setup == NONE || run_setup(runner)) &&
                                                      initial_state_keep(runner->initial, is_written)));
}

void runner_drop_exec(Runner *runner) {
    g_ptr_array_set_size(runner->node_changes, 0);
    g_clear_pointer(&runner->exec, exec_free);
}

bool runner_instantiate(Runner *runner) {
    const Plan *plan = runner->stage->plan;
    const bool is_replaced_at_once = plan->each_launch && plan->each_launch_method == METHOD_REINSTANTIATE;
    runner_drop_exec(runner);
    runner->exec =
        exec_new(runner->buffers, stage_live_plan(runner->stage), is_replaced_at_once ? EXEC_TO_IDLE : EXEC_TO_LAUNCH);
    return runner->exec;
}

static bool uses_access_policy(const Plan *plan) {
    for (uint32_t i = 0; i < plan->nodes->len; i++)
        if (plan_node(plan, i)->type == NODE_KERNEL &&
            kernel_has_attribute(plan_node(plan, i)->kernel, ATTRIBUTE_ACCESS_POLICY))
            return true;
    return false;
}

// Writes twice the size of the L2 cache, since that does not simply drop its oldest lines.
static bool write_over_l2(Runner *runner, CUstream stream) {
    Device *device = runner->device;
    const size_t bytes = 2 * (size_t)MAX(device_attribute(device, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE), 1);
    return (runner->l2_flusher || CUDA(device, cuMemAlloc, &runner->l2_flusher, bytes)) &&
           CUDA(device, cuMemsetD8Async, runner->l2_flusher, 0, bytes, stream);
}

bool runner_queue_other_work(Runner *runner) {
    CUstream unused = device_stream(runner->device, runner->stage->plan->streams->len);
    return unused && write_over_l2(runner, unused) && write_over_l2(runner, unused);
}

static bool flush_l2(Runner *runner) {
    Device *device = runner->device;
    // Lines that an access policy has made persist would outlast the flush.
    if (uses_access_policy(runner->stage->plan) && !CALL(device, cuCtxResetPersistingL2Cache))
        return device_fail(device, NOWHERE, NULL, NULL);
    return write_over_l2(runner, device_stream(device, 0));
}

bool runner_reset(Runner *runner, bool is_cold) {
    const Exec *exec = runner->exec;
    const bool has_device_nodes = exec && !exec->is_idle && exec->current->plan->device_nodes->len;
    if (has_device_nodes && !(exec_restore_device_nodes(exec) && exec_upload_device_graphs(exec)))
        return false;
    const bool has_work =
        has_device_nodes || is_cold || runner->leftovers->len || initial_state_needs_reset(runner->initial);
    return !has_work || (free_leftovers(runner) && initial_state_reset(runner->initial) &&
                         (!is_cold || flush_l2(runner)) && device_wait(runner->device));
}
