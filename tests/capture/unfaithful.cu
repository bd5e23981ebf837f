// What no graph file can hold: a host callback that changes the data.
#include "common.h"

enum { N = 32 };

static void CUDART_CB fill(void *data) {
    for (int i = 0; i < N; i++)
        ((float *)data)[i] = i + 1;
}

int main() {
    float *out = device_floats(N), *pinned = NULL;
    CHECK(cudaMallocHost(&pinned, N * sizeof(float)));
    cudaStream_t stream = new_stream();
    begin_graph(stream);
    CHECK(cudaLaunchHostFunc(stream, fill, pinned));
    CHECK(cudaMemcpyAsync(out, pinned, N * sizeof(float), cudaMemcpyDefault, stream));
    finish_and_launch(stream);
    print_digest(out, N * sizeof(float));
}
