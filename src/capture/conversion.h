// A record on its way to becoming a plan and a graph folder. The files that do that are listed in the order in which
// they run.
#pragma once

#include "capture/capture.h"
#include "nodes/nodes.h"
#include "plan/builder.h"

// A record that the injected library wrote, opened for reading.
typedef struct {
    char *directory;
    char *bytes;
    const Record *record;
    const RecordRegion *regions;
    uint32_t region_count;
    GPtrArray *before; // GMappedFile, by region
    GPtrArray *after;
} Recording;

Recording *recording_open(const char *directory, GError **error);
void recording_free(Recording *recording);

#define RECORDED(recording, slice, type) ((const type *)((recording)->bytes + (slice).offset))
#define RECORDED_COUNT(slice, type) ((uint32_t)((slice).size / sizeof(type)))

// The flags of all the chunks that hold these bytes of a region, ORed.
uint8_t recording_flags(const Recording *recording, const RecordRegion *region, uint64_t offset, uint64_t size);
const uint8_t *recording_before(const Recording *recording, const RecordRegion *region);
// What these bytes held after the launch. The caller frees it.
uint8_t *recording_after(const Recording *recording, const RecordRegion *region, uint64_t offset, uint64_t size);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recording, recording_free)

typedef struct {
    const RecordNode *record;
    const char *name;
    uint32_t index; // in the plan
} CapturedNode;

// A buffer of the file: a region or a part of one, or the memory of an alloc node.
typedef struct {
    const char *name;
    uint32_t buffer; // in the plan
    RegionKind kind;
    const RecordRegion *region; // NULL for graph memory that the graph frees
    uint64_t address;
    uint64_t size;
    uint64_t row_bytes; // 0 if it has one dimension
    GArray *anchors; // uint64_t: the offsets that nodes point to, where one array is likely to end and the next begin
    bool is_used;
    bool is_freed; // by a node that has been converted
    bool has_file;
} Area;

// Eight bytes of initial data that hold an address in an area which a replay puts elsewhere.
typedef struct {
    const Area *area;
    uint64_t offset;
    const Area *target;
    uint64_t target_offset;
} StoredPointer;

enum { REAL_TYPE_COUNT = 3 };

// How replays have differed from the record, in some bytes.
typedef struct {
    uint32_t replays;
    uint32_t first_hash;
    bool differs;                      // from the record
    bool varies;                       // from one replay to the next
    double error[REAL_TYPE_COUNT];     // the largest, with the bytes read as each type
    double magnitude[REAL_TYPE_COUNT]; // of the largest recorded value that differed
} ReplayErrors;

typedef enum { MATCH_EXACT, MATCH_CLOSE, MATCH_LEFT_OUT, MATCH_WRONG } ReplayMatch;

typedef struct {
    ReplayMatch match;
    DType dtype; // this and the rest for MATCH_CLOSE
    double rtol;
    double atol;
} ReplayCheck;

// Bytes that the launch changed, which are likely to be of one array.
typedef struct {
    const Area *area;
    uint64_t offset;
    uint64_t size;
    bool joins_previous; // the two may be checked as one
    ReplayErrors errors;
    ReplayCheck check;
} ChangedRange;

typedef enum { NOTE_REMARK, NOTE_SUSPICION, NOTE_WARNING } NoteKind;

typedef struct {
    const char *text;
    GPtrArray *subjects;
    NoteKind kind;
} Note;

typedef struct {
    Arena *arena;
    const Recording *recording;
    const char *directory; // of the file
    Compiler *compiler;
    Module **modules;

    PlanBuilder builder; // its buffers keep their indexes, since only copies of it are finished with them
    GArray *nodes;       // CapturedNode, of every depth, in the order in which they are written
    GPtrArray *areas;
    GArray *pointers;
    GArray *changes;
    GPtrArray *notes;
    GPtrArray *expected;    // the files that `expect` names
    uint64_t address_bytes; // changed, and left out since they hold addresses that a replay cannot have
    bool is_proven;         // a replay has matched the program
} Conversion;

// notes.c. What the reader of the file must know. `subject` may be NULL; the subjects of one text are listed together.
void note_warning(Conversion *conversion, const char *subject, const char *text);
void note_remark(Conversion *conversion, const char *subject, const char *text);
// A warning until a replay matches the program, and a remark after that.
void note_suspicion(Conversion *conversion, const char *subject, const char *text);
bool note_is_warning(const Conversion *conversion, const Note *note);
// The caller frees it.
char *note_text(const Conversion *conversion, const Note *note);

// An identifier from a C++ name: its last part, and the names in its template arguments as far as they fit.
const char *short_name(Arena *arena, const char *symbol);
// areas.c
void areas_build(Conversion *conversion);
Area *areas_add_allocation(Conversion *conversion, const CapturedNode *node);
// The area that holds `address` at this point of the graph, or NULL.
Area *areas_find(const Conversion *conversion, uint64_t address);
// Notes that a node points to `address`, and returns its offset.
uint64_t area_use(Area *area, uint64_t address);
View area_element(const Area *area, uint64_t offset);
// These two give an empty view where the area's shape has none for those bytes.
View area_range(const Area *area, uint64_t offset, uint64_t size);
View area_box(const Area *area, const RecordBox *box);

static inline uint64_t area_region_offset(const Area *area) {
    return area->address - area->region->address;
}

// nodes.c. The first adds the nodes and their edges and names them; the second, once there are areas, gives them
// payloads.
void nodes_add(Conversion *conversion);
void nodes_convert(Conversion *conversion);
// kernels.c and transfers.c. These return why the node cannot be kept, or NULL.
const char *kernel_convert(Conversion *conversion, const CapturedNode *node);
const char *transfer_convert(Conversion *conversion, const CapturedNode *node);
const char *batch_convert(Conversion *conversion, const CapturedNode *node);

static inline Node *converted_node(const Conversion *conversion, const CapturedNode *node) {
    return plan_node(conversion->builder.plan, node->index);
}

// changes.c. The first also adds a `setup` that stores the pointers that it finds.
void pointers_find(Conversion *conversion);
void changes_find(Conversion *conversion);
// For a launch that changed nothing: each buffer with data counts as a change to what it already held.
void changes_assume_rewritten(Conversion *conversion);

// Its view as text, in the arena.
const char *change_text(const Conversion *conversion, const ChangedRange *change);

// verify.c
void replay_errors_add(ReplayErrors *errors, const uint8_t *recorded, const uint8_t *replayed, uint64_t size);
// `graph_varies` says whether any bytes at all differ between replays.
ReplayCheck replay_errors_judge(const ReplayErrors *errors, bool graph_varies, bool is_graph_memory);

// graph_folder.c. These write files into the graph's folder.
bool folder_write_data(Conversion *conversion, GError **error);
// The graph file, with `heading` and the notes as comments.
bool folder_write_graph(Conversion *conversion, const char *heading, GError **error);
// PROBE_FILE: the same graph, which saves each area with changes under the area's name and PROBE_SUFFIX.
bool folder_write_probe(Conversion *conversion, GError **error);

#define GRAPH_FILE "graph.yaml"
#define PROBE_FILE "probe.yaml"
#define PROBE_SUFFIX ".replayed"

// verify.c. Replays the file with `tool`, loosens `expect` where the graph is not deterministic, and says what came of
// it.
const char *verify_replay(Conversion *conversion, const char *tool, uint64_t timeout_us);

// convert.c. Fills `directory`, which exists, from the record in `recorded`, whose files it uses up. Returns a line
// that sums the graph up, for the caller to free, or NULL with `error` set. Warnings are about `name`.
char *convert(const char *recorded, const char *directory, const char *name, const CaptureOptions *options,
              Diagnostics *diags, GError **error);
