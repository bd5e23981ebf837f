// `init`, `expect` and `save`, on host memory only. Large buffers are shared among the machine's cores.
#pragma once

#include "expr/formula.h"
#include "model/buffer.h"

// Sizes a file and, if its name ends in .npy, reads its header. `file->path` is `path` itself.
// NumPy has no bf16: two-byte void elements, as ml_dtypes writes them, are read and written for it.
bool data_probe(const char *path, Place place, DataFile *file, Diagnostics *diags);

// Finds, in bounded time and without the memory, values of a formula or a list that fault or that `dtype` cannot hold.
// Formulas that read arrays are passed over. What it had no time for, data_fill and data_check report.
bool data_verify(const Contents *contents, DType dtype, uint64_t count, Diagnostics *diags);
// The operations for each of `count` elements that the expectation's sum, min and max take, and at least 1. It is 0,
// after a report, if there is no hope of making them all. `arrays` may be NULL.
double data_weigh(const Expectation *expectation, uint64_t count, const Arrays *arrays, Diagnostics *diags);

// Takes the page faults of fresh memory on all cores, and spoils its contents. Left to one copy from the GPU, they take
// ten times as long as the copy itself.
void data_map_pages(uint8_t *bytes, uint64_t size);

// True if every element is the same, which is then stored in `element`.
bool data_constant(const Buffer *buffer, uint8_t element[static 8]);
// Writes the whole buffer.
bool data_fill(const Buffer *buffer, uint8_t *bytes, Diagnostics *diags);

// `buffer` is the one that the view is of, and `arrays` has its bytes and those of all that the formulas read.
// A mismatch is reported as DIAG_EXPECT, with `when` ("" or " after the last sample") in the message.
CheckResult data_check(const Expectation *expectation, const Buffer *buffer, const Arrays *arrays, const char *when,
                       Diagnostics *diags);

// For these two, `bytes` is the whole buffer.
ShownView data_show(const Save *peek, const Buffer *buffer, const uint8_t *bytes, Arena *arena);
bool data_save(const Save *save, const Buffer *buffer, const uint8_t *bytes, Diagnostics *diags);
