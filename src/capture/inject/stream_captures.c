// Follows the program's stream captures, to name the call that breaks one, and work that misses one.
#include "driver.h"
#include "folder.h"
#include "program_state.h"

#include <pthread.h>

enum { MOST_ESCAPED_BYTES = 1 << 16 };

typedef struct {
    CUstream stream;
    pthread_t thread;
    uint64_t number;
    Blob escaped; // texts, one after the other
    bool is_broken;
} StreamCapture;

// A graph that lacks some work.
typedef struct {
    uint64_t graph;
    Blob escaped;
    bool is_told; // a shadow has the list, and so a record can name the work
} LackingGraph;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Blob captures;          // those under way, the oldest first
static uint32_t capture_count; // read without the lock
static Index lacking;
// The capture for which this thread last made a node, as PyTorch's thread for the backward pass does.
static _Thread_local uint64_t helped;

// This thread's innermost capture, or else the latest of any thread; only those of `stream` count, unless it is NULL.
// The caller holds the lock.
static StreamCapture *current_capture(const CUstream *stream, bool *is_own) {
    StreamCapture *found = NULL;
    *is_own = false;
    BLOB_EACH(&captures, StreamCapture, capture) {
        const bool is_this_threads = pthread_equal(capture->thread, pthread_self());
        if ((!stream || capture->stream == *stream) && (is_this_threads || !*is_own)) {
            found = capture;
            *is_own = is_this_threads;
        }
    }
    return found;
}

void captures_begin(CUstream stream) {
    static uint64_t begun;
    pthread_mutex_lock(&lock);
    blob_add(&captures, &(StreamCapture){stream, pthread_self(), ++begun}, sizeof(StreamCapture));
    __atomic_add_fetch(&capture_count, 1, __ATOMIC_RELAXED);
    pthread_mutex_unlock(&lock);
    ranges_share(true);
}

// Without a suffix such as _v2 or _ptsz.
static int call_name_length(const char *name) {
    return (int)strcspn(name, "_");
}

static void tell_failure(CUresult result) {
    folder_tell_trouble(
        "a stream capture failed, so its graph was never made: cuStreamEndCapture gave %s%s",
        driver_error_name(result).text,
        result == CUDA_ERROR_STREAM_CAPTURE_UNJOINED ? ", since a stream that it forked was not joined again" : "");
}

void captures_end(CUstream stream, CUgraph graph, CUresult result) {
    bool is_own;
    pthread_mutex_lock(&lock);
    StreamCapture *found = current_capture(&stream, &is_own);
    StreamCapture capture = found ? *found : (StreamCapture){0};
    if (found) {
        captures.size -= sizeof *found;
        memmove(found, found + 1, captures.size - (size_t)((uint8_t *)found - captures.bytes));
        __atomic_sub_fetch(&capture_count, 1, __ATOMIC_RELAXED);
    }
    if (graph && capture.escaped.size) {
        LackingGraph *entry = index_add(&lacking, (uintptr_t)graph, sizeof *entry);
        blob_add(&entry->escaped, capture.escaped.bytes, capture.escaped.size);
    }
    current_capture(NULL, &is_own);
    pthread_mutex_unlock(&lock);
    ranges_share(is_own);
    if (found && result != CUDA_SUCCESS && !capture.is_broken)
        tell_failure(result);
    blob_free(&capture.escaped);
}

static bool queues_work(const char *name) {
    static const char *const PREFIXES[] = {"cuLaunch", "cuMemcpy", "cuMemset", "cuGraphLaunch"};
    for (size_t i = 0; i < LENGTH(PREFIXES); i++)
        if (strncmp(name, PREFIXES[i], strlen(PREFIXES[i])) == 0)
            return true;
    return false;
}

// The two calls that only ask about a capture give such errors too, and leave it as it was.
static bool breaks_capture(const char *name, CUresult result) {
    return result >= CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED && result <= CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD &&
           strncmp(name, "cuStreamIsCapturing", strlen("cuStreamIsCapturing")) != 0 &&
           strncmp(name, "cuStreamGetCaptureInfo", strlen("cuStreamGetCaptureInfo")) != 0;
}

void captures_note_call(const char *name, const char *symbol, CUresult result, bool has_made_node) {
    if (!__atomic_load_n(&capture_count, __ATOMIC_RELAXED))
        return;
    bool is_own;
    bool has_broken = false;
    pthread_mutex_lock(&lock);
    StreamCapture *capture = current_capture(NULL, &is_own);
    if (capture && has_made_node) {
        helped = capture->number;
    } else if (capture && !capture->is_broken && breaks_capture(name, result)) {
        has_broken = capture->is_broken = true;
    } else if (capture && result == CUDA_SUCCESS && (is_own || helped == capture->number) && queues_work(name) &&
               capture->escaped.size < MOST_ESCAPED_BYTES) {
        // CUPTI sets the symbol only for a kernel's launch.
        const char *text = strstr(name, "Kernel") && symbol ? symbol : name;
        const size_t length = text == name ? (size_t)call_name_length(name) : strlen(text);
        const Slice room = blob_add(&capture->escaped, NULL, length + 1);
        memcpy(capture->escaped.bytes + room.offset, text, length);
    }
    pthread_mutex_unlock(&lock);
    // It is told at once, since the program may well end before its capture does.
    const char *label = has_broken ? ranges_label() : NULL;
    if (has_broken)
        folder_tell_trouble(
            "a stream capture failed, so its graph was never made: %.*s%s%s%s gave %s while it was under way",
            call_name_length(name), name, label ? ", in '" : "", label ? label : "", label ? "'," : "",
            driver_error_name(result).text);
}

void captures_list_escaped(CUgraph graph, Blob *lines) {
    pthread_mutex_lock(&lock);
    LackingGraph *entry = index_find(&lacking, (uintptr_t)graph);
    if (entry) {
        entry->is_told = true;
        blob_add(lines, entry->escaped.bytes, entry->escaped.size);
    }
    pthread_mutex_unlock(&lock);
}

// A graph that was only copied into others has no record in which to say what it lacks.
void captures_forget(CUgraph graph) {
    pthread_mutex_lock(&lock);
    LackingGraph *entry = index_find(&lacking, (uintptr_t)graph);
    if (entry && !entry->is_told)
        folder_tell_trouble("%s went to another stream during a stream capture, and is missing from its graph and from "
                            "any copy of that",
                            (const char *)entry->escaped.bytes);
    if (entry)
        blob_free(&entry->escaped);
    index_remove(&lacking, (uintptr_t)graph);
    pthread_mutex_unlock(&lock);
}
