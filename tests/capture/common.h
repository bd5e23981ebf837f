// Shared by the programs that the tests capture. Each prints a digest of its results.
#pragma once

#include <cuda_runtime.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

// The runtime, the driver and cuBLAS all return 0 for success.
#define CHECK(call) check((int)(call), #call)

static inline void check(int result, const char *call) {
    if (result) {
        fprintf(stderr, "%s gave %d\n", call, result);
        exit(1);
    }
}

// Device memory that holds floats between 0 and 1.
static inline float *device_floats(size_t count) {
    float *host = (float *)malloc(count * sizeof *host);
    for (size_t i = 0; i < count; i++)
        host[i] = (float)((i + count) * 2654435761U % 1009) / 1009;
    float *device = NULL;
    CHECK(cudaMalloc((void **)&device, count * sizeof *host));
    CHECK(cudaMemcpy(device, host, count * sizeof *host, cudaMemcpyHostToDevice));
    CHECK(cudaDeviceSynchronize());
    free(host);
    return device;
}

static inline void print_digest(const void *memory, size_t size) {
    uint8_t *bytes = (uint8_t *)malloc(size);
    CHECK(cudaMemcpy(bytes, memory, size, cudaMemcpyDefault));
    uint32_t digest = 0;
    for (size_t i = 0; i < size; i++)
        digest = digest * 31 + bytes[i];
    printf("%08x\n", digest);
    free(bytes);
}

static inline cudaStream_t new_stream(void) {
    cudaStream_t stream = NULL;
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

static inline void begin_graph(cudaStream_t stream) {
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
}

static inline cudaGraph_t end_graph(cudaStream_t stream) {
    cudaGraph_t graph = NULL;
    CHECK(cudaStreamEndCapture(stream, &graph));
    return graph;
}

static inline cudaGraphExec_t instantiate(cudaGraph_t graph) {
    cudaGraphExec_t exec = NULL;
    CHECK(cudaGraphInstantiate(&exec, graph, 0));
    return exec;
}

static inline void launch(cudaGraphExec_t exec, cudaStream_t stream) {
    CHECK(cudaGraphLaunch(exec, stream));
    CHECK(cudaStreamSynchronize(stream));
}

// Ends the capture, and launches what it made. The graph is gone by then, as it is in most programs.
static inline cudaGraphExec_t finish_and_launch(cudaStream_t stream) {
    cudaGraph_t graph = end_graph(stream);
    cudaGraphExec_t exec = instantiate(graph);
    CHECK(cudaGraphDestroy(graph));
    launch(exec, stream);
    return exec;
}
