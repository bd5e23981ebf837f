// semaphore_parent COMMAND...: the Vulkan side of a semaphore that the command inherits as descriptor 9.
// It signals 1 a moment after the start, waits for 2, says so, and exits with the command's status.
#include "../../src/gpu/vulkan.h"

#include <sys/wait.h>

enum { CHILD_DESCRIPTOR = 9, DELAY_US = 1000000 };
static const uint64_t PATIENCE_NS = 30000000000;

static int play(char **command, const VulkanSemaphore *semaphore, int fd) {
    GPid child;
    g_autoptr(GError) error = NULL;
    if (!g_spawn_async_with_pipes_and_fds(NULL, (const char *const *)command, NULL,
                                          G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_SEARCH_PATH, NULL, NULL, -1, -1, -1, &fd,
                                          &(int){CHILD_DESCRIPTOR}, 1, &child, NULL, NULL, NULL, &error))
        g_error("%s", error->message);
    g_usleep(DELAY_US);
    if (vulkan_wait(semaphore, 2, 0) == TIMELINE_WAITING && vulkan_signal(semaphore, 1) &&
        vulkan_wait(semaphore, 2, PATIENCE_NS) == TIMELINE_REACHED)
        fputs("the parent was answered\n", stderr);
    int status = 0;
    waitpid(child, &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : STATUS_FAILED;
}

int main(G_GNUC_UNUSED int argc, char **argv) {
    g_autoptr(Diagnostics) diags = diagnostics_new(false);
    g_autoptr(Device) device = device_find(0, diags);
    Vulkan *vulkan = device ? vulkan_open(&device->uuid, NOWHERE, diags) : NULL;
    int fd = -1;
    const VulkanSemaphore *semaphore = vulkan ? vulkan_create(vulkan, NOWHERE, &fd) : NULL;
    const int status = semaphore ? play(argv + 1, semaphore, fd) : STATUS_UNAVAILABLE;
    diag_print(diags, stderr);
    vulkan_close(vulkan);
    return status;
}
