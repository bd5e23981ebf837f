// Resolves a graph file as a whole, section by section.
#include "resolver.h"

const Key FILE_KEYS[] = {
    [FILE_VERSION] = {"version", "The version of the format: 1.", FORM_SCALAR},
    [FILE_NAME] = {"name", "A title for the report.", FORM_SCALAR},
    [FILE_PARAMS] = {"params", "Named expressions, which -D overrides.", FORM_NAMED | FORM_SCALAR},
    [FILE_MODULES] = {"modules", "CUDA source, a path or a mapping, by name.", FORM_NAMED | FORM_SCALAR | FORM_TABLE,
                      .table = MODULE_KEYS},
    [FILE_BUFFERS] = {"buffers", "Memory and its initial data, by name.", FORM_NAMED | FORM_TABLE,
                      .table = BUFFER_KEYS},
    [FILE_SEMAPHORES] = {"semaphores", "External semaphores, by name.", FORM_NAMED | FORM_TABLE,
                         .table = SEMAPHORE_KEYS},
    [FILE_PARTITIONS] = {"partitions", "Sets of multiprocessors, by name, for nodes to run on.",
                         FORM_NAMED | FORM_TABLE, .table = PARTITION_KEYS},
    [FILE_LIMITS] = {"limits", "The sizes of the stack, the heap and more.", FORM_TABLE, .table = LIMIT_KEYS},
    [FILE_GRAPHS] = {"graphs", "More graphs, to use, launch or pass to a kernel.", FORM_NAMED | FORM_TABLE,
                     .table = GRAPH_KEYS},
    [FILE_SETUP] = {"setup", "Nodes that run once, untimed, to make the initial data.", FORM_NODES},
    [FILE_NODES] = {"nodes", "The nodes of the main graph, by name.", FORM_NODES, true},
    [FILE_FLAGS] = {"flags", "How the main graph is instantiated.", FORM_SCALAR | FORM_LIST, .words = FLAG_WORDS},
    [FILE_LAUNCH] = {"launch", "The graphs that the host launches, in order. Default [main].",
                     FORM_SCALAR | FORM_TABLE | FORM_LIST, .table = LAUNCH_KEYS},
    [FILE_LAUNCHES] = {"launches", "How many launches make one run. Default 1.", FORM_SCALAR},
    [FILE_EACH_LAUNCH] = {"each_launch", "Params that change before every launch.", FORM_TABLE,
                          .table = EACH_LAUNCH_KEYS},
    [FILE_SPANS] = {"spans", "Pairs of events, [from, to], whose distance is timed.",
                    FORM_NAMED | FORM_SCALAR | FORM_LIST},
    [FILE_WORK] = {"work", "What one run does, for the report to give its throughput.", FORM_TABLE, .table = WORK_KEYS},
    [FILE_EXPECT] = {"expect", "What views hold after a run: an expression in i, a list or a mapping.",
                     FORM_NAMED | FORM_ANY, .table = EXPECT_KEYS},
    [FILE_SAVE] = {"save", "A path, .npy or raw, for each view to save.", FORM_NAMED | FORM_SCALAR},
    [FILE_UPDATES] = {"updates", "Changes to apply to the executable graph, in turn.", FORM_TABLE | FORM_LIST,
                      .table = UPDATE_KEYS},
    {0},
};

// Whether a section that declares names is misspelt or of the wrong form. Each use of a name would be one more error.
static bool lacks_names(const Value *root, const Value *const *file) {
    for (FileKey key = FILE_PARAMS; key <= FILE_GRAPHS; key++) {
        Suggestion suggestion = {.wanted = FILE_KEYS[key].name};
        for (uint32_t i = 0; i < root->count && !file[key]; i++)
            if (root->pairs[i].value.kind != VALUE_NULL && !g_str_has_prefix(root->pairs[i].key.text, "x-"))
                suggestion_offer(&suggestion, root->pairs[i].key.text);
        if (suggestion.best)
            return true;
    }
    return false;
}

// A later format may give any key another meaning, so its version is all that can be judged.
static bool check_version(Reader *reader, const Value *version) {
    Number number = number_integer(1);
    if (!read_number(reader, version, &number))
        return false;
    if (number_to_real(number) == 1)
        return true;
    diag_error(reader->diags, DIAG_BAD_VALUE, version->place, "this file is of version %s, and cugraphrun %s reads 1",
               version->text, CUGRAPHRUN_VERSION);
    return false;
}

static void resolve_sections(Resolver *resolver, const Value *const *file) {
    Reader *reader = &resolver->reader;
    reader->plan->name = file[FILE_NAME] ? file[FILE_NAME]->text : NULL;
    declare_params(resolver, file[FILE_PARAMS]);
    declare_graphs(resolver, file);
    resolve_each_launch(resolver, file[FILE_EACH_LAUNCH], file[FILE_LAUNCHES]);
    resolve_launches(resolver, file);
    resolve_modules(resolver, file[FILE_MODULES]);
    resolve_buffers(resolver, file[FILE_BUFFERS]);
    resolve_semaphores(resolver, file[FILE_SEMAPHORES]);
    resolve_limits(resolver, file[FILE_LIMITS]);
    resolve_partitions(resolver, file[FILE_PARTITIONS]);
    resolve_graphs(resolver, file[FILE_SETUP]);
    if (reader->is_exhausted) {
        // Some nodes were never reached, and have no payload.
        for (uint32_t i = 0; i < reader->plan->nodes->len; i++)
            plan_node(reader->plan, i)->has_failed = true;
        return;
    }
    reader->scope = &resolver->launched_scope;
    resolve_spans(resolver, file[FILE_SPANS]);
    if (resolver->purpose != PURPOSE_LAUNCH) {
        resolve_work(resolver, file[FILE_WORK]);
        resolve_expectations(resolver, file[FILE_EXPECT]);
    }
    if (resolver->purpose == PURPOSE_FILE) {
        resolve_saves(resolver, file[FILE_SAVE]);
        resolve_peeks(resolver);
        resolve_updates(resolver, file[FILE_UPDATES]);
    }
    finish_params(resolver, file[FILE_PARAMS]);
}

static bool read_file_keys(Reader *reader, const Value *root, const Value **file) {
    if (!check_version(reader, tree_get(root, "version")))
        return false;
    const KeyQuery query = {"a graph file", root->place, FILE_KEYS, file, .ignored_prefix = "x-"};
    if (keys_read(root, &query, reader->diags))
        return true;
    reader->plan->is_partial = true;
    return root->kind == VALUE_MAP && !lacks_names(root, file);
}

// `resolver` has only what it is to resolve, and for which purpose.
static Plan *resolve(Resolver resolver, uint64_t launch, uint64_t *steps, Diagnostics *diags) {
    Plan *plan = plan_new();
    Binding builtins[] = {
        {"main", .kind = BINDING_GRAPH, .is_known = true, .term = {TERM_GRAPH, .graph = MAIN_GRAPH}},
        {"launch", .kind = BINDING_INDEX, .is_known = true, .term = {TERM_NUMBER, .number = number_unsigned(launch)}},
    };
    resolver.named = g_array_new(false, true, sizeof(NamedGraph));
    resolver.builtin_scope = (Scope){.locals = builtins, .local_count = resolver.purpose == PURPOSE_LAUNCH ? 2 : 1};
    resolver.file_scope = (Scope){&resolver.builtin_scope, g_hash_table_new(g_str_hash, g_str_equal)};
    resolver.launched_scope = (Scope){&resolver.file_scope, g_hash_table_new(g_str_hash, g_str_equal)};
    reader_init(&resolver.reader, plan, diags);
    resolver.reader.scope = &resolver.file_scope;
    resolver.reader.steps = steps ? *steps : 0;

    const Value *file[FILE_KEY_COUNT];
    if (read_file_keys(&resolver.reader, resolver.root, file))
        resolve_sections(&resolver, file);
    else
        plan->is_partial = true;

    // cuGraphExecNodeSetParams cannot change a call that allocates, as one of cuBLAS does.
    if (plan->each_launch && !resolver.has_launch_method && plan_has_calls(plan))
        plan->each_launch_method = METHOD_GRAPH;
    if (steps)
        *steps = resolver.reader.steps;
    reader_clear(&resolver.reader);
    g_hash_table_unref(resolver.file_scope.table);
    g_hash_table_unref(resolver.launched_scope.table);
    g_array_unref(resolver.named);
    return plan;
}

Plan *plan_resolve(const Value *root, PlanPurpose purpose, uint64_t *steps, Diagnostics *diags) {
    return resolve((Resolver){.purpose = purpose, .root = root}, 0, steps, diags);
}

Plan *plan_resolve_launch(const Value *stage_root, const Value *root, uint64_t launch, uint64_t *steps,
                          Diagnostics *diags) {
    Plan *plan =
        resolve((Resolver){.purpose = PURPOSE_LAUNCH, .root = root, .stage_root = stage_root}, launch, steps, diags);
    plan->launch_index = (uint32_t)launch;
    return plan;
}

Plan *plan_resolve_file(const Value *root, const GArray *peeks, Diagnostics *diags) {
    return resolve((Resolver){.purpose = PURPOSE_FILE, .root = root, .peeks = peeks}, 0, NULL, diags);
}
