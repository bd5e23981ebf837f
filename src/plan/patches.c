// Reads the keys that change the file over time: the steps of `updates`, and `each_launch`.
#include "resolver.h"

#include <inttypes.h>
#include <string.h>

// A step's patch starts at EXPECT, and that of a launch at PARAMS.
enum { NAME, PATH, METHOD, RESULT, ON_FAILURE, EXPECT, WORK, LAUNCHES, EACH_LAUNCH, PARAMS, MODULES, BUFFERS, NODES };
enum { GRAPHS = NODES + 1, SETUP, SEMAPHORES, SPANS, FLAGS, LAUNCH, KEY_COUNT };
enum { EACH_PARAMS, EACH_PATCHES, EACH_METHOD, EACH_KEY_COUNT };

static const Word STEP_METHOD_WORDS[] = {{"graph"}, {"nodes"}, {0}};
static const Word FAILURE_WORDS[] = {{"reinstantiate"}, {"keep"}, {0}};

const Key UPDATE_KEYS[] = {
    [NAME] = {"name", "For the report.", FORM_SCALAR},
    [PATH] = {"file", "A whole graph file, in place of a patch.", FORM_SCALAR},
    [METHOD] = {"method", "graph: cuGraphExecUpdate, the default. nodes: cuGraphExecNodeSetParams.", FORM_SCALAR,
                .words = STEP_METHOD_WORDS},
    [RESULT] = {"result", "The outcome to expect.", FORM_SCALAR, .words = UPDATE_RESULT_WORDS},
    [ON_FAILURE] = {"on_failure", "reinstantiate, the default, runs the new graph afresh; keep runs the old one.",
                    FORM_SCALAR, .words = FAILURE_WORDS},
    [EXPECT] = {"expect", "A merge patch on expect; null drops it all.", FORM_NAMED | FORM_ANY},
    [WORK] = {"work", "A merge patch on work.", FORM_NAMED | FORM_ANY},
    [LAUNCHES] = {"launches", "Replaces launches.", FORM_SCALAR},
    [EACH_LAUNCH] = {"each_launch", "A merge patch on each_launch.", FORM_NAMED | FORM_ANY},
    [PARAMS] = {"params", "A merge patch on params.", FORM_NAMED | FORM_ANY},
    [MODULES] = {"modules", "A merge patch on modules.", FORM_NAMED | FORM_ANY},
    [BUFFERS] = {"buffers", "A merge patch on buffers.", FORM_NAMED | FORM_ANY},
    [NODES] = {"nodes", "A merge patch on nodes.", FORM_NAMED | FORM_ANY},
    [GRAPHS] = {"graphs", "A merge patch on graphs.", FORM_NAMED | FORM_ANY},
    [SETUP] = {"setup", "A merge patch on setup.", FORM_NAMED | FORM_ANY},
    [SEMAPHORES] = {"semaphores", "A merge patch on semaphores.", FORM_NAMED | FORM_ANY},
    [SPANS] = {"spans", "A merge patch on spans.", FORM_NAMED | FORM_ANY},
    [FLAGS] = {"flags", "Replaces flags.", FORM_SCALAR | FORM_LIST, .words = FLAG_WORDS},
    [LAUNCH] = {"launch", "Replaces launch.", FORM_SCALAR | FORM_TABLE | FORM_LIST, .table = LAUNCH_KEYS},
    {0},
};

const Key EACH_LAUNCH_KEYS[] = {
    [EACH_PARAMS] = {"params", "Expressions in launch, which counts from 0.", FORM_NAMED | FORM_SCALAR},
    [EACH_PATCHES] = {"patches", "For each launch, a merge patch on the file.", FORM_TABLE | FORM_LIST,
                      .table = &UPDATE_KEYS[PARAMS]},
    [EACH_METHOD] = {"method", "How the change is applied. Default: nodes, or graph for a file with a library call.",
                     FORM_SCALAR, .words = METHOD_WORDS},
    {0},
};

// A null deletes a section, except those from `params` to `graphs`, where it is an empty patch.
static const Value *read_patch(Arena *arena, const Value *step, const Value *const *found) {
    Pair *pairs = ARENA_NEW(arena, Pair, KEY_COUNT);
    Value patch = {step->place, .kind = VALUE_MAP, .pairs = pairs};
    for (uint32_t key = EXPECT; key < KEY_COUNT; key++) {
        const Pair *pair = tree_find(step, UPDATE_KEYS[key].name);
        if (pair && (found[key] || key < PARAMS || key > GRAPHS))
            pairs[patch.count++] = *pair;
    }
    return ARENA_COPY(arena, &patch);
}

static bool read_step(Reader *reader, const Value *map, UpdateStep *step) {
    const Value *found[KEY_COUNT];
    bool ok = keys_read(map, &(KeyQuery){"an update", map->place, UPDATE_KEYS, found}, reader->diags);
    int method = METHOD_GRAPH;
    int result = UPDATE_UNKNOWN;
    int keeps = false;
    ok &= read_word(reader, found[METHOD], STEP_METHOD_WORDS, "method", &method);
    ok &= read_word(reader, found[RESULT], UPDATE_RESULT_WORDS, "result", &result);
    ok &= read_word(reader, found[ON_FAILURE], FAILURE_WORDS, "way to fail", &keeps);
    *step = (UpdateStep){.name = found[NAME] ? found[NAME]->text : NULL,
                         .place = found[PATH] ? found[PATH]->place : map->place,
                         .patch = read_patch(reader->plan->arena, map, found),
                         .method = (UpdateMethod)method,
                         .declared = (UpdateResult)result,
                         .declared_place = found[RESULT] ? found[RESULT]->place : map->place,
                         .keeps_on_failure = keeps};
    if (found[PATH] && step->patch->count) {
        diag_error(reader->diags, DIAG_BAD_VALUE, step->patch->pairs[0].key.place,
                   "'file' takes a whole file in place of a patch, so '%s' does not go with it",
                   step->patch->pairs[0].key.text);
        return false;
    }
    return read_path(reader, found[PATH], &step->file) && ok;
}

static void add_names(const char *text, GHashTable *names) {
    static const char NAME_CHARACTERS[] = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_";
    while (*(text += strcspn(text, NAME_CHARACTERS))) {
        const size_t length = strspn(text, NAME_CHARACTERS);
        if (!g_ascii_isdigit(*text))
            g_hash_table_add(names, g_strndup(text, length));
        text += length;
    }
}

// All that could be a use of a param. A key is one only within a view, such as x(0..n).
static void collect_names(const Value *value, GHashTable *names) {
    if (value->kind == VALUE_SCALAR)
        add_names(value->text, names);
    for (uint32_t i = 0; i < value->count; i++) {
        if (value->kind == VALUE_MAP && !text_is_identifier(value->pairs[i].key.text))
            add_names(value->pairs[i].key.text, names);
        collect_names(value->kind == VALUE_MAP ? &value->pairs[i].value : &value->items[i], names);
    }
}

// A patch may add a param, so a misspelt one would change nothing, and the update succeed.
static void warn_of_unused_params(Resolver *resolver, const Value *params, GHashTable **names) {
    for (uint32_t i = 0; i < pair_count(params); i++) {
        const Value *key = &params->pairs[i].key;
        if (scope_find(&resolver->file_scope, key->text))
            continue;
        if (!*names) {
            *names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
            collect_names(resolver->root, *names);
        }
        if (g_hash_table_contains(*names, key->text))
            continue;
        Suggestion suggestion = {.wanted = key->text};
        scope_suggest(&resolver->file_scope, &suggestion);
        diag_suggest(diag_warning(resolver->reader.diags, DIAG_IGNORED, key->place,
                                  "the file has no param '%s', and nothing uses it", key->text),
                     &suggestion);
    }
}

void resolve_updates(Resolver *resolver, const Value *updates) {
    g_autoptr(GHashTable) names = NULL;
    bool patches_this_file = true;
    for (uint32_t i = 0; i < tree_item_count(updates); i++) {
        UpdateStep step;
        if (!read_step(&resolver->reader, tree_item(updates, i), &step))
            continue;
        g_array_append_val(resolver->reader.plan->updates, step);
        patches_this_file &= !step.file;
        if (patches_this_file)
            warn_of_unused_params(resolver, tree_get(step.patch, "params"), &names);
    }
}

static void read_launch_patches(Resolver *resolver, const Value *list) {
    Reader *reader = &resolver->reader;
    g_autoptr(GHashTable) names = NULL;
    Value *patches = ARENA_NEW(reader->plan->arena, Value, tree_item_count(list));
    reader->plan->launch_patches = patches;
    for (uint32_t i = 0; i < tree_item_count(list); i++) {
        const Value *item = tree_item(list, i);
        const Value *found[KEY_COUNT] = {0};
        keys_read(item, &(KeyQuery){"the patch of a launch", item->place, &UPDATE_KEYS[PARAMS], &found[PARAMS]},
                  reader->diags);
        patches[i] = *read_patch(reader->plan->arena, item, found);
        warn_of_unused_params(resolver, found[PARAMS], &names);
    }
}

void resolve_each_launch(Resolver *resolver, const Value *each_launch, const Value *launches) {
    Reader *reader = &resolver->reader;
    Plan *plan = reader->plan;
    const Value *found[EACH_KEY_COUNT] = {0};
    // The file's own plan has checked these keys. To check the patches again for each launch would take quadratic time.
    const bool is_launch = resolver->purpose == PURPOSE_LAUNCH;
    if (each_launch && is_launch) {
        for (uint32_t key = 0; key < EACH_KEY_COUNT; key++)
            found[key] = tree_get(each_launch, EACH_LAUNCH_KEYS[key].name);
    } else if (each_launch &&
               !keys_read(each_launch, &(KeyQuery){"'each_launch'", each_launch->place, EACH_LAUNCH_KEYS, found},
                          reader->diags)) {
        found[EACH_PARAMS] = found[EACH_PATCHES] = NULL;
    } else if (each_launch && !found[EACH_PARAMS] && !found[EACH_PATCHES]) {
        diag_error(reader->diags, DIAG_MISSING_KEY, each_launch->place, "'each_launch' needs 'params' or 'patches'");
    }
    const Value *patches = found[EACH_PATCHES];
    plan->each_launch = found[EACH_PARAMS] ? found[EACH_PARAMS] : patches;
    override_params(resolver, found[EACH_PARAMS]);
    if (patches && !is_launch)
        read_launch_patches(resolver, patches);
    int method = METHOD_NODES;
    read_word(reader, found[EACH_METHOD], METHOD_WORDS, "method", &method);
    plan->each_launch_method = (UpdateMethod)method;
    resolver->has_launch_method = found[EACH_METHOD];
    int64_t count = MAX(tree_item_count(patches), 1);
    if (read_integer(reader, launches, "launches", 1, INT32_MAX, &count) && patches && !is_launch &&
        count != tree_item_count(patches))
        diag_help(diag_error(reader->diags, DIAG_BAD_VALUE, patches->place,
                             "'patches' has %u item%s, and 'launches' is %" PRId64, tree_item_count(patches),
                             plural(tree_item_count(patches)), count),
                  "give one patch for each launch, with {} for no change");
    plan->launches = (uint64_t)count;
}

static bool same_type(const char *a, const char *b) {
    const int type = word_find(NODE_TYPE_WORDS, a);
    return type >= 0 ? type == word_find(NODE_TYPE_WORDS, b) : strcmp(a, b) == 0;
}

const Value *plan_patch(Arena *arena, const Value *root, const Value *patch) {
    return tree_patch(arena, root, patch, same_type);
}
