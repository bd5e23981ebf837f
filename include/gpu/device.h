// One GPU and its context, with what lasts as long as that does: modules, streams, events and semaphores.
#pragma once

#include "gpu/driver.h"
#include "model/moment.h"
#include "nodes/nodes.h"
#include "result/result.h"

#include <stdatomic.h>

// Pinned memory through which the tool's own kernels talk to the host.
typedef struct {
    volatile uint64_t condition_fault; // the handle's index << 32 | ExprFault
    volatile uint32_t gate_is_open;
    volatile uint32_t gate_gave_up;
} Mailbox;

// Tell a profiler of each graph that is instantiated, and let it wrap the function of each host node.
typedef struct {
    void *context; // NULL for none
    void (*instantiated)(void *context, const Plan *plan, const CapturedCall *calls, uint32_t graph, CUgraphExec exec);
    void (*wrap_host_call)(void *context, const Plan *plan, const Node *node, CUDA_HOST_NODE_PARAMS_v2 *call);
} ProfilerHooks;

typedef struct Modules Modules;
typedef struct Partitions Partitions;
typedef struct Placements Placements;
typedef struct Semaphores Semaphores;

typedef struct {
    Diagnostics *diags;
    DeviceInfo info;
    CUdevice handle;
    CUuuid uuid;

    // Once it is open.
    CUcontext context;
    Arena *arena;
    Mailbox *mailbox;
    atomic_bool prints_enabled; // whether `print` nodes print
    GPtrArray *streams;
    CUstream call_stream; // once a library call needs it
    GHashTable *events;
    Modules *modules;
    Placements *placements;
    Descriptors *descriptors;
    Partitions *partitions; // once the context is configured
    Semaphores *semaphores;
    ProfilerHooks profiler;
    Symptoms *symptoms; // takes the failures that a node can be found for; may be NULL
    bool is_last; // its context is left to the end of the process, which destroys it 20 ms sooner than a call does

    const char *failed_call; // the last driver call that failed, for device_report
    CUresult failure;
} Device;

// How many there are. With none, it reports why through `diags`, which may be NULL.
int device_count(Diagnostics *diags);
// Makes no context. NULL after a report through `diags`, which may be NULL.
Device *device_find(int ordinal, Diagnostics *diags);
bool device_open(Device *device);
// Also ends the context, so that the next starts afresh.
void device_free(Device *device);

// 0 if the driver does not know it.
int device_attribute(const Device *device, CUdevice_attribute attribute);
// How many SMs the node can run on: those of its partition, or all.
uint32_t device_sms_for(const Device *device, const Plan *plan, const Node *node);
// Streams and events are made when they are first asked for. The tool's own work goes on stream 0. These three give
// NULL after a report.
CUstream device_stream(Device *device, uint32_t index);
// `partition` counts from 1 as in a Node, and 0 gives the device's own streams.
CUstream partition_stream(Device *device, uint32_t partition, uint32_t index);
CUevent device_event(Device *device, const char *name, bool is_timed);
// Waits for stream 0.
bool device_wait(Device *device);

// Calls the driver, and notes a failure without a report: `CALL(...) || device_fail(...)`.
#define CALL(device, function, ...) device_note(device, #function, driver.function(__VA_ARGS__))
// Calls the driver, and reports a failure that has no place in the file.
#define CUDA(device, function, ...)                                                                                    \
    (device_note(device, #function, driver.function(__VA_ARGS__)) || device_fail(device, NOWHERE, NULL, NULL))

static inline bool device_note(Device *device, const char *call, CUresult result) {
    if (result != CUDA_SUCCESS) {
        device->failed_call = call;
        device->failure = result;
    }
    return result == CUDA_SUCCESS;
}

// These report the failure that was noted last. `noun` and `name` are NULL, or "buffer" and "x".
Diagnostic *device_report(const Device *device, Place place, const char *noun, const char *name);
Diagnostic *device_report_node(const Device *device, const Plan *plan, const Node *node);

static inline bool device_fail(const Device *device, Place place, const char *noun, const char *name) {
    device_report(device, place, noun, name);
    return false;
}

static inline bool device_fail_node(const Device *device, const Plan *plan, const Node *node) {
    device_report_node(device, plan, node);
    return false;
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Device, device_free)

// External semaphores. For those that the tool makes itself, it also plays the other side, through Vulkan.

// NULL if the tool can make semaphores for this GPU; else what that needs. Needs no context.
const char *semaphores_lack(const Device *device, Arena *arena);

// The other side's part in one launch. The first sends the signals that wait for nothing, ahead of the launch call,
// which may block. The second waits, and sends the remaining signals. False after a report.
bool semaphores_begin_launch(Semaphores *semaphores, const Plan *plan);
bool semaphores_end_launch(Semaphores *semaphores, const Plan *plan);

// A cubin for this GPU from a source of the tool's own, whose kernels are extern "C". `option` may be NULL. NULL after
// a report.
GBytes *device_compile(const Device *device, const char *name, const char *source, const char *option);

// The kernels and variables of modules. Each image is loaded into the context once, when it is first needed.

// These two give NULL after a report.
CUfunction modules_kernel(Modules *modules, const Plan *plan, uint32_t symbol);
CUfunction modules_builtin(Modules *modules, const Plan *plan, const char *name);
// Comes before a kernel is launched, or its node made or changed, since the driver reads the function's cache
// configuration then. Notes a failure, and does not report it.
bool modules_set_cache(Modules *modules, CUfunction function, CacheConfig cache);

typedef struct {
    CUdeviceptr address;
    size_t size;
    const uint8_t *loaded; // its bytes as they were when it was first asked for; they last as long as the context
} Variable;

// False after a report. If the driver knows no such symbol, that is no failure, and the address is 0.
bool modules_variable(Modules *modules, const PlanModule *module, const VariableInfo *info, Variable *variable);
