#include "data/data.h"

#include "parallel.h"
#include "source.h"

#include <string.h>

typedef struct {
    const Source *source;
    uint8_t *bytes;
    Failure failures[MOST_PARTS];
} Fill;

bool data_constant(const Buffer *buffer, uint8_t element[static 8]) {
    const Contents *init = &buffer->init;
    const bool is_list = init->kind == CONTENTS_LIST;
    if (!is_list && (init->kind != CONTENTS_FORMULA || formula_summarize(init->formula).uses_index))
        return false;
    const Source source = {.contents = init, .dtype = buffer->dtype};
    const uint64_t count = is_list ? shape_count(&buffer->shape) : 1;
    memset(element, 0, 8);
    for (uint64_t i = 0; i < count; i++) {
        uint8_t next[8] = {0};
        Failure failure;
        if (!element_read(&source, i, i ? next : element, &failure) || (i && memcmp(next, element, sizeof next) != 0))
            return false;
    }
    return true;
}

static void fill_part(Part part, void *context) {
    Fill *fill = context;
    const size_t size = dtype_size(fill->source->dtype);
    g_autoptr(Evaluator) evaluator = evaluator_new(NULL);
    for (uint64_t first = part.first; first < part.end; first += BLOCK_LANES)
        if (!source_read(fill->source, evaluator, first, MIN(part.end - first, BLOCK_LANES), fill->bytes + first * size,
                         &fill->failures[part.number]))
            return;
}

bool data_fill(const Buffer *buffer, uint8_t *bytes, Diagnostics *diags) {
    const uint64_t count = shape_count(&buffer->shape);
    g_auto(Source) source = {.contents = &buffer->init, .dtype = buffer->dtype};
    if (!source_open(&source, buffer->name, count, diags))
        return false;
    Fill fill = {.source = &source};
    fill.bytes = bytes;
    const uint32_t parts = parallel_run(count, fill_part, &fill);
    for (uint32_t p = 0; p < parts; p++) {
        if (fill.failures[p].formula) {
            failure_report(&fill.failures[p], &buffer->init, buffer->dtype, diags);
            return false;
        }
    }
    return true;
}
