// Compiles and loads the patches and the helper kernels.
#include "observer.h"

#include "base/embedded.h"

static GBytes *compile(const Device *device, const char *name, const char *macros, const char *option) {
    g_autofree char *source = g_strconcat(macros, EMBEDDED_OBSERVE_H, EMBEDDED_OBSERVE_CU, NULL);
    return device_compile(device, name, source, option);
}

Instruments *instruments_new(Device *device) {
    g_autofree char *macros = g_strconcat("#define PATCHES\n", sanitizer_macros(), NULL);
    g_autoptr(Instruments) own = g_new0(Instruments, 1);
    own->patches = compile(device, "patches", macros, "-Xptxas=-astoolspatch");
    g_autoptr(GBytes) helpers = own->patches ? compile(device, "helpers", "", NULL) : NULL;
    if (!helpers || !CUDA(device, cuModuleLoadData, &own->module, g_bytes_get_data(helpers, NULL)) ||
        !CUDA(device, cuModuleGetFunction, &own->list_boundaries, own->module, "list_boundaries") ||
        !CUDA(device, cuModuleGetFunction, &own->clear_marks, own->module, "clear_marks") ||
        !CUDA(device, cuModuleGetFunction, &own->act_on_pieces, own->module, "act_on_pieces"))
        return NULL;
    sanitizer_use_patches(own->patches);
    return g_steal_pointer(&own);
}

void instruments_free(Instruments *instruments) {
    if (instruments && instruments->module)
        driver.cuModuleUnload(instruments->module);
    if (instruments)
        g_bytes_unref(instruments->patches);
    g_free(instruments);
}
