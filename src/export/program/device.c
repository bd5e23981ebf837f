// Makes the context, with its limits and partitions, and loads the modules.
#include "harness.h"

#include <dlfcn.h>

#ifndef CUDA_LIBRARIES
#define CUDA_LIBRARIES "/usr/local/cuda/lib64"
#endif

enum { MOST_GROUPS = 512 };

// The GPU's SMs, as groups of the smallest size that the driver makes, and what is left over.
typedef struct {
    CUdevResource groups[MOST_GROUPS];
    unsigned count;
    CUdevResource rest;
} Split;

// Gives each partition whole groups, and one of them the rest too. With `device` below 0, it makes nothing, and
// only says whether that can be done.
static bool share_out(const Program *program, Split *split, CUdevice device) {
    const unsigned unit = split->groups[0].sm.smCount;
    unsigned rest = split->rest.sm.smCount;
    unsigned taken = 0;
    EACH(const Partition, partition, program->partitions) {
        const bool takes_rest = partition->sms % unit && rest && partition->sms >= rest;
        const unsigned sms = partition->sms - (takes_rest ? rest : 0);
        if (sms % unit || taken + sms / unit > split->count)
            return false;
        static CUdevResource parts[MOST_GROUPS + 1];
        memcpy(parts, split->groups + taken, sms / unit * sizeof *parts);
        parts[sms / unit] = split->rest;
        taken += sms / unit;
        rest = takes_rest ? 0 : rest;
        if (device < 0)
            continue;
        CUdevResourceDesc description;
        CUgreenCtx green;
        CUDA(cuDevResourceGenerateDesc(&description, parts, sms / unit + takes_rest));
        CUDA(cuGreenCtxCreate(&green, description, device, CU_GREEN_CTX_DEFAULT_STREAM));
        CUDA(cuCtxFromGreenCtx(&partition->input->context, green));
        CUDA(cuGreenCtxStreamCreate(&partition->input->stream, green, CU_STREAM_NON_BLOCKING, 0));
    }
    return true;
}

// The default split, whose groups can each run a cluster, is tried first. The finer one is for sizes that it cannot
// give.
static void make_partitions(const Program *program, CUdevice device) {
    static Split split;
    static const unsigned FLAGS[] = {0, CU_DEV_SM_RESOURCE_SPLIT_IGNORE_SM_COSCHEDULING};
    for (int i = 0; i < 2; i++) {
        CUdevResource all;
        CUDA(cuDeviceGetDevResource(device, &all, CU_DEV_RESOURCE_TYPE_SM));
        split.count = all.sm.smCount < MOST_GROUPS ? all.sm.smCount : MOST_GROUPS;
        CUDA(cuDevSmResourceSplitByCount(split.groups, &split.count, &all, &split.rest, FLAGS[i], 1));
        if (share_out(program, &split, -1) && share_out(program, &split, device))
            return;
    }
    fail("this GPU cannot be split into the partitions that the graph needs");
}

void open_device(const Program *program, int ordinal) {
    CUdevice device;
    CUcontext context;
    CUDA(cuInit(0));
    CUDA(cuDeviceGet(&device, ordinal));
    CUDA(cuDevicePrimaryCtxRetain(&context, device));
    CUDA(cuCtxSetCurrent(context));
    map_fixed_addresses(program);
    EACH(const Limit, limit, program->limits) {
        CUDA(cuCtxSetLimit(limit->limit, limit->value));
    }
    if (program->partitions)
        make_partitions(program, device);
    EACH(const Event, event, program->events) {
        CUDA(cuEventCreate(event->input, event->flags));
    }
    CUDA(cuStreamCreate(&program->inputs->stream, CU_STREAM_NON_BLOCKING));
}

static void *find_symbol(Module *module, const char *symbol) {
    if (!module->handle)
        module->handle = dlopen(module->library, RTLD_NOW | RTLD_LOCAL);
    void *found = module->handle ? dlsym(module->handle, symbol) : NULL;
    if (!found)
        fail("%s", dlerror());
    return found;
}

static void link_images(Module *module) {
    CUlinkState state;
    CUDA(cuLinkCreate(0, NULL, NULL, &state));
    EACH(const char, path, module->images) {
        size_t size = 0;
        char *code = read_file(path, &size);
        const bool is_cubin = strncmp(code, "\177ELF", 4) == 0;
        CUDA(cuLinkAddData(state, is_cubin ? CU_JIT_INPUT_CUBIN : CU_JIT_INPUT_PTX, code, size + !is_cubin, path, 0,
                           NULL, NULL));
        free(code);
    }
    if (module->needs_device_runtime)
        CUDA(cuLinkAddFile(state, CU_JIT_INPUT_LIBRARY, CUDA_LIBRARIES "/libcudadevrt.a", 0, NULL, NULL));
    void *cubin = NULL;
    CUDA(cuLinkComplete(state, &cubin, &(size_t){0}));
    CUDA(cuModuleLoadData(&module->module, cubin));
    CUDA(cuLinkDestroy(state));
}

CUmodule load_module(Module *module) {
    if (module->module)
        return module->module;
    if (module->is_loaded_by_library) {
        CUfunction (*load)(void) = (CUfunction(*)(void))find_symbol(module, "cugraphrun_load");
        CUDA(cuFuncGetModule(&module->module, load()));
    } else if (module->needs_linking) {
        link_images(module);
    } else {
        // The driver may read the code again when a kernel is first used, so it is not freed.
        CUDA(cuModuleLoadData(&module->module, read_file(module->images[0], &(size_t){0})));
    }
    return module->module;
}

void load_functions(const Program *program) {
    EACH(const Function, function, program->functions) {
        if (function->kernel)
            CUDA(cuModuleGetFunction(function->kernel, load_module(function->module), function->symbol));
        else if (function->call)
            *function->call = (GraphLibraryCall *)find_symbol(function->module, function->symbol);
        else
            *function->host_function = (GraphHostFunction *)find_symbol(function->module, function->symbol);
    }
}
