// Finds accesses that share an element, where one writes and neither comes before the other.
#pragma once

#include "timeline.h"

typedef enum { READS, WRITES } Mode;

// A distinct view. All but `view` and `cluster` is for the sweep to fill in.
typedef struct {
    View view;
    uint32_t cluster;
    uint32_t leaf;
    uint32_t writer;  // a vertex, or NONE
    uint32_t readers; // the head of a list of touches, or NONE
    uint32_t touch_count;
    uint32_t neighbours; // where the list of the regions that overlap it starts, or NONE
} Region;

// One access to a region.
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

// The reads and writes that could race, grouped so that only those of one cluster can share an element.
typedef struct {
    Arena *arena;
    GPtrArray *regions; // in the order of their views
    GArray *touches;    // in dependency order, as is each cluster's list
    GArray *clusters;   // with one more at the end, where the regions of the last one end
    bool has_unknown;   // some access is ACCESS_UNKNOWN
} Touches;

typedef enum {
    TAKES_SURE,       // an ACCESS_UNKNOWN is left out
    TAKES_ALL,        // it counts as a write
    TAKES_UNSILENCED, // likewise, but nodes that allow race-incomplete are left out
} TouchChoice;

Touches touches_collect(Timeline *timeline, TouchChoice choice);
void touches_clear(Touches *all);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Touches, touches_clear)

typedef struct {
    uint32_t step;
    View view;
    bool writes;
} RacingAccess;

typedef struct {
    // True for a pair that needs no second look, as when a pair from the same two entries of the file has been
    // reported.
    bool (*is_settled)(void *context, uint32_t first_step, uint32_t second_step);
    void (*report)(void *context, RacingAccess first, RacingAccess second);
    void *context;
} ConflictHandler;

// Every pair that it reports is a race, and with an edge for each, no race would be left. It does not report all the
// pairs that those edges would order too.
// Returns whether any access is unknown.
bool find_conflicts(Timeline *timeline, TouchChoice choice, const ConflictHandler *handler);
