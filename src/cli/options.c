// Parses the options that several commands share.
#include "cli.h"

#include "gpu/device.h"
#include "reader/reader.h"

#include <inttypes.h>
#include <string.h>

#define DEFAULT_TIMEOUT "60s"

bool usage_error(const Options *options, const char *format, ...) {
    g_autofree char *message = FORMAT_ARGUMENTS(format);
    g_autoptr(Diagnostics) diags = diagnostics_new(false);
    diag_help(diag_error(diags, DIAG_BAD_VALUE, NOWHERE, "%s", message), "see '%s --help'", g_get_prgname());
    g_autoptr(Result) result = result_new(options->load.path, diags);
    result->is_static = true;
    Printer *printer = printer_new((ReportOptions){options->is_json ? REPORT_JSON : REPORT_NONE}, NULL);
    printer_add(printer, result);
    printer_finish(printer);
    return false;
}

bool options_check_sampling(const Options *options, const SampleOptions *sampling) {
    return !sampling->is_cold || sampling->batch == 1 ||
           usage_error(options,
                       "--cold and --batch exclude each other: only the first run of a batch would find L2 cold");
}

bool options_check_folder(const Options *options, const char *folder) {
    return (folder && *folder && strcmp(folder, "-") != 0) || usage_error(options, "%s needs -o DIR", g_get_prgname());
}

static bool read_whole(const Options *options, const char *name, const char *text, uint64_t least, uint64_t most,
                       uint64_t *whole) {
    g_autoptr(Arena) arena = arena_new();
    const Expr *literal = expr_parse(arena, text, &(ExprError){0});
    Number number = literal && literal->kind == EXPR_NUMBER ? literal->number : number_integer(-1);
    if (!number_make_whole(&number) || number.large < least || number.large > most)
        return usage_error(options, "%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'", name, least,
                           most, text);
    *whole = (uint64_t)number.large;
    return true;
}

bool options_read_count(const Options *options, const char *name, const char *text, uint32_t least, uint32_t *count) {
    uint64_t whole = *count;
    const bool ok = !text || read_whole(options, name, text, least, INT32_MAX, &whole);
    *count = (uint32_t)whole;
    return ok;
}

bool options_read_bytes(const Options *options, const char *name, const char *text, uint64_t *bytes) {
    return read_whole(options, name, text, 0, INT64_MAX, bytes);
}

bool options_read_duration(const Options *options, const char *name, const char *text, double *microseconds) {
    if (strcmp(text, "0") == 0)
        *microseconds = 0;
    else if (!expr_duration(text, microseconds))
        return usage_error(options, "%s takes a duration with a unit, such as 500ms or 10s, not '%s'", name, text);
    return true;
}

static const char *default_timeout(const Usage *usage) {
    return usage->default_timeout ? usage->default_timeout : DEFAULT_TIMEOUT;
}

static void add_entries(GOptionContext *context, const Usage *usage, Options *options) {
    static char timeout_help[80];
    g_snprintf(timeout_help, sizeof timeout_help, "Limit on one run, compile or instantiation (default %s; 0 for none)",
               default_timeout(usage));
    const struct {
        OptionGroup group;
        GOptionEntry entry;
    } shared[] = {
        {OPTIONS_LOAD,
         {"define", 'D', 0, G_OPTION_ARG_FILENAME_ARRAY, &options->defines, "Override a param", "NAME=VALUE"}},
        {OPTIONS_LOAD,
         {"flags", 0, 0, G_OPTION_ARG_FILENAME, &options->flags, "Replace the file's flags; none clears them", "A,B"}},
        {OPTIONS_UPDATE,
         {"update", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->update_files, "Add an update to this file", "FILE"}},
        {OPTIONS_DEVICE, {"device", 0, 0, G_OPTION_ARG_FILENAME, &options->device_text, "Which GPU (default 0)", "N"}},
        {OPTIONS_LOAD,
         {"arch", 0, 0, G_OPTION_ARG_FILENAME, &options->arch,
          "What to compile for (default: the GPU's, or " DEFAULT_ARCH ")", "sm_NN"}},
        {OPTIONS_LOAD, {"timeout", 0, 0, G_OPTION_ARG_FILENAME, &options->timeout, timeout_help, "TIME"}},
        {OPTIONS_LOAD, {"strict", 0, 0, G_OPTION_ARG_NONE, &options->is_strict, "Make warnings errors"}},
        {OPTIONS_JSON, {"json", 0, 0, G_OPTION_ARG_NONE, &options->is_json, "Report as JSON, one object a line"}},
        {OPTIONS_CSV, {"csv", 0, 0, G_OPTION_ARG_NONE, &options->is_csv, "Report as CSV"}},
        {OPTIONS_JSON, {"quiet", 'q', 0, G_OPTION_ARG_NONE, &options->is_quiet, "Print no report"}},
    };
    if (usage->own)
        g_option_context_add_main_entries(context, usage->own, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(shared); i++)
        if (usage->groups & shared[i].group)
            g_option_context_add_main_entries(context, (const GOptionEntry[]){shared[i].entry, {0}}, NULL);
    const GOptionEntry rest[] = {
        {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->operands, NULL, usage->operands}, {0}};
    g_option_context_add_main_entries(context, rest, NULL);
}

// GLib wants -D and its value apart, and people write -Dn=4 and -n10 as they do for a compiler.
static char **split_short_options(char **argv) {
    GPtrArray *words = g_ptr_array_new();
    for (bool has_ended = false; *argv; argv++) {
        const char *word = *argv;
        has_ended |= strcmp(word, "--") == 0;
        const size_t letter = word[0] == '-' ? 1 + (word[1] == 'q') : 0;
        const bool is_joined = !has_ended && letter && word[letter] && strchr("Dno", word[letter]) && word[letter + 1];
        if (is_joined)
            g_ptr_array_add(words, g_strndup(word, letter + 1));
        g_ptr_array_add(words, g_strdup(is_joined ? word + letter + 1 : word));
    }
    g_ptr_array_add(words, NULL);
    return (char **)g_ptr_array_free(words, false);
}

static bool check_operands(const Usage *usage, const Options *options) {
    const uint32_t count = g_strv_length(options->operands);
    if (count < usage->least_operands)
        return usage_error(options, "%s needs %s", g_get_prgname(), usage->operands);
    if (count <= usage->most_operands)
        return true;
    const char *extra = options->operands[usage->most_operands];
    return usage_error(options, "'%s' is one argument too many%s", extra,
                       strchr(extra, '=') ? "; a param is set with -D" : "");
}

static int chosen_device;

static int ask_device(CUdevice_attribute attribute) {
    static Device *device;
    static bool has_looked;
    if (!has_looked)
        device = device_find(chosen_device, NULL);
    has_looked = true;
    return device ? device_attribute(device, attribute) : 0;
}

static bool read_shared(const Usage *usage, Options *options) {
    for (char **define = options->defines; define && *define; define++)
        if (!strchr(*define, '=') || **define == '=')
            return usage_error(options, "-D takes NAME=VALUE, not '%s'", *define);
    if (options->arch && !g_regex_match_simple("^sm_[0-9]{2,3}[a-z]?$", options->arch, G_REGEX_RAW, 0))
        return usage_error(options, "--arch takes a target such as sm_90, not '%s'", options->arch);
    if (options->is_json && options->is_csv)
        return usage_error(options, "--json and --csv exclude each other");
    uint32_t device = 0;
    if (!options_read_count(options, "--device", options->device_text, 0, &device))
        return false;
    chosen_device = options->device = (int)device;
    reader_ask_device_with(ask_device);
    options->report.form = options->is_quiet  ? REPORT_NONE
                           : options->is_json ? REPORT_JSON
                           : options->is_csv  ? REPORT_CSV
                                              : REPORT_TEXT;
    options->load = (LoadOptions){
        .path = options->operands[0],
        .defines = (const char *const *)options->defines,
        .update_files = (const char *const *)options->update_files,
        .update_texts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref),
        .flags = options->flags,
        .arch = options->arch,
        .is_strict = options->is_strict};
    return options_read_duration(options, "--timeout", options->timeout ? options->timeout : default_timeout(usage),
                                 &options->load.timeout_us);
}

bool options_parse(char **argv, const Usage *usage, Options *options) {
    g_autofree char *name = g_strconcat("cugraphrun ", argv[0], NULL);
    g_set_prgname(name);
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_summary(context, usage->summary);
    add_entries(context, usage, options);
    g_auto(GStrv) words = split_short_options(argv);
    g_autoptr(GError) error = NULL;
    if (!g_option_context_parse_strv(context, &words, &error)) {
        options->is_json = g_strv_contains((const char *const *)argv, "--json");
        error->message[0] = g_ascii_tolower(error->message[0]);
        return usage_error(options, "%s", error->message);
    }
    if (!options->operands)
        options->operands = g_new0(char *, 1);
    return check_operands(usage, options) && read_shared(usage, options);
}

void options_clear(Options *options) {
    g_strfreev(options->operands);
    g_strfreev(options->defines);
    g_strfreev(options->update_files);
    g_clear_pointer(&options->load.update_texts, g_hash_table_unref);
    g_free(options->flags);
    g_free(options->arch);
    g_free(options->timeout);
    g_free(options->device_text);
}

char **options_complete_find_nan(char **argv) {
    char **words = g_strdupv(argv);
    for (char **word = words; *word && strcmp(*word, "--") != 0; word++) {
        if (strcmp(*word, "--find-nan") == 0 && (!word[1] || word_find(DTYPE_WORDS, word[1]) < 0)) {
            g_free(*word);
            *word = g_strdup("--find-nan=");
        }
    }
    return words;
}

bool options_read_nan_dtype(const Options *options, const char *text, DType *dtype) {
    const int found = text && *text ? word_find(DTYPE_WORDS, text) : DTYPE_COUNT;
    *dtype = (DType)found;
    return found == DTYPE_COUNT || (found >= DTYPE_F16 && found <= DTYPE_F64) ||
           usage_error(options, "--find-nan takes f16, bf16, f32 or f64, not '%s'", text);
}
