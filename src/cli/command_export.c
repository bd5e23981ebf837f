// The command line of `cugraphrun export`.
#include "cli.h"

#include "export/export.h"

ExitStatus command_export(char **argv) {
    g_autofree char *output = NULL;
    gboolean replaces = false;
    const GOptionEntry own[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output, "Write the program to this folder", "DIR"},
        {"force", 0, 0, G_OPTION_ARG_NONE, &replaces, "Replace the folder if it exists"},
        {0},
    };
    const Usage usage = {"FILE -o DIR",
                         "Writes a graph as a C program that needs only the CUDA Toolkit.\n"
                         "Example: cugraphrun export graphs/saxpy.yaml -o saxpy && cd saxpy && make && ./graph",
                         OPTIONS_LOAD | OPTIONS_UPDATE | OPTIONS_JSON | OPTIONS_DEVICE,
                         own,
                         1,
                         1};
    g_auto(Options) options = {0};
    if (!options_parse(argv, &usage, &options) || !options_check_folder(&options, output))
        return STATUS_BAD_INPUT;
    Printer *printer = printer_new(options.report, NULL);
    export_file(&options.load, &(ExportOptions){output, replaces, options.device}, printer);
    return printer_finish(printer);
}
