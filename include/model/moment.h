// One execution of one node in a run, and a failure that is to be traced to one.
#pragma once

#include "model/observation.h"

// Graphs nest no deeper.
enum { MOST_LOOP_DEPTH = 64 };

// Launches and iterations count from 0.
typedef struct {
    NodeId id; // its node is NONE if there is none
    uint64_t launch;
    uint32_t depth;                       // how many loops are around the node
    uint64_t iterations[MOST_LOOP_DEPTH]; // of each, the outermost first
} Moment;

#define NO_MOMENT ((Moment){.id.node = NONE})

// "'loop/body/step' in launch 2, iteration 7". The launch is left out if a run has only one. The caller frees it.
char *moment_text(const Plan *plan, const Moment *moment);
// Gives the diagnostic the moment's node, launch and iteration.
Diagnostic *diag_moment(Diagnostic *diagnostic, const Plan *plan, const Moment *moment);

typedef enum { SYMPTOM_FAULT, SYMPTOM_HANG, SYMPTOM_OVERRUN, SYMPTOM_WRONG, SYMPTOM_NAN } SymptomKind;

// After a fault or a hang the run cannot go on.
static inline bool symptom_ends_run(SymptomKind kind) {
    return kind == SYMPTOM_FAULT || kind == SYMPTOM_HANG;
}

typedef struct {
    SymptomKind kind;
    uint32_t buffer;        // that was overrun, or has the wrong element
    uint64_t index;         // of that element in its view
    uint64_t offset;        // and in the buffer, in bytes
    DType dtype;            // of the element; for NaNs, what untyped memory holds, or DTYPE_COUNT
    Number value;           // that it was found to have
    Number expected;        // or the bound that it broke
    const Plan *plan;       // that of the stage
    Diagnostic *diagnostic; // that reports it
} Symptom;

// The failures of a run so far.
typedef struct {
    const Plan *plan; // of the stage that is running
    GArray *list;     // Symptom
} Symptoms;

// Does nothing if `symptoms` or the symptom's diagnostic is NULL.
void symptoms_add(Symptoms *symptoms, Symptom symptom);
