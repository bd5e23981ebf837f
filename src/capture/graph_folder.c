// Writes the graph file and the data beside it.
#include "conversion.h"

#include "base/terminal.h"
#include "emit/emit.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

static const Expr ZERO = {EXPR_NUMBER};

char *folder_path(const Conversion *conversion, const char *name) {
    return arena_printf(conversion->arena, "%s/%s", conversion->directory, name);
}

char *folder_arguments_path(const Conversion *conversion) {
    return arena_printf(conversion->arena, "%s/%sargs.bin", conversion->directory, name_prefix(conversion));
}

// The whole folder is renamed into place, so one file need not be written atomically. In that mode GLib does not
// truncate a file that exists, so it is removed first.
static bool write_file(const char *path, const void *bytes, uint64_t size, GError **error) {
    g_unlink(path);
    return g_file_set_contents_full(path, bytes, (gssize)size, G_FILE_SET_CONTENTS_NONE, 0666, error);
}

// Moves the record's file of that name to `path`.
static bool take_file(const Conversion *conversion, const char *name, const char *path, GError **error) {
    if (g_rename(arena_printf(conversion->arena, "%s/%s", conversion->recording->directory, name), path) == 0)
        return true;
    g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(errno), "cannot write %s: %s", strrchr(path, '/') + 1,
                g_strerror(errno));
    return false;
}

static const char *init_path(const Conversion *conversion, const Area *area) {
    return arena_printf(conversion->arena, "%s/%s.bin", conversion->directory, area->name);
}

static Contents file_contents(const Conversion *conversion, const char *path, uint64_t bytes) {
    const DataFile file = {path, .bytes = bytes};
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
    const char *path = init_path(conversion, area);
    *init = file_contents(conversion, path, area->size);
    if (area->size < area->region->size)
        return write_file(path, recording_before(recording, area->region) + offset, area->size, error);
    return take_file(conversion, arena_printf(conversion->arena, RECORD_BEFORE, area->region->file), path, error);
}

bool folder_write_data(Conversion *conversion, GError **error) {
    for (uint32_t i = 0; i < conversion->recording->record->module_count; i++) {
        const char *path = plan_module(conversion->builder.plan, i)->spec.path;
        if (!g_file_test(path, G_FILE_TEST_EXISTS) &&
            !take_file(conversion, arena_printf(conversion->arena, RECORD_MODULE, i), path, error))
            return false;
    }
    const GByteArray *arguments = conversion->argument_bytes;
    if (arguments->len && !write_file(folder_arguments_path(conversion), arguments->data, arguments->len, error))
        return false;
    for (uint32_t i = 0; i < conversion->areas->len; i++) {
        Area *area = conversion->areas->pdata[i];
        progress_show("writing data", (double)i / conversion->areas->len);
        if (area->kind != REGION_GRAPH && area->region && !write_init(conversion, area, error))
            return false;
    }
    return true;
}

static void append_update(GString *text, const Conversion *update) {
    Writer *writer = writer_new(0);
    writer_begin_map(writer, LAYOUT_BLOCK);
    writer_text(writer, "updates");
    writer_begin_list(writer, LAYOUT_BLOCK);
    writer_begin_map(writer, LAYOUT_FLOW);
    writer_pair(writer, "name", "refused");
    writer_pair(writer, "file", UPDATE_FILE);
    writer_pair(writer, "result", "%s", update_result_name((UpdateResult)update->recording->record->refusal));
    writer_pair(writer, "on_failure", "keep");
    writer_end_map(writer);
    writer_end_list(writer);
    writer_end_map(writer);
    g_autoptr(GString) own = writer_finish(writer);
    g_string_append(text, own->str);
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
    if (text && conversion->update)
        append_update(text, conversion->update);
    return text && write_file(folder_path(conversion, name), text->str, text->len, error);
}

static double with_two_digits(double value) {
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    return g_ascii_strtod(g_ascii_formatd(text, sizeof text, "%.2g", value), NULL);
}

// Adds the check to `expect`, and writes the file that it needs, if any. The check's offset is in the area.
static bool add_expectation(const Conversion *conversion, const Area *area, const ReplayCheck *check, GError **error) {
    const uint64_t start = area_region_offset(area) + check->offset;
    const bool is_initial = conversion->is_unchanged && check->size == area->size;
    g_autofree uint8_t *bytes =
        is_initial ? NULL : recording_after(conversion->recording, area->region, start, check->size);
    const bool is_zero = bytes && check->match != MATCH_CLOSE && bytes_are_zero(bytes, check->size);
    const char *path = is_initial ? init_path(conversion, area)
                                  : arena_printf(conversion->arena, "%s/%s.expect_%" PRIu64 ".bin",
                                                 conversion->directory, area->name, check->offset);
    const Expectation expectation = {area_text(conversion, area, check->offset, check->size),
                                     .view = area_range(area, check->offset, check->size),
                                     .has_dtype = check->match == MATCH_CLOSE,
                                     .dtype = check->dtype,
                                     .equals = is_zero ? (Contents){CONTENTS_FORMULA, .formula = &ZERO}
                                                       : file_contents(conversion, path, check->size),
                                     .rtol = check->rtol,
                                     .atol = with_two_digits(check->atol),
                                     .ulp = check->ulp};
    g_array_append_val(conversion->builder.plan->expectations, expectation);
    if (is_initial || is_zero)
        return true;
    g_ptr_array_add(conversion->expected, (gpointer)path);
    return write_file(path, bytes, check->size, error);
}

typedef struct {
    const Area *area;
    ReplayCheck check; // its offset is in the area
} AreaCheck;

// The AreaChecks of all changes. Exact checks that are near each other become one, and a change that has not been
// replayed is exact.
static GArray *list_checks(const Conversion *conversion) {
    GArray *list = g_array_new(false, false, sizeof(AreaCheck));
    for (uint32_t i = 0; i < conversion->changes->len; i++) {
        const ChangedRange *change = &g_array_index(conversion->changes, ChangedRange, i);
        for (uint32_t k = 0; k < MAX(change->checks->len, 1); k++) {
            ReplayCheck check =
                change->checks->len ? g_array_index(change->checks, ReplayCheck, k) : (ReplayCheck){0, change->size};
            check.offset += change->offset;
            ReplayCheck *last =
                k || !change->joins_previous ? NULL : &g_array_index(list, AreaCheck, list->len - 1).check;
            if (last && last->match == MATCH_EXACT && check.match == MATCH_EXACT)
                last->size = check.offset + check.size - last->offset;
            else
                g_array_append_val(list, ((AreaCheck){change->area, check}));
        }
    }
    return list;
}

// Replaces the data files of an earlier `expect`. The ranges that are left out are listed in the comment.
static bool add_expectations(const Conversion *conversion, GString *comment, GError **error) {
    while (conversion->expected->len)
        g_unlink(g_ptr_array_steal_index_fast(conversion->expected, 0));
    g_autoptr(GArray) checks = list_checks(conversion);
    const char *heading = "\nThe launch also changed these, which replays do not reproduce:";
    for (uint32_t i = 0; i < checks->len; i++) {
        progress_show("writing results", (double)i / checks->len);
        const AreaCheck *own = &g_array_index(checks, AreaCheck, i);
        if (own->check.match == MATCH_LEFT_OUT) {
            g_string_append_printf(comment, "%s\n  %s", heading,
                                   area_text(conversion, own->area, own->check.offset, own->check.size));
            heading = "";
        } else if (!add_expectation(conversion, own->area, &own->check, error)) {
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
    for (uint32_t i = 0; i < conversion->races->len; i++)
        g_string_append_printf(comment, "\nRace: %s", (const char *)conversion->races->pdata[i]);
    const bool ok = add_expectations(conversion, comment, error) &&
                    write_plan(conversion, conversion->base ? UPDATE_FILE : GRAPH_FILE, comment->str, error);
    g_array_set_size(conversion->builder.plan->expectations, 0);
    return ok;
}
