// What no graph file can hold: a host callback that changes the data, and a texture in a second graph.
#include "common.h"

enum { N = 32 };

static void CUDART_CB fill(void *data) {
    for (int i = 0; i < N; i++)
        ((float *)data)[i] = i + 1;
}

__global__ void sample(cudaTextureObject_t texture, float *out) {
    out[threadIdx.x] = tex1Dfetch<float>(texture, threadIdx.x);
}

int main() {
    float *out = device_floats(N), *pinned = NULL;
    CHECK(cudaMallocHost(&pinned, N * sizeof(float)));
    cudaStream_t stream = new_stream();
    begin_graph(stream);
    CHECK(cudaLaunchHostFunc(stream, fill, pinned));
    CHECK(cudaMemcpyAsync(out, pinned, N * sizeof(float), cudaMemcpyDefault, stream));
    finish_and_launch(stream);

    cudaResourceDesc resource = {cudaResourceTypeLinear};
    resource.res.linear = {device_floats(N), cudaCreateChannelDesc<float>(), N * sizeof(float)};
    const cudaTextureDesc reading = {};
    cudaTextureObject_t texture = 0;
    CHECK(cudaCreateTextureObject(&texture, &resource, &reading, NULL));
    begin_graph(stream);
    sample<<<1, N, 0, stream>>>(texture, out);
    finish_and_launch(stream);
    print_digest(out, N * sizeof(float));
}
