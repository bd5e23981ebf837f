// A graph file in the making, and the stages that fill it, in the order in which they run.
#pragma once

#include "base/arena.h"
#include "compile/compile.h"
#include "recording.h"
#include "yaml/writer.h"

// A recorded node, with its name and its place in dependency order.
typedef struct Step Step;

typedef struct {
    Step *steps;     // in the order of the record, which edges refer to
    uint32_t *order; // of dependency
    uint32_t count;
} Steps;

struct Step {
    const RecordNode *node;
    const char *name;
    const Steps *siblings;
    Steps *bodies;
    uint32_t body_count;
};

// A buffer of the file: a region or a part of one, or the memory of an alloc node.
typedef struct {
    const char *name;
    RegionKind kind;
    const RecordRegion *region; // NULL for graph memory that the graph frees
    uint64_t address;
    uint64_t size;
    uint64_t row_bytes; // 0 if it has one dimension
    GArray *anchors; // uint64_t: the offsets that nodes point to, where one array is likely to end and the next begin
    bool is_used;
    bool is_freed; // by a node that has been written
    bool has_file;
} Area;

// Eight bytes of initial data that hold an address in an area which a replay puts elsewhere.
typedef struct {
    const Area *area;
    uint64_t offset;
    const Area *target;
    uint64_t target_offset;
} Link;

enum { REAL_TYPE_COUNT = 3 };

// How replays have differed from the record, in some bytes.
typedef struct {
    uint32_t replays;
    uint32_t first_hash;
    bool differs;                      // from the record
    bool varies;                       // from one replay to the next
    double error[REAL_TYPE_COUNT];     // the largest, with the bytes read as each type
    double magnitude[REAL_TYPE_COUNT]; // of the largest recorded value that differed
} Evidence;

typedef enum { VERDICT_EXACT, VERDICT_CLOSE, VERDICT_LEFT_OUT, VERDICT_WRONG } Verdict;

typedef struct {
    Verdict verdict;
    DType dtype; // this and the rest for VERDICT_CLOSE
    double rtol;
    double atol;
} Judgement;

// Bytes that the launch changed, which are likely to be of one array.
typedef struct {
    const Area *area;
    uint64_t offset;
    uint64_t size;
    bool joins_previous; // the two may be checked as one
    Evidence evidence;
    Judgement judgement;
} Change;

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

    Steps graph;
    GPtrArray *steps; // of every depth, in the order in which they are written
    GPtrArray *areas;
    GArray *links;
    GArray *changes;
    GPtrArray *notes;
    GString *nodes;         // the text of that key
    GPtrArray *expected;    // the files that `expect` names
    uint64_t address_bytes; // changed, and left out since they hold addresses that a replay cannot have
    bool is_proven;         // a replay has matched the program
} Draft;

// notes.c. What the reader of the file must know. `subject` may be NULL; the subjects of one text are listed together.
void draft_warn(Draft *draft, const char *subject, const char *text);
void draft_remark(Draft *draft, const char *subject, const char *text);
// A warning until a replay matches the program, and a remark after that.
void draft_suspect(Draft *draft, const char *subject, const char *text);
bool note_is_warning(const Draft *draft, const Note *note);
// The caller frees it.
char *note_text(const Draft *draft, const Note *note);

// steps.c
void steps_build(Draft *draft);
// An identifier from a C++ name: its last part, and the names in its template arguments as far as they fit.
const char *short_name(Arena *arena, const char *symbol);
// The value of a `function` or `symbol` key, in which a dollar sign would otherwise name a param.
const char *symbol_text(const Draft *draft, Slice symbol);

// areas.c
void areas_build(Draft *draft);
Area *areas_add_allocation(Draft *draft, const Step *step);
// The area that holds `address` at this point of the graph, or NULL.
Area *areas_find(const Draft *draft, uint64_t address);
// Records that a node points to `address`, and returns its offset.
uint64_t area_use(Area *area, uint64_t address);
// These return text in the arena. The last two return NULL where the area's shape has no such view.
const char *area_element(Draft *draft, const Area *area, uint64_t offset);
const char *area_range(Draft *draft, const Area *area, uint64_t offset, uint64_t size);
const char *area_box(Draft *draft, const Area *area, const RecordBox *box);

static inline uint64_t area_region_offset(const Area *area) {
    return area->address - area->region->address;
}

// nodes.c, with kernels.c and transfers.c for the keys of those types.
void nodes_write(Draft *draft);
// These return why the node cannot be written, or NULL.
const char *kernel_obstacle(const Draft *draft, const Step *step);
const char *transfer_obstacle(const Draft *draft, const Step *step);
void kernel_write(Draft *draft, const Step *step, Writer *writer);
void transfer_write(Draft *draft, const Step *step, Writer *writer);
void batch_write(Draft *draft, const Step *step, Writer *writer);

// changes.c
void links_find(Draft *draft);
void changes_find(Draft *draft);
// For a launch that changed nothing: each buffer with data counts as a change to what it already held.
void changes_assume_rewritten(Draft *draft);

// judge.c
void evidence_add(Evidence *evidence, const uint8_t *recorded, const uint8_t *replayed, uint64_t size);
// `graph_varies` says whether any bytes at all differ between replays.
Judgement evidence_judge(const Evidence *evidence, bool graph_varies, bool is_graph_memory);

// document.c. These write files into the draft's directory.
bool document_write_data(Draft *draft, GError **error);
// The graph file, with `heading` and the notes as comments.
bool document_write(Draft *draft, const char *heading, GError **error);
// PROBE_FILE: the same graph, which saves each area with changes under the area's name and PROBE_SUFFIX.
bool document_write_probe(Draft *draft, GError **error);

#define GRAPH_FILE "graph.yaml"
#define PROBE_FILE "probe.yaml"
#define PROBE_SUFFIX ".replayed"

// verify.c. Replays the file with `tool`, loosens `expect` where the graph is not deterministic, and says what came of
// it.
const char *draft_verify(Draft *draft, const char *tool, uint64_t timeout_us);
