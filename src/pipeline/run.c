// Takes one file from its plan to its report, on the GPU.
#include "pipeline/outputs.h"
#include "pipeline/pipeline.h"

#include "base/clock.h"
#include "base/watchdog.h"
#include "gpu/build.h"
#include "step/stepper.h"

static bool plan_suits(const Plan *plan, const Device *device) {
    const bool has_features = features_require(device, plan);
    return buffers_fit(device, plan) && has_features;
}

bool pipeline_can_run(const Workload *workload, const Device *device) {
    bool can = true;
    for (uint32_t i = 0; i < workload->stages->len && can; i++) {
        const Stage *stage = workload->stages->pdata[i];
        can = plan_suits(stage->plan, device);
        for (uint32_t k = 0; k < stage->launch_plans->len && can; k++)
            can = plan_suits(stage->launch_plans->pdata[k], device);
    }
    return can;
}

static void check_options(Workload *workload, const RunOptions *options, const char *output) {
    check_outputs(workload, output, true);
    if (options->plot && check_outputs(workload, options->plot->path, true))
        plot_is_possible(options->plot, workload->diags);
    check_passes(workload, options);
    if (options->stop_after)
        moment_read(workload->first, "--stop-after", options->stop_after, &(Moment){0}, workload->diags);
    for (uint32_t i = 0; i < workload->stages->len && options->sampling.batch > 1; i++)
        warn_of_batch(((const Stage *)workload->stages->pdata[i])->plan, workload->diags);
}

bool pipeline_open_context(Device *device, Workload *const *workloads, uint32_t count) {
    g_autoptr(GPtrArray) plans = g_ptr_array_new();
    for (uint32_t w = 0; w < count; w++)
        for (uint32_t i = 0; workloads[w] && i < workloads[w]->stages->len; i++)
            g_ptr_array_add(plans, ((const Stage *)workloads[w]->stages->pdata[i])->plan);
    return (device->context || device_open(device)) &&
           buffers_reserve_addresses(device, (const Plan *const *)plans->pdata, plans->len);
}

Device *pipeline_open_device(Workload *workload, const RunOptions *options, const char *output, Printer *printer) {
    Result *result = workload->result;
    // The GPU is looked for first, since the kernels are compiled for it. A missing GPU is reported only if the file
    // has no errors.
    double start = monotonic_us();
    g_autoptr(Diagnostics) absence = diagnostics_new(false);
    g_autoptr(Device) device = diag_error_count(workload->diags) ? NULL : device_find(options->device, absence);
    if (device) {
        device->diags = workload->diags;
        device->symptoms = &workload->symptoms;
        result->device = arena_copy(result->arena, &device->info, sizeof device->info);
        result_add_setup(result, SETUP_CONTEXT, start);
    }
    if (workload_bind(workload, device ? &device->info : NULL) && workload_prepare(workload))
        check_options(workload, options, output);
    if (diag_error_count(workload->diags))
        return NULL;
    for (uint32_t i = 0; i < diag_count(absence); i++) {
        const Diagnostic *cause = diag_at(absence, i);
        Diagnostic *error = diag_error(workload->diags, cause->code, NOWHERE, "%s", cause->message);
        if (cause->help)
            diag_help(error, "%s", cause->help);
    }
    printer_divert_output(printer);
    if (!device || !pipeline_can_run(workload, device) || (options->has_profile && !profiler_load(workload->diags)) ||
        (options->can_observe && !options->can_observe(workload->diags)) || !workload_open_host_modules(workload))
        return NULL;
    printer_show_diagnostics(printer, workload->diags);
    start = monotonic_us();
    const bool is_open = pipeline_open_context(device, &workload, 1);
    result_add_setup(result, SETUP_CONTEXT, start);
    return is_open ? g_steal_pointer(&device) : NULL;
}

// Of the whole GPU, since the driver tells no more; its pool of graph memory is counted apart.
static bool read_taken_memory(Device *device, int64_t *bytes) {
    size_t available = 0;
    size_t total = 0;
    uint64_t pool = 0;
    const bool ok =
        CUDA(device, cuMemGetInfo, &available, &total) &&
        CUDA(device, cuDeviceGetGraphMemAttribute, device->handle, CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT, &pool);
    *bytes = (int64_t)(total - available - pool);
    return ok;
}

static bool instantiate(Runner *runner, Result *result) {
    Device *device = runner->device;
    int64_t before;
    int64_t after;
    // The modules are loaded first, and so are not counted.
    const double load_start = monotonic_us();
    g_autoptr(Build) loaded = build_new(runner->buffers, runner->stage->plan);
    result_add_setup(result, SETUP_CONTEXT, load_start);
    if (!loaded || !read_taken_memory(device, &before) ||
        !CUDA(device, cuDeviceSetGraphMemAttribute, device->handle, CU_GRAPH_MEM_ATTR_USED_MEM_HIGH, &(uint64_t){0}) ||
        !runner_instantiate(runner))
        return false;
    const double start = monotonic_us();
    if (!device_wait(device))
        return false;
    const bool is_uploaded = plan_graph(runner->stage->plan, MAIN_GRAPH)->flags & FLAG_UPLOAD;
    result->setup_us[SETUP_UPLOAD] = is_uploaded ? monotonic_us() - start : 0;
    result->setup_us[SETUP_BUILD] = runner->exec->times.build_us;
    result->setup_us[SETUP_INSTANTIATE] = runner->exec->times.instantiate_us;
    if (!read_taken_memory(device, &after))
        return false;
    result->executable_bytes = (uint64_t)MAX(after - before, 0);
    return true;
}

// Loads the first stage, instantiates it and makes its checked run. NULL if it could not be run.
static Runner *start_first(Workload *workload, Device *device) {
    Result *result = workload->result;
    g_autoptr(Runner) runner = runner_new(device);
    const double start = monotonic_us();
    Buffers *buffers = buffers_new(device, workload->first->plan, NULL);
    if (!buffers || !runner_load(runner, workload->first, buffers))
        return NULL;
    result_add_setup(result, SETUP_BUFFERS, start);
    result->has_memory = instantiate(runner, result) &&
                         outcome_check(runner, "", &result->outcome, &result->setup_us[SETUP_FIRST_RUN]) &&
                         CUDA(device, cuDeviceGetGraphMemAttribute, device->handle, CU_GRAPH_MEM_ATTR_USED_MEM_HIGH,
                              &result->graph_peak_bytes);
    return result->has_memory ? g_steal_pointer(&runner) : NULL;
}

// Returns whether the first stage could be run.
static bool run_whole(Workload *workload, Device *device, const RunOptions *options) {
    Result *result = workload->result;
    g_autoptr(Runner) runner = start_first(workload, device);
    if (!runner)
        return false;
    result->slow_shape = find_slow_shape(workload->first->plan, result->arena);
    runner->will_be_updated = workload->updates->len;
    if (runner_save(runner, result->saved) && runner_peek(runner, result) &&
        outcome_time(runner, options, "", result->arena, &result->outcome) && run_updates(workload, runner, options))
        run_passes(workload, runner, options);
    return true;
}

static void run_until_stop(Workload *workload, Device *device, const char *node) {
    Result *result = workload->result;
    g_autoptr(Runner) runner = runner_new(device);
    const double start = monotonic_us();
    Buffers *buffers = buffers_new(device, workload->first->plan, NULL);
    runner->is_stepped = true;
    g_autoptr(Stepper) stepper =
        buffers && runner_load(runner, workload->first, buffers) ? stepper_new(runner, (StepHooks){0}, NULL) : NULL;
    result_add_setup(result, SETUP_BUFFERS, start);
    if (!stepper || !moment_read(workload->first, "--stop-after", node, &stepper->target, workload->diags))
        return;
    stepper->stop = STOP_AFTER_NEEDED;
    device->prints_enabled = true;
    watchdog_begin(ACTIVITY_RUN);
    const bool has_stopped =
        stepper_walk(stepper) && check_conditions(device, runner->stepped->plan) && stepper_reached_target(stepper);
    watchdog_end();
    device->prints_enabled = false;
    if (!has_stopped)
        return;
    char *text = moment_text(runner->stepped->plan, &stepper->target);
    arena_adopt(result->arena, text);
    result->stopped_after = text;
    runner_peek(runner, result);
}

void pipeline_run(Workload *workload, const RunOptions *options, bool is_last, Printer *printer) {
    Result *result = workload->result;
    pipeline_watch_run(workload, options, printer);
    g_autoptr(Device) device =
        pipeline_open_device(workload, options, options->trace ? options->trace->path : NULL, printer);
    if (device)
        device->is_last = is_last;
    if (device && options->stop_after)
        run_until_stop(workload, device, options->stop_after);
    const bool has_run = device && !options->stop_after && run_whole(workload, device, options);
    pipeline_watch(NULL, NULL);
    if (options->blame && workload->symptoms.list->len)
        options->blame(workload, options);
    // A NaN or a race is most wanted where a check has failed.
    if (has_run && options->find_nan && diag_status(workload->diags) <= STATUS_BAD_INPUT)
        options->find_nan(workload, options);
    if (has_run && options->observe && diag_status(workload->diags) <= STATUS_BAD_INPUT)
        options->observe(workload, options);
    for (uint32_t i = 0;
         options->observe && !result->observed && workload->is_prepared && i < stage_plan_count(workload->first); i++)
        analyse_unobserved(stage_plan(workload->first, i), NULL, workload->diags);
    if (result->observed && result->passes.profile)
        observed_add_times(result->observed, result->passes.profile);
    if (!options->has_profile)
        g_clear_pointer(&result->passes.profile, profile_free);
    if (options->plot && has_run)
        plot_add(options->plot, result);
    printer_add(printer, result);
    compiler_close_host_modules(workload->compiler);
}
