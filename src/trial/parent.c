// The parent's side of trials: starts the child when one is needed, sends it requests, and notices its end.
#include "child.h"

#include "base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

struct TrialRunner {
    TrialOptions options;
    pid_t child; // 0 for none
    FILE *replies;
    bool is_loaded[TRIAL_SLOTS];
};

// Returns 0 or an errno.
static int start_child(TrialRunner *runner) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return errno;
    // Unlike the ends, this copy is inherited.
    const int inherited = dup(ends[1]);
    g_autofree char *number = g_strdup_printf("%d", inherited);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    // What kernels print, and the driver's lines for their failed assertions, would come again for each trial.
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    const int error = posix_spawn(&runner->child, "/proc/self/exe", &actions, NULL,
                                  (char *[]){"cugraphrun", TRIAL_CHILD_OPTION, number,
                                             runner->options.observes ? TRIAL_OBSERVE_WORD : NULL, NULL},
                                  runner->options.environment ? runner->options.environment : environ);
    posix_spawn_file_actions_destroy(&actions);
    close(inherited);
    close(ends[1]);
    runner->replies = fdopen(ends[0], "r");
    if (error) {
        runner->child = 0;
        fclose(runner->replies);
    }
    return error;
}

// The child ends when its socket does.
int trial_end_child(TrialRunner *runner) {
    int status = 0;
    if (runner->child) {
        fclose(runner->replies);
        waitpid(runner->child, &status, 0);
    }
    *runner = (TrialRunner){runner->options};
    return status;
}

TrialOptions trial_options(const Workload *workload, int device) {
    const LoadOptions *load = workload->options;
    TrialOptions options = {load->path, device, load->timeout_us, .sampling.batch = 1};
    g_strlcpy(options.arch, load->arch ? load->arch : "", sizeof options.arch);
    return options;
}

TrialRunner *trial_runner_new(TrialOptions options) {
    TrialRunner *runner = g_new0(TrialRunner, 1);
    runner->options = options;
    start_child(runner);
    return runner;
}

void trial_runner_free(TrialRunner *runner) {
    trial_end_child(runner);
    g_free(runner);
}

void trial_set_path(TrialRunner *runner, const char *path) {
    runner->options.path = path;
}

bool trial_is_loaded(const TrialRunner *runner, uint32_t slot) {
    return runner->is_loaded[slot];
}

bool trial_read(const TrialRunner *runner, void *bytes, size_t size) {
    return !size || fread(bytes, size, 1, runner->replies) == 1;
}

TrialOutcome trial_ask(TrialRunner *runner, TrialRequest request, const char *payload) {
    TrialOutcome outcome;
    request.options = runner->options;
    g_strlcpy(request.path, runner->options.path, sizeof request.path);
    const int error = runner->child ? 0 : start_child(runner);
    if (!error && write_all(fileno(runner->replies), (const char *)&request, sizeof request) == 0 &&
        write_all(fileno(runner->replies), payload, request.payload_bytes) == 0 &&
        fread(&outcome, sizeof outcome, 1, runner->replies) == 1) {
        runner->is_loaded[request.slot] = outcome.end == TRIAL_PASSED;
        if (outcome.end >= TRIAL_FAULTED)
            trial_end_child(runner);
        return outcome;
    }
    const int status = trial_end_child(runner);
    outcome = (TrialOutcome){TRIAL_FAULTED,          .instantiate_us = NAN, .mishap.id.node = NONE,
                             .refused_update = NONE, .code = DIAG_CUDA,     .status = STATUS_FAILED};
    if (error || WIFSIGNALED(status))
        g_snprintf(outcome.reason, sizeof outcome.reason, "its process %s: %s", error ? "did not start" : "was ended",
                   error ? g_strerror(error) : g_strsignal(WTERMSIG(status)));
    else
        g_snprintf(outcome.reason, sizeof outcome.reason, "its process exited with status %d", WEXITSTATUS(status));
    return outcome;
}

TrialOutcome trial_run(TrialRunner *runner, uint32_t slot, GBytes *graph) {
    return trial_ask(runner, (TrialRequest){REQUEST_RUN, slot, .payload_bytes = g_bytes_get_size(graph)},
                     g_bytes_get_data(graph, NULL));
}

TrialOutcome trial_time(TrialRunner *runner, uint32_t slot, uint32_t before, TimingLimits limits) {
    return trial_ask(runner, (TrialRequest){REQUEST_TIME, slot, before, limits}, NULL);
}

TrialOutcome trial_repeat(TrialRunner *runner, uint32_t slot, const Repetition *repetition) {
    const TrialRequest request = {REQUEST_REPEAT, slot, .limits = {repetition->most_us},
                                  .most_runs = repetition->most_runs,
                                  .payload_bytes = repetition->range_count * sizeof(TrialRange)};
    const TrialOutcome outcome = trial_ask(runner, request, (const char *)repetition->ranges);
    for (uint32_t i = 0; outcome.has_new_bytes && i < repetition->range_count; i++) {
        g_autofree uint8_t *bytes = g_malloc(repetition->ranges[i].size);
        if (!trial_read(runner, bytes, repetition->ranges[i].size)) {
            trial_end_child(runner);
            return (TrialOutcome){TRIAL_FAULTED, "its process ended while it sent its results"};
        }
        repetition->take(repetition->context, i, bytes);
    }
    return outcome;
}

TrialOutcome trial_trace(TrialRunner *runner, GBytes *graph, const Symptom *symptom) {
    return trial_ask(runner,
                     (TrialRequest){REQUEST_TRACE, .symptom = *symptom, .payload_bytes = g_bytes_get_size(graph)},
                     g_bytes_get_data(graph, NULL));
}

TrialOutcome trial_dump(TrialRunner *runner, GBytes *graph, StopKind stop, const Moment *moment, const char *prefix) {
    TrialRequest request = {REQUEST_DUMP, .stop = stop, .moment = *moment, .payload_bytes = g_bytes_get_size(graph)};
    g_strlcpy(request.prefix, prefix, sizeof request.prefix);
    return trial_ask(runner, request, g_bytes_get_data(graph, NULL));
}

TrialOutcome trial_update(TrialRunner *runner, uint32_t slot) {
    return trial_ask(runner, (TrialRequest){REQUEST_UPDATE, slot}, NULL);
}
