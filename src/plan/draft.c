// Steps through the instances of a declaration, and finds and names them.
#include "draft.h"

#include <string.h>

void cursor_open(Cursor *cursor, Reader *reader, const Declaration *declaration) {
    const uint32_t rank = declaration->family.rank;
    cursor->reader = reader;
    cursor->declaration = declaration;
    cursor->has_started = false;
    cursor->instance = NONE;
    cursor->scope = (Scope){reader->scope, .locals = g_new(Binding, rank + pair_count(declaration->lets))};
    Scope *scope = &cursor->scope;
    for (uint32_t level = 0; level < rank; level++) {
        const Value *key = &tree_item(declaration->loops, level)->pairs[0].key;
        scope->locals[scope->local_count++] = (Binding){key->text, key->place, BINDING_INDEX, .home = scope};
    }
    for (uint32_t i = 0; i < pair_count(declaration->lets); i++) {
        const Pair *pair = &declaration->lets->pairs[i];
        if (pair->value.kind != VALUE_NULL)
            scope->locals[scope->local_count++] =
                (Binding){pair->key.text, pair->key.place, BINDING_LET, .value = &pair->value, .home = scope};
    }
    reader->scope = scope;
    reader->repeat_depth += rank > 0;
}

void cursor_forget(Cursor *cursor, uint32_t level) {
    for (; level < cursor->scope.local_count; level++)
        cursor->scope.locals[level].is_known = false;
}

void cursor_set_index(Cursor *cursor, uint32_t level, int64_t value) {
    Binding *locals = cursor->scope.locals;
    cursor->index[level] = value;
    locals[level].is_known = true;
    locals[level].term = (Term){TERM_NUMBER, .number = number_integer(value)};
    cursor_forget(cursor, level + 1);
}

bool cursor_next(Cursor *cursor) {
    const Family *family = &cursor->declaration->family;
    const bool is_first = !cursor->has_started;
    cursor->has_started = true;
    if (family->has_failed || cursor->reader->is_exhausted)
        return false;
    cursor->instance = family->first_instance;
    if (!family->rank)
        return is_first;
    if (is_first) {
        cursor->range[0] = 0;
        cursor->offset[0] = NONE;
    }
    for (uint32_t level = is_first ? 0 : family->rank - 1U; level != NONE;) {
        const IndexRange *range = &family->ranges[cursor->range[level]];
        const uint32_t offset = ++cursor->offset[level];
        if (offset >= range->count) {
            level--;
            continue;
        }
        cursor_set_index(cursor, level, range->low + offset);
        if (++level == family->rank) {
            cursor->instance += range->first + offset;
            return true;
        }
        cursor->range[level] = range->first + offset;
        cursor->offset[level] = NONE;
    }
    return false;
}

void cursor_close(Cursor *cursor) {
    cursor->reader->scope = cursor->scope.parent;
    cursor->reader->repeat_depth -= cursor->declaration->family.rank > 0;
    g_free(cursor->scope.locals);
}

const Declaration *draft_declaration(const GraphDraft *draft, uint32_t instance) {
    uint32_t low = 0;
    for (uint32_t high = draft->declaration_count; high - low > 1;) {
        const uint32_t middle = low + (high - low) / 2;
        *(draft->declarations[middle].family.first_instance <= instance ? &low : &high) = middle;
    }
    return &draft->declarations[low];
}

char *draft_instance_name(const GraphDraft *draft, uint32_t instance) {
    const Declaration *declaration = draft_declaration(draft, instance);
    g_auto(Cursor) cursor = {0};
    cursor_open(&cursor, draft->reader, declaration);
    while (cursor_next(&cursor) && cursor.instance != instance) {
    }
    GString *name = g_string_new(declaration->family.source->key.text);
    for (uint32_t level = 0; level < declaration->family.rank && cursor.instance == instance; level++)
        g_string_append_printf(name, "(%" G_GINT64_FORMAT ")", cursor.index[level]);
    return g_string_free(name, false);
}

void draft_blame(const GraphDraft *draft, uint32_t mark, const Declaration *declaration, const int64_t *index) {
    const Node node = {.name = declaration->family.source->key.text,
                       .index = index,
                       .rank = index ? declaration->family.rank : 0,
                       .graph = draft->graph};
    blame_node(draft->reader->plan, &node, mark, draft->reader->diags);
}

const Declaration *draft_find(const GraphDraft *draft, const char *name) {
    if (draft->by_name)
        return g_hash_table_lookup(draft->by_name, name);
    for (uint32_t i = 0; i < draft->declaration_count; i++)
        if (strcmp(draft->declarations[i].family.source->key.text, name) == 0)
            return &draft->declarations[i];
    return NULL;
}
