#include "kinds.h"

#include <inttypes.h>
#include <string.h>

enum { FUNCTION, MODULE, GRID, THREADS, BLOCK, SHARED, ARGS, CLUSTER, COOPERATIVE, PRIORITY, ENABLED, READS, WRITES };

static const Key KEYS[] = {
    [FUNCTION] = {"function", "The kernel's C++ name, with any template arguments.", FORM_SCALAR, true},
    [MODULE] = {"module", "The module, if several have the function.", FORM_SCALAR},
    [GRID] = {"grid", "Blocks: a number or [x, y, z]. Default 1.", FORM_SCALAR | FORM_LIST},
    [THREADS] = {"threads", "Threads in all, rounded up to blocks, in place of grid.", FORM_SCALAR | FORM_LIST},
    [BLOCK] = {"block", "Threads in a block. Default 1, or 256 with threads.", FORM_SCALAR | FORM_LIST},
    [SHARED] = {"shared", "Bytes of dynamic shared memory.", FORM_SCALAR},
    [ARGS] = ARGUMENTS_KEY,
    [CLUSTER] = {"cluster", "Blocks in a cluster.", FORM_SCALAR | FORM_LIST},
    [COOPERATIVE] = {"cooperative", "Launch so that the whole grid can synchronise.", FORM_SCALAR},
    [PRIORITY] = {"priority", "0 is lowest and -5 highest; needs the flag use_node_priority.", FORM_SCALAR},
    [ENABLED] = ENABLED_KEY,
    [READS] = READS_KEY,
    [WRITES] = WRITES_KEY,
    {0},
};

// No GPU allows more. Whether the one at hand allows as much is asked when the graph is built.
enum { MOST_BLOCK_THREADS = 1024, MOST_CLUSTER_BLOCKS = 16, MOST_SHARED_BYTES = 227 * 1024 };
static const int64_t MOST_GRID[3] = {INT32_MAX, UINT16_MAX, UINT16_MAX};
static const int64_t MOST_BLOCK[3] = {MOST_BLOCK_THREADS, MOST_BLOCK_THREADS, 64};
static const int64_t MOST_CLUSTER[3] = {MOST_CLUSTER_BLOCKS, MOST_CLUSTER_BLOCKS, MOST_CLUSTER_BLOCKS};

static uint64_t volume(const uint32_t size[3]) {
    return (uint64_t)size[0] * size[1] * size[2];
}

// Each dimension is read in `unit`s, rounded up, and is then at most `most`.
static bool read_dimensions(Reader *reader, const Value *value, const char *what, const int64_t most[3],
                            const uint32_t unit[3], uint32_t size[3]) {
    if (!value)
        return true;
    const uint32_t count = tree_item_count(value);
    if (count < 1 || count > 3) {
        diag_error(reader->diags, DIAG_BAD_VALUE, value->place, "'%s' is a number or [x, y, z], not %u numbers", what,
                   count);
        return false;
    }
    bool ok = true;
    for (uint32_t d = 0; d < 3; d++) {
        int64_t extent = 1;
        ok &= read_integer(reader, d < count ? tree_item(value, d) : NULL, what, 1, most[d] * unit[d], &extent);
        size[d] = (uint32_t)((extent + unit[d] - 1) / unit[d]);
    }
    return ok;
}

static bool require_volume(Reader *reader, const Value *value, const char *what, const uint32_t size[3],
                           uint64_t most) {
    if (volume(size) <= most)
        return true;
    diag_error(reader->diags, DIAG_BAD_VALUE, value->place, "'%s' comes to %" PRIu64 ", and must be at most %" PRIu64,
               what, volume(size), most);
    return false;
}

static bool read_geometry(Reader *reader, const Value *const *found, KernelNode *kernel) {
    static const uint32_t ONES[3] = {1, 1, 1};
    memcpy(kernel->grid, ONES, sizeof ONES);
    memcpy(kernel->block, ONES, sizeof ONES);
    if (found[THREADS])
        kernel->block[0] = 256;
    bool ok = read_dimensions(reader, found[BLOCK], "block", MOST_BLOCK, ONES, kernel->block) &&
              require_volume(reader, found[BLOCK], "block", kernel->block, MOST_BLOCK_THREADS) &&
              read_dimensions(reader, found[THREADS], "threads", MOST_GRID, kernel->block, kernel->grid);
    ok &= read_dimensions(reader, found[GRID], "grid", MOST_GRID, ONES, kernel->grid);
    ok &= read_dimensions(reader, found[CLUSTER], "cluster", MOST_CLUSTER, ONES, kernel->cluster) &&
          require_volume(reader, found[CLUSTER], "cluster", kernel->cluster, MOST_CLUSTER_BLOCKS);
    read_choice(reader, KEYS, found, GRID, BLOCK, &ok);
    return ok;
}

static bool resolve(Reader *reader, Node *node, const Value *const *found) {
    KernelNode *kernel = node->kernel = ARENA_NEW(reader->plan->arena, KernelNode, 1);
    int64_t shared = 0;
    int64_t priority = 0;
    kernel->function = NONE;
    bool ok = read_symbol(reader, SYMBOL_KERNEL, found[FUNCTION], found[MODULE], &kernel->function);
    ok &= read_geometry(reader, found, kernel);
    ok &= read_integer(reader, found[SHARED], "shared", 0, MOST_SHARED_BYTES, &shared);
    ok &= read_integer(reader, found[PRIORITY], "priority", INT16_MIN, INT16_MAX, &priority);
    ok &= read_boolean(reader, found[COOPERATIVE], &kernel->is_cooperative);
    ok &= read_enabled(reader, node, found[ENABLED]);
    ok &= read_arguments(reader, found[ARGS], &kernel->arguments);
    ok &= read_stated(reader, found[READS], found[WRITES], &kernel->stated);
    kernel->shared = (uint32_t)shared;
    kernel->priority = (int16_t)priority;
    kernel->has_priority = found[PRIORITY];
    return ok;
}

static bool check_cluster(const Node *node, const Symbol *function, Diagnostics *diags) {
    const KernelNode *kernel = node->kernel;
    const uint32_t *required = function->kernel->required_cluster;
    if (required[0] && kernel->cluster[0] && memcmp(required, kernel->cluster, sizeof kernel->cluster) != 0) {
        diag_error(diags, DIAG_BAD_VALUE, node_key_place(node, "cluster"),
                   "'%s' is compiled for clusters of [%u, %u, %u]", function->name, required[0], required[1],
                   required[2]);
        return false;
    }
    const uint32_t *cluster = required[0] ? required : kernel->cluster;
    for (uint32_t d = 0; d < 3 && cluster[0]; d++) {
        if (kernel->grid[d] % cluster[d]) {
            diag_error(diags, DIAG_BAD_VALUE, node_key_place(node, "cluster"),
                       "the grid has %u block%s in %c, which is no multiple of the cluster's %u", kernel->grid[d],
                       plural(kernel->grid[d]), "xyz"[d], cluster[d]);
            return false;
        }
    }
    return true;
}

static bool bind(const Plan *plan, Node *node, Diagnostics *diags) {
    const Symbol *function = plan_symbol(plan, node->kernel->function);
    bool ok = bind_arguments(plan, node, function->kernel, &node->kernel->arguments, diags);
    ok &= check_cluster(node, function, diags);
    const uint32_t most = function->kernel->most_threads;
    if (most && volume(node->kernel->block) > most) {
        diag_error(diags, DIAG_BAD_VALUE, node_key_place(node, "block"),
                   "a block of %" PRIu64 " threads is more than the %u that __launch_bounds__ allows '%s'",
                   volume(node->kernel->block), most, function->name);
        return false;
    }
    return ok;
}

static void accesses(const Plan *plan, const Node *node, GArray *out) {
    const uint32_t first = out->len;
    const Accesses *variables = &plan_symbol(plan, node->kernel->function)->variable_accesses;
    add_argument_accesses(&node->kernel->arguments, out);
    for (uint32_t i = 0; i < variables->count; i++)
        if (variables->items[i].view.buffer < plan->buffers->len)
            g_array_append_val(out, variables->items[i]);
    apply_stated(node->kernel->stated, out, first);
}

static void lower(const Lowering *lowering, const Node *node, CUgraphNodeParams *params) {
    const KernelNode *kernel = node->kernel;
    params->kernel = (CUDA_KERNEL_NODE_PARAMS_v3){
        .func = lowering->kernels[kernel->function],
        .gridDimX = kernel->grid[0],
        .gridDimY = kernel->grid[1],
        .gridDimZ = kernel->grid[2],
        .blockDimX = kernel->block[0],
        .blockDimY = kernel->block[1],
        .blockDimZ = kernel->block[2],
        .sharedMemBytes = kernel->shared,
        .kernelParams =
            kernel->arguments.count ? pack_arguments(lowering, &kernel->arguments, lowering->scratch) : NULL,
    };
}

static void write_dimensions(Writer *writer, const char *key, const uint32_t size[3]) {
    writer_text(writer, key);
    const uint32_t count = size[2] > 1 ? 3 : size[1] > 1 ? 2 : 1;
    if (count > 1)
        writer_begin_list(writer, LAYOUT_FLOW);
    for (uint32_t d = 0; d < count; d++)
        writer_format(writer, "%u", size[d]);
    if (count > 1)
        writer_end_list(writer);
}

static void write_keys(const NodeWriter *out, const Node *node) {
    const KernelNode *kernel = node->kernel;
    write_symbol(out, kernel->function);
    if (volume(kernel->grid) > 1)
        write_dimensions(out->writer, "grid", kernel->grid);
    if (volume(kernel->block) > 1)
        write_dimensions(out->writer, "block", kernel->block);
    if (kernel->cluster[0])
        write_dimensions(out->writer, "cluster", kernel->cluster);
    if (kernel->shared)
        writer_pair(out->writer, "shared", "%u", kernel->shared);
    if (kernel->is_cooperative)
        writer_pair(out->writer, "cooperative", "true");
    if (kernel->has_priority)
        writer_pair(out->writer, "priority", "%d", kernel->priority);
    write_arguments(out, &kernel->arguments);
    write_stated(out, kernel->stated);
}

const NodeKind KERNEL_KIND = {
    .help = "Launches a kernel.",
    .keys = NODE_KEY_TABLE(KEYS),
    .traits = TRAIT_IN_BODY | TRAIT_IN_DEVICE_GRAPH | TRAIT_CAN_BE_DISABLED,
    .driver_version = 12030,
    .resolve = resolve,
    .bind = bind,
    .accesses = accesses,
    .lower = lower,
    .diff = diff_kernel,
    .write = write_keys,
};
