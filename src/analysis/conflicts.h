// Finds accesses that share an element, where one writes and neither comes before the other.
#pragma once

#include "timeline.h"

typedef struct {
    uint32_t step;
    View view;
    bool writes;
} Party;

typedef struct {
    // True for a pair that needs no second look, as when its like has been reported.
    bool (*is_settled)(void *context, uint32_t first_step, uint32_t second_step);
    void (*report)(void *context, Party first, Party second);
    void *context;
} ConflictHandler;

// Every pair that it reports is a race, and with an edge for each, no race would be left. It does not report all the
// pairs that those edges would order too.
// Unknown accesses are either left out, or count as writes. Returns whether there are any.
bool find_conflicts(Timeline *timeline, bool takes_unknown, const ConflictHandler *handler);
