// Collects CUPTI's activity records.
#include "activity.h"

#include "compile/compile.h"

#ifdef HAVE_CUPTI
#include <cupti_activity.h>

// clang-format off
#define CUPTI_FUNCTIONS(X) \
    X(cuptiGetResultString) X(cuptiGetTimestamp) X(cuptiGetGraphExecId) X(cuptiFinalize) \
    X(cuptiActivityRegisterCallbacks) X(cuptiActivityEnable) X(cuptiActivityFlushAll) X(cuptiActivityGetNextRecord) \
    X(cuptiActivityGetNumDroppedRecords)
// clang-format on
#define SYMBOL(function) LIBRARY_SYMBOL(Cupti, function, false)
#define CUPTI(diags, function, ...) succeeds(diags, #function, cupti.function(__VA_ARGS__))

enum { BUFFER_BYTES = 4 << 20 };

typedef struct {
    CUPTI_FUNCTIONS(LIBRARY_FIELD)
} Cupti;

static Cupti cupti;

// CUPTI's own thread hands over buffers as they fill.
static struct {
    GMutex lock;
    GArray *records;
    uint32_t lost;
} inbox;

bool cupti_load(Diagnostics *diags) {
    static const LibrarySymbol SYMBOLS[] = {CUPTI_FUNCTIONS(SYMBOL)};
    g_autoptr(GPtrArray) names = toolkit_library_names(CUPTI_SONAMES);
    g_autofree char *absent = library_open((const char *const *)names->pdata, SYMBOLS, G_N_ELEMENTS(SYMBOLS), &cupti);
    if (absent)
        diag_help(diag_error(diags, DIAG_NO_GPU, NOWHERE, "--profile and --trace need CUPTI: %s", absent),
                  "it comes with the CUDA Toolkit; set CUDA_HOME to that, or put its folder in LD_LIBRARY_PATH");
    return !absent;
}

static bool succeeds(Diagnostics *diags, const char *call, CUptiResult result) {
    const char *name = NULL;
    if (result == CUPTI_SUCCESS)
        return true;
    cupti.cuptiGetResultString(result, &name);
    diag_help(diag_error(diags, DIAG_NO_GPU, NOWHERE, "cannot profile: %s failed with %s", call, name ? name : "?"),
              "CUPTI must suit the driver, and serves one profiler at a time");
    return false;
}

static void CUPTIAPI give_buffer(uint8_t **buffer, size_t *size, size_t *most_records) {
    *buffer = g_malloc(BUFFER_BYTES);
    *size = BUFFER_BYTES;
    *most_records = 0;
}

// The tool's own resets are in no graph. A record without times is one that CUPTI had no room for.
static void keep_record(uint64_t node, const char *kernel, uint64_t start, uint64_t end) {
    const CuptiRecord record = {(uint32_t)(node >> 32), (uint32_t)node, kernel, start, end};
    if (node && start && end >= start)
        g_array_append_val(inbox.records, record);
    else
        inbox.lost += node != 0;
}

// Later versions of these records only add fields at the end.
static void read_record(const CUpti_Activity *activity) {
    if (activity->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
        const CUpti_ActivityKernel9 *kernel = (const CUpti_ActivityKernel9 *)activity;
        keep_record(kernel->graphNodeId, kernel->name, kernel->start, kernel->end);
    } else if (activity->kind == CUPTI_ACTIVITY_KIND_MEMCPY) {
        const CUpti_ActivityMemcpy5 *copy = (const CUpti_ActivityMemcpy5 *)activity;
        keep_record(copy->graphNodeId, NULL, copy->start, copy->end);
    } else if (activity->kind == CUPTI_ACTIVITY_KIND_MEMSET) {
        const CUpti_ActivityMemset4 *fill = (const CUpti_ActivityMemset4 *)activity;
        keep_record(fill->graphNodeId, NULL, fill->start, fill->end);
    }
}

static void CUPTIAPI take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, G_GNUC_UNUSED size_t size,
                                 size_t filled) {
    size_t dropped = 0;
    cupti.cuptiActivityGetNumDroppedRecords(context, stream, &dropped);
    g_mutex_lock(&inbox.lock);
    inbox.lost += (uint32_t)dropped;
    for (CUpti_Activity *activity = NULL;
         inbox.records && cupti.cuptiActivityGetNextRecord(buffer, filled, &activity) == CUPTI_SUCCESS;)
        read_record(activity);
    g_mutex_unlock(&inbox.lock);
    g_free(buffer);
}

bool cupti_attach(Diagnostics *diags) {
    inbox.records = g_array_new(false, false, sizeof(CuptiRecord));
    return CUPTI(diags, cuptiActivityRegisterCallbacks, give_buffer, take_buffer) &&
           CUPTI(diags, cuptiActivityEnable, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) &&
           CUPTI(diags, cuptiActivityEnable, CUPTI_ACTIVITY_KIND_MEMCPY) &&
           CUPTI(diags, cuptiActivityEnable, CUPTI_ACTIVITY_KIND_MEMSET);
}

void cupti_detach(void) {
    cupti.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    cupti.cuptiFinalize();
    g_mutex_lock(&inbox.lock);
    g_clear_pointer(&inbox.records, g_array_unref);
    inbox.lost = 0;
    g_mutex_unlock(&inbox.lock);
}

uint32_t cupti_exec_id(CUgraphExec exec) {
    uint32_t id = 0;
    cupti.cuptiGetGraphExecId(exec, &id);
    return id;
}

uint64_t cupti_now_ns(void) {
    uint64_t now = 0;
    cupti.cuptiGetTimestamp(&now);
    return now;
}

bool cupti_collect(GArray *records, uint32_t *lost, Diagnostics *diags) {
    if (!CUPTI(diags, cuptiActivityFlushAll, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED))
        return false;
    g_mutex_lock(&inbox.lock);
    g_array_append_vals(records, inbox.records->data, inbox.records->len);
    g_array_set_size(inbox.records, 0);
    *lost += inbox.lost;
    inbox.lost = 0;
    g_mutex_unlock(&inbox.lock);
    return true;
}

#else

bool cupti_load(Diagnostics *diags) {
    diag_help(diag_error(diags, DIAG_NO_GPU, NOWHERE, "--profile and --trace need CUPTI, and this build is without it"),
              "install CUPTI's headers, which come with the CUDA Toolkit, and build again");
    return false;
}

bool cupti_attach(Diagnostics *diags) {
    return cupti_load(diags);
}

void cupti_detach(void) {}

uint32_t cupti_exec_id(G_GNUC_UNUSED CUgraphExec exec) {
    return 0;
}

uint64_t cupti_now_ns(void) {
    return 0;
}

bool cupti_collect(G_GNUC_UNUSED GArray *records, G_GNUC_UNUSED uint32_t *lost, Diagnostics *diags) {
    return cupti_load(diags);
}

#endif
