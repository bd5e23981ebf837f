// Remembers the program's textures, tensor maps, allocations and limits.
#include "driver.h"
#include "folder.h"
#include "program_state.h"

#include <pthread.h>

// The driver numbers textures from 1. The first that the program gets is above this, and so is no usual count or size.
enum { SKIPPED_HANDLES = 9000, TENSOR_MAP_SLOTS = 1 << 14 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Blob textures;
static Blob allocations;
static RecordTensorMap *tensor_maps; // by a hash of their bytes
static uint64_t limits_set;
static bool has_unknown_setting;

void objects_skip_small_handles(const CUDA_RESOURCE_DESC *resource, const CUDA_TEXTURE_DESC *texture,
                                const CUDA_RESOURCE_VIEW_DESC *view) {
    static bool has_skipped;
    CUtexObject handle = 0;
    while (!__atomic_load_n(&has_skipped, __ATOMIC_RELAXED) &&
           !(texture ? driver.cuTexObjectCreate(&handle, resource, texture, view)
                     : driver.cuSurfObjectCreate(&handle, resource))) {
        if (handle <= SKIPPED_HANDLES)
            continue;
        (texture ? driver.cuTexObjectDestroy : driver.cuSurfObjectDestroy)(handle);
        __atomic_store_n(&has_skipped, true, __ATOMIC_RELAXED);
    }
}

void objects_remove_texture(uint64_t handle) {
    pthread_mutex_lock(&lock);
    BLOB_EACH(&textures, RecordTexture, texture) {
        if (texture->handle == handle)
            BLOB_REMOVE(&textures, texture);
    }
    pthread_mutex_unlock(&lock);
}

void objects_add_texture(RecordTexture texture) {
    objects_remove_texture(texture.handle);
    pthread_mutex_lock(&lock);
    blob_add(&textures, &texture, sizeof texture);
    pthread_mutex_unlock(&lock);
}

static Blob copy_of(const Blob *blob) {
    Blob copy = {0};
    pthread_mutex_lock(&lock);
    blob_add(&copy, blob->bytes, blob->size);
    pthread_mutex_unlock(&lock);
    return copy;
}

Blob objects_list_textures(void) {
    return copy_of(&textures);
}

static size_t slot_of(const uint8_t *bytes) {
    uint64_t hash = 0;
    for (size_t at = 0; at < sizeof(CUtensorMap); at += sizeof hash)
        hash = (hash ^ word_at(bytes + at)) * 0x9e3779b97f4a7c15 + (hash >> 32);
    return (hash >> 32) % TENSOR_MAP_SLOTS;
}

void objects_add_tensor_map(const RecordTensorMap *map) {
    pthread_mutex_lock(&lock);
    tensor_maps = tensor_maps ? tensor_maps : allocate(TENSOR_MAP_SLOTS * sizeof *tensor_maps);
    tensor_maps[slot_of(map->bytes)] = *map;
    pthread_mutex_unlock(&lock);
}

bool objects_find_tensor_map(const uint8_t *bytes, RecordTensorMap *map) {
    pthread_mutex_lock(&lock);
    const RecordTensorMap *slot = tensor_maps ? &tensor_maps[slot_of(bytes)] : NULL;
    const bool is_found = slot && slot->rank && memcmp(slot->bytes, bytes, sizeof slot->bytes) == 0;
    if (is_found)
        *map = *slot;
    pthread_mutex_unlock(&lock);
    return is_found;
}

// Frees are not followed here. When a launch is recorded, the driver tells which of these addresses are still
// allocated.
void objects_add_allocation(uint64_t address) {
    static Index known;
    pthread_mutex_lock(&lock);
    if (request.wants_all_memory && !index_find(&known, address))
        blob_add(&allocations, index_add(&known, address, sizeof address), sizeof address);
    pthread_mutex_unlock(&lock);
}

Blob objects_list_allocations(void) {
    return copy_of(&allocations);
}

#define LIMIT_ID(name, ...) CU_LIMIT_##name,
static const CUlimit LIMIT_IDS[] = {CONTEXT_LIMITS(LIMIT_ID)};

void objects_note_limit(CUlimit limit) {
    uint64_t bit = 0;
    for (ContextLimit i = 0; i < CONTEXT_LIMIT_COUNT; i++)
        bit |= (uint64_t)(LIMIT_IDS[i] == limit) << i;
    __atomic_or_fetch(&limits_set, bit, __ATOMIC_RELAXED);
    if (!bit)
        objects_note_unknown_setting();
}

void objects_note_unknown_setting(void) {
    __atomic_store_n(&has_unknown_setting, true, __ATOMIC_RELAXED);
}

void objects_read_settings(Record *record) {
    record->has_unknown_setting = __atomic_load_n(&has_unknown_setting, __ATOMIC_RELAXED);
    for (ContextLimit i = 0; i < CONTEXT_LIMIT_COUNT; i++) {
        size_t value = 0;
        if (__atomic_load_n(&limits_set, __ATOMIC_RELAXED) >> i & 1 && !driver.cuCtxGetLimit(&value, LIMIT_IDS[i])) {
            record->limits.are_set |= 1U << i;
            record->limits.values[i] = value;
        }
    }
}
