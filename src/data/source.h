// The elements that contents stand for, a block at a time and from any thread.
#pragma once

#include "random.h"

#include "expr/block.h"

typedef struct {
    const Contents *contents;
    DType dtype;
    const Arrays *arrays;
    bool may_overflow; // a real that is too large becomes infinite, as a kernel's result would

    Generator generator;
    GMappedFile *mapping;
    const uint8_t *elements; // in the file
    Box order;               // of those
    bool is_constant;
    uint8_t repeated[BLOCK_LANES * sizeof(uint64_t)];
} Source;

// A value that could not be had: it faulted, or else the dtype cannot hold it.
typedef struct {
    const Expr *formula; // NULL if there was none
    uint64_t index;
    ExprFault fault;
    Number value;
} Failure;

// The caller sets the first four fields and zeroes the rest. `name` seeds random data.
bool source_open(Source *source, const char *name, uint64_t count, Diagnostics *diags);
void source_close(Source *source);
// Up to BLOCK_LANES elements, from a multiple of that.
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
