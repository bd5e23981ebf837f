#include "gather.h"

#include <glib.h>
#include <string.h>

void gather(const Box *box, const uint8_t *bytes, size_t size, uint64_t first, uint64_t count, uint8_t *out) {
    uint32_t inner = box->rank - 1;
    while (inner && box->extent[inner] == 1)
        inner--;
    const uint64_t extent = box->extent[inner];
    const uint64_t stride = box->stride[inner];
    while (count) {
        const uint64_t run = MIN(count, extent - first % extent);
        const uint8_t *from = bytes + box_element(box, first) * size;
        if (stride == 1)
            memcpy(out, from, run * size);
        else
            for (uint64_t k = 0; k < run; k++)
                memcpy(out + k * size, from + k * stride * size, size);
        out += run * size;
        first += run;
        count -= run;
    }
}
