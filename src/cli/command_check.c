#include "commands.h"
#include "options.h"

#include "pipeline/check.h"

ExitStatus command_check(char **argv) {
    const Usage usage = {"FILE...",
                         "Finds all that can be known of graph files without a GPU. Executes nothing.",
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
