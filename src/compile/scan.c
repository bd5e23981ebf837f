#include "scan.h"

#include "cache.h"
#include "files.h"
#include "module.h"
#include "options.h"
#include "token.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    Scan *scan;
    GChecksum *key;
    GPtrArray *directories;
    GPtrArray *pending; // paths of headers, in the order found
    GHashTable *seen;   // their real paths
} Walk;

static GHashTable *new_set(void) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static void try_header(Walk *walk, const char *directory, const char *name) {
    g_autofree char *path = file_path_from(directory, name);
    char *real = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? realpath(path, NULL) : NULL;
    if (!real)
        return;
    cache_key_add(walk->key, real);
    const char *earlier = g_hash_table_lookup(walk->scan->headers, name);
    g_hash_table_insert(walk->scan->headers, g_strdup(name),
                        g_strdup(!earlier || strcmp(earlier, real) == 0 ? real : ""));
    if (g_hash_table_add(walk->seen, real))
        g_ptr_array_add(walk->pending, g_steal_pointer(&path));
}

// Every file of that name counts, which spares knowing the order in which each compiler searches.
static void find_header(Walk *walk, const char *beside, const char *name) {
    try_header(walk, beside, name);
    for (uint32_t i = 0; i < walk->directories->len; i++)
        try_header(walk, walk->directories->pdata[i], name);
}

static void read_header_name(Walk *walk, const char *beside, const Token *token) {
    const char *closers = token_is(token, "<") ? ">\n" : token_exists(token) && *token->start == '"' ? "\"\n" : NULL;
    if (!closers) {
        walk->scan->is_incomplete = true;
        return;
    }
    g_autofree char *name = g_strndup(token->start + 1, strcspn(token->start + 1, closers));
    find_header(walk, beside, name);
}

// Looks ahead from a token, which is the caller's to pass.
static void read_preprocessing(Walk *walk, const char *beside, Token token) {
    const bool starts_line = token.starts_line;
    if (token_accept(&token, "#")) {
        walk->scan->pastes_names |= token_is(&token, "#");
        if (starts_line && (token_accept(&token, "include") || token_accept(&token, "include_next")))
            read_header_name(walk, beside, &token);
    } else if (token_accept(&token, "__has_include") && token_accept(&token, "(") && !token_is_name(&token)) {
        read_header_name(walk, beside, &token);
    }
}

// `text` ends with a NUL.
static void read_text(Walk *walk, const char *path, const char *text, size_t size) {
    Scan *scan = walk->scan;
    g_autofree char *beside = g_path_get_dirname(path);
    cache_key_add(walk->key, path);
    g_checksum_update(walk->key, (const guchar *)text, (gssize)size + 1);
    bool in_kernel_head = false;
    int depth = 0;
    for (Token token = token_first(text, size), next = token; token_exists(&token); token = next) {
        token_advance(&next);
        read_preprocessing(walk, beside, token);
        depth += token_is(&token, "{") - token_is(&token, "}");
        scan->has_c_linkage |= token_is(&token, "\"C\"");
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

// The C compiler also searches the folders that these list. An empty item is the folder that it runs in.
static void read_search_path(Walk *walk, const char *variable, const char *directory) {
    const char *list = g_getenv(variable);
    cache_key_add(walk->key, list);
    g_auto(GStrv) folders = g_strsplit(list ? list : "", ":", -1);
    for (char **folder = folders; *folder; folder++)
        g_ptr_array_add(walk->directories, file_path_from(directory, *folder));
}

static void read_options(Walk *walk, const GPtrArray *options) {
    for (uint32_t i = 0; i < options->len; i++) {
        const char *directory = option_value(options->pdata[i], "-I");
        if (directory)
            g_ptr_array_add(walk->directories, g_strdup(directory));
    }
    for (uint32_t i = 0; i < options->len; i++) {
        const char *header = option_value(options->pdata[i], OPTION_PRE_INCLUDE);
        const char *definition = option_value(options->pdata[i], "-D");
        cache_key_add(walk->key, options->pdata[i]);
        if (header)
            find_header(walk, ".", header);
        if (definition)
            read_text(walk, "", definition, strlen(definition));
    }
}

static Scan *scan_text(const Module *module, GBytes *text) {
    const char *path = module->source_path;
    g_autoptr(GChecksum) key = cache_key_new("sources");
    Scan *scan = g_new(Scan, 1);
    *scan = (Scan){new_set(), new_set(), new_set(), g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    g_autoptr(GPtrArray) directories = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) pending = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, free, NULL);
    Walk walk = {scan, key, directories, pending, seen};
    g_ptr_array_add(directories, g_path_get_dirname(path));
    if (module->spec.kind == MODULE_C) {
        read_search_path(&walk, "CPATH", module->spec.directory);
        read_search_path(&walk, "C_INCLUDE_PATH", module->spec.directory);
        g_ptr_array_add(directories, g_strdup(module->spec.directory));
    }
    read_options(&walk, module->options);
    read_text(&walk, path, g_bytes_get_data(text, NULL), g_bytes_get_size(text));
    for (uint32_t i = 0; i < pending->len; i++) {
        g_autoptr(GBytes) header = file_read(pending->pdata[i], NULL);
        if (header)
            read_text(&walk, pending->pdata[i], g_bytes_get_data(header, NULL), g_bytes_get_size(header));
    }
    scan->digest = g_strdup(g_checksum_get_string(key));
    return scan;
}

Scan *scan_module(const Module *module) {
    return scan_text(module, module->contents);
}

bool scan_is_current(const Scan *scan, const Module *module) {
    g_autoptr(GBytes) text =
        module->spec.path ? file_read_text(module->spec.path, NULL) : g_bytes_ref(module->contents);
    g_autoptr(Scan) now = text ? scan_text(module, text) : NULL;
    return now && !now->is_incomplete && strcmp(now->digest, scan->digest) == 0;
}

void scan_free(Scan *scan) {
    if (!scan)
        return;
    g_hash_table_unref(scan->names);
    g_hash_table_unref(scan->functions);
    g_hash_table_unref(scan->kernels);
    g_hash_table_unref(scan->headers);
    g_free(scan->digest);
    g_free(scan);
}

bool scan_may_declare(const Scan *scan, const char *identifier) {
    return scan->pastes_names || scan->is_incomplete || g_hash_table_contains(scan->names, identifier);
}
