// For --show: takes the first values of a view, and the statistics of all its values.
#include "data/data.h"

#include "source.h"

#include <math.h>

ShownView data_show(const Save *peek, const Buffer *buffer, const uint8_t *bytes, Arena *arena) {
    const Box box = view_box_as(buffer, peek->view, peek->dtype);
    const uint64_t count = box_count(&box);
    const size_t size = dtype_size(peek->dtype);
    Number *values = ARENA_NEW(arena, Number, MIN(count, MOST_SHOWN_VALUES));
    ShownView shown = {.view = peek->text,
                       .dtype = peek->dtype,
                       .shape = saved_shape(peek, buffer),
                       .values = values,
                       .min = number_real(NAN),
                       .max = number_real(NAN)};
    uint8_t block[BLOCK_LANES * sizeof(uint64_t)];
    uint64_t finite = 0;
    long double sum = 0;
    for (uint64_t i = 0; i < count; i++) {
        if (i % BLOCK_LANES == 0)
            gather(&box, bytes, size, i, MIN(count - i, BLOCK_LANES), block);
        const Number value = dtype_load(peek->dtype, block + i % BLOCK_LANES * size);
        const double real = number_to_real(value);
        if (i < MOST_SHOWN_VALUES)
            values[i] = value;
        shown.nans += isnan(real) != 0;
        shown.infinities += isinf(real) != 0;
        shown.zeros += real == 0;
        if (!isfinite(real))
            continue;
        if (!finite || (real <= number_to_real(shown.min) && number_is_less(value, shown.min)))
            shown.min = value;
        if (!finite || (real >= number_to_real(shown.max) && number_is_less(shown.max, value)))
            shown.max = value;
        sum += real;
        finite++;
    }
    shown.mean = finite ? (double)(sum / finite) : NAN;
    return shown;
}
