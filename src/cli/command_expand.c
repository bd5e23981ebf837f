#include "commands.h"
#include "options.h"

#include "pipeline/views.h"

ExitStatus command_expand(char **argv) {
    g_autofree char *output = NULL;
    const GOptionEntry own[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output, "Write to this file, with paths relative to it", "OUT.yaml"},
        {0},
    };
    const Usage usage = {"FILE",
                         "Prints the same graph as flat YAML, with no params, 'for' or aliases.",
                         OPTIONS_LOAD | OPTIONS_UPDATE,
                         own,
                         1,
                         1};
    g_auto(Options) options = {0};
    if (!options_parse(argv, &usage, &options))
        return STATUS_BAD_INPUT;
    return pipeline_expand(&options.load, &(ViewOptions){output});
}
