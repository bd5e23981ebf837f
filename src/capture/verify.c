// Replays a captured graph in other processes, to learn whether its `expect` holds and where the graph is not
// deterministic.
#include "conversion.h"

#include "base/clock.h"
#include "base/terminal.h"

#include <string.h>

// Suppose that a graph gives other bytes in one run of N. The chance that R runs all miss that and the next one meets
// it is at most 1 / (e * R), whatever N is.
enum { MOST_RUNS = 1000, LEAST_RUNS = 4, ROUNDS = 3 };
static const double SURVEY_US = 1.5e6;

typedef struct {
    Conversion *conversion;
    TrialRunner *trials;
    GArray *ranges;        // TrialRange: the changes, with those that are near each other joined
    GArray *first_changes; // uint32_t: the index of each range's first change, and then the number of changes
    uint32_t runs;
} Verifier;

// The program may have chosen its GPU in ways that a replay does not repeat.
static char **environment_for(const Record *record) {
    g_autofree char *name = device_visible_name(&record->uuid);
    return g_environ_setenv(g_get_environ(), "CUDA_VISIBLE_DEVICES", name, true);
}

// Writes the file with its checks as they now stand, and runs it.
static TrialOutcome replay_file(Conversion *conversion, TrialRunner *trials) {
    g_autoptr(GError) error = NULL;
    g_autofree char *text = NULL;
    size_t size = 0;
    if (!folder_write_graph(conversion, "", &error) ||
        !g_file_get_contents(folder_path(conversion, GRAPH_FILE), &text, &size, &error)) {
        TrialOutcome outcome = {TRIAL_REFUSED};
        g_strlcpy(outcome.reason, error->message, sizeof outcome.reason);
        return outcome;
    }
    g_autoptr(GBytes) bytes = g_bytes_new_static(text, size);
    return trial_run(trials, TRIAL_REFERENCE, bytes);
}

static ChangedRange *change_at(const Conversion *conversion, uint32_t index) {
    return &g_array_index(conversion->changes, ChangedRange, index);
}

static void list_ranges(const Verifier *verifier) {
    const Conversion *conversion = verifier->conversion;
    for (uint32_t i = 0; i < conversion->changes->len; i++) {
        ChangedRange *change = change_at(conversion, i);
        change->spread = spread_new(change->offset, change->size, change->area->row_bytes);
        if (!change->joins_previous) {
            TrialRange range = {.offset = change->offset};
            g_strlcpy(range.buffer, change->area->name, sizeof range.buffer);
            g_array_append_val(verifier->ranges, range);
            g_array_append_val(verifier->first_changes, i);
        }
        TrialRange *last = &g_array_index(verifier->ranges, TrialRange, verifier->ranges->len - 1);
        last->size = change->offset + change->size - last->offset;
    }
    g_array_append_val(verifier->first_changes, conversion->changes->len);
}

static uint8_t *recorded_bytes(const Conversion *conversion, const ChangedRange *change) {
    return recording_after(conversion->recording, change->area->region,
                           area_region_offset(change->area) + change->offset, change->size);
}

static void take_range(void *context, uint32_t range, const uint8_t *bytes) {
    const Verifier *verifier = context;
    const uint32_t *firsts = (const uint32_t *)verifier->first_changes->data;
    for (uint32_t i = firsts[range]; i < firsts[range + 1]; i++) {
        const ChangedRange *change = change_at(verifier->conversion, i);
        g_autofree uint8_t *recorded = recorded_bytes(verifier->conversion, change);
        spread_add(change->spread, recorded,
                   bytes + change->offset - g_array_index(verifier->ranges, TrialRange, range).offset, verifier->runs);
    }
}

// Repeats the replay for a while, and adds what the runs leave to each change's spread.
static TrialOutcome survey(Verifier *verifier) {
    const double start = monotonic_us();
    TrialOutcome outcome = {TRIAL_PASSED};
    for (uint32_t runs = 0; outcome.end == TRIAL_PASSED && runs < MOST_RUNS && verifier->ranges->len;) {
        const double left_us = SURVEY_US - (monotonic_us() - start);
        if (left_us <= 0 && runs >= LEAST_RUNS)
            break;
        progress_show("comparing replays", 1 - MAX(left_us, 0) / SURVEY_US);
        const Repetition repetition = {(const TrialRange *)verifier->ranges->data,
                                       verifier->ranges->len,
                                       MIN(MOST_RUNS - runs, MOST_RUNS / 16),
                                       left_us,
                                       take_range,
                                       verifier};
        outcome = trial_repeat(verifier->trials, TRIAL_REFERENCE, &repetition);
        runs += outcome.runs;
        verifier->runs += outcome.runs;
        verifier->conversion->run_us = (monotonic_us() - start) / MAX(runs, 1);
    }
    return outcome;
}

// The replays match the program; or they differ from it and agree with each other; or they differ from each other.
typedef enum { REPLAYS_EXACT, REPLAYS_STEADY, REPLAYS_VARY } Steadiness;

// Gives each change the checks that its spread allows, in place of any earlier ones.
static Steadiness judge(const Verifier *verifier) {
    Conversion *conversion = verifier->conversion;
    Steadiness steadiness = REPLAYS_EXACT;
    SpreadContext context = {verifier->runs};
    for (uint32_t i = 0; i < conversion->changes->len; i++) {
        const ChangedRange *change = change_at(conversion, i);
        if (!spread_differs(change->spread))
            continue;
        g_autofree uint8_t *recorded = recorded_bytes(conversion, change);
        steadiness = MAX(steadiness, spread_varies(change->spread) ? REPLAYS_VARY : REPLAYS_STEADY);
        context.graph_rounds |= spread_varies(change->spread) || spread_is_last_bits(change->spread, recorded);
    }
    for (uint32_t i = 0; i < conversion->changes->len; i++) {
        ChangedRange *change = change_at(conversion, i);
        g_autofree uint8_t *recorded = spread_differs(change->spread) ? recorded_bytes(conversion, change) : NULL;
        context.is_graph_memory = change->area->kind == REGION_GRAPH;
        g_array_set_size(change->checks, 0);
        spread_judge(change->spread, recorded, context, change->checks);
    }
    return steadiness;
}

// Adds up the bytes by ReplayMatch, and warns of those that are wrong.
static void count_bytes(Conversion *conversion, uint64_t bytes[static MATCH_WRONG + 1]) {
    for (uint32_t i = 0; i < conversion->changes->len; i++) {
        const ChangedRange *change = change_at(conversion, i);
        for (uint32_t k = 0; k < change->checks->len; k++) {
            const ReplayCheck *check = &g_array_index(change->checks, ReplayCheck, k);
            bytes[check->match] += check->size;
            if (check->match == MATCH_WRONG)
                note_warning(conversion,
                             area_text(conversion, change->area, change->offset + check->offset, check->size),
                             "replays agree with each other here, but not with the program");
        }
    }
}

static const char *conclude(Conversion *conversion, const TrialOutcome *outcome, Steadiness steadiness) {
    uint64_t bytes[MATCH_WRONG + 1] = {0};
    count_bytes(conversion, bytes);
    if (outcome->end != TRIAL_PASSED) {
        note_warning(conversion, NULL, arena_printf(conversion->arena, "the replay fails: %s", outcome->reason));
        return "the replay fails";
    }
    if (!bytes[MATCH_EXACT] && !bytes[MATCH_CLOSE]) {
        if (bytes[MATCH_LEFT_OUT])
            note_warning(conversion, NULL,
                         "all that the launch changed differs between replays, so a replay proves nothing");
        return "the replay runs, with nothing to check";
    }
    conversion->is_proven = true;
    if (!bytes[MATCH_CLOSE] && !bytes[MATCH_LEFT_OUT])
        return arena_printf(
            conversion->arena, "%sthe replay matches %s bit for bit",
            conversion->is_unchanged
                ? "the launch changed nothing, so there is nothing to check but that memory stays as it was: "
                : "",
            format_bytes(bytes[MATCH_EXACT]).text);
    return arena_printf(conversion->arena, "%sthe replay matches %s bit for bit and %s within a tolerance%s",
                        steadiness == REPLAYS_VARY ? "the graph is not deterministic: " : "",
                        format_bytes(bytes[MATCH_EXACT]).text, format_bytes(bytes[MATCH_CLOSE]).text,
                        bytes[MATCH_LEFT_OUT] ? arena_printf(conversion->arena, ", and %s is left out",
                                                             format_bytes(bytes[MATCH_LEFT_OUT]).text)
                                              : "");
}

// The first replay checks every byte. Many more then look for what varies, and a new process checks the file that
// allows for that.
static const char *verify_results(Conversion *conversion, TrialRunner *trials) {
    g_autoptr(GArray) ranges = g_array_new(false, false, sizeof(TrialRange));
    g_autoptr(GArray) first_changes = g_array_new(false, false, sizeof(uint32_t));
    Verifier verifier = {conversion, trials, ranges, first_changes};
    list_ranges(&verifier);
    Steadiness steadiness = REPLAYS_EXACT;
    TrialOutcome outcome = replay_file(conversion, trials);
    for (int round = 0; round < ROUNDS && outcome.has_run; round++) {
        const TrialOutcome surveyed = survey(&verifier);
        if (surveyed.end != TRIAL_PASSED)
            return conclude(conversion, &surveyed, steadiness);
        steadiness = judge(&verifier);
        if (steadiness == REPLAYS_EXACT && outcome.end == TRIAL_PASSED)
            break;
        trial_end_child(trials);
        outcome = replay_file(conversion, trials);
        if (outcome.end == TRIAL_PASSED || (round && steadiness != REPLAYS_VARY))
            break;
    }
    return conclude(conversion, &outcome, steadiness);
}

// Of a launch that faulted, all that can be checked is that a replay does too.
static const char *verify_fault(Conversion *conversion, TrialRunner *trials) {
    const TrialOutcome outcome = replay_file(conversion, trials);
    if (outcome.end == TRIAL_PASSED)
        return "the replay does not fault";
    if (outcome.end == TRIAL_FAULTED && strstr(outcome.reason, conversion->recording->record->error.text))
        return "the replay faults in the same way";
    return arena_printf(conversion->arena, "the replay fails in another way: %s", outcome.reason);
}

static void verify_update(Conversion *conversion, TrialRunner *trials) {
    if (!conversion->update || !trial_is_loaded(trials, TRIAL_REFERENCE))
        return;
    const TrialOutcome outcome = trial_update(trials, TRIAL_REFERENCE);
    if (outcome.end != TRIAL_PASSED)
        note_warning(conversion, NULL,
                     arena_printf(conversion->arena, "the saved update does not replay: %s", outcome.reason));
}

static const char *loss_remark(const Conversion *conversion) {
    for (uint32_t i = 0; conversion->is_proven && i < conversion->notes->len; i++)
        if (((const Note *)conversion->notes->pdata[i])->kind == NOTE_LOSS)
            return ", but not all of the graph was kept, as its warnings say";
    return "";
}

const char *verify_replay(Conversion *conversion, uint64_t timeout_us) {
    const Record *record = conversion->recording->record;
    if (record->outcome != OUTCOME_ENDED && record->outcome != OUTCOME_FAULTED)
        return NOT_REPLAYED;
    g_auto(GStrv) environment = environment_for(record);
    const TrialOptions options = {folder_path(conversion, GRAPH_FILE), .timeout_us = (double)timeout_us,
                                  .environment = environment};
    g_autoptr(TrialRunner) trials = trial_runner_new(options);
    progress_show("replaying", 0);
    if (record->outcome == OUTCOME_FAULTED)
        return verify_fault(conversion, trials);
    const char *verdict = verify_results(conversion, trials);
    verify_update(conversion, trials);
    trial_end_child(trials);
    return arena_printf(conversion->arena, "%s%s%s", verdict, loss_remark(conversion), find_races(conversion, options));
}
