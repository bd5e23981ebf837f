// Makes one run, or a batch of them, and times it. As little as possible is done while the clock runs.
#include "runner_private.h"

#include "base/clock.h"
#include "base/embedded.h"
#include "base/output.h"
#include "base/watchdog.h"

// The gate gives up after this long, since a launch call may block until work behind the gate has run.
#define GATE_LIMIT_NS 100000000ULL

// All that is looked up before the clock starts.
typedef struct {
    Runner *runner;
    Device *device;
    const Plan *plan;
    RunMode mode;
    const CUstream *streams;
    uint32_t stream_count;
    CUevent start;
    CUevent stop;
    CUevent meeting; // orders one stream after another
    CUfunction gate;
    uint32_t graph; // the one launched last
    RunTimes times;
} Run;

bool runner_can_gate(const Runner *runner) {
    return !runner->stage->plan->each_launch && !runner->stage->plan->semaphores->len;
}

static bool plan_node_changes(const Runner *runner) {
    const Stage *stage = runner->stage;
    GPtrArray *all = runner->node_changes;
    while (stage->plan->each_launch_method == METHOD_NODES && all->len < stage->launch_plans->len) {
        NodeChanges *changes =
            node_changes_new(runner->exec, all->len ? all->pdata[all->len - 1] : NULL, runner->buffers,
                             stage->launch_plans->pdata[all->len], stage->launch_changes->pdata[all->len]);
        if (!changes)
            return false;
        g_ptr_array_add(all, changes);
    }
    return true;
}

static bool prepare(Run *run) {
    Device *device = run->device;
    run->stream_count = run->plan->streams->len;
    if (!device_stream(device, run->stream_count - 1))
        return false;
    run->streams = (const CUstream *)device->streams->pdata;
    if (run->stream_count > 1)
        run->meeting = device_event(device, "tool: meeting", false);
    if (run->mode != RUN_PLAIN) {
        run->start = device_event(device, "tool: start", true);
        run->stop = run->start ? device_event(device, "tool: stop", true) : NULL;
    }
    if (run->mode == RUN_GATED)
        run->gate = modules_builtin(device->modules, run->plan, GATE_KERNEL);
    return (run->meeting || run->stream_count == 1) && (run->stop || run->mode == RUN_PLAIN) &&
           (run->gate || run->mode != RUN_GATED) && (run->runner->streams || plan_node_changes(run->runner));
}

static bool order_streams(const Run *run, uint32_t first, uint32_t second) {
    return CALL(run->device, cuEventRecord, run->meeting, run->streams[first]) &&
           CALL(run->device, cuStreamWaitEvent, run->streams[second], run->meeting, 0);
}

static bool fork_streams(const Run *run) {
    for (uint32_t i = 1; i < run->stream_count; i++)
        if (!order_streams(run, 0, i))
            return false;
    return true;
}

static bool join_streams(const Run *run) {
    for (uint32_t i = 1; i < run->stream_count; i++)
        if (!order_streams(run, i, 0))
            return false;
    return true;
}

static bool wait_for_streams(const Run *run) {
    for (uint32_t i = 0; i < run->stream_count; i++)
        if (!CALL(run->device, cuStreamSynchronize, run->streams[i]))
            return false;
    return true;
}

static bool report_refused_change(const Run *run, uint32_t launch, const UpdateAnswer *answer) {
    const Plan *plan = run->runner->stage->launch_plans->pdata[launch];
    g_autofree char *path = answer->node ? node_path(plan, answer->node) : NULL;
    g_autofree char *subject = g_strdup_printf("launch %u, with %s%s%s", launch, update_result_name(answer->result),
                                               path ? " at " : "", path ? path : "");
    Diagnostic *error = driver_report(run->device->diags, answer->call, answer->error,
                                      answer->node ? node_place(answer->node) : run->plan->each_launch->place, subject);
    const Prediction *prediction = run->runner->stage->launch_changes->pdata[launch];
    if (prediction->result == UPDATE_UNKNOWN && prediction->reason)
        diag_note(error, prediction->place, "%s", prediction->reason);
    diag_help(diag_node(error, path), "'method: reinstantiate' can make any change");
    return false;
}

// A graph that is made anew has new allocations, so nothing would ever free the old.
static bool change_graph(const Run *run, uint32_t launch) {
    Runner *runner = run->runner;
    const Stage *stage = runner->stage;
    const Plan *plan = stage->launch_plans->pdata[launch];
    UpdateAnswer answer = {UPDATE_SUCCESS};
    if (run->plan->each_launch_method == METHOD_NODES)
        return exec_update_nodes(runner->exec, runner->node_changes->pdata[launch], &answer) &&
               (answer.result == UPDATE_SUCCESS || report_refused_change(run, launch, &answer));
    if (launch)
        note_leftovers(runner);
    if (!free_leftovers(runner))
        return false;
    if (run->plan->each_launch_method == METHOD_GRAPH)
        return exec_update_graphs(runner->exec, runner->buffers, plan, stage->launch_changes->pdata[launch], &answer) &&
               (answer.result == UPDATE_SUCCESS || report_refused_change(run, launch, &answer));
    exec_free(runner->exec);
    runner->exec = exec_new(runner->buffers, plan, EXEC_TO_LAUNCH);
    return runner->exec;
}

static bool launch_graphs(Run *run) {
    const Build *build = runner_build(run->runner);
    StreamWork *streams = run->runner->streams;
    for (uint32_t i = 0; i < build->plan->launch->len; i++) {
        const Launch *launch = plan_launch(build->plan, i);
        run->graph = launch->graph;
        const double start = monotonic_us();
        const bool ok =
            streams ? stream_work_submit(streams, i)
                    : CALL(run->device, cuGraphLaunch, build->execs[launch->graph], run->streams[launch->stream]);
        run->times.launch_us += monotonic_us() - start;
        if (!ok)
            return false;
    }
    return true;
}

// The other side's next signal must not overtake the graph's last, so each launch is waited for.
static bool launch_with_semaphores(Run *run) {
    const Runner *runner = run->runner;
    const Plan *plan = runner_build(runner)->plan;
    Semaphores *semaphores = run->device->semaphores;
    return (runner->streams || exec_raise_semaphores(runner->exec)) && semaphores_begin_launch(semaphores, plan) &&
           launch_graphs(run) && semaphores_end_launch(semaphores, plan) && wait_for_streams(run);
}

// With driver 580, a launch of a graph that allocates can end in an illegal address if that graph is replaced while it
// runs. It was seen with cuBLAS calls, on a GPU that other processes use.
static bool must_finish_before_change(const Run *run) {
    return run->plan->each_launch_method != METHOD_NODES && run->runner->exec->current->allocates;
}

static bool launch_once(Run *run, uint32_t launch, bool is_first) {
    const Runner *runner = run->runner;
    if (!is_first && !join_streams(run))
        return false;
    if (!is_first && (!launch || runner->streams)) {
        note_leftovers(runner);
        if (!free_leftovers(runner))
            return false;
    }
    if (runner->streams) {
        stream_work_select(runner->streams, launch);
    } else if (run->plan->each_launch) {
        if (!is_first && must_finish_before_change(run) && !wait_for_streams(run))
            return false;
        const double start = monotonic_us();
        if (!change_graph(run, launch))
            return false;
        run->times.update_us += monotonic_us() - start;
    }
    // The first plain launch finds all streams idle.
    if ((!is_first || run->mode != RUN_PLAIN) && !fork_streams(run))
        return false;
    return run->plan->semaphores->len ? launch_with_semaphores(run) : launch_graphs(run);
}

static bool launch_all(Run *run, uint32_t batch) {
    for (uint32_t round = 0; round < batch; round++)
        for (uint32_t launch = 0; launch < run->plan->launches; launch++)
            if (!launch_once(run, launch, !round && !launch))
                return false;
    return true;
}

static bool run_plain(Run *run, uint32_t batch) {
    const double start = monotonic_us();
    const bool ok = launch_all(run, batch) && wait_for_streams(run);
    run->times.wall_us = monotonic_us() - start;
    return ok;
}

static bool close_gate(const Run *run) {
    Mailbox *mailbox = run->device->mailbox;
    mailbox->gate_is_open = mailbox->gate_gave_up = 0;
    const volatile uint32_t *flags[] = {&mailbox->gate_is_open, &mailbox->gate_gave_up};
    unsigned long long limit = GATE_LIMIT_NS;
    void *arguments[] = {&flags[0], &flags[1], &limit};
    return CALL(run->device, cuLaunchKernel, run->gate, 1, 1, 1, 1, 1, 1, 0, run->streams[0], arguments, NULL);
}

static bool run_between_events(Run *run, uint32_t batch) {
    Device *device = run->device;
    const bool is_queued = (!run->gate || close_gate(run)) &&
                           CALL(device, cuEventRecord, run->start, run->streams[0]) && launch_all(run, batch) &&
                           join_streams(run) && CALL(device, cuEventRecord, run->stop, run->streams[0]);
    device->mailbox->gate_is_open = 1;
    float milliseconds = 0;
    const bool ok =
        is_queued && wait_for_streams(run) && CALL(device, cuEventElapsedTime, &milliseconds, run->start, run->stop);
    run->times.gpu_us = milliseconds * 1e3;
    run->times.gate_gave_up = run->gate && device->mailbox->gate_gave_up;
    return ok;
}

bool runner_run(Runner *runner, RunMode mode, uint32_t batch, RunTimes *times) {
    Device *device = runner->device;
    Run run = {runner, device, runner->stage->plan, mode};
    if (!prepare(&run))
        return false;
    const uint64_t errors = diag_error_count(device->diags);
    stdout_mute(!device->prints_enabled);
    watchdog_begin(ACTIVITY_RUN);
    const bool ok = mode == RUN_PLAIN ? run_plain(&run, batch) : run_between_events(&run, batch);
    watchdog_end();
    if (!ok && diag_error_count(device->diags) == errors)
        report_run_failure(device, run.plan, run.graph);
    if (!ok) {
        // What was queued may wait for what never was, and freeing its memory would then block with no limit.
        run.stream_count = device->streams->len;
        watchdog_begin(ACTIVITY_RUN);
        wait_for_streams(&run);
        watchdog_end();
        return false;
    }
    note_leftovers(runner);
    *times = (RunTimes){run.times.wall_us / batch, run.times.launch_us / batch, run.times.gpu_us / batch,
                        run.times.update_us / batch / (double)run.plan->launches, run.times.gate_gave_up};
    return check_conditions(device, runner_build(runner)->plan);
}

bool runner_run_again(Runner *runner) {
    return runner_reset(runner, false) && runner_run(runner, RUN_PLAIN, 1, &(RunTimes){0}) &&
           initial_state_inspect(runner->initial, "", &(bool){0});
}

Runner *runner_start(Device *device, const Stage *stage, const Runner *earlier) {
    g_autoptr(Runner) runner = runner_new(device);
    Buffers *buffers = buffers_new(device, stage->plan, earlier ? earlier->buffers : NULL);
    const bool ok =
        buffers && runner_load(runner, stage, buffers) && runner_instantiate(runner) && runner_run_again(runner);
    return ok ? g_steal_pointer(&runner) : NULL;
}
