// Prints results as CSV.
#include "forms.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char *const TIME_NAMES[] = {"wall_us", "gpu_us", "launch_us", "update_us"};
static const char *const STAT_NAMES[] = {"median", "mean", "stddev",   "min",      "max",
                                         "p5",     "p95",  "ci95_low", "ci95_high"};

// Prints the text and then a comma. A spreadsheet would run text that starts like a formula, so that gets an
// apostrophe.
static void print_field(const char *field) {
    const char *text = printable_except(field, "\t\r\n");
    char *end;
    strtod(text, &end);
    const bool is_formula = *text && strchr("=+-@\t\r", *text) && *end && text[1];
    const bool is_quoted = strpbrk(text, ",\"\r\n");
    printf("%s%s", is_quoted ? "\"" : "", is_formula ? "'" : "");
    for (; *text; text++)
        printf("%s%c", *text == '"' ? "\"" : "", *text);
    printf("%s,", is_quoted ? "\"" : "");
}

// Prints a comma and then the number, if it is finite.
static void print_number(double number) {
    putchar(',');
    if (isfinite(number))
        printf("%.3f", number);
}

void print_csv_header(const char *const *swept) {
    printf("file,");
    for (; *swept; swept++)
        print_field(*swept);
    printf("update,result,device,ok,samples");
    for (size_t time = 0; time < G_N_ELEMENTS(TIME_NAMES); time++)
        for (size_t stat = 0; stat < G_N_ELEMENTS(STAT_NAMES); stat++)
            printf(",%s_%s", TIME_NAMES[time], STAT_NAMES[stat]);
    printf(",nodes,edges,build_us,instantiate_us,step_update_us,streams_wall_us,speedup,critical_path_us,"
           "bytes_per_second,flops_per_second,items_per_second,percent_of_peak\n");
}

static void print_timing(const Timing *timing) {
    const Stats *const times[] = {&timing->wall, &timing->gpu, &timing->launch, &timing->update};
    printf("%u", timing->samples);
    for (size_t time = 0; time < G_N_ELEMENTS(times); time++) {
        const Stats *s = times[time];
        const double stats[] = {s->median, s->mean, s->stddev, s->min, s->max, s->p5, s->p95, s->ci95[0], s->ci95[1]};
        for (size_t stat = 0; stat < G_N_ELEMENTS(stats); stat++)
            print_number(s->count ? stats[stat] : NAN);
    }
}

// `update` is NULL for the first graph.
static void print_row(const Result *result, const char *const *swept, const UpdateOutcome *update) {
    print_field(result->file);
    for (; *swept; swept++) {
        g_autofree char *value = result_param_text(result, *swept);
        print_field(value);
    }
    print_field(update ? update->name : "");
    print_field(update ? update_result_name(update->result) : "");
    print_field(result->device ? result->device->name : "");
    print_field(diag_status(result->diags) == STATUS_OK ? "true" : "false");
    print_timing(&result_outcome(result, update)->timing);
    if (update || !result->plan || result->plan->is_partial)
        printf(",,");
    else
        printf(",%u,%u", result->graph.nodes, result->graph.edges);
    print_number(update ? update->build_us : result->setup_us[SETUP_BUILD]);
    print_number(update ? update->instantiate_us : result->setup_us[SETUP_INSTANTIATE]);
    print_number(update ? update->update_us : NAN);
    const Passes *passes = result_passes(result, update);
    const Timing *streams = &passes->baseline.outcome.timing;
    print_number(streams->samples ? streams->wall.median : NAN);
    print_number(result_speedup(result, update));
    print_number(passes->profile ? passes->profile->critical_us : NAN);
    const Throughput *throughput = &result_outcome(result, update)->throughput;
    for (WorkKind kind = 0; kind < WORK_KIND_COUNT; kind++)
        print_number(throughput->per_second[kind] > 0 ? throughput->per_second[kind] : NAN);
    print_number(throughput_percent_of_peak(throughput));
    putchar('\n');
}

void print_csv_rows(const Result *result, const char *const *swept) {
    g_autoptr(GPtrArray) rows = result_rows(result);
    for (uint32_t i = 0; i < rows->len; i++)
        print_row(result, swept, rows->pdata[i]);
}
