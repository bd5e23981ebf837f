// What the files of data/ share. A Source gives the elements that a Contents stands for, a block at a time and to any
// thread.
#pragma once

#include "expr/block.h"
#include "model/buffer.h"

#include <stddef.h>
#include <stdint.h>

// Exact for any two kinds of number.
static inline bool number_is_less(Number left, Number right) {
    Number truth;
    expr_apply(OP_LESS, left, right, &truth);
    return number_is_true(truth);
}

// Random data in which each element is a function of the seed, the buffer's name and its index.
typedef struct {
    bool is_normal;
    DType dtype;
    uint64_t key;
    Number low;      // or the mean
    Number high;     // or the standard deviation
    double smallest; // a real is clamped between this and the next before it is rounded to the dtype
    double largest;
} Generator;

// Reports parameters that make no sense, or that the dtype cannot serve.
bool generator_start(Generator *generator, const Contents *contents, const char *name, DType dtype, Diagnostics *diags);
// Up to BLOCK_LANES elements, from an even `first`.
void generator_read(const Generator *generator, uint64_t first, size_t count, uint8_t *elements);

typedef struct {
    const Contents *contents;
    DType dtype;
    const Arrays *arrays;
    bool may_overflow; // a real that is too large becomes infinite, as a kernel's result would

    Generator generator;
    GMappedFile *mapping;
    const uint8_t *elements; // in the file
    Box order;               // where each element lies among those
    bool is_constant;        // every block is `repeated`
    uint8_t repeated[BLOCK_LANES * sizeof(uint64_t)];
} Source;

// A value that could not be had: it faulted, or else the dtype cannot hold it.
typedef struct {
    const Expr *formula; // NULL if nothing has failed
    uint64_t index;
    ExprFault fault;
    Number value;
} Failure;

// The caller sets the first four fields and zeroes the rest. `name` seeds random data.
bool source_open(Source *source, const char *name, uint64_t count, Diagnostics *diags);
void source_close(Source *source);
// Up to BLOCK_LANES elements. Random ones start at an even index.
bool source_read(const Source *source, Evaluator *evaluator, uint64_t first, size_t count, uint8_t *elements,
                 Failure *failure);

// As evaluator_run, and finds the first index that faults.
bool formula_read(const Expr *formula, const Arrays *arrays, Evaluator *evaluator, uint64_t first, size_t count,
                  Block *block, Failure *failure);
// One element of a formula or a list.
bool element_read(const Source *source, uint64_t index, uint8_t *element, Failure *failure);
// `contents` is what the formula belongs to.
void failure_report(const Failure *failure, const Contents *contents, DType dtype, Diagnostics *diags);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Source, source_close)

// Copies `count` elements of `size` bytes, from the box's `first` on. The box may have any strides.
void gather(const Box *box, const uint8_t *bytes, size_t size, uint64_t first, uint64_t count, uint8_t *out);

// The shape of a view that is saved or shown. If its bytes are read as another dtype, its last extent changes.
Shape saved_shape(const Save *save, const Buffer *buffer);

// Reports a failure as DIAG_FILE, and returns NULL.
GMappedFile *file_map(const char *path, Place place, Diagnostics *diags);

enum { MOST_PARTS = 64 };

typedef struct {
    uint32_t number; // parts are numbered in the order of their elements
    uint64_t first;
    uint64_t end;
} Part;

typedef void PartWork(Part part, void *context);

// Splits `count` elements into parts, one for each core at most, and returns the number of parts once all are done. A
// small count is one part, on the caller's thread. `weight` is the work for one element, where a plain one is 1. With
// that weight, parts start at multiples of BLOCK_LANES.
uint32_t parallel_run(uint64_t count, double weight, PartWork *work, void *context);
