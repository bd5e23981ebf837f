// Reads the request and writes files in the folder that `capture` named.
#include "folder.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

RecordRequest request;

// A path and no descriptor, since a program may close descriptors that it does not know.
static char *directory;

typedef struct {
    char text[PATH_MAX];
} FolderPath;

static FolderPath path_of(const char *name) {
    FolderPath path;
    snprintf(path.text, sizeof path.text, "%s/%s", directory, name);
    return path;
}

bool folder_open(void) {
    const char *value = getenv(RECORD_DIRECTORY_VARIABLE);
    directory = value ? strdup(value) : NULL;
    const int file = directory ? folder_open_file(RECORD_REQUEST, O_RDONLY) : -1;
    if (file < 0)
        return false;
    const bool is_whole = read(file, &request, sizeof request) == sizeof request;
    close(file);
    if (is_whole && request.version == RECORD_VERSION)
        return true;
    folder_write_text(RECORD_UNAVAILABLE, "libcugraphrun-capture.so is from another version of cugraphrun");
    return false;
}

bool folder_make(GraphFolder folder) {
    return mkdir(path_of(graph_file(folder, "%s", "").text).text, S_IRWXU) == 0;
}

bool folder_claim(uint32_t *graph) {
    static atomic_uint next;
    for (;;) {
        *graph = atomic_fetch_add(&next, 1);
        if (folder_make((GraphFolder){*graph}))
            return true;
        if (errno != EEXIST)
            return false;
    }
}

FileName graph_file(GraphFolder folder, const char *format, ...) {
    FileName name;
    const int length =
        snprintf(name.text, sizeof name.text, "%u/%s", folder.graph, folder.is_update ? RECORD_UPDATE "/" : "");
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name.text + length, sizeof name.text - (size_t)length, format, arguments);
    va_end(arguments);
    return name;
}

int folder_open_file(const char *name, int flags) {
    return open(path_of(name).text, flags | O_CLOEXEC, S_IRUSR | S_IWUSR);
}

bool file_write_at(int file, const void *bytes, size_t size, uint64_t offset) {
    for (size_t done = 0; done < size;) {
        const ssize_t written = pwrite(file, (const char *)bytes + done, size - done, (off_t)(offset + done));
        if (written < 0 && errno != EINTR)
            return false;
        done += written > 0 ? (size_t)written : 0;
    }
    return true;
}

bool folder_write(const char *name, const void *bytes, size_t size) {
    char draft[sizeof(FileName) + 16];
    snprintf(draft, sizeof draft, "%s.%d", name, gettid());
    const int file = folder_open_file(draft, O_WRONLY | O_CREAT | O_TRUNC);
    if (file < 0)
        return false;
    const bool is_whole = file_write_at(file, bytes, size, 0);
    return close(file) == 0 && is_whole && rename(path_of(draft).text, path_of(name).text) == 0;
}

void folder_write_text(const char *name, const char *format, ...) {
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    folder_write(name, text, strlen(text));
}

void folder_tell_trouble(const char *format, ...) {
    char *line = NULL;
    va_list arguments;
    va_start(arguments, format);
    const int length = vasprintf(&line, format, arguments);
    va_end(arguments);
    const int file = length < 0 ? -1 : folder_open_file(RECORD_TROUBLE, O_WRONLY | O_CREAT | O_APPEND);
    if (file >= 0) {
        dprintf(file, "%s\n", line);
        close(file);
    }
    free(length < 0 ? NULL : line);
}

void folder_remove(const char *name) {
    unlink(path_of(name).text);
}
