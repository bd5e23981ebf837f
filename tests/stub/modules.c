// Modules, which know nothing of their images, and functions, which know their names.
#include "stub.h"

#include <string.h>

struct CUfunc_st {
    CUfunction next;
    CUmodule module;
    char name[];
};

struct CUmod_st {
    CUfunction functions;
};

size_t stub_parameter_size(CUfunction function, size_t index) {
    char *at = strstr(function->name, "_sizes_");
    size_t size = 0;
    for (at = at ? strchr(at + 1, '_') : NULL, index++; at && index; index--)
        size = *at ? strtoul(at + 1, &at, 10) : 0;
    return size;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    ENTER();
    *module = calloc(1, sizeof **module);
    stub_notify(__func__, false, NULL);
    stub_notify_module(image);
    stub_notify(__func__, true, (const void *[]){module, image});
    return CUDA_SUCCESS;
}

// Linking gives back its first input.
struct CUlinkState_st {
    void *first;
};

CUresult cuLinkCreate(unsigned count, CUjit_option *options, void **values, CUlinkState *state) {
    ENTER();
    *state = calloc(1, sizeof **state);
    return CUDA_SUCCESS;
}

CUresult cuLinkAddData(CUlinkState state, CUjitInputType type, void *data, size_t size, const char *name,
                       unsigned count, CUjit_option *options, void **values) {
    state->first = state->first ? state->first : data;
    return stub_enter(__func__);
}

CUresult cuLinkAddFile(CUlinkState state, CUjitInputType type, const char *path, unsigned count, CUjit_option *options,
                       void **values) {
    return stub_enter(__func__);
}

CUresult cuLinkComplete(CUlinkState state, void **cubin, size_t *size) {
    *cubin = state->first;
    return stub_enter(__func__);
}

CUresult cuLinkDestroy(CUlinkState state) {
    free(state);
    return stub_enter(__func__);
}

CUresult cuModuleUnload(CUmodule module) {
    for (CUfunction function = module->functions, next; function; function = next) {
        next = function->next;
        free(function);
    }
    free(module);
    return stub_enter(__func__);
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    ENTER();
    *function = malloc(sizeof **function + strlen(name) + 1);
    **function = (struct CUfunc_st){module->functions, module};
    memcpy((*function)->name, name, strlen(name) + 1);
    module->functions = *function;
    return CUDA_SUCCESS;
}

CUresult cuFuncGetModule(CUmodule *module, CUfunction function) {
    *module = function->module;
    return stub_enter(__func__);
}

CUresult cuFuncGetName(const char **name, CUfunction function) {
    *name = function->name;
    return stub_enter(__func__);
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function) {
    ENTER();
    *value = attribute == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT ? CU_SHAREDMEM_CARVEOUT_DEFAULT
             : attribute < CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET        ? 48 << 10
                                                                             : 0;
    return CUDA_SUCCESS;
}

CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *size) {
    ENTER();
    *offset = 0;
    *size = stub_parameter_size(function, index);
    return *size ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
