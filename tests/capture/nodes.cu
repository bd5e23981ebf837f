// Each type of node that a capture keeps.
#include "common.h"

#include <cuda.h>

enum { N = 1024, BYTES = N * sizeof(float) };

__global__ void scale(float *to, const float *from, float factor) {
    to[threadIdx.x] = from[threadIdx.x] * factor;
}

__global__ void count_down(float *counter, cudaGraphConditionalHandle loop) {
    cudaGraphSetConditional(loop, ++*counter < 5);
}

static cudaGraphNode_t append(cudaStream_t stream, cudaGraphNodeParams *params) {
    cudaStreamCaptureStatus status;
    cudaGraph_t graph = NULL;
    const cudaGraphNode_t *last = NULL;
    size_t count = 0;
    cudaGraphNode_t node = NULL;
    CHECK(cudaStreamGetCaptureInfo(stream, &status, NULL, &graph, &last, NULL, &count));
    CHECK(cudaGraphAddNode(&node, graph, last, NULL, count, params));
    CHECK(cudaStreamUpdateCaptureDependencies(stream, &node, NULL, 1, cudaStreamSetCaptureDependencies));
    return node;
}

static void append_loop(cudaStream_t stream, float *counter) {
    cudaStreamCaptureStatus status;
    cudaGraph_t graph = NULL;
    CHECK(cudaStreamGetCaptureInfo(stream, &status, NULL, &graph));
    cudaGraphNodeParams loop = {cudaGraphNodeTypeConditional};
    CHECK(cudaGraphConditionalHandleCreate(&loop.conditional.handle, graph, 1, cudaGraphCondAssignDefault));
    loop.conditional.type = cudaGraphCondTypeWhile;
    loop.conditional.size = 1;
    append(stream, &loop);
    cudaStream_t body = new_stream();
    CHECK(cudaStreamBeginCaptureToGraph(body, loop.conditional.phGraph_out[0], NULL, NULL, 0,
                                        cudaStreamCaptureModeThreadLocal));
    count_down<<<1, 1, 0, body>>>(counter, loop.conditional.handle);
    end_graph(body);
}

int main() {
    static float pageable[N];
    float *a = device_floats(N), *b = device_floats(N), *image = device_floats(16 * N), *odd = device_floats(N + 1);
    float *counter = device_floats(4), *scratch = NULL, *kept = NULL;
    cudaStream_t stream = new_stream();
    cudaEvent_t event = NULL;
    CHECK(cudaEventCreate(&event));

    cudaGraphNodeParams child = {cudaGraphNodeTypeGraph}, empty = {cudaGraphNodeTypeEmpty};
    begin_graph(stream);
    scale<<<1, N, 0, stream>>>(a, a, 3);
    child.graph.graph = end_graph(stream);

    begin_graph(stream);
    append(stream, &child);
    append(stream, &empty);
    for (int i = 0; i < 2; i++) {
        CHECK(cudaMallocAsync(&scratch, BYTES, stream));
        scale<<<1, N, 0, stream>>>(scratch, a, 0.1F);
        scale<<<1, N, 0, stream>>>(a, scratch, -7);
        CHECK(cudaFreeAsync(scratch, stream));
    }
    CHECK(cudaEventRecordWithFlags(event, stream, cudaEventRecordExternal));
    CHECK(cudaStreamWaitEvent(stream, event, cudaEventWaitExternal));
    CHECK(cuMemsetD32Async((CUdeviceptr)(b + 3), 0x3f800000, 100, stream));
    CHECK(cudaMemsetAsync(b + 200, 0x11, 33, stream));
    CHECK(cudaMemcpy2DAsync(image + N + 5, BYTES, a, 64, 64, 8, cudaMemcpyDefault, stream));
    CHECK(cudaMemset2DAsync(image + 10 * N + 9, BYTES, 0x22, 40, 3, stream));
    CHECK(cudaMemcpy2DAsync(odd + 1, 48, a, 16, 16, 4, cudaMemcpyDefault, stream));
    CHECK(cuStreamWriteValue32(stream, (CUdeviceptr)(counter + 2), 9, 0));
    CHECK(cuStreamWaitValue32(stream, (CUdeviceptr)(counter + 2), 9, CU_STREAM_WAIT_VALUE_EQ));
    append_loop(stream, counter);
    CHECK(cudaMallocAsync(&kept, BYTES, stream));
    scale<<<1, N, 0, stream>>>(kept, b, 2);
    CHECK(cudaMemcpyAsync(pageable, kept, BYTES, cudaMemcpyDefault, stream));
    finish_and_launch(stream);
    print_digest(pageable, BYTES);
    print_digest(image, 16 * BYTES);
    print_digest(counter, 4 * sizeof(float));
}
