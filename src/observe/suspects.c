// No patch sees tensor copies, textures, surfaces or constant memory. The node's arguments say where those may go, and
// experiments say which bytes there it writes. All that is only a hypothesis, which the proof tests like any other.
#include "observer.h"

#include <string.h>

// A tensor with more rows than this counts as all bytes from its first to its last.
enum { MOST_ROWS = 1 << 18 };

static ByteSet *tensor_bytes(const Tracker *tracker, uint32_t buffer, uint64_t offset, Tensor tensor) {
    const uint64_t element = dtype_size(tensor.dtype);
    uint64_t row = 1;
    uint64_t rows = 1;
    const uint64_t reach = tensor_reach(&tensor);
    while (tensor.rank && (tensor.stride[tensor.rank - 1] == row || tensor.extent[tensor.rank - 1] == 1))
        row *= tensor.extent[--tensor.rank];
    for (uint32_t d = 0; d < tensor.rank; d++)
        rows = MIN(rows * (tensor.stride[d] ? tensor.extent[d] : 1), MOST_ROWS + 1ULL);
    ByteSet *set = byte_set_new();
    for (uint64_t k = 0; k < (rows > MOST_ROWS ? 1 : rows); k++) {
        uint64_t first = offset;
        for (uint64_t d = tensor.rank, rest = k; d-- > 0; rest /= tensor.stride[d] ? tensor.extent[d] : 1)
            first += rest % tensor.extent[d] * tensor.stride[d] * element;
        const uint64_t end =
            MIN(first + (rows > MOST_ROWS ? reach : row * element), tracked_buffer(tracker, buffer)->size);
        g_array_append_vals(set, &(ByteRange){buffer, (int64_t)first, (int64_t)end}, first < end);
    }
    return byte_set_tidy(set);
}

// The start of a CUtensorMap, which no document describes, as it is on sm_90.
typedef struct {
    uint64_t address;
    uint32_t kind;       // the rank less 1 from bit 4, and the element's type from bit 7
    uint32_t strides[4]; // in units of 16 bytes
    uint32_t stride_ends;
    uint32_t last[MOST_TENSOR_RANK]; // the extents less 1
    uint32_t box[3];
} RawTensorMap;

static ByteSet *guess_tensor_map(const Tracker *tracker, const RawTensorMap *map) {
    static const DType SIZED[] = {DTYPE_U8,  DTYPE_U16, DTYPE_U32, DTYPE_U32, DTYPE_U64, DTYPE_U64, DTYPE_U16,
                                  DTYPE_U32, DTYPE_U32, DTYPE_U64, DTYPE_U16, DTYPE_U32, DTYPE_U32};
    const uint32_t type = map->kind >> 7 & 0xf;
    const uint32_t rank = (map->kind >> 4 & 7) + 1;
    if (map->address % 16 || type >= G_N_ELEMENTS(SIZED) || rank > MOST_TENSOR_RANK || map->kind >> 24 ||
        map->stride_ends || !(map->box[0] | map->box[1]) || (rank == 1 && !map->last[0]))
        return NULL;
    Tensor tensor = {.dtype = SIZED[type], .rank = rank};
    for (uint32_t d = 0; d < MOST_TENSOR_RANK; d++) {
        if (d >= rank && map->last[d])
            return NULL;
        if (d < rank) {
            tensor.extent[rank - 1 - d] = map->last[d] + 1ULL;
            tensor.stride[rank - 1 - d] = d ? map->strides[d - 1] * 16ULL / dtype_size(tensor.dtype) : 1;
        }
    }
    uint64_t offset = 0;
    const uint32_t buffer = tracker_find(tracker, map->address, &offset);
    return buffer == NONE ? NULL : tensor_bytes(tracker, buffer, offset, tensor);
}

typedef struct {
    const Tracker *tracker;
    const Plan *plan;
    uint32_t plan_index;
    Suspects *suspects;
} SuspectSearch;

static void add_descriptors(const SuspectSearch *search, const Arguments *arguments, bool is_call) {
    for (const Argument *argument = arguments->items; argument < arguments->items + arguments->count; argument++) {
        if (argument->kind == ARGUMENT_STRUCT)
            add_descriptors(search, &argument->fields, is_call);
        const bool is_given_to_call = is_call && argument->kind == ARGUMENT_VIEW;
        if (!has_descriptor(argument) && !is_given_to_call)
            continue;
        const View view = is_given_to_call ? argument->view : argument->descriptor->tensor.view;
        g_autoptr(ByteSet) set = byte_set_new();
        if (is_given_to_call || !argument->descriptor->tensor.has_own_shape) {
            tracker_add_view(search->tracker, search->plan, search->plan_index, view, set);
        } else {
            g_autoptr(ByteSet) rows = tensor_bytes(
                search->tracker, search->tracker->ids[search->plan_index][view.buffer],
                view.first * dtype_size(plan_buffer(search->plan, view.buffer)->dtype), argument->descriptor->tensor);
            byte_set_join(set, rows);
        }
        if (argument->mode == ACCESS_READ)
            byte_set_join(search->suspects->read, set);
        else
            g_ptr_array_add(search->suspects->tensors, g_steal_pointer(&set));
    }
}

static void add_constants(const SuspectSearch *search, const Accesses *variables) {
    for (uint32_t i = 0; i < variables->count; i++) {
        const View view = variables->items[i].view;
        const uint32_t symbol =
            view.buffer < search->plan->buffers->len ? plan_buffer(search->plan, view.buffer)->symbol : NONE;
        if (symbol != NONE && plan_symbol(search->plan, symbol)->variable->is_constant)
            tracker_add_view(search->tracker, search->plan, search->plan_index, view, search->suspects->read);
    }
    byte_set_tidy(search->suspects->read);
}

bool suspects_find(const NodeObserver *observer, NodeId id, Suspects *suspects) {
    const Build *build = build_of(observer, id);
    const Node *node = node_of(observer, id);
    const Symbol *function = plan_symbol(build->plan, node_symbol(node));
    const Arguments *arguments = node_arguments(node);
    *suspects = (Suspects){byte_set_new(), g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref)};
    const SuspectSearch search = {observer->tracker, build->plan, id.plan, suspects};
    add_constants(&search, &function->variable_accesses);
    add_descriptors(&search, arguments, node->is_call);
    if (node->is_call || !arguments_have(arguments, ARGUMENT_BYTES))
        return true;
    suspects->are_guessed = !suspects->tensors->len;
    const uint64_t errors = diag_error_count(observer->device->diags);
    void **values = pack_arguments(&build->lowering, arguments, build->lowering.scratch);
    for (uint32_t i = 0; i < arguments->count; i++) {
        const Arguments one = {&arguments->items[i], 1};
        const uint32_t size = arguments_have(&one, ARGUMENT_TENSOR_MAP) ? 0 : function->kernel->parameters[i].size;
        for (uint32_t at = 0; at + sizeof(RawTensorMap) <= size; at += sizeof(uint64_t)) {
            RawTensorMap map;
            memcpy(&map, (const uint8_t *)values[i] + at, sizeof map);
            ByteSet *set = guess_tensor_map(observer->tracker, &map);
            if (set)
                g_ptr_array_add(suspects->tensors, set);
        }
    }
    return diag_error_count(observer->device->diags) == errors;
}

void suspects_clear(Suspects *suspects) {
    g_clear_pointer(&suspects->read, g_array_unref);
    g_clear_pointer(&suspects->tensors, g_ptr_array_unref);
}

typedef struct {
    const NodeObserver *observer;
    NodeId id;
    const uint32_t *values;
    Pieces results;  // all that the node may write, with the true results as `after`
    ByteSet *spared; // what it was seen to read
    ByteSet *written;
} Experiment;

// Runs the node with poison in these tensors. Adds what it wrote there, and sets `matters` if its results differ.
static bool try_poison(const Experiment *experiment, const ByteSet *tensors, bool is_second, bool *matters) {
    const NodeObserver *observer = experiment->observer;
    Tracker *tracker = observer->tracker;
    g_autoptr(ByteSet) poisoned = byte_set_without(tensors, experiment->spared);
    g_autofree uint32_t *values =
        g_memdup2(experiment->values, build_of(observer, experiment->id)->plan->conditionals->len * sizeof *values);
    Pieces pieces;
    uint32_t found = 0;
    const bool ok = pieces_make(tracker, NULL, NULL, poisoned, &pieces) &&
                    pieces_act(tracker, experiment->results, PIECE_RESTORE, false) &&
                    pieces_act(tracker, pieces, PIECE_POISON, is_second) &&
                    launch_observed(observer, experiment->id, LAUNCH_EXPERIMENT, values) &&
                    pieces_act(tracker, pieces, PIECE_MARK_UNPOISONED, is_second) &&
                    pieces_act(tracker, experiment->results, PIECE_COMPARE, is_second) &&
                    tracker_take_marks(tracker, (ByteSet *[MARK_KINDS]){[MARK_WRITE] = experiment->written}, &found,
                                       &(bool){false});
    *matters |= (found & FOUND_MISMATCH) != 0;
    return ok;
}

// With poison in all tensors, it shows which of them the node writes at all. With poison in just those, it shows each
// byte that it writes, even with the value that was there, and whether it reads them too.
static bool run_experiments(const Experiment *experiment, const Suspects *suspects, const ByteSet *all,
                            ByteSet *assumed) {
    bool matters = false;
    // The first poison is a NaN, and so changes nothing in results that are NaNs already.
    if (!try_poison(experiment, all, false, &matters) ||
        (!matters && suspects->are_guessed && !try_poison(experiment, all, true, &matters)))
        return false;
    g_autoptr(ByteSet) outputs = byte_set_new();
    for (uint32_t i = 0; i < suspects->tensors->len; i++) {
        if (byte_sets_meet(suspects->tensors->pdata[i], experiment->written))
            byte_set_join(outputs, suspects->tensors->pdata[i]);
        else if (matters || !suspects->are_guessed)
            byte_set_join(assumed, suspects->tensors->pdata[i]);
    }
    bool reads_outputs = false;
    if (outputs->len && !(try_poison(experiment, outputs, false, &reads_outputs) &&
                          try_poison(experiment, outputs, true, &reads_outputs)))
        return false;
    if (reads_outputs)
        byte_set_join(assumed, outputs);
    return true;
}

bool suspects_settle(const NodeObserver *observer, NodeId id, const Suspects *suspects, const uint32_t *values,
                     ByteSet *const *sets) {
    Tracker *tracker = observer->tracker;
    g_autoptr(ByteSet) all = byte_set_new();
    for (uint32_t i = 0; i < suspects->tensors->len; i++)
        byte_set_join(all, suspects->tensors->pdata[i]);
    g_autoptr(ByteSet) results = g_array_copy(all);
    byte_set_join(results, sets[SEEN_WRITE]);
    byte_set_join(results, sets[SEEN_ATOMIC]);
    g_autoptr(ByteSet) spared = g_array_copy(sets[SEEN_READ]);
    byte_set_join(spared, sets[SEEN_ATOMIC]);
    byte_set_join(spared, suspects->read);
    const LogMark mark = log_mark(tracker);
    Experiment experiment = {observer, id, values, .spared = spared, .written = sets[SEEN_WRITE]};
    const bool ok = pieces_make(tracker, NULL, results, NULL, &experiment.results) &&
                    pieces_act(tracker, experiment.results, PIECE_KEEP, false) &&
                    run_experiments(&experiment, suspects, all, sets[SEEN_ASSUMED]) &&
                    pieces_act(tracker, experiment.results, PIECE_PUT_BACK, false);
    log_return(tracker, mark);
    return ok;
}
