// Lists the memory of all plans once, and gives each byte of it a shadow and a position for its marks.
#include "observer.h"

// Marks reach this far beyond each buffer that has guard bytes, which are at least as many.
enum { MARGIN_BYTES = 4096, SHADOW_ALIGNMENT = 16 };

bool tracker_allocate(Tracker *tracker, uint64_t bytes, CUdeviceptr *address) {
    if (!CALL(tracker->device, cuMemAlloc, address, MAX(bytes, 1))) {
        diag_help(
            device_report(tracker->device, NOWHERE, NULL, NULL),
            "observing needs room on the GPU for the buffers three and a half times, and for what a node touches");
        return false;
    }
    g_array_append_val(tracker->allocations, *address);
    return true;
}

static bool allocate_zeros(Tracker *tracker, uint64_t bytes, CUdeviceptr *address) {
    return tracker_allocate(tracker, bytes, address) &&
           CUDA(tracker->device, cuMemsetD8Async, *address, 0, bytes, device_stream(tracker->device, 0));
}

typedef struct {
    Tracker *tracker;
    Observation *observation;
    GHashTable *known; // by address, or for graph memory by name and size: an index plus 1
} Listing;

// Takes over the key.
static uint32_t add_buffer(const Listing *listing, char *key, BufferId id, TrackedBuffer buffer) {
    const uint32_t known = GPOINTER_TO_UINT(g_hash_table_lookup(listing->known, key));
    if (!known) {
        g_array_append_val(listing->observation->buffers, id);
        g_array_append_val(listing->tracker->buffers, buffer);
    }
    g_hash_table_insert(listing->known, key, GUINT_TO_POINTER(known ? known : listing->tracker->buffers->len));
    const uint32_t index = known ? known - 1 : listing->tracker->buffers->len - 1;
    tracked_buffer(listing->tracker, index)->size = MAX(tracked_buffer(listing->tracker, index)->size, buffer.size);
    return index;
}

static char *address_key(CUdeviceptr address) {
    return g_strdup_printf("%llx", address);
}

static bool list_buffers(const Listing *listing, Build *build, uint32_t plan_index) {
    Tracker *tracker = listing->tracker;
    const Plan *plan = build->plan;
    uint32_t *ids = tracker->ids[plan_index];
    for (uint32_t i = 0; i < plan->buffers->len; i++) {
        const uint32_t original = plan_unaliased(plan, i);
        const Buffer *buffer = plan_buffer(plan, original);
        const uint64_t size = buffer_bytes(buffer);
        const bool is_graph_memory = buffer->memory == MEMORY_GRAPH;
        ids[i] = add_buffer(
            listing,
            is_graph_memory ? g_strdup_printf("%s %llu", buffer->name, (ObserveWord)size)
                            : address_key(build->addresses[original]),
            (BufferId){plan_index, original},
            (TrackedBuffer){buffer, buffer->memory == MEMORY_PAGEABLE ? 0 : build->addresses[original], size});
        TrackedBuffer *tracked = tracked_buffer(tracker, ids[i]);
        if (is_graph_memory && !tracked->address) {
            if (!allocate_zeros(tracker, size + 2ULL * MARGIN_BYTES, &tracked->address))
                return false;
            tracked->address += MARGIN_BYTES;
        }
        build->addresses[i] = is_graph_memory ? tracked->address : build->addresses[i];
    }
    return true;
}

// The plan has its variables in the order in which its kernels first use them, without those that are buffers.
static bool list_variables(const Listing *listing, const Build *build, uint32_t plan_index) {
    const Plan *plan = build->plan;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 0; i < plan->buffers->len; i++)
        if (plan_buffer(plan, i)->symbol != NONE)
            g_hash_table_add(seen, (gpointer)plan_symbol(plan, plan_buffer(plan, i)->symbol)->variable);
    for (uint32_t i = 0, count = 0; i < plan->symbols->len; i++) {
        const Symbol *symbol = plan_symbol(plan, i);
        for (uint32_t k = 0; symbol->kernel && k < symbol->kernel->use_count; k++) {
            const VariableInfo *info = symbol->kernel->uses[k].variable;
            Variable variable = {0};
            if (!g_hash_table_add(seen, (gpointer)info))
                continue;
            if (!info->is_constant &&
                !modules_variable(build->device->modules, plan_module(plan, symbol->module), info, &variable))
                return false;
            const BufferId id = {plan_index, plan->buffers->len + count};
            listing->tracker->ids[plan_index][id.buffer] = add_buffer(
                listing, variable.address ? address_key(variable.address) : g_strdup_printf("%p", (const void *)info),
                id, (TrackedBuffer){&g_array_index(plan->variables, Buffer, count++), variable.address, info->size});
        }
    }
    return true;
}

DEFINE_ORDER(compare_starts, TrackedRegion, item->start)

static bool has_guards(const TrackedBuffer *tracked) {
    const Buffer *buffer = tracked->buffer;
    return buffer->memory == MEMORY_GRAPH ||
           (buffer->memory != MEMORY_ARRAY && buffer->symbol == NONE && !buffer->address && buffer->place.source);
}

// Returns the number of positions, and sets that of the shadow's bytes.
static uint64_t lay_out(Tracker *tracker, const Build *build, uint64_t *shadow_bytes) {
    uint64_t positions = PAGE_POSITIONS;
    for (uint32_t i = 0; i < tracker->buffers->len; i++) {
        TrackedBuffer *tracked = tracked_buffer(tracker, i);
        if (!tracked->address)
            continue;
        const uint64_t margin = has_guards(tracked) ? MARGIN_BYTES : 0;
        tracked->position = positions + MARGIN_BYTES;
        positions = (tracked->position + tracked->size + MARGIN_BYTES) / PAGE_POSITIONS * PAGE_POSITIONS +
                    2ULL * PAGE_POSITIONS;
        tracked->shadow = *shadow_bytes + (tracked->address - *shadow_bytes) % SHADOW_ALIGNMENT;
        *shadow_bytes = tracked->shadow + tracked->size;
        g_array_append_val(tracker->placed, i);
        g_array_append_val(tracker->regions, ((TrackedRegion){tracked->address - margin, tracked->size + 2 * margin,
                                                              tracked->position - margin}));
    }
    for (uint32_t i = 0; i < build->plan->buffers->len; i++) {
        const TrackedBuffer *original = tracked_buffer(tracker, tracker->ids[0][i]);
        if (plan_buffer(build->plan, i)->alias)
            g_array_append_val(tracker->regions,
                               ((TrackedRegion){build->addresses[i], original->size, original->position}));
    }
    // The search for an address needs one at least.
    g_array_append_val(tracker->regions, (TrackedRegion){0});
    g_array_sort(tracker->regions, compare_starts);
    return positions;
}

static bool upload(Tracker *tracker, const void *bytes, uint64_t size, CUdeviceptr *address) {
    return tracker_allocate(tracker, size, address) &&
           CUDA(tracker->device, cuMemcpyAsync, *address, (uintptr_t)bytes, size, device_stream(tracker->device, 0));
}

static bool make_tables(Tracker *tracker, const Build *build) {
    Tracking *tracking = &tracker->tracking;
    uint64_t shadow_bytes = 0;
    const uint64_t positions = lay_out(tracker, build, &shadow_bytes);
    const uint64_t page_bytes = positions / PAGE_POSITIONS * sizeof(uint32_t);
    CUdeviceptr shadow = 0;
    tracking->region_count = tracker->regions->len;
    if (!tracker_allocate(tracker, shadow_bytes, &shadow) ||
        !allocate_zeros(tracker, positions / 8 * MARK_KINDS, &tracking->marks) ||
        !allocate_zeros(tracker, page_bytes, &tracking->page_flags) ||
        !tracker_allocate(tracker, page_bytes, &tracking->pages) ||
        !tracker_allocate(tracker, MOST_BOUNDARIES * sizeof(ObserveWord), &tracking->boundaries) ||
        !upload(tracker, tracker->regions->data, tracker->regions->len * sizeof(TrackedRegion), &tracking->regions) ||
        !upload(tracker, tracking, sizeof *tracking, &tracker->on_device))
        return false;
    for (uint32_t i = 0; i < tracker->buffers->len; i++)
        tracked_buffer(tracker, i)->shadow += shadow;
    return pieces_make_everything(tracker) && pieces_act(tracker, tracker->everything, PIECE_SAVE, false);
}

Tracker *tracker_new(const Instruments *instruments, const Buffers *buffers, const GPtrArray *builds,
                     Observation *observation) {
    g_autoptr(Tracker) tracker = g_new(Tracker, 1);
    *tracker = (Tracker){buffers->device,
                         instruments,
                         g_array_new(false, false, sizeof(TrackedBuffer)),
                         g_new0(uint32_t *, builds->len),
                         builds->len,
                         g_array_new(false, false, sizeof(TrackedRegion)),
                         g_array_new(false, false, sizeof(uint32_t)),
                         .allocations = g_array_new(false, false, sizeof(CUdeviceptr)),
                         .log_chunks = g_array_new(false, false, sizeof(TrackedRegion))};
    g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const Listing listing = {tracker, observation, known};
    for (uint32_t i = 0; i < builds->len; i++) {
        Build *build = builds->pdata[i];
        tracker->ids[i] = g_new(uint32_t, build->plan->buffers->len + build->plan->variables->len + 1);
        if (!list_buffers(&listing, build, i) || !list_variables(&listing, build, i))
            return NULL;
    }
    return make_tables(tracker, builds->pdata[0]) ? g_steal_pointer(&tracker) : NULL;
}

void tracker_free(Tracker *tracker) {
    if (!tracker)
        return;
    for (uint32_t i = 0; i < tracker->allocations->len; i++)
        driver.cuMemFree(g_array_index(tracker->allocations, CUdeviceptr, i));
    for (uint32_t i = 0; i < tracker->plan_count; i++)
        g_free(tracker->ids[i]);
    g_free(tracker->ids);
    g_array_unref(tracker->buffers);
    g_array_unref(tracker->regions);
    g_array_unref(tracker->placed);
    g_array_unref(tracker->allocations);
    g_array_unref(tracker->log_chunks);
    g_free(tracker);
}

// An alias has a region of its own, with the positions of its original.
uint32_t tracker_find(const Tracker *tracker, uint64_t address, uint64_t *offset) {
    const TrackedRegion *region = (const TrackedRegion *)tracker->regions->data;
    for (uint32_t count = tracker->regions->len; count > 1;) {
        const uint32_t half = count / 2;
        const bool is_above = region[half].start <= address;
        region += is_above ? half : 0;
        count = is_above ? count - half : half;
    }
    for (uint32_t i = 0; address - region->start < region->size && i < tracker->buffers->len; i++) {
        const TrackedBuffer *tracked = tracked_buffer(tracker, i);
        *offset = region->position + (address - region->start) - tracked->position;
        if (tracked->address && *offset < tracked->size)
            return i;
    }
    return NONE;
}

void tracker_add_view(const Tracker *tracker, const Plan *plan, uint32_t plan_index, View view, ByteSet *set) {
    const Buffer *buffer = view.buffer < plan->buffers->len
                               ? plan_buffer(plan, view.buffer)
                               : &g_array_index(plan->variables, Buffer, view.buffer - plan->buffers->len);
    byte_set_add_view(set, view, buffer, tracker->ids[plan_index][view.buffer]);
}
