// Produces the elements of a formula, a list, a file or a distribution, a block at a time, and fills buffers with them.
#include "source.h"

#include "data/data.h"

#include <glib.h>
#include <inttypes.h>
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

// A box whose k-th element is where the file has the k-th element in row-major order.
static Box file_order(const DataFile *file, uint64_t count) {
    if (!file->is_fortran_order)
        return (Box){.rank = 1, .extent = {count}, .stride = {1}};
    Box order = {.rank = file->shape.rank};
    for (uint32_t d = 0; d < order.rank; d++) {
        order.extent[d] = file->shape.extent[d];
        order.stride[d] = d ? order.stride[d - 1] * order.extent[d - 1] : 1U + file->is_complex;
    }
    // The parts of a complex number lie side by side in either order.
    if (file->is_complex)
        order.stride[order.rank - 1] = 1;
    return order;
}

static bool open_file(Source *source, uint64_t count, Diagnostics *diags) {
    const DataFile *file = source->contents->file;
    source->mapping = file_map(file->path, source->contents->place, diags);
    if (!source->mapping)
        return false;
    if (g_mapped_file_get_length(source->mapping) != file->offset + file->bytes) {
        diag_error(diags, DIAG_FILE, source->contents->place, "%s has changed in size since it was first read",
                   file->path);
        return false;
    }
    if (count)
        source->elements = (const uint8_t *)g_mapped_file_get_contents(source->mapping) + file->offset;
    source->order = file_order(file, count);
    return true;
}

static void open_constant(Source *source, uint64_t count) {
    const size_t size = dtype_size(source->dtype);
    Failure failure;
    const FormulaSummary summary = formula_summarize(source->contents->formula);
    source->is_constant = count > BLOCK_LANES && !summary.free_levels && !summary.has_reductions &&
                          element_read(source, 0, source->repeated, &failure);
    for (size_t filled = size; source->is_constant && filled < BLOCK_LANES * size; filled *= 2)
        memcpy(source->repeated + filled, source->repeated, filled);
}

bool source_open(Source *source, const char *name, uint64_t count, Diagnostics *diags) {
    switch (source->contents->kind) {
    case CONTENTS_NONE:
        source->is_constant = true;
        return true;
    case CONTENTS_FORMULA:
        open_constant(source, count);
        return true;
    case CONTENTS_LIST:
        return true;
    case CONTENTS_FILE:
        return open_file(source, count, diags);
    default:
        return generator_start(&source->generator, source->contents, name, source->dtype, diags);
    }
}

void source_close(Source *source) {
    g_clear_pointer(&source->mapping, g_mapped_file_unref);
}

static bool evaluate_one(const Expr *formula, const Arrays *arrays, uint64_t index, Number *value, Failure *failure) {
    const ExprFault fault = formula_evaluate(formula, index, arrays, value);
    if (fault)
        *failure = (Failure){formula, index, fault};
    return !fault;
}

bool formula_read(const Expr *formula, const Arrays *arrays, Evaluator *evaluator, uint64_t first, size_t count,
                  Block *block, Failure *failure) {
    if (evaluator_run(evaluator, formula, first, count, block))
        return true;
    Number value;
    for (size_t k = 0; k < count; k++)
        if (!evaluate_one(formula, arrays, first + k, &value, failure))
            return false;
    g_assert_not_reached();
}

static bool lets_overflow(const Source *source) {
    return source->may_overflow && dtype_is_real(source->dtype);
}

bool element_read(const Source *source, uint64_t index, uint8_t *element, Failure *failure) {
    const Contents *contents = source->contents;
    const Expr *formula = contents->kind == CONTENTS_LIST ? contents->list[index] : contents->formula;
    Number value;
    if (!evaluate_one(formula, source->arrays, index, &value, failure))
        return false;
    if (dtype_store(source->dtype, value, element) || lets_overflow(source))
        return true;
    *failure = (Failure){formula, index, FAULT_NONE, value};
    return false;
}

static void read_file(const Source *source, uint64_t first, size_t count, uint8_t *elements) {
    const size_t size = dtype_size(source->dtype);
    gather(&source->order, source->elements, size, first, count, elements);
    if (!source->contents->file->is_big_endian)
        return;
    for (uint8_t *element = elements; element < elements + count * size; element += size) {
        for (size_t b = 0; b < size / 2; b++) {
            const uint8_t byte = element[b];
            element[b] = element[size - 1 - b];
            element[size - 1 - b] = byte;
        }
    }
}

// False if a value faults or does not fit, which element_read can then explain.
static bool read_with_evaluator(const Source *source, Evaluator *evaluator, const Expr *formula, uint64_t first,
                                size_t count, uint8_t *elements) {
    Block block;
    return evaluator_run(evaluator, formula, first, count, &block) &&
           (block_store(&block, source->dtype, elements) || lets_overflow(source));
}

static bool read_formulas(const Source *source, Evaluator *evaluator, uint64_t first, size_t count, uint8_t *elements,
                          Failure *failure) {
    const Contents *contents = source->contents;
    const bool is_list = contents->kind == CONTENTS_LIST;
    if (!is_list && read_with_evaluator(source, evaluator, contents->formula, first, count, elements))
        return true;
    for (uint64_t i = first; i < first + count; i++, elements += dtype_size(source->dtype)) {
        // The evaluator is faster even for one value, if that is a reduction.
        if (is_list && formula_summarize(contents->list[i]).has_reductions &&
            read_with_evaluator(source, evaluator, contents->list[i], i, 1, elements))
            continue;
        if (!element_read(source, i, elements, failure))
            return false;
    }
    return true;
}

bool source_read(const Source *source, Evaluator *evaluator, uint64_t first, size_t count, uint8_t *elements,
                 Failure *failure) {
    const ContentsKind kind = source->contents->kind;
    if (source->is_constant)
        memcpy(elements, source->repeated, count * dtype_size(source->dtype));
    else if (kind == CONTENTS_FORMULA || kind == CONTENTS_LIST)
        return read_formulas(source, evaluator, first, count, elements, failure);
    else if (kind == CONTENTS_FILE)
        read_file(source, first, count, elements);
    else
        generator_read(&source->generator, first, count, elements);
    return true;
}

void failure_report(const Failure *failure, const Contents *contents, DType dtype, Diagnostics *diags) {
    const FormulaSummary summary = formula_summarize(failure->formula);
    // What a formula read may be what is wrong, and then the run is at fault and not the file.
    const DiagCode code = failure->fault == FAULT_OUT_OF_BOUNDS ? DIAG_BOUNDS
                          : summary.reads_arrays                ? DIAG_EXPECT
                                                                : DIAG_BAD_VALUE;
    Diagnostic *error = failure->fault ? diag_error(diags, code, contents->place, "%s", expr_fault_text(failure->fault))
                                       : dtype_report_misfit(dtype, failure->value, code, contents->place, diags);
    if (error && (summary.free_levels || contents->kind == CONTENTS_LIST))
        diag_reword(error, "at i = %" PRIu64 ": %s", failure->index, error->message);
    if (summary.free_levels && !failure->fault && !dtype_is_signed(dtype) && failure->value.kind != NUMBER_REAL)
        diag_help(error, "to wrap around as C does, write (...) & 0x%" PRIx64, dtype_highest(dtype).large);
}

bool data_constant(const Buffer *buffer, uint8_t element[static 8]) {
    const Contents *init = &buffer->init;
    const bool is_list = init->kind == CONTENTS_LIST;
    if (!is_list && (init->kind != CONTENTS_FORMULA || formula_uses_index(init->formula)))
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

typedef struct {
    const Source *source;
    uint8_t *bytes;
    Failure failures[MOST_PARTS];
} Fill;

static void fill_part(Part part, void *context) {
    Fill *fill = context;
    const size_t size = dtype_size(fill->source->dtype);
    g_autoptr(Evaluator) evaluator = evaluator_new(NULL);
    for (uint64_t first = part.first; first < part.end; first += BLOCK_LANES)
        if (!source_read(fill->source, evaluator, first, MIN(part.end - first, BLOCK_LANES), fill->bytes + first * size,
                         &fill->failures[part.number]))
            return;
}

static void fill_ranges(const Source *source, uint8_t *bytes, uint64_t size) {
    const DataFile *file = source->contents->file;
    const uint8_t *next = source->elements;
    memset(bytes, 0, size);
    for (const FileRange *range = file->ranges; next && range < file->ranges + file->range_count; range++) {
        memcpy(bytes + range->first, next, range->end - range->first);
        next += range->end - range->first;
    }
}

bool data_fill(const Buffer *buffer, uint8_t *bytes, Diagnostics *diags) {
    const uint64_t count = shape_count(&buffer->shape);
    g_auto(Source) source = {.contents = &buffer->init, .dtype = buffer->dtype};
    if (!source_open(&source, buffer->name, count, diags))
        return false;
    if (buffer->init.kind == CONTENTS_FILE && buffer->init.file->ranges) {
        fill_ranges(&source, bytes, buffer_bytes(buffer));
        return true;
    }
    Fill fill = {.source = &source};
    fill.bytes = bytes;
    const uint32_t parts = parallel_run(count, 1, fill_part, &fill);
    for (uint32_t p = 0; p < parts; p++) {
        if (fill.failures[p].formula) {
            failure_report(&fill.failures[p], &buffer->init, buffer->dtype, diags);
            return false;
        }
    }
    return true;
}
