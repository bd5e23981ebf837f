// What each type of node hands to the driver, with invented addresses and handles.
#include "invented_kernels.h"
#include "yaml_fixture.h"

enum { MOST = 8, CONTEXT = 0xc0, DEVICE = 3, FAULT_WORD = 0xfa0 };

#define HANDLE(Type, value) ((Type)(uintptr_t)(value))

// Buffers go by name: box is at 0x10000, img at 0x20000, and so on; the first alloc follows at 0x60000.
static const char BUFFERS[] = "buffers:\n"
                              "  box: {dtype: i16, shape: [4, 5, 6]}\n"
                              "  img: {dtype: i32, shape: [4, 8]}\n"
                              "  pin: {dtype: i32, shape: 12, memory: pinned}\n"
                              "  uni: {dtype: i32, shape: 4, memory: managed}\n"
                              "  wide: {dtype: i64, shape: 2}\n";

typedef struct {
    Parsed parsed;
    Plan *plan;
    Lowering lowering;
} Lowered;

static void lowered_clear(Lowered *lowered) {
    plan_free(lowered->plan);
    parsed_clear(&lowered->parsed);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Lowered, lowered_clear)

// Entry k is (k + 1) * step. Addresses and handles all have 64 bits.
static const void *invent(Arena *arena, uint64_t step) {
    uint64_t *table = ARENA_NEW(arena, uint64_t, MOST);
    for (uint32_t k = 0; k < MOST; k++)
        table[k] = (k + 1) * step;
    return table;
}

static Lowered load(const char *yaml) {
    static const int32_t PINNED[12] = {7, -3};
    static const uint8_t *const HOST_BYTES[MOST] = {[2] = (const uint8_t *)PINNED};
    static const atomic_bool PRINTS_ENABLED = true;
    g_autofree char *text = g_strconcat(BUFFERS, yaml, NULL);
    Lowered lowered = {parse(text)};
    lowered.plan = plan_resolve(lowered.parsed.root, PURPOSE_FILE, NULL, lowered.parsed.diags);
    bind_by_names(lowered.plan, lowered.parsed.diags);
    assert_diagnostics(lowered.parsed.diags, "");
    plan_add_condition_kernels(lowered.plan);
    Arena *arena = lowered.parsed.arena;
    lowered.lowering = (Lowering){.plan = lowered.plan,
                                  .context = HANDLE(CUcontext, CONTEXT),
                                  .device = DEVICE,
                                  .addresses = invent(arena, 0x10000),
                                  .host_bytes = HOST_BYTES,
                                  .kernels = invent(arena, 0x100),
                                  .graphs = invent(arena, 0x200),
                                  .execs = invent(arena, 0x300),
                                  .handles = invent(arena, 0x400),
                                  .events = invent(arena, 0x500),
                                  .semaphores = invent(arena, 0x600),
                                  .semaphore_bases = invent(arena, 100),
                                  .fault_word = FAULT_WORD,
                                  .prints_enabled = &PRINTS_ENABLED,
                                  .scratch = arena,
                                  .lasting = arena};
    return lowered;
}

static CUgraphNodeParams lower(const Lowered *lowered, const char *path, CUgraphNodeType type) {
    for (uint32_t i = 0; i < lowered->plan->nodes->len; i++) {
        g_autofree char *own = node_path(lowered->plan, plan_node(lowered->plan, i));
        if (strcmp(own, path) != 0)
            continue;
        const CUgraphNodeParams params = node_lower(&lowered->lowering, plan_node(lowered->plan, i));
        g_assert_cmpint(params.type, ==, type);
        return params;
    }
    g_error("there is no node %s", path);
}

static void assert_numbers(const uint64_t *actual, size_t count, const char *expected) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < count; i++)
        g_string_append_printf(text, actual[i] < 0xc0 ? "%s%" G_GUINT64_FORMAT : "%s0x%" G_GINT64_MODIFIER "x",
                               i ? " " : "", actual[i]);
    g_assert_cmpstr(text->str, ==, expected);
}

// Small numbers are decimal, and others hexadecimal.
#define ASSERT_FIELDS(expected, ...)                                                                                   \
    assert_numbers((const uint64_t[]){__VA_ARGS__}, G_N_ELEMENTS(((const uint64_t[]){__VA_ARGS__})), expected)

static uint64_t word_at(const void *bytes, size_t offset, size_t size) {
    uint64_t word = 0;
    memcpy(&word, (const uint8_t *)bytes + offset, size);
    return word;
}

static void test_kernel(void) {
    g_auto(Lowered) file =
        load("graphs: {other: {nodes: {}}}\n"
             "nodes:\n"
             "  a: {type: kernel, function: f_ihbrwugs, threads: [100, 6], block: [32, 2], shared: 64,\n"
             "      args: [-2, 1.5, true, img(1)(2), null, c, other, {struct: [i8(5), wide(1), f32(2)]}]}\n"
             "  c: {type: conditional, if: 0, then: {}}\n");
    const CUDA_KERNEL_NODE_PARAMS_v3 kernel = lower(&file, "a", CU_GRAPH_NODE_TYPE_KERNEL).kernel;
    ASSERT_FIELDS("0x100 4 3 1 32 2 1 64", (uintptr_t)kernel.func, kernel.gridDimX, kernel.gridDimY, kernel.gridDimZ,
                  kernel.blockDimX, kernel.blockDimY, kernel.blockDimZ, kernel.sharedMemBytes);
    void **args = kernel.kernelParams;
    ASSERT_FIELDS("0xfffffffe 0x3e00 1 0x20028 0 0x400 0x600", word_at(args[0], 0, 4), word_at(args[1], 0, 2),
                  word_at(args[2], 0, 1), word_at(args[3], 0, 8), word_at(args[4], 0, 8), word_at(args[5], 0, 8),
                  word_at(args[6], 0, 8));
    ASSERT_FIELDS("5 0x50008 0x40000000", word_at(args[7], 0, 8), word_at(args[7], 8, 8), word_at(args[7], 16, 8));
}

static void assert_copy(const char *from, const char *to, const char *expected) {
    g_autofree char *yaml = g_strdup_printf("nodes: {a: {type: memcpy, from: %s, to: %s}}", from, to);
    g_auto(Lowered) file = load(yaml);
    const CUDA_MEMCPY_NODE_PARAMS params = lower(&file, "a", CU_GRAPH_NODE_TYPE_MEMCPY).memcpy;
    const CUDA_MEMCPY3D *copy = &params.copyParams;
    g_assert_true(params.copyCtx == HANDLE(CUcontext, CONTEXT));
    ASSERT_FIELDS(expected, copy->WidthInBytes, copy->Height, copy->Depth, copy->srcMemoryType,
                  copy->srcMemoryType == CU_MEMORYTYPE_HOST ? (uintptr_t)copy->srcHost : copy->srcDevice,
                  copy->srcPitch, copy->srcHeight, copy->dstMemoryType,
                  copy->dstMemoryType == CU_MEMORYTYPE_HOST ? (uintptr_t)copy->dstHost : copy->dstDevice,
                  copy->dstPitch, copy->dstHeight);
}

// Width, height and depth; then for each side its memory type, address, pitch and rows.
static void test_memcpy(void) {
    assert_copy("pin(1..5)", "uni", "16 1 1 1 0x30004 16 1 4 0x40000 16 1");
    assert_copy("img(1..3)", "box(0..2)(0..4)(0..4)", "8 4 2 2 0x20020 8 4 2 0x10000 12 5");
    assert_copy("img(1..4)(2..6)", "pin", "16 3 1 2 0x20028 32 3 1 0x30000 16 3");
    assert_copy("img(..)(7)", "uni", "4 4 1 2 0x2001c 32 4 4 0x40000 4 4");
    assert_copy("box(1..3)(2..5)(1..5)", "pin", "8 3 2 2 0x10056 12 5 1 0x30000 8 3");
}

static void assert_fill(const char *keys, const char *expected) {
    g_autofree char *yaml = g_strdup_printf("nodes: {a: {type: memset, %s}}", keys);
    g_auto(Lowered) file = load(yaml);
    const CUDA_MEMSET_NODE_PARAMS_v2 fill = lower(&file, "a", CU_GRAPH_NODE_TYPE_MEMSET).memset;
    g_assert_true(fill.ctx == HANDLE(CUcontext, CONTEXT));
    ASSERT_FIELDS(expected, fill.dst, fill.value, fill.elementSize, fill.width, fill.height, fill.pitch);
}

static void test_memset(void) {
    assert_fill("to: box(1), value: -1", "0x1003c 0xffff 2 30 1 0");
    assert_fill("to: img(1..4)(2..4), value: 9", "0x20028 9 4 2 3 32");
    assert_fill("to: wide, value: 0x500000005", "0x50000 5 4 4 1 0");
}

static void test_host(void) {
    if (!g_test_subprocess()) {
        g_test_trap_subprocess(NULL, 0, 0);
        g_test_trap_assert_passed();
        g_test_trap_assert_stderr("{7} and -1.5\n");
        return;
    }
    g_auto(Lowered) file = load("nodes: {a: {type: host, print: '{{{pin(0)}}} and {pin(1) / 2}'}, b: {type: host}}");
    CUDA_HOST_NODE_PARAMS_v2 host = lower(&file, "a", CU_GRAPH_NODE_TYPE_HOST).host;
    host.fn(host.userData);
    host = lower(&file, "b", CU_GRAPH_NODE_TYPE_HOST).host;
    host.fn(host.userData);
    static const atomic_bool PRINTS_ENABLED = false;
    file.lowering.prints_enabled = &PRINTS_ENABLED;
    host = lower(&file, "a", CU_GRAPH_NODE_TYPE_HOST).host;
    host.fn(host.userData);
}

static void test_children_and_empty(void) {
    g_auto(Lowered) file = load(
        "nodes: {a: {type: graph, nodes: {e: {type: empty}}}, b: {type: graph, nodes: {t: {type: alloc, shape: 1}}}}");
    const CUgraphNodeParams cloned = lower(&file, "a", CU_GRAPH_NODE_TYPE_GRAPH);
    const CUgraphNodeParams moved = lower(&file, "b", CU_GRAPH_NODE_TYPE_GRAPH);
    // Older headers have no name for the ownership, which follows the graph.
    ASSERT_FIELDS("0x400 0 0x600 1", (uintptr_t)cloned.graph.graph, word_at(&cloned.graph, sizeof(CUgraph), 4),
                  (uintptr_t)moved.graph.graph, word_at(&moved.graph, sizeof(CUgraph), 4));
    lower(&file, "a/e", CU_GRAPH_NODE_TYPE_EMPTY);
}

static void test_events(void) {
    g_auto(Lowered) file =
        load("nodes: {a: {type: event_record}, b: {type: event_record}, c: {type: event_wait, event: b, after: b}}");
    ASSERT_FIELDS("0x500 0xa00 0xa00", (uintptr_t)lower(&file, "a", CU_GRAPH_NODE_TYPE_EVENT_RECORD).eventRecord.event,
                  (uintptr_t)lower(&file, "b", CU_GRAPH_NODE_TYPE_EVENT_RECORD).eventRecord.event,
                  (uintptr_t)lower(&file, "c", CU_GRAPH_NODE_TYPE_WAIT_EVENT).eventWait.event);
}

static void test_semaphores(void) {
    g_auto(Lowered) file = load("semaphores: {s: {signal: 1}, t: {}}\n"
                                "nodes: {a: {type: semaphore_wait, values: {s: 1}},\n"
                                "        b: {type: semaphore_signal, values: {t: 8, s: 2}}}");
    const CUDA_EXT_SEM_WAIT_NODE_PARAMS_v2 wait = lower(&file, "a", CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT).extSemWait;
    ASSERT_FIELDS("1 0x600 101", wait.numExtSems, (uintptr_t)wait.extSemArray[0], wait.paramsArray->params.fence.value);
    const CUDA_EXT_SEM_SIGNAL_NODE_PARAMS_v2 signal =
        lower(&file, "b", CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL).extSemSignal;
    ASSERT_FIELDS("2 0x600 102 0xc00 0xd0", signal.numExtSems, (uintptr_t)signal.extSemArray[0],
                  signal.paramsArray[0].params.fence.value, (uintptr_t)signal.extSemArray[1],
                  signal.paramsArray[1].params.fence.value);
}

static void test_alloc_and_free(void) {
    g_auto(Lowered) file =
        load("nodes: {t: {type: alloc, dtype: f64, shape: [2, 3]}, f: {type: free, buffer: t, after: t}}");
    const CUDA_MEM_ALLOC_NODE_PARAMS_v2 alloc = lower(&file, "t", CU_GRAPH_NODE_TYPE_MEM_ALLOC).alloc;
    g_assert_cmpint(alloc.poolProps.allocType, ==, CU_MEM_ALLOCATION_TYPE_PINNED);
    g_assert_cmpint(alloc.poolProps.location.type, ==, CU_MEM_LOCATION_TYPE_DEVICE);
    ASSERT_FIELDS("48 3 0x60000", alloc.bytesize, (uint64_t)alloc.poolProps.location.id,
                  lower(&file, "f", CU_GRAPH_NODE_TYPE_MEM_FREE).free.dptr);
}

static void test_batch(void) {
    g_auto(Lowered) file = load("nodes: {a: {type: batch_mem_op, ops: [{write: pin(1), value: -1},\n"
                                "  {wait: wide(1), nor: 2 ** 40}, {barrier: sys}, {flush: true}]}}");
    const CUDA_BATCH_MEM_OP_NODE_PARAMS_v2 batch = lower(&file, "a", CU_GRAPH_NODE_TYPE_BATCH_MEM_OP).memOp;
    const CUstreamBatchMemOpParams *ops = batch.paramArray;
    ASSERT_FIELDS("0xc0 4 0x30004 0xffffffff 0x50008 0x10000000000", (uintptr_t)batch.ctx, batch.count,
                  ops[0].writeValue.address, ops[0].writeValue.value, ops[1].waitValue.address,
                  ops[1].waitValue.value64);
    g_assert_cmpint(ops[0].operation, ==, CU_STREAM_MEM_OP_WRITE_VALUE_32);
    g_assert_cmpint(ops[1].operation, ==, CU_STREAM_MEM_OP_WAIT_VALUE_64);
    g_assert_cmpint(ops[1].waitValue.flags, ==, CU_STREAM_WAIT_VALUE_NOR);
    g_assert_cmpint(ops[2].operation, ==, CU_STREAM_MEM_OP_BARRIER);
    g_assert_cmpint(ops[2].memoryBarrier.flags, ==, CU_STREAM_MEMORY_BARRIER_TYPE_SYS);
    g_assert_cmpint(ops[3].operation, ==, CU_STREAM_MEM_OP_FLUSH_REMOTE_WRITES);
}

static void assert_conditional(const Lowered *file, const char *path, CUgraphConditionalNodeType type,
                               const char *expected) {
    const CUDA_CONDITIONAL_NODE_PARAMS params = lower(file, path, CU_GRAPH_NODE_TYPE_CONDITIONAL).conditional;
    g_assert_cmpint(params.type, ==, type);
    ASSERT_FIELDS(expected, params.handle, params.size, (uintptr_t)params.ctx);
}

static void test_conditionals(void) {
    g_auto(Lowered) file = load("nodes:\n"
                                "  a: {type: conditional, if: 1, then: {}, else: {}}\n"
                                "  b: {type: conditional, switch: 1, cases: [{}, {}, {}]}\n"
                                "  c: {type: conditional, do_while: pin(1), body: {}}\n");
    assert_conditional(&file, "a", CU_GRAPH_COND_TYPE_IF, "0x400 2 0xc0");
    assert_conditional(&file, "b", CU_GRAPH_COND_TYPE_SWITCH, "0x800 3 0xc0");
    assert_conditional(&file, "c", CU_GRAPH_COND_TYPE_WHILE, "0xc00 1 0xc0");
    void **args = lower(&file, "c/body/c.test", CU_GRAPH_NODE_TYPE_KERNEL).kernel.kernelParams;
    ASSERT_FIELDS("0xc00 0xfa0 2", word_at(args[0], 0, 8), word_at(args[1], 0, 8), word_at(args[2], 0, 4));
}

// Each node as PATH<-DEPENDENCY,...
static void assert_nodes(const char *yaml, const char *expected) {
    g_auto(Lowered) file = load(yaml);
    g_autoptr(GString) text = g_string_new(NULL);
    for (uint32_t i = 0; i < file.plan->nodes->len; i++) {
        const Node *node = plan_node(file.plan, i);
        g_string_append_printf(text, "%s%s", i ? " " : "", node->name);
        for (uint32_t k = 0; k < node->edge_count; k++)
            g_string_append_printf(text, "%s%s", k ? "," : "<-",
                                   plan_node(file.plan, plan_edge(file.plan, node->first_edge + k)->from)->name);
    }
    g_assert_cmpstr(text->str, ==, expected);
}

static void test_condition_kernels(void) {
    assert_nodes("nodes: {a: {type: empty}, w: {type: conditional, while: pin(0), after: a,\n"
                 "        body: {b: {type: empty}, c: {type: empty}}}}",
                 "a w.condition<-a w<-w.condition b c w.test<-b,c");
    assert_nodes("nodes: {w: {type: conditional, while: 1, body: {a: {type: empty},\n"
                 "        c: {type: conditional, if: 1, then: {}, after: a}}}}",
                 "w c.arm a<-c.arm c<-a");
    assert_nodes("nodes: {d: {type: conditional, do_while: 0, body: {a: {type: empty}}}}", "d d.clear a<-d.clear");
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/lowering/kernel", test_kernel);
    g_test_add_func("/lowering/memcpy", test_memcpy);
    g_test_add_func("/lowering/memset", test_memset);
    g_test_add_func("/lowering/host", test_host);
    g_test_add_func("/lowering/children-and-empty", test_children_and_empty);
    g_test_add_func("/lowering/events", test_events);
    g_test_add_func("/lowering/semaphores", test_semaphores);
    g_test_add_func("/lowering/alloc-and-free", test_alloc_and_free);
    g_test_add_func("/lowering/batch", test_batch);
    g_test_add_func("/lowering/conditionals", test_conditionals);
    g_test_add_func("/lowering/condition-kernels", test_condition_kernels);
    return g_test_run();
}
