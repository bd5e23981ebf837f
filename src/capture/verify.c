// Replays a captured graph in new processes, to learn whether its `expect` holds and where the graph is not
// deterministic.
#include "conversion.h"

#include "base/terminal.h"

#include <glib/gstdio.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/wait.h>

// Decides what can be expected of bytes that replays do not reproduce exactly. Nothing records their type, so it is
// the widest one in which the differences look like rounding.
static const struct {
    DType dtype;
    double most_error; // relative to the magnitude
    double rtol;
} REAL_TYPES[REAL_TYPE_COUNT] = {
    {DTYPE_F64, 1e-10, 1e-12},
    {DTYPE_F32, 1e-3, 1e-5},
    {DTYPE_BF16, 5e-2, 2e-2}, // f16 too, which differences cannot tell from it
};

// Integers and other bytes, read as reals, mostly fall outside these.
static const double LEAST_MAGNITUDE = 1e-20;
static const double MOST_MAGNITUDE = 1e20;
// How much larger than the errors seen a later one may be.
static const double MARGIN = 4;

static void measure(ReplayErrors *errors, int type, const uint8_t *recorded, const uint8_t *replayed, uint64_t size) {
    const DType dtype = REAL_TYPES[type].dtype;
    const uint32_t step = dtype_size(dtype);
    if (size % step)
        errors->error[type] = INFINITY;
    for (uint64_t at = 0; at < size && isfinite(errors->error[type]); at += step) {
        if (memcmp(recorded + at, replayed + at, step) == 0)
            continue;
        const double expected = dtype_load(dtype, recorded + at).real;
        const double error = fabs(dtype_load(dtype, replayed + at).real - expected);
        errors->error[type] = isnan(error) ? INFINITY : fmax(errors->error[type], error);
        errors->magnitude[type] = fmax(errors->magnitude[type], fabs(expected));
    }
}

void replay_errors_add(ReplayErrors *errors, const uint8_t *recorded, const uint8_t *replayed, uint64_t size) {
    const bool differs = memcmp(recorded, replayed, size) != 0;
    g_autoptr(GBytes) bytes = g_bytes_new_static(replayed, size);
    const uint32_t hash = differs ? g_bytes_hash(bytes) : 0;
    if (errors->replays++ == 0)
        errors->first_hash = hash;
    errors->varies |= hash != errors->first_hash;
    errors->differs |= differs;
    for (int type = 0; differs && type < REAL_TYPE_COUNT; type++)
        measure(errors, type, recorded, replayed, size);
}

ReplayCheck replay_errors_judge(const ReplayErrors *errors, bool graph_varies, bool is_graph_memory) {
    if (!errors->differs)
        return (ReplayCheck){MATCH_EXACT};
    // Where every replay gives the same bytes, a small difference is no rounding but a fault of the capture.
    for (int type = 0; graph_varies && type < REAL_TYPE_COUNT; type++) {
        const double magnitude = errors->magnitude[type];
        if (magnitude > LEAST_MAGNITUDE && magnitude < MOST_MAGNITUDE &&
            errors->error[type] <= REAL_TYPES[type].most_error * magnitude)
            return (ReplayCheck){MATCH_CLOSE, REAL_TYPES[type].dtype, REAL_TYPES[type].rtol,
                                 MARGIN * errors->error[type]};
    }
    // An allocation starts with whatever was there, and may not be written in full.
    return (ReplayCheck){errors->varies || is_graph_memory ? MATCH_LEFT_OUT : MATCH_WRONG};
}

enum { ROUNDS = 3, PROBES_PER_ROUND = 3, QUOTED_BYTES = 600 };

typedef struct {
    Conversion *conversion;
    const char *tool;
    const char *timeout;
    const char *failure; // what the last replay said
} Verifier;

// The program may have chosen its GPU in ways that a replay does not repeat.
static char **environment_for(const Record *record) {
    g_autoptr(GString) uuid = g_string_new("GPU");
    for (size_t i = 0; i < sizeof record->uuid.bytes; i++)
        g_string_append_printf(uuid, i % 2 == 0 && i != 2 && i <= 10 ? "-%02x" : "%02x",
                               (uint8_t)record->uuid.bytes[i]);
    const char *visible = g_getenv("CUDA_VISIBLE_DEVICES");
    const bool is_partition = visible && g_str_has_prefix(visible, "MIG-");
    return g_environ_setenv(g_get_environ(), "CUDA_VISIBLE_DEVICES", is_partition ? visible : uuid->str, true);
}

static const char *first_error(Conversion *conversion, const char *output) {
    const char *error = strstr(output, "error: ");
    error = error ? error + strlen("error: ") : output;
    return arena_strndup(conversion->arena, error, MIN(strcspn(error, "\n"), QUOTED_BYTES));
}

static ExitStatus replay(Verifier *verifier, const char *file, const char *samples) {
    Conversion *conversion = verifier->conversion;
    const char *command[] = {verifier->tool, "run", file, "-q", "-n", samples, "--timeout", verifier->timeout, NULL};
    g_auto(GStrv) environment = environment_for(conversion->recording->record);
    g_autofree char *output = NULL;
    g_autoptr(GError) error = NULL;
    int status = 0;
    if (!g_spawn_sync(conversion->directory, (char **)command, environment, G_SPAWN_STDOUT_TO_DEV_NULL, NULL, NULL,
                      NULL, &output, &status, &error)) {
        verifier->failure = arena_strdup(conversion->arena, error->message);
        return STATUS_FAILED;
    }
    verifier->failure = WIFEXITED(status) ? first_error(conversion, output) : g_strsignal(WTERMSIG(status));
    return WIFEXITED(status) ? (ExitStatus)WEXITSTATUS(status) : STATUS_FAILED;
}

static bool is_written(Verifier *verifier, bool ok, GError **error) {
    if (!ok)
        verifier->failure = arena_strdup(verifier->conversion->arena, (*error)->message);
    return ok;
}

static ExitStatus replay_file(Verifier *verifier) {
    g_autoptr(GError) error = NULL;
    if (!is_written(verifier, folder_write_graph(verifier->conversion, "", &error), &error))
        return STATUS_FAILED;
    return replay(verifier, GRAPH_FILE, "3");
}

static bool weigh_probe(Conversion *conversion, GError **error) {
    g_autoptr(GMappedFile) file = NULL;
    for (uint32_t i = 0; i < conversion->changes->len; i++) {
        ChangedRange *change = &g_array_index(conversion->changes, ChangedRange, i);
        const Area *area = change->area;
        if (i == 0 || change[-1].area != area) {
            g_autofree char *path = g_strdup_printf("%s/%s" PROBE_SUFFIX, conversion->directory, area->name);
            g_clear_pointer(&file, g_mapped_file_unref);
            file = g_mapped_file_new(path, false, error);
            g_unlink(path);
            if (!file)
                return false;
        }
        g_autofree uint8_t *recorded = recording_after(conversion->recording, area->region,
                                                       area_region_offset(area) + change->offset, change->size);
        replay_errors_add(&change->errors, recorded, (const uint8_t *)g_mapped_file_get_contents(file) + change->offset,
                          change->size);
    }
    return true;
}

static bool probe(Verifier *verifier) {
    Conversion *conversion = verifier->conversion;
    g_autoptr(GError) error = NULL;
    bool ok = is_written(verifier, folder_write_probe(conversion, &error), &error);
    for (int i = 0; ok && i < PROBES_PER_ROUND; i++) {
        progress_show("comparing replays", (double)i / PROBES_PER_ROUND);
        ok = replay(verifier, PROBE_FILE, "0") == STATUS_OK &&
             is_written(verifier, weigh_probe(conversion, &error), &error);
    }
    g_unlink(arena_printf(conversion->arena, "%s/" PROBE_FILE, conversion->directory));
    return ok;
}

// Returns whether the replays differ from each other.
static bool judge(Conversion *conversion) {
    ChangedRange *changes = (ChangedRange *)conversion->changes->data;
    bool varies = false;
    for (uint32_t i = 0; i < conversion->changes->len; i++)
        varies |= changes[i].errors.varies;
    for (uint32_t i = 0; i < conversion->changes->len; i++)
        changes[i].check = replay_errors_judge(&changes[i].errors, varies, changes[i].area->kind == REGION_GRAPH);
    return varies;
}

static const char *conclude(Conversion *conversion, ExitStatus status, const char *failure) {
    uint64_t bytes[MATCH_WRONG + 1] = {0};
    for (uint32_t i = 0; i < conversion->changes->len; i++) {
        const ChangedRange *change = &g_array_index(conversion->changes, ChangedRange, i);
        bytes[change->check.match] += change->size;
        if (change->check.match == MATCH_WRONG)
            note_warning(conversion, change_text(conversion, change),
                         "replays agree with each other here, but not with the program");
    }
    if (status != STATUS_OK) {
        note_warning(conversion, NULL, arena_printf(conversion->arena, "the replay fails: %s", failure));
        return "the replay fails";
    }
    if (!bytes[MATCH_EXACT] && !bytes[MATCH_CLOSE]) {
        if (bytes[MATCH_LEFT_OUT])
            note_warning(conversion, NULL,
                         "all that the launch changed differs between replays, so a replay proves nothing");
        return "the replay runs, with nothing to check";
    }
    conversion->is_proven = true;
    if (!bytes[MATCH_CLOSE] && !bytes[MATCH_LEFT_OUT])
        return arena_printf(conversion->arena, "the replay matches %s bit for bit",
                            format_bytes(bytes[MATCH_EXACT]).text);
    return arena_printf(conversion->arena,
                        "the graph is not deterministic: the replay matches %s bit for bit and %s within a tolerance, "
                        "and %s is left out",
                        format_bytes(bytes[MATCH_EXACT]).text, format_bytes(bytes[MATCH_CLOSE]).text,
                        format_bytes(bytes[MATCH_LEFT_OUT]).text);
}

const char *verify_replay(Conversion *conversion, const char *tool, uint64_t timeout_us) {
    Verifier verifier = {conversion, tool, arena_printf(conversion->arena, "%" PRIu64 "us", timeout_us)};
    progress_show("replaying", 0);
    ExitStatus status = replay_file(&verifier);
    for (int round = 0; status == STATUS_UNMET && round < ROUNDS && probe(&verifier); round++) {
        const bool varies = judge(conversion);
        status = replay_file(&verifier);
        if (!varies)
            break;
    }
    return conclude(conversion, status, verifier.failure);
}
