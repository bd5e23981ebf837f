// Reads a mapping by a table of keys, and reports those that are unknown, missing or of the wrong form.
#include "yaml/keys.h"

#include "syntax.h"

#include <string.h>

static int find_key(const Key *keys, const char *name) {
    for (int k = 0; keys && keys[k].name; k++)
        if (keys[k].name[0] == name[0] && strcmp(keys[k].name, name) == 0)
            return k;
    return -1;
}

static bool is_ignored(const KeyQuery *query, const char *name) {
    return query->ignored_prefix && g_str_has_prefix(name, query->ignored_prefix);
}

static void report_split_tail(const Pair *pair, Diagnostics *diags) {
    syntax_help_split_tail(diag_error(diags, DIAG_UNKNOWN_KEY, pair->key.place,
                                      "unknown key '%s': YAML split a value at its comma, so quote that value",
                                      pair->key.text));
}

static void offer_keys(Suggestion *suggestion, const Key *keys) {
    for (; keys && keys->name; keys++)
        suggestion_offer(suggestion, keys->name);
}

// The known key that an unknown one is close to, or NULL. In {type:kernel} the colon is part of the key.
static const char *meant_key(const KeyQuery *query, const char *name) {
    g_autofree char *head = g_strndup(name, strcspn(name, ": ="));
    Suggestion suggestion = {.wanted = head};
    offer_keys(&suggestion, query->keys);
    offer_keys(&suggestion, query->other);
    return suggestion.best;
}

static void append_keys(GString *list, const Key *keys) {
    for (; keys && keys->name; keys++)
        g_string_append_printf(list, "%s%s", list->len ? ", " : "", keys->name);
}

static void report_unknown(const KeyQuery *query, const Pair *pair, const Pair *previous, Diagnostics *diags) {
    const char *name = pair->key.text;
    const char *meant = meant_key(query, name);
    const bool is_bare = pair->value.kind == VALUE_NULL && !*pair->value.text;
    const bool follows_comma = previous && previous->value.place.line == pair->key.place.line;
    if (syntax_is_split_tail(pair) || (is_bare && follows_comma && !meant)) {
        report_split_tail(pair, diags);
        return;
    }
    Diagnostic *error =
        diag_error(diags, DIAG_UNKNOWN_KEY, pair->key.place, "unknown key '%s' in %s", name, query->what);
    if (meant && is_bare && strpbrk(name, ": =")) {
        diag_help(error, "a key needs a colon and then a space: '%s: ...'", meant);
    } else if (meant) {
        diag_suggest(error, &(Suggestion){.best = meant});
    } else if (error) {
        g_autoptr(GString) list = g_string_new(NULL);
        append_keys(list, query->keys);
        append_keys(list, query->other);
        diag_help(error, "%s takes %s", query->what, list->len ? list->str : "no keys");
    }
}

static bool item_fits(uint32_t form, const Value *item) {
    return (form & FORM_ANY) || (item->kind == VALUE_SCALAR && (form & FORM_SCALAR)) ||
           (item->kind == VALUE_MAP && (form & (FORM_TABLE | FORM_NODES)));
}

static const char *item_form_name(uint32_t form) {
    if (!(form & FORM_SCALAR))
        return form & FORM_NODES ? "a mapping from names to nodes" : "a mapping";
    return form & (FORM_TABLE | FORM_NODES) ? "a scalar or a mapping" : "a scalar";
}

static void report_form(const char *name, uint32_t form, const Value *item, bool is_in_list, Diagnostics *diags) {
    Diagnostic *error = diag_error(diags, DIAG_BAD_VALUE, item->place, "%s'%s' must be %s%s, not %s",
                                   is_in_list ? "an item of " : "", name, item_form_name(form),
                                   form & FORM_LIST && !is_in_list ? " or a list" : "", tree_kind_name(item));
    if (item->kind == VALUE_MAP)
        diag_help(error, "if this is text that holds '{' or ': ', put it in quotes");
}

static bool check_items(const char *name, uint32_t form, const Value *value, Diagnostics *diags) {
    const bool is_list = value->kind == VALUE_LIST && (form & FORM_LIST);
    const Value *items = is_list ? value->items : value;
    const uint32_t count = is_list ? value->count : 1;
    bool fits = true;
    for (uint32_t i = 0; i < count; i++) {
        if (!item_fits(form, &items[i])) {
            report_form(name, form, &items[i], is_list, diags);
            fits = false;
        }
    }
    return fits;
}

static bool check_form(const Key *key, const Value *value, Diagnostics *diags) {
    if (!(key->form & FORM_NAMED))
        return check_items(key->name, key->form, value, diags);
    if (value->kind != VALUE_MAP) {
        diag_error(diags, DIAG_BAD_VALUE, value->place, "'%s' must be a mapping from names to values, not %s",
                   key->name, tree_kind_name(value));
        return false;
    }
    bool fits = true;
    for (uint32_t i = 0; i < value->count; i++) {
        const Pair *pair = &value->pairs[i];
        if (pair->value.kind != VALUE_NULL) {
            fits &= check_items(pair->key.text, key->form, &pair->value, diags);
        } else if (syntax_is_split_tail(pair)) {
            report_split_tail(pair, diags);
            fits = false;
        }
    }
    return fits;
}

static bool read_value(const Key *key, const Value *value, const Value **found, Diagnostics *diags) {
    if (value->kind == VALUE_NULL)
        return true;
    if (!check_form(key, value, diags))
        return false;
    *found = value;
    return true;
}

static bool read_pair(const Value *map, uint32_t index, const KeyQuery *query, Diagnostics *diags) {
    const Pair *pair = &map->pairs[index];
    int k = find_key(query->keys, pair->key.text);
    if (k >= 0)
        return read_value(&query->keys[k], &pair->value, &query->found[k], diags);
    k = find_key(query->other, pair->key.text);
    if (k >= 0)
        return read_value(&query->other[k], &pair->value, &query->other_found[k], diags);
    if (is_ignored(query, pair->key.text))
        return true;
    report_unknown(query, pair, index ? pair - 1 : NULL, diags);
    return false;
}

// Whether an error was already reported for a key's value, or for what may be a misspelling of it.
static bool is_attempted(const Value *map, const KeyQuery *query, const char *name) {
    for (uint32_t i = 0; map && i < map->count; i++) {
        const Pair *pair = &map->pairs[i];
        if (strcmp(pair->key.text, name) != 0 && !is_ignored(query, pair->key.text) && !syntax_is_split_tail(pair) &&
            meant_key(query, pair->key.text) == name)
            return true;
    }
    return tree_get(map, name) != NULL;
}

static bool check_required(const Value *map, const KeyQuery *query, const Key *keys, const Value *const *found,
                           Diagnostics *diags) {
    g_autoptr(GString) missing = NULL;
    const Key *first = NULL;
    for (size_t k = 0; keys && keys[k].name; k++) {
        if (!keys[k].is_required || found[k] || is_attempted(map, query, keys[k].name))
            continue;
        if (!first) {
            first = &keys[k];
            missing = g_string_new(NULL);
        }
        g_string_append_printf(missing, "%s'%s'", missing->len ? " and " : "", keys[k].name);
    }
    if (!first)
        return true;
    // One message for all, since a second at the same place would count as a repeat.
    Diagnostic *error = diag_error(diags, DIAG_MISSING_KEY, query->owner, "%s needs %s", query->what, missing->str);
    if (first->help)
        diag_help(error, "%s: %s", first->name, first->help);
    return false;
}

static void clear_found(const Key *keys, const Value **found) {
    for (size_t k = 0; keys && keys[k].name; k++)
        found[k] = NULL;
}

bool keys_read(const Value *map, const KeyQuery *query, Diagnostics *diags) {
    clear_found(query->keys, query->found);
    clear_found(query->other, query->other_found);
    if (map && map->kind != VALUE_MAP && map->kind != VALUE_NULL) {
        Diagnostic *error = diag_error(diags, DIAG_BAD_VALUE, map->place, "%s must be a mapping, not %s", query->what,
                                       tree_kind_name(map));
        if (map->kind == VALUE_SCALAR && strchr(map->text, ':'))
            diag_help(error, "a key needs a colon and then a space");
        return false;
    }
    bool is_sound = true;
    for (uint32_t i = 0; map && i < map->count; i++)
        is_sound &= read_pair(map, i, query, diags);
    is_sound &= check_required(map, query, query->keys, query->found, diags);
    is_sound &= check_required(map, query, query->other, query->other_found, diags);
    return is_sound;
}
