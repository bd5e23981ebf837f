// Usage: bench_yaml FILE
// CPU seconds for libyaml's events alone, for the tree, and for reading the keys of its `nodes`, which are kernels.
// Each is the least of a few tries.
#include "yaml/keys.h"

#include <math.h>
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

static bool read_keys(const Value *nodes, Diagnostics *diags) {
    static const Key COMMON[] = {{"type", NULL, FORM_SCALAR, true}, {"after", NULL, FORM_SCALAR | FORM_LIST}, {0}};
    static const Key KERNEL[] = {{"function", NULL, FORM_SCALAR, true},
                                 {"grid", NULL, FORM_SCALAR | FORM_LIST},
                                 {"block", NULL, FORM_SCALAR | FORM_LIST},
                                 {"args", NULL, FORM_ANY | FORM_LIST},
                                 {0}};
    const Value *common[G_N_ELEMENTS(COMMON)];
    const Value *kernel[G_N_ELEMENTS(KERNEL)];
    const KeyQuery query = {"a kernel", NOWHERE, KERNEL, kernel, COMMON, common};
    bool is_sound = nodes && nodes->kind == VALUE_MAP;
    for (uint32_t i = 0; is_sound && i < nodes->count; i++)
        is_sound = keys_read(&nodes->pairs[i].value, &query, diags);
    return is_sound;
}

static void end_lap(clock_t *start, double *least) {
    const clock_t now = clock();
    *least = fmin(*least, (double)(now - *start) / CLOCKS_PER_SEC);
    *start = now;
}

int main(int argc, char **argv) {
    g_autoptr(Diagnostics) diags = diagnostics_new(false);
    g_autoptr(GBytes) bytes = argc == 2 ? tree_read_file(argv[1], NOWHERE, diags) : NULL;
    double events = INFINITY;
    double tree = INFINITY;
    double keys = INFINITY;
    bool is_sound = bytes && g_bytes_get_size(bytes);
    for (int i = 0; is_sound && i < TRIES; i++) {
        g_autoptr(Arena) arena = arena_new();
        clock_t start = clock();
        read_events(bytes);
        end_lap(&start, &events);
        const Value *root = tree_parse(arena, argv[1], bytes, diags);
        end_lap(&start, &tree);
        is_sound = read_keys(tree_get(root, "nodes"), diags);
        end_lap(&start, &keys);
    }
    if (!is_sound) {
        diag_print(diags, stderr);
        fputs("usage: bench_yaml FILE, a graph of kernel nodes\n", stderr);
        return STATUS_BAD_INPUT;
    }
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("{\"events_s\": %.3f, \"tree_s\": %.3f, \"keys_s\": %.3f, \"peak_mib\": %ld}\n", events, tree, keys,
           usage.ru_maxrss / 1024);
    return STATUS_OK;
}
