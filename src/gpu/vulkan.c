// Makes timeline semaphores on the Vulkan device that is the same GPU.
#include "vulkan.h"

#ifdef HAVE_VULKAN

#include <string.h>
#include <vulkan/vulkan_core.h>

// clang-format off
#define VULKAN_FUNCTIONS(X) \
    X(vkCreateInstance) X(vkDestroyInstance) X(vkEnumeratePhysicalDevices) X(vkGetPhysicalDeviceProperties2) \
    X(vkCreateDevice) X(vkDestroyDevice) X(vkGetDeviceProcAddr) X(vkCreateSemaphore) X(vkDestroySemaphore) \
    X(vkSignalSemaphore) X(vkWaitSemaphores)
// clang-format on
#define SYMBOL(function) LIBRARY_SYMBOL(Vulkan, function, false)

enum { MOST_DEVICES = 64 };

struct Vulkan {
    VULKAN_FUNCTIONS(LIBRARY_FIELD)
    Diagnostics *diags;
    VkInstance instance;
    VkDevice device;
    GPtrArray *timelines;
};

struct VulkanSemaphore {
    const Vulkan *vulkan;
    VkSemaphore semaphore;
    Place place;
};

static bool succeeds(const Vulkan *vulkan, const char *call, VkResult result, Place place) {
    if (result != VK_SUCCESS)
        diag_error(vulkan->diags, DIAG_CUDA, place, "%s failed with VkResult %d", call, result);
    return result == VK_SUCCESS;
}

static VkPhysicalDevice find_physical_device(Vulkan *vulkan, const CUuuid *uuid) {
    const VkApplicationInfo application = {VK_STRUCTURE_TYPE_APPLICATION_INFO, .pApplicationName = "cugraphrun",
                                           .apiVersion = VK_API_VERSION_1_2};
    const VkInstanceCreateInfo instance = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application};
    VkPhysicalDevice devices[MOST_DEVICES];
    uint32_t count = MOST_DEVICES;
    if (vulkan->vkCreateInstance(&instance, NULL, &vulkan->instance) != VK_SUCCESS)
        vulkan->instance = NULL;
    if (!vulkan->instance || vulkan->vkEnumeratePhysicalDevices(vulkan->instance, &count, devices) < VK_SUCCESS)
        return NULL;
    for (uint32_t i = 0; i < count; i++) {
        VkPhysicalDeviceIDProperties id = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES};
        VkPhysicalDeviceProperties2 properties = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &id};
        vulkan->vkGetPhysicalDeviceProperties2(devices[i], &properties);
        if (memcmp(id.deviceUUID, uuid->bytes, VK_UUID_SIZE) == 0)
            return devices[i];
    }
    return NULL;
}

static bool create_device(Vulkan *vulkan, VkPhysicalDevice physical, Place place) {
    VkPhysicalDeviceVulkan12Features features = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
                                                 .timelineSemaphore = VK_TRUE};
    const VkDeviceQueueCreateInfo queue = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, .queueCount = 1,
                                           .pQueuePriorities = &(float){1}};
    const VkDeviceCreateInfo info = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                     &features,
                                     .queueCreateInfoCount = 1,
                                     .pQueueCreateInfos = &queue,
                                     .enabledExtensionCount = 1,
                                     .ppEnabledExtensionNames =
                                         (const char *[]){VK_KHR_EXTERNAL_SEMAPHORE_FD_EXTENSION_NAME}};
    VkDevice device;
    const VkResult result = vulkan->vkCreateDevice(physical, &info, NULL, &device);
    if (result == VK_SUCCESS)
        vulkan->device = device;
    else
        diag_error(vulkan->diags, DIAG_NO_GPU, place,
                   "semaphores need Vulkan 1.2 with timeline semaphores and %s: vkCreateDevice failed with VkResult %d",
                   VK_KHR_EXTERNAL_SEMAPHORE_FD_EXTENSION_NAME, result);
    return result == VK_SUCCESS;
}

Vulkan *vulkan_open(const CUuuid *uuid, Place place, Diagnostics *diags) {
    static const char *const NAMES[] = {"libvulkan.so.1", NULL};
    static const LibrarySymbol SYMBOLS[] = {VULKAN_FUNCTIONS(SYMBOL)};
    Vulkan *vulkan = g_new(Vulkan, 1);
    *vulkan = (Vulkan){.diags = diags, .timelines = g_ptr_array_new_with_free_func(g_free)};
    g_autofree char *absent = library_open(NAMES, SYMBOLS, G_N_ELEMENTS(SYMBOLS), vulkan);
    VkPhysicalDevice physical = absent ? NULL : find_physical_device(vulkan, uuid);
    if (absent)
        diag_help(diag_error(diags, DIAG_NO_GPU, place, "semaphores need the Vulkan loader, 1.2 or later: %s", absent),
                  "install libvulkan1 (Debian, Ubuntu) or vulkan-loader (Fedora, RHEL)");
    else if (!physical)
        diag_help(diag_error(diags, DIAG_NO_GPU, place, "semaphores need Vulkan, which has no driver for this GPU"),
                  "install the NVIDIA driver's graphics libraries and libegl1; in a container, add 'graphics' to "
                  "NVIDIA_DRIVER_CAPABILITIES; or set VK_DRIVER_FILES to the driver's nvidia_icd.json");
    else if (create_device(vulkan, physical, place))
        return vulkan;
    vulkan_close(vulkan);
    return NULL;
}

void vulkan_close(Vulkan *vulkan) {
    if (!vulkan)
        return;
    for (uint32_t i = 0; i < vulkan->timelines->len; i++)
        vulkan->vkDestroySemaphore(vulkan->device, ((const VulkanSemaphore *)vulkan->timelines->pdata[i])->semaphore,
                                   NULL);
    if (vulkan->device)
        vulkan->vkDestroyDevice(vulkan->device, NULL);
    if (vulkan->instance)
        vulkan->vkDestroyInstance(vulkan->instance, NULL);
    g_ptr_array_unref(vulkan->timelines);
    g_free(vulkan);
}

VulkanSemaphore *vulkan_create(Vulkan *vulkan, Place place, int *fd) {
    const VkExternalSemaphoreHandleTypeFlagBits type = VK_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD_BIT;
    const VkExportSemaphoreCreateInfo export = {VK_STRUCTURE_TYPE_EXPORT_SEMAPHORE_CREATE_INFO, .handleTypes = type};
    const VkSemaphoreTypeCreateInfo kind = {VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO, &export,
                                            VK_SEMAPHORE_TYPE_TIMELINE};
    const VkSemaphoreCreateInfo info = {VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &kind};
    VulkanSemaphore made = {vulkan, .place = place};
    if (!succeeds(vulkan, "vkCreateSemaphore", vulkan->vkCreateSemaphore(vulkan->device, &info, NULL, &made.semaphore),
                  place))
        return NULL;
    VulkanSemaphore *timeline = g_memdup2(&made, sizeof made);
    g_ptr_array_add(vulkan->timelines, timeline);
    const PFN_vkGetSemaphoreFdKHR get_fd =
        (PFN_vkGetSemaphoreFdKHR)vulkan->vkGetDeviceProcAddr(vulkan->device, "vkGetSemaphoreFdKHR");
    const VkSemaphoreGetFdInfoKHR query = {VK_STRUCTURE_TYPE_SEMAPHORE_GET_FD_INFO_KHR, NULL, made.semaphore, type};
    return succeeds(vulkan, "vkGetSemaphoreFdKHR", get_fd(vulkan->device, &query, fd), place) ? timeline : NULL;
}

bool vulkan_signal(const VulkanSemaphore *timeline, uint64_t value) {
    const Vulkan *vulkan = timeline->vulkan;
    const VkSemaphoreSignalInfo info = {VK_STRUCTURE_TYPE_SEMAPHORE_SIGNAL_INFO, NULL, timeline->semaphore, value};
    return succeeds(vulkan, "vkSignalSemaphore", vulkan->vkSignalSemaphore(vulkan->device, &info), timeline->place);
}

TimelineState vulkan_wait(const VulkanSemaphore *timeline, uint64_t value, uint64_t nanoseconds) {
    const Vulkan *vulkan = timeline->vulkan;
    const VkSemaphoreWaitInfo info = {VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO, .semaphoreCount = 1,
                                      .pSemaphores = &timeline->semaphore, .pValues = &value};
    const VkResult result = vulkan->vkWaitSemaphores(vulkan->device, &info, nanoseconds);
    if (result == VK_TIMEOUT)
        return TIMELINE_WAITING;
    return succeeds(vulkan, "vkWaitSemaphores", result, timeline->place) ? TIMELINE_REACHED : TIMELINE_FAILED;
}

#else

Vulkan *vulkan_open(G_GNUC_UNUSED const CUuuid *uuid, Place place, Diagnostics *diags) {
    diag_help(diag_error(diags, DIAG_NO_GPU, place, "semaphores need Vulkan, and this cugraphrun was built without it"),
              "install libvulkan-dev (Debian, Ubuntu) or vulkan-headers (Fedora, RHEL), and build it again");
    return NULL;
}

void vulkan_close(G_GNUC_UNUSED Vulkan *vulkan) {}

VulkanSemaphore *vulkan_create(G_GNUC_UNUSED Vulkan *vulkan, G_GNUC_UNUSED Place place, G_GNUC_UNUSED int *fd) {
    g_assert_not_reached();
}

bool vulkan_signal(G_GNUC_UNUSED const VulkanSemaphore *timeline, G_GNUC_UNUSED uint64_t value) {
    g_assert_not_reached();
}

TimelineState vulkan_wait(G_GNUC_UNUSED const VulkanSemaphore *timeline, G_GNUC_UNUSED uint64_t value,
                          G_GNUC_UNUSED uint64_t nanoseconds) {
    g_assert_not_reached();
}

#endif
