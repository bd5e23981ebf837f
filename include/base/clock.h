// The clock by which everything is timed.
#pragma once

#include <time.h>

// GLib's clock counts whole microseconds, and a launch takes only about two.
static inline double monotonic_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}
