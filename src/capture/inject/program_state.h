// What the program does beside its graphs, as far as a record needs it. Any thread may call these.
#pragma once

#include "blob.h"

// ranges.c: NVTX. The open ranges of this thread, or else those of the thread that is capturing a stream, joined by
// '/'. The text lasts as long as the process. NULL if there are none.
const char *ranges_label(void);
// Says whether this thread is capturing a stream, so that its ranges stand in for those of threads that help it.
void ranges_share(bool is_capturing);

// origins.c: what is true as a node is made, and the driver does not tell later.
typedef struct {
    bool has_carveout; // the driver gives 0 both for none and for 0%
    uint32_t carveout;
    uint32_t nvlink_scheduling;
    uint32_t preferred_cluster[3];
    bool has_unknown;
} UnreadableAttributes;

typedef struct {
    uint64_t node;
    uint64_t epoch;
    const char *label;
    CUcontext context;
    UnreadableAttributes attributes;
} NodeOrigin;

// Around each of the program's calls. The second returns whether the call made a node.
void origins_enter_call(void);
bool origins_leave_call(void);
// The nodes that the current call makes get these attributes.
void origins_expect_attributes(const CUlaunchAttribute *attributes, unsigned count);
// CUPTI's callbacks call these three while the driver holds its locks.
void origins_add(CUgraphNode node);
void origins_clone(CUgraphNode node, CUgraphNode original);
void origins_remove(CUgraphNode node);
void origins_set_attribute(CUgraphNode node, CUkernelNodeAttrID id, const CUkernelNodeAttrValue *value);
void origins_copy_attributes(CUgraphNode to, CUgraphNode from);
void origins_set_context(CUgraphNode node, CUcontext context);
// The node has got new parameters.
void origins_renew(CUgraphNode node);
void origins_note_stream(CUstream stream, bool exists);
// Zeros for a node that is not known.
NodeOrigin origins_find(CUgraphNode node);

// history.c: frees and cache configurations. The epoch is a counter that each of them advances.
uint64_t history_epoch(void);
// Before the call, and after it has succeeded. A size of 0 is that of the allocation.
void history_expect_free(uint64_t address, uint64_t size);
void history_confirm_free(void);
// Appends a RecordFree for each free after that epoch. Only the latest frees are kept.
Slice history_list_frees(Blob *blob, uint64_t epoch);
// `function` is NULL for the default of the context.
void history_note_cache(CUfunction function, CUfunc_cache cache);
CUfunc_cache history_cache(CUfunction function, uint64_t epoch);

// objects.c: textures, tensor maps, allocations and limits.
// Before the first texture or surface is made, takes the handles that are small enough to pass for counts.
void objects_skip_small_handles(const CUDA_RESOURCE_DESC *resource, const CUDA_TEXTURE_DESC *texture,
                                const CUDA_RESOURCE_VIEW_DESC *view);
void objects_add_texture(RecordTexture texture);
void objects_remove_texture(uint64_t handle);
// An array of RecordTexture, for the caller to free.
Blob objects_list_textures(void);
// The tensor map's bytes are in place.
void objects_add_tensor_map(const RecordTensorMap *map);
// Only the latest are kept, so this may not find one. `bytes` are as many as a tensor map has.
bool objects_find_tensor_map(const uint8_t *bytes, RecordTensorMap *map);
void objects_add_allocation(uint64_t address);
// An array of uint64_t, for the caller to free. It is empty without --all-memory.
Blob objects_list_allocations(void);
void objects_note_limit(CUlimit limit);
void objects_note_unknown_setting(void);
// Fills its `limits`, from the current context, and `has_unknown_setting`.
void objects_read_settings(Record *record);

// stream_captures.c: what goes wrong while a stream is being captured.
void captures_begin(CUstream stream);
// `graph` is NULL if the capture has failed.
void captures_end(CUstream stream, CUgraph graph, CUresult result);
// After any other call. `symbol` is that of the kernel that it launches, or NULL.
void captures_note_call(const char *name, const char *symbol, CUresult result, bool has_made_node);
// Appends to `lines` the name of each piece of work that this graph lacks.
void captures_list_escaped(CUgraph graph, Blob *lines);
void captures_forget(CUgraph graph);

// launches.c: counts the launches of each graph, and finds the one that a fault belongs to.
typedef struct LaunchCounter LaunchCounter;
// It lasts as long as the process. NULL if its file cannot be made.
LaunchCounter *launches_new(uint32_t graph);
// Counts a launch, and returns its number.
uint64_t launches_count(const LaunchCounter *counter);
// These two go just before it and just after it.
void launches_begin(const LaunchCounter *counter, CUstream stream, uint64_t launch);
void launches_end(const LaunchCounter *counter, CUstream stream, uint64_t launch, CUresult result);
// Any call has given that result.
void launches_note_result(CUresult result);
