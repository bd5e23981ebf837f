// Accesses are swept in dependency order. Each distinct view, a region, keeps its last writer and the readers since.
// Regions that lie near each other form a cluster, under a tree of bounding boxes that finds those that overlap in any
// number of dimensions. Each branch of the tree remembers a vertex that follows all accesses below it, so that a
// thousand readers after a thousand writers take two thousand questions and not a million.
#include "conflicts.h"

#include "facts.h"

#include <stdlib.h>

enum { MOST_TOUCHES = 1 << 26 };
// What a search may cost whose answer would only save work.
enum { SHORTCUT_BUDGET = 32 };

// A bound is a vertex that some accesses all come before, or are; or one of these.
#define NO_ACCESSES NONE
#define UNBOUNDED (NONE - 1)

typedef enum { READS, WRITES } Mode;

typedef struct {
    View view;
    uint32_t cluster;
    uint32_t leaf;
    uint32_t writer;  // a vertex, or NONE
    uint32_t readers; // the head of a list of touches, or NONE
} Region;

typedef struct {
    Region *region;
    uint32_t vertex : 31;
    Mode mode : 1;
    uint32_t next; // the next in its cluster; once it has been swept, the reader before it in its region
} Touch;

typedef struct {
    uint32_t first_region;
    uint32_t first_touch;
} Cluster;

typedef struct {
    uint64_t low;
    uint64_t high;
} Range;

typedef struct {
    uint32_t by_mode[2];
} Bounds;

typedef struct {
    Timeline *timeline;
    const ConflictHandler *handler;
    Touch *touches;

    // The cluster at hand. The root is branch 1, branch k forks into 2k and 2k + 1, and the leaves start at `width`.
    Region *const *regions;
    uint32_t width;
    uint32_t rank;
    GArray *ranges; // Range: `rank` for each branch
    GArray *bounds; // Bounds

    // The touch at hand. The last writer of its region has answered for all that came before that one.
    const Touch *touch;
    const Range *box;
    uint32_t horizon; // that writer plus 1, or 0
    uint32_t horizon_bound;
    uint64_t visits;
} Sweep;

static guint hash_region(gconstpointer key) {
    const View *view = &((const Region *)key)->view;
    const uint64_t mixed = view->first + (view->end - view->first) * 0x9e3779b1 + view->buffer * 0x85ebca6bULL;
    return (guint)(mixed + (mixed >> 32) * 0xc2b2ae35);
}

static int compare_regions(const void *left, const void *right) {
    return compare_views(&(*(const Region *const *)left)->view, &(*(const Region *const *)right)->view);
}

static gboolean same_region(gconstpointer a, gconstpointer b) {
    return compare_views(&((const Region *)a)->view, &((const Region *)b)->view) == 0;
}

static void collect(Timeline *timeline, Arena *arena, GPtrArray *regions, GArray *touches) {
    g_autoptr(GHashTable) known = g_hash_table_new(hash_region, same_region);
    g_autoptr(GArray) accesses = g_array_new(false, false, sizeof(Access));
    const uint32_t vertex_count = timeline->order ? timeline->order->len : timeline->steps->len;
    for (uint32_t vertex = 0; vertex < vertex_count; vertex++) {
        const uint32_t step = timeline_step_at(timeline, vertex);
        const Node *node = step == NONE ? NULL : timeline_node(timeline, step);
        if (!node || is_allowed(timeline->plan, node, DIAG_RACE))
            continue;
        if (touches->len > MOST_TOUCHES && !timeline_spend(timeline, UINT64_MAX, step))
            return;
        timeline_accesses(timeline, step, accesses);
        for (uint32_t i = 0; i < accesses->len; i++) {
            const Access *access = &g_array_index(accesses, Access, i);
            if (access->mode != ACCESS_READ && access->mode != ACCESS_WRITE)
                continue;
            const Region wanted = {access->view, .writer = NONE, .readers = NONE};
            Touch touch = {g_hash_table_lookup(known, &wanted), vertex, access->mode == ACCESS_WRITE ? WRITES : READS};
            if (!touch.region) {
                touch.region = arena_copy(arena, &wanted, sizeof wanted);
                g_hash_table_add(known, touch.region);
                g_ptr_array_add(regions, touch.region);
            }
            g_array_append_val(touches, touch);
        }
    }
}

// A cluster ends where no view reaches across. The last one only marks the end of the regions.
static GArray *form_clusters(GPtrArray *regions, GArray *touches) {
    qsort((void *)regions->pdata, regions->len, sizeof(gpointer), compare_regions);
    GArray *clusters = g_array_new(false, false, sizeof(Cluster));
    View reach = {.buffer = NONE};
    for (uint32_t i = 0; i < regions->len; i++) {
        Region *region = regions->pdata[i];
        if (region->view.buffer != reach.buffer || region->view.first >= reach.end) {
            g_array_append_val(clusters, ((Cluster){i, NONE}));
            reach = region->view;
        }
        reach.end = MAX(reach.end, region->view.end);
        region->cluster = clusters->len - 1;
    }
    g_array_append_val(clusters, ((Cluster){regions->len, NONE}));
    for (uint32_t i = touches->len; i-- > 0;) {
        Touch *touch = &g_array_index(touches, Touch, i);
        Cluster *cluster = &g_array_index(clusters, Cluster, touch->region->cluster);
        touch->next = cluster->first_touch;
        cluster->first_touch = i;
    }
    return clusters;
}

static Range *box_of(const Sweep *sweep, uint32_t branch) {
    return &g_array_index(sweep->ranges, Range, (size_t)branch * sweep->rank);
}

static uint32_t *bound_of(const Sweep *sweep, uint32_t branch, Mode mode) {
    return &g_array_index(sweep->bounds, Bounds, branch).by_mode[mode];
}

static void plant_tree(Sweep *sweep, Region *const *regions, uint32_t count) {
    const Shape *shape = &plan_buffer(sweep->timeline->plan, regions[0]->view.buffer)->shape;
    sweep->regions = regions;
    sweep->rank = shape->rank;
    sweep->width = count == 1 ? 1 : 1U << g_bit_storage(count - 1);
    g_array_set_size(sweep->ranges, 2 * sweep->width * sweep->rank);
    g_array_set_size(sweep->bounds, 2 * sweep->width);
    for (uint32_t i = 0; i < sweep->width; i++) {
        Range *ranges = box_of(sweep, sweep->width + i);
        for (uint32_t d = 0; d < sweep->rank; d++)
            ranges[d] = (Range){UINT64_MAX, 0};
        if (i >= count)
            continue;
        regions[i]->leaf = sweep->width + i;
        const Box box = view_box(regions[i]->view, shape);
        for (uint32_t d = 0; d < sweep->rank; d++)
            ranges[d] = (Range){box.low[d], box.low[d] + box.extent[d]};
    }
    for (uint32_t branch = sweep->width; branch-- > 1;) {
        const Range *left = box_of(sweep, 2 * branch);
        const Range *right = box_of(sweep, 2 * branch + 1);
        for (uint32_t d = 0; d < sweep->rank; d++)
            box_of(sweep, branch)[d] = (Range){MIN(left[d].low, right[d].low), MAX(left[d].high, right[d].high)};
    }
    for (uint32_t branch = 1; branch < 2 * sweep->width; branch++)
        g_array_index(sweep->bounds, Bounds, branch) = (Bounds){{NO_ACCESSES, NO_ACCESSES}};
}

static bool meets(const Sweep *sweep, uint32_t branch) {
    const Range *ranges = box_of(sweep, branch);
    for (uint32_t d = 0; d < sweep->rank; d++)
        if (ranges[d].high <= sweep->box[d].low || sweep->box[d].high <= ranges[d].low)
            return false;
    return true;
}

// A vertex between the bound and the touch at hand, or UNBOUNDED if a short search finds none.
static uint32_t shortcut(Sweep *sweep, uint32_t bound) {
    if (bound >= UNBOUNDED)
        return bound;
    uint64_t budget = SHORTCUT_BUDGET;
    const Path path = paths_find(sweep->timeline->paths, bound, sweep->touch->vertex, &budget);
    sweep->visits += SHORTCUT_BUDGET - budget;
    return path.answer == PATH_FOUND ? path.via : UNBOUNDED;
}

// Of two bounds that come before the touch at hand, the earliest bound of both that is plain to see.
static uint32_t merge(const Sweep *sweep, uint32_t a, uint32_t b) {
    if (a == NO_ACCESSES || b == NO_ACCESSES)
        return MIN(a, b);
    const uint32_t later = MAX(a, b);
    uint64_t no_budget = 0;
    if (later == UNBOUNDED || paths_find(sweep->timeline->paths, MIN(a, b), later, &no_budget).answer == PATH_FOUND)
        return later;
    return sweep->touch->vertex;
}

// Reports an earlier access unless it comes before the touch at hand, and from then on takes it that it does.
static uint32_t require_order(Sweep *sweep, const Region *region, uint32_t vertex, Mode mode) {
    sweep->visits++;
    if (vertex < sweep->horizon)
        return sweep->horizon_bound;
    Timeline *timeline = sweep->timeline;
    const Touch *touch = sweep->touch;
    uint64_t no_budget = 0;
    Path path = paths_find(timeline->paths, vertex, touch->vertex, &no_budget);
    if (path.answer == PATH_FOUND)
        return path.via;
    const Party first = {timeline_step_at(timeline, vertex), region->view, mode == WRITES};
    const Party second = {timeline_step_at(timeline, touch->vertex), touch->region->view, touch->mode == WRITES};
    if (sweep->handler->is_settled(sweep->handler->context, first.step, second.step))
        return touch->vertex;
    path = paths_find(timeline->paths, vertex, touch->vertex, &timeline->budget);
    if (path.answer == PATH_NONE)
        sweep->handler->report(sweep->handler->context, first, second);
    return path.answer == PATH_FOUND ? path.via : touch->vertex;
}

static uint32_t visit_readers(Sweep *sweep, const Region *region) {
    uint32_t bound = NO_ACCESSES;
    for (uint32_t i = region->readers; i != NONE; i = sweep->touches[i].next)
        bound = merge(sweep, bound, require_order(sweep, region, sweep->touches[i].vertex, READS));
    return bound;
}

// Sets the touch at hand against the accesses of one mode below a branch. Returns a bound of all of them that comes
// before it, if it learns of one.
static uint32_t visit(Sweep *sweep, uint32_t branch, Mode mode) {
    uint32_t *stored = bound_of(sweep, branch, mode);
    if (*stored == NO_ACCESSES)
        return NO_ACCESSES;
    if (!meets(sweep, branch))
        return UNBOUNDED;
    const Region *region = branch < sweep->width ? NULL : sweep->regions[branch - sweep->width];
    if (region && mode == WRITES)
        return require_order(sweep, region, region->writer, WRITES);
    sweep->visits++;
    uint32_t bound = shortcut(sweep, *stored);
    if (bound != UNBOUNDED)
        return bound;
    if (region) {
        bound = visit_readers(sweep, region);
    } else {
        bound = visit(sweep, 2 * branch, mode);
        bound = merge(sweep, bound, visit(sweep, 2 * branch + 1, mode));
    }
    if (bound != UNBOUNDED)
        *stored = bound;
    return bound;
}

static void record(Sweep *sweep, uint32_t index) {
    Touch *touch = &sweep->touches[index];
    Region *region = touch->region;
    uint32_t *readers_bound = bound_of(sweep, region->leaf, READS);
    if (touch->mode == WRITES) {
        region->writer = touch->vertex;
        region->readers = NONE;
        *readers_bound = NO_ACCESSES;
    } else {
        // A reader stands for those of its region that come before it.
        touch->next = shortcut(sweep, *readers_bound) == UNBOUNDED ? region->readers : NONE;
        region->readers = index;
    }
    for (uint32_t branch = region->leaf; branch; branch /= 2)
        *bound_of(sweep, branch, touch->mode) = UNBOUNDED;
}

static bool sweep_touch(Sweep *sweep, uint32_t index) {
    const Touch *touch = sweep->touch = &sweep->touches[index];
    const Region *region = touch->region;
    sweep->box = box_of(sweep, region->leaf);
    sweep->horizon = 0;
    sweep->visits = 0;
    if (region->writer != NONE) {
        sweep->horizon_bound = require_order(sweep, region, region->writer, WRITES);
        sweep->horizon = region->writer + 1;
    }
    visit(sweep, 1, WRITES);
    if (touch->mode == WRITES)
        visit(sweep, 1, READS);
    record(sweep, index);
    // The base price of a touch is not counted, so that only work that outgrows the file uses up the budget.
    const uint64_t allowance = 4 * (uint64_t)g_bit_storage(sweep->width);
    return timeline_spend(sweep->timeline, 1 + sweep->visits - MIN(sweep->visits, allowance),
                          timeline_step_at(sweep->timeline, touch->vertex));
}

static bool may_conflict(const Touch *touches, uint32_t first) {
    uint32_t i = first;
    while (i != NONE && touches[i].mode == READS)
        i = touches[i].next;
    return i != NONE && touches[first].next != NONE;
}

void find_conflicts(Timeline *timeline, const ConflictHandler *handler) {
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GPtrArray) regions = g_ptr_array_new();
    g_autoptr(GArray) touches = g_array_new(false, false, sizeof(Touch));
    collect(timeline, arena, regions, touches);
    if (!touches->len)
        return;
    g_autoptr(GArray) clusters = form_clusters(regions, touches);
    g_autoptr(GArray) ranges = g_array_new(false, false, sizeof(Range));
    g_autoptr(GArray) bounds = g_array_new(false, false, sizeof(Bounds));
    Sweep sweep = {timeline, handler, &g_array_index(touches, Touch, 0), .ranges = ranges, .bounds = bounds};
    for (uint32_t i = 0; i + 1 < clusters->len; i++) {
        const Cluster *cluster = &g_array_index(clusters, Cluster, i);
        if (!may_conflict(sweep.touches, cluster->first_touch))
            continue;
        plant_tree(&sweep, (Region *const *)&regions->pdata[cluster->first_region],
                   cluster[1].first_region - cluster->first_region);
        for (uint32_t index = cluster->first_touch, next = NONE; index != NONE; index = next) {
            next = sweep.touches[index].next;
            if (!sweep_touch(&sweep, index))
                return;
        }
    }
}
