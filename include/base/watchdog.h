// Ends the process when something takes too long. It never calls CUDA, so it works while a driver call blocks.
#pragma once

// Runs on the watchdog's thread, or on the caller's if the work ended late, and must end the process.
typedef void WatchdogAlarm(const char *activity, void *context);

// A limit of 0 is none.
void watchdog_set(double limit_us, WatchdogAlarm *alarm, void *context);
// Around one activity, such as "compiling". Of nested pairs the outermost counts. Cheap enough for every sample.
void watchdog_begin(const char *activity);
void watchdog_end(void);
