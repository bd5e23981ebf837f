// Writes what a file has besides its first plan, `each_launch` and `updates`, as the differences between flat plans.
#include "flat.h"

typedef struct {
    Arena *arena;
    const YamlOptions *options;
    Diagnostics *diags;
} FlatFile;

static void add_pair(GArray *pairs, const char *key, const Value *value) {
    if (value)
        g_array_append_val(pairs, ((Pair){{.kind = VALUE_SCALAR, .text = key}, *value}));
}

static void add_word(GArray *pairs, const char *key, const char *word) {
    add_pair(pairs, key, word ? &(Value){.kind = VALUE_SCALAR, .text = word} : NULL);
}

static const Value *map_of(Arena *arena, const GArray *pairs) {
    const Value map = {
        .kind = VALUE_MAP, .count = pairs->len, .pairs = arena_copy(arena, pairs->data, pairs->len * sizeof(Pair))};
    return ARENA_COPY(arena, &map);
}

// The sections of a flat file, without some. A null in a step does not delete these whole, so they are never absent.
static GArray *list_sections(const Value *root, const char *const *left_out) {
    static const char *const ALWAYS[] = {"modules", "buffers", "graphs"};
    GArray *pairs = g_array_new(false, false, sizeof(Pair));
    for (size_t i = 0; i < G_N_ELEMENTS(ALWAYS); i++)
        add_pair(pairs, ALWAYS[i], tree_get(root, ALWAYS[i]) ? NULL : &(Value){.kind = VALUE_MAP});
    for (uint32_t i = 0; i < root->count; i++)
        if (!g_strv_contains(left_out, root->pairs[i].key.text))
            g_array_append_val(pairs, root->pairs[i]);
    return pairs;
}

// NULL after a report.
static const Value *parse(const FlatFile *file, const GString *text) {
    g_autoptr(Diagnostics) own = diagnostics_new(false);
    g_autoptr(GBytes) bytes = text ? g_bytes_new_static(text->str, text->len) : NULL;
    const Value *tree = text ? tree_parse(file->arena, "", bytes, own) : NULL;
    if (text && !tree)
        diag_error(file->diags, DIAG_LIMIT, NOWHERE, "the flat file would pass a limit: %s", diag_at(own, 0)->message);
    return tree;
}

static const Value *each_launch_of(const FlatFile *file, const Value *tree, const FlatStage *stage) {
    static const char *const FIXED[] = {"name", "launches", "work", "expect", "save", NULL};
    g_autoptr(GArray) base_sections = list_sections(tree, FIXED);
    const Value *base = map_of(file->arena, base_sections);
    Value *patches = ARENA_NEW(file->arena, Value, stage->launches->len);
    for (uint32_t i = 0; i < stage->launches->len; i++) {
        g_autoptr(GString) text = plan_to_yaml(stage->launches->pdata[i], file->options, file->diags);
        const Value *launch = parse(file, text);
        if (!launch)
            return NULL;
        g_autoptr(GArray) sections = list_sections(launch, FIXED);
        patches[i] = tree_difference(file->arena, base, map_of(file->arena, sections));
    }
    g_autoptr(GArray) keys = g_array_new(false, false, sizeof(Pair));
    add_word(keys, "method", METHOD_WORDS[stage->plan->each_launch_method].name);
    add_pair(keys, "patches", &(Value){.kind = VALUE_LIST, .count = stage->launches->len, .items = patches});
    return map_of(file->arena, keys);
}

// All that an update can patch. NULL after a report.
static const Value *stage_tree(const FlatFile *file, const GString *text, const FlatStage *stage) {
    const Value *tree = parse(file, text);
    const Value *each_launch = tree && stage->launches->len ? each_launch_of(file, tree, stage) : NULL;
    if (!tree || (stage->launches->len && !each_launch))
        return NULL;
    g_autoptr(GArray) sections = list_sections(tree, (const char *const[]){"name", "save", NULL});
    add_pair(sections, "each_launch", each_launch);
    return map_of(file->arena, sections);
}

static Value step_of(const FlatFile *file, const UpdateStep *step, Value patch) {
    g_autoptr(GArray) keys = g_array_new(false, false, sizeof(Pair));
    add_word(keys, "name", step->name);
    add_word(keys, "method", METHOD_WORDS[step->method].name);
    add_word(keys, "result", step->declared == UPDATE_UNKNOWN ? NULL : update_result_name(step->declared));
    add_word(keys, "on_failure", step->keeps_on_failure ? "keep" : NULL);
    return *map_of(file->arena, g_array_append_vals(keys, patch.pairs, patch.count));
}

static bool opens_block(const char *key) {
    static const char *const KEYS[] = {"modules", "buffers", "semaphores", "graphs",  "setup",  "nodes",
                                       "spans",   "expect",  "save",       "updates", "source", "then",
                                       "else",    "body",    "cases",      "patches", "work",   NULL};
    return g_strv_contains(KEYS, key);
}

// The layout is that of plan_to_yaml: a line for each entry of a section, and for each key beside nested nodes.
static void write_value(Writer *writer, const Value *value, bool is_block) {
    if (value->kind == VALUE_NULL) {
        writer_null(writer);
    } else if (value->kind == VALUE_SCALAR) {
        writer_text(writer, value->text);
    } else if (value->kind == VALUE_LIST) {
        writer_begin_list(writer, is_block ? LAYOUT_BLOCK : LAYOUT_FLOW);
        for (uint32_t i = 0; i < value->count; i++)
            write_value(writer, &value->items[i], is_block);
        writer_end_list(writer);
    } else {
        for (uint32_t i = 0; i < value->count && !is_block; i++)
            is_block = opens_block(value->pairs[i].key.text);
        writer_begin_map(writer, is_block ? LAYOUT_BLOCK : LAYOUT_FLOW);
        for (uint32_t i = 0; i < value->count; i++) {
            writer_text(writer, value->pairs[i].key.text);
            write_value(writer, &value->pairs[i].value, opens_block(value->pairs[i].key.text));
        }
        writer_end_map(writer);
    }
}

GString *stages_to_yaml(const FlatStage *stages, uint32_t count, const YamlOptions *options, Diagnostics *diags) {
    g_autoptr(GString) text = plan_to_yaml(stages->plan, options, diags);
    if (count == 1 && !stages->launches->len)
        return g_steal_pointer(&text);
    g_autoptr(Arena) arena = arena_new();
    const FlatFile file = {arena, options, diags};
    const Value *base = stage_tree(&file, text, stages);
    if (!base)
        return NULL;
    g_autoptr(GArray) rest = g_array_new(false, false, sizeof(Pair));
    add_pair(rest, "each_launch", tree_get(base, "each_launch"));
    Value *steps = ARENA_NEW(arena, Value, count);
    for (uint32_t i = 1; i < count; i++) {
        g_autoptr(GString) later = plan_to_yaml(stages[i].plan, options, diags);
        const Value *tree = stage_tree(&file, later, &stages[i]);
        if (!tree)
            return NULL;
        steps[i - 1] = step_of(&file, stages[i].step, tree_difference(arena, base, tree));
        base = stages[i].is_dropped ? base : tree;
    }
    add_pair(rest, "updates", count > 1 ? &(Value){.kind = VALUE_LIST, .count = count - 1, .items = steps} : NULL);
    Writer *writer = writer_new(0);
    write_value(writer, map_of(arena, rest), true);
    g_autoptr(GString) rest_text = writer_finish(writer);
    return g_string_append(g_steal_pointer(&text), rest_text->str);
}
