// Reads what the injected library has left: a record with its data files, and the small files beside it.
#include "conversion.h"

#include <string.h>

char *record_file_read(const char *directory, const char *name, size_t *size) {
    g_autofree char *path = g_build_filename(directory, name, NULL);
    char *contents = NULL;
    g_file_get_contents(path, &contents, size, NULL);
    return contents;
}

bool record_file_exists(const char *directory, const char *name) {
    g_autofree char *path = g_build_filename(directory, name, NULL);
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

char *recording_failure(const char *directory) {
    char *failure = record_file_read(directory, RECORD_FAILED, NULL);
    if (failure || !record_file_exists(directory, RECORD_BEGUN))
        return failure;
    return g_strdup("the program ended, or the disk filled up, while the graph was being recorded");
}

static bool map_data(const Recording *recording, uint32_t index, bool is_after, GError **error) {
    const uint32_t region = recording->regions[index].file;
    g_autofree char *path = is_after ? g_strdup_printf("%s/" RECORD_AFTER, recording->directory, region)
                                     : g_strdup_printf("%s/" RECORD_BEFORE, recording->directory, region);
    GMappedFile *file = g_mapped_file_new(path, false, error);
    if (file)
        g_ptr_array_add(is_after ? recording->after : recording->before, file);
    return file;
}

Recording *recording_open(const char *directory, GError **error) {
    g_autoptr(Recording) recording = g_new0(Recording, 1);
    recording->directory = g_strdup(directory);
    recording->before = g_ptr_array_new_with_free_func((GDestroyNotify)g_mapped_file_unref);
    recording->after = g_ptr_array_new_with_free_func((GDestroyNotify)g_mapped_file_unref);
    g_autofree char *path = g_build_filename(directory, RECORD_FILE, NULL);
    size_t size = 0;
    if (!g_file_get_contents(path, &recording->bytes, &size, error))
        return NULL;
    if (size < sizeof(Record)) {
        g_set_error_literal(error, G_FILE_ERROR, G_FILE_ERROR_INVAL, "its record is cut short");
        return NULL;
    }
    recording->record = (const Record *)(recording->bytes + size - sizeof(Record));
    recording->regions = RECORDED(recording, recording->record->regions, RecordRegion);
    for (uint32_t i = 0; i < RECORDED_COUNT(recording->record->regions, RecordRegion); i++)
        if (!map_data(recording, i, false, error) || !map_data(recording, i, true, error))
            return NULL;
    return g_steal_pointer(&recording);
}

void recording_free(Recording *recording) {
    g_ptr_array_unref(recording->before);
    g_ptr_array_unref(recording->after);
    g_free(recording->bytes);
    g_free(recording->directory);
    g_free(recording);
}

uint8_t recording_flags(const Recording *recording, const RecordRegion *region, uint64_t offset, uint64_t size) {
    uint8_t flags = 0;
    for (uint64_t chunk = offset / CHUNK_BYTES; chunk < chunk_count(offset + size); chunk++)
        flags |= RECORDED(recording, region->chunks, uint8_t)[chunk];
    return flags;
}

static const uint8_t *data_of(const Recording *recording, const GPtrArray *files, const RecordRegion *region) {
    return (const uint8_t *)g_mapped_file_get_contents(files->pdata[region - recording->regions]);
}

const uint8_t *recording_before(const Recording *recording, const RecordRegion *region) {
    return data_of(recording, recording->before, region);
}

uint8_t *recording_after(const Recording *recording, const RecordRegion *region, uint64_t offset, uint64_t size) {
    uint8_t *bytes = g_malloc(size);
    for (uint64_t at = offset; at < offset + size;) {
        const uint64_t length = MIN(offset + size - at, CHUNK_BYTES - at % CHUNK_BYTES);
        const bool has_changed = recording_flags(recording, region, at, length) & CHUNK_CHANGED;
        memcpy(bytes + (at - offset),
               data_of(recording, has_changed ? recording->after : recording->before, region) + at, length);
        at += length;
    }
    return bytes;
}
