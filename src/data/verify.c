#include "data/data.h"

#include "interval.h"
#include "source.h"

// Operations on single values that one formula may take.
enum { BUDGET = 1 << 21 };

static bool verify_list(const Source *source, uint64_t count, Failure *failure) {
    uint8_t element[8];
    for (uint64_t i = 0; i < count; i++)
        if (!formula_summarize(source->contents->list[i]).reads_arrays && !element_read(source, i, element, failure))
            return false;
    return true;
}

// The first block that has no proof, which is where `init: i` leaves its dtype.
static uint64_t first_unproven(const Source *source, uint64_t blocks) {
    uint64_t proven = 0;
    for (uint64_t unproven = blocks; unproven - proven > 1;) {
        const uint64_t middle = proven + (unproven - proven) / 2;
        if (formula_surely_fits(source->contents->formula, 0, middle * BLOCK_LANES - 1, source->dtype))
            proven = middle;
        else
            unproven = middle;
    }
    return proven;
}

static bool verify_formula(const Source *source, uint64_t count, Failure *failure) {
    const FormulaSummary summary = formula_summarize(source->contents->formula);
    uint8_t elements[BLOCK_LANES * sizeof(uint64_t)];
    if (summary.reads_arrays || !count)
        return true;
    if (!summary.uses_index)
        return element_read(source, 0, elements, failure);
    if (formula_surely_fits(source->contents->formula, 0, count - 1, source->dtype))
        return true;

    // Half of the budget goes to the blocks that come next, and half to blocks spread from there to the last.
    const uint64_t blocks = (count - 1) / BLOCK_LANES + 1;
    const uint64_t half = MAX(BUDGET / 2 / BLOCK_LANES / summary.nodes, 1);
    const uint64_t start = first_unproven(source, blocks);
    const uint64_t stride = (blocks - start) / half + 1;
    g_autoptr(Evaluator) evaluator = evaluator_new(NULL);
    for (uint64_t block = start;; block = MIN(block + (block - start < half ? 1 : stride), blocks - 1)) {
        const uint64_t first = block * BLOCK_LANES;
        if (!source_read(source, evaluator, first, MIN(count - first, BLOCK_LANES), elements, failure))
            return false;
        if (block == blocks - 1)
            return true;
    }
}

bool data_verify(const Contents *contents, DType dtype, uint64_t count, Diagnostics *diags) {
    if (contents->kind == CONTENTS_NONE || contents->kind == CONTENTS_FILE)
        return true;
    Source source = {.contents = contents, .dtype = dtype};
    if (contents->kind == CONTENTS_UNIFORM || contents->kind == CONTENTS_NORMAL)
        return generator_start(&source.generator, contents, "", dtype, diags);
    Failure failure;
    if ((contents->kind == CONTENTS_LIST ? verify_list : verify_formula)(&source, count, &failure))
        return true;
    failure_report(&failure, contents, dtype, diags);
    return false;
}
