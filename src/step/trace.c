// Watches for one symptom while the nodes run one at a time.
#include "nan.h"

#include "base/clock.h"
#include "base/fault.h"
#include "base/watchdog.h"

// A fault or a hang that no node has alone is given this many runs of the whole graph to show again.
enum { GRAPH_RUNS = 20 };
static const double GRAPH_RUNS_US = 1e6;

typedef struct {
    const Symptom *symptom;
    Finding *finding;
    const NanSearch *nans;
    Moment writer;        // of the wrong element, so far
    uint64_t writer_step; // the steps before it
    uint64_t bits;        // of that element
    bool is_probing;
} Watch;

static bool stop_here(Stepper *stepper) {
    Finding *finding = ((const Watch *)stepper->context)->finding;
    finding->kind = FINDING_NODE;
    finding->moment = stepper->now;
    stepper->has_stopped = true;
    return false;
}

// Graph memory that is not there has no element, and is passed over.
static bool copy_element(const Stepper *stepper, uint64_t *bits, bool writes) {
    const Symptom *symptom = ((const Watch *)stepper->context)->symptom;
    Device *device = stepper->device;
    const CUdeviceptr start = runner_address(stepper->runner, symptom->buffer);
    const CUdeviceptr ends[] = {(uintptr_t)bits, start + symptom->offset};
    return !start || (CUDA(device, cuMemcpyAsync, ends[writes], ends[!writes], dtype_size(symptom->dtype),
                           device_stream(device, 0)) &&
                      device_wait(device));
}

// A node may write the value that is there already. So once the last change is known, a second walk flips a bit of the
// element before each later node, and looks whether that is still there afterwards.
static bool is_probe(const Stepper *stepper) {
    const Watch *watch = stepper->context;
    return watch->is_probing && (watch->writer.id.node == NONE || stepper->steps > watch->writer_step);
}

static bool writes_element(const Stepper *stepper, const MemOp *op) {
    const Symptom *symptom = ((const Watch *)stepper->context)->symptom;
    const Plan *plan = stepper->runner->stage->plan;
    if (op->kind != MEM_OP_WRITE || plan_unaliased(plan, op->view.buffer) != plan_unaliased(plan, symptom->buffer))
        return false;
    const Buffer *buffer = plan_buffer(stepper_build(stepper, stepper->now.id)->plan, op->view.buffer);
    const uint64_t first = op->view.first * dtype_size(buffer->dtype);
    return first < symptom->offset + dtype_size(symptom->dtype) && symptom->offset < first + dtype_size(op->dtype);
}

static bool watch_element(Stepper *stepper, const MemOp *op) {
    Watch *watch = stepper->context;
    const bool probes = is_probe(stepper) && !op;
    uint64_t before = watch->bits ^ probes;
    uint64_t after = before;
    if ((probes && !copy_element(stepper, &before, true)) || (!op && !step_plainly(stepper)) ||
        !copy_element(stepper, &after, false) || (probes && !copy_element(stepper, &watch->bits, true)))
        return false;
    if (watch->is_probing && !probes)
        return true;
    if (op ? writes_element(stepper, op)
           : after != before && stepper_node(stepper, stepper->now.id)->type != NODE_ALLOC) {
        watch->writer = stepper->now;
        watch->writer_step = stepper->steps;
    }
    watch->bits = probes ? watch->bits : after;
    return true;
}

// `op` is NULL before a node that is still to be run.
static bool watch_step(Stepper *stepper, const MemOp *op) {
    const Watch *watch = stepper->context;
    const SymptomKind kind = watch->symptom->kind;
    bool is_found = false;
    if (kind == SYMPTOM_WRONG)
        return watch_element(stepper, op);
    if (!op && !step_plainly(stepper)) {
        if (kind == SYMPTOM_FAULT && error_is_fault(stepper->device->failure)) {
            watch->finding->kind = FINDING_NODE;
            watch->finding->moment = stepper->now;
        }
        return false;
    }
    if (kind == SYMPTOM_OVERRUN && !buffer_is_overrun(stepper->runner->buffers, watch->symptom->buffer, &is_found))
        return false;
    if (kind == SYMPTOM_NAN && !nan_search_scan(watch->nans, stepper->runner->stepped, false, watch->finding))
        return false;
    return is_found || (kind == SYMPTOM_NAN && watch->finding->count) ? stop_here(stepper) : true;
}

static bool watch_node(Stepper *stepper) {
    return watch_step(stepper, NULL);
}

static bool begin_watch(Stepper *stepper) {
    Watch *watch = stepper->context;
    stepper->runner->stepped = stepper->builds->pdata[0];
    if (watch->symptom->kind == SYMPTOM_WRONG && !watch->is_probing)
        return copy_element(stepper, &watch->bits, false);
    if (watch->nans && !nan_search_scan(watch->nans, stepper->runner->stepped, true, watch->finding))
        return false;
    watch->finding->stale_buffer = watch->finding->count ? watch->finding->buffer : NONE;
    return true;
}

static bool walk(Runner *runner, Watch *watch, Tracing *tracing) {
    g_autoptr(Stepper) stepper = stepper_new(runner, (StepHooks){watch_node, watch_step}, watch);
    if (!stepper || !begin_watch(stepper))
        return false;
    tracing->stepper = stepper;
    watchdog_begin("the run of one node at a time");
    const bool ok = stepper_walk(stepper);
    watchdog_end();
    tracing->stepper = NULL;
    if (!ok || stepper->has_stopped)
        return ok;
    const bool is_stuck = stepper->stuck.id.node != NONE;
    watch->finding->moment = is_stuck ? stepper->stuck : watch->writer;
    watch->finding->kind = is_stuck ? FINDING_STUCK : watch->writer.id.node == NONE ? FINDING_NO_NODE : FINDING_NODE;
    return true;
}

static bool run_as_graph(Runner *runner, Tracing *tracing) {
    runner->is_stepped = false;
    tracing->is_running_graph = true;
    bool ok = warm_up_calls(runner->buffers, runner->stage) && runner_load(runner, runner->stage, runner->buffers) &&
              runner_instantiate(runner);
    const double start = monotonic_us();
    for (uint32_t i = 0; ok && i < GRAPH_RUNS && monotonic_us() - start < GRAPH_RUNS_US; i++)
        ok = runner_run_again(runner);
    if (!ok && error_is_fault(runner->device->failure))
        tracing->finding->kind = FINDING_ONLY_AS_GRAPH;
    return ok;
}

bool trace_symptom(Runner *runner, const Symptom *symptom, Tracing *tracing) {
    g_autoptr(NanSearch) nans = symptom->kind == SYMPTOM_NAN ? nan_search_new(runner->device, symptom->dtype) : NULL;
    Watch watch = {symptom, tracing->finding, nans, NO_MOMENT};
    if ((symptom->kind == SYMPTOM_NAN && !nans) || !walk(runner, &watch, tracing))
        return false;
    if (symptom_ends_run(symptom->kind) && tracing->finding->kind == FINDING_NO_NODE)
        return run_as_graph(runner, tracing);
    if (symptom->kind != SYMPTOM_WRONG || tracing->finding->kind == FINDING_STUCK)
        return true;
    tracing->finding->value = dtype_load(symptom->dtype, &watch.bits);
    watch.is_probing = true;
    return runner_load(runner, runner->stage, runner->buffers) && walk(runner, &watch, tracing);
}

// What has taken more than half of the time is to blame: the node, or else the innermost loop.
void trace_note_hang(const Tracing *tracing, double limit_us) {
    const Stepper *stepper = tracing->stepper;
    Finding *finding = tracing->finding;
    const double latest_start = monotonic_us() - limit_us / 2;
    if (tracing->is_running_graph)
        finding->kind = FINDING_ONLY_AS_GRAPH;
    if (!stepper)
        return;
    finding->moment = stepper->now;
    if (stepper->node_start_us && stepper->node_start_us < latest_start)
        finding->kind = FINDING_NODE;
    for (uint32_t d = stepper->now.depth; d-- > 0 && finding->kind == FINDING_NONE;) {
        if (stepper->loops[d].start_us >= latest_start)
            continue;
        finding->kind = FINDING_LOOP;
        finding->moment.id.node = stepper->loops[d].node;
        finding->moment.depth = d;
    }
}
