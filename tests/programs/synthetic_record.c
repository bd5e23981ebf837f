// Usage: synthetic_record CUBIN SCENE...
// Stands in for a program and the capture library in it: writes one record for each scene, so that `capture` can be
// tested without a GPU. CUBIN is built from tests/capture/signatures.cu.
#include "capture/record.h"

#include <fcntl.h>
#include <glib.h>
#include <glib/gstdio.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#define SCALE "_ZN3ops5scaleIfEEvPT_PKS1_S1_ib6Inputs"
#define VALUE(type, ...) add(&(type){__VA_ARGS__}, sizeof(type))
#define LIST(type, ...) add((type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}))
#define AFTER(...) LIST(RecordEdge, __VA_ARGS__)
#define TYPE(name) .type = CU_GRAPH_NODE_TYPE_##name

static const uint64_t DEVICE = 0x6a0000000000;
static const uint64_t OTHER = 0x6a0000200000;
static const uint64_t PINNED = 0x6b0000000000;
static const uint64_t VARIABLES = 0x6c0000000000;
static const uint64_t GRAPH_MEMORY = 0xa00000000;

typedef struct {
    int count;
    uint64_t data;
    double rest[2];
} Inputs;

static GByteArray *blob;
static GArray *regions;
static Record record;
static char *folder;

static Slice add(const void *bytes, size_t size) {
    static const uint8_t PADDING[8];
    const Slice slice = {blob->len, size};
    g_byte_array_append(blob, bytes, (guint)size);
    g_byte_array_append(blob, PADDING, (guint)(-size % 8));
    return slice;
}

static Slice add_text(const char *text) {
    return add(text, strlen(text) + 1);
}

static void write_file(const char *name, const void *bytes, size_t size) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_assert_true(g_file_set_contents(path, bytes, (gssize)size, NULL));
}

static RecordRegion *last_region(void) {
    return &g_array_index(regions, RecordRegion, regions->len - 1);
}

// Stores a word in the last region, as it is after the launch or, with `is_before`, all along.
static void store(bool is_before, uint64_t offset, uint64_t word) {
    const uint32_t index = regions->len - 1;
    for (int is_after = !is_before; is_after < 2; is_after++) {
        g_autofree char *path = is_after ? g_strdup_printf("%s/" RECORD_AFTER, folder, index)
                                         : g_strdup_printf("%s/" RECORD_BEFORE, folder, index);
        const int file = g_open(path, O_WRONLY | O_CREAT, 0666);
        g_assert_cmpint(pwrite(file, &word, sizeof word, (off_t)offset), ==, sizeof word);
        g_assert_cmpint(ftruncate(file, (off_t)last_region()->size), ==, 0);
        close(file);
    }
    if (word || !is_before)
        blob->data[last_region()->chunks.offset + offset / CHUNK_BYTES] |= is_before ? CHUNK_NONZERO : CHUNK_CHANGED;
}

static void add_region(RegionKind kind, uint64_t address, uint64_t size) {
    g_autofree uint8_t *chunks = g_malloc0(chunk_count(size));
    const RecordRegion region = {kind, address, size, add(chunks, chunk_count(size)), regions->len};
    g_array_append_val(regions, region);
    store(true, 0, 0);
}

static void add_variable(const char *symbol, uint64_t address) {
    add_region(REGION_VARIABLE, address, sizeof(int));
    last_region()->symbol = add_text(symbol);
    last_region()->is_as_loaded = true;
}

static RecordKernel kernel(const char *symbol, Slice arguments) {
    return (RecordKernel){.symbol = add_text(symbol), .arguments = arguments, .grid = {4, 2, 1}, .block = {32, 1, 1}};
}

static RecordKernel plain(uint64_t out) {
    return kernel("plain$1", LIST(Slice, VALUE(uint64_t, out), VALUE(int32_t, -5), VALUE(int64_t, 1L << 33)));
}

static RecordKernel scale(uint64_t out, uint64_t in, float factor, uint64_t data) {
    Inputs inputs;
    memset(&inputs, 0, sizeof inputs);
    inputs.count = 7;
    inputs.data = data;
    return kernel(SCALE, LIST(Slice, VALUE(uint64_t, out), VALUE(uint64_t, in), VALUE(float, factor), VALUE(int, -3),
                              VALUE(bool, true), add(&inputs, sizeof inputs)));
}

static RecordBox bytes_at(uint64_t address, uint64_t size) {
    return (RecordBox){address, size, 1, 1, size, size};
}

static Slice kernels(void) {
    add_variable("untouched", VARIABLES);
    add_variable("counter", VARIABLES + 4);
    store(false, 0, 1);
    add_region(REGION_DEVICE, DEVICE, 4096);
    store(true, 0, 0x1122334455667788);
    store(true, 64, PINNED + 16);
    store(false, 1024, 0x0807060504030201);
    store(false, 2048, PINNED);
    add_region(REGION_PINNED, PINNED, 256);
    RecordKernel tuned = scale(DEVICE + 1024, 0, NAN, 0);
    tuned.attributes_set = 1U << ATTRIBUTE_CLUSTER | 1U << ATTRIBUTE_PRIORITY;
    tuned.attributes[ATTRIBUTE_CLUSTER] = (RecordAttribute){{2, 2, 1}};
    tuned.attributes[ATTRIBUTE_PRIORITY] = (RecordAttribute){{(uint32_t)-1}};
    tuned.shared = 1024;
    // The first node comes last in dependency order.
    return LIST(RecordNode, {TYPE(KERNEL), .is_disabled = true, .edges = AFTER({2}), .kernel = plain(DEVICE + 8)},
                {TYPE(KERNEL), .kernel = scale(DEVICE + 1024, DEVICE, 0.1F, PINNED + 32)},
                {TYPE(KERNEL), .edges = AFTER({1, CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC}), .kernel = tuned});
}

static Slice transfers(void) {
    add_region(REGION_DEVICE, DEVICE, 4096);
    add_region(REGION_DEVICE, OTHER, 1001);
    add_region(REGION_PAGEABLE, PINNED, 64);
    const CUstreamBatchMemOpParams write = {
        .writeValue = {CU_STREAM_MEM_OP_WRITE_VALUE_64, OTHER + 512, {.value64 = 9}}};
    const CUstreamBatchMemOpParams wait = {
        .waitValue = {CU_STREAM_MEM_OP_WAIT_VALUE_32, OTHER + 512, {9}, CU_STREAM_WAIT_VALUE_EQ}};
    return LIST(RecordNode, {TYPE(MEMCPY), .copy = {bytes_at(PINNED, 64), {DEVICE + 260, 16, 4, 1, 256, 1024}}},
                {TYPE(MEMCPY), .edges = AFTER({0}), .copy = {{PINNED, 8, 2, 2, 8, 16}, {OTHER, 8, 2, 2, 48, 200}}},
                {TYPE(MEMSET), .edges = AFTER({1}), .set = {bytes_at(OTHER + 4, 40), 0x3f800000, 4}},
                {TYPE(MEMSET), .edges = AFTER({2}), .set = {bytes_at(DEVICE + 512, 512), 0x7f7f, 2}},
                {TYPE(BATCH_MEM_OP), .edges = AFTER({3}), .operations = LIST(CUstreamBatchMemOpParams, write, wait)});
}

static Slice structure(void) {
    add_region(REGION_GRAPH, GRAPH_MEMORY, 128);
    store(false, 8, 5);
    CUevent event = (CUevent)&regions;
    const Slice child = LIST(RecordNode, {TYPE(KERNEL), .kernel = plain(GRAPH_MEMORY + 4)});
    const Slice body = LIST(RecordNode, {TYPE(KERNEL), .kernel = plain(GRAPH_MEMORY + 8)});
    return LIST(RecordNode, {TYPE(MEM_ALLOC), .allocation = {GRAPH_MEMORY, 64}},
                {TYPE(GRAPH), .edges = AFTER({0}), .bodies = LIST(Slice, child)},
                {TYPE(MEM_FREE), .edges = AFTER({1}), .allocation = {GRAPH_MEMORY}},
                {TYPE(MEM_ALLOC), .edges = AFTER({2}), .allocation = {GRAPH_MEMORY, 128}},
                {TYPE(EVENT_RECORD), .edges = AFTER({3}), .event = event},
                {TYPE(WAIT_EVENT), .edges = AFTER({4}, {0}), .event = event},
                {TYPE(CONDITIONAL), .edges = AFTER({5}), .bodies = LIST(Slice, body, {0}),
                 .conditional = {1, CU_GRAPH_COND_TYPE_IF, 1}});
}

static Slice arena(void) {
    add_region(REGION_DEVICE, DEVICE, 60ULL << 30);
    store(true, 8, 1);
    store(false, 3ULL * CHUNK_BYTES, 2);
    return LIST(RecordNode, {TYPE(KERNEL), .kernel = plain(DEVICE + (1ULL << 30))});
}

static Slice warm(void) {
    add_region(REGION_DEVICE, DEVICE, 64);
    store(true, 8, 1);
    return LIST(RecordNode, {TYPE(KERNEL), .kernel = plain(DEVICE)});
}

static Slice obstacles(void) {
    add_region(REGION_DEVICE, DEVICE, 64);
    last_region()->is_tuned = true;
    RecordKernel unknown = scale(DEVICE, PINNED, 1, 0);
    unknown.doubts = 1U << DOUBT_UNKNOWN_ATTRIBUTE;
    record.textures = LIST(RecordTexture, {9001, .is_reached = true, .resource = {CU_RESOURCE_TYPE_MIPMAPPED_ARRAY}});
    record.has_unknown_setting = true;
    const RecordBox lost_array = {.width = 8, .height = 1, .depth = 1, .array = (CUarray)&regions};
    return LIST(RecordNode, {TYPE(HOST)}, {TYPE(EXT_SEMAS_WAIT)}, {TYPE(CONDITIONAL), .is_unread = true},
                {TYPE(MEMCPY), .copy = {lost_array, bytes_at(DEVICE, 8)}}, {TYPE(KERNEL), .kernel = unknown},
                {TYPE(WAIT_EVENT)}, {TYPE(KERNEL), .kernel = plain(9001)});
}

static Slice freed(void) {
    add_region(REGION_DEVICE, DEVICE, 64);
    add_region(REGION_PAGEABLE, OTHER, 8);
    last_region()->is_gone = true;
    add_region(REGION_PAGEABLE, PINNED, 8);
    last_region()->is_gone = true;
    record.frees = LIST(RecordFree, {OTHER, 4096, 5}, {DEVICE, 64, 2});
    record.outcome = OUTCOME_FAULTED;
    record.error = (ErrorName){"CUDA_ERROR_ILLEGAL_ADDRESS"};
    record.escaped = add_text("_Z6customPi");
    return LIST(RecordNode, {TYPE(KERNEL), .epoch = 2, .kernel = scale(OTHER + 8, DEVICE, 1, 0)},
                {TYPE(KERNEL), .epoch = 2, .kernel = scale(DEVICE, DEVICE, 1, OTHER)},
                {TYPE(KERNEL), .epoch = 2, .kernel = scale(DEVICE, DEVICE, 1, DEVICE)},
                {TYPE(MEMCPY), .epoch = 2, .copy = {bytes_at(PINNED, 8), bytes_at(OTHER, 8)}});
}

// The second half of 4 MiB is the first again, and nothing points to the other memory.
static Slice mappings(void) {
    add_region(REGION_DEVICE, DEVICE, 4 << 20);
    store(true, 8, 1);
    store(true, (2 << 20) + 8, 1);
    store(false, 16, 2);
    store(false, (2 << 20) + 16, 2);
    record.aliases = LIST(RecordAlias, {OTHER, DEVICE, 2 << 20});
    add_region(REGION_PINNED, PINNED, 4096);
    last_region()->is_unreached = true;
    add_region(REGION_MANAGED, VARIABLES, 4096);
    last_region()->is_unreached = true;
    record.name = add_text("ring \xff");
    return LIST(RecordNode, {TYPE(KERNEL), .label = add_text("a: \"$b\""), .kernel = plain(OTHER)}, {TYPE(EMPTY)});
}

static void write_scene(const char *cubin, const char *scene) {
    static const struct {
        const char *name;
        Slice (*nodes)(void);
    } SCENES[] = {
        {"kernels", kernels}, {"transfers", transfers}, {"structure", structure}, {"arena", arena},
        {"warm", warm},       {"obstacles", obstacles}, {"freed", freed},         {"mappings", mappings},
    };
    g_autofree char *image = NULL;
    size_t size = 0;
    g_assert_true(g_file_get_contents(cubin, &image, &size, NULL));
    write_file("module_0.cubin", image, size);
    record = (Record){.device = add_text("no\nGPU"), .compute_capability = 90, .module_count = 1};
    record.flags = CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY;
    Slice nodes = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(SCENES); i++)
        if (strcmp(scene, SCENES[i].name) == 0)
            nodes = SCENES[i].nodes();
    record.nodes = nodes;
    g_assert_cmpuint(record.nodes.size, >, 0);
    record.regions = add(regions->data, regions->len * sizeof(RecordRegion));
    add(&record, sizeof record);
    write_file(RECORD_FILE, blob->data, blob->len);
}

int main(int argc, char **argv) {
    for (int i = 2; i < argc; i++) {
        blob = g_byte_array_new();
        regions = g_array_new(false, false, sizeof(RecordRegion));
        folder = g_strdup_printf("%s/%d", g_getenv(RECORD_DIRECTORY_VARIABLE), i - 2);
        g_assert_cmpint(g_mkdir(folder, 0777), ==, 0);
        write_scene(argv[1], argv[i]);
        g_byte_array_unref(blob);
        g_array_unref(regions);
        g_free(folder);
    }
    return 0;
}
