// Makes the initial data, finds out what a run has changed, and puts that back.
#include "gpu/initial.h"

#include "memory.h"

#include "base/terminal.h"
#include "data/data.h"

#include <string.h>

// A declared buffer, or the part of a variable that no buffer covers.
typedef struct {
    Buffer buffer;
    CUdeviceptr address;
    const uint8_t *loaded; // of a variable without `init`
    bool is_reset;
    bool is_overrun;
    // The initial data is in one of these copies. With neither, it is made again from `init` or `loaded`.
    CUdeviceptr device_copy;
    uint8_t *host_copy;
    bool has_pattern; // a memset can make it
    uint32_t pattern;
} InitialPiece;

// Each piece has the checksums of its two guards, and then its own.
enum { OWN_CHECKSUM = GUARD_SIDE_COUNT, CHECKSUMS_PER_PIECE };

// The GPU resets pinned buffers too, since the CPU's writes would slow the run that follows. But their copies may take
// only this much of its memory in all: a file may have put its data on the host for lack of room.
enum { MOST_PINNED_COPY_BYTES = 1 << 30 };

struct InitialState {
    const Buffers *buffers;
    Device *device;
    GArray *pieces; // the declared buffers come first
    GArray *resets; // uint32_t: the pieces that are put back
    uint64_t *checksums;
    uint64_t pinned_copy_bytes;
};

static InitialPiece *piece_at(const InitialState *state, uint32_t index) {
    return &g_array_index(state->pieces, InitialPiece, index);
}

static void piece_clear(gpointer data) {
    const InitialPiece *piece = data;
    if (piece->device_copy)
        driver.cuMemFree(piece->device_copy);
    g_free(piece->host_copy);
}

static void find_pattern(InitialPiece *piece) {
    uint8_t element[8] = {0};
    piece->has_pattern = piece->buffer.memory != MEMORY_PAGEABLE && data_constant(&piece->buffer, element) &&
                         (dtype_size(piece->buffer.dtype) < 8 || memcmp(element, element + 4, 4) == 0);
    memcpy(&piece->pattern, element, sizeof piece->pattern);
}

// `covered` has, by a variable's address, how many of its bytes are in a piece.
static bool add_variables(InitialState *state, const PlanModule *module, const DeviceImage *image,
                          GHashTable *covered) {
    const GPtrArray *variables = image->variables;
    for (uint32_t i = 0; i < variables->len; i++) {
        const VariableInfo *info = variables->pdata[i];
        Variable variable = {0};
        if (!modules_variable(state->device->modules, module, info, &variable))
            return false;
        const size_t first = GPOINTER_TO_SIZE(g_hash_table_lookup(covered, GSIZE_TO_POINTER(variable.address)));
        if (!variable.address || first >= variable.size)
            continue;
        const InitialPiece piece = {{info->symbol, module->spec.place, DTYPE_U8, {1, {variable.size - first}}},
                                    variable.address + first,
                                    variable.loaded + first};
        g_array_append_val(state->pieces, piece);
        g_hash_table_insert(covered, GSIZE_TO_POINTER(variable.address), GSIZE_TO_POINTER(variable.size));
    }
    return true;
}

static bool find_pieces(InitialState *state, const Plan *const *plans, uint32_t plan_count) {
    const Buffers *buffers = state->buffers;
    g_autoptr(GHashTable) covered = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 0; i < buffers->count; i++) {
        const Buffer *buffer = plan_buffer(buffers->plan, i);
        InitialPiece piece = {*buffer, buffers->addresses[i],
                              buffer->init.kind == CONTENTS_NONE ? buffers->allocations[i]->loaded : NULL};
        find_pattern(&piece);
        g_array_append_val(state->pieces, piece);
        if (buffer->symbol != NONE)
            g_hash_table_insert(covered, GSIZE_TO_POINTER(piece.address), GSIZE_TO_POINTER(buffer_bytes(buffer)));
    }
    g_autoptr(GHashTable) images = g_hash_table_new(NULL, NULL);
    for (uint32_t p = 0; p < plan_count; p++) {
        for (uint32_t i = 0; i < plans[p]->symbols->len; i++) {
            const Symbol *symbol = plan_symbol(plans[p], i);
            const PlanModule *module = plan_module(plans[p], symbol->module);
            const DeviceImage *image = symbol_image(plans[p], symbol);
            if (image && g_hash_table_add(images, (gpointer)image) && !add_variables(state, module, image, covered))
                return false;
        }
    }
    return true;
}

// What the piece held before any setup, for the caller to free.
static uint8_t *make_filling(const InitialPiece *piece, Diagnostics *diags) {
    const uint64_t size = buffer_bytes(&piece->buffer);
    g_autofree uint8_t *bytes = buffer_room(&piece->buffer, 0, size, diags);
    if (bytes && piece->loaded)
        memcpy(bytes, piece->loaded, size);
    return bytes && (piece->loaded || data_fill(&piece->buffer, bytes, diags)) ? g_steal_pointer(&bytes) : NULL;
}

static bool write_pattern(Device *device, const InitialPiece *piece) {
    CUstream stream = device_stream(device, 0);
    const uint64_t bytes = buffer_bytes(&piece->buffer);
    const uint32_t size = dtype_size(piece->buffer.dtype);
    return (size == 1   ? CALL(device, cuMemsetD8Async, piece->address, (uint8_t)piece->pattern, bytes, stream)
            : size == 2 ? CALL(device, cuMemsetD16Async, piece->address, (uint16_t)piece->pattern, bytes / 2, stream)
                        : CALL(device, cuMemsetD32Async, piece->address, piece->pattern, bytes / 4, stream)) ||
           device_fail(device, piece->buffer.place, "buffer", piece->buffer.name);
}

static bool queue_copy(Device *device, const InitialPiece *piece, CUdeviceptr to, CUdeviceptr from) {
    return buffer_queue_copy(device, &piece->buffer, to, from, buffer_bytes(&piece->buffer));
}

static bool fill(Device *device, const InitialPiece *piece) {
    if (piece->loaded)
        return queue_copy(device, piece, piece->address, (uintptr_t)piece->loaded);
    if (piece->has_pattern)
        return write_pattern(device, piece);
    if (is_on_host(piece->buffer.memory))
        return data_fill(&piece->buffer, (uint8_t *)(uintptr_t)piece->address, device->diags);
    g_autofree uint8_t *bytes = make_filling(piece, device->diags);
    return bytes && queue_copy(device, piece, piece->address, (uintptr_t)bytes) && device_wait(device);
}

static const Allocation *guarded_allocation(const InitialState *state, uint32_t index) {
    const Allocation *allocation = index < state->buffers->count ? state->buffers->allocations[index] : NULL;
    return allocation && allocation->guard_bytes ? allocation : NULL;
}

// The checksums of all guards, and of each piece that is not put back. The others are 0, as are all those of pageable
// memory, which the GPU cannot read.
static uint64_t *take_checksums(const InitialState *state) {
    const uint32_t count = state->pieces->len * CHECKSUMS_PER_PIECE;
    g_autofree AddressRange *ranges = g_new0(AddressRange, count + 1);
    for (uint32_t i = 0; i < state->pieces->len; i++) {
        const InitialPiece *piece = piece_at(state, i);
        AddressRange *own = &ranges[(size_t)i * CHECKSUMS_PER_PIECE];
        if (piece->buffer.memory == MEMORY_PAGEABLE)
            continue;
        if (!piece->is_reset && !buffers_copy_array(state->buffers, i, ARRAY_TO_MIRROR))
            return NULL;
        for (GuardSide side = 0; side < GUARD_SIDE_COUNT && guarded_allocation(state, i); side++)
            own[side] = guard_range(&piece->buffer, guarded_allocation(state, i), side);
        if (!piece->is_reset)
            own[OWN_CHECKSUM] = (AddressRange){piece->address, buffer_bytes(&piece->buffer)};
    }
    return checksums_take(state->device, state->buffers->plan, ranges, count);
}

InitialState *initial_state_new(const Buffers *buffers, const Plan *const *plans, uint32_t plan_count) {
    Device *device = buffers->device;
    g_autoptr(InitialState) state = g_new(InitialState, 1);
    *state = (InitialState){buffers, device, g_array_new(false, true, sizeof(InitialPiece)),
                            g_array_new(false, false, sizeof(uint32_t))};
    g_array_set_clear_func(state->pieces, piece_clear);
    if (!find_pieces(state, plans, plan_count))
        return NULL;
    for (uint32_t i = 0; i < state->pieces->len; i++) {
        const InitialPiece *piece = piece_at(state, i);
        progress_show("filling buffers", (double)i / state->pieces->len);
        if ((guarded_allocation(state, i) && !guards_fill(device, &piece->buffer, guarded_allocation(state, i))) ||
            (!piece->buffer.alias && !fill(device, piece)) || !buffers_copy_array(buffers, i, ARRAY_FROM_MIRROR))
            return NULL;
    }
    state->checksums = take_checksums(state);
    return state->checksums && device_wait(device) ? g_steal_pointer(&state) : NULL;
}

void initial_state_free(InitialState *state) {
    if (!state)
        return;
    g_array_unref(state->pieces);
    g_array_unref(state->resets);
    g_free(state->checksums);
    g_free(state);
}

// Keeps the bytes at `from` as the piece's initial data: on the GPU if there is room, since a reset is then many times
// faster.
static bool keep_copy(InitialState *state, InitialPiece *piece, CUdeviceptr from) {
    Device *device = state->device;
    const Buffer *buffer = &piece->buffer;
    const uint64_t pinned_bytes = buffer->memory == MEMORY_PINNED ? buffer_bytes(buffer) : 0;
    const bool may_be_on_gpu =
        buffer->memory != MEMORY_PAGEABLE && pinned_bytes <= MOST_PINNED_COPY_BYTES - state->pinned_copy_bytes;
    CUdeviceptr copy;
    piece->has_pattern = false;
    if (may_be_on_gpu && CALL(device, cuMemAlloc, &copy, buffer_bytes(buffer))) {
        piece->device_copy = copy;
        state->pinned_copy_bytes += pinned_bytes;
        return queue_copy(device, piece, copy, from);
    }
    if (may_be_on_gpu && device->failure != CUDA_ERROR_OUT_OF_MEMORY)
        return device_fail(device, buffer->place, "buffer", buffer->name);
    piece->host_copy = buffer_download(device, buffer, from, 0, buffer_bytes(buffer));
    return piece->host_copy;
}

// For a piece that a run has changed before a copy was kept.
static bool keep_filling(InitialState *state, InitialPiece *piece) {
    g_autofree uint8_t *bytes = make_filling(piece, state->device->diags);
    return bytes && keep_copy(state, piece, (uintptr_t)bytes) && device_wait(state->device);
}

static bool can_be_put_back(const InitialPiece *piece) {
    return piece->has_pattern || piece->device_copy || piece->host_copy;
}

static void start_resetting(InitialState *state, uint32_t index) {
    piece_at(state, index)->is_reset = true;
    g_array_append_val(state->resets, index);
}

static bool has_changed(const InitialState *state, const uint64_t *checksums, uint32_t index, uint32_t which) {
    const size_t at = (size_t)index * CHECKSUMS_PER_PIECE + which;
    return checksums[at] != state->checksums[at];
}

// The GPU cannot read pageable memory, whose guards are read each time.
static bool check_guards(const InitialState *state, const uint64_t *checksums, const char *when) {
    for (uint32_t i = 0; i < state->buffers->count; i++) {
        InitialPiece *piece = piece_at(state, i);
        const uint64_t errors = diag_error_count(state->device->diags);
        for (GuardSide side = 0; side < GUARD_SIDE_COUNT && guarded_allocation(state, i) && !piece->is_overrun; side++)
            if ((piece->buffer.memory == MEMORY_PAGEABLE || has_changed(state, checksums, i, side)) &&
                !guard_check(state->buffers, i, side, when))
                return false;
        piece->is_overrun |= diag_error_count(state->device->diags) != errors;
    }
    return true;
}

// The setup's results cannot be made again, so each piece that it has changed is copied.
static bool keep_results_of_setup(InitialState *state) {
    g_autofree uint64_t *checksums = take_checksums(state);
    if (!checksums || !check_guards(state, checksums, " in the setup"))
        return false;
    for (uint32_t i = 0; i < state->pieces->len; i++) {
        InitialPiece *piece = piece_at(state, i);
        if ((piece->buffer.memory == MEMORY_PAGEABLE || has_changed(state, checksums, i, OWN_CHECKSUM)) &&
            !keep_copy(state, piece, piece->address))
            return false;
    }
    g_free(state->checksums);
    state->checksums = g_steal_pointer(&checksums);
    return true;
}

bool initial_state_keep(InitialState *state, const bool *is_written) {
    if (state->buffers->plan->setup != NONE && !keep_results_of_setup(state))
        return false;
    for (uint32_t i = 0; i < state->buffers->count; i++) {
        InitialPiece *piece = piece_at(state, i);
        if (!is_written[i])
            continue;
        if (!can_be_put_back(piece) && !keep_copy(state, piece, piece->address))
            return false;
        start_resetting(state, i);
    }
    return device_wait(state->device);
}

bool initial_state_inspect(InitialState *state, const char *when, bool *has_found_more) {
    g_autofree uint64_t *checksums = take_checksums(state);
    *has_found_more = false;
    if (!checksums || !check_guards(state, checksums, when))
        return false;
    for (uint32_t i = 0; i < state->pieces->len; i++) {
        InitialPiece *piece = piece_at(state, i);
        if (piece->is_reset || !has_changed(state, checksums, i, OWN_CHECKSUM))
            continue;
        if (!can_be_put_back(piece) && !keep_filling(state, piece))
            return false;
        start_resetting(state, i);
        *has_found_more = true;
    }
    return true;
}

bool initial_state_find_changes(const InitialState *state, bool *is_changed) {
    g_autofree uint64_t *checksums = take_checksums(state);
    for (uint32_t i = 0; i < state->buffers->count && checksums; i++)
        is_changed[i] =
            piece_at(state, i)->buffer.memory == MEMORY_PAGEABLE || has_changed(state, checksums, i, OWN_CHECKSUM);
    return checksums;
}

bool initial_state_is_overrun(const InitialState *state) {
    bool is_overrun = false;
    for (uint32_t i = 0; i < state->pieces->len; i++)
        is_overrun |= piece_at(state, i)->is_overrun;
    return is_overrun;
}

bool initial_state_needs_reset(const InitialState *state) {
    return state->resets->len;
}

static CUdeviceptr copy_of(const InitialPiece *piece) {
    return piece->device_copy ? piece->device_copy : (uintptr_t)piece->host_copy;
}

bool initial_state_reset(const InitialState *state) {
    for (uint32_t i = 0; i < state->resets->len; i++) {
        const uint32_t index = g_array_index(state->resets, uint32_t, i);
        const InitialPiece *piece = piece_at(state, index);
        if (is_on_host(piece->buffer.memory) && piece->host_copy)
            memcpy((uint8_t *)(uintptr_t)piece->address, piece->host_copy, buffer_bytes(&piece->buffer));
        else if (!(piece->has_pattern ? write_pattern(state->device, piece)
                                      : queue_copy(state->device, piece, piece->address, copy_of(piece))) ||
                 !buffers_copy_array(state->buffers, index, ARRAY_FROM_MIRROR))
            return false;
    }
    return true;
}

void initial_state_mark_reset(const InitialState *state, bool *is_reset) {
    for (uint32_t i = 0; i < state->buffers->count; i++)
        is_reset[i] |= piece_at(state, i)->is_reset;
}

uint8_t *initial_state_download(const InitialState *state, uint32_t buffer) {
    const InitialPiece *piece = piece_at(state, buffer);
    if (!copy_of(piece))
        return make_filling(piece, state->device->diags);
    Buffer copy = piece->buffer;
    copy.memory = piece->device_copy ? MEMORY_DEVICE : MEMORY_PAGEABLE;
    return buffer_download(state->device, &copy, copy_of(piece), 0, buffer_bytes(&copy));
}
