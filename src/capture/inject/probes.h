// Kernels that the library runs in the program, to learn what would take long to copy, or that the driver does not
// tell.
#pragma once

#include "blob.h"

typedef struct {
    CUmodule module; // NULL until it is first needed. Loading it and freeing it wait for the whole GPU
    CUdeviceptr results;
} Probes;

// What a chunk's checksum is if it could not be taken, and if the chunk is all zero.
enum { CHECKSUM_UNKNOWN, CHECKSUM_OF_ZEROS };

// One for each chunk of a range of device memory. That of a last chunk which is not whole stays as it is.
void probes_take_checksums(Probes *probes, uint64_t address, uint64_t size, CUstream stream, uint64_t *checksums);

enum { MOST_SMS = 1024 };

typedef struct {
    uint8_t has[MOST_SMS];
} SmSet;

// The multiprocessors of a context; none if that cannot be found out.
SmSet probes_find_sms(Probes *probes, CUcontext context);
void probes_clear(Probes *probes);
