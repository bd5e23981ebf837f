// Finds a GPU, opens its context, and reports the calls that fail.
#include "gpu/device.h"

#include "memory.h"

#include "base/phase.h"

int device_count(Diagnostics *diags) {
    const char *help;
    const char *problem = driver_open(&help);
    int count = 0;
    const CUresult result = problem ? CUDA_SUCCESS : driver.cuDeviceGetCount(&count);
    if (problem)
        diag_help(diag_error(diags, DIAG_NO_GPU, NOWHERE, "%s", problem), "%s", help);
    else if (result != CUDA_SUCCESS)
        diag_error(diags, DIAG_NO_GPU, NOWHERE, "there is no usable GPU: cuDeviceGetCount failed with %s",
                   driver_error_name(result));
    else if (!count)
        diag_error(diags, DIAG_NO_GPU, NOWHERE, "the driver finds no GPU");
    return count;
}

static bool describe(Device *device, int ordinal) {
    DeviceInfo *info = &device->info;
    size_t bytes = 0;
    const bool ok = CUDA(device, cuDeviceGet, &device->handle, ordinal) &&
                    CUDA(device, cuDeviceGetName, info->name, sizeof info->name, device->handle) &&
                    CUDA(device, cuDeviceGetAttribute, &info->major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                         device->handle) &&
                    CUDA(device, cuDeviceGetAttribute, &info->minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
                         device->handle) &&
                    CUDA(device, cuDeviceTotalMem, &bytes, device->handle) &&
                    CUDA(device, cuDeviceGetUuid_v2, &device->uuid, device->handle);
    info->memory_bytes = bytes;
    info->driver_version = driver.version;
    return ok;
}

Device *device_find(int ordinal, Diagnostics *diags) {
    const int count = device_count(diags);
    if (count && ordinal >= count)
        diag_help(diag_error(diags, DIAG_NO_GPU, NOWHERE, "there is no GPU %d: this machine has %d, counted from 0",
                             ordinal, count),
                  "'cugraphrun devices' lists them");
    if (ordinal >= count)
        return NULL;
    g_autoptr(Device) device = g_new0(Device, 1);
    device->diags = diags;
    return describe(device, ordinal) ? g_steal_pointer(&device) : NULL;
}

void stream_destroy(gpointer stream) {
    driver.cuStreamDestroy(stream);
}

static void destroy_event(gpointer event) {
    driver.cuEventDestroy(event);
}

bool device_open(Device *device) {
    PHASE("context");
    CUcontext context;
    if (!CUDA(device, cuDevicePrimaryCtxRetain, &context, device->handle))
        return false;
    device->context = context;
    device->arena = arena_new();
    device->streams = g_ptr_array_new_with_free_func(stream_destroy);
    device->events = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, destroy_event);
    device->modules = modules_new(device);
    device->placements = placements_new(device);
    device->semaphores = semaphores_new(device);
    device->descriptors = descriptors_new(device);
    void *mailbox;
    if (!CUDA(device, cuCtxSetCurrent, context) ||
        !CUDA(device, cuMemHostAlloc, &mailbox, sizeof(Mailbox), CU_MEMHOSTALLOC_DEVICEMAP))
        return false;
    device->mailbox = mailbox;
    *device->mailbox = (Mailbox){0};
    return device_stream(device, 0);
}

// A failure here changes no result, and after a fault every call fails, so none is reported.
void device_free(Device *device) {
    if (device && device->context) {
        semaphores_free(device->semaphores);
        descriptors_free(device->descriptors);
        partitions_free(device->partitions);
        placements_free(device->placements);
        modules_free(device->modules);
        g_hash_table_unref(device->events);
        g_ptr_array_unref(device->streams);
        if (device->call_stream)
            driver.cuStreamDestroy(device->call_stream);
        if (device->mailbox)
            driver.cuMemFreeHost(device->mailbox);
        driver.cuDeviceGraphMemTrim(device->handle);
        if (!device->is_last)
            driver.cuDevicePrimaryCtxRelease(device->handle);
        arena_free(device->arena);
    }
    g_free(device);
}

int device_attribute(const Device *device, CUdevice_attribute attribute) {
    int value = 0;
    return driver.cuDeviceGetAttribute(&value, attribute, device->handle) == CUDA_SUCCESS ? value : 0;
}

CUstream device_stream(Device *device, uint32_t index) {
    while (device->streams->len <= index) {
        CUstream stream;
        if (!CUDA(device, cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING))
            return NULL;
        g_ptr_array_add(device->streams, stream);
    }
    return device->streams->pdata[index];
}

CUevent device_event(Device *device, const char *name, bool is_timed) {
    g_autofree char *key = g_strconcat(is_timed ? "+" : "-", name, NULL);
    CUevent event = g_hash_table_lookup(device->events, key);
    if (event)
        return event;
    if (!CUDA(device, cuEventCreate, &event, is_timed ? CU_EVENT_DEFAULT : CU_EVENT_DISABLE_TIMING))
        return NULL;
    g_hash_table_insert(device->events, g_steal_pointer(&key), event);
    return event;
}

bool device_wait(Device *device) {
    return CUDA(device, cuStreamSynchronize, device_stream(device, 0));
}

Diagnostic *device_report(const Device *device, Place place, const char *noun, const char *name) {
    g_autofree char *subject = noun ? g_strdup_printf("the %s '%s'", noun, name) : NULL;
    return driver_report(device->diags, device->failed_call, device->failure, place, subject);
}

Diagnostic *device_report_node(const Device *device, const Plan *plan, const Node *node) {
    g_autofree char *path = node_path(plan, node);
    g_autofree char *noun = g_strconcat(NODE_TYPE_WORDS[node->type].name, " node", NULL);
    return diag_node(device_report(device, node_place(node), noun, path), path);
}
