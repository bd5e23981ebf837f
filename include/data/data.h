// `init`, `expect` and `save`, on host memory only. Large buffers are shared among the machine's cores.
#pragma once

#include "expr/formula.h"
#include "model/buffer.h"

// Sizes a file and, if its name ends in .npy, reads its header. `file->path` is `path` itself.
// NumPy has no bf16: two-byte void elements, as ml_dtypes writes them, are read and written for it.
bool data_probe(const char *path, Place place, DataFile *file, Diagnostics *diags);

// Reports a value of a formula or a list that faults or that `dtype` cannot hold, and random data with wrong limits. It
// needs no buffer and takes bounded time, so it may miss a value, and it passes over formulas that read arrays or have
// reductions. data_fill and data_check report those.
bool data_verify(const Contents *contents, DType dtype, uint64_t count, Diagnostics *diags);
// Estimates how many operations the expectation's reductions (sum, min and max over a range) take for each of its
// `count` elements, and returns at least 1. Returns 0 after a report if the check would take too long. `arrays` may be
// NULL.
double data_weigh(const Expectation *expectation, uint64_t count, const Arrays *arrays, Diagnostics *diags);

// Takes the page faults of fresh memory on all cores, and spoils its contents. Left to one copy from the GPU, they take
// ten times as long as the copy itself.
void data_map_pages(uint8_t *bytes, uint64_t size);

// True if the buffer's `init` is a formula or a list that gives all elements one value, which is then in `element`.
bool data_constant(const Buffer *buffer, uint8_t element[static 8]);
// Writes the buffer's `init` to `bytes`, which has room for all of it.
bool data_fill(const Buffer *buffer, uint8_t *bytes, Diagnostics *diags);

// `buffer` is the one that the view is of, and `arrays` has its bytes and those of all that the formulas read.
// A mismatch is reported as DIAG_EXPECT, with `when` ("" or " after the last sample") in the message.
CheckResult data_check(const Expectation *expectation, const Buffer *buffer, const Arrays *arrays, const char *when,
                       Diagnostics *diags);

// For these two, `bytes` is the whole buffer.
ShownView data_show(const Save *peek, const Buffer *buffer, const uint8_t *bytes, Arena *arena);
bool data_save(const Save *save, const Buffer *buffer, const uint8_t *bytes, Diagnostics *diags);
