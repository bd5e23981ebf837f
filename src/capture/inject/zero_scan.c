#include "zero_scan.h"

#include "blob.h"
#include "driver.h"

// Loading and freeing wait for the whole GPU, so a region that is quickly copied is not scanned.
enum { LEAST_SCANNED_BYTES = 256 << 20, THREADS = 256, LOAD_BYTES = 16 };

// One block a chunk: is_zero[block] = whether all of its words are 0.
static const char KERNEL[] = ".version 7.0\n"
                             ".target sm_52\n"
                             ".address_size 64\n"
                             ".entry scan(.param .u64 data, .param .u64 chunk_bytes, .param .u64 is_zero) {\n"
                             "    .reg .u32 block, thread, threads, flag;\n"
                             "    .reg .u64 at, end, size, step, low, high, seen, out;\n"
                             "    .reg .pred more, zero;\n"
                             "    mov.u32 block, %ctaid.x;\n"
                             "    mov.u32 thread, %tid.x;\n"
                             "    mov.u32 threads, %ntid.x;\n"
                             "    ld.param.u64 at, [data];\n"
                             "    ld.param.u64 size, [chunk_bytes];\n"
                             "    cvt.u64.u32 out, block;\n"
                             "    mad.lo.u64 at, out, size, at;\n"
                             "    add.u64 end, at, size;\n"
                             "    mad.wide.u32 at, thread, 16, at;\n"
                             "    mul.wide.u32 step, threads, 16;\n"
                             "    mov.u64 seen, 0;\n"
                             "next:\n"
                             "    ld.global.v2.u64 {low, high}, [at];\n"
                             "    or.b64 seen, seen, low;\n"
                             "    or.b64 seen, seen, high;\n"
                             "    add.u64 at, at, step;\n"
                             "    setp.lt.u64 more, at, end;\n"
                             "    @more bra next;\n"
                             "    setp.eq.u64 zero, seen, 0;\n"
                             "    bar.red.and.pred zero, 0, zero;\n"
                             "    selp.u32 flag, 1, 0, zero;\n"
                             "    ld.param.u64 at, [is_zero];\n"
                             "    add.u64 out, out, at;\n"
                             "    st.global.u8 [out], flag;\n"
                             "    ret;\n"
                             "}\n";

static bool scan(CUmodule module, uint64_t address, uint32_t chunks, uint8_t *is_zero, CUstream stream) {
    CUfunction function = NULL;
    CUdeviceptr flags = 0;
    if (driver.cuModuleGetFunction(&function, module, "scan") || driver.cuMemAlloc(&flags, chunks))
        return false;
    uint64_t chunk_bytes = CHUNK_BYTES;
    void *arguments[] = {&address, &chunk_bytes, &flags};
    const bool is_done = !driver.cuLaunchKernel(function, chunks, 1, 1, THREADS, 1, 1, 0, stream, arguments, NULL) &&
                         !driver.cuMemcpyAsync((uintptr_t)is_zero, flags, chunks, stream) &&
                         !driver.cuStreamSynchronize(stream);
    driver.cuMemFree(flags);
    return is_done;
}

uint8_t *zero_scan(const RecordRegion *region, CUstream stream) {
    uint8_t *is_zero = allocate(chunk_count(region->size));
    CUmodule module = NULL;
    if (region->kind != REGION_DEVICE || region->is_foreign || region->size < LEAST_SCANNED_BYTES ||
        region->address % LOAD_BYTES || driver.cuModuleLoadData(&module, KERNEL))
        return is_zero;
    if (!scan(module, region->address, (uint32_t)(region->size / CHUNK_BYTES), is_zero, stream))
        memset(is_zero, 0, chunk_count(region->size));
    driver.cuModuleUnload(module);
    return is_zero;
}
