// What the node types share.
#pragma once

#include "nodes/nodes.h"

#define DECLARE_KIND(name, ...) extern const NodeKind name##_KIND;
NODE_TYPES(DECLARE_KIND)

// For the `keys` of a NodeKind. It does not compile if the table is too long for the arrays that hold its values.
#define NODE_KEY_TABLE(keys) (&(keys)[0 * sizeof(char[G_N_ELEMENTS(keys) <= MOST_NODE_KEYS + 1 ? 1 : -1])])

#define ENABLED_KEY                                                                                                    \
    { "enabled", "False leaves the node in the graph and makes it do nothing.", FORM_SCALAR }

// Where to report a missing key: nowhere if the node has had an unknown key, which is most likely that one misspelt.
static inline Diagnostics *missing_key_diags(const Reader *reader) {
    return reader->has_wrong_keys ? NULL : reader->diags;
}

static inline const char *memory_name(MemoryKind memory) {
    return memory == MEMORY_GRAPH ? "graph" : MEMORY_WORDS[memory].name;
}

bool read_enabled(Reader *reader, Node *node, const Value *scalar);
// A view that holds at least one element.
bool read_filled_view(Reader *reader, const Value *scalar, View *view);
// Reports a view of pageable memory or of a CUDA array. `user` is a noun with its article.
bool require_gpu_visible(const Plan *plan, uint32_t buffer, DiagCode code, Place place, const char *user,
                         Diagnostics *diags);
// Reports a view of memory that the host cannot read.
bool require_host_visible(const Plan *plan, uint32_t buffer, DiagCode code, Place place, const char *user,
                          Diagnostics *diags);
// Reports two keys, of those from `first` to below `end`, that exclude each other. Returns the one found, or `end`.
uint32_t read_choice(Reader *reader, const Key *keys, const Value *const *found, uint32_t first, uint32_t end,
                     bool *ok);

// For a node that lacks the key `needed`: reports the first key that it has of those from `first` to `last`.
bool refuse_keys_without(Reader *reader, const Node *node, const Key *keys, const Value *const *found, uint32_t first,
                         uint32_t last, const char *needed);

void add_access(GArray *accesses, View view, AccessMode mode);
void add_formula_accesses(const Plan *plan, const Expr *formula, GArray *accesses);
// Bytes from the start of its buffer to its first element, and from there to the end of its last.
uint64_t view_byte_offset(const Plan *plan, View view);
uint64_t view_byte_span(const Plan *plan, View view);
// The view's address if its buffer has a fixed one, and else its offset, since the tool aligns buffers for any use.
uint64_t view_address_for_alignment(const Plan *plan, View view);
void write_view(const NodeWriter *out, const char *key, View view);
// Writes `dtype` if it is not the buffer's own.
void write_view_dtype(const NodeWriter *out, View view, DType dtype);

// One size of a node, before and after an update.
typedef struct {
    const char *name;
    uint64_t old;
    uint64_t new;
} Extent;

// NULL if none has changed.
const Extent *first_changed(const Extent *extents, size_t count);
// The first refusal counts, so rules are tried in the driver's order.
void refuse(Refusal *refusal, UpdateResult result, const char *key, const char *help, const char *format, ...)
    G_GNUC_PRINTF(5, 6);
// For a memcpy or a memset that has changed: makes the result unknown if its view is of memory that the graph frees.
void doubt_freed_memory(const UpdateContext *update, const char *key, View view, Refusal *refusal);
// Refuses a change of partition with that result.
void diff_partition(const UpdateContext *update, const Node *old, const Node *new, UpdateResult result,
                    Refusal *refusal);

bool same_address(const UpdateContext *update, View old, View new);
bool same_arguments(const UpdateContext *update, const Arguments *old, const Arguments *new);
bool same_formula(const UpdateContext *update, const Expr *old, const Expr *new);

// Each dimension is read in `unit`s, rounded up, and is then at most `most`.
bool read_dimensions(Reader *reader, const Value *value, const char *what, const int64_t most[3],
                     const uint32_t unit[3], uint32_t size[3]);
bool require_volume(Reader *reader, const Value *value, const char *what, const uint32_t size[3], uint64_t most);
// How many of x, y and z must be written, since the rest are 1.
uint32_t dimension_count(const uint32_t size[3]);
void write_dimensions(Writer *writer, const char *key, const uint32_t size[3]);
// `found` goes by Attribute.
bool read_attributes(Reader *reader, const Value *const *found, KernelNode *kernel);
void diff_attributes(const UpdateContext *update, const KernelNode *old, const KernelNode *new, Refusal *refusal);
void write_attributes(const NodeWriter *out, const KernelNode *kernel, bool those_with_dimensions);
// The words and keys that LAUNCH_ATTRIBUTES names.
extern const Word SCHEDULING_WORDS[], DOMAIN_WORDS[];
extern const Key WINDOW_KEYS[], DOMAIN_KEYS[];

extern const Key COMPOUND_KEYS[];

#define ARGUMENTS_KEY                                                                                                  \
    {                                                                                                                  \
        "args",                                                                                                        \
            "The arguments: expressions, views, null, nodes, graphs, structs, bytes, tensor maps, textures or "        \
            "surfaces.",                                                                                               \
            FORM_ANY, .table = COMPOUND_KEYS                                                                           \
    }

// `function` is the symbol that takes them, or NONE after an error.
bool read_arguments(Reader *reader, const Value *value, uint32_t function, Arguments *arguments);
// `kernel` is NULL for a host function.
bool bind_arguments(const Plan *plan, const Node *node, const KernelInfo *kernel, Arguments *arguments,
                    Diagnostics *diags);
// It counts the fields of structs too.
uint32_t arguments_count(const Arguments *arguments, ArgumentKind kind);
void add_argument_accesses(const Arguments *arguments, GArray *accesses);
// Appends the accesses of a kernel or a library call, with the variables that its code uses.
void add_device_accesses(const Plan *plan, const Node *node, const Accesses *stated, GArray *accesses);
#define READS_KEY                                                                                                      \
    { "reads", "The views that it reads, for the race check.", FORM_SCALAR | FORM_LIST }
#define WRITES_KEY                                                                                                     \
    { "writes", "The views that it writes, for the race check.", FORM_SCALAR | FORM_LIST }

// `stated` stays NULL if the node has neither key.
bool read_stated(Reader *reader, const Value *reads, const Value *writes, const Accesses **stated);
// Appends the stated accesses. Of the others from number `first` on, those whose mode is unknown or whose buffer is
// among the stated ones become ACCESS_ADDRESS.
void apply_stated(const Plan *plan, const Accesses *stated, GArray *accesses, uint32_t first);
void write_stated(const NodeWriter *out, const Accesses *stated);

void renumber_arguments(Renumbering *map, Arguments *arguments);
void renumber_stated(Renumbering *map, const Accesses **stated);
void write_arguments(const NodeWriter *out, const Arguments *arguments);
