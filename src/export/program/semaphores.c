// Plays the other side of external semaphores, which CUDA cannot make itself. Vulkan can, and is opened only then.
// The few parts of it that are needed are declared here, so that building needs no Vulkan headers.
#include "harness.h"

#include <dlfcn.h>

enum { MOST_DEVICES = 64, MOST_SEMAPHORES = 1024, VULKAN_1_2 = 1 << 22 | 2 << 12, TIMELINE = 1, OPAQUE_FD = 1 };

// The values of VkStructureType.
enum {
    APPLICATION_INFO = 0,
    INSTANCE_CREATE_INFO = 1,
    DEVICE_QUEUE_CREATE_INFO = 2,
    DEVICE_CREATE_INFO = 3,
    SEMAPHORE_CREATE_INFO = 9,
    DEVICE_PROPERTIES_2 = 1000059001,
    DEVICE_ID_PROPERTIES = 1000071004,
    EXPORT_SEMAPHORE_CREATE_INFO = 1000077000,
    SEMAPHORE_GET_FD_INFO = 1000079001,
    TIMELINE_SEMAPHORE_FEATURES = 1000207000,
    SEMAPHORE_TYPE_CREATE_INFO = 1000207002,
    SEMAPHORE_SIGNAL_INFO = 1000207005,
};

// Stands for any of Vulkan's structs: its sType, its pNext, and then its other fields as 64-bit words. Where two 32-bit
// fields share a word, the second is in the upper half.
typedef struct {
    uint32_t type;
    const void *next;
    uint64_t words[128];
} Info;

typedef struct VulkanObject *Handle;

static void *library;
static Handle device;

static struct {
    const GraphSemaphore *input;
    Handle timeline;
} made[MOST_SEMAPHORES];

static void *vulkan(const char *name) {
    if (!library)
        library = dlopen("libvulkan.so.1", RTLD_NOW);
    void *function = library ? dlsym(library, name) : NULL;
    if (!function)
        fail("semaphores need the Vulkan loader, 1.2 or later: %s", dlerror());
    return function;
}

static void require(int result, const char *call) {
    if (result < 0)
        fail("%s failed with VkResult %d", call, result);
}

// Calls a function that returns a VkResult, with the types of its parameters in parentheses.
#define VULKAN(name, types, ...) require(((__typeof__(int types) *)vulkan(#name))(__VA_ARGS__), #name)

static Handle find_physical_device(void) {
    CUdevice ordinal;
    CUuuid uuid;
    CUDA(cuCtxGetDevice(&ordinal));
    CUDA(cuDeviceGetUuid_v2(&uuid, ordinal));
    // These set apiVersion and pApplicationInfo.
    const Info application = {APPLICATION_INFO, NULL, {[3] = (uint64_t)VULKAN_1_2 << 32}};
    const Info instance_info = {INSTANCE_CREATE_INFO, NULL, {0, (uintptr_t)&application}};
    Handle instance;
    Handle devices[MOST_DEVICES];
    uint32_t count = MOST_DEVICES;
    VULKAN(vkCreateInstance, (const Info *, void *, Handle *), &instance_info, NULL, &instance);
    VULKAN(vkEnumeratePhysicalDevices, (Handle, uint32_t *, Handle *), instance, &count, devices);
    for (uint32_t i = 0; i < count; i++) {
        Info id = {DEVICE_ID_PROPERTIES, NULL, {0}};
        Info properties = {DEVICE_PROPERTIES_2, &id, {0}};
        ((void (*)(Handle, Info *))vulkan("vkGetPhysicalDeviceProperties2"))(devices[i], &properties);
        if (memcmp(id.words, uuid.bytes, sizeof uuid.bytes) == 0)
            return devices[i];
    }
    fail("semaphores need Vulkan, which has no driver for this GPU");
}

static void create_device(void) {
    static const char *const EXTENSIONS[] = {"VK_KHR_external_semaphore_fd"};
    static const float PRIORITY = 1;
    // These set timelineSemaphore; queueCount and pQueuePriorities; and the count and the list of queues and
    // extensions.
    const Info features = {TIMELINE_SEMAPHORE_FEATURES, NULL, {true}};
    const Info queue = {DEVICE_QUEUE_CREATE_INFO, NULL, {0, 1, (uintptr_t)&PRIORITY}};
    const Info info = {DEVICE_CREATE_INFO, &features, {1ULL << 32, (uintptr_t)&queue, 0, 0, 1, (uintptr_t)EXTENSIONS}};
    VULKAN(vkCreateDevice, (Handle, const Info *, void *, Handle *), find_physical_device(), &info, NULL, &device);
}

// Where the semaphore's Vulkan handle is kept. The handle is NULL until it is made.
static Handle *timeline_of(const Semaphore *semaphore) {
    for (int i = 0; i < MOST_SEMAPHORES; i++) {
        if (made[i].input && made[i].input != semaphore->input)
            continue;
        made[i].input = semaphore->input;
        return &made[i].timeline;
    }
    fail("there are more than %d semaphores", MOST_SEMAPHORES);
}

// Returns a file descriptor for CUDA to import.
static int create_timeline(Handle *timeline) {
    if (!device)
        create_device();
    const Info exported = {EXPORT_SEMAPHORE_CREATE_INFO, NULL, {OPAQUE_FD}};
    const Info type = {SEMAPHORE_TYPE_CREATE_INFO, &exported, {TIMELINE}};
    const Info info = {SEMAPHORE_CREATE_INFO, &type, {0}};
    VULKAN(vkCreateSemaphore, (Handle, const Info *, void *, Handle *), device, &info, NULL, timeline);
    typedef int GetDescriptor(Handle, const Info *, int *);
    GetDescriptor *get =
        ((GetDescriptor * (*)(Handle, const char *)) vulkan("vkGetDeviceProcAddr"))(device, "vkGetSemaphoreFdKHR");
    const Info query = {SEMAPHORE_GET_FD_INFO, NULL, {(uintptr_t)*timeline, OPAQUE_FD}};
    int fd = -1;
    require(get(device, &query, &fd), "vkGetSemaphoreFdKHR");
    return fd;
}

void import_semaphores(const Version *version) {
    EACH(const Semaphore, semaphore, version->semaphores) {
        if (semaphore->input->handle)
            continue;
        const CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC description = {
            .type = semaphore->is_timeline ? CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_FD
                                           : CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD,
            .handle.fd = semaphore->fd >= 0 ? semaphore->fd : create_timeline(timeline_of(semaphore))};
        CUDA(cuImportExternalSemaphore(&semaphore->input->handle, &description));
    }
}

// A timeline may only rise, so a signal above the value to wait for comes after that wait.
static bool signals_after_wait(const Semaphore *semaphore) {
    return semaphore->has_signal && semaphore->has_wait && semaphore->wait < semaphore->signal;
}

static void send_signal(const Semaphore *semaphore) {
    const Info info = {
        SEMAPHORE_SIGNAL_INFO, NULL, {(uintptr_t)*timeline_of(semaphore), semaphore->input->base + semaphore->signal}};
    VULKAN(vkSignalSemaphore, (Handle, const Info *), device, &info);
}

static bool has_reached(const Semaphore *semaphore, uint64_t value) {
    uint64_t now = 0;
    VULKAN(vkGetSemaphoreCounterValue, (Handle, Handle, uint64_t *), device, *timeline_of(semaphore), &now);
    return now >= semaphore->input->base + value;
}

void begin_semaphore_launch(const Version *version) {
    EACH(const Semaphore, semaphore, version->semaphores) {
        if (semaphore->has_signal && !signals_after_wait(semaphore))
            send_signal(semaphore);
    }
}

// The graph may signal the semaphores in any order, so they are all polled in turn.
void end_semaphore_launch(const Version *version, CUstream stream) {
    for (bool is_waiting = true; is_waiting;) {
        is_waiting = false;
        EACH(const Semaphore, semaphore, version->semaphores) {
            if (semaphore->has_wait && !has_reached(semaphore, semaphore->wait))
                is_waiting = true;
            else if (signals_after_wait(semaphore) && !has_reached(semaphore, semaphore->signal))
                send_signal(semaphore);
        }
        const CUresult state = is_waiting ? cuStreamQuery(stream) : CUDA_SUCCESS;
        if (state != CUDA_ERROR_NOT_READY)
            require_success(state, "cuStreamQuery");
    }
    EACH(const Semaphore, semaphore, version->semaphores) {
        semaphore->input->base += semaphore->largest;
    }
}
