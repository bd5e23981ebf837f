// What the nodes of a run were seen to read and write, each time that they ran.
#pragma once

#include "model/byte_set.h"
#include "model/plan.h"

typedef enum {
    SEEN_READ,   // of bytes that this execution had not written
    SEEN_REREAD, // of bytes that it had
    SEEN_WRITE,
    SEEN_ATOMIC,  // an update of bytes that it had not written
    SEEN_ASSUMED, // all that it could read through a tensor map, a texture or constant memory, which shows no accesses
    SEEN_KIND_COUNT
} SeenKind;

// Why a node is opaque: its sets are not known to be whole, so it counts as touching everything.
typedef enum {
    OPAQUE_NOT,
    OPAQUE_OTHER_RESULT,
    OPAQUE_UNSEEN_WRITE,
    OPAQUE_EXPERIMENT_FAILED,
    OPAQUE_FOREIGN_MEMORY,
    OPAQUE_SCATTERED,
    OPAQUE_HOST_FUNCTION,
    OPAQUE_NOT_ALONE,
    OPAQUE_NOT_REACHED,
    OPAQUE_REASON_COUNT
} OpaqueReason;

// Each text follows the node's name, or "it", in a sentence.
extern const char *const OPAQUE_REASONS[OPAQUE_REASON_COUNT];

// `plan` is an index for stage_plan: with `each_launch`, each launch has a plan of its own.
typedef struct {
    uint32_t plan;
    uint32_t node;
} NodeId;

typedef struct {
    NodeId id;
    uint32_t turn; // in Observation.turns: its iteration of the innermost loop around it, or else its launch
    uint32_t counts[SEEN_KIND_COUNT];
    uint64_t first_range; // in Observation.ranges, where it has a tidy set of `counts` ranges for each SeenKind
    ByteRange overrun;    // the first bytes that it touched outside its views; empty if there are none
    bool overrun_writes;
} Execution;

typedef struct {
    NodeId id;
    OpaqueReason reason;
} OpaqueNode;

// Ranges name a buffer by its index among these. Graph memory is one buffer in all launches.
typedef struct {
    uint32_t plan;
    uint32_t buffer; // of plan_with_variables
} BufferId;

typedef struct {
    GArray *buffers;    // BufferId
    GArray *turns;      // uint32_t: for each launch and each turn of a loop, the turn around it or NONE
    GArray *executions; // Execution, in the order in which they ran
    GArray *ranges;     // ByteRange
    GArray *opaque;     // OpaqueNode
} Observation;

enum { OBSERVATION_ARRAYS = 5 };

Observation *observation_new(void);
void observation_free(Observation *observation);
// Its arrays in order, for sending it to another process.
GArray *observation_array(const Observation *observation, uint32_t index);

static inline Execution *execution_at(const Observation *observation, uint32_t index) {
    return &g_array_index(observation->executions, Execution, index);
}

#define SEEN_BIT(kind) (1U << SEEN_##kind)
#define SEEN_INPUTS (SEEN_BIT(READ) | SEEN_BIT(ATOMIC) | SEEN_BIT(ASSUMED))
#define SEEN_PLAIN_READS (SEEN_BIT(READ) | SEEN_BIT(REREAD) | SEEN_BIT(ASSUMED))
#define SEEN_OUTPUTS (SEEN_BIT(WRITE) | SEEN_BIT(ATOMIC))
#define SEEN_ALL ((1U << SEEN_KIND_COUNT) - 1)

// Appends its ranges of these kinds, and leaves the set untidy.
void execution_add_ranges(const Observation *observation, const Execution *execution, uint32_t kinds, ByteSet *set);
ByteSet *execution_bytes(const Observation *observation, const Execution *execution, uint32_t kinds);

// An observation beside the plans that it is of.
typedef struct {
    const Observation *observation;
    const Plan *const *plans;
    uint32_t plan_count;
    GArray *buffers;       // Buffer, as ranges count them
    GArray ***executions;  // by plan and node: indexes of type uint32_t, or NULL if it never ran
    OpaqueReason **opaque; // by plan and node
} ObservedRun;

// It refers to the plans and the observation.
ObservedRun *observed_run_new(const Observation *observation, const Plan *const *plans, uint32_t plan_count);
void observed_run_free(ObservedRun *run);
// Over all of the node's executions.
ByteSet *observed_bytes(const ObservedRun *run, NodeId id, uint32_t kinds);

static inline const Node *observed_node(const ObservedRun *run, NodeId id) {
    return plan_node(run->plans[id.plan], id.node);
}

static inline const Buffer *observed_buffer(const ObservedRun *run, uint64_t buffer) {
    return &g_array_index(run->buffers, Buffer, buffer);
}

// Names the set's bytes in its first buffer, as byte_ranges_text does, and gives the size of the whole set, which is
// not empty. The caller frees it.
char *observed_text(const ObservedRun *run, const ByteSet *set);

// Whether the node reads or writes memory itself.
static inline bool node_touches_memory(const Node *node) {
    return node->type <= NODE_HOST || node->type == NODE_BATCH_MEM_OP || node->is_call;
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Observation, observation_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ObservedRun, observed_run_free)
