// Has each failure of a run traced to a node, and puts what was found into its diagnostic.
#include "debug/debug.h"

#include "base/terminal.h"
#include "trial/trial.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

// Each takes a run of its own, and one wrong node mostly fails many checks.
enum { MOST_TRACED = 3 };
// A failed check is not worth a long wait.
static const double LEAST_PATIENCE_US = 10e6;
static const double SLOWDOWN = 10;

typedef struct {
    const Symptom *symptom;
    const Finding *finding;
    Diagnostic *error;
    const Plan *plan; // of the finding's moment
    const Node *node; // or NULL
    const char *moment;
} Blame;

static void point_at_node(const Blame *blame) {
    diag_moment(blame->error, blame->plan, &blame->finding->moment)->place = node_place(blame->node);
}

static void note_node(const Blame *blame, const char *deed) {
    diag_note(diag_moment(blame->error, blame->plan, &blame->finding->moment), node_place(blame->node), "%s %s",
              blame->moment, deed);
}

// The remark goes before any help that the diagnostic has.
static void remark(const Blame *blame, const char *text) {
    diag_help(blame->error, "%s%s%s", text, blame->error->help ? "; " : "",
              blame->error->help ? blame->error->help : "");
}

static void blame_fault(const Blame *blame) {
    const char *cause = strstr(blame->error->message, "CUDA_ERROR_");
    point_at_node(blame);
    diag_reword(blame->error, "%s faulted: %s", blame->moment, cause ? cause : blame->error->message);
    diag_help(blame->error, "'cugraphrun reduce FILE -o DIR' cuts it out with its data, and 'compute-sanitizer "
                            "cugraphrun -n 0 FILE' shows the access");
}

static void blame_hang(const Blame *blame) {
    const Finding *finding = blame->finding;
    point_at_node(blame);
    if (finding->kind == FINDING_LOOP) {
        diag_reword(blame->error, "%s: the loop %s goes on", blame->error->message, blame->moment);
        blame->error->iteration = (int64_t)finding->moment.iterations[finding->moment.depth];
        diag_help(blame->error,
                  "run one node at a time, it had not ended by iteration %" PRId64
                  "; if it only needs longer, raise --timeout",
                  blame->error->iteration);
    } else if (finding->kind == FINDING_STUCK) {
        diag_reword(blame->error, "%s: %s waits for a value that no node writes", blame->error->message, blame->moment);
        diag_help(blame->error, "the node that writes the value must not come after the wait");
    } else {
        diag_reword(blame->error, "%s: %s does not end", blame->error->message, blame->moment);
        if (!plan_is_chain(blame->plan))
            remark(blame,
                   "that was found with one node at a time, where a kernel that waits for another one hangs too");
    }
}

static bool is_same_value(Number a, Number b) {
    return a.large == b.large || (a.kind == NUMBER_REAL && isnan(a.real) && isnan(b.real));
}

static void blame_wrong_element(const Blame *blame) {
    const Symptom *symptom = blame->symptom;
    if (!is_same_value(symptom->value, blame->finding->value)) {
        g_autofree char *text = g_strdup_printf(
            "with one node at a time, i = %" PRIu64
            " ends as %s, so it depends on how nodes overlap, or varies from run to run; --observe finds races",
            symptom->index, dtype_format(symptom->dtype, blame->finding->value).text);
        remark(blame, text);
    }
    g_autofree char *deed = g_strdup_printf(
        blame->node ? "is the last to write i = %" PRIu64 : "no node writes i = %" PRIu64, symptom->index);
    if (blame->node)
        note_node(blame, deed);
    else
        remark(blame, deed);
}

// The driver does not say which node it is in, and a trial cannot wait for a semaphore.
static void guess_at_wait(const Blame *blame) {
    const Node *suspect = NULL;
    for (uint32_t i = 0; i < blame->plan->nodes->len; i++) {
        if (plan_node(blame->plan, i)->type != NODE_SEMAPHORE_WAIT)
            continue;
        if (suspect)
            return;
        suspect = plan_node(blame->plan, i);
    }
    if (!suspect)
        return;
    g_autofree char *path = node_path(blame->plan, suspect);
    diag_reword(diag_node(blame->error, path), "%s; it is likely in '%s'", blame->error->message, path)->place =
        node_place(suspect);
}

static void explain(const Blame *blame, const TrialOutcome *outcome) {
    const SymptomKind symptom = blame->symptom->kind;
    const FindingKind kind = blame->finding->kind;
    g_autofree char *text = NULL;
    if (kind == FINDING_STUCK && (symptom != SYMPTOM_HANG || blame->node->type != NODE_BATCH_MEM_OP)) {
        text = g_strdup_printf("the node was not found, since %s cannot run by itself", blame->moment);
    } else if (kind == FINDING_NONE) {
        text = symptom == SYMPTOM_HANG && outcome->end == TRIAL_TIMED_OUT
                   ? g_strdup("no one node or loop takes most of that time")
                   : g_strdup_printf("the node was not found: %s", outcome->reason);
    } else if (kind == FINDING_ONLY_AS_GRAPH) {
        text = g_strdup(
            plan_is_chain(blame->plan)
                ? "it happens in the graph, and not with one node at a time"
                : "it happens only when nodes overlap, and not with one node at a time; --observe finds races");
        if (symptom == SYMPTOM_HANG)
            guess_at_wait(blame);
    } else if (symptom == SYMPTOM_WRONG) {
        blame_wrong_element(blame);
    } else if (kind == FINDING_NO_NODE) {
        text =
            g_strdup(symptom == SYMPTOM_OVERRUN ? "it did not happen again with one node at a time"
                                                : "it did not happen again, with one node at a time or in the graph");
    } else if (symptom == SYMPTOM_OVERRUN) {
        note_node(blame, "is the first to write there");
    } else {
        (symptom == SYMPTOM_FAULT ? blame_fault : blame_hang)(blame);
    }
    if (text)
        remark(blame, text);
}

void blame_symptoms(Workload *workload, const RunOptions *options) {
    const GArray *symptoms = workload->symptoms.list;
    TrialOptions trial = trial_options(workload, options->device);
    // A fault or a hang ends the run, so it is the last, and matters most.
    const bool has_ended = symptom_ends_run(g_array_index(symptoms, Symptom, symptoms->len - 1).kind);
    const double patience_us = fmax(LEAST_PATIENCE_US, SLOWDOWN * workload->result->setup_us[SETUP_FIRST_RUN]);
    if (!has_ended)
        trial.timeout_us = trial.timeout_us ? MIN(trial.timeout_us, patience_us) : patience_us;
    g_autoptr(TrialRunner) runner = trial_runner_new(trial);
    const uint32_t first = has_ended ? symptoms->len - 1 : 0;
    for (uint32_t i = first; i < MIN(symptoms->len, first + MOST_TRACED); i++) {
        const Symptom *symptom = &g_array_index(symptoms, Symptom, i);
        const Stage *stage = workload_find_stage(workload, symptom->plan);
        progress_show("finding the node", (double)(i - first) / MIN(symptoms->len - first, MOST_TRACED));
        g_autoptr(GBytes) flat = stage_alone_to_yaml(stage, NULL);
        if (!flat)
            continue;
        const TrialOutcome outcome = trial_trace(runner, flat, symptom);
        const Finding *finding = &outcome.finding;
        const bool has_node =
            finding->kind == FINDING_NODE || finding->kind == FINDING_LOOP || finding->kind == FINDING_STUCK;
        const Plan *plan = stage_plan(stage, has_node ? finding->moment.id.plan : 0);
        g_autofree char *moment = has_node ? moment_text(plan, &finding->moment) : NULL;
        explain(&(Blame){symptom, finding, symptom->diagnostic, plan,
                         has_node ? plan_node(plan, finding->moment.id.node) : NULL, moment},
                &outcome);
    }
    progress_clear();
}
