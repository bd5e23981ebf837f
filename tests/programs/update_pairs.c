// The differential test of update prediction.
//
//     update_pairs record FIRST_SEED COUNT   asks the driver about random updates, and prints a line for each
//     update_pairs judge                     reads such lines and holds the prediction against them, with no GPU
//
// A seed gives a graph, which is instantiated and then updated a few times. Each line has the seed, the step, a
// checksum of the two files, and the answer: method, result, CUresult, errorNode and errorFromNode.
#include "analysis/analyse.h"
#include "gpu/exec.h"
#include "plan/resolve.h"
#include "sketch_text.h"

#include <stdlib.h>

enum { STEPS = 4, MOST_SHOWN = 10 };

typedef struct {
    Sketch sketch;
    char *text;
    Arena *arena;
    Plan *plan; // NULL if the file has an error
} Version;

// The versions of one seed's graph, which last as long as its executable.
typedef struct {
    bool is_recording; // then a file that `check` refuses is left out; once recorded, an answer stays valid
    Compiler *compiler;
    const char *arch;
    uint32_t seed;
    GPtrArray *versions;
    const Version *instantiated;
    const Version *live;
} History;

typedef struct {
    UpdateResult result;
    int error;
    char node[128]; // "-" for none
    char from_node[128];
} Answer;

static void version_free(Version *version) {
    plan_free(version->plan);
    arena_free(version->arena);
    g_free(version->text);
    g_free(version);
}

static const Version *add_version(History *history, const Sketch *sketch) {
    Version *version = g_new(Version, 1);
    *version = (Version){*sketch, sketch_text(sketch), arena_new()};
    g_ptr_array_add(history->versions, version);
    char *file = g_strconcat(SKETCH_HEAD, version->text, NULL);
    g_autoptr(GBytes) bytes = g_bytes_new_take(file, strlen(file));
    g_autoptr(Diagnostics) diags = diagnostics_new(false);
    const Value *root = tree_parse(version->arena, "sketch.yaml", bytes, diags);
    g_assert_nonnull(root);
    version->plan = plan_resolve(root, PURPOSE_UPDATE, NULL, diags);
    // The compiler has diagnostics of its own, which do not know this text.
    for (uint32_t i = 0; i < version->plan->modules->len; i++)
        plan_module(version->plan, i)->spec.place = NOWHERE;
    plan_request(version->plan, history->compiler);
    compiler_build(history->compiler, history->arch);
    plan_bind(version->plan, diags);
    if (history->is_recording)
        analyse(version->plan, NULL, diags);
    if (diag_error_count(diags))
        g_clear_pointer(&version->plan, plan_free);
    else
        plan_add_condition_kernels(version->plan);
    return version;
}

static GRand *random_for(uint32_t seed, uint32_t step) {
    return g_rand_new_with_seed_array((const uint32_t[]){seed, step}, 2);
}

static void history_start(History *history, uint32_t seed) {
    g_autoptr(GRand) random = random_for(seed, 0);
    const Sketch sketch = sketch_new(random);
    g_ptr_array_set_size(history->versions, 0);
    history->seed = seed;
    history->instantiated = history->live = add_version(history, &sketch);
}

static const Version *history_next(History *history, uint32_t step, UpdateMethod *method) {
    g_autoptr(GRand) random = random_for(history->seed, step);
    *method = one_in(random, 5) ? METHOD_NODES : METHOD_GRAPH;
    Sketch sketch = history->live->sketch;
    g_autofree char *text = g_strdup(history->live->text);
    for (uint32_t changes = one_in(random, 2) ? 1 : 2 + roll(random, 5); changes > 0;) {
        Sketch changed = sketch;
        sketch_change(random, &changed);
        g_autofree char *before = text;
        text = sketch_text(&changed);
        if (strcmp(before, text) != 0) {
            sketch = changed;
            changes--;
        }
    }
    return add_version(history, &sketch);
}

static uint32_t checksum(const History *history, const Version *next) {
    return (g_str_hash(history->live->text) * 31 + g_str_hash(next->text)) & 0xffff;
}

static void print_node(const Plan *plan, const Node *node) {
    g_autofree char *path = node ? node_path(plan, node) : NULL;
    printf(" %s", path ? path : "-");
}

// False if there is no answer: the graph cannot be built, or the tool refuses before any call.
static bool ask_driver(Exec *exec, const Buffers *buffers, const History *history, const Plan *plan,
                       UpdateMethod method, UpdateAnswer *answer) {
    g_autoptr(Prediction) prediction =
        predict_update(history->instantiated->plan, history->live->plan, plan, method, NULL);
    if (prediction->is_withheld)
        return false;
    if (method == METHOD_GRAPH)
        return exec_update_graphs(exec, buffers, plan, prediction, answer);
    g_autoptr(NodeChanges) changes = node_changes_new(exec, NULL, buffers, plan, prediction);
    return changes && exec_update_nodes(exec, changes, answer);
}

static void record_seed(History *history, const Buffers *buffers) {
    g_autoptr(Exec) exec = history->live->plan ? exec_new(buffers, history->live->plan, EXEC_TO_IDLE) : NULL;
    UpdateAnswer answer = {0};
    for (uint32_t step = 1; exec && step <= STEPS && !answer.is_partial; step++) {
        UpdateMethod method;
        const Version *next = history_next(history, step, &method);
        const uint64_t errors = diag_error_count(buffers->device->diags);
        if (!next->plan || !ask_driver(exec, buffers, history, next->plan, method, &answer)) {
            answer.is_partial = diag_error_count(buffers->device->diags) != errors;
            continue;
        }
        printf("%u %u %04x %s %s %d", history->seed, step, checksum(history, next), METHOD_WORDS[method].name,
               update_result_name(answer.result), answer.error);
        print_node(next->plan, answer.node);
        print_node(next->plan, answer.from_node);
        printf("\n");
        if (answer.result == UPDATE_SUCCESS)
            history->live = next;
    }
}

// What goes wrong on the way is told, and is no answer.
static int record(History *history, uint32_t first, uint32_t count) {
    g_autoptr(Diagnostics) diags = diagnostics_new(false);
    g_autoptr(GPtrArray) anchor = g_ptr_array_new_with_free_func((GDestroyNotify)version_free);
    g_autoptr(Device) device = device_find(0, diags);
    g_autoptr(Buffers) buffers = NULL;
    g_autofree char *arch = device ? g_strdup_printf("sm_%d%d", device->info.major, device->info.minor) : NULL;
    if (device && device_open(device)) {
        history->arch = arch;
        history->is_recording = true;
        buffers = buffers_new(device, add_version(history, &(Sketch){0})->plan, NULL);
        g_ptr_array_add(anchor, g_ptr_array_steal_index(history->versions, 0));
        printf("# %s, CUDA %s\n", device->info.name, format_cuda_version(device->info.driver_version).text);
    }
    for (uint32_t seed = first; buffers && seed - first < count; seed++) {
        history_start(history, seed);
        record_seed(history, buffers);
    }
    for (uint32_t i = 0; i < diag_count(diags); i++)
        fprintf(stderr, "%s\n", diag_at(diags, i)->message);
    return buffers ? 0 : STATUS_UNAVAILABLE;
}

typedef struct {
    uint32_t pairs;
    uint32_t wrong;
    uint32_t unknown;
    uint32_t results[UPDATE_UNKNOWN];
    uint32_t types; // a bit for each that was seen
} Score;

static bool agrees(const Prediction *prediction, const Answer *answer) {
    if (prediction->result != answer->result)
        return false;
    if (answer->result != UPDATE_SUCCESS && !(prediction->node && prediction->reason && prediction->help))
        return false;
    return (strcmp(answer->node, "-") == 0 || g_strcmp0(answer->node, prediction->node) == 0) &&
           (strcmp(answer->from_node, "-") == 0 || g_strcmp0(answer->from_node, prediction->from_node) == 0);
}

static void score_pair(Score *score, const History *history, const Version *next, UpdateMethod method,
                       const Answer *answer, const char *line) {
    g_autoptr(Prediction) prediction =
        predict_update(history->instantiated->plan, history->live->plan, next->plan, method, NULL);
    score->pairs++;
    score->results[answer->result]++;
    const Graph *main = plan_graph(next->plan, MAIN_GRAPH);
    for (uint32_t i = 0; i < main->node_count; i++)
        score->types |= 1U << plan_node(next->plan, main->first_node + i)->type;
    if (prediction->result == UPDATE_UNKNOWN)
        score->unknown++;
    else if (!agrees(prediction, answer) && score->wrong++ < MOST_SHOWN)
        printf("wrong: %spredicted %s at %s: %s\n--- old\n%s--- new\n%s\n", line,
               update_result_name(prediction->result), prediction->node ? prediction->node : "-",
               prediction->reason ? prediction->reason : "", history->live->text, next->text);
}

static bool judge_line(Score *score, History *history, const char *line) {
    g_auto(GStrv) words = g_strsplit_set(line, " \n", -1);
    const int result = g_strv_length(words) < 8 ? -1 : word_find(UPDATE_RESULT_WORDS, words[4]);
    if (result < 0)
        return false;
    const uint32_t seed = (uint32_t)strtoul(words[0], NULL, 10);
    if (!history->live || history->seed != seed)
        history_start(history, seed);
    UpdateMethod method;
    const Version *next = history_next(history, (uint32_t)strtoul(words[1], NULL, 10), &method);
    if (!history->live->plan || !next->plan || checksum(history, next) != strtoul(words[2], NULL, 16))
        return false;
    Answer answer = {(UpdateResult)result};
    g_strlcpy(answer.node, words[6], sizeof answer.node);
    g_strlcpy(answer.from_node, words[7], sizeof answer.from_node);
    score_pair(score, history, next, method, &answer, line);
    if (answer.result == UPDATE_SUCCESS)
        history->live = next;
    return true;
}

static int judge(History *history) {
    Score score = {0};
    char line[512];
    while (fgets(line, sizeof line, stdin)) {
        if (line[0] != '#' && !judge_line(&score, history, line)) {
            fprintf(stderr, "This is no answer for the graphs that its seed gives: %s", line);
            return 2;
        }
    }
    printf("{\"pairs\": %u, \"wrong\": %u, \"unknown\": %u, \"node_types\": %d", score.pairs, score.wrong,
           score.unknown, __builtin_popcount(score.types));
    for (UpdateResult result = 0; result < UPDATE_UNKNOWN; result++)
        printf(", \"%s\": %u", update_result_name(result), score.results[result]);
    printf("}\n");
    return score.wrong > 0 || !score.pairs;
}

int main(int argc, char **argv) {
    g_autoptr(Diagnostics) diags = diagnostics_new(false);
    g_autoptr(Compiler) compiler = compiler_new(diags);
    g_autoptr(GPtrArray) versions = g_ptr_array_new_with_free_func((GDestroyNotify)version_free);
    History history = {.compiler = compiler, .arch = "sm_90", .versions = versions};
    int status = 2;
    if (argc == 2 && strcmp(argv[1], "judge") == 0)
        status = judge(&history);
    else if (argc == 4 && strcmp(argv[1], "record") == 0)
        status = record(&history, (uint32_t)strtoul(argv[2], NULL, 10), (uint32_t)strtoul(argv[3], NULL, 10));
    else
        fprintf(stderr, "usage: update_pairs record FIRST_SEED COUNT | update_pairs judge\n");
    diag_print(diags, stderr);
    return status;
}
