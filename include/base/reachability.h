// Is there a path from one vertex to another, in an acyclic graph of millions?
//
// Vertices are added in dependency order and numbered from 0. None may be added after the first question. An index,
// built in linear time, answers most questions at once. The rest take a search, which a budget bounds.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct Paths Paths;

Paths *paths_new(void);
void paths_free(Paths *paths);

// An edge into the vertex that is added next.
void paths_add_edge(Paths *paths, uint32_t from);
uint32_t paths_add_vertex(Paths *paths);

typedef struct {
    const uint32_t *items;
    uint32_t count;
} Vertices;

Vertices paths_predecessors(const Paths *paths, uint32_t vertex);
// No vertex may be added after this.
Vertices paths_successors(Paths *paths, uint32_t vertex);

typedef enum { PATH_NONE, PATH_FOUND, PATH_UNKNOWN } PathAnswer;

typedef struct {
    PathAnswer answer;
    uint32_t via; // a vertex on the path, perhaps one of its ends, from which others are likely to be reached too
} Path;

// A vertex has a path to itself. Each edge that is followed takes one from `budget`; with none left, the answer is
// PATH_UNKNOWN unless the index has it.
Path paths_find(Paths *paths, uint32_t from, uint32_t to, uint64_t *budget);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Paths, paths_free)
