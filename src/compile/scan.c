// Guesses from the tokens of a source which names it declares.
#include "scan.h"

#include "inputs.h"
#include "token.h"

#include <string.h>

static GHashTable *new_set(void) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

Scan *scan_new(void) {
    Scan *scan = g_new(Scan, 1);
    *scan = (Scan){new_set(), new_set(), new_set()};
    return scan;
}

void scan_free(Scan *scan) {
    if (!scan)
        return;
    g_hash_table_unref(scan->names);
    g_hash_table_unref(scan->functions);
    g_hash_table_unref(scan->kernels);
    g_free(scan);
}

static void add_text(Scan *scan, const char *text, size_t size) {
    bool in_kernel_head = false;
    int depth = 0;
    for (Token token = token_first(text, size), next = token; token_exists(&token); token = next) {
        token_advance(&next);
        depth += token_is(&token, "{") - token_is(&token, "}");
        scan->pastes_names |= token_is(&token, "#") && token_is(&next, "#");
        scan->has_c_linkage |= token_is(&token, "\"C\"");
        scan->includes_by_quotes |= token_is(&token, "include") && !token_is(&next, "<");
        in_kernel_head = token_is(&token, "__global__") || (in_kernel_head && !strchr("{;", *token.start));
        if (!token_is_name(&token))
            continue;
        g_hash_table_add(scan->names, token_text(&token));
        if (in_kernel_head && token_is(&next, "("))
            g_hash_table_add(scan->kernels, token_text(&token));
        if (depth == 0 && token_is(&next, "("))
            g_hash_table_add(scan->functions, token_text(&token));
    }
}

void scan_add(Scan *scan, GBytes *text) {
    add_text(scan, g_bytes_get_data(text, NULL), g_bytes_get_size(text));
}

void scan_add_definitions(Scan *scan, const GPtrArray *options) {
    for (uint32_t i = 0; i < options->len; i++) {
        const char *definition = after_prefix(options->pdata[i], "-D");
        if (definition)
            add_text(scan, definition, strlen(definition));
    }
}
