// Remembers when the program freed memory and set cache configurations, to tell whether it did so before or after it
// made a node.
#include "driver.h"
#include "program_state.h"

#include <pthread.h>

enum { FREES_KEPT = 1 << 14 };

typedef struct {
    CUfunction function;
    uint64_t epoch;
    CUfunc_cache cache;
} CacheSetting;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t current_epoch;
static RecordFree frees[FREES_KEPT];
static uint64_t free_count;
static Blob cache_settings;
static _Thread_local RecordFree pending;

uint64_t history_epoch(void) {
    return __atomic_load_n(&current_epoch, __ATOMIC_RELAXED);
}

static uint64_t end_epoch(void) {
    return __atomic_add_fetch(&current_epoch, 1, __ATOMIC_RELAXED);
}

void history_expect_free(uint64_t address, uint64_t size) {
    pending = (RecordFree){address, size};
    if (address && !size)
        driver.cuPointerGetAttributes(1, &(CUpointer_attribute){CU_POINTER_ATTRIBUTE_RANGE_SIZE},
                                      (void *[]){&pending.size}, address);
}

void history_confirm_free(void) {
    pthread_mutex_lock(&lock);
    pending.epoch = end_epoch();
    frees[free_count++ % FREES_KEPT] = pending;
    pthread_mutex_unlock(&lock);
}

Slice history_list_frees(Blob *blob, uint64_t epoch) {
    Slice list = blob_add(blob, NULL, 0);
    pthread_mutex_lock(&lock);
    for (uint64_t i = free_count; i-- > 0 && free_count - i <= FREES_KEPT && frees[i % FREES_KEPT].epoch > epoch;)
        list.size += blob_add(blob, &frees[i % FREES_KEPT], sizeof *frees).size;
    pthread_mutex_unlock(&lock);
    return list;
}

static CUfunc_cache setting_of(CUfunction function, uint64_t epoch) {
    CUfunc_cache cache = CU_FUNC_CACHE_PREFER_NONE;
    BLOB_EACH(&cache_settings, const CacheSetting, setting) {
        if (setting->function == function && setting->epoch <= epoch)
            cache = setting->cache;
    }
    return cache;
}

void history_note_cache(CUfunction function, CUfunc_cache cache) {
    pthread_mutex_lock(&lock);
    if (setting_of(function, UINT64_MAX) != cache)
        blob_add(&cache_settings, &(CacheSetting){function, end_epoch(), cache}, sizeof(CacheSetting));
    pthread_mutex_unlock(&lock);
}

CUfunc_cache history_cache(CUfunction function, uint64_t epoch) {
    pthread_mutex_lock(&lock);
    const CUfunc_cache own = setting_of(function, epoch);
    const CUfunc_cache cache = own != CU_FUNC_CACHE_PREFER_NONE ? own : setting_of(NULL, epoch);
    pthread_mutex_unlock(&lock);
    return cache;
}
