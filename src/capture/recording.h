// A record that the injected library wrote, opened for reading.
#pragma once

#include "base/diag.h"
#include "capture/record.h"

typedef struct {
    char *directory;
    char *bytes;
    const Record *record;
    const RecordRegion *regions;
    uint32_t region_count;
    GPtrArray *before; // GMappedFile, by region
    GPtrArray *after;
} Recording;

Recording *recording_open(const char *directory, GError **error);
void recording_free(Recording *recording);

#define RECORDED(recording, slice, type) ((const type *)((recording)->bytes + (slice).offset))
#define RECORDED_COUNT(slice, type) ((uint32_t)((slice).size / sizeof(type)))

// The flags of all the chunks that hold these bytes of a region, ORed.
uint8_t recording_flags(const Recording *recording, const RecordRegion *region, uint64_t offset, uint64_t size);
const uint8_t *recording_before(const Recording *recording, const RecordRegion *region);
// What these bytes held after the launch. The caller frees it.
uint8_t *recording_after(const Recording *recording, const RecordRegion *region, uint64_t offset, uint64_t size);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recording, recording_free)
