// Usage: bench_yaml FILE
// CPU seconds for libyaml's events alone and for the tree, each the least of a few tries, and the peak of memory.
#include "yaml/tree.h"

#include <math.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>
#include <yaml.h>

enum { TRIES = 3 };

static void read_events(GBytes *bytes) {
    yaml_parser_t parser;
    yaml_parser_initialize(&parser);
    yaml_parser_set_input_string(&parser, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
    yaml_event_t event;
    while (yaml_parser_parse(&parser, &event) && event.type != YAML_NO_EVENT)
        yaml_event_delete(&event);
    yaml_parser_delete(&parser);
}

static void read_tree(GBytes *bytes) {
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(Diagnostics) diags = diagnostics_new(false);
    if (tree_parse(arena, "input", bytes, diags))
        return;
    diag_print(diags, stderr);
    exit(STATUS_BAD_INPUT);
}

static double seconds(void (*work)(GBytes *), GBytes *bytes) {
    const clock_t start = clock();
    work(bytes);
    return (double)(clock() - start) / CLOCKS_PER_SEC;
}

int main(int argc, char **argv) {
    g_autoptr(GBytes) bytes = argc == 2 ? tree_read_file(argv[1], NOWHERE, NULL) : NULL;
    if (!bytes) {
        fputs("usage: bench_yaml FILE, which must be readable\n", stderr);
        return STATUS_BAD_INPUT;
    }
    double tree = INFINITY;
    double events = INFINITY;
    for (int i = 0; i < TRIES; i++) {
        tree = fmin(tree, seconds(read_tree, bytes));
        events = fmin(events, seconds(read_events, bytes));
    }
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("{\"events_s\": %.3f, \"tree_s\": %.3f, \"peak_mib\": %ld}\n", events, tree, usage.ru_maxrss / 1024);
    return STATUS_OK;
}
