// Follows the program's NVTX ranges. NVTX loads this library as its tool, and calls these functions in place of its
// own.
#include "program_state.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    char *name;
    uint64_t key; // the domain of a range that was pushed, or the number of one that was started
    uint64_t is_started;
} OpenRange;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *texts; // a search tree of all labels and registered strings
static const char *shared_label;
static _Thread_local Blob open_ranges;
static _Thread_local bool is_sharing;

static int compare_texts(const void *left, const void *right) {
    return strcmp(left, right);
}

// Takes over the text, and returns an equal one that lasts.
static const char *keep_text(char *text) {
    pthread_mutex_lock(&lock);
    char *const *kept = tsearch(text, &texts, compare_texts);
    const char *result = kept ? *kept : NULL;
    pthread_mutex_unlock(&lock);
    if (result != text)
        free(text);
    return result;
}

static const char *own_label(void) {
    size_t size = 1;
    BLOB_EACH(&open_ranges, const OpenRange, range) {
        size += strlen(range->name) + 1;
    }
    char *label = allocate(size);
    char *end = label;
    BLOB_EACH(&open_ranges, const OpenRange, range) {
        if (*range->name)
            end = stpcpy(end == label ? end : stpcpy(end, "/"), range->name);
    }
    if (end > label)
        return keep_text(label);
    free(label);
    return NULL;
}

const char *ranges_label(void) {
    return open_ranges.size ? own_label() : __atomic_load_n(&shared_label, __ATOMIC_ACQUIRE);
}

void ranges_share(bool is_capturing) {
    is_sharing = is_capturing;
    __atomic_store_n(&shared_label, is_capturing ? own_label() : NULL, __ATOMIC_RELEASE);
}

#define NVTX_NO_IMPL
#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>

// NVTX does not say how wide text is encoded, so only its ASCII is kept.
static char *narrow(const wchar_t *text) {
    size_t length = 0;
    while (text && text[length])
        length++;
    char *own = allocate(length + 1);
    while (length--)
        own[length] = (char)(text[length] > 0 && text[length] < 0x80 ? text[length] : '?');
    return own;
}

static char *copy(const char *text) {
    const size_t length = text ? strlen(text) : 0;
    return memcpy(allocate(length + 1), text ? text : "", length);
}

// The handle of a registered string is the address of its text, as register_text returns it.
static char *name_of(const nvtxEventAttributes_t *event) {
    if (event->messageType == NVTX_MESSAGE_TYPE_UNICODE)
        return narrow(event->message.unicode);
    return copy(event->messageType == NVTX_MESSAGE_UNKNOWN ? NULL : event->message.ascii);
}

// These two return the depth of the range.
static int open_range(OpenRange range) {
    blob_add(&open_ranges, &range, sizeof range);
    if (is_sharing)
        ranges_share(true);
    return (int)(open_ranges.size / sizeof range) - 1;
}

static int close_range(uint64_t key, bool is_started) {
    OpenRange *ranges = (OpenRange *)open_ranges.bytes;
    for (size_t i = open_ranges.size / sizeof *ranges; i-- > 0;) {
        if (ranges[i].key != key || ranges[i].is_started != is_started)
            continue;
        free(ranges[i].name);
        open_ranges.size -= sizeof *ranges;
        memmove(&ranges[i], &ranges[i + 1], open_ranges.size - i * sizeof *ranges);
        if (is_sharing)
            ranges_share(true);
        return (int)i;
    }
    return -1;
}

// Another thread may end a range that this one starts, and this one is not told, so the range would label all its later
// graphs. Therefore a range counts only if it is started while its thread captures a stream.
static nvtxRangeId_t start_range(char *name) {
    static uint64_t count;
    const uint64_t number = __atomic_add_fetch(&count, 1, __ATOMIC_RELAXED);
    if (is_sharing)
        open_range((OpenRange){name, number, true});
    else
        free(name);
    return number;
}

static int push_in_domain(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event) {
    return open_range((OpenRange){name_of(event), (uintptr_t)domain});
}

static int pop_in_domain(nvtxDomainHandle_t domain) {
    return close_range((uintptr_t)domain, false);
}

static int push_event(const nvtxEventAttributes_t *event) {
    return push_in_domain(NULL, event);
}

static int push_text(const char *name) {
    return open_range((OpenRange){copy(name)});
}

static int push_wide(const wchar_t *name) {
    return open_range((OpenRange){narrow(name)});
}

static int pop(void) {
    return pop_in_domain(NULL);
}

static nvtxRangeId_t start_event(const nvtxEventAttributes_t *event) {
    return start_range(name_of(event));
}

static nvtxRangeId_t start_text(const char *name) {
    return start_range(copy(name));
}

static nvtxRangeId_t start_in_domain(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event) {
    (void)domain;
    return start_event(event);
}

static void end(nvtxRangeId_t number) {
    close_range(number, true);
}

static void end_in_domain(nvtxDomainHandle_t domain, nvtxRangeId_t number) {
    (void)domain;
    end(number);
}

static const char *create_domain(const char *name) {
    return keep_text(copy(name));
}

static const char *register_text(nvtxDomainHandle_t domain, const char *text) {
    (void)domain;
    return keep_text(copy(text));
}

static const char *register_wide(nvtxDomainHandle_t domain, const wchar_t *text) {
    (void)domain;
    return keep_text(narrow(text));
}

__attribute__((visibility("default"))) int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table);

// Each copy of NVTX in the program calls this once.
int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table) {
#define HANDLER(module, call, function)                                                                                \
    { NVTX_CB_MODULE_##module, NVTX_CBID_##module##_##call, (NvtxFunctionPointer)(function) }
    static const struct {
        NvtxCallbackModule module;
        unsigned id;
        NvtxFunctionPointer function;
    } HANDLERS[] = {
        HANDLER(CORE, RangePushA, push_text),
        HANDLER(CORE, RangePushW, push_wide),
        HANDLER(CORE, RangePushEx, push_event),
        HANDLER(CORE, RangePop, pop),
        HANDLER(CORE, RangeStartA, start_text),
        HANDLER(CORE, RangeStartEx, start_event),
        HANDLER(CORE, RangeEnd, end),
        HANDLER(CORE2, DomainRangePushEx, push_in_domain),
        HANDLER(CORE2, DomainRangePop, pop_in_domain),
        HANDLER(CORE2, DomainRangeStartEx, start_in_domain),
        HANDLER(CORE2, DomainRangeEnd, end_in_domain),
        HANDLER(CORE2, DomainCreateA, create_domain),
        HANDLER(CORE2, DomainRegisterStringA, register_text),
        HANDLER(CORE2, DomainRegisterStringW, register_wide),
    };
    const NvtxExportTableCallbacks *callbacks = get_table(NVTX_ETID_CALLBACKS);
    for (size_t i = 0; callbacks && i < LENGTH(HANDLERS); i++) {
        NvtxFunctionTable functions = NULL;
        unsigned count = 0;
        if (callbacks->GetModuleFunctionTable(HANDLERS[i].module, &functions, &count) && HANDLERS[i].id < count)
            *functions[HANDLERS[i].id] = HANDLERS[i].function;
    }
    return 1;
}
#endif
