// Four modules with one kernel name, loaded as modules and as libraries, in a graph on each of two threads.
#include "common.h"

#include <cuda.h>
#include <string>
#include <thread>

enum { TWINS = 4, THREADS = 2 };

static CUfunction load_twin(int number) {
    const std::string ptx = ".version 7.0\n.target sm_52\n.address_size 64\n"
                            ".visible .entry twin(.param .u64 data) {\n"
                            "  .reg .u64 at; .reg .u32 value;\n"
                            "  ld.param.u64 at, [data]; ld.global.u32 value, [at];\n"
                            "  mad.lo.u32 value, value, 31, " +
                            std::to_string(number + 1) + "; st.global.u32 [at], value; ret;\n}\n";
    CUmodule module = NULL;
    CUlibrary library = NULL;
    CUfunction function = NULL;
    if (number % 2) {
        CHECK(cuModuleLoadData(&module, ptx.c_str()));
        CHECK(cuModuleGetFunction(&function, module, "twin"));
    } else {
        CHECK(cuLibraryLoadData(&library, ptx.c_str(), NULL, NULL, 0, NULL, NULL, 0));
        CHECK(cuLibraryGetKernel((CUkernel *)&function, library, "twin"));
    }
    return function;
}

static void run_twins(const CUfunction *twins, float *data) {
    cudaStream_t stream = new_stream();
    size_t size = sizeof data;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &data, CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
    begin_graph(stream);
    for (int i = 0; i < TWINS; i++)
        CHECK(cuLaunchKernel(twins[i], 1, 1, 1, 1, 1, 1, 0, stream, NULL, extra));
    finish_and_launch(stream);
}

int main() {
    float *data[THREADS] = {device_floats(1), device_floats(2)};
    CUfunction twins[TWINS];
    for (int i = 0; i < TWINS; i++)
        twins[i] = load_twin(i);
    std::thread other(run_twins, twins, data[1]);
    run_twins(twins, data[0]);
    other.join();
    for (float *result : data)
        print_digest(result, sizeof(float));
}
