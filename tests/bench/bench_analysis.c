// Usage: bench_analysis SHAPE
// CPU seconds and added peak memory for the analysis of a graph of a million nodes that has no race.
#include "analysis/analyse.h"
#include "plan/resolve.h"

#include <string.h>
#include <sys/resource.h>
#include <time.h>

static const char PRELUDE[] = "params: {n: 1000000, w: 1000}\n"
                              "modules: {k: '__global__ void f(const float *from, float *to) {}'}\n"
                              "x-kernel: &f {type: kernel, function: f}\n";

static const struct {
    const char *name;
    const char *text;
} SHAPES[] = {
    {"chain", "buffers: {x: {dtype: f32, shape: 1}, y: {dtype: f32, shape: 1}}\n"
              "nodes: {a: {<<: *f, for: {i: n}, args: [x, y], after: a(i - 1) if i > 0}}\n"},
    {"independent", "buffers: {x: {dtype: f32, shape: n}, y: {dtype: f32, shape: n}}\n"
                    "nodes: {a: {<<: *f, for: {i: n}, args: [x(i), y(i)]}}\n"},
    {"fan", "buffers: {x: {dtype: f32, shape: n}, y: {dtype: f32, shape: n}}\n"
            "nodes:\n"
            "  out: {<<: *f, args: [y, x]}\n"
            "  a: {<<: *f, for: {i: n}, args: [x(i), y(i)], after: out}\n"
            "  back: {<<: *f, args: [y, x], after: a}\n"},
    {"all-to-all", "buffers: {x: {dtype: f32, shape: n}, y: {dtype: f32, shape: n}}\n"
                   "nodes:\n"
                   "  a: {<<: *f, for: {i: n / 2}, args: [x, y(i)]}\n"
                   "  meet: {type: empty, after: a}\n"
                   "  b: {<<: *f, for: {i: n / 2}, args: [y, x(i)], after: meet}\n"},
    {"prefixes", "buffers: {x: {dtype: f32, shape: n}}\n"
                 "nodes: {a: {<<: *f, for: {i: n}, args: [x(..i), x(i)], after: a(i - 1) if i > 0}}\n"},
    {"stencil", "buffers: {x: {dtype: f32, shape: [2, w]}}\n"
                "nodes:\n"
                "  even: {type: memset, to: x(0)}\n"
                "  odd: {type: memset, to: x(1)}\n"
                "  step:\n"
                "    <<: *f\n"
                "    for: [{t: w}, {i: w}]\n"
                "    let: {low: 'max(i - 1, 0)', high: 'min(i + 2, w)'}\n"
                "    args: [x(t % 2)(low..high), x(1 - t % 2)(i)]\n"
                "    after: [step(t - 1)(low..high) if t > 0, even if t == 0, odd if t == 0]\n"},
    {"wavefront", "buffers: {x: {dtype: f32, shape: [w + 1, w + 1]}}\n"
                  "nodes:\n"
                  "  a:\n"
                  "    <<: *f\n"
                  "    for: [{r: w}, {c: w}]\n"
                  "    args: [x(r..r + 2)(c..c + 2), x(r + 1)(c + 1)]\n"
                  "    after: [a(r - 1)(c) if r > 0, a(r)(c - 1) if c > 0]\n"},
    {"allocations", "buffers: {x: {dtype: f32, shape: 1}}\n"
                    "nodes:\n"
                    "  tmp: {type: alloc, for: {i: n / 4}, dtype: f32, shape: 1, after: drop(i - 1) if i > 0}\n"
                    "  put: {<<: *f, for: {i: n / 4}, args: [x, tmp(i)], after: tmp(i)}\n"
                    "  get: {<<: *f, for: {i: n / 4}, args: [tmp(i), x], after: put(i)}\n"
                    "  drop: {type: free, for: {i: n / 4}, buffer: tmp(i), after: get(i)}\n"},
    {"handshakes", "buffers: {x: {dtype: f32, shape: 1}, y: {dtype: f32, shape: 1}, turn: {dtype: u32, shape: 2}}\n"
                   "nodes:\n"
                   "  pass:\n"
                   "    type: batch_mem_op\n"
                   "    for: [{s: 2}, {i: n / 4 + 1}]\n"
                   "    ops: [{write: turn(s), value: i}, {wait: turn(1 - s), geq: i + s * (i < n / 4)}]\n"
                   "    after: work(s)(i - 1) if i > 0\n"
                   "  work: {<<: *f, for: [{s: 2}, {i: n / 4}], args: [x, y], after: pass(s)(i)}\n"},
};

static long peak_mib(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss / 1024;
}

static ExitStatus measure(const char *name, const char *shape) {
    g_autoptr(Diagnostics) diags = diagnostics_new(true);
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(Compiler) compiler = compiler_new(diags);
    g_autofree char *text = g_strconcat(PRELUDE, shape, NULL);
    g_autoptr(GBytes) bytes = g_bytes_new(text, strlen(text));
    g_autoptr(Plan) plan = plan_resolve(tree_parse(arena, name, bytes, diags), PURPOSE_FILE, NULL, diags);
    plan_request(plan, compiler);
    compiler_build(compiler, "sm_90");
    plan_bind(plan, diags);
    const long before = peak_mib();
    const clock_t start = clock();
    analyse(plan, NULL, diags);
    printf("{\"shape\": \"%s\", \"nodes\": %u, \"edges\": %u, \"analyse_s\": %.2f, \"added_mib\": %ld}\n", name,
           plan->nodes->len, plan->edges->len, (double)(clock() - start) / CLOCKS_PER_SEC, peak_mib() - before);
    diag_print(diags, stderr);
    return diag_status(diags);
}

int main(int argc, char **argv) {
    for (size_t i = 0; i < G_N_ELEMENTS(SHAPES); i++)
        if (argc == 2 && strcmp(argv[1], SHAPES[i].name) == 0)
            return measure(SHAPES[i].name, SHAPES[i].text);
    fputs("usage: bench_analysis SHAPE, one of:", stderr);
    for (size_t i = 0; i < G_N_ELEMENTS(SHAPES); i++)
        fprintf(stderr, " %s", SHAPES[i].name);
    fputs("\n", stderr);
    return STATUS_BAD_INPUT;
}
