// Reads `spans`, `work`, `expect` and `save`, and the views of --show and --save.
#include "resolver.h"

#include "data/data.h"

#include <math.h>

enum { EQUALS, PATH, RTOL, ATOL, ULP, LEAST, MOST, DTYPE, KEY_COUNT };
enum { ABILITIES = READ_INDEX | READ_CONTENTS | READ_INITIAL };
enum { MOST_EVENTS_REPORTED = 10 };

const Key EXPECT_KEYS[] = {
    [EQUALS] = {"equals", "An expression in i, or a list.", FORM_ANY},
    [PATH] = {"file", "A .npy file, or raw bytes, in place of equals.", FORM_SCALAR},
    [RTOL] = {"rtol", "The tolerance is atol + rtol * |expected|.", FORM_SCALAR},
    [ATOL] = {"atol", "The tolerance is atol + rtol * |expected|.", FORM_SCALAR},
    [ULP] = {"ulp", "How many values of the dtype it may lie from the expected one.", FORM_SCALAR},
    [LEAST] = {"min", "No element is below this.", FORM_SCALAR},
    [MOST] = {"max", "No element is above this.", FORM_SCALAR},
    [DTYPE] = VIEW_DTYPE_KEY,
    {0},
};

static void report_unrecorded(Reader *reader, const Event *event, Place place) {
    Suggestion suggestion = {.wanted = event->name};
    for (uint32_t i = 0; i < reader->plan->events->len; i++)
        if (plan_event(reader->plan, i)->is_recorded)
            suggestion_offer(&suggestion, plan_event(reader->plan, i)->name);
    if (!reader->plan->is_partial)
        diag_suggest(diag_error(reader->diags, DIAG_UNKNOWN_NAME, place, "no node records the event '%s'", event->name),
                     &suggestion);
}

static void read_span(Resolver *resolver, const Pair *pair) {
    Reader *reader = &resolver->reader;
    if (pair->value.kind != VALUE_LIST || pair->value.count != 2) {
        diag_error(reader->diags, DIAG_BAD_VALUE, pair->value.place, "a span is a list of two events: [from, to]");
        return;
    }
    uint32_t events[2];
    for (uint32_t end = 0; end < 2; end++) {
        if (!read_event(reader, &pair->value.items[end], &events[end]))
            return;
        if (plan_event(reader->plan, events[end])->is_recorded)
            continue;
        // An update that removes an event drops its spans too, with no error.
        if (resolver->purpose == PURPOSE_FILE)
            report_unrecorded(reader, plan_event(reader->plan, events[end]), pair->value.items[end].place);
        return;
    }
    plan_event(reader->plan, events[0])->is_timed = plan_event(reader->plan, events[1])->is_timed = true;
    const Span span = {pair->key.text, events[0], events[1], pair->key.place};
    g_array_append_val(reader->plan->spans, span);
}

void resolve_spans(Resolver *resolver, const Value *spans) {
    Reader *reader = &resolver->reader;
    for (uint32_t i = 0, reported = 0; i < reader->plan->events->len && reported < MOST_EVENTS_REPORTED; i++) {
        const Event *event = plan_event(reader->plan, i);
        if (!event->is_recorded)
            report_unrecorded(reader, event, event->place);
        reported += !event->is_recorded;
    }
    g_autofree const Pair **pairs = sorted_pairs(spans);
    for (uint32_t i = 0; pairs[i]; i++)
        if (read_name(reader, &pairs[i]->key, "span"))
            read_span(resolver, pairs[i]);
}

static bool read_tolerance(Reader *reader, const Value *scalar, const char *what, double *tolerance) {
    if (!read_real(reader, scalar, tolerance))
        return false;
    if (!scalar || *tolerance >= 0)
        return true;
    diag_error(reader->diags, DIAG_BAD_VALUE, scalar->place, "'%s' must be 0 or more", what);
    return false;
}

static bool read_expectation_keys(Reader *reader, const Pair *pair, const Value **found, Expectation *expectation) {
    if (!keys_read(&pair->value, &(KeyQuery){"an expectation", pair->key.place, EXPECT_KEYS, found}, reader->diags))
        return false;
    const bool has_value = found[EQUALS] || found[PATH];
    if (found[EQUALS] && found[PATH]) {
        diag_error(reader->diags, DIAG_BAD_VALUE, found[PATH]->place, "'equals' and 'file' exclude each other");
        return false;
    }
    if (!has_value && (found[RTOL] || found[ATOL] || found[ULP] || !(found[LEAST] || found[MOST]))) {
        diag_error(reader->diags, DIAG_MISSING_KEY, pair->key.place,
                   "an expectation needs 'equals' or 'file', or else 'min' or 'max' alone");
        return false;
    }
    bool ok = read_tolerance(reader, found[RTOL], "rtol", &expectation->rtol);
    ok &= read_tolerance(reader, found[ATOL], "atol", &expectation->atol);
    ok &= read_unsigned(reader, found[ULP], "ulp", &expectation->ulp);
    ok &= !found[LEAST] || (expectation->min = read_formula(reader, found[LEAST], ABILITIES));
    ok &= !found[MOST] || (expectation->max = read_formula(reader, found[MOST], ABILITIES));
    return ok;
}

static bool read_expectation(Reader *reader, const Pair *pair, Expectation *expectation) {
    const Value *found[KEY_COUNT] = {&pair->value};
    bool ok = read_view(reader, &pair->key, &expectation->view);
    if (pair->value.kind == VALUE_NULL) {
        diag_error(reader->diags, DIAG_BAD_VALUE, pair->key.place, "nothing is expected of '%s'", pair->key.text);
        return false;
    }
    if (pair->value.kind == VALUE_MAP)
        ok &= read_expectation_keys(reader, pair, found, expectation);
    Contents *equals = &expectation->equals;
    Shape given = {0};
    if (found[PATH]) {
        ok &= read_data_file(reader, found[PATH], equals);
    } else if (found[EQUALS] && found[EQUALS]->kind == VALUE_LIST) {
        ok &= read_list(reader, found[EQUALS], ABILITIES, equals, &given);
    } else if (found[EQUALS]) {
        *equals = (Contents){CONTENTS_FORMULA, found[EQUALS]->place,
                             .formula = read_formula(reader, found[EQUALS], ABILITIES)};
        ok &= equals->formula != NULL;
    }
    Box box;
    if (!ok || !read_view_dtype(reader, found[DTYPE], expectation->view, &expectation->dtype, &box))
        return false;
    const Buffer *buffer = plan_buffer(reader->plan, expectation->view.buffer);
    expectation->has_dtype = expectation->dtype != buffer->dtype;
    const Shape shape =
        expectation->has_dtype ? (Shape){1, {box_count(&box)}} : view_shape(expectation->view, &buffer->shape);
    if (!shape_count(&shape))
        diag_warning(reader->diags, DIAG_IGNORED, pair->key.place, "'%s' is empty, so nothing is checked",
                     pair->key.text);
    return check_contents(reader, equals, &given, expectation->dtype, &shape, pair->key.text) &&
           data_weigh(expectation, shape_count(&shape), NULL, reader->diags) > 0;
}

void resolve_work(Resolver *resolver, const Value *work) {
    Reader *reader = &resolver->reader;
    const Value *found[WORK_KIND_COUNT];
    if (!work || !keys_read(work, &(KeyQuery){"'work'", work->place, WORK_KEYS, found}, reader->diags))
        return;
    for (WorkKind kind = 0; kind < WORK_KIND_COUNT; kind++) {
        double *amount = &reader->plan->work[kind];
        if (read_real(reader, found[kind], amount) && !(*amount >= 0 && isfinite(*amount)))
            diag_error(reader->diags, DIAG_BAD_VALUE, found[kind]->place, "'%s' must be finite, and not negative",
                       WORK_KEYS[kind].name);
    }
}

void resolve_expectations(Resolver *resolver, const Value *expect) {
    for (uint32_t i = 0; i < pair_count(expect); i++) {
        const Pair *pair = &expect->pairs[i];
        Expectation expectation = {pair->key.text, pair->key.place};
        if (read_expectation(&resolver->reader, pair, &expectation))
            g_array_append_val(resolver->reader.plan->expectations, expectation);
    }
}

void resolve_peeks(Resolver *resolver) {
    Reader *reader = &resolver->reader;
    for (uint32_t i = 0; resolver->peeks && i < resolver->peeks->len; i++) {
        const Peek *peek = &g_array_index(resolver->peeks, Peek, i);
        Save own = {peek->view->place, .text = peek->view->text};
        if (read_view(reader, peek->view, &own.view) &&
            read_view_dtype(reader, peek->dtype, own.view, &own.dtype, &(Box){0}) &&
            read_text(reader, peek->path, &own.path))
            g_array_append_val(reader->plan->peeks, own);
    }
}

void resolve_saves(Resolver *resolver, const Value *save) {
    Reader *reader = &resolver->reader;
    for (uint32_t i = 0; i < pair_count(save); i++) {
        const Pair *pair = &save->pairs[i];
        Save own = {pair->value.place, .text = pair->key.text};
        const bool has_view =
            read_view(reader, &pair->key, &own.view) && read_view_dtype(reader, NULL, own.view, &own.dtype, &(Box){0});
        if (pair->value.kind == VALUE_NULL)
            diag_error(reader->diags, DIAG_BAD_VALUE, pair->key.place, "'%s' needs a path", pair->key.text);
        else if (read_path(reader, &pair->value, &own.path) && has_view)
            g_array_append_val(reader->plan->saves, own);
    }
}
