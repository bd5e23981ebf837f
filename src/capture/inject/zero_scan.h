// Finds zeros on the GPU, where an allocator's arena of many gigabytes takes milliseconds to read.
#pragma once

#include "capture/record.h"

// A byte for each chunk of the region, 1 where it is known to be all zero. The caller frees it.
uint8_t *zero_scan(const RecordRegion *region, CUstream stream);
