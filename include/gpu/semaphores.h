// External semaphores, and the other side of those that the tool makes itself.
#pragma once

#include "gpu/device.h"

Semaphores *semaphores_new(Device *device);
void semaphores_free(Semaphores *semaphores);

// NULL if the tool can make semaphores for this GPU; else what that needs. Needs no context.
const char *semaphores_lack(const Device *device, Arena *arena);
// Made or imported when it is first asked for. NULL after a report.
CUexternalSemaphore semaphores_import(Semaphores *semaphores, const Semaphore *semaphore);
// What is added to its values in the next launch.
uint64_t semaphores_base(const Semaphores *semaphores, const Semaphore *semaphore);

// The other side of one launch: the signals that wait for nothing, which come first because a launch call may block,
// and then the rest.
bool semaphores_begin_launch(Semaphores *semaphores, const Plan *plan);
bool semaphores_end_launch(Semaphores *semaphores, const Plan *plan);
