// Assembles the values of a document into a tree, within the limits, and applies aliases and merge keys.
#include "builder.h"

#include "syntax.h"

#include "base/limits.h"
#include "base/text.h"

#include <string.h>

const char MERGE_KEY[] = "<<";
// Takes the place of MERGE_KEY once that pair's value is the finished mapping, which all aliases then share.
static const char APPLIED_KEY[] = "<< applied";

// A mapping's own keys win, and then those of earlier sources.
static Value merged(Arena *arena, const Value *map, const Value *sources) {
    const uint32_t own_count = map->count - 1;
    size_t capacity = own_count;
    for (uint32_t i = 0; i < tree_item_count(sources); i++)
        capacity += tree_item(sources, i)->count;
    g_autofree Pair *storage = g_new(Pair, capacity);
    g_auto(PairSet) set = pair_set_new(storage, capacity);
    for (uint32_t k = 0; k < own_count; k++)
        pair_set_add(&set, &map->pairs[k]);
    for (uint32_t i = 0; i < tree_item_count(sources); i++) {
        const Value *source = tree_item(sources, i);
        for (uint32_t k = 0; k < source->count; k++)
            pair_set_add(&set, &source->pairs[k]);
    }
    return (Value){.place = map->place,
                   .kind = VALUE_MAP,
                   .count = set.count,
                   .pairs = arena_copy(arena, storage, set.count * sizeof(Pair))};
}

static void merge_apply(Arena *arena, Value *value);

static void apply_to_map(Arena *arena, Value *map) {
    Pair *pairs = (Pair *)map->pairs;
    Pair *last = &pairs[map->count - 1];
    if (last->key.text != APPLIED_KEY)
        for (uint32_t i = 0; i < map->count; i++)
            merge_apply(arena, &pairs[i].value);
    if (last->key.text == MERGE_KEY) {
        last->value = merged(arena, map, &last->value);
        last->key.text = APPLIED_KEY;
    }
    if (last->key.text == APPLIED_KEY)
        *map = last->value;
}

// Changes a tree that is still being made, in place.
static void merge_apply(Arena *arena, Value *value) {
    if (value->kind == VALUE_MAP && value->count)
        apply_to_map(arena, value);
    else if (value->kind == VALUE_LIST)
        for (uint32_t i = 0; i < value->count; i++)
            merge_apply(arena, (Value *)&value->items[i]);
}

enum { FIRST_CAPACITY = 256, MOST_COPIED = 1 << 16 };

typedef struct {
    Value value;
    uint64_t size;   // in values, with aliases expanded; 0 until the value is complete
    uint32_t height; // in lists and mappings, likewise
} Anchor;

// A list or a mapping that is still open.
typedef struct {
    Value value;
    size_t first; // its first child in `children`
    uint64_t size_before;
    uint32_t child_height;
    Anchor *anchor;
} OpenValue;

struct TreeBuilder {
    Arena *arena;
    Diagnostics *diags;
    GHashTable *anchors;
    Arena *anchor_memory;
    OpenValue frames[LIMIT_DEPTH];
    uint32_t depth;
    Value *children; // of all open frames; a mapping's keys and values alternate
    size_t child_count;
    size_t child_capacity;
    uint64_t size; // in values so far, with aliases expanded
    bool has_merge;
};

G_STATIC_ASSERT(sizeof(Pair) == 2 * sizeof(Value));

TreeBuilder *tree_builder_new(Arena *arena, Diagnostics *diags) {
    TreeBuilder *builder = g_new(TreeBuilder, 1);
    *builder = (TreeBuilder){.arena = arena,
                             .diags = diags,
                             .anchors = g_hash_table_new(g_str_hash, g_str_equal),
                             .anchor_memory = arena_new(),
                             .children = g_new(Value, FIRST_CAPACITY),
                             .child_capacity = FIRST_CAPACITY};
    return builder;
}

void tree_builder_free(TreeBuilder *builder) {
    g_hash_table_unref(builder->anchors);
    arena_free(builder->anchor_memory);
    g_free(builder->children);
    g_free(builder);
}

static Anchor *define_anchor(TreeBuilder *builder, const char *name, Value value) {
    Anchor *anchor = ARENA_NEW(builder->anchor_memory, Anchor, 1);
    anchor->value = value;
    g_hash_table_insert(builder->anchors, arena_strdup(builder->anchor_memory, name), anchor);
    return anchor;
}

static bool count_values(TreeBuilder *builder, uint64_t count, Place place) {
    builder->size += count;
    if (builder->size <= LIMIT_VALUES)
        return true;
    diag_error(builder->diags, DIAG_LIMIT, place, "with its aliases expanded, the file passes the limit of %s values",
               format_count(LIMIT_VALUES).text);
    return false;
}

static bool check_depth(const TreeBuilder *builder, uint32_t height, Place place) {
    if (builder->depth + height <= LIMIT_DEPTH)
        return true;
    diag_error(builder->diags, DIAG_LIMIT, place, "lists and mappings are nested deeper than the limit of %d",
               LIMIT_DEPTH);
    return false;
}

static bool follows_merge_key(const TreeBuilder *builder, const OpenValue *frame) {
    return frame->value.kind == VALUE_MAP && (builder->child_count - frame->first) % 2 &&
           builder->children[builder->child_count - 1].text == MERGE_KEY;
}

Value *tree_builder_next(TreeBuilder *builder) {
    if (builder->child_count == builder->child_capacity) {
        builder->child_capacity *= 2;
        builder->children = g_renew(Value, builder->children, builder->child_capacity);
    }
    return &builder->children[builder->child_count];
}

// `place` is where the value stands, which for an alias is not the value's own.
static bool add(TreeBuilder *builder, Value value, uint32_t height, Place place) {
    if (height && builder->depth) {
        OpenValue *parent = &builder->frames[builder->depth - 1];
        if (follows_merge_key(builder, parent)) // merged pairs land in the parent itself
            height -= MIN(height, value.kind == VALUE_LIST ? 2U : 1U);
        if (!check_depth(builder, height, place))
            return false;
        parent->child_height = MAX(parent->child_height, height);
    }
    *tree_builder_next(builder) = value;
    builder->child_count++;
    return true;
}

bool tree_builder_add_scalar(TreeBuilder *builder, const char *anchor) {
    const Value *scalar = &builder->children[builder->child_count++];
    if (anchor)
        define_anchor(builder, anchor, *scalar)->size = 1;
    return count_values(builder, 1, scalar->place);
}

static void report_unknown_anchor(const TreeBuilder *builder, Place place, const char *name) {
    Diagnostic *error = diag_error(builder->diags, DIAG_UNKNOWN_NAME, place, "no anchor &%s comes before this", name);
    diag_help(error, "an anchor must come before its aliases; if this is text, put it in quotes");
    Suggestion suggestion = {.wanted = name};
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, builder->anchors);
    for (gpointer known = NULL; g_hash_table_iter_next(&iterator, &known, NULL);)
        suggestion_offer(&suggestion, known);
    diag_suggest(error, &suggestion);
}

bool tree_builder_add_alias(TreeBuilder *builder, Place place, const char *anchor) {
    const Anchor *target = g_hash_table_lookup(builder->anchors, anchor);
    if (!target) {
        report_unknown_anchor(builder, place, anchor);
        return false;
    }
    if (!target->size) {
        diag_note(diag_error(builder->diags, DIAG_CYCLE, place, "the alias *%s is inside its own anchor", anchor),
                  target->value.place, "the anchor is here");
        return false;
    }
    return count_values(builder, target->size, place) && add(builder, target->value, target->height, place);
}

bool tree_builder_open(TreeBuilder *builder, ValueKind kind, Place place, const char *anchor) {
    if (!check_depth(builder, 1, place))
        return false;
    const Value value = {.place = place, .kind = kind};
    builder->frames[builder->depth++] = (OpenValue){.value = value,
                                                    .first = builder->child_count,
                                                    .size_before = builder->size,
                                                    .anchor = anchor ? define_anchor(builder, anchor, value) : NULL};
    return count_values(builder, 1, place);
}

static void report_duplicate(const TreeBuilder *builder, const Pair *pair, const Pair *earlier) {
    Diagnostic *error =
        diag_error(builder->diags, DIAG_DUPLICATE_KEY, pair->key.place, "duplicate key '%s'", pair->key.text);
    diag_note(error, earlier->key.place, "first given here");
    if (pair->key.text == MERGE_KEY)
        diag_help(error, "merge several mappings with a list: <<: [*a, *b]");
    else if (syntax_is_split_tail(pair))
        syntax_help_split_tail(error);
}

static bool check_merge(const TreeBuilder *builder, const Pair *merge) {
    for (uint32_t i = 0; i < tree_item_count(&merge->value); i++) {
        const Value *source = tree_item(&merge->value, i);
        if (source->kind != VALUE_MAP) {
            diag_help(diag_error(builder->diags, DIAG_SYNTAX, merge->key.place,
                                 "'<<' merges a mapping or a list of mappings, not %s", tree_kind_name(source)),
                      "name an anchored mapping with a star: <<: *name");
            return false;
        }
    }
    return true;
}

// Drops the pairs that are wrong, moves a merge key to the end, and returns how many are left.
static uint32_t settle_pairs(TreeBuilder *builder, Pair *pairs, size_t count) {
    g_auto(PairSet) set = pair_set_new(pairs, count);
    Pair merge = {0};
    for (Pair *pair = pairs; pair < pairs + count; pair++) {
        if (pair->key.kind == VALUE_LIST || pair->key.kind == VALUE_MAP) {
            diag_help(diag_error(builder->diags, DIAG_SYNTAX, pair->key.place, "a key must be a scalar, not %s",
                                 tree_kind_name(&pair->key)),
                      "if this is text, put it in quotes");
            continue;
        }
        pair->key.kind = VALUE_SCALAR;
        const Pair *earlier = NULL;
        if (pair->key.text != MERGE_KEY)
            earlier = pair_set_add(&set, pair);
        else if (merge.key.text)
            earlier = &merge;
        else if (check_merge(builder, pair))
            merge = *pair;
        if (earlier)
            report_duplicate(builder, pair, earlier);
    }
    if (!merge.key.text)
        return set.count;
    builder->has_merge = true;
    pairs[set.count] = merge;
    return set.count + 1;
}

// Takes the children from `first` on off the stack, and returns `count` of them in the arena.
static const Value *keep_children(TreeBuilder *builder, size_t first, size_t count) {
    Value *stack = builder->children;
    builder->child_count = first;
    if (count <= MOST_COPIED || count < first)
        return arena_copy(builder->arena, stack + first, count * sizeof(Value));
    // A copy of so many children would double their memory. So the arena takes over the whole stack, and the few
    // children before them move to a new one.
    builder->child_capacity = first + FIRST_CAPACITY;
    builder->children = memcpy(g_new(Value, builder->child_capacity), stack, first * sizeof(Value));
    stack = g_renew(Value, stack, first + count);
    arena_adopt(builder->arena, stack);
    return stack + first;
}

bool tree_builder_close(TreeBuilder *builder, Place closer) {
    const OpenValue *frame = &builder->frames[--builder->depth];
    const size_t count = builder->child_count - frame->first;
    Value value = frame->value;
    if (value.kind == VALUE_MAP) {
        value.count = settle_pairs(builder, (Pair *)&builder->children[frame->first], count / 2);
        value.pairs = (const Pair *)keep_children(builder, frame->first, (size_t)value.count * 2);
    } else {
        value.count = (uint32_t)count;
        value.items = keep_children(builder, frame->first, count);
    }
    const bool is_one_line = closer.line == value.place.line && closer.column > value.place.column;
    value.place.width = is_one_line ? MIN(closer.column + closer.width - value.place.column, UINT16_MAX) : 1;
    const uint32_t height = frame->child_height + 1;
    if (frame->anchor)
        *frame->anchor = (Anchor){value, builder->size - frame->size_before, height};
    return add(builder, value, height, value.place);
}

const Value *tree_builder_finish(TreeBuilder *builder) {
    Value *root = arena_copy(builder->arena, builder->children, sizeof(Value));
    if (builder->has_merge)
        merge_apply(builder->arena, root);
    return root;
}
