// Runs nvcc in a folder of its own, and collects its results.
#include "nvcc.h"

#include "cache.h"
#include "inputs.h"
#include "log.h"
#include "signature.h"
#include "toolkit.h"

#include "base/path.h"
#include "base/temporary.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#define SOURCE_FILE "module.cu"
#define RESPONSE_FILE "host.rsp"
#define OUTPUT_FILE "module.out"

static char *ask_nvcc(const char *path, const char *option) {
    char *output = NULL;
    g_spawn_sync(NULL, (char *[]){(char *)path, (char *)option, NULL}, NULL, G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL,
                 &output, NULL, NULL, NULL);
    return output ? output : g_strdup("");
}

// 0 for a program that is no nvcc.
static int major_version(const char *path) {
    g_autofree char *version = ask_nvcc(path, "--version");
    const char *release = strstr(version, "release ");
    return release ? (int)g_ascii_strtoll(release + strlen("release "), NULL, 10) : 0;
}

// nvcc looks for its toolkit beside the path that it is run by, so a link to it is followed. A link to a launcher such
// as ccache is kept, since that learns from the link's name which compiler to run.
static char *path_to_run(const char *path) {
    g_autofree char *real = realpath(path, NULL);
    return g_canonicalize_filename(real && g_str_has_suffix(real, "/nvcc") ? real : path, NULL);
}

// The program may be a wrapper that is far from the toolkit. In a dry run nvcc itself prints the folder that it is in.
static char *find_root(const char *path) {
    static const char HERE[] = "#$ _HERE_=";
    g_autofree char *steps = NULL;
    g_spawn_sync(NULL, (char *[]){(char *)path, "--dryrun", "-E", "-x", "cu", "/dev/null", NULL}, NULL,
                 G_SPAWN_STDOUT_TO_DEV_NULL, NULL, NULL, NULL, &steps, NULL, NULL);
    const char *line = steps ? strstr(steps, HERE) : NULL;
    g_autofree char *folder =
        line ? g_strndup(line + strlen(HERE), strcspn(line + strlen(HERE), "\n")) : g_path_get_dirname(path);
    return g_path_get_dirname(folder);
}

static gpointer find_once(gpointer data) {
    Nvcc *nvcc = data;
    g_autoptr(GPtrArray) paths = toolkit_find_nvccs();
    const char *chosen = NULL;
    bool is_suitable = false;
    for (uint32_t i = 0; i < paths->len && !is_suitable; i++) {
        const int major = major_version(paths->pdata[i]);
        is_suitable = major && toolkit_is_suitable(major);
        chosen = is_suitable || (major && !chosen) ? paths->pdata[i] : chosen;
    }
    if (!chosen)
        return NULL;
    *nvcc = (Nvcc){path_to_run(chosen), g_array_new(false, false, sizeof(int))};
    g_autofree char *list = ask_nvcc(nvcc->path, "--list-gpu-arch");
    for (const char *at = list; (at = strchr(at, '_')); at++)
        g_array_append_val(nvcc->archs, (int){(int)arch_parse(at).number});
    return nvcc;
}

const Nvcc *nvcc_find(void) {
    static GOnce once = G_ONCE_INIT;
    static Nvcc nvcc;
    return g_once(&once, find_once, &nvcc);
}

char *toolkit_nvcc_path(void) {
    return nvcc_find() ? g_strdup(nvcc_find()->path) : NULL;
}

void nvcc_add_to_key(GChecksum *key) {
    static const char *const VARIABLES[] = {
        "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN",  "CPATH",
        "CPLUS_INCLUDE_PATH", "LIBRARY_PATH",      "LD_RUN_PATH", "GCC_EXEC_PREFIX"};
    for (size_t i = 0; i < G_N_ELEMENTS(VARIABLES); i++)
        cache_key_add(key, g_getenv(VARIABLES[i]));
    g_autoptr(GPtrArray) programs = toolkit_find_nvccs();
    g_ptr_array_add(programs, g_find_program_in_path(g_getenv("NVCC_CCBIN") ? g_getenv("NVCC_CCBIN") : "gcc"));
    for (uint32_t i = 0; i < programs->len; i++)
        cache_key_add_stamp(key, programs->pdata[i] ? programs->pdata[i] : "");
    // nvcc's headers are listed by absolute paths, while the module's own paths may be relative.
    g_autofree char *directory = g_get_current_dir();
    cache_key_add(key, directory);
    // The source that goes around the user's is an input too. An empty request gives its fixed part.
    g_autofree char *generated = nvcc_source(&(ProgramRequest){&(Module){0}, .questions = &(GArray){0}}, "", true);
    cache_key_add(key, generated);
}

// The compile for layouts gives PTX alone.
static bool links_host_code(const ProgramRequest *request) {
    return request_asks_for_call(request) && !request->module->is_debug;
}

static void add_all(GPtrArray *command, const GPtrArray *words) {
    for (uint32_t i = 0; i < words->len; i++)
        g_ptr_array_add(command, g_strdup(words->pdata[i]));
}

// Hidden symbols keep the statics of each copy apart, and let the linker drop main() and all that only it needs.
// Link-time optimisation is off, since it would run a compiler with options that a library has in it.
static void add_link_options(GPtrArray *command, const Nvcc *nvcc, const NvccOptions *options) {
    add_words(command,
              (const char *const[]){"--shared", "-Xcompiler=-fPIC,-fvisibility=hidden,-ffunction-sections,-fno-lto",
                                    "-Xlinker=--no-undefined,--gc-sections,--trace", NULL});
    g_autofree char *root = find_root(nvcc->path);
    for (const char *const *name = (const char *const[]){"lib64", "lib", NULL}; *name; name++) {
        g_autofree char *folder = g_build_filename(root, *name, NULL);
        nvcc_add_library_folder(options, folder);
    }
    add_all(command, options->link);
    g_ptr_array_add(command, g_strdup_printf("--library-path=%s/lib64/stubs", root));
}

static GPtrArray *make_command(const ProgramRequest *request, const NvccOptions *options) {
    const Nvcc *nvcc = nvcc_find();
    GPtrArray *command = g_ptr_array_new_with_free_func(g_free);
    add_words(command, (const char *const[]){nvcc->path, SOURCE_FILE, "-o", OUTPUT_FILE, "--keep",
                                             "-Wno-deprecated-gpu-targets", NULL});
    g_ptr_array_add(command, g_strdup("-Xcompiler=@" RESPONSE_FILE));
    g_autofree char *arch = program_arch(request, &g_array_index(nvcc->archs, int, 0), nvcc->archs->len);
    Arch parsed = arch_parse(arch);
    // The suffix may come from a module's options, and a shell will read it.
    if (parsed.suffix != 'a' && parsed.suffix != 'f')
        parsed.suffix = 0;
    const ShortText for_ptx = arch_format(parsed, true);
    g_ptr_array_add(command, g_strconcat(OPTION_ARCH, for_ptx.text, NULL));
    if (request->module->is_debug)
        add_words(command, (const char *const[]){"--ptx", NULL});
    else if (g_str_has_prefix(arch, "sm_"))
        g_ptr_array_add(command, g_strdup_printf("--gpu-code=%s,%s", arch_format(parsed, false).text, for_ptx.text));
    add_words(command, options_line_information(request->module));
    if (request->is_relocatable)
        g_ptr_array_add(command, g_strdup(OPTION_RELOCATABLE "true"));
    add_all(command, options->compile);
    if (links_host_code(request))
        add_link_options(command, nvcc, options);
    else if (!request->module->is_debug)
        add_words(command, (const char *const[]){"--fatbin", NULL});
    g_ptr_array_add(command, NULL);
    return command;
}

static void end_with_parent(G_GNUC_UNUSED gpointer unused) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static bool write_in(const char *folder, const char *name, const char *text, GError **error) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0600, error);
}

// nvcc includes cuda_runtime.h in every source, so its folder is that of the toolkit's headers. Links are followed,
// since the preprocessor names some of those headers through the toolkit's symbolic links, and others not.
static char *find_toolkit_headers(const GPtrArray *paths) {
    for (uint32_t i = 0; i < paths->len; i++)
        if (g_str_has_suffix(paths->pdata[i], "/cuda_runtime.h")) {
            g_autofree char *folder = g_path_get_dirname(paths->pdata[i]);
            return path_from(NULL, folder);
        }
    return g_strdup("/usr/include");
}

static bool is_system_file(const char *path, const char *toolkit_headers) {
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *real = path_from(NULL, folder);
    return matches("^/(usr/(local/)?)?(include|lib\\w*)/|-conda-linux-gnu/", path) ||
           path_is_within(real, toolkit_headers);
}

// Headers are from the preprocessor's outputs, which --keep leaves, and libraries from the linker's trace.
static Includes *list_inputs(const char *folder, const char *trace) {
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GDir) files = g_dir_open(folder, 0, NULL);
    for (const char *name; files && (name = g_dir_read_name(files));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        g_autoptr(GBytes) text = matches("\\.cpp[14]\\.ii$", name) ? file_read(path, NULL) : NULL;
        if (text)
            preprocessed_list_files(g_bytes_get_data(text, NULL), folder, paths);
    }
    const uint32_t headers = paths->len;
    g_autofree char *toolkit_headers = find_toolkit_headers(paths);
    g_auto(GStrv) lines = g_strsplit(trace, "\n", -1);
    for (char **line = lines; *line; line++)
        if (**line == '/' && g_file_test(*line, G_FILE_TEST_IS_REGULAR))
            g_ptr_array_add(paths, g_strdup(*line));
    Includes *includes = headers ? includes_new() : NULL;
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t i = 0; includes && i < paths->len; i++) {
        const char *path = paths->pdata[i];
        if (!g_str_has_prefix(path, folder) && g_hash_table_add(seen, (char *)path))
            g_ptr_array_add(i >= headers || is_system_file(path, toolkit_headers) ? includes->toolkit : includes->own,
                            g_strdup(path));
    }
    return includes;
}

static ProgramResult compile_once(const ProgramRequest *request) {
    g_autoptr(Temporary) temporary = temporary_folder();
    if (!temporary)
        return (ProgramResult){.errors = log_read(g_strerror(errno), LOG_ERRORS)};
    const char *folder = temporary_path(temporary);
    g_auto(NvccOptions) options = nvcc_options(request->module);
    g_autofree char *source = nvcc_source(request, options.includes->str, links_host_code(request));
    g_autoptr(GPtrArray) command = make_command(request, &options);
    g_auto(GStrv) environment =
        g_environ_setenv(g_environ_setenv(g_get_environ(), "LC_ALL", "C", true), "TMPDIR", folder, true);
    g_autoptr(GError) error = NULL;
    g_autofree char *output = NULL;
    ProgramResult result = {0};
    int status = -1;
    if (write_in(folder, SOURCE_FILE, source, &error) && write_in(folder, RESPONSE_FILE, options.response->str, &error))
        g_spawn_sync(folder, (char **)command->pdata, environment, G_SPAWN_DEFAULT, end_with_parent, NULL, &output,
                     &result.log, &status, &error);
    g_autofree char *path = g_build_filename(folder, OUTPUT_FILE, NULL);
    result.image = !error && status == 0 ? file_read(path, NULL) : NULL;
    if (!result.image) {
        result.errors = log_read(error ? error->message : result.log, LOG_ERRORS);
        return result;
    }
    result.ptx = g_bytes_new_static("", 0);
    result.includes = list_inputs(folder, output);
    return result;
}

static bool refuse_questions(GArray *questions, const GPtrArray *errors) {
    bool has_refused = false;
    for (uint32_t i = 0; i < errors->len; i++) {
        const LogError *error = errors->pdata[i];
        if (g_strcmp0(error->path, NAME_MAP) != 0 || !error->line || error->line > questions->len)
            continue;
        NameQuery *question = &g_array_index(questions, NameQuery, error->line - 1);
        g_autofree char *identifier = name_identifier(question->name);
        g_autofree char *quoted = g_strconcat("\"", identifier, "\"", NULL);
        const bool is_in_arguments = strchr(question->name, '<') && !strstr(error->message, quoted) &&
                                     !strstr(error->message, "followed by \"::\"");
        if (question->is_asked)
            question_refuse(question, error->message, is_in_arguments);
        has_refused = true;
    }
    return has_refused;
}

static void read_answer(Inventory *inventory, NameQuery *question) {
    g_autofree char *parameters_mark = probe_mark(PARAMETERS_PROBE, question);
    g_autofree char *name_mark = probe_mark(NAME_PROBE, question);
    const char *name_probe = inventory_find_symbol(inventory, name_mark);
    g_autofree char *name = name_probe ? name_in_probe(name_probe) : NULL;
    const KernelInfo *kernel = name ? inventory_kernel(inventory, name, NULL) : NULL;
    g_free(question->probe);
    g_free(question->symbol);
    question->probe = g_strdup(inventory_find_symbol(inventory, parameters_mark));
    question->symbol = kernel ? g_strdup(kernel->symbol) : NULL;
    if (!kernel && !question->is_call)
        question_refuse(question, "non-__global__", false);
}

Inventory *find_own_image(const GPtrArray *inventories) {
    for (uint32_t i = 0; i < inventories->len; i++)
        if (inventories->len == 1 || inventory_find_symbol(inventories->pdata[i], ANCHOR_KERNEL))
            return inventories->pdata[i];
    return NULL;
}

static void read_answers(const ProgramRequest *request, GBytes *image) {
    g_autoptr(GPtrArray) inventories = g_ptr_array_new_with_free_func((GDestroyNotify)inventory_free);
    images_read(inventories, image, true, arch_parse(request->arch).number);
    Inventory *own = find_own_image(inventories);
    for (uint32_t i = 0; own && i < request->questions->len; i++)
        if (g_array_index(request->questions, NameQuery, i).is_asked)
            read_answer(own, &g_array_index(request->questions, NameQuery, i));
}

ProgramResult nvcc_compile(const ProgramRequest *request) {
    // Each round but the last refuses a question.
    for (uint32_t round = 0;; round++) {
        ProgramResult result = compile_once(request);
        if (result.image)
            read_answers(request, result.image);
        if (result.image || round == request->questions->len || !refuse_questions(request->questions, result.errors))
            return result;
        program_result_clear(&result);
    }
}
