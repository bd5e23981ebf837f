// Opens NVML, and finds a device in it.
#include "nvml.h"

#include "measure/sample.h"

#define SYMBOL(function, ...) LIBRARY_SYMBOL(Nvml, function, false)

static gpointer open_once(gpointer data) {
    static const LibrarySymbol SYMBOLS[] = {NVML_FUNCTIONS(SYMBOL)};
    Nvml *nvml = data;
    g_autofree char *absent =
        library_open((const char *const[]){"libnvidia-ml.so.1", NULL}, SYMBOLS, G_N_ELEMENTS(SYMBOLS), nvml);
    return !absent && nvml->nvmlInit_v2() == NVML_SUCCESS ? nvml : NULL;
}

const Nvml *nvml_open(void) {
    static GOnce once = G_ONCE_INIT;
    static Nvml table;
    return g_once(&once, open_once, &table);
}

static char *spell(const char *prefix, const CUuuid *uuid) {
    GString *name = g_string_new(prefix);
    for (size_t i = 0; i < sizeof uuid->bytes; i++)
        g_string_append_printf(name, "%s%02x", i == 0 || i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "",
                               (uint8_t)uuid->bytes[i]);
    return g_string_free(name, false);
}

static NvmlDevice *find_as(const Nvml *nvml, const char *prefix, const CUuuid *uuid) {
    g_autofree char *name = spell(prefix, uuid);
    NvmlDevice *device = NULL;
    return nvml && nvml->nvmlDeviceGetHandleByUUID(name, &device) == NVML_SUCCESS ? device : NULL;
}

// CUDA gives the UUID of a MIG instance as it gives a GPU's. Only the name that NVML knows tells them apart.
NvmlDevice *nvml_find(const Nvml *nvml, const CUuuid *uuid) {
    NvmlDevice *device = find_as(nvml, "GPU", uuid);
    return device ? device : find_as(nvml, "MIG", uuid);
}

char *device_visible_name(const CUuuid *uuid) {
    const Nvml *nvml = nvml_open();
    return spell(!find_as(nvml, "GPU", uuid) && find_as(nvml, "MIG", uuid) ? "MIG" : "GPU", uuid);
}
