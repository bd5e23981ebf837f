// Writes `buffers`, `expect` and `save`.
#include "flat.h"

#include "expr/formula.h"

#include <inttypes.h>
#include <string.h>

static void write_formula(const Flat *flat, const char *key, const Expr *formula) {
    g_autoptr(GString) text = g_string_new(NULL);
    formula_write(text, formula, flat->out.buffers);
    if (key)
        writer_text(flat->out.writer, key);
    writer_text(flat->out.writer, text->str);
}

// A formula, or a list of `count`.
static void write_values(const Flat *flat, const char *key, const Contents *contents, uint64_t count) {
    if (contents->kind == CONTENTS_FORMULA) {
        write_formula(flat, key, contents->formula);
        return;
    }
    if (key)
        writer_text(flat->out.writer, key);
    writer_begin_list(flat->out.writer, LAYOUT_FLOW);
    for (uint64_t i = 0; i < count; i++)
        write_formula(flat, NULL, contents->list[i]);
    writer_end_list(flat->out.writer);
}

static void write_file(const Flat *flat, const Contents *contents) {
    writer_text(flat->out.writer, "file");
    write_path(&flat->out, contents->file->path);
    const DataFile *file = contents->file;
    if (!file->ranges)
        return;
    writer_text(flat->out.writer, "bytes");
    writer_begin_list(flat->out.writer, LAYOUT_FLOW);
    for (const FileRange *range = file->ranges; range < file->ranges + file->range_count; range++)
        writer_text(flat->out.writer, arena_printf(flat->arena, "%" PRIu64 "..%" PRIu64, range->first, range->end));
    writer_end_list(flat->out.writer);
}

static void write_random(Writer *writer, const Contents *init) {
    const bool is_uniform = init->kind == CONTENTS_UNIFORM;
    writer_pair(writer, "random", "%s", is_uniform ? "uniform" : "normal");
    writer_pair(writer, is_uniform ? "min" : "mean", "%s", number_format(init->random.low).text);
    writer_pair(writer, is_uniform ? "max" : "std", "%s", number_format(init->random.high).text);
    writer_pair(writer, "seed", "%" PRIu64, init->random.seed);
}

static bool has_default_init(const Buffer *buffer) {
    if (buffer->init.kind != CONTENTS_FORMULA || buffer->symbol != NONE)
        return buffer->init.kind == CONTENTS_NONE;
    const Expr *formula = buffer->init.formula;
    return formula->kind == EXPR_NUMBER && formula->number.kind == NUMBER_INTEGER && !formula->number.integer;
}

static void write_init(const Flat *flat, const Buffer *buffer) {
    const Contents *init = &buffer->init;
    if (init->kind == CONTENTS_FORMULA || init->kind == CONTENTS_LIST) {
        write_values(flat, "init", init, shape_count(&buffer->shape));
        return;
    }
    writer_text(flat->out.writer, "init");
    writer_begin_map(flat->out.writer, LAYOUT_FLOW);
    if (init->kind == CONTENTS_FILE)
        write_file(flat, init);
    else
        write_random(flat->out.writer, init);
    writer_end_map(flat->out.writer);
}

static void write_buffer(const Flat *flat, const Buffer *buffer) {
    Writer *writer = flat->out.writer;
    writer_text(writer, buffer->name);
    writer_begin_map(writer, LAYOUT_FLOW);
    write_dtype_and_shape(&flat->out, buffer);
    if (buffer->memory != MEMORY_DEVICE)
        writer_pair(writer, "memory", "%s", MEMORY_WORDS[buffer->memory].name);
    if (buffer->address)
        writer_pair(writer, "address", "0x%" PRIx64, buffer->address);
    if (buffer->alias)
        writer_pair(writer, "alias", "%s", buffer->alias);
    if (buffer->channels > 1)
        writer_pair(writer, "channels", "%u", buffer->channels);
    if (buffer->layout != ARRAY_PLAIN)
        writer_pair(writer, "layout", "%s", ARRAY_LAYOUT_WORDS[buffer->layout].name);
    if (buffer->symbol != NONE)
        write_symbol(&flat->out, buffer->symbol);
    if (!has_default_init(buffer))
        write_init(flat, buffer);
    writer_end_map(writer);
}

void flat_write_buffers(const Flat *flat) {
    const Plan *plan = flat->out.plan;
    const uint32_t count = plan_declared_buffers(plan);
    if (!flat_begin_section(flat, "buffers", count))
        return;
    for (uint32_t i = 0; i < count; i++)
        write_buffer(flat, plan_buffer(plan, i));
    writer_end_map(flat->out.writer);
}

static void write_expectation(const Flat *flat, uint32_t index) {
    Writer *writer = flat->out.writer;
    const Expectation *expectation = plan_expectation(flat->out.plan, index);
    const Contents *equals = &expectation->equals;
    const uint64_t count = expectation_count(expectation, plan_buffer(flat->out.plan, expectation->view.buffer));
    const bool has_margins =
        expectation->rtol || expectation->atol || expectation->ulp || expectation->min || expectation->max;
    if (!has_margins && !expectation->has_dtype && equals->kind != CONTENTS_FILE) {
        write_values(flat, NULL, equals, count);
        return;
    }
    writer_begin_map(writer, LAYOUT_FLOW);
    if (equals->kind == CONTENTS_FILE)
        write_file(flat, equals);
    else if (equals->kind != CONTENTS_NONE)
        write_values(flat, "equals", equals, count);
    if (expectation->has_dtype)
        writer_pair(writer, "dtype", "%s", dtype_name(expectation->dtype));
    if (expectation->rtol)
        writer_pair(writer, "rtol", "%s", number_literal(number_real(expectation->rtol)).text);
    if (expectation->atol)
        writer_pair(writer, "atol", "%s", number_literal(number_real(expectation->atol)).text);
    if (expectation->ulp)
        writer_pair(writer, "ulp", "%" PRIu64, expectation->ulp);
    if (expectation->min)
        write_formula(flat, "min", expectation->min);
    if (expectation->max)
        write_formula(flat, "max", expectation->max);
    writer_end_map(writer);
}

static void write_save(const Flat *flat, uint32_t index) {
    write_path(&flat->out, plan_save(flat->out.plan, index)->path);
}

// One entry of a mapping whose keys are views.
typedef struct {
    const char *view;
    const char *tie_breaker;
    uint32_t index;
} Entry;

static void add_entry(const Flat *flat, GArray *entries, View view, const char *tie_breaker) {
    char *text = view_text(flat->out.plan, view, flat->out.buffers[view.buffer]);
    arena_adopt(flat->arena, text);
    g_array_append_val(entries, ((Entry){text, tie_breaker, entries->len}));
}

static int compare_entries(gconstpointer left, gconstpointer right) {
    const Entry *a = left;
    const Entry *b = right;
    const int by_view = strcmp(a->view, b->view);
    const int by_length = (int)strlen(a->tie_breaker) - (int)strlen(b->tie_breaker);
    return by_view ? by_view : by_length ? by_length : strcmp(a->tie_breaker, b->tie_breaker);
}

// Two keys can come to one view, as x and x(0..n) do. Parentheses keep them apart.
static void write_entries(const Flat *flat, const char *section, GArray *entries,
                          void (*write_value)(const Flat *, uint32_t)) {
    if (!flat_begin_section(flat, section, entries->len))
        return;
    g_array_sort(entries, compare_entries);
    g_autoptr(GString) key = g_string_new(NULL);
    for (uint32_t i = 0; i < entries->len; i++) {
        const Entry *entry = &g_array_index(entries, Entry, i);
        if (i && strcmp(entry->view, entry[-1].view) == 0)
            g_string_append_c(g_string_prepend_c(key, '('), ')');
        else
            g_string_assign(key, entry->view);
        writer_text(flat->out.writer, key->str);
        write_value(flat, entry->index);
    }
    writer_end_map(flat->out.writer);
}

void flat_write_results(const Flat *flat) {
    const Plan *plan = flat->out.plan;
    g_autoptr(GArray) entries = g_array_new(false, false, sizeof(Entry));
    for (uint32_t i = 0; i < plan->expectations->len; i++)
        add_entry(flat, entries, plan_expectation(plan, i)->view, plan_expectation(plan, i)->text);
    write_entries(flat, "expect", entries, write_expectation);
    g_array_set_size(entries, 0);
    for (uint32_t i = 0; i < plan->saves->len; i++)
        add_entry(flat, entries, plan_save(plan, i)->view, plan_save(plan, i)->path);
    write_entries(flat, "save", entries, write_save);
}
