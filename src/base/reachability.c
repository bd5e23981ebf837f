// Answers whether one vertex reaches another. The index holds two spanning forests, one grown each way, and where each
// vertex meets the trunk, which is a longest path. Vertices whose searches keep costing much become landmarks, for
// which every answer is stored.
#include "base/reachability.h"

#include "base/limits.h"

typedef enum { BACKWARD, FORWARD } Direction;

enum { MOST_LANDMARKS = 32, SHORT_SEARCH = 8 };

// A vertex's subtree has the preorder numbers from `first` on.
typedef struct {
    uint32_t first;
    uint32_t size;
} Subtree;

typedef struct {
    Subtree subtree[2]; // by Direction: in the forest whose parents lie that way
    uint32_t depth;     // the edges on the longest path to it
    uint32_t leaves;    // the last vertex of the trunk that reaches it, plus 1; or 0
    uint32_t joins;     // the first vertex of the trunk that it reaches, or NONE
    uint32_t mark;      // the search that saw it last, plus that one's Direction
} VertexLabel;

typedef struct {
    uint32_t landmarks[2]; // by Direction: a bit for each that lies that way
    uint32_t cost;         // of the searches that began or ended here
} LandmarkPaths;

struct Paths {
    uint32_t count;
    GArray *starts[2]; // by Direction: where each vertex's neighbours start, and where the last one's end
    GArray *neighbours[2];
    GArray *stacks[2];
    VertexLabel *labels;
    LandmarkPaths *landmark_paths;
    uint32_t landmarks[MOST_LANDMARKS];
    uint32_t landmark_count;
    uint32_t search;
};

static GArray *new_numbers(void) {
    return g_array_new(false, true, sizeof(uint32_t));
}

Paths *paths_new(void) {
    Paths *paths = g_new0(Paths, 1);
    for (Direction way = BACKWARD; way <= FORWARD; way++) {
        paths->starts[way] = new_numbers();
        paths->neighbours[way] = new_numbers();
        paths->stacks[way] = new_numbers();
    }
    g_array_set_size(paths->starts[BACKWARD], 1);
    return paths;
}

void paths_free(Paths *paths) {
    if (!paths)
        return;
    for (Direction way = BACKWARD; way <= FORWARD; way++) {
        g_array_unref(paths->starts[way]);
        g_array_unref(paths->neighbours[way]);
        g_array_unref(paths->stacks[way]);
    }
    g_free(paths->labels);
    g_free(paths->landmark_paths);
    g_free(paths);
}

void paths_add_edge(Paths *paths, uint32_t from) {
    g_array_append_val(paths->neighbours[BACKWARD], from);
}

uint32_t paths_add_vertex(Paths *paths) {
    g_array_append_val(paths->starts[BACKWARD], paths->neighbours[BACKWARD]->len);
    return paths->count++;
}

static Vertices neighbours(const Paths *paths, Direction way, uint32_t vertex) {
    const uint32_t *start = &g_array_index(paths->starts[way], uint32_t, vertex);
    if (start[0] == start[1])
        return (Vertices){0};
    return (Vertices){&g_array_index(paths->neighbours[way], uint32_t, start[0]), start[1] - start[0]};
}

Vertices paths_predecessors(const Paths *paths, uint32_t vertex) {
    return neighbours(paths, BACKWARD, vertex);
}

static void reverse_edges(Paths *paths) {
    if (paths->starts[FORWARD]->len)
        return;
    const GArray *sources = paths->neighbours[BACKWARD];
    uint32_t *starts = &g_array_index(g_array_set_size(paths->starts[FORWARD], paths->count + 1), uint32_t, 0);
    g_array_set_size(paths->neighbours[FORWARD], sources->len);
    for (uint32_t i = 0; i < sources->len; i++)
        starts[g_array_index(sources, uint32_t, i)]++;
    for (uint32_t vertex = 0; vertex < paths->count; vertex++)
        starts[vertex + 1] += starts[vertex];
    for (uint32_t vertex = paths->count; vertex-- > 0;) {
        const Vertices before = neighbours(paths, BACKWARD, vertex);
        for (uint32_t i = 0; i < before.count; i++)
            g_array_index(paths->neighbours[FORWARD], uint32_t, --starts[before.items[i]]) = vertex;
    }
}

Vertices paths_successors(Paths *paths, uint32_t vertex) {
    reverse_edges(paths);
    return neighbours(paths, FORWARD, vertex);
}

// The k-th vertex of a walk that comes to each after all that lie `way` from it.
static uint32_t walk(const Paths *paths, Direction way, uint32_t k) {
    return way == BACKWARD ? k : paths->count - 1 - k;
}

// Each vertex hangs from the neighbour with the longest path behind it, which the most others tend to reach.
static void choose_parents(const Paths *paths, Direction way, uint32_t *parents, uint32_t *depths) {
    for (uint32_t k = 0; k < paths->count; k++) {
        const uint32_t vertex = walk(paths, way, k);
        const Vertices near = neighbours(paths, way, vertex);
        parents[vertex] = NONE;
        depths[vertex] = 0;
        for (uint32_t i = 0; i < near.count; i++) {
            if (depths[near.items[i]] >= depths[vertex]) {
                parents[vertex] = near.items[i];
                depths[vertex] = depths[near.items[i]] + 1;
            }
        }
    }
}

static void number_forest(Paths *paths, Direction way, const uint32_t *parents) {
    // At first each number counts from the parent's.
    uint32_t taken = 0;
    for (uint32_t k = paths->count; k-- > 0;) {
        const uint32_t vertex = walk(paths, way, k);
        Subtree *own = &paths->labels[vertex].subtree[way];
        uint32_t *siblings = parents[vertex] == NONE ? &taken : &paths->labels[parents[vertex]].subtree[way].size;
        own->first = *siblings + 1;
        *siblings += ++own->size;
    }
    for (uint32_t k = 0; k < paths->count; k++) {
        const uint32_t vertex = walk(paths, way, k);
        if (parents[vertex] != NONE)
            paths->labels[vertex].subtree[way].first += paths->labels[parents[vertex]].subtree[way].first;
    }
}

// The trunk is a longest path, so it passes through every vertex that all others are before or after.
static void meet_trunk(Paths *paths, const uint32_t *parents, const uint32_t *depths) {
    VertexLabel *labels = paths->labels;
    uint32_t deepest = 0;
    for (uint32_t vertex = 0; vertex < paths->count; vertex++) {
        labels[vertex].depth = depths[vertex];
        labels[vertex].joins = NONE;
        deepest = depths[vertex] > depths[deepest] ? vertex : deepest;
    }
    for (uint32_t vertex = deepest; vertex != NONE; vertex = parents[vertex]) {
        labels[vertex].leaves = vertex + 1;
        labels[vertex].joins = vertex;
    }
    for (uint32_t early = 0, late = paths->count - 1; early < paths->count; early++, late--) {
        const Vertices before = neighbours(paths, BACKWARD, early);
        for (uint32_t i = 0; i < before.count; i++)
            labels[early].leaves = MAX(labels[early].leaves, labels[before.items[i]].leaves);
        const Vertices after = neighbours(paths, FORWARD, late);
        for (uint32_t i = 0; i < after.count; i++)
            labels[late].joins = MIN(labels[late].joins, labels[after.items[i]].joins);
    }
}

static void build_index(Paths *paths) {
    reverse_edges(paths);
    paths->labels = g_new0(VertexLabel, paths->count);
    g_autofree uint32_t *parents = g_new0(uint32_t, paths->count);
    g_autofree uint32_t *depths = g_new0(uint32_t, paths->count);
    choose_parents(paths, FORWARD, parents, depths);
    number_forest(paths, FORWARD, parents);
    choose_parents(paths, BACKWARD, parents, depths);
    number_forest(paths, BACKWARD, parents);
    meet_trunk(paths, parents, depths);
}

static void add_landmark(Paths *paths, uint32_t landmark) {
    const uint32_t bit = 1U << paths->landmark_count;
    paths->landmarks[paths->landmark_count++] = landmark;
    for (Direction way = BACKWARD; way <= FORWARD; way++) {
        paths->landmark_paths[landmark].landmarks[way] |= bit;
        for (uint32_t k = walk(paths, way, landmark) + 1; k < paths->count; k++) {
            const uint32_t vertex = walk(paths, way, k);
            const Vertices near = neighbours(paths, way, vertex);
            for (uint32_t i = 0; i < near.count; i++)
                paths->landmark_paths[vertex].landmarks[way] |= paths->landmark_paths[near.items[i]].landmarks[way];
        }
    }
}

// A vertex becomes a landmark once its searches have cost about as much as making it one does.
static void charge(Paths *paths, uint32_t vertex, uint32_t cost) {
    if (!paths->landmark_paths)
        paths->landmark_paths = g_new0(LandmarkPaths, paths->count);
    paths->landmark_paths[vertex].cost += cost;
    if (paths->landmark_paths[vertex].cost > paths->neighbours[BACKWARD]->len / 4 &&
        paths->landmark_count < MOST_LANDMARKS)
        add_landmark(paths, vertex);
}

static bool holds(Subtree outer, Subtree inner) {
    return inner.first - outer.first < outer.size;
}

static Path look_up_landmarks(const Paths *paths, uint32_t from, uint32_t to) {
    const uint32_t *a = paths->landmark_paths[from].landmarks;
    const uint32_t *b = paths->landmark_paths[to].landmarks;
    if (a[FORWARD] & b[BACKWARD])
        return (Path){PATH_FOUND, paths->landmarks[g_bit_nth_lsf(a[FORWARD] & b[BACKWARD], -1)]};
    return (Path){(a[BACKWARD] & ~b[BACKWARD]) || (b[FORWARD] & ~a[FORWARD]) ? PATH_NONE : PATH_UNKNOWN};
}

static Path look_up(const Paths *paths, uint32_t from, uint32_t to) {
    const VertexLabel *a = &paths->labels[from];
    const VertexLabel *b = &paths->labels[to];
    if (holds(a->subtree[BACKWARD], b->subtree[BACKWARD]))
        return (Path){PATH_FOUND, from};
    if (from > to || a->depth >= b->depth || a->leaves > b->leaves || a->joins > b->joins)
        return (Path){PATH_NONE};
    if (a->joins < b->leaves)
        return (Path){PATH_FOUND, a->joins};
    if (holds(b->subtree[FORWARD], a->subtree[FORWARD]))
        return (Path){PATH_FOUND, to};
    return paths->landmark_count ? look_up_landmarks(paths, from, to) : (Path){PATH_UNKNOWN};
}

// Follows one edge from one end of a search. `pending` is what is left of the edges of the vertex at hand.
static Path advance(Paths *paths, Direction way, Vertices *pending, uint32_t from, uint32_t to) {
    GArray *stack = paths->stacks[way];
    while (!pending->count) {
        if (!stack->len)
            return (Path){PATH_NONE};
        *pending = neighbours(paths, way, g_array_index(stack, uint32_t, --stack->len));
    }
    const uint32_t vertex = *pending->items++;
    pending->count--;
    uint32_t *mark = &paths->labels[vertex].mark;
    if (*mark == paths->search + way)
        return (Path){PATH_UNKNOWN};
    if (*mark == paths->search + !way)
        return (Path){PATH_FOUND, vertex};
    *mark = paths->search + way;
    const Path rest = way == FORWARD ? look_up(paths, vertex, to) : look_up(paths, from, vertex);
    if (rest.answer == PATH_UNKNOWN)
        g_array_append_val(stack, vertex);
    return rest.answer == PATH_FOUND ? rest : (Path){PATH_UNKNOWN};
}

// The two ends take turns edge by edge, so that a vertex with a million edges holds up neither.
static Path search(Paths *paths, uint32_t from, uint32_t to, uint64_t *budget) {
    if (paths->search >= UINT32_MAX - 2) {
        for (uint32_t vertex = 0; vertex < paths->count; vertex++)
            paths->labels[vertex].mark = 0;
        paths->search = 0;
    }
    paths->search += 2;
    Vertices pending[2] = {[BACKWARD] = neighbours(paths, BACKWARD, to), [FORWARD] = neighbours(paths, FORWARD, from)};
    paths->stacks[BACKWARD]->len = paths->stacks[FORWARD]->len = 0;
    Path path = {PATH_UNKNOWN};
    for (Direction way = FORWARD; path.answer == PATH_UNKNOWN && *budget; way = !way, --*budget)
        path = advance(paths, way, &pending[way], from, to);
    return path;
}

Path paths_find(Paths *paths, uint32_t from, uint32_t to, uint64_t *budget) {
    if (from >= to)
        return (Path){from == to ? PATH_FOUND : PATH_NONE, from};
    // A chain needs no index.
    const Vertices before = neighbours(paths, BACKWARD, to);
    if (before.count && before.items[0] == from)
        return (Path){PATH_FOUND, from};
    if (!paths->labels)
        build_index(paths);
    Path path = look_up(paths, from, to);
    if (path.answer != PATH_UNKNOWN)
        return path;
    const uint64_t allowed = *budget;
    path = search(paths, from, to, budget);
    const uint32_t cost = (uint32_t)(allowed - *budget);
    if (cost > SHORT_SEARCH) {
        charge(paths, from, cost);
        charge(paths, to, cost);
    }
    return path;
}
