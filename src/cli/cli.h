// The commands, and the part of the command line that they share.
#pragma once

#include "measure/sample.h"
#include "pipeline/workload.h"
#include "report/report.h"

typedef enum {
    OPTIONS_LOAD = 1,    // -D, --flags, --arch, --timeout, --strict
    OPTIONS_UPDATE = 2,  // --update
    OPTIONS_JSON = 4,    // --json, -q
    OPTIONS_CSV = 8,     // --csv
    OPTIONS_DEVICE = 16, // --device
} OptionGroup;

typedef struct {
    const char *operands; // as --help shows them: "FILE..."
    const char *summary;
    uint32_t groups;         // of OptionGroup
    const GOptionEntry *own; // may be NULL. Strings should be G_OPTION_ARG_FILENAME, which takes any bytes
    uint32_t least_operands;
    uint32_t most_operands;
    const char *default_timeout; // NULL for the usual one
} Usage;

typedef struct {
    char **operands;
    LoadOptions load; // its path is the first operand
    ReportOptions report;
    int device;

    // As they were given.
    char **defines;
    char **update_files;
    char *flags;
    char *arch;
    char *timeout;
    char *device_text;
    gboolean is_strict;
    gboolean is_json;
    gboolean is_csv;
    gboolean is_quiet;
} Options;

// Prints --help and exits if that is asked for. Reports a mistake, and then returns false.
bool options_parse(char **argv, const Usage *usage, Options *options);
void options_clear(Options *options);

// Reports a mistake on the command line, in JSON too if that was asked for, and returns false.
bool usage_error(const Options *options, const char *format, ...) G_GNUC_PRINTF(2, 3);
// False after a report, if --cold and --batch contradict each other.
bool options_check_sampling(const Options *options, const SampleOptions *sampling);
// False after a report, if -o DIR is missing.
bool options_check_folder(const Options *options, const char *folder);
// Leaves `count` as it is for a NULL text.
bool options_read_count(const Options *options, const char *name, const char *text, uint32_t least, uint32_t *count);
bool options_read_bytes(const Options *options, const char *name, const char *text, uint64_t *bytes);
bool options_read_duration(const Options *options, const char *name, const char *text, double *microseconds);
// GLib would take FILE for the value of an option that may have none, so this gives --find-nan an empty one. The caller
// frees the words.
char **options_complete_find_nan(char **argv);
// DTYPE_COUNT if there is none.
bool options_read_nan_dtype(const Options *options, const char *text, DType *dtype);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, options_clear)

// Each gets the command line without the program's name: argv[0] is the command's own.
ExitStatus command_capture(char **argv);
ExitStatus command_run(char **argv);
ExitStatus command_check(char **argv);
ExitStatus command_compare(char **argv);
ExitStatus command_devices(char **argv);
ExitStatus command_dot(char **argv);
ExitStatus command_expand(char **argv);
ExitStatus command_export(char **argv);
ExitStatus command_reduce(char **argv);
ExitStatus command_schema(char **argv);
ExitStatus command_tune(char **argv);
