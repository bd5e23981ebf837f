// The keys that every node takes, and the instances that `for` and `when` make of a declaration.
#include "draft.h"

#include <string.h>

enum { FEW_DECLARATIONS = 8 };

static const Word ALLOW_WORDS[] = {{"race"},         {"race-incomplete"}, {"ignored"}, {"hang"},
                                   {"stale-update"}, {"uninitialised"},   {0}};
G_STATIC_ASSERT(DIAG_RACE + G_N_ELEMENTS(ALLOW_WORDS) - 2 == DIAG_UNINITIALISED);

const Key NODE_KEYS[] = {
    [KEY_TYPE] = {"type", "One of the fourteen types of node.", FORM_SCALAR, true, NODE_TYPE_WORDS},
    [KEY_AFTER] = {"after", "The nodes that it waits for: a, a(i - 1) if i > 0, a(0..4).",
                   FORM_SCALAR | FORM_TABLE | FORM_LIST, .table = EDGE_KEYS},
    [KEY_FOR] = {"for", "Repeats the node: {i: 8}, {i: 2..5}, or a list of those to nest them.", FORM_ANY},
    [KEY_LET] = {"let", "Names for expressions and views, for this node and those in it.", FORM_NAMED | FORM_SCALAR},
    [KEY_WHEN] = {"when", "If false, the node is left out, and those after it inherit its after.", FORM_SCALAR},
    [KEY_ALLOW] = {"allow", "Warnings to silence for this node.", FORM_SCALAR | FORM_LIST, .words = ALLOW_WORDS},
    [KEY_PARTITION] = {"partition", "A name from partitions, or none. Nested nodes inherit it.", FORM_SCALAR},
    [KEY_LABEL] = {"label", "What it is for, such as layer.$i/attention. Nested nodes inherit it.", FORM_SCALAR},
    {0},
};

bool declaration_keys(const Declaration *declaration, const Value **common, const Value **own, Diagnostics *diags) {
    const Pair *source = declaration->family.source;
    const char *type = NODE_TYPE_WORDS[declaration->type].name;
    char what[32];
    g_stpcpy(g_stpcpy(g_stpcpy(what, strchr("ae", type[0]) ? "an " : "a "), type), " node");
    const KeyQuery query = {what, source->key.place, NODE_KEYS, common, NODE_KINDS[declaration->type]->keys, own};
    return keys_read(&source->value, &query, diags);
}

static void report_missing_type(Reader *reader, const Pair *source) {
    Suggestion suggestion = {.wanted = "type"};
    for (uint32_t i = 0; source->value.kind == VALUE_MAP && i < source->value.count; i++)
        if (!g_str_equal(source->value.pairs[i].key.text, "type"))
            suggestion_offer(&suggestion, source->value.pairs[i].key.text);
    if (suggestion.best)
        diag_help(diag_error(reader->diags, DIAG_UNKNOWN_KEY, tree_find(&source->value, suggestion.best)->key.place,
                             "unknown key '%s' in a node", suggestion.best),
                  "did you mean 'type'?");
    else if (source->value.kind == VALUE_MAP || source->value.kind == VALUE_NULL)
        diag_help(diag_error(reader->diags, DIAG_MISSING_KEY, source->key.place, "the node '%s' needs a 'type'",
                             source->key.text),
                  "write its keys in braces or indented under its name, as in {type: kernel, function: nop}");
    else
        diag_help(diag_error(reader->diags, DIAG_BAD_VALUE, source->value.place,
                             "the node '%s' must be a mapping, not %s", source->key.text,
                             tree_kind_name(&source->value)),
                  "each node has a name and then its keys, as in a: {type: kernel, function: nop}");
}

static bool read_type(Reader *reader, Declaration *declaration) {
    const Value *type = tree_get(&declaration->family.source->value, "type");
    int word = 0;
    if (!type)
        report_missing_type(reader, declaration->family.source);
    else if (type->kind != VALUE_SCALAR)
        diag_error(reader->diags, DIAG_BAD_VALUE, type->place, "'type' must be a word, not %s", tree_kind_name(type));
    if (!type || type->kind != VALUE_SCALAR || !read_word(reader, type, NODE_TYPE_WORDS, "node type", &word))
        return false;
    declaration->type = (NodeType)word;
    return true;
}

static bool check_loops(Reader *reader, const Value *loops) {
    if (tree_item_count(loops) > MOST_RANK) {
        diag_error(reader->diags, DIAG_LIMIT, loops->place, "'for' nests at most %d ranges", MOST_RANK);
        return false;
    }
    for (uint32_t level = 0; level < tree_item_count(loops); level++) {
        const Value *loop = tree_item(loops, level);
        if (loop->kind != VALUE_MAP || loop->count != 1 || loop->pairs[0].value.kind != VALUE_SCALAR) {
            diag_help(diag_error(reader->diags, DIAG_BAD_VALUE, loop->place,
                                 "'for' takes a mapping of one index to its count or range"),
                      "write {i: 8} or {i: 2..5}; keys have no order, so nest with a list: [{i: 4}, {j: 4}]");
            return false;
        }
        if (!read_name(reader, &loop->pairs[0].key, "loop index"))
            return false;
    }
    return true;
}

static bool check_locals(Reader *reader, const Scope *scope) {
    bool ok = true;
    for (uint32_t i = 0; i < scope->local_count; i++) {
        const Binding *local = &scope->locals[i];
        if (local->kind == BINDING_LET)
            ok &= read_name(reader, &(Value){.place = local->place, .text = local->name}, "'let' value") &&
                  read_syntax(reader, local->value);
        for (uint32_t before = 0; before < i && scope->locals[before].kind == BINDING_INDEX; before++) {
            if (strcmp(scope->locals[before].name, local->name) == 0) {
                diag_error(reader->diags, DIAG_DUPLICATE_KEY, local->place,
                           "'%s' already names a loop index of this node", local->name);
                ok = false;
            }
        }
    }
    return ok;
}

typedef struct {
    Cursor *cursor;
    IndexRange *ranges; // NULL while counting
    uint64_t range_count;
    uint64_t instance_count;
    uint64_t most_instances;
} Expansion;

static bool read_range(Reader *reader, const Value *scalar, int64_t *low, uint64_t *count) {
    const Expr *syntax = read_syntax(reader, scalar);
    if (!syntax)
        return false;
    const bool is_range = syntax->kind == EXPR_RANGE;
    const Expr *end = is_range ? syntax->operand[1] : syntax;
    int64_t high = 0;
    *low = 0;
    if (!end)
        diag_error(reader->diags, DIAG_BAD_VALUE, scalar->place, "the range of a 'for' needs an end");
    if (!end || !reader_evaluate_integer(reader, scalar, end, &high) ||
        (is_range && syntax->operand[0] && !reader_evaluate_integer(reader, scalar, syntax->operand[0], low)))
        return false;
    *count = high > *low ? (uint64_t)high - (uint64_t)*low : 0;
    return true;
}

static bool expand_range(Expansion *expansion, uint64_t at, uint32_t level) {
    Reader *reader = expansion->cursor->reader;
    const Declaration *declaration = expansion->cursor->declaration;
    const Value *scalar = &tree_item(declaration->loops, level)->pairs[0].value;
    const bool is_last = level + 1 == declaration->family.rank;
    int64_t low;
    uint64_t count;
    if (!read_range(reader, scalar, &low, &count))
        return false;
    if (is_last && count > expansion->most_instances - expansion->instance_count)
        reader_exhaust(reader, scalar->place, LIMIT_NODES, "nodes");
    if (!reader_spend(reader, expansion->ranges ? 0 : count, scalar->place))
        return false;
    uint64_t *total = is_last ? &expansion->instance_count : &expansion->range_count;
    const uint64_t first = *total;
    *total += count;
    if (expansion->ranges)
        expansion->ranges[at] = (IndexRange){low, (uint32_t)count, (uint32_t)first};
    for (uint64_t offset = 0; offset < count && !is_last; offset++) {
        cursor_set_index(expansion->cursor, level, low + (int64_t)offset);
        if (!expand_range(expansion, first + offset, level + 1))
            return false;
    }
    return true;
}

// Counts first, so that a limit is met before any memory is spent.
static bool expand_loops(const GraphDraft *draft, Cursor *cursor, Declaration *declaration, bool has_when) {
    const uint64_t room = LIMIT_NODES - draft->reader->plan->nodes->len - draft->live_count;
    Expansion counted = {cursor, NULL, 1, 0, has_when ? UINT64_MAX : room};
    if (!expand_range(&counted, 0, 0))
        return false;
    Expansion stored = {cursor, ARENA_NEW(draft->reader->syntax, IndexRange, counted.range_count), 1, 0, UINT64_MAX};
    declaration->family.ranges = stored.ranges;
    cursor_forget(cursor, 0);
    return expand_range(&stored, 0, 0);
}

static bool count_instances(GraphDraft *draft, Declaration *declaration, const Value *when) {
    Reader *reader = draft->reader;
    g_auto(Cursor) cursor;
    cursor_open(&cursor, reader, declaration);
    if (!check_locals(reader, &cursor.scope) ||
        (declaration->family.rank && !expand_loops(draft, &cursor, declaration, when)))
        return false;
    for (bool ok = true; cursor_next(&cursor);) {
        bool is_live = true;
        ok = ok && read_boolean(reader, when, &is_live);
        const uint32_t mark = is_live && ok ? 0 : NONE;
        g_array_append_val(draft->nodes, mark);
        draft->live_count += mark != NONE;
        reader->plan->is_partial |= !ok;
        if (reader->plan->nodes->len + draft->live_count > LIMIT_NODES)
            reader_exhaust(reader, declaration->family.source->key.place, LIMIT_NODES, "nodes");
    }
    return true;
}

static bool declare(GraphDraft *draft, Declaration *declaration) {
    Reader *reader = draft->reader;
    if (!reader_spend(reader, 1, declaration->family.source->key.place))
        return false;
    read_name(reader, &declaration->family.source->key, "node");
    if (!read_type(reader, declaration))
        return false;
    const Value *common[NODE_KEY_COUNT];
    const Value *own[MOST_NODE_KEYS];
    declaration->has_wrong_keys = !declaration_keys(declaration, common, own, reader->diags);
    // A misspelt `after` loses edges.
    reader->plan->is_partial |= declaration->has_wrong_keys;
    for (uint32_t i = 0; i < tree_item_count(common[KEY_ALLOW]); i++) {
        int word = 0;
        if (read_word(reader, tree_item(common[KEY_ALLOW], i), ALLOW_WORDS, "warning", &word))
            declaration->allowed |= 1U << (DIAG_RACE + word);
    }
    if (!check_loops(reader, common[KEY_FOR]))
        return false;
    declaration->after = common[KEY_AFTER];
    declaration->loops = common[KEY_FOR];
    declaration->lets = common[KEY_LET];
    declaration->family.rank = (uint8_t)tree_item_count(common[KEY_FOR]);
    return count_instances(draft, declaration, common[KEY_WHEN]);
}

bool has_name_in_scope(const Declaration *declaration) {
    const NodeKind *kind = NODE_KINDS[declaration->type];
    return kind->declare && (!kind->naming_key || tree_get(&declaration->family.source->value, kind->naming_key));
}

// A node of no known type may have been meant as one that expressions can name, so uses of its name give no error.
static void declare_node_name(GraphDraft *draft, Declaration *declaration) {
    if (declaration->type != NODE_TYPE_COUNT && !has_name_in_scope(declaration))
        return;
    Binding *binding = declare_name(draft->resolver, &draft->scope, &declaration->family.source->key,
                                    declaration->type == NODE_TYPE_COUNT ? BINDING_FAILED : BINDING_NODES);
    if (binding)
        binding->family = &declaration->family;
}

void draft_declare(GraphDraft *draft, const Value *nodes) {
    g_autofree const Pair **pairs = sorted_pairs(nodes);
    draft->declaration_count = pair_count(nodes);
    draft->declarations = g_new0(Declaration, draft->declaration_count);
    if (draft->declaration_count > FEW_DECLARATIONS)
        draft->by_name = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t i = 0; i < draft->declaration_count; i++) {
        Declaration *declaration = &draft->declarations[i];
        *declaration = (Declaration){{pairs[i], .first_instance = draft->nodes->len}, .type = NODE_TYPE_COUNT};
        const uint32_t mark = diag_count(draft->reader->diags);
        declaration->family.has_failed = !declare(draft, declaration);
        draft_blame(draft, mark, declaration, NULL);
        draft->reader->plan->is_partial |= declaration->family.has_failed;
        if (draft->by_name)
            g_hash_table_insert(draft->by_name, (gpointer)pairs[i]->key.text, declaration);
    }
    for (uint32_t i = 0; i < draft->declaration_count && !draft->reader->is_exhausted; i++)
        declare_node_name(draft, &draft->declarations[i]);
}
