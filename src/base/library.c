// Opens a shared library and fills a table with its functions.
#include "base/library.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

char *library_locate(const char *const *names) {
    void *library = NULL;
    struct link_map *map = NULL;
    for (; *names && !library; names++)
        library = dlopen(*names, RTLD_LAZY | RTLD_LOCAL);
    return library && dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 ? g_canonicalize_filename(map->l_name, NULL) : NULL;
}

char *library_open(const char *const *names, const LibrarySymbol *symbols, size_t count, void *table) {
    g_autofree char *first_error = NULL;
    void *library = NULL;
    for (; *names && !library; names++) {
        library = dlopen(*names, RTLD_LAZY | RTLD_LOCAL);
        if (!library && !first_error)
            first_error = g_strdup(dlerror());
    }
    if (!library)
        return g_steal_pointer(&first_error);
    for (size_t i = 0; i < count; i++) {
        void *function = dlsym(library, symbols[i].name);
        if (!function && !symbols[i].is_optional)
            return g_strdup(dlerror());
        memcpy((char *)table + symbols[i].offset, &function, sizeof function);
    }
    return NULL;
}
