// Runs, checks and times what main.c describes. None of this is needed to use graph.c in an application.
#ifndef HARNESS_H
#define HARNESS_H

#include "formula.h"
#include "graph.h"

// main.c describes the graph file with the types below. In Module and Buffer, it leaves the fields after the blank line
// for the harness to set. An `input` points to the field of GraphInputs that the harness is to fill.

// Each list of pointers ends with NULL, and may itself be NULL.
#define LIST(Type, ...) ((__typeof__(Type) *const[]){__VA_ARGS__, NULL})
#define EACH(Type, item, list)                                                                                         \
    for (__typeof__(Type) *const *item##_at = (list), *(item); item##_at && ((item) = *item##_at); item##_at++)

enum { STATUS_WRONG = 1, STATUS_USAGE = 2, STATUS_FAILED = 3 };

// Both end the program after a failure.
__attribute__((noreturn, format(printf, 1, 2))) void fail(const char *format, ...);
void require_success(CUresult result, const char *call);
#define CUDA(call) require_success(call, #call)

// The address of an alloc node's memory. Without the test, compilers warn about the index in a graph that has no nodes.
static inline CUdeviceptr allocated_address(const Graph *owner, NodeId alloc) {
    if (alloc >= NODE_COUNT)
        abort();
    return owner->nodes[alloc].address;
}

// These two never return NULL, and the caller frees the result. `allocate` zeroes it. A path starts from the program's
// folder.
void *allocate(size_t bytes);
char *read_file(const char *path, size_t *size);

// Device code, and host code in a shared object. Each may be missing.
typedef struct {
    const char *const *images; // cubins or PTX
    bool needs_linking;
    bool needs_device_runtime;
    const char *library;
    bool is_loaded_by_library; // its library calls and its kernel nodes must share one copy of its variables

    CUmodule module;
    void *handle;
} Module;

// One of the three destinations is set.
typedef struct {
    Module *module;
    const char *symbol;
    CUfunction *kernel;
    GraphHostFunction **host_function;
    GraphLibraryCall **call;
} Function;

typedef struct {
    uint64_t first;
    uint64_t end;
} Range;

// A formula or a file. With `ranges`, which ends with an empty one, the file has only those bytes, and the rest are 0.
typedef struct {
    Formula *formula;
    const char *file;
    const Range *ranges;
    bool has_doubles; // the file's elements are F64, whatever they are compared with
} Contents;

typedef enum { DEVICE, PINNED, PAGEABLE, MANAGED, ARRAY, GRAPH_MEMORY, VARIABLE } MemoryKind;

typedef struct Buffer Buffer;

struct Buffer {
    const char *name;
    MemoryKind memory;
    DType dtype;
    size_t bytes; // 0 for a whole variable
    Contents init;
    CUdeviceptr *input;
    CUarray *array_input;
    CUDA_ARRAY3D_DESCRIPTOR shape;
    CUdeviceptr fixed_address;
    CUdeviceptr alias_of; // the address whose memory it shows a second time
    Module *module;       // with `symbol`, for a variable
    const char *symbol;
    NodeId alloc_node;
    const Buffer *earlier;  // the buffer before the update whose memory it takes over
    uint32_t guard_pattern; // what the guard bytes before and after it repeat; 0 if it has none
    bool is_reset;          // before each run; set too once a run is seen to change it

    CUdeviceptr address;
    CUarray array;
    uint8_t *loaded;  // what a variable held when its module was loaded
    uint8_t *initial; // what a run starts from
    uint8_t *current; // what the last run left
    CUdeviceptr initial_on_device;
};

// An element passes if it is within any one tolerance of the expected value, and within the bounds.
typedef struct {
    const char *text;
    const Buffer *buffer;
    DType dtype;
    uint64_t first; // this and the strides count elements
    unsigned rank;
    uint64_t extents[9];
    uint64_t strides[9];
    Contents equals;
    double rtol;
    double atol;
    uint64_t ulp;
    Formula *min;
    Formula *max;
} Check;

// The program plays the other side of a semaphore, through Vulkan, unless it inherits one as a descriptor.
typedef struct {
    GraphSemaphore *input;
    int fd; // or -1
    bool is_timeline;
    bool has_signal;
    bool has_wait;
    uint64_t signal;
    uint64_t wait;
    uint64_t largest; // what each launch adds to its values
} Semaphore;

typedef CUresult GraphFunction(Graph *graph, const GraphInputs *in);

typedef struct {
    GraphId graph;
    unsigned stream;
} Launch;

// The graph as it is for one launch. graph.h says what each function does; any may be NULL.
typedef struct {
    GraphFunction *build;
    GraphFunction *set;
    GraphFunction *warm_up;
    GraphFunction *restore;
    GraphFunction *raise;
    const Launch *const *launches;
    const NodeId *unfreed; // the alloc nodes whose memory a launch leaves; ends with NO_NODE
    const Semaphore *const *semaphores;
} Version;

typedef enum { BY_GRAPH, BY_NODES, BY_INSTANTIATING } UpdateMethod;

typedef struct Stage Stage;

// The graph file as it is at first, or as an update leaves it.
struct Stage {
    const char *name;
    Buffer *const *buffers;
    const Check *const *checks;
    const Version *setup;
    uint64_t launches;
    unsigned streams;
    const Version *const *versions; // one, or one for each launch
    bool changes_each_launch;
    UpdateMethod each_launch;

    // How an update leads here.
    const Stage *from;
    GraphFunction *update; // NULL for a change that no call can make
    bool has_declared_result;
    CUgraphExecUpdateResult declared_result;
    bool keeps_on_failure;
};

typedef struct {
    CUlimit limit;
    size_t value;
} Limit;

typedef struct {
    GraphPartition *input;
    unsigned sms;
} Partition;

typedef struct {
    CUevent *input;
    unsigned flags;
} Event;

typedef struct {
    GraphInputs *inputs;
    CUdeviceptr *condition_fault; // these two are fields of the inputs, or NULL
    const volatile bool **is_quiet;
    const char *const *node_names; // by NodeId
    const Limit *const *limits;
    const Partition *const *partitions;
    const Event *const *events;
    const Function *const *functions;
    const Stage *const *stages;
} Program;

// run.c
int run_program(const Program *described, int argc, char **argv);

// device.c
void open_device(const Program *program, int ordinal);
void load_functions(const Program *program);
CUmodule load_module(Module *module);

// addresses.c
void map_fixed_addresses(const Program *program);

// memory.c. All copies go on the inputs' stream, and are waited for.
// Gives the buffers memory if they have none, and sets the inputs.
void bind_buffers(const Stage *stage, CUstream stream);
void fill_buffers(const Stage *stage);
// Keeps what the buffers hold now as the data that each run starts from.
void keep_initial_data(const Stage *stage);
void reset_buffers(const Stage *stage);
// Fetches what a run has left. Returns false after a report of a write outside a buffer.
bool fetch_buffers(const Stage *stage, const Graph *graph, const NodeId *unfreed);
// Frees all but the memory that `next` takes over.
void release_buffers(const Stage *stage, const Stage *next);

// check.c
// Elements of `dtype`, for the caller to free.
uint8_t *make_contents(const Contents *contents, DType dtype, size_t bytes, const char *name);
// Returns false after it has printed what is wrong. `when` ends that message.
bool run_check(const Check *check, const char *when);

// semaphores.c
void import_semaphores(const Version *version);
// Before a launch, this sends the signals that wait for nothing. After it, the next waits, and sends the rest.
void begin_semaphore_launch(const Version *version);
void end_semaphore_launch(const Version *version, CUstream stream);

#endif
