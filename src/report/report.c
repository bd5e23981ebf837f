// Sends each result to the form of report that was asked for, and adds up the exit status.
#include "forms.h"

#include "base/output.h"
#include "base/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

struct Printer {
    ReportOptions options;
    const char *const *swept;
    Summary *summary; // for a sweep in text
    GHashTable *said; // the diagnostics that are printed already, since the points of a sweep mostly repeat them
    int real_output;  // while standard output is diverted; else -1
    uint32_t count;
    ExitStatus status;
};

GPtrArray *result_rows(const Result *result) {
    GPtrArray *rows = g_ptr_array_new();
    g_ptr_array_add(rows, NULL);
    for (uint32_t i = 0; i < result->updates->len; i++)
        if (((const UpdateOutcome *)result->updates->pdata[i])->result != UPDATE_UNKNOWN)
            g_ptr_array_add(rows, result->updates->pdata[i]);
    return rows;
}

Printer *printer_new(ReportOptions options, const char *const *swept) {
    static const char *const NOTHING[] = {NULL};
    Printer *printer = g_new(Printer, 1);
    *printer = (Printer){options, swept ? swept : NOTHING, .real_output = -1};
    printer->said = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (*printer->swept && options.form == REPORT_TEXT)
        printer->summary = summary_new(swept);
    return printer;
}

void printer_show_diagnostics(Printer *printer, Diagnostics *diags) {
    for (uint32_t i = 0; i < diag_count(diags) && *printer->swept; i++) {
        Diagnostic *diagnostic = diag_at(diags, i);
        const Place place = diagnostic->place;
        const char *file = diag_source_path(diags, place.source);
        char *key = g_strdup_printf("%s:%u:%u:%s", file ? file : "", place.line, place.column, diagnostic->message);
        diagnostic->is_printed |= !g_hash_table_add(printer->said, key);
    }
    diag_print(diags, stderr);
}

void printer_divert_output(Printer *printer) {
    if (printer->options.form != REPORT_JSON && printer->options.form != REPORT_CSV)
        return;
    printer->real_output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, FIRST_SPARE_DESCRIPTOR);
    if (printer->real_output >= 0)
        dup2(STDERR_FILENO, STDOUT_FILENO);
}

static void restore_output(Printer *printer) {
    stdout_mute(false);
    if (printer->real_output < 0)
        return;
    fflush(stdout);
    clearerr(stdout);
    dup2(printer->real_output, STDOUT_FILENO);
    close(printer->real_output);
    printer->real_output = -1;
}

void printer_add(Printer *printer, const Result *result) {
    restore_output(printer);
    printer_show_diagnostics(printer, result->diags);
    if (printer->summary) {
        summary_add(printer->summary, result);
    } else if (printer->options.form == REPORT_TEXT) {
        print_text(result);
    } else if (printer->options.form == REPORT_JSON) {
        json_print_line(result_to_json(result, printer->options.has_samples));
    } else if (printer->options.form == REPORT_CSV) {
        if (!printer->count)
            print_csv_header(printer->swept);
        print_csv_rows(result, printer->swept);
    }
    printer->count++;
    const ExitStatus status = report_flush(diag_status(result->diags));
    const bool is_bad_input = status == STATUS_BAD_INPUT || printer->status == STATUS_BAD_INPUT;
    printer->status = is_bad_input ? STATUS_BAD_INPUT : MAX(printer->status, status);
}

ExitStatus printer_finish(Printer *printer) {
    restore_output(printer);
    progress_clear();
    if (printer->summary)
        summary_finish(printer->summary);
    const ExitStatus status = report_flush(printer->status);
    g_hash_table_unref(printer->said);
    g_free(printer);
    return status;
}

ExitStatus report_flush(ExitStatus status) {
    static bool has_complained;
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    if (!has_complained)
        fprintf(stderr, "cugraphrun: error: cannot write to standard output: %s [file]\n", g_strerror(errno));
    has_complained = true;
    return STATUS_FAILED;
}
