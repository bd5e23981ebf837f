#include "merge.h"

#include "pair_set.h"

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

void merge_apply(Arena *arena, Value *value) {
    if (value->kind == VALUE_MAP && value->count)
        apply_to_map(arena, value);
    else if (value->kind == VALUE_LIST)
        for (uint32_t i = 0; i < value->count; i++)
            merge_apply(arena, (Value *)&value->items[i]);
}
