// The build of one module from CUDA source: compiling it, caching it, and taking its result into the module.
#pragma once

#include "program.h"

struct CudaJob {
    Module *module;
    char *arch;
    uint32_t gpu;
    ProgramRequest request;
    bool uses_nvcc;
    bool needs_nvcc; // only nvcc could compile it, and nvcc is missing or must not get its options
    Scan *scan;
    GChecksum *key; // of the code
    GArray *questions;
    ProgramResult result;
};

// Decides from the scan whether to ask the question. Returns whether the compiler must be asked more than it has been.
bool cuda_job_weigh_question(const CudaJob *job, NameQuery *question, bool has_unread_headers);

// Reads the source and its headers, which may be NULL, and works out from them the questions and the key of the code.
// Returns whether the compiler must be asked more than it has been.
bool cuda_job_read_sources(CudaJob *job, const Includes *includes, const GPtrArray *toolkit_paths);
// NVRTC's library and include folders, which the code depends on. None for nvcc, which nvcc_add_to_key covers.
const GPtrArray *cuda_job_toolkit_paths(const CudaJob *job);
// Takes the result from the cache. Even after a miss the questions have been weighed, with the headers of the last
// compile if there was one.
bool cuda_job_load(CudaJob *job);
// Keeps the result of a compile that began at `start`, unless the key may not cover all that it depends on.
void cuda_job_store(const CudaJob *job, struct timespec start);

static inline const char *or_empty(const char *text) {
    return text ? text : "";
}
