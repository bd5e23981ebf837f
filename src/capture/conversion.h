// A record on its way to becoming a plan and a graph folder, and what each file of capture/ does towards that.
// convert.c calls the steps in turn.
#pragma once

#include "capture/capture.h"
#include "capture/spread.h"
#include "model/labels.h"
#include "nodes/nodes.h"
#include "plan/builder.h"
#include "trial/trial.h"

// The size of an address or a handle.
enum { WORD = sizeof(uint64_t) };

// recording.c. A record that the injected library wrote, opened for reading.
typedef struct {
    char *directory;
    char *bytes;
    const Record *record;
    const RecordRegion *regions;
    GPtrArray *before; // GMappedFile, by region
    GPtrArray *after;
} Recording;

// A file that the library left in a folder, for the caller to free, or NULL if there is none. `size` may be NULL.
char *record_file_read(const char *directory, const char *name, size_t *size);
bool record_file_exists(const char *directory, const char *name);
// Why the library began a record in that folder and did not finish it, or NULL if it began none. The caller frees it.
char *recording_failure(const char *directory);

Recording *recording_open(const char *directory, GError **error);
void recording_free(Recording *recording);

#define RECORDED(recording, slice, type) ((const type *)((recording)->bytes + (slice).offset))
#define RECORDED_COUNT(slice, type) ((uint32_t)((slice).size / sizeof(type)))
// A loop over a list of the Record.
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are a type and names.
#define RECORDED_EACH(recording, list, type, item)                                                                     \
    for (const type *item = RECORDED(recording, (recording)->record->list, type),                                      \
                    *const item##_end = item + RECORDED_COUNT((recording)->record->list, type);                        \
         item < item##_end; item++)
// NOLINTEND(bugprone-macro-parentheses)

// The flags of all the chunks that hold these bytes of a region, ORed.
uint8_t recording_flags(const Recording *recording, const RecordRegion *region, uint64_t offset, uint64_t size);
const uint8_t *recording_before(const Recording *recording, const RecordRegion *region);
// What these bytes held after the launch. The caller frees it.
uint8_t *recording_after(const Recording *recording, const RecordRegion *region, uint64_t offset, uint64_t size);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recording, recording_free)

typedef struct {
    const RecordNode *record;
    const char *name;
    uint32_t index;       // in the plan
    uint32_t device_node; // as in a KernelNode
} CapturedNode;

// A buffer of the file: a region or a part of one, or the memory of an alloc node.
typedef struct {
    const char *name;
    uint32_t buffer; // in the plan
    RegionKind kind;
    // NULL where there is no data to look at: in graph memory that the graph frees, in an alias, and in an update.
    const RecordRegion *region;
    uint64_t address;
    uint64_t size;
    uint64_t row_bytes; // 0 if it has one dimension; all of a CUDA array counts as one row
    View whole;         // of a CUDA array
    GArray *anchors; // uint64_t: the offsets that nodes point to, where one array is likely to end and the next begin
    bool keeps_address;
    bool is_gone; // it could not be read
    bool is_used;
    bool is_freed; // by a node that has been converted
    bool has_file;
} Area;

// Eight bytes of initial data that hold an address or a handle which will be different in a replay.
typedef struct {
    const Area *area;
    uint64_t offset;
    Argument value;
} StoredPointer;

// Bytes that the launch changed, which are likely to be of one array.
typedef struct {
    const Area *area;
    uint64_t offset;
    uint64_t size;
    bool joins_previous; // it lies so near the range before it that one check may cover both
    Spread *spread;      // once it has been replayed
    GArray *checks;      // ReplayCheck
} ChangedRange;

typedef enum { NOTE_REMARK, NOTE_SUSPICION, NOTE_WARNING, NOTE_LOSS } NoteKind;

typedef struct {
    const char *text;
    GPtrArray *subjects;
    NoteKind kind;
} Note;

typedef struct Conversion Conversion;
struct Conversion {
    Arena *arena;
    const Recording *recording;
    const char *directory; // of the file
    Compiler *compiler;
    Module **modules;
    const Conversion *base; // for the graph of a refused update, the one that it was to update; else NULL
    Conversion *update;     // the reverse

    PlanBuilder builder;          // its buffers keep their indexes, since unused ones are removed only from copies
    GArray *nodes;                // CapturedNode, of every depth, in the order in which they are written
    GPtrArray *areas;             // Area
    GArray *pointers;             // StoredPointer
    GArray *changes;              // ChangedRange
    GPtrArray *notes;             // Note
    GByteArray *argument_bytes;   // the contents of the arguments file
    GHashTable *argument_offsets; // by an argument's bytes, 1 + its offset in that file
    GPtrArray *expected;          // the paths of the files that were written for `expect`
    uint64_t address_bytes;       // changed, and left out since they hold addresses that a replay cannot have
    double run_us;                // what a replay takes at most, or 0
    GPtrArray *races;             // messages
    bool is_unchanged;            // `expect` holds only that memory stays as it was
    bool is_proven;               // a replay has matched the program
};

#define GRAPH_FILE "graph.yaml"
#define UPDATE_FILE "update.yaml"

// What the names of a conversion's own files and buffers start with, so that an update's differ from the graph's.
static inline const char *name_prefix(const Conversion *conversion) {
    return conversion->base ? "update_" : "";
}

// notes.c. What the reader of the file must know. `subject` may be NULL; the subjects of one text are listed together.
void note_warning(Conversion *conversion, const char *subject, const char *text);
// A warning of something that the program has and the file lacks.
void note_loss(Conversion *conversion, const char *subject, const char *text);
void note_remark(Conversion *conversion, const char *subject, const char *text);
// A warning until a replay matches the program, and a remark after that.
void note_suspicion(Conversion *conversion, const char *subject, const char *text);
bool note_is_warning(const Conversion *conversion, const Note *note);
// The caller frees it.
char *note_text(const Conversion *conversion, const Note *note);

// areas.c
void areas_build(Conversion *conversion);
Area *areas_add_allocation(Conversion *conversion, const CapturedNode *node);
// The area that holds `address` at this point of the graph, or NULL.
Area *areas_find(const Conversion *conversion, uint64_t address);
Area *areas_find_array(const Conversion *conversion, CUarray array);
// Notes that a node points to `address`, and returns its offset.
uint64_t area_use(Area *area, uint64_t address);
View area_element(const Area *area, uint64_t offset);
// These two give an empty view where the area's shape has none for those bytes.
View area_range(const Area *area, uint64_t offset, uint64_t size);
View area_box(const Area *area, const RecordBox *box);
// The same view as text, in the arena.
const char *area_text(const Conversion *conversion, const Area *area, uint64_t offset, uint64_t size);
// Bytes in a row that a kernel can reach, as a view that now counts as used. It is empty if no buffer has them all.
View areas_use_range(const Conversion *conversion, uint64_t address, uint64_t size);
// Likewise, but in a buffer with rows the view may run on to the end of a row.
View areas_use_at_least(const Conversion *conversion, uint64_t address, uint64_t size);
// Whether the program freed the memory at that address after it gave the node its parameters.
bool was_freed(const Conversion *conversion, const CapturedNode *node, uint64_t address);
// DTYPE_COUNT for a format that a graph file lacks.
DType format_dtype(CUarray_format format);

static inline uint64_t area_region_offset(const Area *area) {
    return area->address - area->region->address;
}

// nodes.c. The first adds the nodes and their edges and names them; the second, once there are areas, gives them
// payloads.
void nodes_add(Conversion *conversion);
void nodes_convert(Conversion *conversion);
// kernels.c and transfers.c. These return why the node cannot be kept, or NULL.
const char *kernel_problem(const Conversion *conversion, const RecordNode *record);
const char *kernel_convert(Conversion *conversion, const CapturedNode *node);
const char *transfer_convert(Conversion *conversion, const CapturedNode *node);
const char *batch_convert(Conversion *conversion, const CapturedNode *node);

// descriptors.c. These fill `argument` and return true if the bytes stand for such a thing and a file can describe it.
bool find_tensor_map(const Conversion *conversion, const uint8_t *bytes, Argument *argument);
// A texture, a surface or a device-updatable node. `subject` holds the word, and is warned of one that cannot be kept.
bool find_object(Conversion *conversion, const char *subject, uint64_t word, Argument *argument);

static inline Node *converted_node(const Conversion *conversion, const CapturedNode *node) {
    return plan_node(conversion->builder.plan, node->index);
}

// changes.c. The first also adds nodes that store the pointers that it finds.
void pointers_find(Conversion *conversion);
void changes_find(Conversion *conversion);
// For a launch that changed nothing: each buffer with data counts as a change to what it already held.
void changes_assume_rewritten(Conversion *conversion);

// graph_folder.c. The path of a file in the graph's folder, in the arena.
char *folder_path(const Conversion *conversion, const char *name);
// The path of the file that holds the kernels' larger arguments.
char *folder_arguments_path(const Conversion *conversion);
// Writes the cubins, the arguments and the initial data.
bool folder_write_data(Conversion *conversion, GError **error);
// Writes the graph file and the data of its `expect`, with `heading` and the notes as comments.
bool folder_write_graph(Conversion *conversion, const char *heading, GError **error);

// verify.c. Replays the file, loosens `expect` where the graph is not deterministic, and says what came of it.
const char *verify_replay(Conversion *conversion, uint64_t timeout_us);

// races.c. Observes the file if it has unordered nodes, and returns what to add to the verdict, which may be nothing.
const char *find_races(Conversion *conversion, TrialOptions options);

#define NOT_REPLAYED "not replayed"

typedef struct {
    uint32_t node_count;
    uint64_t launch;
    char *verdict; // NULL after a failure; for the caller to free
} Converted;

// convert.c. Fills `directory`, which exists, from the record in `recorded`, whose files it uses up. Warnings are about
// `name`.
Converted convert(const char *recorded, const char *directory, const char *name, const CaptureOptions *options,
                  Diagnostics *diags, GError **error);

// sharing.c. The bytes of a graph's folder: those in its own files, and those in links to files that were there before.
typedef struct {
    uint64_t own;
    uint64_t shared;
} FolderBytes;

// False for empty files.
bool have_same_contents(const char *path, const char *other);
// Makes each file in the folder private to its owner. A large one becomes a read-only hard link to an equal file among
// the paths in `known`, or else is added to those.
FolderBytes share_files(const char *directory, GPtrArray *known);
