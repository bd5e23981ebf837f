// Flat values that differ from launch to launch, or from update to update, as one value in terms of a counter.
#include "expand_private.h"

#include <inttypes.h>
#include <string.h>

bool values_are_equal(const Value *a, const Value *b) {
    if (!a || !b || a == b)
        return a == b;
    if (a->kind != b->kind || a->count != b->count)
        return false;
    if (a->kind <= VALUE_SCALAR)
        return strcmp(a->text, b->text) == 0;
    for (uint32_t i = 0; i < a->count; i++) {
        if (a->kind == VALUE_LIST ? !values_are_equal(&a->items[i], &b->items[i])
                                  : !values_are_equal(&a->pairs[i].key, &b->pairs[i].key) ||
                                        !values_are_equal(&a->pairs[i].value, &b->pairs[i].value))
            return false;
    }
    return true;
}

// What one place holds, by the counter.
typedef struct {
    const char *counter;
    const char *const *texts;
    uint32_t count;
} Column;

// Halves the runs of equal texts, which begin at `starts`, so that the nesting stays shallow.
static void append_choice(GString *out, const Column *column, const uint32_t *starts, uint32_t runs, bool is_last) {
    const bool needs_parentheses = !is_last && (runs > 1 || strstr(column->texts[*starts], " if "));
    g_string_append(out, needs_parentheses ? "(" : "");
    if (runs == 1) {
        g_string_append(out, column->texts[*starts]);
    } else {
        append_choice(out, column, starts, runs / 2, false);
        g_string_append_printf(out, " if %s < %u else ", column->counter, starts[runs / 2]);
        append_choice(out, column, starts + runs / 2, runs - runs / 2, true);
    }
    g_string_append(out, needs_parentheses ? ")" : "");
}

static void append_table(GString *out, const Column *column, bool stands_free) {
    g_autofree uint32_t *starts = g_new0(uint32_t, column->count);
    uint32_t runs = 1;
    for (uint32_t k = 1; k < column->count; k++)
        if (strcmp(column->texts[k], column->texts[k - 1]) != 0)
            starts[runs++] = k;
    append_choice(out, column, starts, runs, stands_free);
}

// False, with nothing appended, unless the texts are integers that change by equal steps.
static bool append_progression(GString *out, const Column *column, bool stands_free) {
    gint64 first = 0;
    gint64 step = 0;
    for (uint32_t k = 0; k < column->count; k++) {
        gint64 value;
        if (!g_ascii_string_to_signed(column->texts[k], 10, INT32_MIN, UINT32_MAX, &value, NULL))
            return false;
        first = k == 0 ? value : first;
        step = k == 1 ? value - first : step;
        if (value != first + step * k)
            return false;
    }
    if (!step)
        return false;
    g_string_append(out, stands_free ? "" : "(");
    if (first || step < 0)
        g_string_append_printf(out, "%" PRId64 " %c ", first, step < 0 ? '-' : '+');
    if (ABS(step) != 1)
        g_string_append_printf(out, "%" PRId64 " * ", ABS(step));
    g_string_append_printf(out, "%s%s", column->counter, stands_free ? "" : ")");
    return true;
}

// The length of a number at `at`, or 0. A sign counts as a part of it only where it stands alone.
static size_t number_length(const char *text, const char *at) {
    static const char DIGITS[] = "0123456789";
    const char *end = at + (*at == '-');
    if (!g_ascii_isdigit(*end) || (at > text && (g_ascii_isalnum(at[-1]) || at[-1] == '_')))
        return 0;
    end += strspn(end, DIGITS);
    if (*end == '.' && g_ascii_isdigit(end[1]))
        end += 1 + strspn(end + 1, DIGITS);
    if (*end == 'e' && (end[1] == '+' || end[1] == '-'))
        end += 2 + strspn(end + 2, DIGITS);
    return *at == '-' && *end == ' ' ? 0 : (size_t)(end - at);
}

// False unless the texts differ in nothing but their numbers.
static bool blend_numbers(GString *out, const Column *whole) {
    g_autofree const char **at = g_memdup2(whole->texts, whole->count * sizeof *at);
    g_autofree const char **numbers = g_new(const char *, whole->count);
    g_autoptr(Arena) scratch = arena_new();
    for (;;) {
        const char next = *at[0];
        const bool is_number = number_length(whole->texts[0], at[0]);
        for (uint32_t k = 0; k < whole->count; k++) {
            const size_t length = number_length(whole->texts[k], at[k]);
            if (is_number ? !length : length || *at[k] != next)
                return false;
            numbers[k] = is_number ? arena_strndup(scratch, at[k], length) : NULL;
            at[k] += is_number ? length : 1;
        }
        if (!next)
            return true;
        if (!is_number) {
            g_string_append_c(out, next);
            continue;
        }
        const Column column = {whole->counter, numbers, whole->count};
        const bool stands_free = (!out->len || strchr("({.", out->str[out->len - 1])) && strchr(")}.", *at[0]);
        if (!append_progression(out, &column, stands_free))
            append_table(out, &column, stands_free);
    }
}

static const Value *blend_scalars(Blend *blend, const char *key, const Value *const *values, uint32_t count) {
    static const char *const WORD_KEYS[] = {"type",      "function", "module", "dtype",  "port",
                                            "ownership", "sleep",    "allow",  "flags",  "bytes",
                                            "event",     "barrier",  "stream", "method", NULL};
    g_autofree const char **texts = g_new(const char *, count);
    for (uint32_t k = 0; k < count; k++)
        texts[k] = values[k]->text;
    const Column column = {blend->counter, texts, count};
    g_autoptr(GString) text = g_string_new(NULL);
    if (g_strv_contains(WORD_KEYS, key))
        return NULL;
    if (!blend_numbers(text, &column)) {
        if (strcmp(key, "print") == 0)
            return NULL;
        append_table(g_string_truncate(text, 0), &column, true);
    }
    return flat_scalar(blend->arena, text->str);
}

static bool takes_dimensions(const char *key) {
    return g_strv_contains((const char *const[]){"grid", "block", "cluster", NULL}, key);
}

static const Value ONE = {.kind = VALUE_SCALAR, .text = "1"};

static const Value *blend_lists(Blend *blend, const char *key, const Value *const *values, uint32_t count) {
    uint32_t length = 0;
    for (uint32_t k = 0; k < count; k++)
        length = MAX(length, tree_item_count(values[k]));
    Value *items = ARENA_NEW(blend->arena, Value, length);
    g_autofree const Value **column = g_new(const Value *, count);
    for (uint32_t i = 0; i < length; i++) {
        for (uint32_t k = 0; k < count; k++)
            column[k] = i < tree_item_count(values[k]) ? tree_item(values[k], i) : takes_dimensions(key) ? &ONE : NULL;
        const Value *item = blend_values(blend, key, column, count);
        if (!item)
            return NULL;
        items[i] = *item;
    }
    return arena_copy(blend->arena, &(Value){.kind = VALUE_LIST, .count = length, .items = items}, sizeof(Value));
}

// Keys mostly have the same position in all of the mappings.
static const Value *find_near(const Value *map, uint32_t position, const char *key) {
    const bool is_there = position < map->count && strcmp(map->pairs[position].key.text, key) == 0;
    return is_there ? &map->pairs[position].value : tree_get(map, key);
}

static const Value *blend_maps(Blend *blend, const Value *const *values, uint32_t count) {
    g_autoptr(GArray) pairs = g_array_new(false, false, sizeof(Pair));
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autofree const Value **column = g_new(const Value *, count);
    for (const Value *const *map = values; map < values + count; map++) {
        for (uint32_t i = 0; i < (*map)->count; i++) {
            const Value *key = &(*map)->pairs[i].key;
            if (!g_hash_table_add(seen, (gpointer)key->text))
                continue;
            for (uint32_t k = 0; k < count; k++)
                column[k] = find_near(values[k], i, key->text);
            const Value *value = blend_values(blend, key->text, column, count);
            if (!value) {
                blend->conflict =
                    blend->conflict ? arena_printf(blend->arena, "%s/%s", key->text, blend->conflict) : key->text;
                return NULL;
            }
            g_array_append_val(pairs, ((Pair){*key, *value}));
        }
    }
    return flat_map(blend->arena, pairs);
}

// What a key means where a flat file leaves it out.
static const Value *default_value(const char *key) {
    static const Value ZERO = {.kind = VALUE_SCALAR, .text = "0"};
    static const Value YES = {.kind = VALUE_SCALAR, .text = "true"};
    static const Value NO = {.kind = VALUE_SCALAR, .text = "false"};
    static const struct {
        const char *key;
        const Value *value;
    } DEFAULTS[] = {{"grid", &ONE},    {"block", &ONE},   {"launches", &ONE},
                    {"shared", &ZERO}, {"enabled", &YES}, {"cooperative", &NO}};
    for (size_t i = 0; i < G_N_ELEMENTS(DEFAULTS); i++)
        if (strcmp(DEFAULTS[i].key, key) == 0)
            return DEFAULTS[i].value;
    return NULL;
}

const Value *blend_values(Blend *blend, const char *key, const Value *const *values, uint32_t count) {
    uint32_t alike = 1;
    while (alike < count && values_are_equal(values[0], values[alike]))
        alike++;
    if (alike >= count)
        return values[0];
    g_autofree const Value **filled = g_new(const Value *, count);
    uint32_t kinds[VALUE_MAP + 1] = {0};
    for (uint32_t k = 0; k < count; k++) {
        filled[k] = values[k] ? values[k] : default_value(key);
        if (!filled[k])
            return NULL;
        kinds[filled[k]->kind]++;
    }
    if (kinds[VALUE_MAP])
        return kinds[VALUE_MAP] == count ? blend_maps(blend, filled, count) : NULL;
    return kinds[VALUE_LIST] ? blend_lists(blend, key, filled, count) : blend_scalars(blend, key, filled, count);
}
