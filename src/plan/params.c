// Declares, overrides and evaluates `params`.
#include "resolver.h"

#include <string.h>

void declare_params(Resolver *resolver, const Value *params) {
    for (uint32_t i = 0; i < pair_count(params); i++) {
        const Pair *pair = &params->pairs[i];
        if (pair->value.kind != VALUE_NULL && read_name(&resolver->reader, &pair->key, "param"))
            declare_name(resolver, &resolver->file_scope, &pair->key, BINDING_PARAM)->value = &pair->value;
    }
}

void override_params(Resolver *resolver, const Value *params) {
    Reader *reader = &resolver->reader;
    for (uint32_t i = 0; i < pair_count(params); i++) {
        const Pair *pair = &params->pairs[i];
        Binding *binding = g_hash_table_lookup(resolver->file_scope.table, pair->key.text);
        if (!binding || binding->kind > BINDING_PARAM) {
            Suggestion suggestion = {.wanted = pair->key.text};
            if (!binding)
                scope_suggest(&resolver->file_scope, &suggestion);
            Diagnostic *error =
                diag_error(reader->diags, DIAG_UNKNOWN_NAME, pair->key.place, "there is no param '%s'", pair->key.text);
            diag_suggest(diag_help(error, "give it a first value under 'params'"), &suggestion);
        } else if (resolver->purpose == PURPOSE_LAUNCH && pair->value.kind != VALUE_NULL) {
            binding->replaced = arena_copy(reader->syntax, binding, sizeof *binding);
            binding->value = &pair->value;
        }
    }
}

GHashTable *names_with_stage_params(Resolver *resolver) {
    GHashTable *names = g_hash_table_new(g_str_hash, g_str_equal);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, resolver->file_scope.table);
    for (gpointer name, binding; g_hash_table_iter_next(&iterator, &name, &binding);)
        g_hash_table_insert(names, name, binding);
    const Value *params = tree_get(resolver->stage_root, "params");
    for (uint32_t i = 0; i < pair_count(params); i++) {
        const Pair *pair = &params->pairs[i];
        const Binding own = {pair->key.text, pair->key.place, BINDING_PARAM, .value = &pair->value,
                             .home = &resolver->file_scope};
        if (pair->value.kind != VALUE_NULL)
            g_hash_table_insert(names, (gpointer)own.name, ARENA_COPY(resolver->reader.syntax, &own));
    }
    return names;
}

static void collect_references(G_GNUC_UNUSED const char *key, const char *text, GHashTable *names) {
    for (const char *at = text; (at = strchr(at, '$'));) {
        const char *first = at + 1 + (at[1] == '{');
        for (at = first; g_ascii_isalnum(*at) || *at == '_';)
            at++;
        g_hash_table_add(names, g_strndup(first, (size_t)(at - first)));
    }
}

// Whether a param that is no number is meant as text, and is not an expression with a mistake in it.
static bool is_text(Resolver *resolver, const Binding *binding, GHashTable **references) {
    const char *text = binding->value->text;
    double duration;
    if ((text_is_identifier(text) && !scope_find(&resolver->file_scope, text)) || expr_duration(text, &duration))
        return true;
    if (!*references) {
        *references = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        visit_scalars(resolver->root, NULL, collect_references, *references);
    }
    return g_hash_table_contains(*references, binding->name);
}

void finish_params(Resolver *resolver, const Value *params) {
    Reader *reader = &resolver->reader;
    reader->scope = &resolver->file_scope;
    g_autofree const Pair **pairs = sorted_pairs(params);
    g_autoptr(GHashTable) references = NULL;
    for (uint32_t i = 0; pairs[i]; i++) {
        Binding *binding = g_hash_table_lookup(resolver->file_scope.table, pairs[i]->key.text);
        if (!binding || binding->kind != BINDING_PARAM)
            continue;
        Diagnostics *diags = g_steal_pointer(&reader->diags);
        const Term term = reader_evaluate_binding(reader, binding);
        reader->diags = diags;
        if (term.kind != TERM_NUMBER && !is_text(resolver, binding, &references))
            reader_evaluate_binding(reader, binding);
        const Param param = {binding->name, term.kind == TERM_NUMBER ? NULL : binding->value->text, term.number};
        g_array_append_val(reader->plan->params, param);
    }
}
