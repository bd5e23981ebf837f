#include "commands.h"
#include "options.h"

#include "pipeline/views.h"

ExitStatus command_dot(char **argv) {
    g_autofree char *output = NULL;
    g_autofree char *report = NULL;
    gboolean is_unfolded = false;
    const GOptionEntry own[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output, "Write to this file", "OUT.dot"},
        {"unfold", 0, 0, G_OPTION_ARG_NONE, &is_unfolded, "Draw each node of a 'for' on its own"},
        {"report", 0, 0, G_OPTION_ARG_FILENAME, &report, "Colour nodes by their time in 'run --profile --json'",
         "REPORT.json"},
        {0},
    };
    const Usage usage = {
        "FILE", "Prints a graph as Graphviz source: cugraphrun dot FILE | dot -Tsvg >graph.svg", OPTIONS_LOAD, own, 1,
        1};
    g_auto(Options) options = {0};
    if (!options_parse(argv, &usage, &options))
        return STATUS_BAD_INPUT;
    return pipeline_dot(&options.load, &(ViewOptions){output, report, is_unfolded});
}
