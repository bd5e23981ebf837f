// What a person would write by hand to time a graph of empty kernels, or of one copy: the yardstick for the tool's own
// cost.
// Usage: bench_reference CUBIN chain|independent|fan|download NODES|BYTES SAMPLES
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define QUOTE(name) #name
// QUOTE sees the name after cuda.h has renamed it.
#define FIND(function) ((__typeof__(&(function)))dlsym(library, QUOTE(function)))
#define CHECK(call) check(call, #call)

enum { WARM_UP_RUNS = 3 };

static void *library;

static void check(CUresult result, const char *call) {
    if (result != CUDA_SUCCESS) {
        fprintf(stderr, "%s failed with %d\n", call, result);
        exit(EXIT_FAILURE);
    }
}

static double now_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static CUfunction load_kernel(const char *cubin) {
    CUdevice device;
    CUcontext context;
    CUmodule module;
    CUfunction kernel;
    CHECK(FIND(cuInit)(0));
    CHECK(FIND(cuDeviceGet)(&device, 0));
    CHECK(FIND(cuDevicePrimaryCtxRetain)(&context, device));
    CHECK(FIND(cuCtxSetCurrent)(context));
    CHECK(FIND(cuModuleLoad)(&module, cubin));
    CHECK(FIND(cuModuleGetFunction)(&kernel, module, "_Z3nopv"));
    return kernel;
}

// A fan is one node, then all but two of the rest side by side, then one node.
static CUgraph build(CUfunction kernel, const char *shape, size_t count) {
    const int is_chain = strcmp(shape, "chain") == 0;
    const int is_fan = strcmp(shape, "fan") == 0;
    __typeof__(&cuGraphAddNode_v2) add_node = FIND(cuGraphAddNode_v2);
    CUgraphNode *nodes = calloc(count, sizeof(CUgraphNode));
    CUgraph graph;
    CHECK(FIND(cuGraphCreate)(&graph, 0));
    for (size_t i = 0; i < count; i++) {
        CUgraphNodeParams params = {CU_GRAPH_NODE_TYPE_KERNEL, .kernel = {kernel, 1, 1, 1, 1, 1, 1}};
        const int is_join = is_fan && i > 1 && i == count - 1;
        const size_t waits = is_join ? count - 2 : i && (is_chain || is_fan);
        const size_t first = is_chain ? i - 1 : (size_t)is_join;
        CHECK(add_node(&nodes[i], graph, waits ? &nodes[first] : NULL, NULL, waits, &params));
    }
    free((void *)nodes);
    return graph;
}

static CUgraph build_download(size_t bytes) {
    CUgraphNodeParams params = {CU_GRAPH_NODE_TYPE_MEMCPY};
    CUDA_MEMCPY3D *copy = &params.memcpy.copyParams;
    *copy = (CUDA_MEMCPY3D){.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                            .dstMemoryType = CU_MEMORYTYPE_HOST,
                            .WidthInBytes = bytes,
                            .Height = 1,
                            .Depth = 1};
    CUgraph graph;
    CUgraphNode node;
    CHECK(FIND(cuCtxGetCurrent)(&params.memcpy.copyCtx));
    CHECK(FIND(cuMemAlloc)(&copy->srcDevice, bytes));
    CHECK(FIND(cuMemHostAlloc)(&copy->dstHost, bytes, CU_MEMHOSTALLOC_DEVICEMAP));
    CHECK(FIND(cuGraphCreate)(&graph, 0));
    CHECK(FIND(cuGraphAddNode_v2)(&node, graph, NULL, NULL, 0, &params));
    return graph;
}

static int compare_times(const void *left, const void *right) {
    return (*(const double *)left > *(const double *)right) - (*(const double *)left < *(const double *)right);
}

static double median_wall_us(CUgraphExec exec, size_t samples) {
    __typeof__(&cuGraphLaunch) launch = FIND(cuGraphLaunch);
    __typeof__(&cuStreamSynchronize) synchronize = FIND(cuStreamSynchronize);
    double *times = calloc(WARM_UP_RUNS + samples, sizeof *times);
    CUstream stream;
    CHECK(FIND(cuStreamCreate)(&stream, CU_STREAM_NON_BLOCKING));
    for (size_t i = 0; i < WARM_UP_RUNS + samples; i++) {
        const double start = now_us();
        CHECK(launch(exec, stream));
        CHECK(synchronize(stream));
        times[i] = now_us() - start;
    }
    qsort(times + WARM_UP_RUNS, samples, sizeof *times, compare_times);
    const double median = times[WARM_UP_RUNS + samples / 2];
    free(times);
    return median;
}

int main(int argc, char **argv) {
    const size_t size = argc == 5 ? strtoul(argv[3], NULL, 10) : 0;
    const size_t samples = argc == 5 ? strtoul(argv[4], NULL, 10) : 0;
    library = size && samples ? dlopen("libcuda.so.1", RTLD_LAZY) : NULL;
    if (!library) {
        fputs("Usage, with a CUDA driver: bench_reference CUBIN chain|independent|fan|download NODES|BYTES SAMPLES\n",
              stderr);
        return EXIT_FAILURE;
    }
    CUfunction kernel = load_kernel(argv[1]);
    CUgraphExec exec;
    const double start = now_us();
    CUgraph graph = strcmp(argv[2], "download") == 0 ? build_download(size) : build(kernel, argv[2], size);
    const double built = now_us();
    CHECK(FIND(cuGraphInstantiateWithParams)(&exec, graph, &(CUDA_GRAPH_INSTANTIATE_PARAMS){0}));
    const double instantiated = now_us();
    // In the form of the tool's report.
    printf("{\"setup_us\": {\"build\": %.3f, \"instantiate\": %.3f}, \"timing\": {\"wall_us\": {\"median\": %.3f}}}\n",
           built - start, instantiated - built, median_wall_us(exec, samples));
    return EXIT_SUCCESS;
}
