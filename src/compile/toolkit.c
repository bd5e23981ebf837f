// Finds NVRTC and the headers of the CUDA Toolkit.
#include "toolkit.h"

#include "cache.h"

#include "compile/compile.h"

#include <dlfcn.h>
#include <glob.h>
#include <stdint.h>
#include <stdlib.h>

#define TOOLKIT_SYMBOL(function) LIBRARY_SYMBOL(Toolkit, function, false)

static const LibrarySymbol SYMBOLS[] = {NVRTC_FUNCTIONS(TOOLKIT_SYMBOL)};
static const char *const SONAMES[] = {"libnvrtc.so.13", "libnvrtc.so.12", NULL};
// The first two name a toolkit outright, and go before the loader's own search.
enum { OUTRIGHT_VARIABLES = 2 };
static const char *const ROOT_VARIABLES[] = {"CUDA_HOME", "CUDA_PATH", "VIRTUAL_ENV", "CONDA_PREFIX"};
static const char *const FIXED_ROOTS[] = {CUDA_DIRECTORY, "/usr/local/cuda", "/opt/cuda"};
// Below a root: a toolkit's own folders, then those of pip's wheels.
static const char *const LIBRARY_FOLDERS[] = {"lib64",
                                              "lib",
                                              "extras/CUPTI/lib64",
                                              "compute-sanitizer",
                                              "lib/python3*/site-packages/nvidia/*/lib",
                                              "lib/python3*/site-packages/nvidia/*/compute-sanitizer"};
// From the library's folder. Wheels for CUDA 12 keep each package in a folder of its own.
static const char *const INCLUDE_FOLDERS[] = {"../include", "../targets/*/include", "../../cuda_runtime/include",
                                              "../../include"};
static const char *const CCCL_FOLDERS[] = {"cccl", "../../cuda_cccl/include", "../../cuda_nvcc/include"};

static int newest_suitable = INT_MAX;

// A driver runs code from toolkits of its own major version and before. CUDA 13 compiles for nothing before Turing.
void toolkit_suit(int driver_version, uint32_t gpu) {
    newest_suitable = gpu < 75 ? 12 : driver_version / 1000;
}

bool toolkit_is_suitable(int major) {
    return major <= newest_suitable;
}

// How many of the roots were named outright.
static uint32_t count_outright(void) {
    uint32_t count = 0;
    for (size_t i = 0; i < OUTRIGHT_VARIABLES; i++)
        count += g_getenv(ROOT_VARIABLES[i]) && *g_getenv(ROOT_VARIABLES[i]);
    return count;
}

static GPtrArray *find_roots(void) {
    GPtrArray *roots = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(ROOT_VARIABLES); i++) {
        const char *root = g_getenv(ROOT_VARIABLES[i]);
        if (root && *root)
            g_ptr_array_add(roots, (char *)root);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(FIXED_ROOTS); i++)
        g_ptr_array_add(roots, (char *)FIXED_ROOTS[i]);
    return roots;
}

static void add_matches(GPtrArray *paths, const char *root, const char *folder, const char *name) {
    g_autofree char *pattern = g_build_filename(root, folder, name, NULL);
    glob_t found = {0};
    if (glob(pattern, 0, NULL, &found) == 0) {
        for (size_t i = 0; i < found.gl_pathc; i++)
            g_ptr_array_add(paths, g_strdup(found.gl_pathv[i]));
    }
    globfree(&found);
}

GPtrArray *toolkit_library_names(const char *const *sonames) {
    g_autoptr(GPtrArray) roots = find_roots();
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    for (uint32_t root = 0; root < roots->len; root++) {
        for (const char *const *soname = sonames; *soname && root == count_outright(); soname++)
            g_ptr_array_add(names, g_strdup(*soname));
        for (const char *const *soname = sonames; *soname; soname++) {
            for (size_t folder = 0; folder < G_N_ELEMENTS(LIBRARY_FOLDERS); folder++)
                add_matches(names, roots->pdata[root], LIBRARY_FOLDERS[folder], *soname);
        }
    }
    g_ptr_array_add(names, NULL);
    return names;
}

GPtrArray *toolkit_find_nvccs(void) {
    g_autoptr(GPtrArray) roots = find_roots();
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    for (uint32_t root = 0; root < roots->len; root++) {
        char *in_path = root == count_outright() ? g_find_program_in_path("nvcc") : NULL;
        if (in_path)
            g_ptr_array_add(paths, in_path);
        add_matches(paths, roots->pdata[root], "bin", "nvcc");
        add_matches(paths, roots->pdata[root], "lib/python3*/site-packages/nvidia/*/bin", "nvcc");
    }
    return paths;
}

// The library of NVRTC's own toolkit comes first, since code must be linked with the library that it was compiled for.
char *toolkit_device_runtime(void) {
    static const char *const NAMES[] = {"libcudadevrt.a", NULL};
    g_autoptr(GPtrArray) paths = toolkit_library_names(NAMES);
    const Toolkit *toolkit = toolkit_open();
    if (!toolkit->error) {
        g_autofree char *folder = g_path_get_dirname(toolkit->paths->pdata[0]);
        g_ptr_array_insert(paths, 0, g_build_filename(folder, NAMES[0], NULL));
    }
    for (char **path = (char **)paths->pdata; *path; path++)
        if (strchr(*path, '/') && g_file_test(*path, G_FILE_TEST_IS_REGULAR))
            return g_strdup(*path);
    return NULL;
}

// NVRTC opens this library by its bare name. The loader finds it outside its search path only if it is open already.
static void open_builtins(const Toolkit *toolkit, const char *folder) {
    g_autofree char *path = g_strdup_printf("%s/libnvrtc-builtins.so.%d.%d", folder, toolkit->major, toolkit->minor);
    g_free(library_open((const char *const[]){path, NULL}, NULL, 0, NULL));
}

static void add_includes(Toolkit *toolkit, const char *library_folder, const GPtrArray *roots) {
    static const char MARKER[] = "cuda_fp16.h";
    g_autoptr(GPtrArray) markers = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < G_N_ELEMENTS(INCLUDE_FOLDERS); i++)
        add_matches(markers, library_folder, INCLUDE_FOLDERS[i], MARKER);
    for (uint32_t i = 0; i < roots->len; i++)
        add_matches(markers, roots->pdata[i], "include", MARKER);
    toolkit->has_headers = markers->len > 0;
    if (!toolkit->has_headers)
        return;
    const uint32_t first = toolkit->paths->len;
    g_autofree char *marker = g_canonicalize_filename(markers->pdata[0], NULL);
    char *include = g_path_get_dirname(marker);
    g_ptr_array_add(toolkit->paths, include);
    for (size_t i = 0; i < G_N_ELEMENTS(CCCL_FOLDERS); i++)
        add_matches(toolkit->paths, include, CCCL_FOLDERS[i], NULL);
    for (uint32_t i = first; i < toolkit->paths->len; i++)
        g_ptr_array_add(toolkit->options, g_strconcat("-I", toolkit->paths->pdata[i], NULL));
}

static gpointer open_once(gpointer data) {
    Toolkit *toolkit = data;
    g_autoptr(GPtrArray) roots = find_roots();
    g_autoptr(GPtrArray) names = toolkit_library_names(SONAMES);
    // Where CUDA 13 does not suit, NVRTC 12 goes first. NVRTC 13 is still better than none, since the driver says what
    // is wrong.
    if (!toolkit_is_suitable(13)) {
        GPtrArray *older = toolkit_library_names(SONAMES + 1);
        g_ptr_array_remove(older, NULL);
        g_ptr_array_extend_and_steal(older, names);
        names = older;
    }
    toolkit->error = library_open((const char *const *)names->pdata, SYMBOLS, G_N_ELEMENTS(SYMBOLS), toolkit);
    if (toolkit->error)
        return toolkit;
    toolkit->nvrtcVersion(&toolkit->major, &toolkit->minor);
    toolkit->options = g_ptr_array_new();
    toolkit->paths = g_ptr_array_new();
    // From 12.9 on NVRTC has a cache of its own, for which it starts the driver and writes files.
    if (toolkit->major * 100 + toolkit->minor >= 1209)
        g_ptr_array_add(toolkit->options, "--no-cache");
    Dl_info library = {0};
    dladdr((void *)toolkit->nvrtcVersion, &library);
    g_ptr_array_add(toolkit->paths, g_canonicalize_filename(library.dli_fname, NULL));
    g_autofree char *real = realpath(library.dli_fname, NULL);
    g_autofree char *folder = g_path_get_dirname(real ? real : library.dli_fname);
    open_builtins(toolkit, folder);
    add_includes(toolkit, folder, roots);
    return toolkit;
}

const Toolkit *toolkit_open(void) {
    static GOnce once = G_ONCE_INIT;
    static Toolkit toolkit;
    return g_once(&once, open_once, &toolkit);
}

char *toolkit_nvrtc_path(void) {
    return toolkit_open()->error ? NULL : g_strdup(toolkit_open()->paths->pdata[0]);
}

void toolkit_add_to_key(GChecksum *key) {
    g_autoptr(GPtrArray) roots = find_roots();
    for (uint32_t i = 0; i < roots->len; i++)
        cache_key_add(key, roots->pdata[i]);
    cache_key_add(key, toolkit_is_suitable(13) ? "13" : "12");
    cache_key_add(key, g_getenv("LD_LIBRARY_PATH"));
    cache_key_add(key, g_getenv("NVRTC_APPEND_FLAGS"));
    cache_key_add_stamp(key, "/etc/ld.so.cache");
    for (const SuppliedHeader *header = SUPPLIED_HEADERS; header->name; header++)
        cache_key_add(key, header->text);
}
