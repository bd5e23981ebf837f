// Shares a run of elements among the machine's cores.
#include "source.h"

#include "data/data.h"

#include <sys/mman.h>
#include <unistd.h>

// Enough work to be worth the start of a thread.
enum { FEWEST_ELEMENTS = 1 << 17 };

typedef struct {
    Part part;
    PartWork *work;
    void *context;
    GThread *thread;
} Task;

static gpointer run_task(gpointer data) {
    const Task *task = data;
    task->work(task->part, task->context);
    return NULL;
}

uint32_t parallel_run(uint64_t count, double weight, PartWork *work, void *context) {
    const uint64_t worthwhile = MIN((uint64_t)MIN((double)count * weight / FEWEST_ELEMENTS, MOST_PARTS), count);
    const uint32_t parts = worthwhile > 1 ? (uint32_t)MIN(worthwhile, g_get_num_processors()) : 1;
    const uint64_t unit = weight > 1 ? 1 : BLOCK_LANES;
    const uint64_t share = count / parts / unit * unit;
    Task tasks[MOST_PARTS];
    for (uint32_t p = 0; p < parts; p++) {
        tasks[p] = (Task){{p, p * share, p + 1 < parts ? (p + 1) * share : count}, work, context};
        tasks[p].thread = p ? g_thread_try_new("data", run_task, &tasks[p], NULL) : NULL;
    }
    for (uint32_t p = 0; p < parts; p++) {
        if (tasks[p].thread)
            g_thread_join(tasks[p].thread);
        else
            run_task(&tasks[p]);
    }
    return parts;
}

enum { FEWEST_BYTES = 16 << 20 };

static void touch_part(Part part, void *context) {
    uint8_t *bytes = context;
    const uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);
    for (uint64_t at = part.first; at < part.end; at += page)
        bytes[at] = 0;
}

void data_map_pages(uint8_t *bytes, uint64_t size) {
    if (size < FEWEST_BYTES)
        return;
    const uint64_t to_page = -(uintptr_t)bytes % (uint64_t)sysconf(_SC_PAGESIZE);
    madvise(bytes + to_page, size - to_page, MADV_HUGEPAGE);
    parallel_run(size, 1, touch_part, bytes);
}
