// Compiles and loads the patches and the helper kernels.
#include "observer.h"

#include "base/embedded.h"

static Module *request(Compiler *compiler, const char *name, const char *macros, const char *const *options) {
    g_autofree char *source = g_strconcat(macros, EMBEDDED_OBSERVE_H, EMBEDDED_OBSERVE_CU, NULL);
    return compiler_module(compiler, &(ModuleSpec){name, MODULE_CUDA, .source = source, .directory = ".",
                                                   .options = options, .compiler = COMPILER_NVRTC});
}

static GBytes *code_of(const Module *module) {
    const DeviceImage *image = module_failed(module) ? NULL : module_image(module, 0);
    return image ? image->codes->pdata[0] : NULL;
}

Instruments *instruments_new(Device *device, Compiler *compiler) {
    g_autofree char *macros = g_strconcat("#define PATCHES\n", sanitizer_macros(), NULL);
    const Module *patches = request(compiler, "patches", macros, (const char *const[]){"-Xptxas=-astoolspatch", NULL});
    const Module *helpers = request(compiler, "helpers", "", (const char *const[]){NULL});
    g_autofree char *arch = g_strdup_printf("sm_%d%d", device->info.major, device->info.minor);
    compiler_build(compiler, arch);
    g_autoptr(Instruments) own = g_new0(Instruments, 1);
    if (!code_of(patches) || !code_of(helpers) ||
        !CUDA(device, cuModuleLoadData, &own->module, g_bytes_get_data(code_of(helpers), NULL)) ||
        !CUDA(device, cuModuleGetFunction, &own->list_boundaries, own->module, "list_boundaries") ||
        !CUDA(device, cuModuleGetFunction, &own->clear_marks, own->module, "clear_marks") ||
        !CUDA(device, cuModuleGetFunction, &own->act_on_pieces, own->module, "act_on_pieces"))
        return NULL;
    sanitizer_use_patches(code_of(patches));
    return g_steal_pointer(&own);
}

void instruments_free(Instruments *instruments) {
    if (instruments && instruments->module)
        driver.cuModuleUnload(instruments->module);
    g_free(instruments);
}
