// A thread that raises an alarm when an activity outlasts the timeout.
#include "base/watchdog.h"

#include "base/clock.h"

#include <glib.h>

// The thread polls and is never woken, since a wake-up would disturb the sample that follows.
enum { LOOK_EVERY_US = 50000 };

static struct {
    GMutex lock;
    GThread *thread;
    double limit_us;
    WatchdogAlarm *alarm;
    void *context;
    const char *activity; // NULL at rest
    double deadline;
    unsigned depth;
} watchdog;

// The lock stays held, which stops the watched thread from going on under the alarm.
static void alarm_if_late(void) {
    if (watchdog.activity && monotonic_us() > watchdog.deadline)
        watchdog.alarm(watchdog.activity, watchdog.context);
}

static gpointer watch(G_GNUC_UNUSED gpointer unused) {
    for (;;) {
        g_usleep(LOOK_EVERY_US);
        g_mutex_lock(&watchdog.lock);
        alarm_if_late();
        g_mutex_unlock(&watchdog.lock);
    }
    return NULL;
}

void watchdog_set(double limit_us, WatchdogAlarm *alarm, void *context) {
    g_mutex_lock(&watchdog.lock);
    watchdog.limit_us = limit_us;
    watchdog.alarm = alarm;
    watchdog.context = context;
    if (limit_us > 0 && !watchdog.thread)
        watchdog.thread = g_thread_new("watchdog", watch, NULL);
    g_mutex_unlock(&watchdog.lock);
}

void watchdog_begin(const char *activity) {
    g_mutex_lock(&watchdog.lock);
    if (!watchdog.depth++ && watchdog.limit_us > 0) {
        watchdog.activity = activity;
        watchdog.deadline = monotonic_us() + watchdog.limit_us;
    }
    g_mutex_unlock(&watchdog.lock);
}

void watchdog_end(void) {
    g_mutex_lock(&watchdog.lock);
    alarm_if_late();
    if (!--watchdog.depth)
        watchdog.activity = NULL;
    g_mutex_unlock(&watchdog.lock);
}
