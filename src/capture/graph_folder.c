// Writes the graph file and the data beside it.
#include "conversion.h"

#include "emit/emit.h"

#include "base/terminal.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <inttypes.h>
#include <unistd.h>

static const Expr ZERO = {EXPR_NUMBER};

static char *path_in(const Conversion *conversion, const char *name) {
    return arena_printf(conversion->arena, "%s/%s", conversion->directory, name);
}

// The whole folder is renamed into place, so one file need not be atomic.
static bool write_file(const Conversion *conversion, const char *name, const void *bytes, uint64_t size,
                       GError **error) {
    return g_file_set_contents_full(path_in(conversion, name), bytes, (gssize)size, G_FILE_SET_CONTENTS_NONE, 0666,
                                    error);
}

static bool take_file(const Conversion *conversion, const char *recorded, const char *name, GError **error) {
    if (g_rename(arena_printf(conversion->arena, "%s/%s", conversion->recording->directory, recorded),
                 path_in(conversion, name)) == 0)
        return true;
    g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(errno), "cannot write %s: %s", name, g_strerror(errno));
    return false;
}

static const char *init_file(const Conversion *conversion, const Area *area) {
    return arena_printf(conversion->arena, "%s.bin", area->name);
}

static Contents file_contents(const Conversion *conversion, const char *name, uint64_t bytes) {
    const DataFile file = {path_in(conversion, name), .bytes = bytes};
    return (Contents){CONTENTS_FILE, .file = ARENA_COPY(conversion->arena, &file)};
}

static bool starts_as_loaded(const Area *area) {
    return area->kind == REGION_VARIABLE && (area->region->is_as_loaded || area->region->holds_code);
}

static bool write_init(Conversion *conversion, Area *area, GError **error) {
    const Recording *recording = conversion->recording;
    const uint64_t offset = area_region_offset(area);
    area->has_file =
        !starts_as_loaded(area) && recording_flags(recording, area->region, offset, area->size) & CHUNK_NONZERO;
    Contents *init = &plan_buffer(conversion->builder.plan, area->buffer)->init;
    *init = (Contents){starts_as_loaded(area) ? CONTENTS_NONE : CONTENTS_FORMULA, .formula = &ZERO};
    if (!area->has_file)
        return true;
    *init = file_contents(conversion, init_file(conversion, area), area->size);
    if (area->size < area->region->size)
        return write_file(conversion, init_file(conversion, area), recording_before(recording, area->region) + offset,
                          area->size, error);
    const char *recorded =
        arena_printf(conversion->arena, RECORD_BEFORE, (uint32_t)(area->region - recording->regions));
    return take_file(conversion, recorded, init_file(conversion, area), error);
}

bool folder_write_data(Conversion *conversion, GError **error) {
    for (uint32_t i = 0; i < conversion->recording->record->module_count; i++) {
        const char *name = arena_printf(conversion->arena, RECORD_MODULE, i);
        if (!take_file(conversion, name, name, error))
            return false;
    }
    for (uint32_t i = 0; i < conversion->areas->len; i++) {
        Area *area = conversion->areas->pdata[i];
        progress_show("writing data", (double)i / conversion->areas->len);
        if (area->kind != REGION_GRAPH && !write_init(conversion, area, error))
            return false;
    }
    return true;
}

// Writes a finished copy of the plan, without the buffers that nothing uses.
static bool write_plan(const Conversion *conversion, const char *name, const char *comment, GError **error) {
    g_autoptr(Plan) plan = plan_copy(conversion->builder.plan);
    g_auto(PlanBuilder) builder = builder_open(plan);
    for (uint32_t i = 0; i < conversion->areas->len; i++) {
        const Area *area = conversion->areas->pdata[i];
        if (area->kind != REGION_GRAPH && !area->is_used)
            builder_remove_buffer(&builder, area->buffer);
    }
    plan->comment = comment;
    g_autoptr(Diagnostics) diags = diagnostics_new(false);
    g_autoptr(GString) text =
        plan_to_yaml(builder_finish(&builder), &(YamlOptions){conversion->directory, true}, diags);
    if (!text)
        g_set_error_literal(error, G_FILE_ERROR, G_FILE_ERROR_INVAL, diag_first_error(diags)->message);
    return text && write_file(conversion, name, text->str, text->len, error);
}

static double with_two_digits(double value) {
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    return g_ascii_strtod(g_ascii_formatd(text, sizeof text, "%.2g", value), NULL);
}

// Writes the file that it needs, if any.
static bool add_expectation(const Conversion *conversion, const ChangedRange *change, GError **error) {
    const Area *area = change->area;
    const ReplayCheck *check = &change->check;
    const uint64_t start = area_region_offset(area) + change->offset;
    // Only a whole buffer is expected to stay as it was.
    const bool has_changed = recording_flags(conversion->recording, area->region, start, change->size) & CHUNK_CHANGED;
    g_autofree uint8_t *bytes =
        has_changed ? recording_after(conversion->recording, area->region, start, change->size) : NULL;
    const bool is_zero = bytes && check->match != MATCH_CLOSE && bytes_are_zero(bytes, change->size);
    const char *name = has_changed
                           ? arena_printf(conversion->arena, "%s.expect_%" PRIu64 ".bin", area->name, change->offset)
                           : init_file(conversion, area);
    const Expectation expectation = {change_text(conversion, change),
                                     .view = area_range(area, change->offset, change->size),
                                     .has_dtype = check->match == MATCH_CLOSE,
                                     .dtype = check->dtype,
                                     .equals = is_zero ? (Contents){CONTENTS_FORMULA, .formula = &ZERO}
                                                       : file_contents(conversion, name, change->size),
                                     .rtol = check->rtol,
                                     .atol = with_two_digits(check->atol)};
    g_array_append_val(conversion->builder.plan->expectations, expectation);
    if (!has_changed || is_zero)
        return true;
    g_ptr_array_add(conversion->expected, (gpointer)name);
    return write_file(conversion, name, bytes, change->size, error);
}

// What is left out goes into the comment.
static bool add_expectations(const Conversion *conversion, GString *comment, GError **error) {
    while (conversion->expected->len)
        g_unlink(path_in(conversion, g_ptr_array_steal_index_fast(conversion->expected, 0)));
    const ChangedRange *changes = (const ChangedRange *)conversion->changes->data;
    const char *heading = "\nThe launch also changed these, which replays do not reproduce:";
    for (uint32_t i = 0; i < conversion->changes->len; i++) {
        progress_show("writing results", (double)i / conversion->changes->len);
        ChangedRange joined = changes[i];
        const ReplayMatch match = joined.check.match;
        while (match == MATCH_EXACT && i + 1 < conversion->changes->len && changes[i + 1].joins_previous &&
               changes[i + 1].check.match == match)
            i++;
        joined.size = changes[i].offset + changes[i].size - joined.offset;
        if (match == MATCH_LEFT_OUT) {
            g_string_append_printf(comment, "%s\n  %s", heading, change_text(conversion, &joined));
            heading = "";
        } else if (!add_expectation(conversion, &joined, error)) {
            return false;
        }
    }
    return true;
}

bool folder_write_graph(Conversion *conversion, const char *heading, GError **error) {
    g_autoptr(GString) comment = g_string_new(heading);
    for (uint32_t i = 0; i < conversion->notes->len; i++) {
        const Note *note = conversion->notes->pdata[i];
        g_autofree char *words = note_text(conversion, note);
        g_string_append_printf(comment, "\n%s: %s", note_is_warning(conversion, note) ? "Warning" : "Note", words);
    }
    const bool ok =
        add_expectations(conversion, comment, error) && write_plan(conversion, GRAPH_FILE, comment->str, error);
    g_array_set_size(conversion->builder.plan->expectations, 0);
    return ok;
}

bool folder_write_probe(Conversion *conversion, GError **error) {
    const Plan *plan = conversion->builder.plan;
    const Area *saved = NULL;
    for (uint32_t i = 0; i < conversion->changes->len; i++) {
        const Area *area = g_array_index(conversion->changes, ChangedRange, i).area;
        const Save save = {
            .view = area_range(area, 0, area->size),
            .path = arena_printf(conversion->arena, "%s/%s" PROBE_SUFFIX, conversion->directory, area->name)};
        g_array_append_vals(plan->saves, &save, area != saved);
        saved = area;
    }
    const bool ok = write_plan(conversion, PROBE_FILE, NULL, error);
    g_array_set_size(plan->saves, 0);
    return ok;
}
