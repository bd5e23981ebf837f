// Records one launch: its cubins, its memory before and after, and its nodes.
#include "recorder.h"

#include "cubin.h"
#include "driver.h"
#include "folder.h"
#include "memory.h"

#include "base/clock.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { POLL_US = 200 };

typedef struct {
    CUmodule handle;
    Blob cubin;
    bool is_certain;
} RecordedModule;

struct Recorder {
    RecordedLaunch launch;
    Blob nodes;   // from shadow_list_nodes
    Blob modules; // of RecordedModule
    CUcontext context;
    Record record;
    Memory memory;
    MemoryDump snapshot;
};

static bool fail(Recorder *recorder, const char *what, const char *cause) {
    snprintf(recorder->snapshot.failure, sizeof recorder->snapshot.failure, "%s: %s", what, cause);
    return false;
}

// Polls, because the work may be waiting for something that the program would do next.
static CUresult wait_for(CUstream stream, CUevent event) {
    const double start = monotonic_us();
    for (;;) {
        const CUresult result = event ? driver.cuEventQuery(event) : driver.cuStreamQuery(stream);
        if (result != CUDA_ERROR_NOT_READY ||
            (request.timeout_us && monotonic_us() - start > (double)request.timeout_us))
            return result;
        usleep(POLL_US);
    }
}

static bool wait_for_earlier_work(Recorder *recorder) {
    CUresult result = wait_for(recorder->launch.stream, NULL);
    BLOB_EACH(&recorder->nodes, const uint64_t, offset) {
        const RecordNode *node = shadow_node(&recorder->launch.shadow, *offset);
        if (!result && node->type == CU_GRAPH_NODE_TYPE_WAIT_EVENT &&
            wait_for(NULL, node->event) == CUDA_ERROR_NOT_READY)
            result = CUDA_ERROR_NOT_READY;
    }
    if (result == CUDA_ERROR_NOT_READY)
        return fail(recorder, "the work before its launch did not end", "timeout");
    return !result || fail(recorder, "the work before its launch failed", driver_error_name(result));
}

static void add_variables(Recorder *recorder, const RecordedModule *module) {
    Blob variables = cubin_variables(&module->cubin);
    BLOB_EACH(&variables, const CubinSymbol, variable) {
        CUdeviceptr address = 0;
        size_t size = 0;
        // The compiler's own variables, such as the text of a printf, are constant.
        if (variable->name[0] == '$' || driver.cuModuleGetGlobal(&address, &size, module->handle, variable->name) ||
            size != variable->size)
            continue;
        memory_add(&recorder->memory,
                   (FoundRegion){{.kind = REGION_VARIABLE,
                                  .address = address,
                                  .size = size,
                                  .module = recorder->record.module_count,
                                  .symbol = blob_add_text(&recorder->launch.shadow.blob, variable->name),
                                  .is_as_loaded = true,
                                  .holds_code = variable->holds_code},
                                 variable->contents});
    }
    blob_free(&variables);
}

static bool identify_module(Recorder *recorder, RecordKernel *kernel, CUmodule handle, const char *symbol) {
    const RecordedModule *modules = (const RecordedModule *)recorder->modules.bytes;
    for (kernel->module = 0; kernel->module < recorder->record.module_count; kernel->module++) {
        if (modules[kernel->module].handle == handle) {
            kernel->doubts |= (uint32_t)!modules[kernel->module].is_certain << DOUBT_SEVERAL_IMAGES;
            return true;
        }
    }
    RecordedModule module = {.handle = handle};
    module.cubin = images_find(handle, symbol, &module.is_certain);
    if (!module.cubin.bytes) {
        kernel->doubts |= 1U << DOUBT_NO_IMAGE;
        return true;
    }
    kernel->doubts |= (uint32_t)!module.is_certain << DOUBT_SEVERAL_IMAGES;
    blob_add(&recorder->modules, &module, sizeof module);
    add_variables(recorder, &module);
    const FileName name = graph_file(recorder->launch.graph, RECORD_MODULE, recorder->record.module_count++);
    return folder_write(name.text, module.cubin.bytes, module.cubin.size) ||
           fail(recorder, "cannot write a cubin", strerror(errno));
}

static bool identify_kernels(Recorder *recorder) {
    Shadow *shadow = &recorder->launch.shadow;
    BLOB_EACH(&recorder->nodes, const uint64_t, offset) {
        RecordNode node = *shadow_node(shadow, *offset);
        if (node.type != CU_GRAPH_NODE_TYPE_KERNEL || node.is_unread)
            continue;
        const char *symbol = NULL;
        CUmodule module = NULL;
        node.is_unread = driver.cuFuncGetModule(&module, node.kernel.function) ||
                         driver.cuFuncGetName(&symbol, node.kernel.function);
        if (!node.is_unread) {
            node.kernel.symbol = blob_add_text(&shadow->blob, symbol);
            if (!identify_module(recorder, &node.kernel, module, symbol))
                return false;
        }
        *shadow_node(shadow, *offset) = node;
    }
    return true;
}

static bool holds_texture(const Recorder *recorder, const uint8_t *bytes, size_t size) {
    BLOB_EACH(&recorder->launch.textures, const uint64_t, texture) {
        for (size_t at = 0; at + sizeof *texture <= size; at += sizeof *texture)
            if (word_at(bytes + at) == *texture)
                return true;
    }
    return false;
}

static void reach_from_kernel(Recorder *recorder, RecordKernel *kernel) {
    const Blob *blob = &recorder->launch.shadow.blob;
    for (size_t i = 0; i < SLICE_COUNT(kernel->arguments, Slice); i++) {
        const Slice argument = SLICE_AT(blob, kernel->arguments, Slice)[i];
        memory_scan_argument(&recorder->memory, blob->bytes + argument.offset, argument.size);
        kernel->doubts |= (uint32_t)holds_texture(recorder, blob->bytes + argument.offset, argument.size)
                          << DOUBT_TEXTURE;
    }
}

static void reach_from_node(Recorder *recorder, RecordNode *node) {
    Memory *memory = &recorder->memory;
    if (node->type == CU_GRAPH_NODE_TYPE_KERNEL) {
        reach_from_kernel(recorder, &node->kernel);
    } else if (node->type == CU_GRAPH_NODE_TYPE_MEMCPY) {
        memory_reach_box(memory, &node->copy.from);
        memory_reach_box(memory, &node->copy.to);
    } else if (node->type == CU_GRAPH_NODE_TYPE_MEMSET) {
        memory_reach(memory, node->set.to.address);
    } else if (node->type == CU_GRAPH_NODE_TYPE_BATCH_MEM_OP) {
        const Blob *blob = &recorder->launch.shadow.blob;
        for (size_t i = 0; i < SLICE_COUNT(node->operations, CUstreamBatchMemOpParams); i++)
            memory_reach(memory, operation_address(&SLICE_AT(blob, node->operations, CUstreamBatchMemOpParams)[i]));
    }
}

static void find_memory(Recorder *recorder) {
    const Shadow *shadow = &recorder->launch.shadow;
    BLOB_EACH(&recorder->nodes, const uint64_t, offset) {
        const RecordNode *node = shadow_node(shadow, *offset);
        if (node->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
            memory_exclude(&recorder->memory, node->allocation.address, node->allocation.size);
    }
    BLOB_EACH(&recorder->nodes, const uint64_t, offset) {
        if (!shadow_node(shadow, *offset)->is_unread)
            reach_from_node(recorder, shadow_node(shadow, *offset));
    }
    BLOB_EACH(&recorder->launch.allocations, const uint64_t, address) {
        memory_reach(&recorder->memory, *address);
    }
}

// Stream capture makes nodes in the order of its calls, and an address is used again only after its free.
static void add_graph_memory(Recorder *recorder) {
    Blob live = {0};
    BLOB_EACH(&recorder->nodes, const uint64_t, offset) {
        const RecordNode *node = shadow_node(&recorder->launch.shadow, *offset);
        const RecordRegion made = {REGION_GRAPH, node->allocation.address, node->allocation.size};
        if (node->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC && !node->is_unread)
            blob_add(&live, &made, sizeof made);
        if (node->type != CU_GRAPH_NODE_TYPE_MEM_FREE)
            continue;
        BLOB_EACH(&live, RecordRegion, region) {
            if (region->address == made.address)
                BLOB_REMOVE(&live, region);
        }
    }
    BLOB_EACH(&live, const RecordRegion, region) {
        memory_add(&recorder->memory, (FoundRegion){*region});
    }
    blob_free(&live);
}

// Freeing memory that an earlier graph made leaves nothing to read after the launch.
static void keep_freed_memory_as_it_was(Recorder *recorder) {
    BLOB_EACH(&recorder->nodes, const uint64_t, offset) {
        const RecordNode *node = shadow_node(&recorder->launch.shadow, *offset);
        if (node->type != CU_GRAPH_NODE_TYPE_MEM_FREE)
            continue;
        BLOB_EACH(&recorder->memory.regions, FoundRegion, region) {
            region->is_freed |= region->record.address == node->allocation.address;
        }
    }
}

static void describe_device(Recorder *recorder, CUdevice device) {
    char name[256] = "";
    int major = 0;
    int minor = 0;
    driver.cuDeviceGetName(name, sizeof name, device);
    driver.cuDeviceGetUuid(&recorder->record.uuid, device);
    driver.cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
    driver.cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
    recorder->record.device = blob_add_text(&recorder->launch.shadow.blob, name);
    recorder->record.compute_capability = (uint32_t)(10 * major + minor);
}

static bool enter_context(Recorder *recorder) {
    CUcontext context = NULL;
    CUdevice device = 0;
    CUresult result = driver.cuStreamGetCtx(recorder->launch.stream, &context);
    result = result ? result : driver.cuCtxPushCurrent(context);
    recorder->context = result ? NULL : context;
    result = result ? result : driver.cuCtxGetDevice(&device);
    result = result ? result : driver.cuStreamCreate(&recorder->snapshot.stream, CU_STREAM_NON_BLOCKING);
    recorder->memory = memory_new(device);
    describe_device(recorder, device);
    return !result || fail(recorder, "cannot use the context of its stream", driver_error_name(result));
}

Recorder *recorder_begin(RecordedLaunch launch) {
    Recorder *recorder = allocate(sizeof *recorder);
    recorder->launch = launch;
    recorder->nodes = shadow_list_nodes(&launch.shadow);
    recorder->record = (Record){.nodes = launch.shadow.nodes, .flags = launch.flags, .launch = request.launch};
    recorder->snapshot =
        (MemoryDump){.graph = launch.graph, .memory = &recorder->memory, .record = &recorder->launch.shadow.blob};
    folder_write(graph_file(launch.graph, RECORD_BEGUN).text, "", 0);
    if (enter_context(recorder) && wait_for_earlier_work(recorder) && identify_kernels(recorder)) {
        find_memory(recorder);
        snapshot_take(&recorder->snapshot, false);
    }
    if (recorder->context)
        driver.cuCtxPopCurrent(NULL);
    return recorder;
}

static bool write_record(Recorder *recorder) {
    Blob *blob = &recorder->launch.shadow.blob;
    recorder->record.regions = blob_add(blob, NULL, 0);
    BLOB_EACH(&recorder->memory.regions, const FoundRegion, region) {
        recorder->record.regions.size += blob_add(blob, &region->record, sizeof region->record).size;
    }
    blob_add(blob, &recorder->record, sizeof recorder->record);
    return folder_write(graph_file(recorder->launch.graph, RECORD_FILE).text, blob->bytes, blob->size) ||
           fail(recorder, "cannot write its record", strerror(errno));
}

static bool finish(Recorder *recorder, bool is_launched) {
    recorder->record.has_results = is_launched && wait_for(recorder->launch.stream, NULL) == CUDA_SUCCESS;
    if (!recorder->record.has_results)
        return write_record(recorder);
    keep_freed_memory_as_it_was(recorder);
    add_graph_memory(recorder);
    return snapshot_take(&recorder->snapshot, true) && write_record(recorder);
}

static void recorder_free(Recorder *recorder) {
    BLOB_EACH(&recorder->modules, RecordedModule, module) {
        blob_free(&module->cubin);
    }
    blob_free(&recorder->modules);
    blob_free(&recorder->nodes);
    blob_free(&recorder->launch.shadow.blob);
    blob_free(&recorder->launch.textures);
    blob_free(&recorder->launch.allocations);
    memory_free(&recorder->memory);
    free(recorder);
}

void recorder_end(Recorder *recorder, bool is_launched) {
    if (recorder->context)
        driver.cuCtxPushCurrent(recorder->context);
    if (recorder->snapshot.failure[0] || !finish(recorder, is_launched))
        folder_write_text(graph_file(recorder->launch.graph, RECORD_FAILED).text, "%s", recorder->snapshot.failure);
    folder_remove(RECORD_PROGRESS);
    if (recorder->snapshot.stream)
        driver.cuStreamDestroy(recorder->snapshot.stream);
    if (recorder->context)
        driver.cuCtxPopCurrent(NULL);
    recorder_free(recorder);
}
