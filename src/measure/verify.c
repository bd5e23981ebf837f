// Copies to the host what `expect`, `save`, --show and --save read after a run, and hands it to data/.
#include "runner_private.h"

#include "base/phase.h"
#include "data/data.h"

#include <string.h>

// With `each_launch` the graph memory is that of the last launch's plan, which may have more of it or less.
CUdeviceptr runner_address(const Runner *runner, uint32_t index) {
    const Build *build = runner_build(runner);
    const Buffer *buffer = plan_buffer(runner->stage->plan, index);
    if (buffer->memory != MEMORY_GRAPH || build->plan == runner->stage->plan)
        return build->addresses[index];
    for (uint32_t i = runner->buffers->count; i < build->plan->buffers->len; i++) {
        const Buffer *other = plan_buffer(build->plan, i);
        if (strcmp(other->name, buffer->name) == 0 && buffer_bytes(other) >= buffer_bytes(buffer))
            return build->addresses[i];
    }
    return 0;
}

// What the buffer holds after a run; only that range of bytes is filled.
static uint8_t *download(const Runner *runner, uint32_t buffer, uint64_t first, uint64_t end) {
    const Buffer *own = plan_buffer(runner->stage->plan, buffer);
    const CUdeviceptr address = runner_address(runner, buffer);
    if (!buffers_copy_array(runner->buffers, buffer, ARRAY_TO_MIRROR))
        return NULL;
    if (address)
        return buffer_download(runner->device, own, address, first, end);
    diag_error(runner->device->diags, DIAG_LIFETIME, own->place,
               "'%s' is to be read after the run, which does not leave it", own->name);
    return NULL;
}

static uint8_t *download_view(const Runner *runner, View view) {
    const uint32_t size = dtype_size(plan_buffer(runner->stage->plan, view.buffer)->dtype);
    return download(runner, view.buffer, view.first * size, view.end * size);
}

// Whole buffers, each fetched when a formula first reads it.
typedef struct {
    const Runner *runner;
    uint8_t **current;
    uint8_t **initial;
    bool has_failed;
} Copies;

static void fetch_array(const ExprLoad *load, void *context) {
    Copies *copies = context;
    uint8_t **copy = &(load->is_initial ? copies->initial : copies->current)[load->array];
    if (*copy || copies->has_failed)
        return;
    const Runner *runner = copies->runner;
    *copy = load->is_initial
                ? initial_state_download(runner->initial, load->array)
                : download(runner, load->array, 0, buffer_bytes(plan_buffer(runner->stage->plan, load->array)));
    copies->has_failed = !*copy;
}

static void fetch_operands(Copies *copies, const Expectation *expectation, const Buffer *buffer) {
    const Contents *equals = &expectation->equals;
    const Expr *const formulas[] = {expectation->min, expectation->max,
                                    equals->kind == CONTENTS_FORMULA ? equals->formula : NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(formulas); i++)
        if (formulas[i])
            formula_visit_loads(formulas[i], fetch_array, copies);
    for (uint64_t i = equals->kind == CONTENTS_LIST ? expectation_count(expectation, buffer) : 0; i-- > 0;)
        formula_visit_loads(equals->list[i], fetch_array, copies);
}

static void note_wrong_element(const Runner *runner, const Expectation *expectation, const Mismatch *mismatch) {
    const Diagnostics *diags = runner->device->diags;
    const Buffer *buffer = plan_buffer(runner->stage->plan, expectation->view.buffer);
    const DType dtype = expectation->has_dtype ? expectation->dtype : buffer->dtype;
    const Box box = view_box_as(buffer, expectation->view, dtype);
    symptoms_add(runner->device->symptoms,
                 (Symptom){SYMPTOM_WRONG, expectation->view.buffer, mismatch->index,
                           box_element(&box, mismatch->index) * dtype_size(dtype), dtype, mismatch->actual,
                           mismatch->expected, .diagnostic = diag_at(diags, diag_count(diags) - 1)});
}

static bool check_one(Copies *copies, const Expectation *expectation, const char *when, CheckResult *result) {
    const Runner *runner = copies->runner;
    const uint32_t index = expectation->view.buffer;
    const Buffer *buffer = plan_buffer(runner->stage->plan, index);
    fetch_operands(copies, expectation, buffer);
    uint8_t *whole = copies->current[index];
    g_autofree uint8_t *part = whole || copies->has_failed ? NULL : download_view(runner, expectation->view);
    if (copies->has_failed || !(whole || part))
        return false;
    copies->current[index] = whole ? whole : part;
    const Arrays arrays = {(const uint8_t *const *)copies->current, (const uint8_t *const *)copies->initial};
    const uint32_t count = diag_count(runner->device->diags);
    *result = data_check(expectation, buffer, &arrays, when, runner->device->diags);
    if (result->mismatches && diag_count(runner->device->diags) > count)
        note_wrong_element(runner, expectation, result->first);
    copies->current[index] = whole;
    return result->ok || result->mismatches;
}

bool runner_check(const Runner *runner, const char *when, GArray *checks) {
    PHASE("check");
    const Plan *plan = runner->stage->plan;
    Copies copies = {runner, g_new0(uint8_t *, plan->buffers->len + 1), g_new0(uint8_t *, plan->buffers->len + 1)};
    bool ok = true;
    for (uint32_t i = 0; i < plan->expectations->len && ok; i++) {
        if (i < checks->len && !g_array_index(checks, CheckResult, i).ok)
            continue;
        CheckResult result;
        ok = check_one(&copies, plan_expectation(plan, i), when, &result);
        if (ok) {
            g_array_set_size(checks, MAX(checks->len, i + 1));
            g_array_index(checks, CheckResult, i) = result;
        }
    }
    for (uint32_t i = 0; i < plan->buffers->len; i++) {
        g_free(copies.current[i]);
        g_free(copies.initial[i]);
    }
    g_free(copies.current);
    g_free(copies.initial);
    return ok;
}

static bool save_view(const Runner *runner, const Save *save, GPtrArray *paths) {
    g_autofree uint8_t *bytes = download_view(runner, save->view);
    const bool ok =
        bytes && data_save(save, plan_buffer(runner->stage->plan, save->view.buffer), bytes, runner->device->diags);
    if (ok)
        g_ptr_array_add(paths, (gpointer)save->path);
    return ok;
}

bool runner_save(const Runner *runner, GPtrArray *paths) {
    bool ok = true;
    for (uint32_t i = 0; i < runner->stage->plan->saves->len; i++)
        ok &= save_view(runner, plan_save(runner->stage->plan, i), paths);
    return ok;
}

static bool show_view(const Runner *runner, const Save *peek, Result *result) {
    g_autofree uint8_t *bytes = download_view(runner, peek->view);
    if (!bytes)
        return false;
    const ShownView shown = data_show(peek, plan_buffer(runner->stage->plan, peek->view.buffer), bytes, result->arena);
    g_array_append_val(result->shown, shown);
    return true;
}

static bool require_allocated(const Runner *runner, const Save *peek) {
    const Buffer *buffer = plan_buffer(runner->stage->plan, peek->view.buffer);
    const Build *build = runner_build(runner);
    const CUdeviceptr address = runner_address(runner, peek->view.buffer);
    g_autofree bool *is_unfreed =
        buffer->memory == MEMORY_GRAPH && !runner->stepped ? find_unfreed(runner->exec) : NULL;
    bool is_left = address && !is_unfreed;
    for (uint32_t i = 0; is_unfreed && i < build->plan->buffers->len; i++)
        is_left |= is_unfreed[i] && strcmp(plan_buffer(build->plan, i)->name, buffer->name) == 0;
    if (!is_left)
        diag_help(diag_error(runner->device->diags, DIAG_LIFETIME, peek->place,
                             "'%s' is not allocated when the run ends", buffer->name),
                  "add --stop-after with a node between its alloc and its free");
    return is_left;
}

bool runner_peek(const Runner *runner, Result *result) {
    const Plan *plan = runner->stage->plan;
    for (uint32_t i = 0; i < plan->peeks->len; i++) {
        const Save *peek = plan_peek(plan, i);
        if (!require_allocated(runner, peek) ||
            !(peek->path ? save_view(runner, peek, result->saved) : show_view(runner, peek, result)))
            return false;
    }
    return true;
}
