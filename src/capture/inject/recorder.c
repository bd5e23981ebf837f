// Records one launch: its cubins, its memory before and after, and its nodes.
#include "recorder.h"

#include "cubin.h"
#include "driver.h"
#include "program_state.h"
#include "snapshot.h"

#include "base/clock.h"
#include "base/fault.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { POLL_US = 200 };

typedef struct {
    CUmodule handle;
    Blob cubin;
    Blob variables; // of CubinSymbol
    bool is_certain;
    bool is_used; // by this launch
} RecordedModule;

struct Recorder {
    Blob modules; // of RecordedModule
    MemorySnapshot snapshot;
    bool has_record; // of an earlier launch
    // Of the launch that is being recorded.
    RecordedLaunch launch;
    Blob nodes; // from shadow_list_nodes
    CUcontext context;
    Record record;
    Memory memory;
    bool is_begun; // it has begun to write over the files of an earlier launch
};

// Polls, because the work may be waiting for something that the program would do next.
static CUresult wait_for(CUstream stream, CUevent event) {
    const double start = monotonic_us();
    for (;;) {
        const CUresult result = event ? driver.cuEventQuery(event) : driver.cuStreamQuery(stream);
        launches_note_result(result);
        if (result != CUDA_ERROR_NOT_READY ||
            (request.timeout_us && monotonic_us() - start > (double)request.timeout_us))
            return result;
        usleep(monotonic_us() - start < POLL_US ? 0 : POLL_US);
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
        return snapshot_fail(&recorder->snapshot, "the work before its launch did not end", "timeout");
    return !result ||
           snapshot_fail(&recorder->snapshot, "the work before its launch failed", driver_error_name(result).text);
}

static void add_variables(Recorder *recorder, const RecordedModule *module) {
    BLOB_EACH(&module->variables, const CubinSymbol, variable) {
        CUdeviceptr address = 0;
        size_t size = 0;
        if (driver.cuModuleGetGlobal(&address, &size, module->handle, variable->name) || size != variable->size)
            continue;
        memory_add(&recorder->memory,
                   (FoundRegion){{.kind = REGION_VARIABLE,
                                  .address = address,
                                  .size = size,
                                  .module = (uint32_t)(module - (const RecordedModule *)recorder->modules.bytes),
                                  .symbol = blob_add_text(&recorder->launch.shadow.blob, variable->name),
                                  .is_as_loaded = true,
                                  .holds_code = variable->holds_code},
                                 variable->contents});
    }
}

static void use_module(Recorder *recorder, RecordKernel *kernel) {
    RecordedModule *module = &((RecordedModule *)recorder->modules.bytes)[kernel->module];
    kernel->doubts |= (uint32_t)!module->is_certain << DOUBT_SEVERAL_IMAGES;
    if (!module->is_used)
        add_variables(recorder, module);
    module->is_used = true;
}

static bool identify_module(Recorder *recorder, RecordKernel *kernel, CUmodule handle, const char *symbol) {
    kernel->module = 0;
    BLOB_EACH(&recorder->modules, const RecordedModule, known) {
        if (known->handle == handle) {
            use_module(recorder, kernel);
            return true;
        }
        kernel->module++;
    }
    RecordedModule module = {.handle = handle};
    module.cubin = images_find(handle, symbol, &module.is_certain);
    if (!module.cubin.bytes) {
        kernel->doubts |= 1U << DOUBT_NO_IMAGE;
        return true;
    }
    module.variables = cubin_variables(&module.cubin);
    blob_add(&recorder->modules, &module, sizeof module);
    use_module(recorder, kernel);
    return folder_write(graph_file(recorder->snapshot.folder, RECORD_MODULE, kernel->module).text, module.cubin.bytes,
                        module.cubin.size) ||
           snapshot_fail(&recorder->snapshot, "cannot write a cubin", strerror(errno));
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

static void find_tensor_maps(const uint8_t *bytes, size_t size, Blob *maps) {
    for (size_t at = 0; at + sizeof(CUtensorMap) <= size; at += TENSOR_MAP_ALIGNMENT) {
        RecordTensorMap map;
        if (objects_find_tensor_map(bytes + at, &map))
            blob_add(maps, &map, sizeof map);
    }
}

static void reach_from_kernel(Recorder *recorder, const RecordKernel *kernel, Blob *maps) {
    const Blob *blob = &recorder->launch.shadow.blob;
    for (size_t i = 0; i < SLICE_COUNT(kernel->arguments, Slice); i++) {
        const Slice argument = SLICE_AT(blob, kernel->arguments, Slice)[i];
        memory_scan_argument(&recorder->memory, blob->bytes + argument.offset, argument.size);
        find_tensor_maps(blob->bytes + argument.offset, argument.size, maps);
    }
    if (kernel->attributes_set >> ATTRIBUTE_ACCESS_POLICY & 1)
        memory_reach(&recorder->memory, (uintptr_t)kernel->attributes[ATTRIBUTE_ACCESS_POLICY].window.base_ptr);
}

static void reach_from_node(Recorder *recorder, const RecordNode *node, Blob *maps) {
    Memory *memory = &recorder->memory;
    if (node->type == CU_GRAPH_NODE_TYPE_KERNEL) {
        reach_from_kernel(recorder, &node->kernel, maps);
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
    Shadow *shadow = &recorder->launch.shadow;
    Blob maps = {0};
    uint64_t oldest = UINT64_MAX;
    BLOB_EACH(&recorder->nodes, const uint64_t, offset) {
        const RecordNode *node = shadow_node(shadow, *offset);
        oldest = node->epoch < oldest ? node->epoch : oldest;
        if (node->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
            memory_exclude(&recorder->memory, node->allocation.address, node->allocation.size);
        // The handle of a device-updatable node points into the driver's own memory.
        if (node->type == CU_GRAPH_NODE_TYPE_KERNEL && node->kernel.attributes_set >> ATTRIBUTE_DEVICE_UPDATABLE & 1)
            memory_exclude(&recorder->memory,
                           (uintptr_t)node->kernel.attributes[ATTRIBUTE_DEVICE_UPDATABLE].updatable.handle, 1);
    }
    BLOB_EACH(&recorder->nodes, const uint64_t, offset) {
        if (!shadow_node(shadow, *offset)->is_unread)
            reach_from_node(recorder, shadow_node(shadow, *offset), &maps);
    }
    snapshot_reach_earlier(&recorder->snapshot);
    recorder->record.tensor_maps = blob_add(&shadow->blob, maps.bytes, maps.size);
    recorder->record.frees = history_list_frees(&shadow->blob, oldest);
    blob_free(&maps);
}

// What only --all-memory brings in comes after all that pointers lead to.
static bool save_memory(Recorder *recorder) {
    Memory *memory = &recorder->memory;
    if (!snapshot_take(&recorder->snapshot, 0, false))
        return false;
    const size_t reached = memory_count(memory);
    Blob allocations = objects_list_allocations();
    BLOB_EACH(&allocations, const uint64_t, address) {
        memory_reach(memory, *address);
    }
    blob_free(&allocations);
    for (size_t i = reached; i < memory_count(memory); i++)
        memory_region(memory, i)->record.is_unreached = true;
    if (!snapshot_take(&recorder->snapshot, reached, false))
        return false;
    Blob *blob = &recorder->launch.shadow.blob;
    recorder->record.aliases = memory_list_aliases(memory, blob);
    recorder->record.textures = blob_add(blob, memory->textures.bytes, memory->textures.size);
    return true;
}

// Adds the graph memory that the launch leaves allocated. Stream capture makes nodes in the order of its calls, and an
// address is used again only after its free.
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
    driver.cuDeviceGetUuid_v2(&recorder->record.uuid, device);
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
    return !result ||
           snapshot_fail(&recorder->snapshot, "cannot use the context of its stream", driver_error_name(result).text);
}

static FileName own_file(const Recorder *recorder, const char *name) {
    return graph_file(recorder->snapshot.folder, "%s", name);
}

static bool write_record(Recorder *recorder) {
    Blob *blob = &recorder->launch.shadow.blob;
    recorder->record.module_count = (uint32_t)(recorder->modules.size / sizeof(RecordedModule));
    recorder->record.regions = blob_add(blob, NULL, 0);
    BLOB_EACH(&recorder->memory.regions, const FoundRegion, region) {
        recorder->record.regions.size += blob_add(blob, &region->record, sizeof region->record).size;
    }
    blob_add(blob, &recorder->record, sizeof recorder->record);
    return folder_write(own_file(recorder, RECORD_FILE).text, blob->bytes, blob->size) ||
           snapshot_fail(&recorder->snapshot, "cannot write its record", strerror(errno));
}

Recorder *recorder_new(GraphFolder folder, bool will_repeat) {
    Recorder *recorder = allocate(sizeof *recorder);
    recorder->snapshot =
        (MemorySnapshot){folder, will_repeat, .memory = &recorder->memory, .record = &recorder->launch.shadow.blob};
    return recorder;
}

void recorder_free(Recorder *recorder) {
    if (!recorder)
        return;
    BLOB_EACH(&recorder->modules, RecordedModule, module) {
        blob_free(&module->cubin);
        blob_free(&module->variables);
    }
    blob_free(&recorder->modules);
    snapshot_clear(&recorder->snapshot);
    free(recorder);
}

// The record of an earlier launch stays, unless this one has begun to write over its data.
static void end_launch(Recorder *recorder) {
    if (recorder->snapshot.failure[0] && (recorder->is_begun || !recorder->has_record)) {
        folder_remove(own_file(recorder, RECORD_FILE).text);
        folder_write_text(own_file(recorder, RECORD_FAILED).text, "%s", recorder->snapshot.failure);
    }
    folder_remove(RECORD_PROGRESS);
    if (recorder->snapshot.stream)
        driver.cuStreamDestroy(recorder->snapshot.stream);
    if (recorder->context)
        driver.cuCtxPopCurrent(NULL);
    recorder->snapshot.stream = NULL;
    blob_free(&recorder->nodes);
    blob_free(&recorder->launch.shadow.blob);
    memory_free(&recorder->memory);
}

static bool record_start(Recorder *recorder) {
    Shadow *shadow = &recorder->launch.shadow;
    recorder->is_begun = true;
    folder_write(own_file(recorder, RECORD_BEGUN).text, "", 0);
    folder_remove(own_file(recorder, RECORD_FILE).text);
    if (recorder->launch.name)
        recorder->record.name = blob_add_text(&shadow->blob, recorder->launch.name);
    objects_read_settings(&recorder->record);
    recorder->record.partitions =
        partitions_find(shadow, &recorder->nodes, recorder->memory.device, &recorder->snapshot.probes);
    BLOB_EACH(&recorder->modules, RecordedModule, module) {
        module->is_used = false;
    }
    if (!identify_kernels(recorder))
        return false;
    find_memory(recorder);
    // It is written now too, since the launch may be the end of the program.
    return save_memory(recorder) && write_record(recorder);
}

void recorder_begin(Recorder *recorder, RecordedLaunch launch) {
    const bool will_launch = launch.outcome == OUTCOME_CUT_OFF;
    recorder->launch = launch;
    recorder->nodes = shadow_list_nodes(&launch.shadow);
    recorder->is_begun = false;
    recorder->record = (Record){.nodes = launch.shadow.nodes,
                                .escaped = launch.shadow.escaped,
                                .flags = launch.flags,
                                .launch = launch.launch,
                                .outcome = launch.outcome,
                                .error = launch.error ? driver_error_name(launch.error) : (ErrorName){""},
                                .refusal = launch.refusal};
    if (enter_context(recorder) && (!will_launch || wait_for_earlier_work(recorder)))
        record_start(recorder);
    if (!will_launch)
        end_launch(recorder);
    else if (recorder->context)
        driver.cuCtxPopCurrent(NULL);
}

static bool record_end(Recorder *recorder, CUresult launched) {
    const CUresult result = launched ? launched : wait_for(recorder->launch.stream, NULL);
    recorder->record.outcome = result == CUDA_SUCCESS                  ? OUTCOME_ENDED
                               : result == CUDA_ERROR_NOT_READY        ? OUTCOME_TIMED_OUT
                               : launched && !error_is_fault(launched) ? OUTCOME_CALL_FAILED
                                                                       : OUTCOME_FAULTED;
    if (result != CUDA_SUCCESS) {
        recorder->record.error = driver_error_name(result);
        write_record(recorder);
        return false;
    }
    if (request.choice == LAUNCH_FAILING) {
        folder_remove(own_file(recorder, RECORD_FILE).text);
        folder_remove(own_file(recorder, RECORD_BEGUN).text);
        return true;
    }
    keep_freed_memory_as_it_was(recorder);
    add_graph_memory(recorder);
    return snapshot_take(&recorder->snapshot, 0, true) && write_record(recorder);
}

bool recorder_end(Recorder *recorder, CUresult result) {
    if (recorder->context)
        driver.cuCtxPushCurrent(recorder->context);
    const bool ok = !recorder->snapshot.failure[0] && record_end(recorder, result);
    end_launch(recorder);
    recorder->has_record = true;
    return ok;
}
