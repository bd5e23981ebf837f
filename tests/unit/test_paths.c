#include "base/reachability.h"

#include <stdbool.h>

enum { MOST_VERTICES = 160 };

typedef struct {
    uint32_t count;
    bool reaches[MOST_VERTICES][MOST_VERTICES];
} Closure;

// Edges that reach back a short way make deep graphs, and those that reach far make flat ones.
static Paths *random_graph(GRand *random, Closure *closure) {
    Paths *paths = paths_new();
    closure->count = (uint32_t)g_rand_int_range(random, 1, MOST_VERTICES + 1);
    const int32_t span = g_rand_int_range(random, 1, MOST_VERTICES);
    const int32_t most_edges = g_rand_int_range(random, 1, 6);
    for (uint32_t to = 0; to < closure->count; to++) {
        closure->reaches[to][to] = true;
        for (int32_t left = to ? g_rand_int_range(random, 0, most_edges + 1) : 0; left > 0; left--) {
            const uint32_t from = to - 1 - (uint32_t)g_rand_int_range(random, 0, MIN(span, (int32_t)to));
            paths_add_edge(paths, from);
            for (uint32_t before = 0; before <= from; before++)
                closure->reaches[before][to] |= closure->reaches[before][from];
        }
        g_assert_cmpuint(paths_add_vertex(paths), ==, to);
    }
    return paths;
}

// Returns whether the answer was known.
static bool assert_answer(Paths *paths, const Closure *closure, uint32_t from, uint32_t to, uint64_t budget) {
    const Path path = paths_find(paths, from, to, &budget);
    if (path.answer == PATH_UNKNOWN) {
        g_assert_cmpuint(budget, ==, 0);
        return false;
    }
    g_assert_cmpint(path.answer == PATH_FOUND, ==, closure->reaches[from][to]);
    if (path.answer == PATH_FOUND)
        g_assert_true(closure->reaches[from][path.via] && closure->reaches[path.via][to]);
    return true;
}

static void test_against_closure(void) {
    uint32_t unknown = 0;
    for (uint32_t seed = 0; seed < 150; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autofree Closure *closure = g_new0(Closure, 1);
        g_autoptr(Paths) paths = random_graph(random, closure);
        for (uint32_t from = 0; from < closure->count; from++) {
            for (uint32_t to = 0; to < closure->count; to++) {
                unknown += !assert_answer(paths, closure, from, to, (from + to) % 3);
                g_assert_true(assert_answer(paths, closure, from, to, UINT64_MAX));
            }
        }
    }
    g_assert_cmpuint(unknown, >, 0);
}

static void test_chain_needs_no_search(void) {
    enum { LENGTH = 1000000 };
    g_autoptr(Paths) paths = paths_new();
    for (uint32_t vertex = 0; vertex < LENGTH; vertex++) {
        if (vertex)
            paths_add_edge(paths, vertex - 1);
        paths_add_vertex(paths);
    }
    uint64_t budget = 0;
    g_assert_cmpint(paths_find(paths, 0, LENGTH - 1, &budget).answer, ==, PATH_FOUND);
    g_assert_cmpint(paths_find(paths, LENGTH - 1, 0, &budget).answer, ==, PATH_NONE);
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/paths/against-closure", test_against_closure);
    g_test_add_func("/paths/chain-needs-no-search", test_chain_needs_no_search);
    return g_test_run();
}
