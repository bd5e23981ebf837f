// Imports external semaphores, and plays their other side.
#include "device_private.h"

#include "vulkan.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

// How often a wait looks whether the GPU has faulted.
enum { WAIT_SLICE_NS = 100000000 };

typedef struct {
    CUexternalSemaphore handle;
    VulkanSemaphore *timeline; // NULL for an inherited one
    uint64_t base;
} Imported;

struct Semaphores {
    Device *device;
    Vulkan *vulkan;
    GHashTable *made;      // Imported, by name
    GHashTable *inherited; // Imported, by descriptor
};

static void imported_free(gpointer data) {
    driver.cuDestroyExternalSemaphore(((const Imported *)data)->handle);
    g_free(data);
}

Semaphores *semaphores_new(Device *device) {
    Semaphores *semaphores = g_new(Semaphores, 1);
    *semaphores = (Semaphores){device, NULL, g_hash_table_new_full(g_str_hash, g_str_equal, NULL, imported_free),
                               g_hash_table_new_full(NULL, NULL, NULL, imported_free)};
    return semaphores;
}

void semaphores_free(Semaphores *semaphores) {
    g_hash_table_unref(semaphores->made);
    g_hash_table_unref(semaphores->inherited);
    vulkan_close(semaphores->vulkan);
    g_free(semaphores);
}

const char *semaphores_lack(const Device *device, Arena *arena) {
    g_autoptr(Diagnostics) diags = diagnostics_new(false);
    vulkan_close(vulkan_open(&device->uuid, NOWHERE, diags));
    const char *help = diag_count(diags) ? diag_at(diags, 0)->help : NULL;
    return diag_count(diags) ? arena_printf(arena, "Vulkan 1.2%s%s", help ? "; " : "", help ? help : "") : NULL;
}

static Imported *find(const Semaphores *semaphores, const Semaphore *semaphore) {
    return semaphore->fd < 0 ? g_hash_table_lookup(semaphores->made, semaphore->name)
                             : g_hash_table_lookup(semaphores->inherited, GINT_TO_POINTER(semaphore->fd));
}

// CUDA takes over the descriptor, so an inherited one is copied: the next point of a sweep needs it too.
static int open_descriptor(Semaphores *semaphores, const Semaphore *semaphore, VulkanSemaphore **timeline) {
    Device *device = semaphores->device;
    int fd = -1;
    if (semaphore->fd >= 0) {
        fd = fcntl(semaphore->fd, F_DUPFD_CLOEXEC, 0);
        if (fd < 0)
            diag_error(device->diags, DIAG_FILE, semaphore->place, "cannot use descriptor %d: %s", semaphore->fd,
                       g_strerror(errno));
        return fd;
    }
    if (!semaphores->vulkan)
        semaphores->vulkan = vulkan_open(&device->uuid, semaphore->place, device->diags);
    *timeline = semaphores->vulkan ? vulkan_create(semaphores->vulkan, semaphore->place, &fd) : NULL;
    return *timeline ? fd : -1;
}

CUexternalSemaphore semaphores_import(Semaphores *semaphores, const Semaphore *semaphore) {
    if (find(semaphores, semaphore))
        return find(semaphores, semaphore)->handle;
    Imported imported = {0};
    const CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC description = {
        semaphore->is_timeline ? CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_FD
                               : CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD,
        .handle.fd = open_descriptor(semaphores, semaphore, &imported.timeline)};
    if (description.handle.fd < 0)
        return NULL;
    if (!CALL(semaphores->device, cuImportExternalSemaphore, &imported.handle, &description)) {
        Diagnostic *error = device_report(semaphores->device, semaphore->place, "semaphore", semaphore->name);
        if (!imported.timeline)
            diag_help(error,
                      "descriptor %d must be a Vulkan %s semaphore of this GPU, inherited from the parent process",
                      semaphore->fd, semaphore->is_timeline ? "timeline" : "binary");
        close(description.handle.fd);
        return NULL;
    }
    Imported *kept = g_memdup2(&imported, sizeof imported);
    if (imported.timeline)
        g_hash_table_insert(semaphores->made, arena_strdup(semaphores->device->arena, semaphore->name), kept);
    else
        g_hash_table_insert(semaphores->inherited, GINT_TO_POINTER(semaphore->fd), kept);
    return imported.handle;
}

uint64_t semaphores_base(const Semaphores *semaphores, const Semaphore *semaphore) {
    return find(semaphores, semaphore)->base;
}

// A timeline may only rise, so a signal above the value to wait for comes after that wait.
static bool signals_after_wait(const Semaphore *semaphore) {
    return semaphore->has_signal && semaphore->has_wait && semaphore->wait < semaphore->signal;
}

static bool signal_value(const Semaphores *semaphores, const Semaphore *semaphore) {
    const Imported *imported = find(semaphores, semaphore);
    return vulkan_signal(imported->timeline, imported->base + semaphore->signal);
}

bool semaphores_begin_launch(Semaphores *semaphores, const Plan *plan) {
    for (uint32_t i = 0; i < plan->semaphores->len; i++) {
        const Semaphore *semaphore = plan_semaphore(plan, i);
        if (semaphores_base(semaphores, semaphore) > UINT64_MAX - semaphore->largest) {
            diag_help(diag_error(semaphores->device->diags, DIAG_LIMIT, semaphore->place,
                                 "the timeline of '%s' has reached the end of 64 bits", semaphore->name),
                      "each launch adds its largest value, so use smaller ones");
            return false;
        }
        if (semaphore->has_signal && !signals_after_wait(semaphore) && !signal_value(semaphores, semaphore))
            return false;
    }
    return true;
}

static bool has_not_faulted(Device *device) {
    return CALL(device, cuStreamQuery, device_stream(device, 0)) || device->failure == CUDA_ERROR_NOT_READY ||
           device_fail(device, NOWHERE, NULL, NULL);
}

// The graph may signal the semaphores in any order, so several are polled in turn, and only the last is slept on.
static bool wait_for_all(Semaphores *semaphores, GPtrArray *pending) {
    for (uint32_t turn = 0; pending->len; turn++) {
        const Semaphore *semaphore = pending->pdata[turn % pending->len];
        const Imported *imported = find(semaphores, semaphore);
        const TimelineState state =
            vulkan_wait(imported->timeline, imported->base + semaphore->wait, pending->len > 1 ? 0 : WAIT_SLICE_NS);
        if (state == TIMELINE_FAILED || (state == TIMELINE_WAITING && !has_not_faulted(semaphores->device)))
            return false;
        if (state == TIMELINE_REACHED && signals_after_wait(semaphore) && !signal_value(semaphores, semaphore))
            return false;
        if (state == TIMELINE_REACHED)
            g_ptr_array_remove_index(pending, turn % pending->len);
    }
    return true;
}

bool semaphores_end_launch(Semaphores *semaphores, const Plan *plan) {
    g_autoptr(GPtrArray) pending = g_ptr_array_new();
    for (uint32_t i = 0; i < plan->semaphores->len; i++)
        if (plan_semaphore(plan, i)->has_wait)
            g_ptr_array_add(pending, plan_semaphore(plan, i));
    if (!wait_for_all(semaphores, pending))
        return false;
    for (uint32_t i = 0; i < plan->semaphores->len; i++)
        find(semaphores, plan_semaphore(plan, i))->base += plan_semaphore(plan, i)->largest;
    return true;
}
