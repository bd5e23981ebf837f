#include "commands.h"
#include "options.h"

#include "plan/resolve.h"

ExitStatus command_schema(char **argv) {
    const Usage usage = {"", "Prints the JSON Schema of a graph file, with which editors complete and check one."};
    g_auto(Options) options = {0};
    if (!options_parse(argv, &usage, &options))
        return STATUS_BAD_INPUT;
    json_auto_t *schema = plan_schema();
    json_dumpf(schema, stdout, JSON_INDENT(2));
    putchar('\n');
    return STATUS_OK;
}
