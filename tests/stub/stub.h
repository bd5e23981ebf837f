// A libcuda.so.1 for tests without a GPU. It hands out handles and ordinary memory, and never runs a graph.
//
//   STUB_LOG=FILE            appends the name of each call
//   STUB_FAIL=CALL           fails that call: the N-th of all, every one of a NAME, or the N-th of a name, NAME:N
//   STUB_ERROR=N             with this CUresult; default CUDA_ERROR_UNKNOWN
//   STUB_HANG=CALL           never returns from that call
//   STUB_SLOW=N              a launch of a graph with just N nodes takes a millisecond
//   STUB_FAULT=N, STUB_STUCK=N     such a launch makes every later call fail, or never returns
//   STUB_UPDATE_RESULT=N     cuGraphExecUpdate gives this CUgraphExecUpdateResult, at the graph's last node
//   STUB_INSTANTIATE_RESULT=N    likewise cuGraphInstantiateWithParams
//   STUB_SMS=N, STUB_SHARED=N     the number of multiprocessors, and the most shared memory of a block
//   STUB_VERSION=N, STUB_MAJOR=N, STUB_LACKS=N     the driver's version, the compute capability, an attribute that is 0
//
// It also stands in for NVML, and takes NVTX ranges into the log if NVTX_INJECTION64_PATH names it.
//
//   STUB_THROTTLE=N, STUB_PROCESSES=N     NVML's reasons for a low clock, and its count of processes
//   STUB_MIG=1               it knows the device as a MIG instance
//
// Under the name libcupti.so.13 it stands in for CUPTI's callbacks too, so that `capture` can record its graphs.
// It knows the parameters of a kernel only if the name ends in their sizes, as in scale_sizes_8_4.
#pragma once

#include <cuda.h>
#include <stdbool.h>
#include <stdlib.h>

// All variables and all graph memory are this.
extern char stub_scratch[];

// What every call returns once a launch has faulted.
extern CUresult stub_fault;

// The size of a kernel's parameter, or 0 past the last.
size_t stub_parameter_size(CUfunction function, size_t index);
// Loads the library that CUDA_INJECTION64_PATH names, if any.
void stub_inject(void);
// These tell CUPTI's subscriber, if there is one, of a call with its arguments as a struct, and of a new module or
// node.
void stub_notify(const char *call, bool has_returned, const void *arguments);
CUresult stub_notify_result(const char *call, const void *arguments, CUresult result);
void stub_notify_module(const void *cubin);
void stub_notify_node(CUgraphNode node);

CUresult stub_enter(const char *call);
int stub_setting(const char *name, int otherwise);

#define ENTER()                                                                                                        \
    do {                                                                                                               \
        const CUresult planted = stub_enter(__func__);                                                                 \
        if (planted != CUDA_SUCCESS)                                                                                   \
            return planted;                                                                                            \
    } while (0)

// These have no effect but their own.
#define SUCCEEDS(function, parameters)                                                                                 \
    CUresult function parameters {                                                                                     \
        return stub_enter(__func__);                                                                                   \
    }
// Handles are on the heap, so that LeakSanitizer finds those that are never destroyed.
#define CREATES(function, parameters, out)                                                                             \
    CUresult function parameters {                                                                                     \
        ENTER();                                                                                                       \
        *(out) = malloc(1);                                                                                            \
        return CUDA_SUCCESS;                                                                                           \
    }
#define DESTROYS(function, Type)                                                                                       \
    CUresult function(Type handle) {                                                                                   \
        free((void *)handle);                                                                                          \
        return stub_enter(__func__);                                                                                   \
    }
