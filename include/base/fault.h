// Tells a fault on the GPU from other errors. The capture library includes this file too.
#pragma once

#include <cuda.h>
#include <stdbool.h>

// The errors that a kernel's fault gives, after which every call fails.
static inline bool error_is_fault(CUresult result) {
    return result == CUDA_ERROR_ILLEGAL_ADDRESS || result == CUDA_ERROR_LAUNCH_TIMEOUT || result == CUDA_ERROR_ASSERT ||
           (result >= CUDA_ERROR_HARDWARE_STACK_ERROR && result <= CUDA_ERROR_LAUNCH_FAILED);
}
