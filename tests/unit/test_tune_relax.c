// Random programs run on a model of a GPU, with an allocator that reuses memory as a framework's does. They are
// observed on some data and relaxed, and must then leave the same bytes on any data, in any order that their edges
// allow.
#include "invented_kernels.h"
#include "plan_fixture.h"

#include "../../src/tune/rewrite.h"
#include "emit/emit.h"

enum { PROGRAM_COUNT = 300, NODE_COUNT = 24, BLOCK = 512, BLOCKS = 16, POOL_BYTES = BLOCK * BLOCKS, MOST_LIVE = 6 };

// Frees an input now and then, and always enough to leave room. Returns how many blocks are still in use.
static uint32_t free_blocks(GRand *random, uint32_t *sizes, uint32_t live, uint32_t input) {
    if (input && (live > MOST_LIVE || g_rand_boolean(random))) {
        sizes[input] = 0;
        live--;
    }
    for (uint32_t k = 1; live > MOST_LIVE; k++) {
        live -= sizes[k] != 0;
        sizes[k] = 0;
    }
    return live;
}

// A kernel takes two inputs, an output and a number. It reads its second input only if the
// data's routing has that number's bit set.
static GString *write_program(GRand *random, bool has_views) {
    GString *text = g_string_new(NULL);
    g_string_printf(text, "buffers: {pool: {shape: %d}}\nnodes:\n", POOL_BYTES);
    uint32_t sizes[BLOCKS] = {BLOCK / 2}; // 0 for a free block
    for (uint32_t i = 0, live = 1; i < NODE_COUNT; i++, live++) {
        uint32_t blocks[3] = {0};
        for (int k = 0; k < 2; k++)
            do
                blocks[k] = (uint32_t)g_rand_int_range(random, 0, BLOCKS);
            while (!sizes[blocks[k]]);
        while (sizes[blocks[2]])
            blocks[2]++;
        sizes[blocks[2]] = BLOCK / 2;
        g_string_append_printf(text, "  n%02u: {type: kernel, function: mix_%si, args: [", i,
                               has_views ? "rrw" : "xxx");
        for (int k = 0; k < 3; k++)
            g_string_append_printf(text, "pool(%u..%u), ", blocks[k] * BLOCK,
                                   blocks[k] * BLOCK + (has_views ? BLOCK / 2 : 1));
        g_string_append_printf(text, "i32(%u)], after: [", i);
        g_string_append_printf(text, i ? "n%02u]}\n" : "]}\n", i - 1);
        live = free_blocks(random, sizes, live, blocks[g_rand_boolean(random)]);
    }
    return text;
}

static ByteRange range_of(const Node *node, uint32_t argument) {
    const View view = node->kernel->arguments.items[argument].view;
    return (ByteRange){view.buffer, (int64_t)view.first, (int64_t)view.first + BLOCK / 2};
}

static uint32_t number_of(const Node *node) {
    return (uint32_t)node->kernel->arguments.items[3].number.large;
}

// Runs the nodes in the plan's order, and returns the pool.
static GBytes *run_model(const Plan *plan, uint32_t routing) {
    g_autoptr(GPtrArray) memory = g_ptr_array_new_with_free_func(g_free);
    for (uint32_t i = 0; i < plan->buffers->len; i++)
        g_ptr_array_add(memory, g_malloc0(buffer_bytes(plan_buffer(plan, i))));
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        const Node *node = plan_node(plan, i);
        uint8_t *at[3];
        for (uint32_t k = 0; k < 3; k++) {
            const ByteRange range = range_of(node, k);
            g_assert_cmpint(range.end, <=, (int64_t)buffer_bytes(plan_buffer(plan, (uint32_t)range.buffer)));
            g_assert_cmpint(range.first % BLOCK, ==, 0);
            at[k] = (uint8_t *)memory->pdata[range.buffer] + range.first;
        }
        for (uint32_t k = 0; k < BLOCK / 2; k++)
            at[2][k] = (uint8_t)(at[0][k] * 3 + (routing >> number_of(node) & 1 ? at[1][k] * 5 : 0) +
                                 (number_of(node) + 1) * k);
    }
    return g_bytes_new(memory->pdata[plan_find_buffer(plan, "pool")], POOL_BYTES);
}

static Observation *observe_model(const Plan *plan, uint32_t routing) {
    Observation *observation = observation_new();
    g_array_append_val(observation->buffers, (BufferId){0});
    g_array_append_val(observation->turns, (uint32_t){NONE});
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        const Node *node = plan_node(plan, i);
        const ByteRange ranges[] = {range_of(node, 0), range_of(node, 1), range_of(node, 2)};
        g_autoptr(ByteSet) reads = byte_set_tidy(g_array_append_vals(byte_set_new(), ranges, 1 + (routing >> i & 1)));
        const Execution execution = {{0, i}, 0, {[SEEN_READ] = reads->len, [SEEN_WRITE] = 1}, observation->ranges->len};
        g_array_append_val(observation->executions, execution);
        g_array_append_vals(observation->ranges, reads->data, reads->len);
        g_array_append_val(observation->ranges, ranges[2]);
    }
    return observation;
}

typedef struct {
    uint32_t uses[REWRITE_COUNT];
    uint32_t reordered;
} Coverage;

static void check_recipe(const Plan *original, Recipe recipe, const RewriteBasis *basis, GRand *random,
                         Coverage *coverage) {
    RewriteCounts counts;
    g_autoptr(Plan) relaxed = rewrite_plan(original, recipe, basis, &counts);
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < relaxed->buffers->len; i++)
        bytes += buffer_bytes(plan_buffer(relaxed, i));
    g_assert_cmpuint(bytes, ==, POOL_BYTES + counts.added_bytes);
    g_assert_cmpuint(counts.added_bytes, <=, basis->most_added_bytes);
    rewrite_into_random_order(relaxed, g_rand_int(random));
    g_assert_true(plan_is_chain(relaxed));
    g_autoptr(GString) text = plan_to_yaml(relaxed, &(YamlOptions){0}, NULL);
    g_auto(Planned) read_back = plan_text(text->str);
    const uint32_t routing = g_rand_int(random);
    g_autoptr(GBytes) wanted = run_model(original, routing);
    g_autoptr(GBytes) found = run_model(read_back.plan, routing);
    g_assert_true(g_bytes_equal(wanted, found));
    for (Rewrite rewrite = 0; rewrite < REWRITE_COUNT; rewrite++)
        coverage->uses[rewrite] += counts.count[rewrite] > 0;
    bool is_reordered = false;
    for (uint32_t i = 0; i < NODE_COUNT; i++)
        is_reordered |= number_of(plan_node(read_back.plan, i)) != i;
    coverage->reordered += is_reordered;
}

static void test_random_programs(void) {
    Coverage coverage = {0};
    for (uint32_t seed = 0; seed < PROGRAM_COUNT; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(GString) text = write_program(random, seed % 2);
        g_auto(Planned) file = plan_text(text->str);
        bind_by_names(file.plan, file.parsed.diags);
        g_assert_cmpuint(diag_error_count(file.parsed.diags), ==, 0);
        g_autoptr(Observation) observation = observe_model(file.plan, g_rand_int(random));
        g_autoptr(ObservedRun) run = observed_run_new(observation, (const Plan *const *)&file.plan, 1);
        const RewriteBasis basis = {NULL, values_new(run, file.plan->races), seed % 3 ? UINT64_MAX : 4ULL * BLOCK};
        for (ScratchChoice scratch = SCRATCH_NONE; scratch <= SCRATCH_SMALL; scratch++) {
            const Recipe recipe = {{[REWRITE_SCRATCH] = scratch,
                                    [REWRITE_RELAX] = 1,
                                    [REWRITE_CHAINS] = seed % 5,
                                    [REWRITE_JOINS] = seed % 4,
                                    [REWRITE_ORDER] = seed / 2 % 2,
                                    [REWRITE_PRIORITIES] = 1}};
            check_recipe(file.plan, recipe, &basis, random, &coverage);
        }
        values_free(basis.values);
    }
    for (Rewrite rewrite = 0; rewrite < REWRITE_COUNT; rewrite++)
        if (rewrite_needs_values(rewrite))
            g_assert_cmpuint(coverage.uses[rewrite], >, PROGRAM_COUNT / 4);
    g_assert_cmpuint(coverage.reordered, >, PROGRAM_COUNT);
}

// How many values move in a program of copies and memsets, whose views say what each touches.
static uint32_t count_moved(const char *nodes) {
    g_autofree char *text = g_strconcat("buffers: {tmp: {shape: 8}, x: {shape: [3, 8]}}\nnodes:\n", nodes, NULL);
    g_auto(Planned) file = plan_text(text);
    g_autoptr(Observation) observation = observation_new();
    g_array_append_vals(observation->buffers, (BufferId[]){{0, 0}, {0, 1}}, 2);
    for (uint32_t i = 0; i < file.plan->nodes->len; i++) {
        const Node *node = plan_node(file.plan, i);
        const bool is_copy = node->type == NODE_MEMCPY;
        const Execution execution = {{0, i}, 0, {[SEEN_READ] = is_copy, [SEEN_WRITE] = 1}, observation->ranges->len};
        g_array_append_val(observation->executions, execution);
        const View views[] = {is_copy ? node->copy->from.view : (View){0},
                              is_copy ? node->copy->to.view : node->fill->to};
        for (int k = !is_copy; k < 2; k++)
            g_array_append_val(observation->ranges,
                               ((ByteRange){views[k].buffer, (int64_t)views[k].first, (int64_t)views[k].end}));
    }
    g_autoptr(ObservedRun) run = observed_run_new(observation, (const Plan *const *)&file.plan, 1);
    const RewriteBasis basis = {NULL, values_new(run, file.plan->races), UINT64_MAX};
    RewriteCounts counts;
    plan_free(
        rewrite_plan(file.plan, (Recipe){{[REWRITE_SCRATCH] = SCRATCH_ALL, [REWRITE_RELAX] = 1}}, &basis, &counts));
    values_free(basis.values);
    return counts.count[REWRITE_SCRATCH];
}

static void test_values_that_stay(void) {
    g_assert_cmpuint(count_moved("  a: {type: memset, to: tmp}\n"
                                 "  b: {type: memcpy, from: tmp, to: x(0), after: a}\n"
                                 "  c: {type: memcpy, from: x(1), to: tmp, after: b}\n"),
                     ==, 1);
    // It starts from the initial data.
    g_assert_cmpuint(count_moved("  a: {type: memset, to: tmp(0..4)}\n"
                                 "  b: {type: memcpy, from: tmp, to: x(0), after: a}\n"
                                 "  c: {type: memcpy, from: x(1), to: tmp, after: b}\n"),
                     ==, 0);
    // It leaves bytes in the final memory.
    g_assert_cmpuint(count_moved("  a: {type: memset, to: tmp}\n"
                                 "  b: {type: memcpy, from: tmp, to: x(0), after: a}\n"
                                 "  c: {type: memset, to: tmp(0..7), after: b}\n"),
                     ==, 0);
    // It is a default.
    g_assert_cmpuint(count_moved("  a: {type: memset, to: tmp}\n"
                                 "  c: {type: memcpy, from: x(1), to: tmp, after: a}\n"),
                     ==, 0);
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/tune/relax/random-programs", test_random_programs);
    g_test_add_func("/tune/relax/values-that-stay", test_values_that_stay);
    return g_test_run();
}
