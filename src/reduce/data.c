// The initial data of a candidate's buffers: where it comes from, which bytes stay, and the files that hold those.
#include "reducer.h"

#include "base/output.h"
#include "data/data.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <string.h>

static const Expr ZERO = {EXPR_NUMBER};

const char *flat_buffer_name(const Reducer *reducer, const Buffer *buffer) {
    if (text_is_identifier(buffer->name))
        return buffer->name;
    char *name = arena_printf(reducer->arena, "%s_%u", buffer->name, buffer_slot(reducer, buffer));
    return g_strcanon(name, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS, '_');
}

// An update may give the buffer another size.
static GBytes *dump_of(const Reducer *reducer, const Cut *cut, const Buffer *buffer) {
    GBytes *dump = cut->dumps->pdata[buffer_slot(reducer, buffer)];
    return dump && g_bytes_get_size(dump) == buffer_bytes(buffer) ? dump : NULL;
}

bool buffer_has_data(const Reducer *reducer, const Cut *cut, const Buffer *buffer) {
    return buffer->node == NONE && !buffer->alias &&
           (buffer->init.kind > CONTENTS_FORMULA || dump_of(reducer, cut, buffer));
}

static GBytes *map_file(const char *path) {
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, false, NULL);
    return file ? g_mapped_file_get_bytes(file) : NULL;
}

GBytes *buffer_data(const Reducer *reducer, const Cut *cut, const Buffer *buffer) {
    GBytes **known = (GBytes **)&reducer->originals->pdata[buffer_slot(reducer, buffer)];
    const DataFile *file = buffer->init.kind == CONTENTS_FILE ? buffer->init.file : NULL;
    if (dump_of(reducer, cut, buffer))
        return dump_of(reducer, cut, buffer);
    if (*known && g_bytes_get_size(*known) == buffer_bytes(buffer))
        return *known;
    g_bytes_unref(*known);
    *known = file && !file->is_npy && !file->ranges ? map_file(file->path) : NULL;
    if (*known && g_bytes_get_size(*known) == buffer_bytes(buffer))
        return *known;
    g_clear_pointer(known, g_bytes_unref);
    g_autofree uint8_t *bytes = buffer_room(buffer, 0, 0, reducer->diags);
    if (bytes && data_fill(buffer, bytes, reducer->diags))
        *known = g_bytes_new_take(g_steal_pointer(&bytes), buffer_bytes(buffer));
    return *known;
}

ByteSet *buffer_kept_bytes(const Reducer *reducer, const Cut *cut, const Buffer *buffer) {
    g_autoptr(ByteSet) whole = byte_set_new();
    g_array_append_val(whole, ((ByteRange){buffer_slot(reducer, buffer), 0, (int64_t)buffer_bytes(buffer)}));
    return cut->kept ? byte_set_common(whole, cut->kept) : g_steal_pointer(&whole);
}

// Writes the kept bytes to a file of that name, unless it holds just those already.
static bool write_ranges(const Reducer *reducer, uint32_t slot, const char *name, GBytes *data, const ByteSet *kept) {
    GByteArray *identity =
        g_byte_array_append(g_byte_array_new(), (const guint8 *)kept->data, kept->len * (guint)sizeof(ByteRange));
    const uint8_t *bytes = g_bytes_get_data(data, NULL);
    g_byte_array_append(identity, (const guint8 *)&bytes, sizeof bytes);
    g_byte_array_append(identity, (const guint8 *)&reducer->dump_count, sizeof reducer->dump_count);
    g_autoptr(GBytes) wanted = g_byte_array_free_to_bytes(identity);
    GBytes **written = (GBytes **)&reducer->written->pdata[slot];
    if (*written && g_bytes_equal(*written, wanted))
        return true;
    g_autofree char *path = temporary_file_path(reducer->folder, name);
    const int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    int error = file < 0 ? errno : 0;
    for (const ByteRange *range = byte_range_at(kept, 0); range < byte_range_at(kept, kept->len) && !error; range++)
        error = write_all(file, (const char *)bytes + range->first, (size_t)(range->end - range->first));
    if (file >= 0)
        close(file);
    if (error)
        diag_help(diag_error(reducer->diags, DIAG_OUTPUT, NOWHERE, "cannot write %s: %s", path, g_strerror(error)),
                  "TMPDIR chooses another place");
    g_bytes_unref(*written);
    *written = error ? NULL : g_steal_pointer(&wanted);
    return !error;
}

// A list and random data are short as they are, and so stay whole or go whole. So does the data of later stages.
bool buffer_set_init(const Reducer *reducer, const Cut *cut, Buffer *buffer, const char *data_folder, Arena *arena) {
    if (!buffer_has_data(reducer, cut, buffer))
        return true;
    g_autoptr(ByteSet) kept = buffer_kept_bytes(reducer, cut, buffer);
    const bool is_whole = byte_set_count(kept) == buffer_bytes(buffer);
    if (!kept->len)
        buffer->init = (Contents){CONTENTS_FORMULA, .formula = &ZERO};
    if (!kept->len ||
        (!dump_of(reducer, cut, buffer) && (buffer->init.kind != CONTENTS_FILE || is_whole || cut->update_count)))
        return true;
    const uint32_t slot = buffer_slot(reducer, buffer);
    const char *name = arena_printf(arena, "%s.bin", flat_buffer_name(reducer, buffer));
    GBytes *data = buffer_data(reducer, cut, buffer);
    FileRange *ranges = is_whole ? NULL : ARENA_NEW(arena, FileRange, kept->len);
    for (uint32_t i = 0; ranges && i < kept->len; i++)
        ranges[i] = (FileRange){(uint64_t)byte_range_at(kept, i)->first, (uint64_t)byte_range_at(kept, i)->end};
    const DataFile file = {arena_printf(arena, "%s/%s", data_folder, name), .bytes = byte_set_count(kept),
                           .ranges = ranges, .range_count = kept->len};
    buffer->init = (Contents){CONTENTS_FILE, .file = ARENA_COPY(arena, &file)};
    return data && write_ranges(reducer, slot, name, data, kept);
}

// `places` has a range of addresses for each target, with its slot for the buffer. Returns whether there is a pointer.
static bool scan_for_pointers(GBytes *data, uint32_t slot, uint64_t misalignment, const GArray *places, ByteSet *words,
                              bool *is_target) {
    int64_t lowest = INT64_MAX;
    int64_t highest = 0;
    for (uint32_t k = 0; k < places->len; k++) {
        lowest = MIN(lowest, byte_range_at(places, k)->first);
        highest = MAX(highest, byte_range_at(places, k)->end);
    }
    size_t size = 0;
    const uint8_t *bytes = g_bytes_get_data(data, &size);
    const uint32_t before = words->len;
    for (uint64_t at = -misalignment % sizeof(int64_t); places->len && at + sizeof(int64_t) <= size;
         at += sizeof(int64_t)) {
        int64_t word;
        memcpy(&word, bytes + at, sizeof word);
        for (uint32_t k = 0; word >= lowest && word < highest && k < places->len; k++) {
            if (word >= byte_range_at(places, k)->first && word < byte_range_at(places, k)->end) {
                is_target[byte_range_at(places, k)->buffer] = true;
                g_array_append_val(words, ((ByteRange){slot, (int64_t)at, (int64_t)(at + sizeof word)}));
            }
        }
    }
    return words->len > before;
}

static void add_place(const Reducer *reducer, GArray *places, const Buffer *buffer, uint64_t address) {
    if (address)
        g_array_append_val(places, ((ByteRange){buffer_slot(reducer, buffer), (int64_t)address,
                                                (int64_t)(address + buffer_bytes(buffer))}));
}

ByteSet *find_pointers(const Reducer *reducer, const Cut *cut, const Plan *plan, bool *is_target) {
    const Plan *base = cut_base(cut);
    g_autoptr(GArray) places = byte_set_new();
    for (uint32_t i = 0; i < base->buffers->len; i++)
        add_place(reducer, places, plan_buffer(base, i), plan_buffer(base, i)->address);
    ByteSet *words = byte_set_new();
    for (uint32_t i = 0; i < plan->buffers->len && places->len; i++) {
        const Buffer *buffer = plan_buffer(plan, i);
        GBytes *data = buffer_has_data(reducer, cut, buffer) ? buffer_data(reducer, cut, buffer) : NULL;
        if (data)
            scan_for_pointers(data, buffer_slot(reducer, buffer), buffer->address, places, words, is_target);
    }
    return byte_set_tidy(words);
}

// A buffer without an `address` lies elsewhere in each process. Returns one whose dump points into such a buffer.
static const char *find_stale_pointer(const Reducer *reducer, const Cut *cut, const Plan *dumped,
                                      const uint64_t *addresses) {
    g_autoptr(GArray) places = byte_set_new();
    for (uint32_t i = 0; i < dumped->buffers->len; i++)
        add_place(reducer, places, plan_buffer(dumped, i), plan_buffer(dumped, i)->address ? 0 : addresses[i]);
    g_auto(Cut) bare = cut_copy(reducer, cut);
    memset(bare.is_dropped, true, bare.dumps->len);
    g_autoptr(Plan) plan = cut_plan(reducer, &bare);
    g_autoptr(ByteSet) words = byte_set_new();
    for (uint32_t i = 0; i < plan->buffers->len; i++) {
        const Buffer *buffer = plan_buffer(plan, i);
        GBytes *dump = dump_of(reducer, cut, buffer);
        if (dump && scan_for_pointers(dump, 0, buffer->address, places, words, bare.is_dropped))
            return arena_printf(reducer->arena, "'%s' then holds a pointer to a buffer that has no 'address'",
                                buffer->name);
    }
    return NULL;
}

// The mapping outlasts the file.
static GBytes *take_dump(const char *prefix, uint32_t buffer) {
    g_autofree char *path = dump_path(prefix, buffer);
    GBytes *bytes = map_file(path);
    g_unlink(path);
    return bytes;
}

const char *cut_take_data(Reducer *reducer, Cut *cut, StopKind stop, const Moment *moment) {
    g_autoptr(GBytes) flat = stage_alone_to_yaml(cut->stage, NULL);
    g_autofree char *name = g_strdup_printf("dump-%u", ++reducer->dump_count);
    g_autofree char *prefix = temporary_file_path(reducer->folder, name);
    if (!flat)
        return "the graph cannot be written as a file";
    g_autoptr(TrialRunner) trials = fresh_trials(reducer);
    const TrialOutcome outcome = trial_dump(trials, flat, stop, moment, prefix);
    if (outcome.end != TRIAL_PASSED)
        return arena_strdup(reducer->arena, outcome.reason);
    const Plan *plan = stage_plan(cut->stage, moment->id.plan);
    for (uint32_t i = 0; i < plan->buffers->len; i++) {
        gpointer *dump = &cut->dumps->pdata[buffer_slot(reducer, plan_buffer(plan, i))];
        g_bytes_unref(*dump);
        *dump = take_dump(prefix, i);
    }
    g_autoptr(GBytes) addresses = take_dump(prefix, NONE);
    return addresses && plan->buffers->len ? find_stale_pointer(reducer, cut, plan, g_bytes_get_data(addresses, NULL))
                                           : NULL;
}

static void add_observed(const Reducer *reducer, const Plan *plan, const ObservedRun *run, const ByteSet *seen,
                         ByteSet *set) {
    for (uint32_t i = 0; i < seen->len; i++) {
        ByteRange range = *byte_range_at(seen, i);
        const Buffer *buffer = observed_buffer(run, range.buffer);
        for (uint32_t k = 0; k < plan_declared_buffers(plan); k++) {
            const Buffer *own = plan_buffer(plan, k);
            if (strcmp(buffer->name, flat_buffer_name(reducer, own)) != 0)
                continue;
            range =
                (ByteRange){buffer_slot(reducer, own), MAX(range.first, 0), MIN(range.end, (int64_t)buffer_bytes(own))};
            g_array_append_vals(set, &range, range.first < range.end);
        }
    }
    byte_set_tidy(set);
}

const char *cut_observe(const Reducer *reducer, const Cut *cut, ByteSet *reads, ByteSet *writes) {
    g_autoptr(Diagnostics) own = diagnostics_new(false);
    g_autoptr(GBytes) text = reducer->gpu && sanitizer_is_available(own)
                                 ? cut_text(reducer, cut, NULL, temporary_path(reducer->folder), NULL)
                                 : NULL;
    LoadOptions load;
    g_autoptr(Workload) workload = text ? load_candidate(reducer, &load, text, reducer->workload->options->path) : NULL;
    g_autoptr(ObservedWorkload) observed =
        workload && workload->is_prepared ? trial_observe(workload, reducer->options->device, NULL, 0, own) : NULL;
    if (!observed)
        return diag_first_error(own) ? arena_strdup(reducer->arena, diag_first_error(own)->message)
                                     : "it cannot be loaded by itself";
    if (observed->observation->opaque->len)
        return arena_printf(reducer->arena, "it %s",
                            OPAQUE_REASONS[g_array_index(observed->observation->opaque, OpaqueNode, 0).reason]);
    if (workload->first->plan->setup != NONE)
        return "the graph has a setup, which is not observed";
    g_autoptr(Plan) plan = cut_plan(reducer, cut);
    for (uint32_t i = 0; i < observed->observation->executions->len; i++) {
        const Execution *execution = execution_at(observed->observation, i);
        g_autoptr(ByteSet) inputs = execution_bytes(observed->observation, execution, SEEN_INPUTS);
        g_autoptr(ByteSet) outputs = execution_bytes(observed->observation, execution, SEEN_OUTPUTS);
        add_observed(reducer, plan, observed->run, inputs, reads);
        add_observed(reducer, plan, observed->run, outputs, writes);
    }
    return NULL;
}

// `counted` has the buffers and files that an earlier stage has had. With updates, a file stays whole or goes whole.
static uint64_t count_data(const Reducer *reducer, const Cut *cut, const Plan *plan, GHashTable *counted) {
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < plan->buffers->len; i++) {
        const Buffer *buffer = plan_buffer(plan, i);
        g_autoptr(ByteSet) kept = buffer_kept_bytes(reducer, cut, buffer);
        const bool is_part = !cut->update_count && byte_set_count(kept) < buffer_bytes(buffer);
        const bool is_file = buffer->init.kind == CONTENTS_FILE;
        if (!kept->len || !buffer_has_data(reducer, cut, buffer))
            continue;
        if (dump_of(reducer, cut, buffer) || (is_file && is_part))
            bytes += byte_set_count(kept);
        else if (is_file && g_hash_table_add(counted, g_strconcat(buffer->name, " ", buffer->init.file->path, NULL)))
            bytes += buffer->init.file->bytes;
    }
    return bytes;
}

GraphSize cut_size(const Reducer *reducer, const Cut *cut) {
    g_autoptr(Plan) plan = cut_plan(reducer, cut);
    g_autoptr(GHashTable) counted = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    GraphSize size = {plan->nodes->len, plan->buffers->len, count_data(reducer, cut, plan, counted)};
    for (uint32_t updates = 1; updates <= cut->update_count; updates++) {
        g_autoptr(Plan) later = cut_stage_plan(reducer, cut, updates);
        size.data_bytes += count_data(reducer, cut, later, counted);
    }
    return size;
}
