// Opens libcuda and names its errors.
#include "gpu/driver.h"

#include "result/result.h"

#include <string.h>

#define SYMBOL(function) LIBRARY_SYMBOL(Driver, function, false)

Driver driver;

typedef struct {
    LIBRARY_FIELD(cuDriverGetVersion)
} VersionCall;

static const char *const NAMES[] = {"libcuda.so.1", NULL};

static char *open_and_initialise(const char **help) {
    static const LibrarySymbol FIRST[] = {LIBRARY_SYMBOL(VersionCall, cuDriverGetVersion, false)};
    static const LibrarySymbol SYMBOLS[] = {DRIVER_FUNCTIONS(SYMBOL)};
    VersionCall first;
    g_autofree char *absent = library_open(NAMES, FIRST, 1, &first);
    *help = "run it on a machine with an NVIDIA GPU and its driver; 'cugraphrun check' needs neither";
    if (absent)
        return g_strdup_printf("there is no NVIDIA driver: %s", absent);
    first.cuDriverGetVersion(&driver.version);
    g_autofree char *lacking = library_open(NAMES, SYMBOLS, G_N_ELEMENTS(SYMBOLS), &driver);
    if (lacking) {
        *help = "update the driver, or build cugraphrun with an older CUDA Toolkit";
        return g_strdup_printf("the driver is for CUDA %s, and this build needs %s: %s",
                               format_cuda_version(driver.version).text, format_cuda_version(CUDA_VERSION).text,
                               lacking);
    }
    const CUresult result = driver.cuInit(0);
    if (result == CUDA_SUCCESS)
        return NULL;
    if (result == CUDA_ERROR_NO_DEVICE && g_getenv("CUDA_VISIBLE_DEVICES"))
        *help = "CUDA_VISIBLE_DEVICES is set, and may hide it";
    return g_strdup_printf("there is no usable GPU: cuInit failed with %s", driver_error_name(result));
}

const char *driver_open(const char **help) {
    static bool has_tried;
    static const char *problem;
    static const char *remedy;
    if (!has_tried)
        problem = open_and_initialise(&remedy);
    has_tried = true;
    *help = remedy;
    return problem;
}

const char *driver_error_name(CUresult result) {
    const char *name = NULL;
    return driver.cuGetErrorName(result, &name) == CUDA_SUCCESS && name ? name : "an unknown error";
}

Diagnostic *driver_report(Diagnostics *diags, const char *call, CUresult result, Place place, const char *subject) {
    const char *text = NULL;
    driver.cuGetErrorString(result, &text);
    // Without the _v2 that the documentation does not use either.
    const int length = (int)strcspn(call, "_");
    return diag_error(diags, DIAG_CUDA, place, "%.*s failed%s%s: %s (%s)", length, call, subject ? " for " : "",
                      subject ? subject : "", driver_error_name(result), text ? text : "no description");
}
