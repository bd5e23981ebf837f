// What the integers and semaphores that nodes wait for hold, as the steps of a timeline run one by one.
#pragma once

#include "timeline.h"

typedef struct Signals Signals;

// The causes that it gives are vertices of `paths`. To join several writes it adds a vertex that belongs to no step,
// and appends NONE to `order` for it. `carried`, of FlagValue, is what the launch before left; with NULL the launch
// starts from the initial data.
Signals *signals_new(Timeline *timeline, const GArray *carried, Paths *paths, GArray *order);
void signals_free(Signals *signals);

// Enters what a step writes and signals. `vertex` is the step's.
void signals_run(Signals *signals, uint32_t step, uint32_t vertex);

typedef enum {
    WAIT_UNMET,
    WAIT_MAY_BE_MET, // the value is a kernel's, or another process's
    WAIT_MET,
} WaitState;

typedef struct {
    WaitState state;
    uint32_t cause; // the vertex that follows the writes that the wait sees, or NONE
    uint64_t bits;  // what it sees, unless that is unknown
} WaitPrediction;

// A value that met a wait and was then overwritten. Unless the wait comes after that, it may have seen the value.
typedef struct {
    uint32_t cause;     // the vertex that wrote it, or NONE for the initial data
    uint32_t overwrite; // a vertex, or NONE if there was no such value
} EarlierChance;

bool step_is_wait(const Timeline *timeline, uint32_t step);
WaitPrediction signals_predict_wait(const Signals *signals, uint32_t wait_step);
EarlierChance signals_earlier_chance(const Signals *signals, uint32_t wait_step);

// The rest are for the end of the launch.

// Appends a FlagValue for each integer whose value is known. If a kernel wrote it last and a wait then passed, it is
// taken to hold the value that this wait asked for.
void signals_list_flags(const Signals *signals, GArray *flags);
// The vertex of the first write, outside the setup, to what a step waits for; or NONE.
uint32_t signals_first_write(const Signals *signals, uint32_t wait_step);
// Whether one of `flags` meets the wait.
bool signals_is_met_by(const Signals *signals, uint32_t wait_step, const GArray *flags);

// The highest value that the semaphore has had.
uint64_t signals_semaphore_value(const Signals *signals, uint32_t semaphore);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Signals, signals_free)
