// The steps of `updates`.
#include "resolver.h"

#include <string.h>

enum { NAME, PATH, METHOD, RESULT, ON_FAILURE, PARAMS, MODULES, BUFFERS, NODES, GRAPHS, EXPECT, KEY_COUNT };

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
    [PARAMS] = {"params", "A merge patch on params.", FORM_NAMED | FORM_ANY},
    [MODULES] = {"modules", "A merge patch on modules.", FORM_NAMED | FORM_ANY},
    [BUFFERS] = {"buffers", "A merge patch on buffers.", FORM_NAMED | FORM_ANY},
    [NODES] = {"nodes", "A merge patch on nodes.", FORM_NAMED | FORM_ANY},
    [GRAPHS] = {"graphs", "A merge patch on graphs.", FORM_NAMED | FORM_ANY},
    [EXPECT] = {"expect", "A merge patch on expect; null drops it all.", FORM_NAMED | FORM_ANY},
    {0},
};

static const Value *read_patch(Arena *arena, const Value *step, const Value *const *found) {
    Pair *pairs = ARENA_NEW(arena, Pair, KEY_COUNT);
    Value patch = {step->place, .kind = VALUE_MAP, .pairs = pairs};
    for (uint32_t key = PARAMS; key < KEY_COUNT; key++) {
        const Pair *pair = tree_find(step, UPDATE_KEYS[key].name);
        if (pair && (found[key] || key == EXPECT))
            pairs[patch.count++] = *pair;
    }
    return arena_copy(arena, &patch, sizeof patch);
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

static bool same_type(const char *a, const char *b) {
    const int type = word_find(NODE_TYPE_WORDS, a);
    return type >= 0 ? type == word_find(NODE_TYPE_WORDS, b) : strcmp(a, b) == 0;
}

const Value *plan_patch(Arena *arena, const Value *root, const Value *patch) {
    return tree_patch(arena, root, patch, same_type);
}
