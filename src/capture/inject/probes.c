// The library's two kernels, as PTX.
#include "probes.h"

#include "driver.h"

enum { THREADS = 256, LOAD_BYTES = 16, CHUNKS_AT_ONCE = 1 << 14, VISITING_BLOCKS = 4096, VISITING_THREADS = 1024 };

// `checksum` has one block for each chunk. Each pair of words that is not zero is mixed with its offset and added to
// the chunk's sum, and so is 1, by the first thread. `visit` marks its SM, and stays long enough for all SMs to get a
// block.
static const char KERNELS[] = ".version 7.0\n"
                              ".target sm_52\n"
                              ".address_size 64\n"
                              ".entry checksum(.param .u64 data, .param .u64 chunk_bytes, .param .u64 sums) {\n"
                              "    .reg .u32 block, thread, threads;\n"
                              "    .reg .u64 start, offset, at, size, step, low, high, mixed, part, sum, out;\n"
                              "    .reg .pred more, is_set, is_first;\n"
                              "    mov.u32 block, %ctaid.x;\n"
                              "    mov.u32 thread, %tid.x;\n"
                              "    mov.u32 threads, %ntid.x;\n"
                              "    ld.param.u64 start, [data];\n"
                              "    ld.param.u64 size, [chunk_bytes];\n"
                              "    cvt.u64.u32 out, block;\n"
                              "    mad.lo.u64 start, out, size, start;\n"
                              "    mul.wide.u32 offset, thread, 16;\n"
                              "    mul.wide.u32 step, threads, 16;\n"
                              "    setp.eq.u32 is_first, thread, 0;\n"
                              "    selp.u64 sum, 1, 0, is_first;\n"
                              "next:\n"
                              "    add.u64 at, start, offset;\n"
                              "    ld.global.v2.u64 {low, high}, [at];\n"
                              "    or.b64 part, low, high;\n"
                              "    setp.ne.u64 is_set, part, 0;\n"
                              "    mad.lo.u64 mixed, offset, 0x9e3779b97f4a7c15, low;\n"
                              "    shr.u64 part, mixed, 32;\n"
                              "    xor.b64 mixed, mixed, part;\n"
                              "    mul.lo.u64 mixed, mixed, 0xbf58476d1ce4e5b9;\n"
                              "    shr.u64 part, mixed, 29;\n"
                              "    xor.b64 mixed, mixed, part;\n"
                              "    mad.lo.u64 mixed, mixed, 0x94d049bb133111eb, high;\n"
                              "    shr.u64 part, mixed, 32;\n"
                              "    xor.b64 mixed, mixed, part;\n"
                              "    mul.lo.u64 mixed, mixed, 0xbf58476d1ce4e5b9;\n"
                              "    shr.u64 part, mixed, 29;\n"
                              "    xor.b64 mixed, mixed, part;\n"
                              "    @is_set add.u64 sum, sum, mixed;\n"
                              "    add.u64 offset, offset, step;\n"
                              "    setp.lt.u64 more, offset, size;\n"
                              "    @more bra next;\n"
                              "    ld.param.u64 at, [sums];\n"
                              "    mad.lo.u64 out, out, 8, at;\n"
                              "    red.global.add.u64 [out], sum;\n"
                              "    ret;\n"
                              "}\n"
                              ".entry visit(.param .u64 seen) {\n"
                              "    .reg .u32 sm, since, now;\n"
                              "    .reg .u64 at, offset;\n"
                              "    .reg .pred more;\n"
                              "    mov.u32 sm, %smid;\n"
                              "    cvt.u64.u32 offset, sm;\n"
                              "    ld.param.u64 at, [seen];\n"
                              "    add.u64 at, at, offset;\n"
                              "    mov.u32 now, 1;\n"
                              "    st.global.u8 [at], now;\n"
                              "    mov.u32 since, %clock;\n"
                              "stay:\n"
                              "    mov.u32 now, %clock;\n"
                              "    sub.u32 now, now, since;\n"
                              "    setp.lt.u32 more, now, 20000;\n"
                              "    @more bra stay;\n"
                              "    ret;\n"
                              "}\n";

static CUfunction find_kernel(Probes *probes, const char *name) {
    CUfunction function = NULL;
    if ((!probes->module && driver.cuModuleLoadData(&probes->module, KERNELS)) ||
        (!probes->results && driver.cuMemAlloc(&probes->results, CHUNKS_AT_ONCE * sizeof(uint64_t))) ||
        driver.cuModuleGetFunction(&function, probes->module, name))
        return NULL;
    return function;
}

// The results start as zeros, and are zeros in `out` too if a call fails.
static void run(const Probes *probes, CUfunction function, const uint32_t size[2], void **arguments, CUstream stream,
                void *out, size_t bytes) {
    if (driver.cuMemsetD8Async(probes->results, 0, bytes, stream) ||
        driver.cuLaunchKernel(function, size[0], 1, 1, size[1], 1, 1, 0, stream, arguments, NULL) ||
        driver.cuMemcpyAsync((uintptr_t)out, probes->results, bytes, stream) || driver.cuStreamSynchronize(stream))
        memset(out, 0, bytes);
}

void probes_take_checksums(Probes *probes, uint64_t address, uint64_t size, CUstream stream, uint64_t *checksums) {
    const uint64_t chunks = address % LOAD_BYTES ? 0 : size / CHUNK_BYTES;
    CUfunction function = chunks ? find_kernel(probes, "checksum") : NULL;
    for (uint64_t first = 0; function && first < chunks; first += CHUNKS_AT_ONCE) {
        const uint32_t count = (uint32_t)(chunks - first < CHUNKS_AT_ONCE ? chunks - first : CHUNKS_AT_ONCE);
        void *arguments[] = {&(uint64_t){address + first * CHUNK_BYTES}, &(uint64_t){CHUNK_BYTES}, &probes->results};
        run(probes, function, (uint32_t[]){count, THREADS}, arguments, stream, checksums + first,
            count * sizeof *checksums);
    }
}

SmSet probes_find_sms(Probes *probes, CUcontext context) {
    SmSet set = {0};
    CUfunction function = find_kernel(probes, "visit");
    CUstream stream = NULL;
    if (!function || driver.cuCtxPushCurrent(context))
        return set;
    if (!driver.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING)) {
        run(probes, function, (uint32_t[]){VISITING_BLOCKS, VISITING_THREADS}, (void *[]){&probes->results}, stream,
            &set, sizeof set);
        driver.cuStreamDestroy(stream);
    }
    driver.cuCtxPopCurrent(NULL);
    return set;
}

void probes_clear(Probes *probes) {
    if (probes->results)
        driver.cuMemFree(probes->results);
    if (probes->module)
        driver.cuModuleUnload(probes->module);
    *probes = (Probes){0};
}
