#include "cache.h"

#include "files.h"

#include <string.h>
#include <sys/stat.h>

// An entry is the SHA-256 of its key and contents, then the contents.
enum { DIGEST_BYTES = 32 };

// Raise it when what an entry holds changes.
#define CACHE_FORMAT "1"

GChecksum *cache_key_new(const char *kind) {
    GChecksum *key = g_checksum_new(G_CHECKSUM_SHA256);
    cache_key_add(key, CUGRAPHRUN_VERSION " " CACHE_FORMAT);
    cache_key_add(key, kind);
    return key;
}

void cache_key_add(GChecksum *key, const char *text) {
    text = text ? text : "";
    g_checksum_update(key, (const guchar *)text, (gssize)strlen(text) + 1);
}

void cache_key_add_stamp(GChecksum *key, const char *path) {
    struct stat status = {0};
    (void)stat(path, &status);
    const int64_t stamp[] = {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
    cache_key_add(key, path);
    g_checksum_update(key, (const guchar *)stamp, sizeof stamp);
}

static char *entry_path(GChecksum *key) {
    return g_build_filename(g_get_user_cache_dir(), "cugraphrun", g_checksum_get_string(key), NULL);
}

static void compute_digest(GChecksum *key, GBytes *contents, uint8_t digest[DIGEST_BYTES]) {
    g_autoptr(GChecksum) checksum = cache_key_new(g_checksum_get_string(key));
    gsize length = DIGEST_BYTES;
    g_checksum_update(checksum, g_bytes_get_data(contents, NULL), (gssize)g_bytes_get_size(contents));
    g_checksum_get_digest(checksum, digest, &length);
}

GBytes *cache_load(GChecksum *key) {
    g_autofree char *path = entry_path(key);
    g_autoptr(GBytes) entry = file_read(path, NULL);
    if (!entry || g_bytes_get_size(entry) <= DIGEST_BYTES)
        return NULL;
    g_autoptr(GBytes) contents = g_bytes_new_from_bytes(entry, DIGEST_BYTES, g_bytes_get_size(entry) - DIGEST_BYTES);
    uint8_t digest[DIGEST_BYTES];
    compute_digest(key, contents, digest);
    return memcmp(digest, g_bytes_get_data(entry, NULL), DIGEST_BYTES) == 0 ? g_steal_pointer(&contents) : NULL;
}

void cache_store(GChecksum *key, GBytes *contents) {
    g_autofree char *path = entry_path(key);
    g_autofree char *directory = g_path_get_dirname(path);
    g_autoptr(GByteArray) entry = g_byte_array_set_size(g_byte_array_new(), DIGEST_BYTES);
    compute_digest(key, contents, entry->data);
    g_byte_array_append(entry, g_bytes_get_data(contents, NULL), g_bytes_get_size(contents));
    if (g_mkdir_with_parents(directory, 0700) == 0)
        g_file_set_contents_full(path, (const char *)entry->data, entry->len, G_FILE_SET_CONTENTS_CONSISTENT, 0600,
                                 NULL);
}
