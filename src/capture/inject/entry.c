// The entry point that the driver calls, and CUPTI's callbacks turned into calls of the hooks.
#include "driver.h"
#include "folder.h"
#include "hooks.h"
#include "program_state.h"

#include <errno.h>
#include <sys/mman.h>

enum { TABLE_COUNT = 3 };
static const CallHooks *const TABLES[TABLE_COUNT] = {MODULE_HOOKS, GRAPH_HOOKS, STATE_HOOKS};
// By call and table; NULL where the table has no row for it.
static const CallHooks *hooks[CUPTI_DRIVER_TRACE_CBID_SIZE][TABLE_COUNT];

static const CUpti_CallbackId RESOURCE_EVENTS[] = {
    CUPTI_CBID_RESOURCE_MODULE_LOADED, CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING,
    CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED,
    CUPTI_CBID_RESOURCE_GRAPHNODE_DESTROY_STARTING};

static void index_hooks(void) {
    for (size_t i = 0; i < TABLE_COUNT; i++)
        for (const CallHooks *row = TABLES[i]; row->call; row++)
            hooks[row->call][i] = row;
}

// A newer CUPTI reports calls that this build does not know.
static CallHooks hooks_of(CUpti_CallbackId id, size_t table) {
    return id < LENGTH(hooks) && hooks[id][table] ? *hooks[id][table] : (CallHooks){0};
}

static void on_enter(CUpti_CallbackId id, const CUpti_CallbackData *data) {
    modules_enter_call();
    origins_enter_call();
    for (size_t i = 0; i < TABLE_COUNT; i++) {
        const CallHooks own = hooks_of(id, i);
        if (own.before)
            own.before(data->functionParams);
    }
}

static void on_exit_from(CUpti_CallbackId id, const CUpti_CallbackData *data) {
    const CUresult result = *(const CUresult *)data->functionReturnValue;
    const bool has_made_node = origins_leave_call();
    launches_note_result(result);
    for (size_t i = 0; i < TABLE_COUNT; i++) {
        const CallHooks own = hooks_of(id, i);
        if (result == CUDA_SUCCESS && own.after && !(own.only_at_once && has_made_node))
            own.after(data->functionParams);
        else if (result != CUDA_SUCCESS && own.on_failure)
            own.on_failure(data->functionParams, result);
    }
    captures_note_call(data->functionName, data->symbolName, result, has_made_node);
}

static void on_resource(CUpti_CallbackId id, const CUpti_ResourceData *data) {
    const CUpti_GraphData *graph = data->resourceDescriptor;
    if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED)
        origins_add(graph->node);
    else if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED)
        origins_clone(graph->node, graph->originalNode);
    else if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_DESTROY_STARTING)
        origins_remove(graph->node);
    else if (id == CUPTI_CBID_RESOURCE_MODULE_LOADED || id == CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING)
        modules_note_resource(id, data->resourceDescriptor);
}

static void CUPTIAPI on_callback(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data) {
    (void)unused;
    static _Thread_local bool is_in_hook;
    const int program_errno = errno;
    if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
        on_resource(id, data);
    } else if (domain == CUPTI_CB_DOMAIN_DRIVER_API && !is_in_hook) {
        is_in_hook = true;
        (((const CUpti_CallbackData *)data)->callbackSite == CUPTI_API_ENTER ? on_enter : on_exit_from)(id, data);
        is_in_hook = false;
    }
    errno = program_errno;
}

static void subscribe(void) {
    CUpti_SubscriberHandle subscriber = NULL;
    CUptiResult result = driver.cuptiSubscribe(&subscriber, on_callback, NULL);
    for (size_t i = 0; i < LENGTH(RESOURCE_EVENTS); i++)
        result =
            result ? result : driver.cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, RESOURCE_EVENTS[i]);
    // Any call may be the one that breaks a stream capture, or that first meets a fault.
    result = result ? result : driver.cuptiEnableDomain(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API);
    if (result) {
        const char *name = "an unknown error";
        driver.cuptiGetResultString(result, &name);
        const bool is_held = result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
        folder_write_text(RECORD_UNAVAILABLE, "%s (%s)",
                          is_held ? "another tool, such as a profiler, holds CUPTI" : "CUPTI refused", name);
    }
}

// Linux hands out addresses from the top down, starting at random within 16 TiB at most. Reserving that much, which
// takes no memory, moves the program's allocations to where a replay will have nothing of its own.
static void move_allocations_down(void) {
    (void)mmap(NULL, (size_t)17 << 40, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

__attribute__((visibility("default"))) int InitializeInjection(void);

int InitializeInjection(void) {
    if (!folder_open())
        return 1;
    folder_write(RECORD_STARTED, "", 0);
    const char *error = driver_open();
    if (error) {
        folder_write_text(RECORD_UNAVAILABLE, "%s", error);
        return 1;
    }
    move_allocations_down();
    index_hooks();
    subscribe();
    return 1;
}
