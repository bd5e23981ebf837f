// Writes the graph file and the data beside it.
#include "draft.h"

#include "base/terminal.h"
#include "model/plan.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <inttypes.h>
#include <unistd.h>

#define LINK_MODULE "addresses"

// The address is not const, so that its buffer counts as written and is put back before each run.
static const char LINK_SOURCE[] = "__global__ void store_address(void *place, void *address) {\n"
                                  "  *(void **)place = address;\n"
                                  "}\n";

static char *path_in(const Draft *draft, const char *name) {
    return arena_printf(draft->arena, "%s/%s", draft->directory, name);
}

// The whole folder is renamed into place, so one file need not be atomic.
static bool write_file(const Draft *draft, const char *name, const void *bytes, uint64_t size, GError **error) {
    return g_file_set_contents_full(path_in(draft, name), bytes, (gssize)size, G_FILE_SET_CONTENTS_NONE, 0666, error);
}

static bool take_file(const Draft *draft, const char *recorded, const char *name, GError **error) {
    if (g_rename(arena_printf(draft->arena, "%s/%s", draft->recording->directory, recorded), path_in(draft, name)) == 0)
        return true;
    g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(errno), "cannot write %s: %s", name, g_strerror(errno));
    return false;
}

static const char *init_file(const Draft *draft, const Area *area) {
    return arena_printf(draft->arena, "%s.bin", area->name);
}

static bool starts_as_loaded(const Area *area) {
    return area->kind == REGION_VARIABLE && (area->region->is_as_loaded || area->region->holds_code);
}

static bool write_init(Draft *draft, Area *area, GError **error) {
    const Recording *recording = draft->recording;
    const uint64_t offset = area_region_offset(area);
    area->has_file =
        !starts_as_loaded(area) && recording_flags(recording, area->region, offset, area->size) & CHUNK_NONZERO;
    if (!area->has_file)
        return true;
    if (area->size < area->region->size)
        return write_file(draft, init_file(draft, area), recording_before(recording, area->region) + offset, area->size,
                          error);
    const char *recorded = arena_printf(draft->arena, RECORD_BEFORE, (uint32_t)(area->region - recording->regions));
    return take_file(draft, recorded, init_file(draft, area), error);
}

bool document_write_data(Draft *draft, GError **error) {
    for (uint32_t i = 0; i < draft->recording->record->module_count; i++) {
        const char *name = arena_printf(draft->arena, RECORD_MODULE, i);
        if (!take_file(draft, name, name, error))
            return false;
    }
    for (uint32_t i = 0; i < draft->areas->len; i++) {
        Area *area = draft->areas->pdata[i];
        progress_show("writing data", (double)i / draft->areas->len);
        if (area->kind != REGION_GRAPH && !write_init(draft, area, error))
            return false;
    }
    return true;
}

static Writer *begin_section(const char *key) {
    Writer *writer = writer_new();
    writer_begin_map(writer, LAYOUT_BLOCK);
    writer_text(writer, key);
    writer_begin_map(writer, LAYOUT_BLOCK);
    return writer;
}

// Leaves out a key with nothing under it.
static void append_section(GString *text, Writer *writer) {
    writer_end_map(writer);
    g_autoptr(GString) section = writer_finish(writer);
    if (!g_str_has_suffix(section->str, ": {}\n") && !g_str_has_suffix(section->str, ": []\n"))
        g_string_append_printf(text, "\n%s", section->str);
}

static void end_section(GString *text, Writer *writer) {
    writer_end_map(writer);
    append_section(text, writer);
}

static void append_modules(const Draft *draft, GString *text) {
    Writer *writer = begin_section("modules");
    for (uint32_t i = 0; i < draft->recording->record->module_count; i++)
        writer_pair(writer, arena_printf(draft->arena, "module_%u", i), RECORD_MODULE, i);
    if (draft->links->len)
        writer_pair(writer, LINK_MODULE, "%s", LINK_SOURCE);
    end_section(text, writer);
}

static void write_buffer(const Draft *draft, const Area *area, Writer *writer) {
    static const MemoryKind MEMORY[] = {
        [REGION_PINNED] = MEMORY_PINNED, [REGION_PAGEABLE] = MEMORY_PAGEABLE, [REGION_MANAGED] = MEMORY_MANAGED};
    writer_text(writer, "shape");
    if (area->row_bytes) {
        writer_begin_list(writer, LAYOUT_FLOW);
        writer_format(writer, "%" PRIu64, area->size / area->row_bytes);
        writer_format(writer, "%" PRIu64, area->row_bytes);
        writer_end_list(writer);
    } else if (area->size % (1 << 20) == 0) {
        writer_format(writer, "%" PRIu64 "Mi", area->size >> 20);
    } else {
        writer_format(writer, "%" PRIu64, area->size);
    }
    if (area->kind == REGION_DEVICE) {
        writer_pair(writer, "address", "0x%" PRIx64, area->address);
    } else if (area->kind == REGION_VARIABLE) {
        writer_pair(writer, "module", "module_%u", area->region->module);
        writer_pair(writer, "symbol", "%s", symbol_text(draft, area->region->symbol));
    } else {
        writer_pair(writer, "memory", "%s", MEMORY_WORDS[MEMORY[area->kind]].name);
    }
    if (area->has_file) {
        writer_text(writer, "init");
        writer_begin_map(writer, LAYOUT_FLOW);
        writer_pair(writer, "file", "%s", init_file(draft, area));
        writer_end_map(writer);
    } else if (area->kind == REGION_VARIABLE && !starts_as_loaded(area)) {
        writer_pair(writer, "init", "0");
    }
}

static void append_buffers(const Draft *draft, GString *text) {
    Writer *writer = begin_section("buffers");
    for (uint32_t i = 0; i < draft->areas->len; i++) {
        const Area *area = draft->areas->pdata[i];
        if (area->kind == REGION_GRAPH || !area->is_used)
            continue;
        writer_text(writer, area->name);
        writer_begin_map(writer, LAYOUT_FLOW);
        write_buffer(draft, area, writer);
        writer_end_map(writer);
    }
    end_section(text, writer);
}

static void append_setup(Draft *draft, GString *text) {
    Writer *writer = begin_section("setup");
    for (uint32_t i = 0; i < draft->links->len; i++) {
        const Link *link = &g_array_index(draft->links, Link, i);
        writer_format(writer, "address_%u", i);
        writer_begin_map(writer, LAYOUT_FLOW);
        writer_pair(writer, "type", "kernel");
        writer_pair(writer, "module", LINK_MODULE);
        writer_pair(writer, "function", "store_address");
        writer_text(writer, "args");
        writer_begin_list(writer, LAYOUT_FLOW);
        writer_text(writer, area_element(draft, link->area, link->offset));
        writer_text(writer, area_element(draft, link->target, link->target_offset));
        writer_end_list(writer);
        writer_pair(writer, "allow", "race");
        writer_end_map(writer);
    }
    end_section(text, writer);
}

static void append_flags(const Draft *draft, GString *text) {
    Writer *writer = writer_new();
    writer_begin_map(writer, LAYOUT_BLOCK);
    writer_text(writer, "flags");
    writer_begin_list(writer, LAYOUT_FLOW);
    for (uint32_t bit = 0; FLAG_WORDS[bit].name; bit++)
        if (draft->recording->record->flags >> bit & 1)
            writer_text(writer, FLAG_WORDS[bit].name);
    writer_end_list(writer);
    append_section(text, writer);
}

static void append_graph(Draft *draft, GString *text) {
    append_modules(draft, text);
    append_buffers(draft, text);
    append_setup(draft, text);
    g_string_append_printf(text, "\n%s", draft->nodes->str);
    append_flags(draft, text);
}

static void write_comparison(const char *name, const Judgement *judgement, Writer *writer) {
    writer_begin_map(writer, LAYOUT_FLOW);
    writer_pair(writer, "file", "%s", name);
    if (judgement->verdict == VERDICT_CLOSE) {
        writer_pair(writer, "dtype", "%s", dtype_name(judgement->dtype));
        writer_pair(writer, "rtol", "%.1g", judgement->rtol);
        writer_pair(writer, "atol", "%.2g", judgement->atol);
    }
    writer_end_map(writer);
}

static bool write_expectation(Draft *draft, const Change *change, Writer *writer, GError **error) {
    const Area *area = change->area;
    const uint64_t start = area_region_offset(area) + change->offset;
    writer_text(writer, area_range(draft, area, change->offset, change->size));
    // Only a whole buffer is expected to stay as it was.
    if (!(recording_flags(draft->recording, area->region, start, change->size) & CHUNK_CHANGED)) {
        write_comparison(init_file(draft, area), &change->judgement, writer);
        return true;
    }
    g_autofree uint8_t *bytes = recording_after(draft->recording, area->region, start, change->size);
    if (change->judgement.verdict != VERDICT_CLOSE && bytes_are_zero(bytes, change->size)) {
        writer_text(writer, "0");
        return true;
    }
    char *name = arena_printf(draft->arena, "%s.expect_%" PRIu64 ".bin", area->name, change->offset);
    g_ptr_array_add(draft->expected, name);
    write_comparison(name, &change->judgement, writer);
    return write_file(draft, name, bytes, change->size, error);
}

static bool append_expect(Draft *draft, GString *text, GError **error) {
    while (draft->expected->len)
        g_unlink(path_in(draft, g_ptr_array_steal_index_fast(draft->expected, 0)));
    Writer *writer = begin_section("expect");
    const Change *changes = (const Change *)draft->changes->data;
    bool ok = true;
    for (uint32_t i = 0; ok && i < draft->changes->len; i++) {
        progress_show("writing results", (double)i / draft->changes->len);
        Change joined = changes[i];
        const Verdict verdict = joined.judgement.verdict;
        while (verdict == VERDICT_EXACT && i + 1 < draft->changes->len && changes[i + 1].joins_previous &&
               changes[i + 1].judgement.verdict == verdict)
            i++;
        joined.size = changes[i].offset + changes[i].size - joined.offset;
        ok = verdict == VERDICT_LEFT_OUT || write_expectation(draft, &joined, writer, error);
    }
    end_section(text, writer);
    return ok;
}

static void append_left_out(Draft *draft, GString *text) {
    const char *heading = "\n# The launch also changed these, which replays do not reproduce:\n";
    for (uint32_t i = 0; i < draft->changes->len; i++) {
        const Change *change = &g_array_index(draft->changes, Change, i);
        if (change->judgement.verdict != VERDICT_LEFT_OUT)
            continue;
        g_string_append_printf(text, "%s#   %s\n", heading,
                               area_range(draft, change->area, change->offset, change->size));
        heading = "";
    }
}

bool document_write(Draft *draft, const char *heading, GError **error) {
    g_autoptr(GString) text = g_string_new(NULL);
    writer_append_comment(text, heading);
    for (uint32_t i = 0; i < draft->notes->len; i++) {
        const Note *note = draft->notes->pdata[i];
        g_autofree char *words = note_text(draft, note);
        writer_append_comment(
            text, arena_printf(draft->arena, "%s: %s", note_is_warning(draft, note) ? "Warning" : "Note", words));
    }
    append_graph(draft, text);
    if (!append_expect(draft, text, error))
        return false;
    append_left_out(draft, text);
    return write_file(draft, GRAPH_FILE, text->str, text->len, error);
}

bool document_write_probe(Draft *draft, GError **error) {
    g_autoptr(GString) text = g_string_new(NULL);
    append_graph(draft, text);
    Writer *writer = begin_section("save");
    const Area *saved = NULL;
    for (uint32_t i = 0; i < draft->changes->len; i++) {
        const Area *area = g_array_index(draft->changes, Change, i).area;
        if (area != saved)
            writer_pair(writer, area->name, "%s" PROBE_SUFFIX, area->name);
        saved = area;
    }
    end_section(text, writer);
    return write_file(draft, PROBE_FILE, text->str, text->len, error);
}
