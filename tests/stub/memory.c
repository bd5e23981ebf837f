#include "stub.h"

#include <string.h>
#include <sys/mman.h>

#define TOTAL_BYTES ((size_t)1 << 30)

// The latest allocations, for cuPointerGetAttributes. An end is kept, so that LeakSanitizer sees no pointer to a start.
static struct {
    CUdeviceptr end;
    size_t bytes;
    CUmemorytype type;
} allocations[256];
static size_t allocation_count;

static CUdeviceptr remember(void *start, size_t bytes, CUmemorytype type) {
    allocations[allocation_count++ % 256] = (__typeof__(*allocations)){(CUdeviceptr)start + bytes, bytes, type};
    return (CUdeviceptr)start;
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **values, CUdeviceptr address) {
    ENTER();
    for (size_t i = allocation_count; i-- > 0 && allocation_count - i <= 256;) {
        const __typeof__(*allocations) found = allocations[i % 256];
        if (found.end - 1 - address >= found.bytes)
            continue;
        for (unsigned k = 0; k < count; k++) {
            if (attributes[k] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE || attributes[k] == CU_POINTER_ATTRIBUTE_MAPPED)
                *(unsigned *)values[k] = found.type;
            else if (attributes[k] == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR)
                *(CUdeviceptr *)values[k] = found.end - found.bytes;
            else if (attributes[k] == CU_POINTER_ATTRIBUTE_RANGE_SIZE)
                *(size_t *)values[k] = found.bytes;
        }
        break;
    }
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device) {
    ENTER();
    *bytes = TOTAL_BYTES;
    return CUDA_SUCCESS;
}

CUresult cuMemGetInfo(size_t *available, size_t *total) {
    ENTER();
    *available = *total = TOTAL_BYTES;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetGraphMemAttribute(CUdevice device, CUgraphMem_attribute attribute, void *value) {
    ENTER();
    *(cuuint64_t *)value = 0;
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
    ENTER();
    *address = remember(malloc(bytes), bytes, CU_MEMORYTYPE_DEVICE);
    return CUDA_SUCCESS;
}

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t bytes, unsigned flags) {
    ENTER();
    *address = remember(malloc(bytes), bytes, CU_MEMORYTYPE_DEVICE);
    return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void **address, size_t bytes, unsigned flags) {
    ENTER();
    *address = (void *)remember(malloc(bytes), bytes, CU_MEMORYTYPE_HOST);
    return CUDA_SUCCESS;
}

char stub_scratch[16 << 20];

CUresult cuMemFree(CUdeviceptr address) {
    if (address != (CUdeviceptr)stub_scratch)
        free((void *)address);
    return stub_enter(__func__);
}

CUresult cuModuleGetGlobal(CUdeviceptr *address, size_t *bytes, CUmodule module, const char *name) {
    ENTER();
    *address = (CUdeviceptr)stub_scratch;
    *bytes = 1 << 16;
    return CUDA_SUCCESS;
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
    ENTER();
    memmove((void *)to, (const void *)from, bytes);
    return CUDA_SUCCESS;
}

#define MEMSET(function, Type)                                                                                         \
    CUresult function(CUdeviceptr to, Type value, size_t count, CUstream stream) {                                     \
        ENTER();                                                                                                       \
        while (count--)                                                                                                \
            ((Type *)to)[count] = value;                                                                               \
        return CUDA_SUCCESS;                                                                                           \
    }

CUresult cuMemAddressReserve(CUdeviceptr *address, size_t bytes, size_t alignment, CUdeviceptr wish,
                             unsigned long long flags) {
    ENTER();
    *address = (CUdeviceptr)mmap((void *)wish, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t bytes) {
    munmap((void *)address, bytes);
    return stub_enter(__func__);
}

CUresult cuMemMap(CUdeviceptr address, size_t bytes, size_t offset, CUmemGenericAllocationHandle memory,
                  unsigned long long flags) {
    ENTER();
    remember((void *)address, bytes, CU_MEMORYTYPE_DEVICE);
    return CUDA_SUCCESS;
}

// clang-format off
MEMSET(cuMemsetD8Async, unsigned char)
MEMSET(cuMemsetD16Async, unsigned short)
MEMSET(cuMemsetD32Async, unsigned)
DESTROYS(cuMemFreeHost, void *)
SUCCEEDS(cuMemFreeAsync, (CUdeviceptr address, CUstream stream))
SUCCEEDS(cuDeviceSetGraphMemAttribute, (CUdevice device, CUgraphMem_attribute attribute, void *value))
SUCCEEDS(cuDeviceGraphMemTrim, (CUdevice device))
SUCCEEDS(cuMemCreate, (CUmemGenericAllocationHandle *memory, size_t bytes, const CUmemAllocationProp *properties,
                       unsigned long long flags))
SUCCEEDS(cuMemRelease, (CUmemGenericAllocationHandle memory))
SUCCEEDS(cuMemUnmap, (CUdeviceptr address, size_t bytes))
SUCCEEDS(cuMemSetAccess, (CUdeviceptr address, size_t bytes, const CUmemAccessDesc *access, size_t count))
// clang-format on
