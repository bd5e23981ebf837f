// Accesses are swept in dependency order. Each distinct view, a region, keeps its last writer and the readers since.
// Regions that lie near each other form a cluster, under a tree of bounding boxes that finds those that overlap in any
// number of dimensions. Each branch of the tree remembers a vertex that follows all accesses below it, so that a
// thousand readers after a thousand writers take two thousand questions and not a million.
#include "conflicts.h"

enum { FORKS = 4, MOST_LEVELS = 16 };
// A region that is touched often and meets few others gets a list of those, which is quicker than the tree.
enum { OFTEN = 4, FEW_NEIGHBOURS = 32 };
// What a search may cost whose answer would only save work.
enum { SHORTCUT_BUDGET = 32 };

// A bound is a vertex that some accesses all come before, or are; or one of these.
#define NO_ACCESSES NONE
#define UNBOUNDED (NONE - 1)

// The indexes of a box in one dimension, from `low` to below `high`.
typedef struct {
    uint64_t low;
    uint64_t high;
} IndexSpan;

typedef struct {
    uint32_t by_mode[2];
} Bounds;

typedef struct {
    Timeline *timeline;
    const ConflictHandler *handler;
    Touch *touches;
    GArray *neighbours; // uint32_t: lists of leaves, each ended by NONE

    // The cluster at hand. Level 0 of its tree has a leaf for each region, and each branch above has FORKS children.
    Region *const *regions;
    uint32_t rank;
    uint32_t height;                   // the level of the root
    uint32_t level_start[MOST_LEVELS]; // in these two arrays. Each level is filled up to a multiple of FORKS
    IndexSpan *ranges;                 // `rank` for each branch
    Bounds *bounds;
    size_t capacity; // of each of the two, in items

    // The touch at hand. Accesses that were swept before the last writer of its region have been held against that
    // writer, and need no second look.
    const Touch *touch;
    const IndexSpan *box;
    uint32_t horizon;       // that writer's vertex plus 1, or 0
    uint32_t horizon_bound; // the bound that stands for all of those accesses
    uint64_t visits;
} ConflictSearch;

static IndexSpan *box_of(const ConflictSearch *sweep, uint32_t branch) {
    return &sweep->ranges[(size_t)branch * sweep->rank];
}

// Returns the number of branches.
static uint32_t lay_out_levels(ConflictSearch *sweep, uint32_t leaves) {
    uint32_t start = 0;
    sweep->height = 0;
    for (uint32_t count = leaves; count > 1; start += count * FORKS) {
        sweep->level_start[sweep->height++] = start;
        count = (count + FORKS - 1) / FORKS;
    }
    sweep->level_start[sweep->height] = start;
    if (!sweep->bounds || (size_t)(start + 1) * sweep->rank > sweep->capacity) {
        sweep->capacity = (size_t)(start + 1) * sweep->rank;
        sweep->ranges = g_renew(IndexSpan, sweep->ranges, sweep->capacity);
        sweep->bounds = g_renew(Bounds, sweep->bounds, sweep->capacity);
    }
    return start + 1;
}

static void plant_leaf(const ConflictSearch *sweep, uint32_t leaf, const Shape *shape) {
    Region *region = sweep->regions[leaf];
    IndexSpan *ranges = box_of(sweep, leaf);
    region->leaf = leaf;
    if (shape->rank == 1) {
        *ranges = (IndexSpan){region->view.first, region->view.end};
        return;
    }
    const Box box = view_box(region->view, shape);
    for (uint32_t d = 0; d < sweep->rank; d++)
        ranges[d] = (IndexSpan){box.low[d], box.low[d] + box.extent[d]};
}

static void plant_tree(ConflictSearch *sweep, Region *const *regions, uint32_t count) {
    const Shape *shape = &plan_buffer(sweep->timeline->plan, regions[0]->view.buffer)->shape;
    sweep->regions = regions;
    sweep->rank = shape->rank;
    const uint32_t branches = lay_out_levels(sweep, count);
    for (uint32_t branch = 0; branch < branches; branch++) {
        sweep->bounds[branch] = (Bounds){{NO_ACCESSES, NO_ACCESSES}};
        for (uint32_t d = 0; d < sweep->rank; d++)
            box_of(sweep, branch)[d] = (IndexSpan){UINT64_MAX, 0};
    }
    for (uint32_t leaf = 0; leaf < count; leaf++)
        plant_leaf(sweep, leaf, shape);
    for (uint32_t level = 0; level < sweep->height; level++) {
        const uint32_t *start = &sweep->level_start[level];
        for (uint32_t i = 0; i < start[1] - start[0]; i++) {
            const IndexSpan *own = box_of(sweep, start[0] + i);
            IndexSpan *parent = box_of(sweep, start[1] + i / FORKS);
            for (uint32_t d = 0; d < sweep->rank; d++)
                parent[d] = (IndexSpan){MIN(parent[d].low, own[d].low), MAX(parent[d].high, own[d].high)};
        }
    }
}

// A bit for each of FORKS branches that shares an element with the touch at hand. It has no jumps to mispredict.
static uint32_t meeting(const ConflictSearch *sweep, uint32_t first) {
    uint32_t bits = (1U << FORKS) - 1;
    for (uint32_t d = 0; d < sweep->rank; d++) {
        for (uint32_t k = 0; k < FORKS; k++) {
            const IndexSpan range = box_of(sweep, first + k)[d];
            bits &= ~((uint32_t)((range.high <= sweep->box[d].low) | (sweep->box[d].high <= range.low)) << k);
        }
    }
    return bits;
}

// A vertex between the bound and the touch at hand, or UNBOUNDED if a short search finds none.
static uint32_t shortcut(ConflictSearch *sweep, uint32_t bound) {
    if (bound >= UNBOUNDED)
        return bound;
    uint64_t budget = SHORTCUT_BUDGET;
    const Path path = paths_find(sweep->timeline->paths, bound, sweep->touch->vertex, &budget);
    sweep->visits += SHORTCUT_BUDGET - budget;
    return path.answer == PATH_FOUND ? path.via : UNBOUNDED;
}

// One bound for two that both come before the touch at hand: the later one if the index shows that it follows the
// other, and else the touch's own vertex.
static uint32_t merge(const ConflictSearch *sweep, uint32_t a, uint32_t b) {
    if (a == NO_ACCESSES || b == NO_ACCESSES)
        return MIN(a, b);
    const uint32_t later = MAX(a, b);
    uint64_t no_budget = 0;
    if (later == UNBOUNDED || paths_find(sweep->timeline->paths, MIN(a, b), later, &no_budget).answer == PATH_FOUND)
        return later;
    return sweep->touch->vertex;
}

// Reports a race unless a path leads from the earlier access to the touch at hand. Returns a bound of that access.
// After a report this is the touch's own vertex, as if the missing edge had been added.
static uint32_t require_order(ConflictSearch *sweep, const Region *region, uint32_t vertex, Mode mode) {
    sweep->visits++;
    if (vertex < sweep->horizon)
        return sweep->horizon_bound;
    Timeline *timeline = sweep->timeline;
    const Touch *touch = sweep->touch;
    uint64_t no_budget = 0;
    Path path = paths_find(timeline->paths, vertex, touch->vertex, &no_budget);
    if (path.answer == PATH_FOUND)
        return path.via;
    const RacingAccess first = {timeline_step_at(timeline, vertex), region->view, mode == WRITES};
    const RacingAccess second = {timeline_step_at(timeline, touch->vertex), touch->region->view, touch->mode == WRITES};
    if (sweep->handler->is_settled(sweep->handler->context, first.step, second.step))
        return touch->vertex;
    path = paths_find(timeline->paths, vertex, touch->vertex, &timeline->budget);
    if (path.answer == PATH_NONE)
        sweep->handler->report(sweep->handler->context, first, second);
    else if (path.answer == PATH_UNKNOWN)
        timeline_spend(timeline, UINT64_MAX, second.step);
    return path.answer == PATH_FOUND ? path.via : touch->vertex;
}

static uint32_t visit_readers(ConflictSearch *sweep, const Region *region) {
    uint32_t bound = NO_ACCESSES;
    for (uint32_t i = region->readers; i != NONE; i = sweep->touches[i].next)
        bound = merge(sweep, bound, require_order(sweep, region, sweep->touches[i].vertex, READS));
    return bound;
}

static uint32_t visit(ConflictSearch *sweep, uint32_t level, uint32_t index, Mode mode);

static uint32_t visit_children(ConflictSearch *sweep, uint32_t level, uint32_t index, Mode mode) {
    const uint32_t first = sweep->level_start[level - 1] + index * FORKS;
    uint32_t occupied = 0;
    for (uint32_t k = 0; k < FORKS; k++)
        occupied |= (uint32_t)(sweep->bounds[first + k].by_mode[mode] != NO_ACCESSES) << k;
    uint32_t left = occupied & meeting(sweep, first);
    uint32_t bound = left == occupied ? NO_ACCESSES : UNBOUNDED;
    for (; left; left &= left - 1)
        bound = merge(sweep, bound, visit(sweep, level - 1, index * FORKS + (uint32_t)__builtin_ctz(left), mode));
    return bound;
}

// Sets the touch at hand against the accesses of one mode below a branch whose box it meets. Returns a bound of all of
// them that comes before it, if it learns of one.
static uint32_t visit(ConflictSearch *sweep, uint32_t level, uint32_t index, Mode mode) {
    uint32_t *stored = &sweep->bounds[sweep->level_start[level] + index].by_mode[mode];
    if (!level && mode == WRITES && *stored != NO_ACCESSES)
        return require_order(sweep, sweep->regions[index], sweep->regions[index]->writer, WRITES);
    sweep->visits++;
    uint32_t bound = shortcut(sweep, *stored);
    if (bound != UNBOUNDED)
        return bound;
    bound = level ? visit_children(sweep, level, index, mode) : visit_readers(sweep, sweep->regions[index]);
    if (bound != UNBOUNDED)
        *stored = bound;
    return bound;
}

// Appends the leaves below a branch that the touch at hand meets. False once the list would grow beyond `most`.
static bool append_leaves(ConflictSearch *sweep, uint32_t level, uint32_t index, uint32_t most) {
    sweep->visits++;
    if (!level)
        return g_array_append_val(sweep->neighbours, index)->len <= most;
    for (uint32_t left = meeting(sweep, sweep->level_start[level - 1] + index * FORKS); left; left &= left - 1)
        if (!append_leaves(sweep, level - 1, index * FORKS + (uint32_t)__builtin_ctz(left), most))
            return false;
    return true;
}

static void list_neighbours(ConflictSearch *sweep, Region *region) {
    const uint32_t first = sweep->neighbours->len;
    if (append_leaves(sweep, sweep->height, 0, first + FEW_NEIGHBOURS)) {
        region->neighbours = first;
        g_array_append_val(sweep->neighbours, (uint32_t){NONE});
    } else {
        g_array_set_size(sweep->neighbours, first);
    }
}

static void visit_overlaps(ConflictSearch *sweep, const Region *region, Mode mode) {
    if (region->neighbours == NONE) {
        visit(sweep, sweep->height, 0, mode);
        return;
    }
    for (const uint32_t *leaf = &g_array_index(sweep->neighbours, uint32_t, region->neighbours); *leaf != NONE; leaf++)
        if (sweep->bounds[*leaf].by_mode[mode] != NO_ACCESSES)
            visit(sweep, 0, *leaf, mode);
}

static void record(ConflictSearch *sweep, uint32_t index) {
    Touch *touch = &sweep->touches[index];
    Region *region = touch->region;
    uint32_t *readers_bound = &sweep->bounds[region->leaf].by_mode[READS];
    if (touch->mode == WRITES) {
        region->writer = touch->vertex;
        region->readers = NONE;
        *readers_bound = NO_ACCESSES;
    } else {
        // A reader stands for those of its region that come before it.
        touch->next = shortcut(sweep, *readers_bound) == UNBOUNDED ? region->readers : NONE;
        region->readers = index;
    }
    for (uint32_t level = 0, at = region->leaf; level <= sweep->height; level++, at /= FORKS)
        sweep->bounds[sweep->level_start[level] + at].by_mode[touch->mode] = UNBOUNDED;
}

static bool sweep_touch(ConflictSearch *sweep, uint32_t index) {
    const Touch *touch = sweep->touch = &sweep->touches[index];
    Region *region = touch->region;
    sweep->box = box_of(sweep, region->leaf);
    sweep->horizon = 0;
    sweep->visits = 0;
    if (region->writer != NONE) {
        sweep->horizon_bound = require_order(sweep, region, region->writer, WRITES);
        sweep->horizon = region->writer + 1;
    }
    if (++region->touch_count == OFTEN && sweep->height)
        list_neighbours(sweep, region);
    visit_overlaps(sweep, region, WRITES);
    if (touch->mode == WRITES)
        visit_overlaps(sweep, region, READS);
    record(sweep, index);
    // The base price of a touch is not counted, so that only work that outgrows the file uses up the budget.
    const uint64_t allowance = FEW_NEIGHBOURS + 2ULL * FORKS * sweep->height;
    return timeline_spend(sweep->timeline, 1 + sweep->visits - MIN(sweep->visits, allowance),
                          timeline_step_at(sweep->timeline, touch->vertex));
}

static bool may_conflict(const Touch *touches, uint32_t first) {
    uint32_t i = first;
    while (i != NONE && touches[i].mode == READS)
        i = touches[i].next;
    return i != NONE && touches[first].next != NONE;
}

bool find_conflicts(Timeline *timeline, TouchChoice choice, const ConflictHandler *handler) {
    g_auto(Touches) all = touches_collect(timeline, choice);
    g_autoptr(GArray) neighbours = g_array_new(false, false, sizeof(uint32_t));
    ConflictSearch sweep = {timeline, handler, &g_array_index(all.touches, Touch, 0), neighbours};
    bool has_budget = true;
    for (uint32_t i = 0; i + 1 < all.clusters->len && has_budget; i++) {
        const Cluster *cluster = &g_array_index(all.clusters, Cluster, i);
        if (!may_conflict(sweep.touches, cluster->first_touch))
            continue;
        plant_tree(&sweep, (Region *const *)&all.regions->pdata[cluster->first_region],
                   cluster[1].first_region - cluster->first_region);
        for (uint32_t index = cluster->first_touch, next = NONE; index != NONE && has_budget; index = next) {
            next = sweep.touches[index].next;
            has_budget = sweep_touch(&sweep, index);
        }
    }
    g_free(sweep.ranges);
    g_free(sweep.bounds);
    return all.has_unknown;
}
