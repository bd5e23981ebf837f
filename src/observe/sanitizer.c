// Has the Compute Sanitizer API patch each module as it is loaded, and give each launch the patches' data.
#include "observer.h"

#include "base/library.h"

#ifdef HAVE_SANITIZER
#include <sanitizer.h>

// clang-format off
#define SANITIZER_FUNCTIONS(X) \
    X(sanitizerSubscribe) X(sanitizerEnableDomain) X(sanitizerGetResultString) X(sanitizerAddPatches) \
    X(sanitizerPatchInstructions) X(sanitizerPatchModule) X(sanitizerSetCallbackData) X(sanitizerSetLaunchCallbackData)
// clang-format on
#define SYMBOL(function) LIBRARY_SYMBOL(SanitizerApi, function, false)
#define SANITIZER(function, ...) note(#function, api.function(__VA_ARGS__))

typedef struct {
    SANITIZER_FUNCTIONS(LIBRARY_FIELD)
} SanitizerApi;

static SanitizerApi api;

// Callbacks come on the thread that calls the driver, and only one does.
static struct {
    GBytes *patches;
    CUcontext context; // that has them
    GHashTable *patched;
    CUdeviceptr tracking;
    const char *failed_call;
    SanitizerResult failure;
} state;

static bool note(const char *call, SanitizerResult result) {
    if (result != SANITIZER_SUCCESS && !state.failed_call) {
        state.failed_call = call;
        state.failure = result;
    }
    return result == SANITIZER_SUCCESS;
}

static void patch_module(const Sanitizer_ResourceModuleData *loaded) {
    static const struct {
        Sanitizer_InstructionId instruction;
        const char *function;
    } PATCHES[] = {
        {SANITIZER_INSTRUCTION_GLOBAL_MEMORY_ACCESS, "on_access"},
        {SANITIZER_INSTRUCTION_MEMCPY_ASYNC, "on_async_copy"},
#if CUDA_VERSION >= 13000
        {SANITIZER_INSTRUCTION_BULK_COPY_GLOBAL_TO_SHARED, "on_bulk_load"},
        {SANITIZER_INSTRUCTION_BULK_COPY_SHARED_TO_GLOBAL, "on_bulk_store"},
        {SANITIZER_INSTRUCTION_BULK_REDUCTION_SHARED_TO_GLOBAL, "on_bulk_reduction"},
#endif
    };
    // The patches are a module too, and come here while they are added.
    g_autoptr(GBytes) patches = g_steal_pointer(&state.patches);
    bool ok = patches && (state.context == loaded->context ||
                          SANITIZER(sanitizerAddPatches, g_bytes_get_data(patches, NULL), loaded->context));
    state.context = ok ? loaded->context : state.context;
    for (size_t i = 0; ok && i < G_N_ELEMENTS(PATCHES); i++)
        ok = SANITIZER(sanitizerPatchInstructions, PATCHES[i].instruction, loaded->module, PATCHES[i].function);
    if (ok && SANITIZER(sanitizerPatchModule, loaded->module))
        g_hash_table_add(state.patched, loaded->module);
    state.patches = g_steal_pointer(&patches);
}

// A patched kernel faults if it has been given no data, even if that is to be NULL.
static void SANITIZERAPI on_event(G_GNUC_UNUSED void *unused, Sanitizer_CallbackDomain domain, Sanitizer_CallbackId id,
                                  const void *data) {
    const void *tracking = (const void *)(uintptr_t)state.tracking;
    if (domain == SANITIZER_CB_DOMAIN_RESOURCE && id == SANITIZER_CBID_RESOURCE_MODULE_LOADED) {
        patch_module(data);
    } else if (domain == SANITIZER_CB_DOMAIN_LAUNCH && id == SANITIZER_CBID_LAUNCH_BEGIN) {
        const Sanitizer_LaunchData *launch = data;
        if (g_hash_table_contains(state.patched, launch->module))
            SANITIZER(sanitizerSetCallbackData, launch->function, tracking);
    } else if (domain == SANITIZER_CB_DOMAIN_GRAPHS && id == SANITIZER_CBID_GRAPHS_NODE_LAUNCH_BEGIN) {
        const Sanitizer_GraphNodeLaunchData *node = data;
        const Sanitizer_LaunchData *launch = &node->launchData;
        if (node->nodeType == CU_GRAPH_NODE_TYPE_KERNEL && g_hash_table_contains(state.patched, launch->module))
            SANITIZER(sanitizerSetLaunchCallbackData, launch->hLaunch, launch->function, launch->hStream, tracking);
    }
}

bool sanitizer_is_available(Diagnostics *diags) {
    static const LibrarySymbol SYMBOLS[] = {SANITIZER_FUNCTIONS(SYMBOL)};
    g_autoptr(GPtrArray) names = toolkit_library_names(SANITIZER_SONAMES);
    g_autofree char *absent = library_open((const char *const *)names->pdata, SYMBOLS, G_N_ELEMENTS(SYMBOLS), &api);
    if (absent)
        diag_help(diag_error(diags, DIAG_NO_GPU, NOWHERE, "observing needs the Compute Sanitizer API: %s", absent),
                  "install the CUDA Toolkit's cuda-sanitizer package and set CUDA_HOME, or 'pip install "
                  "nvidia-cuda-sanitizer-api' in the active environment");
    return !absent;
}

bool sanitizer_is_sound(Diagnostics *diags) {
    const char *name = NULL;
    if (!state.failed_call)
        return true;
    api.sanitizerGetResultString(state.failure, &name);
    diag_help(diag_error(diags, DIAG_NO_GPU, NOWHERE, "cannot observe: %s failed with %s", state.failed_call,
                         name ? name : "?"),
              "the Compute Sanitizer API must suit the driver, and cannot run under another tool");
    return false;
}

bool sanitizer_attach(Diagnostics *diags) {
    static const Sanitizer_CallbackDomain DOMAINS[] = {SANITIZER_CB_DOMAIN_RESOURCE, SANITIZER_CB_DOMAIN_LAUNCH,
                                                       SANITIZER_CB_DOMAIN_GRAPHS};
    if (!sanitizer_is_available(diags))
        return false;
    Sanitizer_SubscriberHandle subscriber = NULL;
    state.patched = g_hash_table_new(NULL, NULL);
    bool ok = SANITIZER(sanitizerSubscribe, &subscriber, on_event, NULL);
    for (size_t i = 0; ok && i < G_N_ELEMENTS(DOMAINS); i++)
        ok = SANITIZER(sanitizerEnableDomain, true, subscriber, DOMAINS[i]);
    return sanitizer_is_sound(diags);
}

void sanitizer_use_patches(GBytes *cubin) {
    state.patches = g_bytes_ref(cubin);
}

void sanitizer_set_tracking(CUdeviceptr tracking) {
    state.tracking = tracking;
}

const char *sanitizer_macros(void) {
    static char text[128];
    g_snprintf(text, sizeof text, "#define FLAG_READ %d\n#define FLAG_WRITE %d\n#define FLAG_PREFETCH %d\n",
               SANITIZER_MEMORY_DEVICE_FLAG_READ, SANITIZER_MEMORY_DEVICE_FLAG_WRITE,
               SANITIZER_MEMORY_DEVICE_FLAG_PREFETCH);
    return text;
}
#else
bool sanitizer_is_available(Diagnostics *diags) {
    diag_help(
        diag_error(diags, DIAG_NO_GPU, NOWHERE, "observing needs the Compute Sanitizer API, and this build lacks it"),
        "install the CUDA Toolkit's cuda-sanitizer package or PyPI's nvidia-cuda-sanitizer-api, and build again");
    return false;
}

bool sanitizer_attach(Diagnostics *diags) {
    return sanitizer_is_available(diags);
}

bool sanitizer_is_sound(Diagnostics *diags) {
    return sanitizer_is_available(diags);
}

void sanitizer_use_patches(G_GNUC_UNUSED GBytes *cubin) {}

void sanitizer_set_tracking(G_GNUC_UNUSED CUdeviceptr tracking) {}

const char *sanitizer_macros(void) {
    return "";
}
#endif
