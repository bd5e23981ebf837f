// Has a workload observed in a child, and tries again without the node that ended it.
#include "child.h"

#include "base/clock.h"
#include "base/terminal.h"

// A patched kernel is at most some hundred times slower, and one that takes longer is waiting for another.
static const double SLOWDOWN = 300;
static const double LEAST_NODE_TIMEOUT_US = 3e6;

static Observation *read_observation(const TrialRunner *runner, const TrialOutcome *outcome) {
    g_autoptr(Observation) observation = observation_new();
    for (uint32_t i = 0; i < OBSERVATION_ARRAYS; i++) {
        GArray *array = g_array_set_size(observation_array(observation, i), outcome->observation_sizes[i]);
        if (!trial_read(runner, array->data, (size_t)array->len * g_array_get_element_size(array)))
            return NULL;
    }
    return g_steal_pointer(&observation);
}

static Observation *observe_flat(GBytes *flat, TrialOptions options, Diagnostics *diags) {
    TrialRequest request = {REQUEST_OBSERVE, TRIAL_REFERENCE, .payload_bytes = g_bytes_get_size(flat)};
    for (;;) {
        progress_show("observing", (double)request.mishap_count / MOST_MISHAPS);
        g_autoptr(TrialRunner) runner = trial_runner_new(options);
        const TrialOutcome outcome = trial_ask(runner, request, g_bytes_get_data(flat, NULL));
        Observation *observation = outcome.end == TRIAL_PASSED ? read_observation(runner, &outcome) : NULL;
        if (observation)
            return observation;
        if (outcome.mishap.id.node == NONE || request.mishap_count == MOST_MISHAPS) {
            diag_error(diags,
                       outcome.status == STATUS_UNAVAILABLE ? DIAG_NO_GPU
                       : outcome.status == STATUS_TIMEOUT   ? DIAG_TIMEOUT
                                                            : DIAG_CUDA,
                       NOWHERE, "the graph could not be observed: %s",
                       *outcome.reason ? outcome.reason : "its process ended");
            return NULL;
        }
        request.mishaps[request.mishap_count++] = outcome.mishap;
    }
}

// The flat file has its nodes and buffers in the order of the workload's own plans.
ObservedWorkload *trial_observe(const Workload *workload, int device, char **environment, double run_us,
                                Diagnostics *diags) {
    const double start = monotonic_us();
    const LoadOptions *load = workload->options;
    const double patience_us = run_us ? MAX(SLOWDOWN * run_us, LEAST_NODE_TIMEOUT_US) : load->timeout_us;
    TrialOptions options = trial_options(workload, device);
    options.environment = environment;
    options.node_timeout_us = load->timeout_us ? MIN(patience_us, load->timeout_us) : patience_us;
    options.observes = true;
    g_autoptr(GBytes) flat = stage_alone_to_yaml(workload->first, diags);
    Observation *observation = flat ? observe_flat(flat, options, diags) : NULL;
    progress_clear();
    if (!observation)
        return NULL;
    g_autoptr(GPtrArray) plans = g_ptr_array_new();
    for (uint32_t i = 0; i < stage_plan_count(workload->first); i++)
        g_ptr_array_add(plans, (gpointer)stage_plan(workload->first, i));
    const ObservedWorkload observed = {observation,
                                       observed_run_new(observation, (const Plan *const *)plans->pdata, plans->len),
                                       monotonic_us() - start};
    return g_memdup2(&observed, sizeof observed);
}

void observed_workload_free(ObservedWorkload *observed) {
    if (observed) {
        observed_run_free(observed->run);
        observation_free(observed->observation);
    }
    g_free(observed);
}
