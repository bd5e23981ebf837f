// Loads images into the context, and finds their kernels and variables.
#include "device_private.h"

#include "base/elf_file.h"
#include "base/watchdog.h"
#include "nodes/nodes.h"

#include <inttypes.h>
#include <string.h>

enum { PORTABLE_CLUSTER_BLOCKS = 8 };

struct Modules {
    Device *device;
    GHashTable *by_image;  // CUmodule, by DeviceImage
    GPtrArray *own;        // CUmodule: those that were loaded here, and not by a module's host code
    GHashTable *kernels;   // CUfunction, by KernelInfo
    GHashTable *caches;    // by CUfunction: its CacheConfig
    GHashTable *variables; // their bytes as loaded, by address
};

GBytes *device_compile(const Device *device, const char *name, const char *source, const char *option) {
    g_autoptr(Compiler) compiler = compiler_new(device->diags);
    const Module *module = compiler_module(
        compiler, &(ModuleSpec){name, MODULE_CUDA, .source = source, .directory = ".",
                                .options = (const char *const[]){option, NULL}, .compiler = COMPILER_NVRTC});
    g_autofree char *arch = g_strdup_printf("sm_%d%d", device->info.major, device->info.minor);
    compiler_build(compiler, arch);
    const DeviceImage *image = module_failed(module) ? NULL : module_image(module, 0);
    GBytes *code = image ? image->codes->pdata[0] : NULL;
    return code ? g_bytes_new(g_bytes_get_data(code, NULL), g_bytes_get_size(code)) : NULL;
}

static void unload(gpointer module) {
    driver.cuModuleUnload(module);
}

Modules *modules_new(Device *device) {
    Modules *modules = g_new(Modules, 1);
    *modules = (Modules){device,
                         g_hash_table_new(NULL, NULL),
                         g_ptr_array_new_with_free_func(unload),
                         g_hash_table_new(NULL, NULL),
                         g_hash_table_new(NULL, NULL),
                         g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    return modules;
}

void modules_free(Modules *modules) {
    g_hash_table_unref(modules->variables);
    g_hash_table_unref(modules->kernels);
    g_hash_table_unref(modules->caches);
    g_hash_table_unref(modules->by_image);
    g_ptr_array_unref(modules->own);
    g_free(modules);
}

static void report_load(const Device *device, const PlanModule *module) {
    Diagnostic *error = device_report(device, module->spec.place, "module", module->spec.name);
    if (device->failure == CUDA_ERROR_NO_BINARY_FOR_GPU)
        diag_help(error, "it has no code for this GPU; compile it for sm_%d%d", device->info.major, device->info.minor);
    else if (device->failure == CUDA_ERROR_UNSUPPORTED_PTX_VERSION)
        diag_help(error, "it was made by a toolkit newer than the driver, which is for CUDA %s",
                  format_cuda_version(driver.version).text);
}

static bool add_inputs(Device *device, CUlinkState state, const DeviceImage *image, const char *runtime) {
    for (uint32_t i = 0; i < image->codes->len; i++) {
        size_t size = 0;
        const uint8_t *code = g_bytes_get_data(image->codes->pdata[i], &size);
        const bool is_cubin = elf_has_magic(code, size);
        if (!CALL(device, cuLinkAddData, state, is_cubin ? CU_JIT_INPUT_CUBIN : CU_JIT_INPUT_PTX, (void *)code,
                  is_cubin ? size : strlen((const char *)code) + 1, "a module", 0, NULL, NULL))
            return false;
    }
    return !runtime || CALL(device, cuLinkAddFile, state, CU_JIT_INPUT_LIBRARY, runtime, 0, NULL, NULL);
}

static bool link_and_load(Device *device, const PlanModule *module, const DeviceImage *image, CUmodule *loaded) {
    char log[2048] = "";
    CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, CU_JIT_GENERATE_LINE_INFO};
    void *values[] = {log, GSIZE_TO_POINTER(sizeof log - 1), GSIZE_TO_POINTER(1)};
    g_autofree char *runtime = image->needs_device_runtime ? toolkit_device_runtime() : NULL;
    CUlinkState state = NULL;
    void *cubin = NULL;
    const bool ok = CALL(device, cuLinkCreate, G_N_ELEMENTS(options), options, values, &state) &&
                    add_inputs(device, state, image, runtime) &&
                    CALL(device, cuLinkComplete, state, &cubin, &(size_t){0}) &&
                    CALL(device, cuModuleLoadData, loaded, cubin);
    if (!ok)
        diag_help(device_report(device, module->spec.place, "module", module->spec.name), "%s",
                  image->needs_device_runtime && !runtime
                      ? "it needs the CUDA Toolkit's libcudadevrt.a, which is not found; set CUDA_HOME"
                  : *log ? g_strstrip(g_strdelimit(log, "\n", ' '))
                         : "its relocatable device code could not be linked");
    if (state)
        driver.cuLinkDestroy(state);
    return ok;
}

// A module's kernel nodes and its library calls must see one copy of its variables, so the nodes use the CUmodule that
// the CUDA runtime loads for the calls.
static bool borrow_from_runtime(Device *device, const PlanModule *module, const DeviceImage *image, CUmodule *loaded) {
    CUfunction kernel = image->load_by_runtime();
    if (kernel)
        return CALL(device, cuFuncGetModule, loaded, kernel) ||
               device_fail(device, module->spec.place, "module", module->spec.name);
    diag_help(diag_error(device->diags, DIAG_CUDA, module->spec.place, "the CUDA runtime cannot load the module '%s'",
                         module->spec.name),
              "the driver is for CUDA %s; nvcc must be of that major version or an older one",
              format_cuda_version(driver.version).text);
    return false;
}

static bool load_image(Device *device, const PlanModule *module, const DeviceImage *image, CUmodule *loaded) {
    if (image->load_by_runtime)
        return borrow_from_runtime(device, module, image, loaded);
    if (image->needs_linking)
        return link_and_load(device, module, image, loaded);
    if (CALL(device, cuModuleLoadData, loaded, g_bytes_get_data(image->codes->pdata[0], NULL)))
        return true;
    report_load(device, module);
    return false;
}

static CUmodule load(Modules *modules, const PlanModule *module, uint32_t index) {
    const DeviceImage *image = module_image(module->module, index);
    CUmodule loaded = g_hash_table_lookup(modules->by_image, image);
    if (loaded)
        return loaded;
    watchdog_begin("loading a module");
    const bool ok = load_image(modules->device, module, image, &loaded);
    watchdog_end();
    if (!ok)
        return NULL;
    g_hash_table_insert(modules->by_image, (gpointer)image, loaded);
    if (!image->load_by_runtime)
        g_ptr_array_add(modules->own, loaded);
    return loaded;
}

static CUfunction find_kernel(Modules *modules, const PlanModule *module, const KernelInfo *kernel, const char *name) {
    CUfunction function = g_hash_table_lookup(modules->kernels, kernel);
    CUmodule loaded = function ? NULL : load(modules, module, kernel->image);
    if (!loaded)
        return function;
    if (!CALL(modules->device, cuModuleGetFunction, &function, loaded, kernel->symbol)) {
        device_report(modules->device, module->spec.place, "kernel", name);
        return NULL;
    }
    g_hash_table_insert(modules->kernels, (gpointer)kernel, function);
    return function;
}

CUfunction modules_kernel(Modules *modules, const Plan *plan, uint32_t symbol) {
    const Symbol *kernel = plan_symbol(plan, symbol);
    return find_kernel(modules, plan_module(plan, kernel->module), kernel->kernel, kernel->name);
}

CUfunction modules_builtin(Modules *modules, const Plan *plan, const char *name) {
    const PlanModule *module = plan_module(plan, plan->builtin_module);
    return find_kernel(modules, module, module_kernel(module->module, name, NULL), name);
}

static bool allow_shared(Device *device, const Plan *plan, const Node *node, CUfunction function) {
    const CUfunction_attribute limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    const int wanted = (int)node->kernel->shared;
    int allowed = 0;
    if (CALL(device, cuFuncGetAttribute, &allowed, limit, function) &&
        (wanted <= allowed || CALL(device, cuFuncSetAttribute, function, limit, wanted)))
        return true;
    diag_help(device_report_node(device, plan, node), "on this GPU a block has %d bytes of shared memory, static too",
              device_attribute(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN));
    return false;
}

bool modules_set_cache(Modules *modules, CUfunction function, CacheConfig cache) {
    if (GPOINTER_TO_UINT(g_hash_table_lookup(modules->caches, function)) == cache)
        return true;
    g_hash_table_insert(modules->caches, function, GUINT_TO_POINTER(cache));
    return CALL(modules->device, cuFuncSetCacheConfig, function, (CUfunc_cache)cache);
}

// How many of its blocks the whole GPU can hold at once, if they come in clusters.
static bool count_clustered_blocks(Device *device, const KernelNode *kernel, const uint32_t cluster[3],
                                   CUfunction function, int *blocks) {
    CUlaunchAttribute attribute = {CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                                   .value.clusterDim = {cluster[0], cluster[1], cluster[2]}};
    const CUlaunchConfig config = {kernel->grid[0],  kernel->grid[1],
                                   kernel->grid[2],  kernel->block[0],
                                   kernel->block[1], kernel->block[2],
                                   kernel->shared,   NULL,
                                   &attribute,       1};
    const bool ok = CALL(device, cuOccupancyMaxActiveClusters, blocks, function, &config);
    *blocks *= (int)volume(cluster);
    return ok;
}

// All blocks of a cooperative kernel must be on the GPU at once.
static bool require_grid_fits(Device *device, const Plan *plan, const Node *node, const uint32_t cluster[3],
                              CUfunction function) {
    const KernelNode *kernel = node->kernel;
    const int sms = (int)device_sms_for(device, plan, node);
    int each = 0;
    int clustered = INT_MAX;
    if (!CALL(device, cuOccupancyMaxActiveBlocksPerMultiprocessor, &each, function, (int)volume(kernel->block),
              kernel->shared) ||
        (cluster[0] && !count_clustered_blocks(device, kernel, cluster, function, &clustered)))
        return device_fail_node(device, plan, node);
    const int most = MIN(each * sms, clustered);
    if (volume(kernel->grid) <= (uint64_t)most)
        return true;
    g_autofree char *path = node_path(plan, node);
    Diagnostic *error = diag_error(device->diags, DIAG_CUDA, node_key_place(node, "grid"),
                                   "the cooperative kernel '%s' has %" PRIu64
                                   " blocks, and only %d fit at once: up to %d on each of %d SMs",
                                   path, volume(kernel->grid), most, each, sms);
    diag_help(diag_node(error, path), "make the grid smaller, and let each block loop over its work");
    return false;
}

bool modules_prepare_kernel(Modules *modules, const Plan *plan, const Node *node, CUfunction function) {
    Device *device = modules->device;
    const KernelInfo *info = plan_symbol(plan, node->kernel->function)->kernel;
    const uint32_t *cluster =
        info->required_cluster[0] ? info->required_cluster : kernel_attribute(node->kernel, ATTRIBUTE_CLUSTER);
    if (node->kernel->shared && !allow_shared(device, plan, node, function))
        return false;
    if (!modules_set_cache(modules, function, node->kernel->cache) ||
        (volume(cluster) > PORTABLE_CLUSTER_BLOCKS &&
         !CALL(device, cuFuncSetAttribute, function, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1)))
        return device_fail_node(device, plan, node);
    return !kernel_has_attribute(node->kernel, ATTRIBUTE_COOPERATIVE) ||
           require_grid_fits(device, plan, node, cluster, function);
}

bool modules_variable(Modules *modules, const PlanModule *module, const VariableInfo *info, Variable *variable) {
    Device *device = modules->device;
    const char *symbol = info->symbol;
    *variable = (Variable){0};
    CUmodule loaded = load(modules, module, info->image);
    if (!loaded)
        return false;
    if (!CALL(device, cuModuleGetGlobal, &variable->address, &variable->size, loaded, symbol)) {
        variable->address = 0;
        return device->failure == CUDA_ERROR_NOT_FOUND || device_fail(device, module->spec.place, "variable", symbol);
    }
    variable->loaded = g_hash_table_lookup(modules->variables, GSIZE_TO_POINTER(variable->address));
    if (variable->loaded)
        return true;
    uint8_t *bytes = g_malloc(variable->size);
    variable->loaded = bytes;
    g_hash_table_insert(modules->variables, GSIZE_TO_POINTER(variable->address), bytes);
    return CUDA(device, cuMemcpyAsync, (uintptr_t)bytes, variable->address, variable->size, device_stream(device, 0)) &&
           device_wait(device);
}
