// The semaphore_signal and semaphore_wait nodes.
#include "common.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const Key KEYS[] = {{"values", "A value for each semaphore, by its name.", FORM_SCALAR | FORM_NAMED, true}, {0}};

static bool read_value(Reader *reader, const Pair *pair, SemaphoreValue *value) {
    Suggestion suggestion = {.wanted = pair->key.text};
    for (value->semaphore = 0; value->semaphore < reader->plan->semaphores->len; value->semaphore++) {
        Semaphore *semaphore = plan_semaphore(reader->plan, value->semaphore);
        suggestion_offer(&suggestion, semaphore->name);
        if (strcmp(semaphore->name, pair->key.text) != 0)
            continue;
        if (!read_unsigned(reader, &pair->value, semaphore->name, &value->value))
            return false;
        if (semaphore->fd < 0)
            semaphore->largest = MAX(semaphore->largest, value->value);
        return true;
    }
    Diagnostic *error =
        diag_error(reader->diags, DIAG_UNKNOWN_NAME, pair->key.place, "there is no semaphore '%s'", pair->key.text);
    diag_suggest(diag_help(error, "declare it under 'semaphores'"), &suggestion);
    return false;
}

DEFINE_ORDER(compare_values, SemaphoreValue, item->semaphore)

static bool resolve(Reader *reader, Node *node, const Value *const *found) {
    if (!found[0])
        return false;
    SemaphoreValue *values = ARENA_NEW(reader->plan->arena, SemaphoreValue, found[0]->count);
    uint32_t count = 0;
    bool ok = true;
    for (uint32_t i = 0; i < found[0]->count; i++)
        if (found[0]->pairs[i].value.kind != VALUE_NULL)
            ok &= read_value(reader, &found[0]->pairs[i], &values[count++]);
    if (!count)
        diag_error(reader->diags, DIAG_BAD_VALUE, found[0]->place,
                   "'values' needs at least one semaphore with a value");
    qsort(values, count, sizeof *values, compare_values);
    node->semaphores = arena_copy(reader->plan->arena, &(SemaphoreNode){values, count}, sizeof(SemaphoreNode));
    return ok && count;
}

static CUexternalSemaphore *lower_handles(const Lowering *lowering, const SemaphoreNode *semaphores) {
    CUexternalSemaphore *handles = ARENA_NEW(lowering->scratch, CUexternalSemaphore, semaphores->count);
    for (uint32_t i = 0; i < semaphores->count; i++)
        handles[i] = lowering->semaphores[semaphores->values[i].semaphore];
    return handles;
}

static uint64_t lower_value(const Lowering *lowering, SemaphoreValue value) {
    return lowering->semaphore_bases[value.semaphore] + value.value;
}

static void lower_signal(const Lowering *lowering, const Node *node, CUgraphNodeParams *params) {
    const uint32_t count = node->semaphores->count;
    CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS *each =
        ARENA_NEW(lowering->scratch, CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS, count);
    for (uint32_t i = 0; i < count; i++)
        each[i].params.fence.value = lower_value(lowering, node->semaphores->values[i]);
    params->extSemSignal = (CUDA_EXT_SEM_SIGNAL_NODE_PARAMS_v2){lower_handles(lowering, node->semaphores), each, count};
}

static void lower_wait(const Lowering *lowering, const Node *node, CUgraphNodeParams *params) {
    const uint32_t count = node->semaphores->count;
    CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS *each =
        ARENA_NEW(lowering->scratch, CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS, count);
    for (uint32_t i = 0; i < count; i++)
        each[i].params.fence.value = lower_value(lowering, node->semaphores->values[i]);
    params->extSemWait = (CUDA_EXT_SEM_WAIT_NODE_PARAMS_v2){lower_handles(lowering, node->semaphores), each, count};
}

static bool diff(const UpdateContext *update, const Node *old_node, const Node *new_node, Refusal *refusal) {
    const SemaphoreNode *old = old_node->semaphores;
    const SemaphoreNode *new = new_node->semaphores;
    if (old->count != new->count) {
        refuse(refusal, UPDATE_PARAMETERS_CHANGED, "values", "give each semaphore a node of its own from the start",
               "changed its count of semaphores from %u to %u; only the semaphores and their values may change",
               old->count, new->count);
        return true;
    }
    for (uint32_t i = 0; i < new->count; i++)
        if (old->values[i].value != new->values[i].value ||
            strcmp(plan_semaphore(update->old_plan, old->values[i].semaphore)->name,
                   plan_semaphore(update->new_plan, new->values[i].semaphore)->name) != 0)
            return true;
    return false;
}

static void write_keys(const NodeWriter *out, const Node *node) {
    writer_text(out->writer, "values");
    writer_begin_map(out->writer, LAYOUT_FLOW);
    for (uint32_t i = 0; i < node->semaphores->count; i++) {
        const SemaphoreValue value = node->semaphores->values[i];
        writer_pair(out->writer, plan_semaphore(out->plan, value.semaphore)->name, "%" PRIu64, value.value);
    }
    writer_end_map(out->writer);
}

static void describe(const Plan *plan, const Node *node, bool is_brief, GString *out) {
    const SemaphoreNode *semaphores = node->semaphores;
    for (uint32_t i = 0; i < semaphores->count; i++) {
        g_string_append_printf(out, "%s %s", i ? "," : "", plan_semaphore(plan, semaphores->values[i].semaphore)->name);
        if (!is_brief)
            g_string_append_printf(out, " %" PRIu64, semaphores->values[i].value);
    }
}

const NodeKind SEMAPHORE_SIGNAL_KIND = {
    .help = "Signals external semaphores.",
    .keys = NODE_KEY_TABLE(KEYS),
    .traits = TRAIT_ADDS_ORDER | TRAIT_KEEPS_PLACE,
    .needs = {DEVICE_ATTRIBUTE(TIMELINE_SEMAPHORE_INTEROP_SUPPORTED)},
    .resolve = resolve,
    .lower = lower_signal,
    .diff = diff,
    .write = write_keys,
    .describe = describe,
    .look = {"trapezium", "", "#f5cde2", true},
};

const NodeKind SEMAPHORE_WAIT_KIND = {
    .help = "Waits for external semaphores.",
    .keys = NODE_KEY_TABLE(KEYS),
    .traits = TRAIT_ADDS_ORDER | TRAIT_KEEPS_PLACE,
    .needs = {DEVICE_ATTRIBUTE(TIMELINE_SEMAPHORE_INTEROP_SUPPORTED)},
    .resolve = resolve,
    .lower = lower_wait,
    .diff = diff,
    .write = write_keys,
    .describe = describe,
    .look = {"invtrapezium", "", "#f5cde2", true},
};
