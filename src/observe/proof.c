// Runs each logged node on nothing but its inputs, amid poison.
#include "observer.h"

#include <string.h>

// Sets the FOUND_ bits. A stray among them was made by an earlier node.
static bool run_amid_poison(const NodeObserver *observer, const LoggedRun *run, bool is_second, uint32_t *found) {
    const Tracker *tracker = observer->tracker;
    const size_t count = run->values ? build_of(observer, run->id)->plan->conditionals->len : 0;
    g_autofree uint32_t *values = g_memdup2(run->values, count * sizeof *values);
    if (!pieces_act(tracker, run->pieces, PIECE_LOAD, is_second) ||
        !launch_observed(observer, run->id, LAUNCH_EXPERIMENT, values) ||
        !pieces_act(tracker, run->pieces, PIECE_CHECK, is_second) || !tracker_take_found(tracker, found))
        return false;
    *found |=
        values && run->values && memcmp(values, run->values + count, count * sizeof *values) != 0 ? FOUND_MISMATCH : 0;
    return true;
}

static bool scan(const Tracker *tracker, bool is_second, bool *has_stray) {
    uint32_t found = 0;
    const bool ok =
        pieces_act(tracker, tracker->everything, PIECE_SCAN, is_second) && tracker_take_found(tracker, &found);
    *has_stray |= found != 0;
    return ok;
}

// To look at all memory after each node takes long, so it is done only once a pass without that has met a stray.
static bool make_pass(NodeObserver *observer, bool is_second, bool scans_each, bool *has_stray) {
    const Tracker *tracker = observer->tracker;
    if (!pieces_act(tracker, tracker->everything, PIECE_POISON, is_second))
        return false;
    for (uint32_t i = 0; i < observer->log->len && !*has_stray; i++) {
        const LoggedRun *run = &g_array_index(observer->log, LoggedRun, i);
        uint32_t found = 0;
        bool is_to_blame = false;
        if (is_opaque(observer, run->id))
            continue;
        if (!run_amid_poison(observer, run, is_second, &found) ||
            (scans_each && !scan(tracker, is_second, &is_to_blame)))
            return false;
        *has_stray = found & FOUND_STRAY;
        if (is_to_blame || (!*has_stray && found & FOUND_MISMATCH))
            make_opaque(observer, run->id, is_to_blame ? OPAQUE_UNSEEN_WRITE : OPAQUE_OTHER_RESULT);
    }
    return scan(tracker, is_second, has_stray);
}

bool prove_log(NodeObserver *observer) {
    Tracker *tracker = observer->tracker;
    if (!observer->log->len)
        return true;
    bool ok = pieces_act(tracker, tracker->everything, PIECE_SAVE, false);
    for (int pass = 0; ok && pass < 2; pass++) {
        const uint32_t opaque = observer->observation->opaque->len;
        bool has_stray = false;
        ok = make_pass(observer, pass, false, &has_stray);
        if (!ok || !has_stray)
            continue;
        has_stray = false;
        ok = make_pass(observer, pass, true, &has_stray);
        // If none is to blame this time, one strays only now and then, and it may be any.
        const bool is_blamed = observer->observation->opaque->len > opaque;
        for (uint32_t i = 0; i < observer->log->len && !is_blamed; i++)
            make_opaque(observer, g_array_index(observer->log, LoggedRun, i).id, OPAQUE_UNSEEN_WRITE);
    }
    g_array_set_size(observer->log, 0);
    log_return(tracker, (LogMark){0});
    return ok && pieces_act(tracker, tracker->everything, PIECE_RESTORE, false);
}
