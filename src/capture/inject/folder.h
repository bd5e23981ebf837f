// The folder that this library and `capture` share. Names are relative to it.
#pragma once

#include "blob.h"

#include <stddef.h>

extern RecordRequest request;

// Reads the request. False if this process is not being captured.
bool folder_open(void);
// Takes the lowest graph number that no process has taken, by making its folder.
bool folder_claim(uint32_t *graph);

typedef struct {
    char text[64];
} FileName;

typedef struct {
    uint32_t graph;
    bool is_update; // the folder within it, for an update that was refused
} GraphFolder;

// The name of a file in that folder.
FileName graph_file(GraphFolder folder, const char *format, ...) __attribute__((format(printf, 2, 3)));
bool folder_make(GraphFolder folder);

// These leave the cause of a failure in errno.
int folder_open_file(const char *name, int flags);
bool file_write_at(int file, const void *bytes, size_t size, uint64_t offset);
// The file appears whole or not at all.
bool folder_write(const char *name, const void *bytes, size_t size);
void folder_write_text(const char *name, const char *format, ...) __attribute__((format(printf, 2, 3)));
void folder_remove(const char *name);
// Adds a line to RECORD_TROUBLE.
void folder_tell_trouble(const char *format, ...) __attribute__((format(printf, 1, 2)));
