// Usage: broken SCENE. Each scene has one of the mistakes for which people capture a program.
#include "common.h"

#include <nvtx3/nvToolsExt.h>
#include <string.h>

static cudaStream_t stream;
static float *data;

struct Target {
    int count;
    float *p;
};

__global__ void gather(const long *index, float *p) {
    p[0] += p[*index];
}

__global__ void store(Target target) {
    *target.p = 1;
}

__global__ void stray(float *p) {
    p[1] = 2;
}

// The fault shows only after all launches have been queued.
static void fault() {
    long *indexes, *index;
    CHECK(cudaMallocHost(&indexes, 8 * sizeof *indexes));
    CHECK(cudaMalloc(&index, sizeof *index));
    for (int i = 0; i < 8; i++)
        indexes[i] = i == 5 ? 1L << 40 : i;
    begin_graph(stream);
    gather<<<1, 1, 0, stream>>>(index, data);
    cudaGraphExec_t exec = instantiate(end_graph(stream));
    for (int i = 0; i < 8; i++) {
        CHECK(cudaMemcpyAsync(index, indexes + i, sizeof *index, cudaMemcpyDefault, stream));
        CHECK(cudaGraphLaunch(exec, stream));
    }
    CHECK(cudaStreamSynchronize(stream));
}

static void freed() {
    float *gone = device_floats(8 << 20);
    begin_graph(stream);
    stray<<<1, 1, 0, stream>>>(data);
    store<<<1, 1, 0, stream>>>({1, gone});
    cudaGraphExec_t exec = instantiate(end_graph(stream));
    CHECK(cudaFree(gone));
    launch(exec, stream);
}

static void CUDART_CB nothing(void *) {}

static void refused() {
    cudaGraphExec_t exec;
    begin_graph(stream);
    CHECK(cudaLaunchHostFunc(stream, nothing, NULL));
    CHECK(cudaGraphInstantiate(&exec, end_graph(stream), cudaGraphInstantiateFlagDeviceLaunch));
}

static void update() {
    cudaGraph_t graphs[2];
    for (int i = 0; i < 2; i++) {
        begin_graph(stream);
        stray<<<1, 1, 0, stream>>>(data);
        CHECK(cudaMemcpy2DAsync(data + 32, 32, data, 32, 8, 2 + i, cudaMemcpyDefault, stream));
        graphs[i] = end_graph(stream);
    }
    cudaGraphExec_t exec = instantiate(graphs[0]);
    launch(exec, stream);
    cudaGraphExecUpdateResultInfo info;
    CHECK(cudaGraphExecUpdate(exec, graphs[1], &info));
}

static void escaped() {
    stray<<<1, 1>>>(data);
    nvtxRangePush("step");
    begin_graph(stream);
    nvtxRangePush("own \"op\"");
    store<<<1, 1, 0, stream>>>({1, data});
    nvtxRangePop();
    stray<<<1, 1>>>(data);
    finish_and_launch(stream);
}

static void spoiled() {
    begin_graph(stream);
    nvtxRangePush("solver");
    cudaStreamSynchronize(stream);
    end_graph(stream);
}

__global__ void parent(float *p) {
    stray<<<1, 1>>>(p);
}

static void nested() {
    begin_graph(stream);
    parent<<<1, 1, 0, stream>>>(data);
    finish_and_launch(stream);
}

int main(int, char **argv) {
    const struct {
        const char *name;
        void (*run)();
    } scenes[] = {{"fault", fault},     {"freed", freed},     {"refused", refused}, {"update", update},
                  {"escaped", escaped}, {"spoiled", spoiled}, {"nested", nested}};
    data = device_floats(64);
    stream = new_stream();
    for (const auto &scene : scenes)
        if (strcmp(scene.name, argv[1]) == 0)
            scene.run();
}
