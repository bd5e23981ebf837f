// Labels such as model/layers.3/attention, what the repeated layers among them have in common, and short names for
// functions.
#pragma once

#include "model/plan.h"

#include <string.h>

enum { MOST_LABEL_LEVELS = 64 };

typedef struct Labels Labels;

Labels *labels_new(const Plan *plan);
// From texts, of which any may be NULL.
Labels *labels_of(const GPtrArray *texts);
void labels_free(Labels *labels);

// The first `levels` of a label, or all if it has fewer. These texts last as long as `labels`.
const char *label_start(Labels *labels, const char *label, uint32_t levels);
// With * for each number that counts repeats: one that stands apart, as in layers.3, or that ends a level with others
// below it, as in layer3/attention. Those of fc1 and fc2 stay.
const char *label_folded(Labels *labels, const char *label);
// Whether another label has more levels after these.
bool label_has_children(const Labels *labels, const char *label);
// How many labels, or starts of labels, fold to this one.
uint32_t label_repeats(const Labels *labels, const char *folded);
uint32_t label_levels(const char *label);

static inline const char *label_last_level(const char *label) {
    const char *slash = strrchr(label, '/');
    return slash ? slash + 1 : label;
}

// An identifier from a symbol or a C++ name: its last part, and the names in its template arguments as far as they fit.
const char *function_short_name(Arena *arena, const char *symbol);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Labels, labels_free)
