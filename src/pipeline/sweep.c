// Reads --sweep, and runs the file once for each of its points.
#include "pipeline/outputs.h"

#include "base/terminal.h"
#include "pipeline/pipeline.h"

#include <math.h>
#include <string.h>

enum { MOST_POINTS = 100000, SUM_DIGITS = 14, PRODUCT_DIGITS = 12 };

Sweep *sweep_new(void) {
    Sweep *sweep = g_new(Sweep, 1);
    *sweep = (Sweep){g_ptr_array_new_with_free_func(g_free),
                     g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref), 1};
    g_ptr_array_add(sweep->names, NULL);
    return sweep;
}

void sweep_free(Sweep *sweep) {
    if (!sweep)
        return;
    g_ptr_array_unref(sweep->names);
    g_ptr_array_unref(sweep->values);
    g_free(sweep);
}

static bool read_literal(const char *text, Number *number) {
    g_autoptr(Arena) arena = arena_new();
    const Expr *expr = expr_parse(arena, text, &(ExprError){0});
    const bool is_negated = expr && expr->kind == EXPR_APPLY && expr->op == OP_NEGATE;
    if (is_negated)
        expr = expr->operand[0];
    if (!expr || expr->kind != EXPR_NUMBER)
        return false;
    *number = expr->number;
    number_make_whole(number);
    return !is_negated || expr_apply(OP_NEGATE, *number, *number, number) == FAULT_NONE;
}

typedef struct {
    Number first;
    Number last;
    Number step;
    bool is_geometric;
    bool is_half_open;
} SweepRange;

static bool read_range(const char *item, SweepRange *range) {
    *range = (SweepRange){.step = number_integer(1), .is_half_open = strstr(item, "..")};
    g_auto(GStrv) parts = g_strsplit(item, range->is_half_open ? ".." : ":", range->is_half_open ? 2 : 3);
    if (!parts[0] || !parts[1] || !read_literal(parts[0], &range->first) || !read_literal(parts[1], &range->last))
        return false;
    range->is_geometric = parts[2] && (*parts[2] == 'x' || *parts[2] == '*');
    return !parts[2] || read_literal(parts[2] + range->is_geometric, &range->step);
}

static double cut_to_digits(double value, int digits) {
    char format[sizeof "%.-2147483648g"];
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    g_snprintf(format, sizeof format, "%%.%dg", digits);
    return digits < 1 ? 0 : g_ascii_strtod(g_ascii_formatd(text, sizeof text, format, value), NULL);
}

// A sum that nearly cancels has the error of its terms, and so fewer digits that are right.
static int digits_of_sum(double first, double offset) {
    const double sum = fabs(first + offset);
    return isnormal(sum) ? SUM_DIGITS - (int)(floor(log10(fmax(sum, fabs(first)))) - floor(log10(sum))) : SUM_DIGITS;
}

// Reals are cut to the digits that are right, so that 0.1:0.3:0.1 ends at 0.3 and reads so.
static bool range_value(const SweepRange *range, uint32_t k, Number *value) {
    Number offset;
    if (expr_apply(range->is_geometric ? OP_POWER : OP_MULTIPLY, range->step, number_integer(k), &offset) ||
        expr_apply(range->is_geometric ? OP_MULTIPLY : OP_ADD, range->first, offset, value))
        return false;
    const int digits =
        range->is_geometric ? PRODUCT_DIGITS : digits_of_sum(number_to_real(range->first), number_to_real(offset));
    if (value->kind == NUMBER_REAL)
        value->real = cut_to_digits(value->real, digits);
    Number is_within;
    expr_apply(range->is_half_open ? OP_LESS : OP_LESS_EQUAL, *value, range->last, &is_within);
    return number_is_true(is_within);
}

static char *add_range(GPtrArray *values, const char *item, const SweepRange *range) {
    const double step = number_to_real(range->step);
    if (range->is_geometric ? !(step > 1 && number_to_real(range->first) > 0) : !(step > 0))
        return g_strdup_printf("the range '%s' does not rise", item);
    Number value;
    uint32_t k = 0;
    for (; values->len <= MOST_POINTS && range_value(range, k, &value); k++)
        g_ptr_array_add(values, g_strdup(number_format(value).text));
    return k || values->len > MOST_POINTS ? NULL : g_strdup_printf("the range '%s' is empty", item);
}

static char *add_item(GPtrArray *values, const char *item) {
    SweepRange range;
    if (!*item)
        return g_strdup("a value is empty");
    if (read_range(item, &range))
        return add_range(values, item, &range);
    if (g_ascii_isdigit(*item) && (strchr(item, ':') || strstr(item, "..")) && !strchr(item, '/'))
        return g_strdup_printf("'%s' is no range: write 0..4, 1:8, 0:100:25 or 1Ki:1Mi:x2", item);
    g_ptr_array_add(values, g_strdup(item));
    return NULL;
}

// A comma within min(a, b) or pair<a, b> does not end an item.
static size_t item_length(const char *text) {
    int depth = 0;
    size_t at = 0;
    for (; text[at] && (text[at] != ',' || depth > 0); at++) {
        const bool opens_template = text[at] == '<' && at && text[at - 1] != '<' && text[at + 1] != '<' &&
                                    !g_ascii_isdigit(*text) && strchr(text + at, '>');
        depth += (text[at] == '(' || opens_template) - (depth > 0 && (text[at] == ')' || text[at] == '>'));
    }
    return at;
}

char *sweep_add(Sweep *sweep, const char *text) {
    const char *equals = strchr(text, '=');
    if (!equals || equals == text)
        return g_strdup("it takes NAME=A,B,C");
    g_autofree char *name = g_strstrip(g_strndup(text, (size_t)(equals - text)));
    if (g_strv_contains((const char *const *)sweep->names->pdata, name))
        return g_strdup_printf("'%s' is swept twice", name);
    g_autoptr(GPtrArray) values = g_ptr_array_new_with_free_func(g_free);
    for (const char *at = equals; *at; at += 1 + item_length(at + 1)) {
        g_autofree char *item = g_strstrip(g_strndup(at + 1, item_length(at + 1)));
        char *problem = add_item(values, item);
        if (problem)
            return problem;
    }
    if ((uint64_t)sweep->points * values->len > MOST_POINTS)
        return g_strdup_printf("that makes more than the limit of %s points", format_count(MOST_POINTS).text);
    sweep->points *= values->len;
    g_ptr_array_insert(sweep->names, (int)sweep->names->len - 1, g_steal_pointer(&name));
    g_ptr_array_add(sweep->values, g_steal_pointer(&values));
    return NULL;
}

typedef struct {
    LoadOptions load;
    GPtrArray *defines;
    Workload *workload;
} Point;

GPtrArray *sweep_defines(const Sweep *sweep, uint32_t index, const LoadOptions *load) {
    GPtrArray *defines = g_ptr_array_new_with_free_func(g_free);
    for (const char *const *define = load->defines; define && *define; define++)
        g_ptr_array_add(defines, g_strdup(*define));
    for (uint32_t i = 0, stride = sweep->points; i < sweep->values->len; i++) {
        const GPtrArray *values = sweep->values->pdata[i];
        stride /= values->len;
        g_ptr_array_add(defines,
                        g_strconcat(sweep->names->pdata[i], "=", values->pdata[index / stride % values->len], NULL));
    }
    g_ptr_array_add(defines, NULL);
    return defines;
}

// `text` NULL reads the file.
static void point_resolve(Point *point, const Sweep *sweep, uint32_t index, const LoadOptions *load, GBytes *text) {
    point->defines = sweep_defines(sweep, index, load);
    point->load = *load;
    point->load.defines = (const char *const *)point->defines->pdata;
    point->workload = workload_new(&point->load);
    workload_resolve(point->workload, text);
}

static void point_clear(Point *point) {
    workload_free(point->workload);
    g_ptr_array_unref(point->defines);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Point, point_clear)

static bool add_saves(Outputs *outputs, const Plan *plan, Diagnostics *diags) {
    for (uint32_t i = 0; i < plan_output_count(plan); i++) {
        const Save *save = plan_output(plan, i);
        if (!save->path)
            continue;
        Place earlier;
        if (outputs_add(outputs, save->path, save->place, &earlier))
            continue;
        if (earlier.source)
            diag_help(diag_error(diags, DIAG_BAD_VALUE, save->place, "several points of the sweep would save to '%s'",
                                 save->path),
                      "put each param that is swept into the path, as in out-${n}.npy");
        else
            diag_error(diags, DIAG_BAD_VALUE, save->place, "--trace or --plot would overwrite '%s', which is saved",
                       save->path);
        return false;
    }
    return true;
}

// A point's output could replace the input of any other, so all are loaded before the first runs. The report goes to
// the first point.
static bool check_all_outputs(const Sweep *sweep, const LoadOptions *load, const RunOptions *options,
                              const Workload *first, Printer *printer) {
    // An error may have left the first point's plan without the saves that the other points have.
    if (sweep->points == 1 || !first->first ||
        !(tree_get(first->first->root, "save") || load->saves || options->trace || options->plot))
        return true;
    g_auto(Outputs) outputs = outputs_new();
    if (options->trace)
        outputs_add(&outputs, options->trace->path, NOWHERE, &(Place){0});
    if (options->plot)
        outputs_add(&outputs, options->plot->path, NOWHERE, &(Place){0});
    bool ok = true;
    for (uint32_t index = 0; index < sweep->points && ok; index++) {
        g_auto(Point) point;
        point_resolve(&point, sweep, index, load, first->text);
        ok = add_saves(&outputs, point.workload->first->plan, first->diags);
    }
    g_autoptr(Device) device = outputs.has_existing ? device_find(options->device, NULL) : NULL;
    for (uint32_t index = 0; index < sweep->points && ok && outputs.has_existing; index++) {
        g_auto(Point) point;
        point_resolve(&point, sweep, index, load, first->text);
        pipeline_watch(point.workload, printer);
        if (workload_bind(point.workload, device ? &device->info : NULL))
            workload_prepare(point.workload);
        pipeline_watch(NULL, NULL);
        ok = outputs_spare_inputs(&outputs, point.workload, true, first->diags);
    }
    return ok;
}

// A wrong value or a missing GPU leaves the other points worth a look. A mistake in the file's form, or a param that it
// lacks, would come again at each point, and a fault spoils every later call of the driver.
static bool ends_sweep(const Workload *workload) {
    for (uint32_t i = 0; workload->first && i < diag_count(workload->diags); i++) {
        const Diagnostic *diagnostic = diag_at(workload->diags, i);
        if (diagnostic->is_error && diagnostic->code <= DIAG_MISSING_KEY)
            return true;
        if (diagnostic->code == DIAG_UNKNOWN_NAME && diagnostic->place.source == workload->overrides->place.source)
            return true;
    }
    return !workload->first || diag_status(workload->diags) == STATUS_FAILED || ferror(stdout);
}

void sweep_run(const Sweep *sweep, const LoadOptions *load, const RunOptions *options, Printer *printer) {
    // Read once: it may be a pipe, or be edited meanwhile.
    g_autoptr(GBytes) text = NULL;
    for (uint32_t index = 0; index < sweep->points; index++) {
        if (sweep->points > 1)
            progress_enter(index, sweep->points);
        g_auto(Point) point;
        point_resolve(&point, sweep, index, load, text);
        const bool can_go_on = index || check_all_outputs(sweep, load, options, point.workload, printer);
        pipeline_run(point.workload, options, index + 1 == sweep->points, printer);
        if (!can_go_on || ends_sweep(point.workload))
            break;
        if (!text)
            text = g_bytes_ref(point.workload->text);
    }
    progress_enter(0, 0);
}
