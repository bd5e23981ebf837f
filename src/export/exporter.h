// What the files of this folder share. The fixed parts of the exported program are in program/.
#pragma once

#include "export/export.h"

#include "base/draft_folder.h"
#include "nodes/nodes.h"

#include <inttypes.h>

// The groups of fields in GraphInputs.
typedef enum { INPUT_BUFFER, INPUT_KERNEL, INPUT_FUNCTION, INPUT_OTHER, INPUT_KIND_COUNT } InputKind;

// The functions of graph.c for one plan. Any name may be NULL.
typedef struct {
    const char **node_ids; // by node: its constant in NodeId
    const char *build;
    const char *set;
    const char *warm_up;
    const char *restore;
    const char *raise;
} PlanCode;

typedef struct {
    ReportSection section;
    const ExportOptions *options;
    Workload *workload;
    Diagnostics *diags;
    const DraftFolder *draft;
    const char *title; // the graph's name, or else its file's
    Arena *arena;
    GPtrArray *texts; // that are freed with it

    GHashTable *identifiers; // those that are taken, each with the last number that made it unique
    GHashTable *fields;      // likewise in GraphInputs
    GHashTable *files;       // likewise
    GHashTable *known;       // the name of each thing that has been written, by a key that describes it
    GHashTable *plans;       // PlanCode, by Plan
    GHashTable *disabled;    // the NodeIds that any plan disables

    // The parts of graph.h and graph.c.
    GString *inputs[INPUT_KIND_COUNT];
    GString *graph_ids;
    GString *node_ids;
    GString *declarations;
    GString *graph_code;
    bool graph_has_formulas;
    bool graph_has_textures;

    // The parts of main.c.
    GString *node_names;
    GString *modules;
    GString *main_code;
    GPtrArray *functions; // these three are rows of its tables
    GPtrArray *events;
    GPtrArray *partitions;
} Exporter;

// text.c: C source in which nothing from a user's file can become code. The results last as long as the exporter.

GString *new_text(Exporter *exporter);
#define FORMAT(exporter, ...) ((const char *)arena_printf((exporter)->arena, __VA_ARGS__))
// An identifier from `prefix` and `name` that is not yet in `taken`, and then is.
const char *unique_name(Exporter *exporter, GHashTable *taken, const char *prefix, const char *name);
const char *string_literal(Exporter *exporter, const char *text);
const char *comment_text(Exporter *exporter, const char *text);
const char *real_literal(Exporter *exporter, double real);
// The CU_ constant among a word's aliases.
const char *driver_constant(Exporter *exporter, const Word *word);
// `macro(a, b)`, or NULL, as a text, for no items.
const char *list_of(Exporter *exporter, const char *macro, const GPtrArray *items);
// Appends a line, broken after commas where it is too long.
void append_wrapped(GString *out, uint32_t indent, const char *line);
// The name that was noted for this key, or NULL.
const char *recall(const Exporter *exporter, const char *key);
const char *remember(Exporter *exporter, const char *key, const char *name);

// inputs.c: each gives the name of a field of GraphInputs, and declares it at its first use.

const char *buffer_input(Exporter *exporter, const Buffer *buffer);
const char *function_input(Exporter *exporter, const Plan *plan, uint32_t symbol);
const char *event_input(Exporter *exporter, const Event *event);
const char *semaphore_input(Exporter *exporter, const Semaphore *semaphore);
const char *partition_input(Exporter *exporter, const Partition *partition);
const char *condition_fault_input(Exporter *exporter);
const char *quiet_input(Exporter *exporter);
// The variable in main.c that stands for one of the module's images. Its files are written at its first use.
const char *image_module(Exporter *exporter, const PlanModule *module, uint32_t image);
const char *graph_id(Exporter *exporter, const Graph *graph);
// Gives the plan's nodes their NodeIds. One that takes over a node of `old` in an update shares that one's.
void name_nodes(Exporter *exporter, const Plan *plan, const Plan *old, const Prediction *change);
PlanCode *plan_code(const Exporter *exporter, const Plan *plan);

// formulas.c

// Gives the C expression for the first element of an array that a formula reads.
typedef const char *ArrayText(Exporter *exporter, const ExprLoad *load, void *context);

typedef struct {
    Exporter *exporter;
    GString *out; // takes the functions
    ArrayText *array_text;
    void *context;
    uint32_t slots; // of Scope.known
} FormulaWriter;

const char *dtype_constant(Exporter *exporter, DType dtype);
const char *formula_expression(FormulaWriter *writer, const Expr *formula);
// Both write a Formula, and return its name.
const char *formula_function(FormulaWriter *writer, const char *prefix, const char *name, const Expr *formula);
const char *list_function(FormulaWriter *writer, const char *prefix, const char *name, const Expr *const *list,
                          uint64_t count);

// arguments.c

const char *address_text(Exporter *exporter, const Plan *plan, View view);
const char *arguments_text(Exporter *exporter, const Plan *plan, const Arguments *arguments);
// The same for a row of a table, or NULL if they are not all numbers and addresses of inputs.
const char *constants_text(Exporter *exporter, const Plan *plan, const Arguments *arguments);

// statements.c: the statements of one function of graph.c. A long one is cut into parts, which compile much faster.

typedef struct {
    Exporter *exporter;
    const Plan *plan;
    const char *name;
    GString *statements;
    uint32_t count;
    GPtrArray *parts; // their names
    const char *label;
} Body;

Body body_begin(Exporter *exporter, const Plan *plan, const char *name);
void body_add(Body *body, const char *format, ...) G_GNUC_PRINTF(2, 3);
// `has_edges` is false for a node that is only set or run by itself.
void body_add_node(Body *body, uint32_t index, bool has_edges);
// Gives the statements that stand for all of it.
const char *body_end(Body *body);
// Writes the function that adds the nodes of a graph, and returns its name.
const char *write_nodes_function(Exporter *exporter, const Plan *plan, uint32_t graph);

// graph_source.c: graph.h and graph.c

// `update` is NULL for the first stage. Returns the function that applies it, or NULL.
const char *write_stage_functions(Exporter *exporter, const Stage *stage, const PlannedUpdate *update,
                                  const char *name);
// NULL if the plan has no setup.
const char *write_setup_function(Exporter *exporter, const Plan *plan, const char *name);
bool write_graph_files(Exporter *exporter);

// main_source.c: main.c and the data. These are false or NULL after a report.

// Writes the stage's functions too, and returns the name of its variable.
const char *write_stage(Exporter *exporter, const Stage *stage, const PlannedUpdate *update, const char *name);
bool write_main_file(Exporter *exporter, const GPtrArray *stages);
