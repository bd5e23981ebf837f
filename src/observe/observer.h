// The parts of the observer, from the bottom up.
//
// A shadow holds a copy of all buffers. Each node runs once on true data with patches that mark the bytes that it
// touches, and what it read and wrote goes into a log. The proof then fills all memory with poison and runs each node
// of the log on nothing but its inputs, which must give the same outputs and leave the poison alone.
#pragma once

#include "gpu/build.h"
#include "observe/observe.h"
#include "step/stepper.h"

#include <observe.h>

// sanitizer.c. Each module that is loaded after this gets the patches.
void sanitizer_use_patches(GBytes *cubin);
// The macros that the patches need, as lines of source.
const char *sanitizer_macros(void);
// For kernels that are launched from now on; 0 has them mark nothing.
void sanitizer_set_tracking(CUdeviceptr tracking);
// False after a report, if a module could not be patched.
bool sanitizer_is_sound(Diagnostics *diags);

// instruments.c
struct Instruments {
    GBytes *patches;
    CUmodule module;
    CUfunction list_boundaries;
    CUfunction clear_marks;
    CUfunction act_on_pieces;
};

// tracker.c. These return false or NULL after a report.
typedef struct {
    const Buffer *buffer;
    CUdeviceptr address; // 0 if the GPU cannot reach it, or no kernel can write it and no node names it
    uint64_t size;
    uint64_t position;
    CUdeviceptr shadow;
} TrackedBuffer;

// A list of pieces on the GPU.
typedef struct {
    CUdeviceptr address;
    uint32_t count;
} Pieces;

typedef struct {
    Device *device;
    const Instruments *instruments;
    GArray *buffers; // TrackedBuffer, as in Observation.buffers
    uint32_t **ids;  // by plan and buffer of plan_with_variables: its index among those
    uint32_t plan_count;
    GArray *regions; // TrackedRegion
    GArray *placed;  // uint32_t: the buffers that have a position, in its order
    Tracking tracking;
    CUdeviceptr on_device; // the Tracking
    Pieces everything;
    GArray *allocations; // CUdeviceptr
    GArray *log_chunks;
    uint32_t log_chunk; // the one that is being filled
    uint64_t log_offset;
    uint64_t log_bytes; // in use
} Tracker;

// It gives each build its graph memory, which lasts as long as the tracker, and fills the observation's buffers.
Tracker *tracker_new(const Instruments *instruments, const Buffers *buffers, const GPtrArray *builds,
                     Observation *observation);
void tracker_free(Tracker *tracker);
bool tracker_allocate(Tracker *tracker, uint64_t bytes, CUdeviceptr *address);

static inline TrackedBuffer *tracked_buffer(const Tracker *tracker, uint64_t index) {
    return &g_array_index(tracker->buffers, TrackedBuffer, index);
}

// The buffer that holds an address, or NONE. Sets `offset` to where in it that is.
uint32_t tracker_find(const Tracker *tracker, uint64_t address, uint64_t *offset);
// Appends the view's bytes, and leaves the set untidy.
void tracker_add_view(const Tracker *tracker, const Plan *plan, uint32_t plan_index, View view, ByteSet *set);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tracker, tracker_free)

// pieces.c. Bytes outside their buffers are passed over. The pieces and their copies last until the log is emptied.
// The bytes of `needed` get room for `before`, and those of `written` for `after`; `bare` ones get none. Each may be
// NULL, and the last shares no byte with the others.
bool pieces_make(Tracker *tracker, const ByteSet *needed, const ByteSet *written, const ByteSet *bare, Pieces *pieces);
bool pieces_make_everything(Tracker *tracker);
// On stream 0.
bool pieces_act(const Tracker *tracker, Pieces pieces, PieceAction action, bool is_second_poison);
// Waits, and takes the FOUND_ bits.
bool tracker_take_found(const Tracker *tracker, uint32_t *found);
// Likewise, and adds the marks to the sets, which go by SeenKind, and clears them. Sets `is_scattered` if there are too
// many.
bool tracker_take_marks(const Tracker *tracker, ByteSet *const *sets, uint32_t *found, bool *is_scattered);

typedef struct {
    uint32_t chunk;
    uint64_t offset;
    uint64_t bytes;
} LogMark;

LogMark log_mark(const Tracker *tracker);
// Frees all that came after the mark. Zeros empty the log.
void log_return(Tracker *tracker, LogMark mark);

// A kernel or a library call, as it was executed once.
typedef struct {
    NodeId id;
    Pieces pieces;
    uint32_t *values; // of the plan's conditionals before it and then after it; NULL unless it takes handles
} LoggedRun;

typedef struct {
    Runner *runner;
    Device *device;
    const Stepper *stepper;
    Tracker *tracker;
    Observation *observation;
    ObserverMemory memory;
    GArray *log;             // LoggedRun
    GHashTable *opaque;      // of NodeId, as integers
    GArray *foreign_readers; // NodeId
    bool has_foreign_writer;
} NodeObserver;

static inline Build *build_of(const NodeObserver *observer, NodeId id) {
    return stepper_build(observer->stepper, id);
}

static inline const Node *node_of(const NodeObserver *observer, NodeId id) {
    return stepper_node(observer->stepper, id);
}

// observe.c
void make_opaque(NodeObserver *observer, NodeId id, OpaqueReason reason);
bool is_opaque(const NodeObserver *observer, NodeId id);

typedef enum { LAUNCH_PLAIN, LAUNCH_MARKING, LAUNCH_EXPERIMENT } LaunchPurpose;

// As launch_alone, and notes what to avoid next time if that ends the process.

bool launch_observed(const NodeObserver *observer, NodeId id, LaunchPurpose purpose, uint32_t *values);

// suspects.c. What a node may touch with instructions that no patch sees.
typedef struct {
    ByteSet *read;      // it cannot write these
    GPtrArray *tensors; // ByteSet: it may read or write each
    bool are_guessed;   // they come from bytes that look like tensor maps
} Suspects;

bool suspects_find(const NodeObserver *observer, NodeId id, Suspects *suspects);
void suspects_clear(Suspects *suspects);
// After the node has run with marks: finds by experiment which bytes of the tensors it writes, and which it may read.
// `values` are those that it ran with.
bool suspects_settle(const NodeObserver *observer, NodeId id, const Suspects *suspects, const uint32_t *values,
                     ByteSet *const *sets);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Suspects, suspects_clear)

// overruns.c. Fills the execution's `overrun`, while the shadow is still as it was before the node.
bool find_overrun(const NodeObserver *observer, ByteSet *const *sets, Execution *execution);

// execute.c. The stepper's hooks: they run a node that touches memory, or just note an alloc node or an operation of a
// batch, and add an execution.
bool execute_node(Stepper *stepper);
bool note_operation(Stepper *stepper, const MemOp *op);

// proof.c. Proves the runs of the log, empties it, and leaves the memory as it was.
bool prove_log(NodeObserver *observer);
