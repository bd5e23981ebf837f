// One graph that is changed in each way before its first launch and again before its third, and then another graph.
#include "common.h"

enum { N = 32 };

__global__ void add(float *data, int amount) {
    data[threadIdx.x] += amount;
}

static cudaGraph_t chain(cudaStream_t stream, float *data, int first) {
    begin_graph(stream);
    for (int i = 0; i < 3; i++)
        add<<<1, N, 0, stream>>>(data, first + i);
    return end_graph(stream);
}

static void set_amount(cudaGraphExec_t exec, cudaGraphNode_t node, float *data, int amount) {
    void *arguments[] = {&data, &amount};
    const cudaKernelNodeParams params = {(void *)add, 1, N, 0, arguments};
    CHECK(cudaGraphExecKernelNodeSetParams(exec, node, &params));
}

int main() {
    float *data = device_floats(N);
    cudaStream_t stream = new_stream();
    cudaGraph_t graph = chain(stream, data, 100);
    cudaGraphNode_t nodes[3];
    size_t count = 3;
    CHECK(cudaGraphGetNodes(graph, nodes, &count));
    cudaGraphExec_t exec = instantiate(graph);

    CHECK(cudaGraphNodeSetEnabled(exec, nodes[0], 0));
    cudaGraphExecUpdateResultInfo result;
    CHECK(cudaGraphExecUpdate(exec, chain(stream, data, 200), &result));
    set_amount(exec, nodes[2], data, 300);
    launch(exec, stream);
    launch(exec, stream);
    set_amount(exec, nodes[2], data, 400);
    launch(exec, stream);
    launch(instantiate(chain(stream, data, 500)), stream);
    print_digest(data, N * sizeof(float));
}
