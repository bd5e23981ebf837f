// One node with the data that it finds as `init`. Its `expect` is the data that it leaves, for --node, or that it
// leaves no NaN, for --find-nan.
#include "reducer.h"

#include "base/clock.h"
#include "base/output.h"
#include "capture/spread.h"
#include "debug/debug.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

// Outputs that are nearer to each other than this are checked as one.
enum { GAP_BYTES = 64 << 10, SURVEY_RUNS = 200 };
static const double SURVEY_US = 0.5e6;

// A range that the node writes, or a whole buffer if that has several dimensions.
typedef struct {
    const Buffer *buffer;
    ByteRange range;
    uint8_t *expected;
    Spread *spread;
} NodeOutput;

typedef struct {
    GArray *outputs;
    uint32_t runs;
} Survey;

static void output_clear(gpointer data) {
    const NodeOutput *output = data;
    g_free(output->expected);
    spread_free(output->spread);
}

static NodeOutput *output_at(const GArray *outputs, uint32_t index) {
    return &g_array_index(outputs, NodeOutput, index);
}

// Without a dump, a buffer holds its `init`. Graph memory has none, and a variable may start as its module loads it.
static bool has_unknown_data(const Reducer *reducer, const Cut *cut, const Buffer *buffer) {
    return !cut->dumps->pdata[buffer_slot(reducer, buffer)] &&
           (plan_find_buffer(cut_base(cut), buffer->name) == NONE ||
            (buffer->symbol != NONE && buffer->init.kind == CONTENTS_NONE));
}

// Without an observation, only the writes that change something can be found. One may put the `init` back.
static bool add_changes(const Reducer *reducer, const Cut *after, const Buffer *buffer, ByteSet *writes) {
    const uint32_t slot = buffer_slot(reducer, buffer);
    if (!after->dumps->pdata[slot] && !reducer->best.dumps->pdata[slot])
        return true;
    GBytes *before = buffer_data(reducer, &reducer->best, buffer);
    GBytes *left = before ? buffer_data(reducer, after, buffer) : NULL;
    if (!left)
        return false;
    const uint8_t *old = g_bytes_get_data(before, NULL);
    const uint8_t *new = g_bytes_get_data(left, NULL);
    const int64_t size = (int64_t)buffer_bytes(buffer);
    for (int64_t at = 0, end; at < size; at = end) {
        end = MIN(at + 64, size);
        if (memcmp(old + at, new + at, (size_t)(end - at)) != 0)
            g_array_append_val(writes, ((ByteRange){slot, at, end}));
    }
    return true;
}

static void list_outputs(const Reducer *reducer, const Buffer *buffer, const ByteSet *writes, GArray *outputs) {
    const uint32_t slot = buffer_slot(reducer, buffer);
    const int64_t size = (int64_t)buffer_bytes(buffer);
    for (uint32_t i = 0; i < writes->len; i++) {
        ByteRange range = *byte_range_at(writes, i);
        if (range.buffer != slot)
            continue;
        range.first = buffer->shape.rank > 1 ? 0 : range.first / 8 * 8;
        range.end = buffer->shape.rank > 1 ? size : MIN((range.end + 7) / 8 * 8, size);
        NodeOutput *last = outputs->len ? output_at(outputs, outputs->len - 1) : NULL;
        if (last && last->buffer == buffer && range.first < last->range.end + GAP_BYTES)
            last->range.end = range.end;
        else
            g_array_append_val(outputs, ((NodeOutput){buffer, range}));
    }
}

static void copy_ranges(const NodeOutput *output, const ByteSet *set, GBytes *from) {
    g_autoptr(ByteSet) own = g_array_append_val(byte_set_new(), output->range);
    g_autoptr(ByteSet) parts = byte_set_common(own, set);
    for (const ByteRange *part = byte_range_at(parts, 0); part < byte_range_at(parts, parts->len); part++)
        memcpy(output->expected + part->first - output->range.first,
               (const uint8_t *)g_bytes_get_data(from, NULL) + part->first, (size_t)(part->end - part->first));
}

// What the new file starts with, and over that what the node writes in the original.
static bool make_expected(const Reducer *reducer, const Cut *after, const ByteSet *writes, NodeOutput *output) {
    const Buffer *buffer = output->buffer;
    const uint64_t size = (uint64_t)(output->range.end - output->range.first);
    const Cut *best = &reducer->best;
    const bool is_file = buffer->init.kind == CONTENTS_FILE || best->dumps->pdata[output->range.buffer];
    g_autoptr(ByteSet) kept = buffer_kept_bytes(reducer, best, buffer);
    if (!is_file && (kept->len || !buffer_has_data(reducer, best, buffer)))
        g_array_append_val(g_array_set_size(kept, 0), output->range);
    GBytes *old = buffer_data(reducer, has_unknown_data(reducer, best, buffer) ? after : best, buffer);
    GBytes *new = old ? buffer_data(reducer, after, buffer) : NULL;
    if (!new)
        return false;
    output->expected = g_malloc0(size);
    output->spread = spread_new((uint64_t)output->range.first, size, buffer->shape.rank > 1);
    copy_ranges(output, kept, old);
    copy_ranges(output, writes, new);
    return true;
}

static void take_output(void *context, uint32_t index, const uint8_t *bytes) {
    const Survey *survey = context;
    spread_add(output_at(survey->outputs, index)->spread, output_at(survey->outputs, index)->expected, bytes,
               survey->runs);
}

// Runs the node alone again and again, to learn whether its results vary.
static TrialOutcome survey_outputs(Reducer *reducer, Survey *survey) {
    g_autoptr(GBytes) text = cut_text(reducer, &reducer->best, NULL, temporary_path(reducer->folder), NULL);
    g_autofree TrialRange *ranges = g_new0(TrialRange, survey->outputs->len + 1);
    for (uint32_t i = 0; i < survey->outputs->len; i++) {
        const NodeOutput *output = output_at(survey->outputs, i);
        ranges[i] = (TrialRange){.offset = (uint64_t)output->range.first,
                                 .size = (uint64_t)(output->range.end - output->range.first)};
        g_strlcpy(ranges[i].buffer, flat_buffer_name(reducer, output->buffer), sizeof ranges->buffer);
    }
    g_autoptr(TrialRunner) trials = fresh_trials(reducer);
    TrialOutcome outcome =
        text ? trial_run(trials, TRIAL_REFERENCE, text) : (TrialOutcome){TRIAL_REFUSED, "it cannot be written"};
    const double start = monotonic_us();
    while (outcome.end == TRIAL_PASSED && survey->outputs->len && survey->runs < SURVEY_RUNS &&
           (survey->runs < 4 || monotonic_us() - start < SURVEY_US)) {
        outcome = trial_repeat(
            trials, TRIAL_REFERENCE,
            &(Repetition){ranges, survey->outputs->len, SURVEY_RUNS / 8, SURVEY_US / 8, take_output, survey});
        survey->runs += outcome.runs;
    }
    return outcome;
}

static bool add_expectation(const Reducer *reducer, const NodeOutput *output, const ReplayCheck *check) {
    const Buffer *buffer = output->buffer;
    const uint64_t unit = dtype_size(buffer->dtype);
    const uint64_t first = (uint64_t)output->range.first + check->offset;
    const DataFile file = {
        arena_printf(reducer->arena, "%s.expect_%" PRIu64 ".bin", flat_buffer_name(reducer, buffer), first),
        .bytes = check->size};
    const Expectation expectation = {
        file.path,
        .view = {(uint32_t)output->range.buffer, 0, first / unit, (first + check->size) / unit},
        .has_dtype = check->match == MATCH_CLOSE && check->dtype != buffer->dtype,
        .dtype = check->dtype,
        .equals = {CONTENTS_FILE, .file = ARENA_COPY(reducer->arena, &file)},
        .rtol = check->rtol,
        .atol = check->atol,
        .ulp = check->ulp};
    g_array_append_val(reducer->own_expectations, expectation);
    g_autofree char *path = temporary_file_path(reducer->folder, file.path);
    return output_write(path, output->expected + check->offset, check->size, NOWHERE, reducer->diags);
}

static bool add_expectations(const Reducer *reducer, const Survey *survey, const char *node) {
    SpreadContext context = {survey->runs};
    for (uint32_t i = 0; i < survey->outputs->len; i++)
        context.graph_rounds |= spread_varies(output_at(survey->outputs, i)->spread);
    g_autoptr(GArray) checks = g_array_new(false, false, sizeof(ReplayCheck));
    bool ok = true;
    for (uint32_t i = 0; i < survey->outputs->len && ok; i++) {
        const NodeOutput *output = output_at(survey->outputs, i);
        const uint32_t unit = dtype_size(output->buffer->dtype);
        spread_judge(output->spread, output->expected, context, g_array_set_size(checks, 0));
        for (const ReplayCheck *check = (const ReplayCheck *)checks->data;
             check < (const ReplayCheck *)checks->data + checks->len && ok; check++) {
            if (check->match == MATCH_WRONG)
                diag_help(
                    diag_error(reducer->diags, DIAG_EXPECT, NOWHERE,
                               "by itself, %s leaves other bytes in '%s' than it does in the graph", node,
                               output->buffer->name),
                    "it may depend on a variable that earlier nodes change; declare that as a buffer with 'symbol'");
            else if (check->match == MATCH_LEFT_OUT || check->offset % unit || check->size % unit)
                diag_warning(reducer->diags, DIAG_IGNORED, NOWHERE,
                             "%s of what %s writes to '%s' differs from run to run, and is not checked",
                             format_bytes(check->size).text, node, output->buffer->name);
            else
                add_expectation(reducer, output, check);
            ok = !diag_error_count(reducer->diags);
        }
    }
    if (ok && !reducer->own_expectations->len)
        diag_warning(reducer->diags, DIAG_IGNORED, NOWHERE, "%s leaves nothing to check, so the file has no 'expect'",
                     node);
    return ok;
}

// False if the node could not be observed.
static bool keep_only_inputs(Reducer *reducer, const ByteSet *pointers, ByteSet *writes) {
    g_autoptr(ByteSet) reads = byte_set_new();
    const char *problem = cut_observe(reducer, &reducer->best, reads, writes);
    if (problem) {
        diag_warning(reducer->diags, DIAG_IGNORED, NOWHERE,
                     "the node could not be observed, so its buffers keep all their data%s: %s",
                     reducer->options->node ? ", and only what it changes is checked" : "", problem);
        return false;
    }
    byte_set_join(reads, pointers);
    reducer->best.kept = g_steal_pointer(&reads);
    return true;
}

static bool find_outputs(Reducer *reducer, const Cut *after, const Plan *plan, const ByteSet *pointers,
                         GArray *outputs) {
    g_autoptr(ByteSet) writes = byte_set_new();
    const bool is_observed = keep_only_inputs(reducer, pointers, writes);
    for (uint32_t i = 0; i < plan_declared_buffers(plan); i++) {
        if (plan_buffer(plan, i)->alias || has_unknown_data(reducer, after, plan_buffer(plan, i)))
            continue;
        if (!is_observed && !add_changes(reducer, after, plan_buffer(plan, i), writes))
            return false;
        list_outputs(reducer, plan_buffer(plan, i), byte_set_tidy(writes), outputs);
    }
    for (uint32_t i = 0; i < outputs->len; i++)
        if (!make_expected(reducer, after, writes, output_at(outputs, i)))
            return false;
    return true;
}

static void isolate(Reducer *reducer, const Moment *moment) {
    Cut *best = &reducer->best;
    best->launch = moment->launch;
    best->expectations = EXPECT_NONE;
    best->drops_modules = true;
    cut_isolate(reducer, best, moment->id.node);
}

bool extract_node(Reducer *reducer) {
    Cut *best = &reducer->best;
    Moment moment;
    if (!moment_read(best->stage, "--node", reducer->options->node, &moment, reducer->diags) ||
        (!reducer->gpu && !device_find(reducer->options->device, reducer->diags)))
        return false;
    isolate(reducer, &moment);
    g_autofree char *node = moment_text(cut_base(best), &moment);
    g_auto(Cut) after = cut_copy(reducer, best);
    const char *problem = cut_take_data(reducer, best, STOP_BEFORE, &moment);
    problem = problem ? problem : cut_take_data(reducer, &after, STOP_AFTER, &moment);
    g_autoptr(ByteSet) pointers = drop_unreachable(reducer, best);
    g_autoptr(Plan) plan = cut_plan(reducer, best);
    g_autoptr(GArray) outputs = g_array_new(false, false, sizeof(NodeOutput));
    g_array_set_clear_func(outputs, output_clear);
    Survey survey = {outputs};
    if (!problem && !find_outputs(reducer, &after, plan, pointers, outputs))
        return false;
    const TrialOutcome outcome = problem ? (TrialOutcome){TRIAL_PASSED} : survey_outputs(reducer, &survey);
    if (problem || outcome.end != TRIAL_PASSED) {
        diag_error(reducer->diags, DIAG_CUDA, NOWHERE, "%s cannot be cut out: %s", node,
                   problem ? problem : outcome.reason);
        return false;
    }
    reducer->description = arena_strdup(reducer->arena, node);
    return add_expectations(reducer, &survey, node);
}

// Every number is at least -inf, and a NaN is not.
static void expect_no_nan(const Reducer *reducer, const Buffer *buffer, const Finding *nan) {
    const uint32_t unit = dtype_size(buffer->dtype);
    const Expr lowest = {EXPR_NUMBER, .number = number_real(-INFINITY)};
    const Expectation expectation = {
        buffer->name,
        .view = {buffer_slot(reducer, buffer), 0, nan->offset / unit, (nan->offset + dtype_size(nan->dtype)) / unit},
        .has_dtype = nan->dtype != buffer->dtype, .dtype = nan->dtype, .min = ARENA_COPY(reducer->arena, &lowest)};
    g_array_append_val(reducer->own_expectations, expectation);
}

// No search follows. It would put zeros in place of inputs, and zeros make NaNs of their own, as in 0 / 0.
bool extract_nan(Reducer *reducer) {
    Finding nan;
    if (!reducer->gpu && !device_find(reducer->options->device, reducer->diags))
        return false;
    Cut *best = &reducer->best;
    g_autoptr(TrialRunner) trials = fresh_trials(reducer);
    if (!search_for_nan(trials, best->stage, reducer->options->untyped, "", &nan, reducer->diags))
        return false;
    reducer->trial_count++;
    if (nan.kind != FINDING_NODE) {
        diag_error(reducer->diags, DIAG_BAD_VALUE, NOWHERE, "no node writes a NaN%s",
                   best->update_count ? " before the first update" : "");
        return false;
    }
    const Plan *plan = stage_plan(best->stage, nan.moment.id.plan);
    g_autofree char *node = moment_text(plan, &nan.moment);
    isolate(reducer, &nan.moment);
    const char *problem = cut_take_data(reducer, best, STOP_BEFORE, &nan.moment);
    expect_no_nan(reducer, plan_buffer(plan, nan.buffer), &nan);
    g_autoptr(ByteSet) pointers = drop_unreachable(reducer, best);
    g_autoptr(ByteSet) writes = byte_set_new();
    if (!problem)
        keep_only_inputs(reducer, pointers, writes);
    if (problem || !find_failed_check(reducer)) {
        diag_error(reducer->diags, DIAG_CUDA, NOWHERE, "%s cannot be cut out: %s", node,
                   problem ? problem : "by itself it does not write the NaN");
        return false;
    }
    reducer->description = arena_printf(reducer->arena, "%s writes a NaN", node);
    return true;
}
