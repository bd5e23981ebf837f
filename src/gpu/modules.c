// Loads images into the context, and finds their kernels and variables.
#include "gpu/device.h"

#include "base/watchdog.h"
#include "nodes/nodes.h"

enum { PORTABLE_CLUSTER_BLOCKS = 8 };

struct Modules {
    Device *device;
    GHashTable *by_image;
    GHashTable *kernels;   // by KernelInfo
    GHashTable *variables; // their bytes as loaded, by address
};

static void unload(gpointer module) {
    driver.cuModuleUnload(module);
}

Modules *modules_new(Device *device) {
    Modules *modules = g_new(Modules, 1);
    *modules = (Modules){device, g_hash_table_new_full(NULL, NULL, NULL, unload), g_hash_table_new(NULL, NULL),
                         g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    return modules;
}

void modules_free(Modules *modules) {
    g_hash_table_unref(modules->variables);
    g_hash_table_unref(modules->kernels);
    g_hash_table_unref(modules->by_image);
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

static CUmodule load(Modules *modules, const PlanModule *module) {
    const uint8_t *image = module_image(module->module);
    CUmodule loaded = g_hash_table_lookup(modules->by_image, image);
    if (loaded)
        return loaded;
    watchdog_begin("loading a module");
    const bool ok = CALL(modules->device, cuModuleLoadData, &loaded, image);
    watchdog_end();
    if (!ok) {
        report_load(modules->device, module);
        return NULL;
    }
    g_hash_table_insert(modules->by_image, (gpointer)image, loaded);
    return loaded;
}

static CUfunction find_kernel(Modules *modules, const PlanModule *module, const KernelInfo *kernel, const char *name) {
    CUfunction function = g_hash_table_lookup(modules->kernels, kernel);
    CUmodule loaded = function ? NULL : load(modules, module);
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

// The driver reads as many arguments as the function has, whatever it is given.
static bool check_arguments(const Device *device, const Plan *plan, const Node *node, CUfunction function) {
    const Arguments *arguments = &node->kernel->arguments;
    const char *name = plan_symbol(plan, node->kernel->function)->name;
    g_autofree char *path = node_path(plan, node);
    uint32_t count = 0;
    for (size_t offset, size; driver.cuFuncGetParamInfo(function, count, &offset, &size) == CUDA_SUCCESS; count++) {
        if (count < arguments->count && argument_size(&arguments->items[count]) != size) {
            diag_node(diag_error(device->diags, DIAG_ARGUMENTS, arguments->items[count].place,
                                 "parameter %u of '%s' has %zu bytes, and this argument has %u", count + 1, name, size,
                                 argument_size(&arguments->items[count])),
                      path);
            return false;
        }
    }
    if (count != arguments->count)
        diag_node(diag_error(device->diags, DIAG_ARGUMENTS, node_key_place(node, "args"),
                             "'%s' takes %u argument%s, not %u", name, count, plural(count), arguments->count),
                  path);
    return count == arguments->count;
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

static bool is_wide(const uint32_t cluster[3]) {
    return cluster[0] * cluster[1] * cluster[2] > PORTABLE_CLUSTER_BLOCKS;
}

bool modules_prepare_kernel(Modules *modules, const Plan *plan, const Node *node, CUfunction function) {
    Device *device = modules->device;
    const KernelInfo *info = plan_symbol(plan, node->kernel->function)->kernel;
    if (!info->has_parameters && !check_arguments(device, plan, node, function))
        return false;
    if (node->kernel->shared && !allow_shared(device, plan, node, function))
        return false;
    return !(is_wide(kernel_attribute(node->kernel, ATTRIBUTE_CLUSTER)) || is_wide(info->required_cluster)) ||
           CALL(device, cuFuncSetAttribute, function, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1) ||
           device_fail_node(device, plan, node);
}

bool modules_variable(Modules *modules, const PlanModule *module, const char *symbol, Variable *variable) {
    Device *device = modules->device;
    *variable = (Variable){0};
    CUmodule loaded = load(modules, module);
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
