// The plan builder: each edit is compared with the file that has it written in.
#include "compile_fixture.h"

#include "analysis/analyse.h"
#include "emit/emit.h"
#include "nodes/nodes.h"
#include "pipeline/pipeline.h"
#include "plan/builder.h"
#include "plan/resolve.h"

#include <dlfcn.h>

static const LoadOptions OPTIONS = {"graph.yaml"};

static Workload *load(const char *yaml) {
    g_autofree char *whole =
        g_strconcat("x-buffer: &buffer {dtype: i32, shape: 2, memory: pinned}\n"
                    "modules: {m: '__device__ int v; __global__ void put(int *x) { *x = v++; }'}\n",
                    yaml, NULL);
    g_autoptr(GBytes) text = g_bytes_new(whole, strlen(whole));
    Workload *workload = workload_new(&OPTIONS);
    if (!workload_resolve(workload, text) || !workload_bind(workload, NULL) || !workload_prepare(workload))
        g_error("%s", diag_first_error(workload->diags)->message);
    return workload;
}

static void assert_plan(const Plan *plan, const char *yaml) {
    g_autoptr(Workload) expected = load(yaml);
    g_autoptr(GBytes) wanted = workload_to_yaml(expected, NULL, NULL, NULL, NULL);
    g_autofree char *wanted_text = g_strndup(g_bytes_get_data(wanted, NULL), g_bytes_get_size(wanted));
    g_autoptr(GString) text = plan_to_yaml(plan, &(YamlOptions){0}, NULL);
    g_assert_cmpstr(text->str, ==, wanted_text);
}

static uint32_t find_node(const Plan *plan, const char *name) {
    for (uint32_t i = 0; i < plan->nodes->len; i++)
        if (strcmp(plan_node(plan, i)->name, name) == 0)
            return i;
    g_error("there is no node '%s'", name);
}

static void test_nodes_and_edges(void) {
    static const char YAML[] =
        "nodes: {a: {type: empty}, b: {type: empty}, c: {type: empty, after: [a, b]},\n"
        "  d: {type: graph, after: c, nodes: {x: {type: empty}}}, e: {type: empty, after: [d, b]}}";
    g_autoptr(Workload) workload = load(YAML);
    g_auto(PlanBuilder) builder = builder_copy(workload->first->plan);
    g_autoptr(Plan) plan = builder.plan;
    builder_remove_node(&builder, find_node(plan, "c"));
    builder_remove_node(&builder, find_node(plan, "d"));
    const uint32_t first = builder_add_node(&builder, (Node){"_first", .type = NODE_EMPTY});
    g_assert_true(builder_add_edge(&builder, first, find_node(plan, "a"), EDGE_FULL));
    g_assert_false(builder_add_edge(&builder, first, find_node(plan, "a"), EDGE_FULL));
    assert_plan(builder_finish(&builder), "nodes: {_first: {type: empty}, a: {type: empty, after: _first}, b: {type: "
                                          "empty}, e: {type: empty, after: [a, b]}}");
    builder_remove_edge(&builder, plan_node(plan, find_node(plan, "e"))->first_edge);
    assert_plan(builder_finish(&builder), "nodes: {_first: {type: empty}, a: {type: empty, after: _first}, b: {type: "
                                          "empty}, e: {type: empty, after: b}}");
    assert_plan(workload->first->plan, YAML);
}

#define EVERY_USE                                                                                                      \
    "  b: {type: kernel, function: put, args: y, reads: y(1)}, c: {type: memcpy, from: y, to: z, after: b},\n"         \
    "  d: {type: memset, to: z, after: c}, e: {type: host, print: '{z(y(0))}', after: d},\n"                           \
    "  f: {type: batch_mem_op, ops: {write: y(0), value: 1}, after: e}, g: {type: alloc, shape: 4, after: f},\n"       \
    "  h: {type: conditional, while: z(0) > 1, body: {k: {type: memset, to: g}}, after: g},\n"                         \
    "  i: {type: free, buffer: g, after: h}}\n"

static void test_buffers(void) {
    g_autoptr(Workload) workload =
        load("nodes: {_t: {type: alloc, shape: 1}, _u: {type: conditional, if: 1, then: {}},\n" EVERY_USE
             "buffers: {a: *buffer, x: *buffer, y: *buffer, z: *buffer}\n"
             "expect: {a: 0, y: x(i), z: [y(0), 2]}\nsave: {x: x.npy, z: z.npy}");
    g_auto(PlanBuilder) builder = builder_copy(workload->first->plan);
    g_autoptr(Plan) plan = builder.plan;
    builder_remove_buffer(&builder, 0);
    builder_remove_buffer(&builder, 1);
    builder_remove_node(&builder, find_node(plan, "_t"));
    builder_remove_node(&builder, find_node(plan, "_u"));
    Buffer added = *plan_buffer(plan, 0);
    added.name = "w";
    builder_add_buffer(&builder, added);
    assert_plan(builder_finish(&builder), "nodes: {\n" EVERY_USE "buffers: {w: *buffer, y: *buffer, z: *buffer}\n"
                                          "expect: {z: [y(0), 2]}\nsave: {z: z.npy}");
}

static void test_races(void) {
    g_autoptr(Workload) workload =
        load("buffers: {a: {shape: 1}, x: {dtype: i32, shape: 1}}\n"
             "nodes: {c: {type: conditional, if: a(0), then: {}}, p: {type: memset, to: x}, q: {type: memset, to: x}}");
    g_auto(PlanBuilder) builder = builder_copy(workload->first->plan);
    g_autoptr(Plan) plan = builder.plan;
    builder_remove_node(&builder, find_node(plan, "c"));
    builder_remove_buffer(&builder, 0);
    builder_finish(&builder);
    g_assert_cmpmem(plan->races->data, plan->races->len * sizeof(Race), (&(Race){0, 1, 0}), sizeof(Race));
    builder_add_edge(&builder, 0, 1, EDGE_FULL);
    analyse(builder_finish(&builder), NULL, NULL);
    g_assert_cmpuint(plan->races->len, ==, 0);
    g_assert_cmpuint(workload->first->plan->races->len, ==, 1);
}

// On the stub driver, which is beside this program.
static void test_new_plan_runs(void) {
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *stub = g_canonicalize_filename("../stub/libcuda.so.1", program);
    g_assert_nonnull(dlopen(stub, RTLD_NOW));
    g_autoptr(Diagnostics) diags = diagnostics_new(true);
    g_autoptr(Compiler) compiler = compiler_new(diags);
    g_auto(PlanBuilder) builder = builder_new();
    g_autoptr(Plan) plan = builder.plan;
    KernelNode kernel = {builder_add_symbol(&builder, SYMBOL_KERNEL, "nop", NONE), {1, 1, 1}, {1, 1, 1}};
    const uint32_t loop = builder_add_node(&builder, (Node){"loop", .type = NODE_CONDITIONAL});
    conditional_declare(plan, loop);
    plan_node(plan, loop)->conditional->form = CONDITIONAL_DO_WHILE;
    conditional_plan_kernels(plan, plan_node(plan, loop));
    builder_add_node(&builder, (Node){"work", .kernel = &kernel,
                                      .graph = plan_nest_graph(plan, plan_node(plan, loop), "body", NOWHERE)});
    plan_request(builder_finish(&builder), compiler);
    compiler_build(compiler, DEFAULT_ARCH);
    plan_bind(plan, diags);
    analyse(plan, NULL, diags);
    plan_add_condition_kernels(plan);
    g_assert_cmpstr(plan_node(plan, 1)->name, ==, "loop.clear");
    g_autoptr(GPtrArray) none = g_ptr_array_new();
    g_autoptr(Device) device = device_find(0, diags);
    g_assert_true(device && device_open(device));
    const Stage stage = {NULL, plan, none, none};
    g_autoptr(Runner) runner = runner_start(device, &stage, NULL);
    assert_diagnostics(diags, "");
    g_assert_nonnull(runner);
}

static void test_raw_memset_values(void) {
    static const char YAML[] = "buffers: {f: {dtype: f32, shape: 1}, n: *buffer, raw: {shape: 8}}\n"
                               "nodes: {a: {type: memset, to: f, value: 1.5}, b: {type: memset, to: n, value: -1},\n"
                               "  c: {type: memset, to: raw, dtype: u64, value: 0x100000001},\n"
                               "  d: {type: memset, to: raw, value: 255, after: c}}";
    g_autoptr(Workload) workload = load(YAML);
    g_autoptr(GString) text = plan_to_yaml(workload->first->plan, &(YamlOptions){.is_raw = true}, NULL);
    g_assert_nonnull(strstr(text->str, "value: 1.5"));
    g_assert_nonnull(strstr(text->str, "value: -1"));
    g_assert_nonnull(strstr(text->str, "value: 4294967297"));
    g_assert_nonnull(strstr(text->str, "value: 0xff"));
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    add_test("/builder/nodes and edges come and go, and the original stays", test_nodes_and_edges);
    add_test("/builder/every use follows its buffer", test_buffers);
    add_test("/builder/a plan carries its races", test_races);
    add_test("/builder/a plan made from nothing runs", test_new_plan_runs);
    add_test("/builder/a memset keeps its value among untyped memory", test_raw_memset_values);
    return g_test_run();
}
