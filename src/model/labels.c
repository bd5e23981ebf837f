// Takes labels apart into their levels, and folds the numbers in them.
#include "model/labels.h"

#include <string.h>

struct Labels {
    GStringChunk *texts;
    GHashTable *parents; // the starts of labels
    GHashTable *folded;  // by label or start
    GHashTable *repeats; // by folded text
};

uint32_t label_levels(const char *label) {
    uint32_t levels = 1;
    for (; *label; label++)
        levels += *label == '/';
    return levels;
}

const char *label_start(Labels *labels, const char *label, uint32_t levels) {
    const char *end = label + strcspn(label, "/");
    while (*end && levels-- > 1)
        end += 1 + strcspn(end + 1, "/");
    g_autofree char *start = g_strndup(label, (size_t)(end - label));
    return g_string_chunk_insert_const(labels->texts, start);
}

bool label_has_children(const Labels *labels, const char *label) {
    return g_hash_table_contains(labels->parents, label);
}

const char *label_folded(Labels *labels, const char *label) {
    const char *known = g_hash_table_lookup(labels->folded, label);
    if (known)
        return known;
    const char *level = label_last_level(label);
    g_autoptr(GString) text = g_string_new(NULL);
    if (level > label)
        g_string_printf(text, "%s/", label_folded(labels, label_start(labels, label, label_levels(label) - 1)));
    for (const char *at = level; *at;) {
        const size_t digits = strspn(at, G_CSET_DIGITS);
        const bool stands_apart = (at == level || !g_ascii_isalnum(at[-1])) && !g_ascii_isalnum(at[digits]);
        const bool counts = digits && (stands_apart || (!at[digits] && label_has_children(labels, label)));
        g_string_append_len(text, counts ? "*" : at, counts ? 1 : (gssize)MAX(digits, 1));
        at += MAX(digits, 1);
    }
    char *folded = g_string_chunk_insert_const(labels->texts, text->str);
    g_hash_table_insert(labels->folded, g_string_chunk_insert_const(labels->texts, label), folded);
    g_hash_table_insert(labels->repeats, folded, GUINT_TO_POINTER(label_repeats(labels, folded) + 1));
    return folded;
}

uint32_t label_repeats(const Labels *labels, const char *folded) {
    return GPOINTER_TO_UINT(g_hash_table_lookup(labels->repeats, folded));
}

Labels *labels_of(const GPtrArray *texts) {
    Labels *labels = g_new(Labels, 1);
    *labels = (Labels){g_string_chunk_new(1024), g_hash_table_new(g_str_hash, g_str_equal),
                       g_hash_table_new(g_str_hash, g_str_equal), g_hash_table_new(g_str_hash, g_str_equal)};
    for (uint32_t i = 0; i < texts->len; i++) {
        const char *label = texts->pdata[i];
        uint32_t levels = label ? label_levels(label) - 1 : 0;
        while (levels && g_hash_table_add(labels->parents, (gpointer)label_start(labels, label, levels)))
            levels--;
    }
    for (uint32_t i = 0; i < texts->len; i++)
        if (texts->pdata[i])
            label_folded(labels, texts->pdata[i]);
    return labels;
}

Labels *labels_new(const Plan *plan) {
    g_autoptr(GPtrArray) texts = g_ptr_array_new();
    for (uint32_t i = 0; i < plan->nodes->len; i++)
        if (plan_node(plan, i)->label)
            g_ptr_array_add(texts, (gpointer)plan_node(plan, i)->label);
    return labels_of(texts);
}

void labels_free(Labels *labels) {
    if (!labels)
        return;
    g_hash_table_unref(labels->parents);
    g_hash_table_unref(labels->folded);
    g_hash_table_unref(labels->repeats);
    g_string_chunk_free(labels->texts);
    g_free(labels);
}
