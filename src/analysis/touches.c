// Collects the reads and writes that could race, and groups those that lie near each other.
#include "conflicts.h"

#include "checks.h"

enum { MOST_TOUCHES = 1 << 26 };

// A buffer that is only read, or that nodes use strictly in turn, needs no closer look.
typedef struct {
    uint32_t last_user; // a vertex plus 1, or 0
    bool is_written;
    bool is_shared;
} BufferUsage;

typedef struct {
    Timeline *timeline;
    Touches *all;
    BufferUsage *usages; // by buffer
    GHashTable *known;   // of Region
    TouchChoice choice;
} Collector;

typedef void AccessVisitor(Collector *collector, const Access *access, uint32_t vertex);

static inline void visit_accesses(Collector *collector, AccessVisitor *visit) {
    Timeline *timeline = collector->timeline;
    g_autoptr(GArray) accesses = g_array_new(false, false, sizeof(Access));
    const uint32_t vertex_count = timeline->order ? timeline->order->len : timeline->steps->len;
    uint64_t seen = 0;
    for (uint32_t vertex = 0; vertex < vertex_count; vertex++) {
        const uint32_t step = timeline_step_at(timeline, vertex);
        const Node *node = step == NONE ? NULL : timeline_node(timeline, step);
        if (!node || is_allowed(timeline->plan, node, DIAG_RACE) ||
            (collector->choice == TAKES_UNSILENCED && is_allowed(timeline->plan, node, DIAG_RACE_INCOMPLETE)))
            continue;
        timeline_accesses(timeline, step, accesses);
        seen += accesses->len;
        if (seen > MOST_TOUCHES && !timeline_spend(timeline, UINT64_MAX, step))
            return;
        for (uint32_t i = 0; i < accesses->len; i++) {
            const Access *access = &g_array_index(accesses, Access, i);
            collector->all->has_unknown |= access->mode == ACCESS_UNKNOWN;
            if (access->mode == ACCESS_READ || access->mode == ACCESS_WRITE ||
                (access->mode == ACCESS_UNKNOWN && collector->choice != TAKES_SURE))
                visit(collector, access, vertex);
        }
    }
}

static void note_usage(Collector *collector, const Access *access, uint32_t vertex) {
    BufferUsage *usage = &collector->usages[access->view.buffer];
    uint64_t no_budget = 0;
    if (usage->last_user && !usage->is_shared)
        usage->is_shared =
            paths_find(collector->timeline->paths, usage->last_user - 1, vertex, &no_budget).answer != PATH_FOUND;
    usage->last_user = vertex + 1;
    usage->is_written |= may_write(access);
}

static bool needs_sweep(const BufferUsage *usage) {
    return usage->is_written && usage->is_shared;
}

static void add_touch(Collector *collector, const Access *access, uint32_t vertex) {
    if (!needs_sweep(&collector->usages[access->view.buffer]))
        return;
    const Region wanted = {access->view, .writer = NONE, .readers = NONE, .neighbours = NONE};
    Touch touch = {g_hash_table_lookup(collector->known, &wanted), vertex, may_write(access) ? WRITES : READS};
    if (!touch.region) {
        touch.region = ARENA_COPY(collector->all->arena, &wanted);
        g_hash_table_add(collector->known, touch.region);
        g_ptr_array_add(collector->all->regions, touch.region);
    }
    g_array_append_val(collector->all->touches, touch);
}

// Neighbouring views get neighbouring numbers, which is kind to the cache.
static guint hash_region(gconstpointer key) {
    const View *view = &((const Region *)key)->view;
    const uint64_t mixed = view->first + (view->end - view->first) * 0x9e3779b1 + view->buffer * 0x85ebca6bULL;
    return (guint)(mixed + (mixed >> 32) * 0xc2b2ae35);
}

static gboolean same_region(gconstpointer a, gconstpointer b) {
    return compare_views(&((const Region *)a)->view, &((const Region *)b)->view) == 0;
}

static int compare_regions(gconstpointer left, gconstpointer right) {
    return compare_views(&(*(const Region *const *)left)->view, &(*(const Region *const *)right)->view);
}

// A cluster ends where no view reaches across.
static void form_clusters(const Touches *all) {
    g_ptr_array_sort(all->regions, compare_regions);
    View reach = {.buffer = NONE};
    for (uint32_t i = 0; i < all->regions->len; i++) {
        Region *region = all->regions->pdata[i];
        if (region->view.buffer != reach.buffer || region->view.first >= reach.end) {
            g_array_append_val(all->clusters, ((Cluster){i, NONE}));
            reach = region->view;
        }
        reach.end = MAX(reach.end, region->view.end);
        region->cluster = all->clusters->len - 1;
    }
    g_array_append_val(all->clusters, ((Cluster){all->regions->len, NONE}));
    for (uint32_t i = all->touches->len; i-- > 0;) {
        Touch *touch = &g_array_index(all->touches, Touch, i);
        Cluster *cluster = &g_array_index(all->clusters, Cluster, touch->region->cluster);
        touch->next = cluster->first_touch;
        cluster->first_touch = i;
    }
}

Touches touches_collect(Timeline *timeline, TouchChoice choice) {
    Touches all = {arena_new(), g_ptr_array_new(), g_array_sized_new(false, false, sizeof(Touch), 1),
                   g_array_new(false, false, sizeof(Cluster))};
    const uint32_t buffer_count = timeline->plan->buffers->len;
    if (!buffer_count)
        return all;
    g_autofree BufferUsage *usages = g_new0(BufferUsage, buffer_count);
    Collector collector = {timeline, &all, usages, g_hash_table_new(hash_region, same_region), choice};
    visit_accesses(&collector, note_usage);
    uint32_t first = 0;
    while (first < buffer_count && !needs_sweep(&usages[first]))
        first++;
    if (first < buffer_count)
        visit_accesses(&collector, add_touch);
    g_hash_table_unref(collector.known);
    form_clusters(&all);
    return all;
}

void touches_clear(Touches *all) {
    arena_free(all->arena);
    g_ptr_array_unref(all->regions);
    g_array_unref(all->touches);
    g_array_unref(all->clusters);
}
