// The kernel node. Its arguments and launch attributes have files of their own.
#include "common.h"

#include <inttypes.h>
#include <string.h>

enum { FUNCTION, MODULE, GRID, THREADS, BLOCK, SHARED, CACHE, ARGS, ENABLED, READS, WRITES, FIRST_ATTRIBUTE };

#define ATTRIBUTE_FORM(form)                                                                                           \
    ((form) >= ATTRIBUTE_DOMAINS ? FORM_TABLE : FORM_SCALAR | ((form) == ATTRIBUTE_DIMENSIONS ? FORM_LIST : 0))
#define ATTRIBUTE_KEY(name, driver_name, key, help, form, words, keys, ...)                                            \
    {key, help, ATTRIBUTE_FORM(form), false, words, keys},

static const Key KEYS[] = {
    [FUNCTION] = {"function", "The kernel's C++ name, with any template arguments.", FORM_SCALAR, true},
    [MODULE] = {"module", "The module, if several have the function.", FORM_SCALAR},
    [GRID] = {"grid", "Blocks: a number or [x, y, z]. Default 1.", FORM_SCALAR | FORM_LIST},
    [THREADS] = {"threads", "Threads in all, rounded up to blocks, in place of grid.", FORM_SCALAR | FORM_LIST},
    [BLOCK] = {"block", "Threads in a block. Default 1, or 256 with threads.", FORM_SCALAR | FORM_LIST},
    [SHARED] = {"shared", "Bytes of dynamic shared memory.", FORM_SCALAR},
    [CACHE] = {"cache", "How the function splits an SM's memory into L1 cache and shared memory.", FORM_SCALAR,
               .words = CACHE_WORDS},
    [ARGS] = ARGUMENTS_KEY,
    [ENABLED] = ENABLED_KEY,
    [READS] = READS_KEY,
    [WRITES] = WRITES_KEY,
    LAUNCH_ATTRIBUTES(ATTRIBUTE_KEY){0},
};

// All GPUs allow these.
enum { MOST_BLOCK_THREADS = 1024, PORTABLE_SHARED_BYTES = 48 << 10 };
static const int64_t MOST_GRID[3] = {INT32_MAX, UINT16_MAX, UINT16_MAX};
static const int64_t MOST_BLOCK[3] = {MOST_BLOCK_THREADS, MOST_BLOCK_THREADS, 64};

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
    read_choice(reader, KEYS, found, GRID, BLOCK, &ok);
    return ok;
}

static bool read_shared(Reader *reader, const Value *scalar, KernelNode *kernel) {
    int64_t bytes = 0;
    if (!read_integer(reader, scalar, "shared", 0, INT32_MAX, &bytes))
        return false;
    kernel->shared = (uint32_t)bytes;
    // The GPU is asked for its limit only where that can matter.
    return bytes <= PORTABLE_SHARED_BYTES ||
           read_integer(reader, scalar, "shared", 0,
                        reader_device_attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 227 << 10),
                        &bytes);
}

static KernelNode *give_payload(Reader *reader, Node *node) {
    if (!node->kernel)
        node->kernel = arena_copy(reader->plan->arena, &(KernelNode){NONE}, sizeof(KernelNode));
    return node->kernel;
}

// Gives a device-updatable node the next handle.
static bool declare(Reader *reader, Node *node, const Value *const *found) {
    bool is_updatable = false;
    if (!read_boolean(reader, found[FIRST_ATTRIBUTE + ATTRIBUTE_DEVICE_UPDATABLE], &is_updatable))
        return false;
    KernelNode *kernel = give_payload(reader, node);
    const uint32_t index = (uint32_t)(node - plan_node(reader->plan, 0));
    if (is_updatable)
        kernel->device_node = g_array_append_val(reader->plan->device_nodes, index)->len;
    return true;
}

static bool resolve(Reader *reader, Node *node, const Value *const *found) {
    KernelNode *kernel = give_payload(reader, node);
    int cache = CACHE_DEFAULT;
    bool ok = read_symbol(reader, SYMBOL_KERNEL, found[FUNCTION], found[MODULE], &kernel->function);
    ok &= read_geometry(reader, found, kernel);
    ok &= read_shared(reader, found[SHARED], kernel);
    ok &= read_word(reader, found[CACHE], CACHE_WORDS, "cache configuration", &cache);
    ok &= read_attributes(reader, found + FIRST_ATTRIBUTE, kernel);
    ok &= read_enabled(reader, node, found[ENABLED]);
    ok &= read_arguments(reader, found[ARGS], kernel->function, &kernel->arguments);
    ok &= read_stated(reader, found[READS], found[WRITES], &kernel->stated);
    kernel->cache = (CacheConfig)cache;
    return ok;
}

static bool check_cluster(const Node *node, const Symbol *function, Diagnostics *diags) {
    const KernelNode *kernel = node->kernel;
    const uint32_t *required = function->kernel->required_cluster;
    const uint32_t *given = kernel_attribute(kernel, ATTRIBUTE_CLUSTER);
    if (required[0] && given[0] && memcmp(required, given, sizeof(uint32_t[3])) != 0) {
        diag_error(diags, DIAG_BAD_VALUE, node_key_place(node, "cluster"),
                   "'%s' is compiled for clusters of [%u, %u, %u]", function->name, required[0], required[1],
                   required[2]);
        return false;
    }
    const uint32_t *cluster = required[0] ? required : given;
    for (uint32_t d = 0; d < 3 && cluster[0]; d++) {
        if (kernel->grid[d] % cluster[d]) {
            diag_error(diags, DIAG_BAD_VALUE, node_key_place(node, "cluster"),
                       "the grid has %u block%s in %c, which is no multiple of the cluster's %u", kernel->grid[d],
                       plural(kernel->grid[d]), "xyz"[d], cluster[d]);
            return false;
        }
    }
    const uint32_t *preferred = kernel_attribute(kernel, ATTRIBUTE_PREFERRED_CLUSTER);
    for (uint32_t d = 0; d < 3 && preferred[0]; d++) {
        if (!cluster[0] || preferred[d] % cluster[d] || kernel->grid[d] % preferred[d] || preferred[2] != cluster[2]) {
            diag_error(diags, DIAG_BAD_VALUE, node_key_place(node, "preferred_cluster"),
                       "'preferred_cluster' must be a multiple of 'cluster', equal it in z, and divide the grid");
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
    add_device_accesses(plan, node, node->kernel->stated, out);
    if (kernel_has_attribute(node->kernel, ATTRIBUTE_ACCESS_POLICY))
        add_access(out, node->kernel->attributes->window, ACCESS_ADDRESS);
}

static void lower(const Lowering *lowering, const Node *node, CUgraphNodeParams *params) {
    const KernelNode *kernel = node->kernel;
    CUfunction function = lowering->kernels[kernel->function];
    // The driver heeds `ctx` only when `kern` is set in place of `func`, and it accepts a CUfunction there.
    params->kernel = (CUDA_KERNEL_NODE_PARAMS_v3){
        .func = node->partition ? NULL : function,
        .kern = node->partition ? (CUkernel)function : NULL,
        .ctx = node->partition ? node_context(lowering, node) : NULL,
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

static void write_keys(const NodeWriter *out, const Node *node) {
    const KernelNode *kernel = node->kernel;
    write_symbol(out, kernel->function);
    if (volume(kernel->grid) > 1)
        write_dimensions(out->writer, "grid", kernel->grid);
    if (volume(kernel->block) > 1)
        write_dimensions(out->writer, "block", kernel->block);
    write_attributes(out, kernel, true);
    if (kernel->shared)
        writer_pair(out->writer, "shared", "%u", kernel->shared);
    if (kernel->cache != CACHE_DEFAULT)
        writer_pair(out->writer, "cache", "%s", CACHE_WORDS[kernel->cache].name);
    write_attributes(out, kernel, false);
    write_arguments(out, &kernel->arguments);
    write_stated(out, kernel->stated);
}

DeviceGraphCalls kernel_graph_calls(const Plan *plan, const KernelNode *kernel) {
    const Symbol *function = plan_symbol(plan, kernel->function);
    return (DeviceGraphCalls){function->kernel->launches_graphs, function->kernel->updates_graphs};
}

bool same_call(const UpdateContext *update, const KernelNode *old, const KernelNode *new) {
    return old->shared == new->shared &&memcmp(old->grid, new->grid, sizeof old->grid) == 0 &&
           memcmp(old->block, new->block, sizeof old->block) == 0 &&
           same_arguments(update, &old->arguments, &new->arguments);
}

// For a node whose function has changed: the driver's rules on kernels that launch or update graphs.
static void diff_function(const UpdateContext *update, const KernelNode *old, const KernelNode *new,
                          bool is_in_partition, Refusal *refusal) {
    const char *from = plan_symbol(update->old_plan, old->function)->name;
    const char *to = plan_symbol(update->new_plan, new->function)->name;
    const DeviceGraphCalls was = kernel_graph_calls(update->old_plan, old);
    const DeviceGraphCalls is = kernel_graph_calls(update->new_plan, new);
    if (is.launch_graphs && !update->kernels.launch_graphs && !(update->flags & FLAG_DEVICE_LAUNCH))
        refuse(refusal, UPDATE_UNSUPPORTED_FUNCTION_CHANGE, "function",
               "instantiate with device_launch, or with a kernel that calls cudaGraphLaunch",
               "changed its function from '%s' to '%s', which calls cudaGraphLaunch; some kernel must have done so "
               "when the graph was instantiated",
               from, to);
    else if (is.launch_graphs && !was.launch_graphs && (is_in_partition || update->launches_in_partition))
        refuse(refusal, UPDATE_UNKNOWN, "function", "instantiate the node with such a function",
               "changed its function from '%s' to '%s', which calls cudaGraphLaunch; that kernels of another partition "
               "do so may not be enough",
               from, to);
    const bool may_have_updated = update->kernels.update_graphs && !update->is_as_instantiated;
    if (is.update_graphs && !was.update_graphs)
        refuse(refusal, may_have_updated ? UPDATE_UNKNOWN : UPDATE_UNSUPPORTED_FUNCTION_CHANGE, "function",
               "instantiate the node with such a function",
               "changed its function from '%s' to '%s', which updates graphs from the device; the node must have done "
               "so when the graph was instantiated",
               from, to);
}

static bool diff(const UpdateContext *update, const Node *old_node, const Node *new_node, Refusal *refusal) {
    const KernelNode *old = old_node->kernel;
    const KernelNode *new = new_node->kernel;
    const bool has_other_function = !same_function(update, old->function, new->function);
    // A change that no driver call can express counts before one that a call refuses.
    if (update->method == METHOD_NODES)
        diff_attributes(update, old, new, refusal);
    diff_partition(update, old_node, new_node, UPDATE_UNSUPPORTED_FUNCTION_CHANGE, refusal);
    if (has_other_function)
        diff_function(update, old, new, new_node->partition, refusal);
    diff_attributes(update, old, new, refusal);
    return has_other_function || old->cache != new->cache || old_node->partition != new_node->partition ||
           !same_call(update, old, new);
}

static void append_size(GString *out, const uint32_t size[3]) {
    for (uint32_t d = 0; d < dimension_count(size); d++)
        g_string_append_printf(out, "%s%u", d ? "×" : "", size[d]);
}

static void describe(const Plan *plan, const Node *node, bool is_brief, GString *out) {
    g_autofree char *function = demangle(plan_symbol(plan, node->kernel->function)->name);
    g_string_assign(out, function);
    if (is_brief)
        return;
    append_size(g_string_append(out, " <<<"), node->kernel->grid);
    append_size(g_string_append(out, ", "), node->kernel->block);
    g_string_append(out, ">>>");
}

static Features features(const Node *node) {
    const KernelNode *kernel = node->kernel;
    return (kernel->attributes ? (Features)kernel->attributes->are_set << FEATURE_FIRST_ATTRIBUTE : 0) |
           feature_if(arguments_have(&kernel->arguments, ARGUMENT_TENSOR_MAP), FEATURE_TENSOR_MAP);
}

static void renumber(Renumbering *map, Node *node) {
    node->kernel = ARENA_COPY(map->plan->arena, node->kernel);
    renumber_arguments(map, &node->kernel->arguments);
    renumber_stated(map, &node->kernel->stated);
    if (node->kernel->device_node)
        node->kernel->device_node = map->device_nodes[node->kernel->device_node - 1] + 1;
    if (kernel_has_attribute(node->kernel, ATTRIBUTE_ACCESS_POLICY)) {
        LaunchAttributes *attributes = ARENA_COPY(map->plan->arena, node->kernel->attributes);
        renumber_buffer(map, &attributes->window.buffer);
        node->kernel->attributes = attributes;
    }
}

const NodeKind KERNEL_KIND = {
    .help = "Launches a kernel.",
    .keys = NODE_KEY_TABLE(KEYS),
    .traits = TRAIT_IN_BODY | TRAIT_IN_DEVICE_GRAPH | TRAIT_CAN_BE_DISABLED,
    .declare = declare,
    .naming_key = "device_updatable",
    .resolve = resolve,
    .bind = bind,
    .accesses = accesses,
    .lower = lower,
    .diff = diff,
    .write = write_keys,
    .describe = describe,
    .features = features,
    .renumber = renumber,
    .look = {"box", "rounded,", "#c8e6b0"},
};
