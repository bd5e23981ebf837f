// CUPTI's callbacks, and the driver calls that only the capture library makes.
#include "stub.h"

#include <dlfcn.h>
#include <elf.h>
#include <string.h>

#if __has_include(<cupti_callbacks.h>)
#include <cupti_callbacks.h>
#include <cupti_driver_cbid.h>

static CUpti_CallbackFunc subscriber;

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback, void *data) {
    subscriber = callback;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t is_on, CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain,
                                CUpti_CallbackId id) {
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableDomain(uint32_t is_on, CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain) {
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **text) {
    return CUPTI_ERROR_INVALID_PARAMETER;
}

void stub_inject(void) {
    const char *path = getenv("CUDA_INJECTION64_PATH");
    void *library = path && !subscriber ? dlopen(path, RTLD_NOW) : NULL;
    if (library)
        ((int (*)(void))dlsym(library, "InitializeInjection"))();
}

#define CALL(name)                                                                                                     \
    { #name, CUPTI_DRIVER_TRACE_CBID_##name }

static void notify(const char *call, CUpti_ApiCallbackSite site, const void *arguments, CUresult result) {
    static const struct {
        const char *name;
        CUpti_CallbackId id;
    } CALLS[] = {CALL(cuModuleLoadData),
                 CALL(cuCtxSetLimit),
                 CALL(cuTensorMapEncodeTiled),
                 CALL(cuTensorMapEncodeIm2col),
                 CALL(cuTexObjectCreate),
                 CALL(cuSurfObjectCreate),
                 CALL(cuFuncSetCacheConfig),
                 CALL(cuGraphKernelNodeSetAttribute),
                 CALL(cuGraphAddNode_v2),
                 CALL(cuGraphConditionalHandleCreate),
                 CALL(cuGraphInstantiateWithParams),
                 CALL(cuGraphLaunch),
                 CALL(cuGraphNodeSetEnabled),
                 CALL(cuGraphExecNodeSetParams),
                 CALL(cuGraphExecUpdate_v2)};
    const CUpti_CallbackData data = {site, call, arguments, &result};
    for (size_t i = 0; subscriber && i < sizeof CALLS / sizeof *CALLS; i++)
        if (strcmp(CALLS[i].name, call) == 0)
            subscriber(NULL, CUPTI_CB_DOMAIN_DRIVER_API, CALLS[i].id, &data);
}

void stub_notify(const char *call, bool has_returned, const void *arguments) {
    notify(call, has_returned ? CUPTI_API_EXIT : CUPTI_API_ENTER, arguments, CUDA_SUCCESS);
}

CUresult stub_notify_result(const char *call, const void *arguments, CUresult result) {
    notify(call, CUPTI_API_EXIT, arguments, result);
    return result;
}

void stub_notify_node(CUgraphNode node) {
    if (subscriber)
        subscriber(NULL, CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED,
                   &(CUpti_ResourceData){.resourceDescriptor = &(CUpti_GraphData){.node = node}});
}

void stub_notify_module(const void *cubin) {
    static uint32_t next_id;
    if (!subscriber || memcmp(cubin, ELFMAG, SELFMAG) != 0)
        return;
    const Elf64_Ehdr *header = cubin;
    const size_t sections_end = header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr);
    const size_t segments_end = header->e_phoff + header->e_phnum * sizeof(Elf64_Phdr);
    CUpti_ModuleResourceData module = {next_id++, sections_end > segments_end ? sections_end : segments_end, cubin};
    subscriber(NULL, CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_LOADED,
               &(CUpti_ResourceData){.resourceDescriptor = &module});
}
#else
void stub_inject(void) {}
void stub_notify(const char *call, bool has_returned, const void *arguments) {}
void stub_notify_module(const void *cubin) {}
void stub_notify_node(CUgraphNode node) {}

CUresult stub_notify_result(const char *call, const void *arguments, CUresult result) {
    return result;
}
#endif

CUresult cuMemHostGetDevicePointer(CUdeviceptr *address, void *host, unsigned flags) {
    *address = (CUdeviceptr)host;
    return stub_enter(__func__);
}

CUresult cuStreamWriteValue32(CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags) {
    ENTER();
    *(cuuint32_t *)address = value;
    return CUDA_SUCCESS;
}

// clang-format off
SUCCEEDS(cuMemHostGetFlags, (unsigned *flags, void *host))
SUCCEEDS(cuMemHostRegister, (void *host, size_t size, unsigned flags))
SUCCEEDS(cuMemRangeGetAttribute, (void *data, size_t size, CUmem_range_attribute attribute, CUdeviceptr address,
         size_t count))
SUCCEEDS(cuStreamGetCaptureInfo_v3, (CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id, CUgraph *graph,
         const CUgraphNode **nodes, const CUgraphEdgeData **edges, size_t *count))
SUCCEEDS(cuStreamGetGreenCtx, (CUstream stream, CUgreenCtx *green))
SUCCEEDS(cuCtxGetDevice, (CUdevice *device))
SUCCEEDS(cuCtxPopCurrent, (CUcontext *context))
SUCCEEDS(cuCtxPushCurrent, (CUcontext context))
SUCCEEDS(cuEventQuery, (CUevent event))
SUCCEEDS(cuKernelGetFunction, (CUfunction *function, CUkernel kernel))
SUCCEEDS(cuLibraryGetModule, (CUmodule *module, CUlibrary library))
SUCCEEDS(cuModuleGetFunctionCount, (unsigned *count, CUmodule module))
SUCCEEDS(cuStreamGetCtx, (CUstream stream, CUcontext *context))
SUCCEEDS(cuStreamIsCapturing, (CUstream stream, CUstreamCaptureStatus *status))
SUCCEEDS(cuThreadExchangeStreamCaptureMode, (CUstreamCaptureMode *mode))
// clang-format on
