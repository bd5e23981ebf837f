// Has gnuplot draw a sweep: the median of wall_us with its interval, over the param that is swept last.
#include "forms.h"

#include "base/output.h"
#include "base/temporary.h"

#include <errno.h>
#include <math.h>
#include <string.h>

// An axis whose values differ by this factor is logarithmic.
static const double WIDE_RANGE = 30;

typedef struct {
    const char *series; // the other params and the update
    bool is_baseline;
    const char *x_text;
    double x; // NAN if the param is a text
    double median;
    double interval[2];
} PlotPoint;

Plot *plot_new(const char *path, const char *const *swept) {
    Plot *plot = g_new(Plot, 1);
    *plot = (Plot){path, swept, g_array_new(false, false, sizeof(PlotPoint)), arena_new()};
    return plot;
}

void plot_free(Plot *plot) {
    if (!plot)
        return;
    g_array_unref(plot->points);
    arena_free(plot->arena);
    g_free(plot);
}

bool plot_is_possible(const Plot *plot, Diagnostics *diags) {
    g_autofree char *program = g_find_program_in_path("gnuplot");
    if (!program)
        diag_help(diag_error(diags, DIAG_NO_GPU, NOWHERE, "--plot needs gnuplot, which is not in PATH"),
                  "install gnuplot-nox (Debian, Ubuntu) or gnuplot-minimal (Fedora, RHEL)");
    return program && output_is_writable(plot->path, NOWHERE, diags);
}

static const PlotPoint *point_at(const Plot *plot, uint32_t index) {
    return &g_array_index(plot->points, PlotPoint, index);
}

static const char *axis_param(const Plot *plot) {
    return plot->swept[g_strv_length((char **)plot->swept) - 1];
}

static void add_point(const Plot *plot, const Result *result, const char *series, const Outcome *outcome,
                      bool is_baseline) {
    const Stats *wall = &outcome->timing.wall;
    if (!wall->count || !outcome_holds(outcome) || outcome->is_overrun)
        return;
    char *text = result_param_text(result, axis_param(plot));
    arena_adopt(plot->arena, text);
    char *end = NULL;
    const double x = g_ascii_strtod(text, &end);
    const bool has_interval = !isnan(wall->ci95[0]);
    const PlotPoint point = {
        series,       is_baseline,
        text,         *end || end == text || !isfinite(x) ? NAN : x,
        wall->median, {has_interval ? wall->ci95[0] : wall->min, has_interval ? wall->ci95[1] : wall->max}};
    g_array_append_val(plot->points, point);
}

// Nothing within single quotes is special to gnuplot but the quote and the end of the line.
static void append_quoted(GString *script, const char *text) {
    g_string_append_c(script, '\'');
    for (const char *at = printable(text); *at; at++)
        g_string_append_len(script, *at == '\'' ? "''" : at, *at == '\'' ? 2 : 1);
    g_string_append_c(script, '\'');
}

// Gives each point its place on the x axis, by index. Texts get whole numbers, and a tick each. The caller frees it.
static double *lay_out_axes(const Plot *plot, GString *script) {
    double *places = g_new(double, plot->points->len);
    double x[2] = {INFINITY, -INFINITY};
    double y[2] = {INFINITY, -INFINITY};
    bool has_texts = false;
    for (uint32_t i = 0; i < plot->points->len; i++) {
        const PlotPoint *point = point_at(plot, i);
        has_texts |= isnan(point->x);
        places[i] = point->x;
        x[0] = fmin(x[0], point->x), x[1] = fmax(x[1], point->x);
        y[0] = fmin(y[0], point->interval[0]), y[1] = fmax(y[1], point->interval[1]);
    }
    g_autoptr(GHashTable) numbers = g_hash_table_new(g_str_hash, g_str_equal);
    g_string_append(script, has_texts ? "set xtics ()\n" : "");
    for (uint32_t i = 0; i < plot->points->len && has_texts; i++) {
        const char *text = point_at(plot, i)->x_text;
        if (!g_hash_table_contains(numbers, text)) {
            g_hash_table_insert(numbers, (gpointer)text, GUINT_TO_POINTER(g_hash_table_size(numbers)));
            // A tick's label is a format.
            g_autoptr(GString) label = g_string_new(text);
            g_string_replace(label, "%", "%%", 0);
            append_quoted(g_string_append(script, "set xtics add ("), label->str);
            g_string_append_printf(script, " %u)\n", g_hash_table_size(numbers) - 1);
        }
        places[i] = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, text));
    }
    if (!has_texts && x[0] > 0 && x[1] >= WIDE_RANGE * x[0])
        g_string_append_printf(script, "set logscale x 2\nset format x '%%.0b%%B'\nset xrange [%.17g:%.17g]\n",
                               x[0] / 1.3, x[1] * 1.3);
    else if (has_texts)
        g_string_append_printf(script, "set xrange [-0.5:%u.5]\n", g_hash_table_size(numbers) - 1);
    else
        g_string_append_printf(script, "set xrange [%.17g:%.17g]\n", x[0] - (x[1] > x[0] ? (x[1] - x[0]) / 25 : 1),
                               x[1] + (x[1] > x[0] ? (x[1] - x[0]) / 25 : 1));
    g_string_append(script, y[0] > 0 && y[1] >= WIDE_RANGE * y[0] ? "set logscale y\n" : "set yrange [0:*]\n");
    return places;
}

// A series has one colour, and its baseline is dashed.
static void append_curves(const Plot *plot, const double *places, GString *script) {
    g_autoptr(GString) command = g_string_new(NULL);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t first = 0; first < plot->points->len; first++) {
        const char *series = point_at(plot, first)->series;
        if (!g_hash_table_add(seen, (gpointer)series))
            continue;
        for (int is_baseline = 0; is_baseline <= 1; is_baseline++) {
            g_autoptr(GString) rows = g_string_new(NULL);
            for (uint32_t i = first; i < plot->points->len; i++) {
                const PlotPoint *point = point_at(plot, i);
                if (point->is_baseline == is_baseline && strcmp(point->series, series) == 0)
                    g_string_append_printf(rows, "%.17g %g %g %g\n", places[i], point->median, point->interval[0],
                                           point->interval[1]);
            }
            if (!rows->len)
                continue;
            g_string_append_printf(script, "$curve%u_%d << END\n%sEND\n", first, is_baseline, rows->str);
            g_string_append_printf(
                command, "%s $curve%u_%d with yerrorlines linecolor %u dashtype %d pointtype %d linewidth 1.5 title ",
                command->len ? "," : "plot", first, is_baseline, g_hash_table_size(seen), 1 + is_baseline,
                7 - is_baseline);
            g_autofree char *title = g_strconcat(is_baseline ? "streams" : "graph", *series ? ", " : "", series, NULL);
            append_quoted(command, title);
        }
    }
    g_string_append_printf(script, "%s\n", command->str);
}

static char *write_script(const Plot *plot, const Result *result) {
    GString *script = g_string_new("set encoding utf8\n"
                                   "set terminal svg size 800,500 noenhanced font 'sans,13' background 'white'\n"
                                   "set grid linecolor 'gray'\nset key outside below\nset pointsize 0.6\n"
                                   "set ylabel 'wall time of a run in µs: median and 95% interval'\n");
    g_autofree char *title = g_strdup_printf("%s on %s", result->file, result->device->name);
    append_quoted(g_string_append(script, "set title "), title);
    append_quoted(g_string_append(script, "\nset xlabel "), axis_param(plot));
    g_autofree double *places = lay_out_axes(plot, g_string_append_c(script, '\n'));
    append_curves(plot, places, script);
    return g_string_free(script, false);
}

static void draw(const Plot *plot, const Result *result) {
    g_autoptr(Temporary) folder = temporary_folder();
    if (!folder) {
        diag_error(result->diags, DIAG_OUTPUT, NOWHERE, "cannot write in %s: %s", g_get_tmp_dir(), g_strerror(errno));
        return;
    }
    g_autofree char *script = write_script(plot, result);
    g_autofree char *path = temporary_file_path(folder, "plot.gp");
    g_autofree char *picture = NULL;
    g_autofree char *log = NULL;
    g_autoptr(GError) error = NULL;
    int status = 0;
    if (!output_write(path, script, strlen(script), NOWHERE, result->diags))
        return;
    if (g_spawn_sync(NULL, (char *[]){"gnuplot", "--default-settings", path, NULL}, NULL, G_SPAWN_SEARCH_PATH, NULL,
                     NULL, &picture, &log, &status, &error) &&
        status == 0)
        output_write(plot->path, picture, strlen(picture), NOWHERE, result->diags);
    else
        diag_error(result->diags, DIAG_OUTPUT, NOWHERE, "gnuplot could not draw %s: %s", plot->path,
                   error ? error->message : g_strstrip(g_strdelimit(log, "\n", ' ')));
}

void plot_add(Plot *plot, const Result *result) {
    g_auto(GStrv) others = g_strdupv((char **)plot->swept);
    g_clear_pointer(&others[g_strv_length(others) - 1], g_free);
    g_autofree char *point = result_point_text(result, (const char *const *)others);
    for (uint32_t i = 0; i <= result->updates->len; i++) {
        const UpdateOutcome *update = i ? result->updates->pdata[i - 1] : NULL;
        const char *series =
            arena_printf(plot->arena, "%s%s%s", point, update && *point ? ", " : "", update ? update->name : "");
        add_point(plot, result, series, result_outcome(result, update), false);
        add_point(plot, result, series, &result_passes(result, update)->baseline.outcome, true);
    }
    if (plot->points->len)
        draw(plot, result);
}
