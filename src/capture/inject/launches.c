// Counts launches, and finds the one that faulted. A fault shows only in some later call, and after it no event can be
// queried. So each launch has its stream write a number to host memory before and after it, and those tell which launch
// was running.
#include "base/fault.h"
#include "driver.h"
#include "folder.h"
#include "program_state.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

// Later graphs are counted, but a fault in them is not named.
enum { MOST_MARKED_GRAPHS = 1 << 14 };

// The low 32 bits of the number of launches.
typedef struct {
    volatile uint32_t started;
    volatile uint32_t ended;
} Marks;

struct LaunchCounter {
    LaunchCounter *next;
    RecordStatus *status; // a mapping of its file, so that it outlasts a crash
    const Marks *marks;   // NULL if it has none
    CUdeviceptr marks_on_device;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LaunchCounter *counters;
static bool has_faulted;

// The memory is the library's own, and so can still be read once the context is gone.
static void give_marks(LaunchCounter *counter) {
    static Marks *all;
    static uint32_t taken;
    const size_t bytes = MOST_MARKED_GRAPHS * sizeof(Marks);
    all = all ? all : mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (all == MAP_FAILED || taken == MOST_MARKED_GRAPHS)
        return;
    if (driver.cuMemHostGetDevicePointer(&counter->marks_on_device, &all[taken], 0) &&
        (driver.cuMemHostRegister(all, bytes, CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP) ||
         driver.cuMemHostGetDevicePointer(&counter->marks_on_device, &all[taken], 0)))
        return;
    counter->marks = &all[taken++];
}

LaunchCounter *launches_new(uint32_t graph) {
    const int file = folder_open_file(graph_file((GraphFolder){graph}, RECORD_STATUS).text, O_RDWR | O_CREAT);
    if (file < 0)
        return NULL;
    RecordStatus *status = file_write_at(file, &(RecordStatus){0}, sizeof *status, 0)
                               ? mmap(NULL, sizeof *status, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                               : MAP_FAILED;
    close(file);
    if (status == MAP_FAILED)
        return NULL;
    LaunchCounter *counter = allocate(sizeof *counter);
    pthread_mutex_lock(&lock);
    *counter = (LaunchCounter){counters, status};
    give_marks(counter);
    counters = counter;
    pthread_mutex_unlock(&lock);
    return counter;
}

static void mark(const LaunchCounter *counter, CUstream stream, size_t offset, uint64_t launch) {
    if (counter->marks)
        driver.cuStreamWriteValue32(stream, counter->marks_on_device + offset, (uint32_t)(launch + 1), 0);
}

uint64_t launches_count(const LaunchCounter *counter) {
    return __atomic_fetch_add(&counter->status->launches, 1, __ATOMIC_RELAXED);
}

void launches_begin(const LaunchCounter *counter, CUstream stream, uint64_t launch) {
    mark(counter, stream, offsetof(Marks, started), launch);
}

void launches_end(const LaunchCounter *counter, CUstream stream, uint64_t launch, CUresult result) {
    mark(counter, stream, offsetof(Marks, ended), launch);
    if (result == CUDA_SUCCESS || error_is_fault(result) || counter->status->error.text[0])
        return;
    counter->status->failed_launch = launch;
    counter->status->error = driver_error_name(result);
}

void launches_note_result(CUresult result) {
    if (!error_is_fault(result) || __atomic_exchange_n(&has_faulted, true, __ATOMIC_RELAXED))
        return;
    const ErrorName error = driver_error_name(result);
    bool is_placed = false;
    bool is_sure = true;
    pthread_mutex_lock(&lock);
    for (const LaunchCounter *counter = counters; counter; counter = counter->next) {
        is_sure &= counter->marks != NULL;
        if (!counter->marks || counter->marks->started == counter->marks->ended)
            continue;
        RecordStatus *status = counter->status;
        const uint32_t left = (uint32_t)status->launches - counter->marks->ended;
        *status = (RecordStatus){status->launches, status->launches - left, error, true};
        is_placed = true;
    }
    pthread_mutex_unlock(&lock);
    if (!is_placed)
        folder_tell_trouble("the program faulted with %s%s", error.text,
                            is_sure ? ", while none of the graphs to save was running" : "");
}
