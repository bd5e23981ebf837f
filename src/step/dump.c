// Writes the data that a run has at one moment to files.
#include "step/trace.h"

#include "base/output.h"
#include "base/watchdog.h"

char *dump_path(const char *prefix, uint32_t buffer) {
    return g_strdup_printf("%s-%u.bin", prefix, buffer);
}

static bool write_dump(const Runner *runner, const char *prefix, uint32_t buffer, const uint8_t *bytes, size_t size) {
    g_autofree char *path = dump_path(prefix, buffer);
    g_autoptr(GError) error = NULL;
    if (!g_file_set_contents_full(path, (const char *)bytes, (gssize)size, G_FILE_SET_CONTENTS_NONE, 0600, &error))
        diag_error(runner->device->diags, DIAG_OUTPUT, NOWHERE, "%s", error->message);
    return !error;
}

bool dump_buffers(Runner *runner, StopKind stop, const Moment *moment, const char *prefix) {
    g_autoptr(Stepper) stepper = stepper_new(runner, (StepHooks){0}, NULL);
    if (!stepper)
        return false;
    stepper->stop = stop;
    stepper->target = *moment;
    watchdog_begin("the run of one node at a time");
    bool ok = stepper_walk(stepper) && stepper_reached_target(stepper);
    watchdog_end();
    const Build *build = stepper_build(stepper, moment->id);
    const uint32_t count = build->plan->buffers->len;
    g_autofree bool *is_changed = g_new0(bool, count + 1);
    ok = ok && initial_state_find_changes(runner->initial, is_changed);
    for (uint32_t i = 0; i < count && ok; i++) {
        const Buffer *buffer = plan_buffer(build->plan, i);
        if (buffer->memory == MEMORY_GRAPH ? !build->addresses[i] : !is_changed[i])
            continue;
        g_autofree uint8_t *bytes =
            buffer_download(runner->device, buffer, build->addresses[i], 0, buffer_bytes(buffer));
        ok = bytes && write_dump(runner, prefix, i, bytes, buffer_bytes(buffer));
    }
    return ok && write_dump(runner, prefix, NONE, (const uint8_t *)build->addresses, count * sizeof(CUdeviceptr));
}
