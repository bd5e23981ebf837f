// The commands that read a graph file or print its schema without a GPU: check, dot, expand and schema.

#include "cli.h"

#include "pipeline/pipeline.h"
#include "plan/resolve.h"

ExitStatus command_check(char **argv) {
    const Usage usage = {
        "FILE...",
        "Finds mistakes, races and updates that will be refused in graph files. Needs no GPU, and executes nothing.\n"
        "Example: cugraphrun check --strict graphs/*.yaml",
        OPTIONS_LOAD | OPTIONS_UPDATE | OPTIONS_JSON,
        NULL,
        1,
        UINT32_MAX};
    g_auto(Options) options = {0};
    if (!options_parse(argv, &usage, &options))
        return STATUS_BAD_INPUT;
    Printer *printer = printer_new(options.report, NULL);
    for (char **path = options.operands; *path; path++) {
        options.load.path = *path;
        pipeline_check(&options.load, printer);
    }
    return printer_finish(printer);
}

ExitStatus command_dot(char **argv) {
    g_autofree char *output = NULL;
    g_autofree char *report = NULL;
    gboolean is_unfolded = false;
    const GOptionEntry own[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output, "Write to this file", "OUT.dot"},
        {"unfold", 0, 0, G_OPTION_ARG_NONE, &is_unfolded, "Draw each node of a 'for' on its own"},
        {"report", 0, 0, G_OPTION_ARG_FILENAME, &report,
         "Show the times or the flow of data in 'run --profile --observe --json'", "REPORT.json"},
        {0},
    };
    const Usage usage = {
        "FILE",
        "Prints a graph as Graphviz source.\nExample: cugraphrun dot graphs/newton.yaml | dot -Tsvg >graph.svg",
        OPTIONS_LOAD,
        own,
        1,
        1};
    g_auto(Options) options = {0};
    if (!options_parse(argv, &usage, &options))
        return STATUS_BAD_INPUT;
    return pipeline_dot(&options.load, &(ViewOptions){output, report, is_unfolded});
}

ExitStatus command_expand(char **argv) {
    g_autofree char *output = NULL;
    const GOptionEntry own[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output, "Write to this file, with paths relative to it", "OUT.yaml"},
        {0},
    };
    const Usage usage = {"FILE",
                         "Prints the same graph as flat YAML, with no params, 'for' or aliases.\n"
                         "Example: cugraphrun expand graphs/pipeline.yaml -D chunks=2",
                         OPTIONS_LOAD | OPTIONS_UPDATE,
                         own,
                         1,
                         1};
    g_auto(Options) options = {0};
    if (!options_parse(argv, &usage, &options))
        return STATUS_BAD_INPUT;
    return pipeline_expand(&options.load, &(ViewOptions){output});
}

ExitStatus command_schema(char **argv) {
    const Usage usage = {"", "Prints the JSON Schema of a graph file, with which editors complete and check one.\n"
                             "Example: cugraphrun schema >cugraphrun.schema.json"};
    g_auto(Options) options = {0};
    if (!options_parse(argv, &usage, &options))
        return STATUS_BAD_INPUT;
    json_auto_t *schema = plan_schema();
    json_dumpf(schema, stdout, JSON_INDENT(2));
    putchar('\n');
    return STATUS_OK;
}
