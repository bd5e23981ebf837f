#pragma once

#include "base/diag.h"

struct Diagnostics {
    bool strict;
    GPtrArray *sources;
    GPtrArray *list;
    GHashTable *seen;
    uint64_t errors;
    uint32_t kept_warnings;
    uint64_t left_out;
};
