// Finds the command on the command line and runs it.
#include "cli.h"

#include "trial/trial.h"

#include <locale.h>
#include <signal.h>
#include <string.h>

typedef struct {
    const char *name;
    ExitStatus (*run)(char **argv);
    const char *synopsis;
    const char *help;
} Command;

// The first is the default.
static const Command COMMANDS[] = {
    {"run", command_run, "[run] FILE", "build, launch, check, update and time a graph"},
    {"check", command_check, "check FILE...", "find all that can be known without a GPU"},
    {"dot", command_dot, "dot FILE", "draw the graph, as Graphviz source"},
    {"expand", command_expand, "expand FILE", "print the same graph as flat YAML"},
    {"schema", command_schema, "schema", "print the JSON Schema of a graph file, for editors"},
    {"compare", command_compare, "compare OLD NEW", "say what got slower or faster, in two graphs or reports"},
    {"tune", command_tune, "tune FILE -o OUT.yaml", "find a faster graph that does the same work"},
    {"capture", command_capture, "capture -o DIR -- CMD...", "save any program's CUDA graphs as graph files"},
    {"reduce", command_reduce, "reduce FILE -o DIR", "shrink a graph that fails, or cut one node out of any"},
    {"export", command_export, "export FILE -o DIR", "write the graph as a C program on the driver API"},
    {"devices", command_devices, "devices", "list the GPUs and what each can run"},
};

static void print_help(FILE *out) {
    fputs("Builds, checks and times CUDA graphs, from a YAML file that you write or capture from a program.\n"
          "Example: cugraphrun graphs/saxpy.yaml -D n=4Mi\n\nUsage:\n",
          out);
    for (size_t i = 0; i < G_N_ELEMENTS(COMMANDS); i++)
        fprintf(out, "  cugraphrun %-27s %s\n", COMMANDS[i].synopsis, COMMANDS[i].help);
    fputs("  cugraphrun --version\n\n"
          "'-' as FILE is standard input. 'cugraphrun COMMAND --help' lists a command's options.\n"
          "The tutorial is graphs/README.md. The manual is cugraphrun(1), and cugraphrun-graph(5) for the file.\n\n"
          "Exit status: 0 success, 1 a check failed, 2 bad input, 3 CUDA or an output failed, 4 timeout, 5 no GPU,\n"
          "6 compare cannot tell a slowdown from drift.\n",
          out);
}

static const Command *find_command(const char *name) {
    for (size_t i = 0; i < G_N_ELEMENTS(COMMANDS); i++)
        if (strcmp(COMMANDS[i].name, name) == 0)
            return &COMMANDS[i];
    return NULL;
}

// A word that is no file and is nearly a command was meant as one.
static bool reports_misspelt_command(const char *word) {
    Suggestion suggestion = {.wanted = word};
    for (size_t i = 0; i < G_N_ELEMENTS(COMMANDS); i++)
        suggestion_offer(&suggestion, COMMANDS[i].name);
    if (!suggestion.best || !text_is_identifier(word) || g_file_test(word, G_FILE_TEST_EXISTS))
        return false;
    g_autoptr(Diagnostics) diags = diagnostics_new(false);
    diag_suggest(diag_error(diags, DIAG_UNKNOWN_NAME, NOWHERE, "'%s' is neither a command nor a file", word),
                 &suggestion);
    diag_print(diags, stderr);
    return true;
}

// The write then fails, and is reported. Unlike SIG_IGN, a handler is not passed on to other programs.
static void survive_signal(G_GNUC_UNUSED int number) {}

static ExitStatus dispatch(char **argv) {
    const char *first = argv[1];
    if (!first) {
        print_help(stderr);
        return STATUS_BAD_INPUT;
    }
    if (strcmp(first, "help") == 0 && argv[2] && find_command(argv[2]))
        return find_command(argv[2])->run((char *[]){argv[2], "--help", NULL});
    if (g_strv_contains((const char *const[]){"--help", "-h", "help", NULL}, first)) {
        print_help(stdout);
        return STATUS_OK;
    }
    if (strcmp(first, "--version") == 0) {
        puts("cugraphrun " CUGRAPHRUN_VERSION);
        return STATUS_OK;
    }
    if (strcmp(first, TRIAL_CHILD_OPTION) == 0 && argv[2])
        return trial_serve((int)g_ascii_strtoll(argv[2], NULL, 10), argv[3] != NULL);
    if (find_command(first))
        return find_command(first)->run(argv + 1);
    if (reports_misspelt_command(first))
        return STATUS_BAD_INPUT;
    argv[0] = (char *)COMMANDS[0].name;
    return COMMANDS[0].run(argv);
}

int main(G_GNUC_UNUSED int argc, char **argv) {
    // All text is UTF-8 whatever the locale, and numbers always have a point.
    setlocale(LC_CTYPE, "C.UTF-8");
    signal(SIGPIPE, survive_signal);
    signal(SIGXFSZ, survive_signal);
    return (int)report_flush(dispatch(argv));
}
