// The command line of `cugraphrun capture`.
#include "cli.h"

#include "capture/capture.h"

#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>

static bool read_range(const char *text, GraphRange *range) {
    g_auto(GStrv) ends = g_strsplit(text, "..", 2);
    guint64 first = 0;
    if (!*text || !g_ascii_string_to_unsigned(ends[0], 10, 0, INT32_MAX, &first, NULL))
        return false;
    guint64 end = first + 1;
    if (ends[1] && !g_ascii_string_to_unsigned(ends[1], 10, end, UINT32_MAX, &end, NULL))
        return false;
    *range = (GraphRange){(uint32_t)first, (uint32_t)(end - 1)};
    return true;
}

static bool read_graphs(const Options *options, const char *text, RecordRequest *request) {
    if (!text)
        return true;
    g_auto(GStrv) items = g_strsplit(text, ",", -1);
    request->range_count = g_strv_length(items);
    bool ok = request->range_count >= 1 && request->range_count <= MOST_GRAPH_RANGES;
    for (uint32_t i = 0; ok && i < request->range_count; i++)
        ok = read_range(items[i], &request->ranges[i]);
    return ok || usage_error(options, "--graph takes up to %d numbers and half-open ranges, such as 0,3,5..8, not '%s'",
                             MOST_GRAPH_RANGES, text);
}

// Ends `argv` at "--" and returns what follows, so that no option of the program's is taken for the tool's.
static char **take_command(char **argv) {
    while (*argv && strcmp(*argv, "--") != 0)
        argv++;
    if (!*argv)
        return argv;
    *argv = NULL;
    return argv + 1;
}

static bool check_usage(const Options *options, const CaptureOptions *capture) {
    if (options->operands[0] || !capture->command[0])
        return usage_error(options, "the command to capture goes after '--'");
    return (capture->directory && *capture->directory) || usage_error(options, "capture needs -o DIR");
}

// A shell tells a program that a signal ended from one that exited, so this process ends as the program did.
static ExitStatus end_like(int status) {
    if (WIFEXITED(status))
        return (ExitStatus)WEXITSTATUS(status);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    signal(WTERMSIG(status), SIG_DFL);
    raise(WTERMSIG(status));
    return STATUS_FAILED;
}

static bool read_launch(Options *options, const char *text, RecordRequest *request) {
    static const Word CHOICES[] = {{"failing"}, {"last"}, {0}};
    request->choice = text ? (LaunchChoice)(word_find(CHOICES, text) + LAUNCH_FAILING) : LAUNCH_BY_NUMBER;
    if (request->choice == LAUNCH_BY_NUMBER && text && g_ascii_isalpha(*text))
        return usage_error(options, "--launch takes a number, failing or last, not '%s'", text);
    return request->choice != LAUNCH_BY_NUMBER || options_read_count(options, "--launch", text, 0, &request->launch);
}

ExitStatus command_capture(char **argv) {
    g_auto(Options) options = {0};
    g_autofree char *directory = NULL;
    g_autofree char *graphs = NULL;
    g_autofree char *launch = NULL;
    gboolean wants_all_memory = false;
    gboolean verifies = true;
    gboolean replaces = false;
    const GOptionEntry own[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &directory, "Write each graph to DIR/graph-N", "DIR"},
        {"graph", 0, 0, G_OPTION_ARG_FILENAME, &graphs, "Save only these graphs, counted from 0", "0,3,5..8"},
        {"launch", 0, 0, G_OPTION_ARG_FILENAME, &launch, "Save this launch of each graph (default 0)",
         "N|failing|last"},
        {"all-memory", 0, 0, G_OPTION_ARG_NONE, &wants_all_memory, "Also save memory that nothing seems to point to"},
        {"no-verify", 0, G_OPTION_FLAG_REVERSE, G_OPTION_ARG_NONE, &verifies, "Do not replay the graphs"},
        {"force", 0, 0, G_OPTION_ARG_NONE, &replaces, "Replace existing graph folders"},
        {"timeout", 0, 0, G_OPTION_ARG_FILENAME, &options.timeout,
         "Limit on waiting for a launch or a replay (default 60s; 0 for none)", "TIME"},
        {"strict", 0, 0, G_OPTION_ARG_NONE, &options.is_strict, "Make warnings errors"},
        {"quiet", 'q', 0, G_OPTION_ARG_NONE, &options.is_quiet, "Print no summary"},
        {0},
    };
    const Usage usage = {"-o DIR -- COMMAND...",
                         "Runs a program, and saves each CUDA graph that it launches as a graph file, with the "
                         "program's data.\nExample: cugraphrun capture -o model -- python3 model.py",
                         .own = own, .most_operands = UINT32_MAX};
    char **command = take_command(argv);
    if (!options_parse(argv, &usage, &options))
        return STATUS_BAD_INPUT;
    g_autofree char *tool = g_file_read_link("/proc/self/exe", NULL);
    CaptureOptions capture = {
        .directory = directory,
        .command = command,
        .tool = tool ? tool : "cugraphrun",
        .request = {.timeout_us = (uint64_t)fmin(ceil(options.load.timeout_us), 0x1p53),
                    .wants_all_memory = wants_all_memory},
        .replaces = replaces,
        .verifies = verifies,
        .is_quiet = options.is_quiet,
    };
    if (!check_usage(&options, &capture) || !read_graphs(&options, graphs, &capture.request) ||
        !read_launch(&options, launch, &capture.request))
        return STATUS_BAD_INPUT;
    g_autoptr(Diagnostics) diags = diagnostics_new(options.is_strict);
    const int status = capture_run(&capture, diags);
    diag_print(diags, stderr);
    return status ? end_like(status) : diag_status(diags);
}
