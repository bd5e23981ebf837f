// Stream capture around cuBLAS. With an argument it then waits for a line of input and prints its time for one launch.
#include "common.h"

#include <chrono>
#include <cublas_v2.h>

enum { N = 1024, LAYERS = 4, LAUNCHES = 100, SAMPLES = 9 };

static void print_times(cudaGraphExec_t exec, cudaStream_t stream) {
    puts("ready");
    fflush(stdout);
    getchar();
    for (int sample = 0; sample < SAMPLES; sample++) {
        const auto start = std::chrono::steady_clock::now();
        for (int i = 0; i < LAUNCHES; i++)
            CHECK(cudaGraphLaunch(exec, stream));
        CHECK(cudaStreamSynchronize(stream));
        const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
        printf("us %f\n", time.count() / LAUNCHES);
    }
}

int main(int argc, char **) {
    const float scale = 2.0F / N, zero = 0;
    float *weights = device_floats(N * N), *layers = device_floats((LAYERS + 1) * N * N), *result = NULL;
    CHECK(cudaMallocHost(&result, N * sizeof(float)));
    cudaStream_t stream = new_stream();
    cublasHandle_t blas = NULL;
    CHECK(cublasCreate(&blas));
    CHECK(cublasSetStream(blas, stream));

    begin_graph(stream);
    for (int i = 0; i < LAYERS; i++)
        CHECK(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, N, N, N, &scale, weights, N, layers + i * N * N, N, &zero,
                          layers + (i + 1) * N * N, N));
    CHECK(cudaMemcpyAsync(result, layers + LAYERS * N * N, N * sizeof(float), cudaMemcpyDefault, stream));
    cudaGraphExec_t exec = finish_and_launch(stream);
    launch(exec, stream);
    print_digest(result, N * sizeof(float));
    if (argc > 1)
        print_times(exec, stream);
}
