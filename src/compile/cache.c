// Each entry is one file, named after its key: the SHA-256 of the key and the contents, then the contents.
#include "cache.h"

#include "inputs.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DIGEST_BYTES = 32 };

// Every entry counts as at least LEAST_ENTRY_BYTES, so that their number is bounded too.
enum { MOST_BYTES = 256 << 20, LEAST_ENTRY_BYTES = 64 << 10 };

// Raise it when what an entry holds changes.
#define CACHE_FORMAT "3"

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

GVariant *cache_load(GChecksum *key, const char *type) {
    g_autofree char *path = entry_path(key);
    g_autoptr(GBytes) entry = file_read(path, NULL);
    if (!entry || g_bytes_get_size(entry) <= DIGEST_BYTES)
        return NULL;
    g_autoptr(GBytes) contents = g_bytes_new_from_bytes(entry, DIGEST_BYTES, g_bytes_get_size(entry) - DIGEST_BYTES);
    uint8_t digest[DIGEST_BYTES];
    compute_digest(key, contents, digest);
    if (memcmp(digest, g_bytes_get_data(entry, NULL), DIGEST_BYTES) != 0)
        return NULL;
    // The file's time says when it was last used.
    utimensat(AT_FDCWD, path, NULL, 0);
    return g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE(type), contents, false));
}

typedef struct {
    const char *path;
    int64_t used_ns;
    int64_t bytes;
} CacheFile;

DEFINE_ORDER(latest_first, CacheFile, -item->used_ns)

// Removes the entries that have gone unused for longest, until the rest fit.
static void evict(const char *folder) {
    g_autoptr(GDir) names = g_dir_open(folder, 0, NULL);
    g_autoptr(GStringChunk) paths = g_string_chunk_new(PATH_MAX);
    g_autoptr(GArray) files = g_array_new(false, false, sizeof(CacheFile));
    for (const char *name; names && (name = g_dir_read_name(names));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        struct stat status;
        if (lstat(path, &status) != 0 || !S_ISREG(status.st_mode))
            continue;
        const CacheFile file = {g_string_chunk_insert(paths, path),
                                status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec,
                                MAX(status.st_size, LEAST_ENTRY_BYTES)};
        g_array_append_val(files, file);
    }
    g_array_sort(files, latest_first);
    int64_t kept = 0;
    for (uint32_t i = 0; i < files->len; i++) {
        const CacheFile *file = &g_array_index(files, CacheFile, i);
        if (kept + file->bytes > MOST_BYTES)
            unlink(file->path);
        else
            kept += file->bytes;
    }
}

void cache_store(GChecksum *key, GVariant *value) {
    g_autoptr(GVariant) owned = g_variant_ref_sink(value);
    g_autoptr(GBytes) contents = g_variant_get_data_as_bytes(owned);
    g_autofree char *path = entry_path(key);
    g_autofree char *folder = g_path_get_dirname(path);
    g_autoptr(GByteArray) entry = g_byte_array_set_size(g_byte_array_new(), DIGEST_BYTES);
    compute_digest(key, contents, entry->data);
    g_byte_array_append(entry, g_bytes_get_data(contents, NULL), g_bytes_get_size(contents));
    if (g_mkdir_with_parents(folder, 0700) == 0 && g_file_set_contents_full(path, (const char *)entry->data, entry->len,
                                                                            G_FILE_SET_CONTENTS_CONSISTENT, 0600, NULL))
        evict(folder);
}
