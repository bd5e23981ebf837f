// Keeps the list of the headers that a compile has read, and adds their state to a cache key.
#include "program.h"

#include "cache.h"
#include "inputs.h"
#include "toolkit.h"

#include "base/path.h"

#include <string.h>
#include <sys/stat.h>

Includes *includes_new(void) {
    Includes *includes = g_new(Includes, 1);
    *includes = (Includes){g_ptr_array_new_with_free_func(g_free), g_ptr_array_new_with_free_func(g_free)};
    return includes;
}

void includes_free(Includes *includes) {
    if (!includes)
        return;
    g_ptr_array_unref(includes->own);
    g_ptr_array_unref(includes->toolkit);
    g_free(includes);
}

static void add_once(GPtrArray *texts, const char *text) {
    if (!g_ptr_array_find_with_equal_func(texts, text, g_str_equal, NULL))
        g_ptr_array_add(texts, g_strdup(text));
}

void includes_add(Includes *includes, const char *path) {
    const GPtrArray *folders = toolkit_open()->paths;
    bool is_toolkits = false;
    for (uint32_t i = 0; i < folders->len; i++) {
        const char *rest = after_prefix(path, folders->pdata[i]);
        is_toolkits |= rest && *rest == '/';
    }
    add_once(is_toolkits ? includes->toolkit : includes->own, path);
}

static void add_folder_of(GPtrArray *folders, const char *path) {
    g_autofree char *folder = g_path_get_dirname(path);
    add_once(folders, folder);
}

// Where NVRTC looks before it comes to the toolkit.
static GPtrArray *search_folders(const Includes *includes, const Module *module) {
    GPtrArray *folders = g_ptr_array_new_with_free_func(g_free);
    add_folder_of(folders, module->source_path);
    for (uint32_t i = 0; i < module->options->len; i++) {
        const char *folder = after_prefix(module->options->pdata[i], "-I");
        if (folder || after_prefix(module->options->pdata[i], OPTION_PRE_INCLUDE))
            add_once(folders, folder ? folder : ".");
    }
    for (uint32_t i = 0; includes && i < includes->own->len; i++)
        add_folder_of(folders, includes->own->pdata[i]);
    return folders;
}

static void find_in(const GPtrArray *folders, const char *name, GPtrArray *found) {
    for (uint32_t i = 0; i < folders->len; i++) {
        g_autofree char *path = path_join(folders->pdata[i], name);
        if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
            g_ptr_array_add(found, g_steal_pointer(&path));
    }
}

GPtrArray *includes_find(const Includes *includes, const Module *module, const char *name) {
    g_autoptr(GPtrArray) folders = search_folders(includes, module);
    GPtrArray *found = g_ptr_array_new_with_free_func(g_free);
    find_in(folders, name, found);
    return found;
}

// NVRTC joins a folder and the name that the source wrote, so that name is one of the tails of the path.
static void find_namesakes(const GPtrArray *folders, const char *path, GPtrArray *found) {
    for (const char *tail = path; tail; tail = strchr(tail, '/')) {
        tail += strspn(tail, "/");
        find_in(folders, tail, found);
    }
}

void includes_read(const Includes *includes, const Module *module, GChecksum *key, Scan *scan) {
    g_autoptr(GPtrArray) folders = search_folders(includes, module);
    g_autoptr(GPtrArray) namesakes = g_ptr_array_new_with_free_func(g_free);
    for (uint32_t i = 0; i < includes->own->len; i++) {
        g_autoptr(GBytes) header = file_read(includes->own->pdata[i], NULL);
        cache_key_add(key, includes->own->pdata[i]);
        find_namesakes(folders, includes->own->pdata[i], namesakes);
        if (!header)
            continue;
        g_checksum_update(key, g_bytes_get_data(header, NULL), (gssize)g_bytes_get_size(header) + 1);
        scan_add(scan, header);
    }
    for (uint32_t i = 0; i < includes->toolkit->len; i++) {
        const char *path = includes->toolkit->pdata[i];
        const char *below_root = strstr(path, "/include/");
        cache_key_add_stamp(key, path);
        find_namesakes(folders, below_root ? below_root + strlen("/include/") : path, namesakes);
    }
    for (const SuppliedHeader *header = SUPPLIED_HEADERS; header->name; header++)
        find_in(folders, header->name, namesakes);
    for (uint32_t i = 0; i < namesakes->len; i++)
        cache_key_add(key, namesakes->pdata[i]);
}

static bool are_older(const GPtrArray *paths, struct timespec time) {
    for (uint32_t i = 0; i < paths->len; i++) {
        struct stat status;
        if (stat(paths->pdata[i], &status) != 0 || !S_ISREG(status.st_mode) || status.st_ctim.tv_sec > time.tv_sec ||
            (status.st_ctim.tv_sec == time.tv_sec && status.st_ctim.tv_nsec > time.tv_nsec))
            return false;
    }
    return true;
}

bool includes_are_older(const Includes *includes, struct timespec time) {
    return are_older(includes->own, time) && are_older(includes->toolkit, time);
}
