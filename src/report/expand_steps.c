// Updates and each_launch. Each plan is written flat and read back, and the trees are compared.
#include "expand_private.h"

#include <string.h>

typedef struct {
    GArray *header; // Pair: the step's own keys
    Place place;
    bool is_dropped;
    GString *text;
    GPtrArray *launches; // GString
    Place each_launch_place;
    UpdateMethod method;
} Stage;

struct Expansion {
    Arena *arena;
    const char *folder;
    GArray *stages;
};

static void free_text(gpointer text) {
    if (text)
        g_string_free(text, true);
}

static void clear_stage(gpointer data) {
    Stage *stage = data;
    g_array_unref(stage->header);
    free_text(stage->text);
    g_ptr_array_unref(stage->launches);
}

static Stage *stage_at(const Expansion *expansion, uint32_t index) {
    return &g_array_index(expansion->stages, Stage, index);
}

Expansion *expansion_new(const char *folder) {
    Expansion *expansion = g_new(Expansion, 1);
    *expansion = (Expansion){arena_new(), .stages = g_array_new(false, false, sizeof(Stage))};
    expansion->folder = folder ? arena_strdup(expansion->arena, folder) : NULL;
    g_array_set_clear_func(expansion->stages, clear_stage);
    return expansion;
}

void expansion_free(Expansion *expansion) {
    if (!expansion)
        return;
    g_array_unref(expansion->stages);
    arena_free(expansion->arena);
    g_free(expansion);
}

static void add_word(Arena *arena, GArray *pairs, const char *key, const char *word) {
    flat_add_pair(pairs, key, word ? flat_scalar(arena, word) : NULL);
}

void expansion_add_stage(Expansion *expansion, const Plan *plan, const UpdateStep *step, bool is_dropped) {
    Arena *arena = expansion->arena;
    const Stage stage = {.header = g_array_new(false, false, sizeof(Pair)),
                         .place = step ? step->place : NOWHERE,
                         .is_dropped = is_dropped,
                         .text = expand_plan(plan, expansion->folder),
                         .launches = g_ptr_array_new_with_free_func(free_text),
                         .each_launch_place = plan->each_launch ? plan->each_launch->place : NOWHERE,
                         .method = plan->each_launch_method};
    g_array_append_val(expansion->stages, stage);
    if (!step)
        return;
    add_word(arena, stage.header, "name", step->name);
    add_word(arena, stage.header, "method", METHOD_WORDS[step->method].name);
    add_word(arena, stage.header, "result",
             step->declared == UPDATE_UNKNOWN ? NULL : update_result_name(step->declared));
    add_word(arena, stage.header, "on_failure", step->keeps_on_failure ? "keep" : NULL);
}

void expansion_add_launch(Expansion *expansion, const Plan *plan) {
    g_ptr_array_add(stage_at(expansion, expansion->stages->len - 1)->launches, expand_plan(plan, expansion->folder));
}

// A name that the file has no other use for.
static const char *counter_name(const Expansion *expansion, const char *name) {
    for (uint32_t i = 0; i < expansion->stages->len; i++)
        while (strstr(stage_at(expansion, i)->text->str, name))
            name = arena_printf(expansion->arena, "%s_", name);
    return name;
}

static const Value *read_back(Arena *arena, const GString *text, Place place, Diagnostics *diags) {
    g_autoptr(Diagnostics) own = diagnostics_new(false);
    g_autoptr(GBytes) bytes = g_bytes_new_static(text->str, text->len);
    const Value *tree = tree_parse(arena, "", bytes, own);
    if (!tree)
        diag_error(diags, DIAG_LIMIT, place, "the flat file would pass a limit: %s", diag_at(own, 0)->message);
    return tree;
}

static const Value *one_pair(Arena *arena, const char *key, const Value *value) {
    g_autoptr(GArray) pairs = g_array_new(false, false, sizeof(Pair));
    flat_add_pair(pairs, key, value);
    return flat_map(arena, pairs);
}

// A mapping of the sections that `keys` names, each blended from all trees. NULL after an error.
static const Value *blend_sections(Blend blend, const char *const *keys, const GPtrArray *trees, Place place,
                                   const char *between, Diagnostics *diags) {
    g_autofree const Value **parts = g_new(const Value *, trees->len);
    for (uint32_t k = 0; k < trees->len; k++) {
        g_autoptr(GArray) pairs = g_array_new(false, false, sizeof(Pair));
        for (const char *const *key = keys; *key; key++)
            flat_add_pair(pairs, *key, tree_get(trees->pdata[k], *key));
        parts[k] = flat_map(blend.arena, pairs);
    }
    const Value *blended = blend_values(&blend, "", parts, trees->len);
    if (!blended)
        diag_help(diag_error(diags, DIAG_BAD_VALUE, place, "no flat file can say how '%s' changes between %s",
                             blend.conflict, between),
                  "only numbers and views can change there; expand a copy of the file without this");
    return blended;
}

// The sections of `over` in place of those of `under`, in the order of a flat file.
static const Value *overlay(Arena *arena, const Value *under, const Value *over) {
    static const char *const SECTIONS[] = {"name",  "params", "modules", "buffers", "semaphores", "graphs",
                                           "setup", "nodes",  "flags",   "launch",  "launches",   "each_launch",
                                           "spans", "expect", "save",    "updates"};
    g_autoptr(GArray) pairs = g_array_new(false, false, sizeof(Pair));
    for (size_t i = 0; i < G_N_ELEMENTS(SECTIONS); i++)
        flat_add_pair(pairs, SECTIONS[i], tree_get(tree_get(over, SECTIONS[i]) ? over : under, SECTIONS[i]));
    return flat_map(arena, pairs);
}

static const Value *stage_tree(const Expansion *expansion, const Stage *stage, const char *counter,
                               Diagnostics *diags) {
    Arena *arena = expansion->arena;
    const Value *tree = read_back(arena, stage->text, stage->place, diags);
    if (!tree || !stage->launches->len)
        return tree;
    g_autoptr(GPtrArray) launches = g_ptr_array_new();
    for (uint32_t k = 0; k < stage->launches->len; k++) {
        const Value *launch = read_back(arena, stage->launches->pdata[k], stage->each_launch_place, diags);
        if (!launch)
            return NULL;
        g_ptr_array_add(launches, (gpointer)launch);
    }
    const Value *changing = blend_sections((Blend){arena, counter}, (const char *const[]){"graphs", "nodes", NULL},
                                           launches, stage->each_launch_place, "launches", diags);
    if (!changing)
        return NULL;
    g_autoptr(GArray) each = g_array_new(false, false, sizeof(Pair));
    flat_add_pair(each, "params", one_pair(arena, counter, flat_scalar(arena, "launch")));
    add_word(arena, each, "method", METHOD_WORDS[stage->method].name);
    return overlay(arena, overlay(arena, tree, changing), one_pair(arena, "each_launch", flat_map(arena, each)));
}

// `counter` is NULL where nothing depends on the number of the update.
static const Value *updates_list(const Expansion *expansion, const GPtrArray *trees, const char *counter) {
    static const char *const PATCHED[] = {"modules", "buffers", "graphs", "nodes", "expect"};
    Arena *arena = expansion->arena;
    Value *steps = ARENA_NEW(arena, Value, trees->len - 1);
    const Value *base = trees->pdata[0];
    for (uint32_t k = 1; k < trees->len; k++) {
        GArray *pairs = stage_at(expansion, k)->header;
        if (counter)
            flat_add_pair(pairs, "params", one_pair(arena, counter, flat_scalar(arena, arena_printf(arena, "%u", k))));
        for (size_t i = 0; i < G_N_ELEMENTS(PATCHED); i++)
            flat_add_pair(pairs, PATCHED[i],
                          flat_difference(arena, tree_get(base, PATCHED[i]), tree_get(trees->pdata[k], PATCHED[i])));
        steps[k - 1] = *flat_map(arena, pairs);
        base = stage_at(expansion, k)->is_dropped ? base : trees->pdata[k];
    }
    return arena_copy(arena, &(Value){.kind = VALUE_LIST, .count = trees->len - 1, .items = steps}, sizeof(Value));
}

GString *expansion_finish(Expansion *expansion, Diagnostics *diags) {
    static const char *const UNPATCHED[] = {"semaphores", "setup", "flags", "launch", "launches", "each_launch", NULL};
    Arena *arena = expansion->arena;
    const uint32_t count = expansion->stages->len;
    if (count == 1 && !stage_at(expansion, 0)->launches->len)
        return g_steal_pointer(&stage_at(expansion, 0)->text);

    const char *launch_counter = counter_name(expansion, "launch_number");
    const char *update_counter = counter_name(expansion, "update_number");
    g_autoptr(GPtrArray) trees = g_ptr_array_new();
    for (uint32_t k = 0; k < count; k++) {
        const Value *tree = stage_tree(expansion, stage_at(expansion, k), launch_counter, diags);
        if (!tree)
            return NULL;
        g_ptr_array_add(trees, (gpointer)tree);
    }
    const Value *shared = blend_sections((Blend){arena, update_counter}, UNPATCHED, trees,
                                         stage_at(expansion, MIN(1, count - 1))->place, "updates", diags);
    if (!shared)
        return NULL;
    const Value *first = trees->pdata[0];
    const Value *file = overlay(arena, first, shared);
    const bool counts_updates = !values_are_equal(file, first);

    g_autoptr(GArray) params = g_array_new(false, false, sizeof(Pair));
    add_word(arena, params, launch_counter, tree_get(file, "each_launch") ? "0" : NULL);
    add_word(arena, params, update_counter, counts_updates ? "0" : NULL);
    g_autoptr(GArray) added = g_array_new(false, false, sizeof(Pair));
    flat_add_pair(added, "params", params->len ? flat_map(arena, params) : NULL);
    flat_add_pair(added, "updates",
                  count > 1 ? updates_list(expansion, trees, counts_updates ? update_counter : NULL) : NULL);
    return flat_text(overlay(arena, file, flat_map(arena, added)));
}
