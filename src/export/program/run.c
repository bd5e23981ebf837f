// Takes each stage through one checked run and its timing, and applies the updates between the stages.
#include "harness.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdarg.h>
#include <time.h>
#include <unistd.h>

enum { WARM_UP_RUNS = 3, LEAST_SAMPLES = 5, MOST_SAMPLES = 1000000, UNTIL_A_SECOND = -1 };

static const Program *program;
static Graph graph;
static const Version *live;     // what `graph` is now
static const NodeId *leftovers; // the graph memory that the last launch has left
static CUstream *streams;       // the first is that of the inputs
static CUevent meeting;         // orders one stream after another
static volatile bool is_quiet;
static int status;

void fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fflush(stdout);
    fputs("error: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    // Exit handlers could wait for the GPU.
    _exit(STATUS_FAILED);
}

static const char *error_name(CUresult result) {
    const char *name = NULL;
    return cuGetErrorName(result, &name) == CUDA_SUCCESS ? name : "an unknown error";
}

void require_success(CUresult result, const char *call) {
    if (result != CUDA_SUCCESS)
        fail("%.*s failed with %s", (int)strcspn(call, "("), call, error_name(result));
}

void *allocate(size_t bytes) {
    void *memory = calloc(bytes + 1, 1);
    if (!memory)
        fail("there is no room for %zu bytes", bytes);
    return memory;
}

char *read_file(const char *path, size_t *size) {
    FILE *file = fopen(path, "rb");
    if (!file || fseek(file, 0, SEEK_END) != 0)
        fail("cannot read %s: %s", path, strerror(errno));
    *size = (size_t)ftell(file);
    char *bytes = allocate(*size);
    if (fseek(file, 0, SEEK_SET) != 0 || fread(bytes, 1, *size, file) != *size)
        fail("cannot read %s", path);
    fclose(file);
    return bytes;
}

static double now_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

// What kernels and host nodes print is shown for the checked run alone.
static void set_quiet(bool wanted) {
    static int kept = -1;
    if (wanted == is_quiet)
        return;
    fflush(stdout);
    kept = kept < 0 ? dup(STDOUT_FILENO) : kept;
    const int output = wanted ? open("/dev/null", O_WRONLY) : dup(kept);
    dup2(output, STDOUT_FILENO);
    close(output);
    is_quiet = wanted;
}

static void require_built(const Graph *built, CUresult result) {
    if (result != CUDA_SUCCESS)
        fail("%s%s%s: %s", built->failed_node ? program->node_names[built->failed_node] : "",
             built->failed_node ? ": " : "", built->problem, error_name(result));
}

static void call(GraphFunction *function, Graph *target) {
    if (function)
        require_built(target, function(target, program->inputs));
}

static void free_leftovers(const Graph *owner) {
    for (; leftovers && *leftovers; leftovers++)
        CUDA(cuMemFreeAsync(allocated_address(owner, *leftovers), streams[0]));
}

static void instantiate(const Version *version) {
    free_leftovers(&graph);
    CUDA(cuStreamSynchronize(streams[0]));
    graph_destroy(&graph);
    call(version->build, &graph);
    live = version;
}

static void order_streams(unsigned first, unsigned second) {
    CUDA(cuEventRecord(meeting, streams[first]));
    CUDA(cuStreamWaitEvent(streams[second], meeting, 0));
}

static void wait_for_streams(const Stage *stage) {
    for (unsigned i = 0; i < stage->streams; i++)
        CUDA(cuStreamSynchronize(streams[i]));
}

static void change_graph(const Stage *stage, const Version *version) {
    if (stage->each_launch == BY_INSTANTIATING) {
        instantiate(version);
        return;
    }
    if (stage->each_launch == BY_GRAPH && graph.allocates)
        wait_for_streams(stage);
    if (stage->each_launch == BY_GRAPH)
        free_leftovers(&graph);
    call(stage->each_launch == BY_GRAPH ? version->build : version->set, &graph);
    live = version;
}

// Launches on one stream follow each other. All streams join before the list is launched again.
static void launch_once(const Stage *stage, uint64_t number) {
    for (unsigned i = 1; number && i < stage->streams; i++)
        order_streams(i, 0);
    if (stage->changes_each_launch)
        change_graph(stage, stage->versions[number]);
    for (unsigned i = 1; (number || stage->changes_each_launch) && i < stage->streams; i++)
        order_streams(0, i);
    call(live->raise, &graph);
    begin_semaphore_launch(live);
    EACH(const Launch, launch, live->launches) {
        CUDA(cuGraphLaunch(graph.execs[launch->graph], streams[launch->stream]));
    }
    leftovers = live->unfreed;
    end_semaphore_launch(live, streams[0]);
    if (live->semaphores)
        wait_for_streams(stage);
}

static void check_conditions(void) {
    const uint64_t word = program->condition_fault ? *(const volatile uint64_t *)*program->condition_fault : 0;
    if (word)
        fail("a condition could not be evaluated on the GPU: %s", fault_text((Outcome)(uint32_t)word));
}

// One run from the initial data. Returns the time from its first launch until the GPU has finished.
static double run(const Stage *stage) {
    free_leftovers(&graph);
    call(live->restore, &graph);
    reset_buffers(stage);
    const double start = now_us();
    for (uint64_t number = 0; number < stage->launches; number++)
        launch_once(stage, number);
    wait_for_streams(stage);
    const double time = now_us() - start;
    check_conditions();
    return time;
}

static bool check_all(const Stage *stage, const char *when) {
    bool ok = fetch_buffers(stage, &graph, leftovers);
    EACH(const Check, check, stage->checks) {
        ok &= run_check(check, when);
    }
    status = ok ? status : STATUS_WRONG;
    return ok;
}

static int compare_times(const void *left, const void *right) {
    return (*(const double *)left > *(const double *)right) - (*(const double *)left < *(const double *)right);
}

static void measure(const Stage *stage, long samples) {
    set_quiet(false);
    run(stage);
    bool ok = check_all(stage, "");
    set_quiet(true);
    static double times[MOST_SAMPLES];
    long count = 0;
    for (int i = 0; samples && i < WARM_UP_RUNS; i++)
        run(stage);
    for (const double start = now_us();
         samples >= 0 ? count < samples : count < LEAST_SAMPLES || (count < MOST_SAMPLES && now_us() - start < 1e6);)
        times[count++] = run(stage);
    set_quiet(false);
    ok = ok && (!count || check_all(stage, " after the last sample"));
    unsigned checks = 0;
    while (stage->checks && stage->checks[checks])
        checks++;
    if (!ok || !checks)
        printf("%s: %s\n", stage->name, ok ? "ran, and has nothing to check" : "FAILED");
    else
        printf("%s: %u of %u checks passed\n", stage->name, checks, checks);
    qsort(times, (size_t)count, sizeof *times, compare_times);
    if (count)
        printf("  wall_us %.3f (median of %ld runs, from %.3f to %.3f)\n",
               (times[(count - 1) / 2] + times[count / 2]) / 2, count, times[0], times[count - 1]);
}

// The version that the executable graph has between runs.
static const Version *last_version(const Stage *stage) {
    return stage->versions[stage->changes_each_launch ? stage->launches - 1 : 0];
}

// Gives the stage its memory, and lets its library calls make their handles and plans outside any capture.
static void prepare(const Stage *stage) {
    static Graph scratch;
    for (unsigned i = 0; i < stage->streams; i++)
        if (!streams[i])
            CUDA(cuStreamCreate(&streams[i], CU_STREAM_NON_BLOCKING));
    bind_buffers(stage, streams[0]);
    bool is_filled = false;
    set_quiet(true);
    EACH(const Version, version, stage->versions) {
        import_semaphores(version);
        if (version->warm_up && !is_filled)
            fill_buffers(stage);
        is_filled |= version->warm_up != NULL;
        call(version->warm_up, &scratch);
        graph_destroy(&scratch);
    }
    set_quiet(false);
}

static void load_data(const Stage *stage) {
    static Graph setup;
    fill_buffers(stage);
    if (stage->setup) {
        call(stage->setup->build, &setup);
        CUDA(cuGraphLaunch(setup.execs[stage->setup->launches[0]->graph], streams[0]));
        leftovers = stage->setup->unfreed;
        free_leftovers(&setup);
        CUDA(cuStreamSynchronize(streams[0]));
        check_conditions();
        graph_destroy(&setup);
    }
    keep_initial_data(stage);
}

static const char *update_result_name(CUgraphExecUpdateResult result) {
    static const char *const NAMES[] = {"success",           "error",
                                        "topology_changed",  "node_type_changed",
                                        "function_changed",  "parameters_changed",
                                        "not_supported",     "unsupported_function_change",
                                        "attributes_changed"};
    return NAMES[result < sizeof NAMES / sizeof *NAMES ? result : CU_GRAPH_EXEC_UPDATE_ERROR];
}

// Returns the stage that the graph is at afterwards, which is `from` if the update is refused and the old graph kept.
static const Stage *update(const Stage *from, const Stage *to) {
    if (to->from != from)
        fail("'%s' cannot be applied, since an update before it did not end as it was predicted to", to->name);
    free_leftovers(&graph);
    prepare(to);
    const CUresult result = to->update ? to->update(&graph, program->inputs) : CUDA_ERROR_NOT_SUPPORTED;
    const CUgraphExecUpdateResult answer = to->update ? graph.refusal : CU_GRAPH_EXEC_UPDATE_ERROR_NOT_SUPPORTED;
    if (!answer)
        require_built(&graph, result);
    const Stage *next = answer && to->keeps_on_failure ? from : to;
    printf("%s: the update gave %s%s\n", to->name, update_result_name(answer),
           !answer      ? ""
           : next == to ? ", so the graph is instantiated afresh"
                        : ", so the graph stays as it was");
    if (to->has_declared_result && answer != to->declared_result) {
        fprintf(stderr, "error: '%s' was to give %s\n", to->name, update_result_name(to->declared_result));
        status = STATUS_WRONG;
    }
    bind_buffers(next, streams[0]);
    live = last_version(next);
    if (answer)
        instantiate(live);
    release_buffers(next == to ? from : to, next);
    return next;
}

static bool read_count(const char *text, long *count) {
    char *end = NULL;
    *count = strtol(text, &end, 10);
    return end != text && !*end && *count >= 0 && *count <= MOST_SAMPLES;
}

static bool read_options(int argc, char **argv, long *samples, long *device) {
    for (int option; (option = getopt(argc, argv, "n:d:")) != -1;)
        if (option == '?' || !read_count(optarg, option == 'd' ? device : samples))
            return false;
    return optind == argc;
}

static unsigned most_streams(void) {
    unsigned most = 1;
    EACH(const Stage, stage, program->stages) {
        most = stage->streams > most ? stage->streams : most;
    }
    return most;
}

int run_program(const Program *described, int argc, char **argv) {
    long samples = UNTIL_A_SECOND;
    long device = 0;
    if (!read_options(argc, argv, &samples, &device)) {
        fprintf(stderr, "usage: %s [-n SAMPLES] [-d DEVICE]\n", argv[0]);
        return STATUS_USAGE;
    }
    static char own_path[PATH_MAX];
    if (!realpath("/proc/self/exe", own_path) || chdir(dirname(own_path)) != 0)
        fail("cannot find the program's folder: %s", strerror(errno));
    setvbuf(stdout, NULL, _IOLBF, BUFSIZ);
    program = described;
    open_device(program, (int)device);
    load_functions(program);
    streams = allocate(most_streams() * sizeof(CUstream));
    streams[0] = program->inputs->stream;
    CUDA(cuEventCreate(&meeting, CU_EVENT_DISABLE_TIMING));
    if (program->is_quiet)
        *program->is_quiet = &is_quiet;
    if (program->condition_fault) {
        void *word = NULL;
        CUDA(cuMemHostAlloc(&word, sizeof(uint64_t), CU_MEMHOSTALLOC_DEVICEMAP));
        *program->condition_fault = (uintptr_t)memset(word, 0, sizeof(uint64_t));
    }
    const Stage *current = program->stages[0];
    prepare(current);
    EACH(const Stage, stage, program->stages) {
        if (stage->from)
            current = update(current, stage);
        load_data(current);
        if (!stage->from)
            instantiate(last_version(stage));
        measure(current, samples);
    }
    return status;
}
