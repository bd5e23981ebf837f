#include "data/data.h"

#include "parallel.h"

#include <sys/mman.h>
#include <unistd.h>

enum { FEWEST_BYTES = 16 << 20 };

static void touch_part(Part part, void *context) {
    uint8_t *bytes = context;
    const uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);
    for (uint64_t at = part.first; at < part.end; at += page)
        bytes[at] = 0;
}

void data_map_pages(uint8_t *bytes, uint64_t size) {
    if (size < FEWEST_BYTES)
        return;
    const uint64_t to_page = -(uintptr_t)bytes % (uint64_t)sysconf(_SC_PAGESIZE);
    madvise(bytes + to_page, size - to_page, MADV_HUGEPAGE);
    parallel_run(size, touch_part, bytes);
}
