// Finds the functions of the driver and CUPTI in the captured program.
#include "driver.h"

#include "folder.h"

#include <dlfcn.h>
#include <stdio.h>

#define QUOTED(name) #name
#define EXPANDED(name) QUOTED(name)
#define SYMBOL(function) {EXPANDED(function), offsetof(HostDriver, function)},

typedef struct {
    const char *name;
    size_t offset;
} DriverSymbol;

HostDriver driver;

static const char *find_symbols(void *library, const DriverSymbol *symbols, size_t count) {
    if (!library)
        return dlerror();
    for (size_t i = 0; i < count; i++) {
        void *function = dlsym(library, symbols[i].name);
        if (!function)
            return dlerror();
        memcpy((char *)&driver + symbols[i].offset, &function, sizeof function);
    }
    return NULL;
}

// Two copies of CUPTI would fight over the driver, so one that the program brought comes first.
static void *open_cupti(void) {
    void *library = dlopen("libcupti.so.13", RTLD_LAZY | RTLD_NOLOAD);
    library = library ? library : dlopen("libcupti.so.12", RTLD_LAZY | RTLD_NOLOAD);
    for (const char *name = request.cupti_names; *name && !library; name += strlen(name) + 1)
        library = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
    return library;
}

const char *driver_open(void) {
    static const DriverSymbol CUDA[] = {DRIVER_FUNCTIONS(SYMBOL)};
    static const DriverSymbol CUPTI[] = {CUPTI_FUNCTIONS(SYMBOL)};
    const char *error = find_symbols(dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL), CUDA, LENGTH(CUDA));
    return error ? error : find_symbols(open_cupti(), CUPTI, LENGTH(CUPTI));
}

ErrorName driver_error_name(CUresult result) {
    const char *name = NULL;
    ErrorName own;
    snprintf(own.text, sizeof own.text, "%s",
             driver.cuGetErrorName(result, &name) == CUDA_SUCCESS ? name : "an unknown error");
    return own;
}

CUfunction driver_function(CUfunction handle, CUmodule *module) {
    if (driver.cuFuncGetModule(module, handle) == CUDA_SUCCESS)
        return handle;
    CUfunction function = NULL;
    const bool is_kernel = driver.cuKernelGetFunction(&function, (CUkernel)handle) == CUDA_SUCCESS;
    return is_kernel && driver.cuFuncGetModule(module, function) == CUDA_SUCCESS ? function : NULL;
}
