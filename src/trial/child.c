// The child's side of trials: holds the context and the loaded graphs, and answers each request with an outcome.
#include "child.h"

#include "base/output.h"
#include "base/temporary.h"
#include "base/terminal.h"
#include "base/watchdog.h"
#include "pipeline/pipeline.h"

#include <math.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

// After the first, to find the buffers whose bytes differ from run to run.
enum { STEADYING_RUNS = 3 };

typedef struct {
    Workload *workload;
    Runner *runner;
    Repeats repeats;
} LoadedGraph;

typedef struct {
    int socket;
    TrialRequest request;
    TrialOutcome outcome;
    LoadOptions load;
    Device *device;
    LoadedGraph slots[TRIAL_SLOTS];
    Snapshot *snapshot;       // of the reference
    GPtrArray *compilers;     // of all graphs so far: the context knows a module by the address of its image
    Observation *observation; // to send
    Tracing tracing;
} TrialChild;

static void send_outcome(const TrialChild *child) {
    fflush(stdout);
    write_all(child->socket, (const char *)&child->outcome, sizeof child->outcome);
    if (child->outcome.end < TRIAL_FAULTED)
        return;
    temporary_remove_all();
    // Exit handlers would wait for the GPU.
    _exit(STATUS_FAILED);
}

static void report_timeout(const char *activity, void *context) {
    TrialChild *child = context;
    child->outcome.end = TRIAL_TIMED_OUT;
    child->outcome.status = STATUS_TIMEOUT;
    child->outcome.code = DIAG_TIMEOUT;
    child->outcome.symptom = (Symptom){SYMPTOM_HANG};
    child->outcome.has_symptom = activity_runs_nodes(activity);
    if (child->request.kind == REQUEST_TRACE && child->request.symptom.kind == SYMPTOM_HANG)
        trace_note_hang(&child->tracing, child->request.options.timeout_us);
    g_snprintf(child->outcome.reason, sizeof child->outcome.reason, "%s did not end within %s", activity,
               format_time(child->request.options.timeout_us).text);
    send_outcome(child);
}

static void unload(const TrialChild *child, LoadedGraph *graph) {
    runner_free(graph->runner);
    g_free(graph->repeats.bytes);
    if (graph->workload)
        g_ptr_array_add(child->compilers, g_steal_pointer(&graph->workload->compiler));
    workload_free(graph->workload);
    *graph = (LoadedGraph){0};
}

static bool keeps_update_results(const Workload *reference, const Workload *workload) {
    for (uint32_t i = 0; i < MIN(reference->result->updates->len, workload->result->updates->len); i++) {
        const UpdateOutcome *before = reference->result->updates->pdata[i];
        const UpdateOutcome *after = workload->result->updates->pdata[i];
        if (before->predicted != after->predicted)
            diag_error(workload->diags, DIAG_NOT_ALLOWED, NOWHERE, "the update '%s' would give %s, not %s",
                       before->name, update_result_name(after->predicted), update_result_name(before->predicted));
    }
    return !diag_error_count(workload->diags);
}

// Checks the run that has just ended, and puts the initial data back.
static bool check_results(const TrialChild *child, const LoadedGraph *graph) {
    Diagnostics *diags = graph->workload->diags;
    const char *name = NULL;
    if (runner_check(graph->runner, "", graph->workload->result->outcome.checks) && !diag_error_count(diags) &&
        child->snapshot && snapshot_compare(child->snapshot, graph->runner, &name) && name)
        diag_error(diags, DIAG_EXPECT, NOWHERE, "it leaves other bytes in '%s' than the original does", name);
    return !diag_error_count(diags) && runner_reset(graph->runner, false);
}

static bool take_snapshot(TrialChild *child, Runner *runner) {
    snapshot_free(child->snapshot);
    child->snapshot = snapshot_new(runner);
    if (!child->snapshot)
        return false;
    const uint32_t written = snapshot_buffer_count(child->snapshot);
    for (uint32_t i = 0; i < STEADYING_RUNS; i++)
        if (!runner_run_again(runner) || !snapshot_keep_steady(child->snapshot, runner))
            return false;
    child->outcome.steady_buffers = snapshot_buffer_count(child->snapshot);
    child->outcome.varying_buffers = written - child->outcome.steady_buffers;
    return true;
}

static bool open_device(TrialChild *child, Workload *workload) {
    if (!child->device)
        child->device = device_find(child->request.options.device, workload->diags);
    if (child->device) {
        child->device->diags = workload->diags;
        child->device->symptoms = &workload->symptoms;
    }
    return child->device && (child->device->context || device_open(child->device));
}

// Takes it as far as it goes without running anything.
static bool load_graph(TrialChild *child, LoadedGraph *graph, GBytes *text) {
    unload(child, graph);
    child->load =
        (LoadOptions){child->request.path, .arch = *child->request.options.arch ? child->request.options.arch : NULL,
                      .is_strict = child->request.options.is_strict};
    Workload *workload = graph->workload = workload_new(&child->load);
    return (!child->request.options.observes || sanitizer_attach(workload->diags)) && open_device(child, workload) &&
           workload_load(workload, text, &child->device->info) && pipeline_open_context(child->device, &workload, 1) &&
           keeps_update_results(child->slots[TRIAL_REFERENCE].workload, workload);
}

// Makes the initial data of a graph that is loaded.
static bool start_runner(const TrialChild *child, LoadedGraph *graph, bool is_stepped) {
    Workload *workload = graph->workload;
    Buffers *buffers =
        workload_open_host_modules(workload) ? buffers_new(child->device, workload->first->plan, NULL) : NULL;
    graph->runner = runner_new(child->device);
    graph->runner->is_stepped = is_stepped;
    return buffers && runner_load(graph->runner, workload->first, buffers);
}

static void step_graph(TrialChild *child, LoadedGraph *graph, GBytes *text) {
    const TrialRequest *request = &child->request;
    child->tracing = (Tracing){&child->outcome.finding};
    if (!load_graph(child, graph, text) || !start_runner(child, graph, true))
        return;
    if (request->kind == REQUEST_TRACE)
        trace_symptom(graph->runner, &request->symptom, &child->tracing);
    else
        dump_buffers(graph->runner, request->stop, &request->moment, request->prefix);
}

static void update_graph(TrialChild *child, const LoadedGraph *graph) {
    const GPtrArray *outcomes = graph->workload->result->updates;
    run_updates(graph->workload, graph->runner, &(RunOptions){.sampling = {.samples = 0, .batch = 1}});
    for (uint32_t i = outcomes->len; i-- > 0;) {
        const UpdateResult result = ((const UpdateOutcome *)outcomes->pdata[i])->result;
        if (result != UPDATE_SUCCESS && result != UPDATE_UNKNOWN) {
            child->outcome.refused_update = i;
            child->outcome.refusal = result;
        }
    }
}

static void observe_graph(TrialChild *child, LoadedGraph *graph, GBytes *text) {
    const TrialRequest *request = &child->request;
    g_autoptr(Instruments) instruments = load_graph(child, graph, text) ? instruments_new(child->device) : NULL;
    if (!instruments || !start_runner(child, graph, false))
        return;
    watchdog_set(request->options.node_timeout_us, report_timeout, child);
    child->observation = observe_run(instruments, graph->runner,
                                     (ObserverMemory){request->mishaps, request->mishap_count, &child->outcome.mishap});
    for (uint32_t i = 0; child->observation && i < OBSERVATION_ARRAYS; i++)
        child->outcome.observation_sizes[i] = observation_array(child->observation, i)->len;
}

static void send_observation(TrialChild *child) {
    g_autoptr(Observation) observation = g_steal_pointer(&child->observation);
    for (uint32_t i = 0; observation && i < OBSERVATION_ARRAYS; i++) {
        GArray *array = observation_array(observation, i);
        write_all(child->socket, array->data, (size_t)array->len * g_array_get_element_size(array));
    }
}

static void run_graph(TrialChild *child, LoadedGraph *graph, GBytes *text) {
    const LoadedGraph *reference = &child->slots[TRIAL_REFERENCE];
    if (load_graph(child, graph, text) && workload_open_host_modules(graph->workload))
        graph->runner = runner_start(child->device, graph->workload->first, reference->runner);
    if (!graph->runner)
        return;
    child->outcome.has_run = true;
    child->outcome.instantiate_us = graph->runner->exec->times.instantiate_us;
    if (graph != reference || !child->request.options.compares || take_snapshot(child, graph->runner))
        check_results(child, graph);
}

// After a fault every call fails.
static bool context_survives(Device *device) {
    watchdog_begin(ACTIVITY_RUN);
    const bool is_alive = device && device->mailbox && CALL(device, cuStreamSynchronize, device_stream(device, 0));
    watchdog_end();
    return is_alive;
}

static void answer(TrialChild *child, GBytes *payload) {
    const TrialRequest *request = &child->request;
    LoadedGraph *graph = &child->slots[request->slot];
    child->outcome = (TrialOutcome){.instantiate_us = NAN, .mishap.id.node = NONE, .refused_update = NONE};
    watchdog_set(request->options.timeout_us, report_timeout, child);
    if (request->kind == REQUEST_RUN)
        run_graph(child, graph, payload);
    if (request->kind == REQUEST_OBSERVE)
        observe_graph(child, graph, payload);
    if (request->kind == REQUEST_TRACE || request->kind == REQUEST_DUMP)
        step_graph(child, graph, payload);
    // A graph is repeated even if it has failed a check, which its own diagnostics then hold.
    g_autoptr(Diagnostics) fresh = request->kind == REQUEST_REPEAT ? diagnostics_new(false) : NULL;
    Diagnostics *diags = fresh ? fresh : graph->workload->diags;
    if (child->device) {
        child->device->diags = diags;
        child->device->symptoms = &graph->workload->symptoms;
    }
    if (request->kind == REQUEST_REPEAT)
        repeat_runs(&graph->repeats, graph->runner, request, g_bytes_get_data(payload, NULL), &child->outcome);
    if (request->kind == REQUEST_UPDATE)
        update_graph(child, graph);
    if (request->kind == REQUEST_TIME &&
        time_interleaved(child->slots[request->before].runner, graph->runner, &request->options.sampling,
                         request->limits, graph->workload->arena, &child->outcome.timing) &&
        runner_run_again(graph->runner))
        check_results(child, graph);
    const Diagnostic *error = diag_first_error(diags);
    if (error) {
        child->outcome.status = error->status;
        child->outcome.code = error->code;
        const GArray *symptoms = graph->workload->symptoms.list;
        child->outcome.has_symptom = symptoms->len && g_array_index(symptoms, Symptom, 0).diagnostic == error;
        if (child->outcome.has_symptom)
            child->outcome.symptom = g_array_index(symptoms, Symptom, 0);
        child->outcome.has_run &= error->status == STATUS_UNMET;
        child->outcome.end = !context_survives(child->device) ? TRIAL_FAULTED
                             : error->status == STATUS_UNMET  ? TRIAL_WRONG
                                                              : TRIAL_REFUSED;
        g_strlcpy(child->outcome.reason, error->message, sizeof child->outcome.reason);
    }
    send_outcome(child);
    send_observation(child);
    if (child->outcome.has_new_bytes)
        write_all(child->socket, (const char *)graph->repeats.bytes, graph->repeats.size);
    if (child->device)
        child->device->diags = graph->workload->diags;
}

static void close_host_modules(gpointer compiler, G_GNUC_UNUSED gpointer unused) {
    compiler_close_host_modules(compiler);
}

ExitStatus trial_serve(int socket, bool will_observe) {
    static TrialChild child;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (!will_observe)
        device_count(NULL);
    child = (TrialChild){socket, .compilers = g_ptr_array_new_with_free_func((GDestroyNotify)compiler_free)};
    FILE *requests = fdopen(socket, "r");
    while (requests && fread(&child.request, sizeof child.request, 1, requests) == 1) {
        const size_t size = child.request.payload_bytes;
        char *bytes = g_malloc(size);
        g_autoptr(GBytes) payload = g_bytes_new_take(bytes, size);
        if (size && fread(bytes, size, 1, requests) != 1)
            break;
        answer(&child, payload);
    }
    for (uint32_t slot = TRIAL_SLOTS; slot-- > 0;)
        unload(&child, &child.slots[slot]);
    snapshot_free(child.snapshot);
    g_ptr_array_foreach(child.compilers, close_host_modules, NULL);
    if (child.device)
        child.device->is_last = true;
    device_free(child.device);
    g_ptr_array_unref(child.compilers);
    return requests && fclose(requests) == 0 ? STATUS_OK : STATUS_FAILED;
}
