// An argument whose bytes are in a file. With `at` it is a struct, in which pieces of the file alternate with values.
#include "arguments.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
    int64_t offset;
    Place place;
    Argument value;
} PlacedValue;

static bool read_span(Reader *reader, const Value *const *found, Argument *argument) {
    const char *path = NULL;
    int64_t offset = 0;
    if (!read_path(reader, found[COMPOUND_FILE], &path) ||
        !read_integer(reader, found[FILE_OFFSET], "offset", 0, LIMIT_FILE_BYTES, &offset))
        return false;
    GBytes *contents = g_hash_table_lookup(reader->files, path);
    if (!contents) {
        contents = tree_read_file(strcmp(path, "-") == 0 ? "./-" : path, found[COMPOUND_FILE]->place, reader->diags);
        if (!contents)
            return false;
        g_hash_table_insert(reader->files, (gpointer)path, contents);
    }
    const int64_t length = (int64_t)g_bytes_get_size(contents);
    int64_t size = length - offset;
    if (!read_integer(reader, found[FILE_SIZE], "size", 1, MOST_ARGUMENT_BYTES, &size))
        return false;
    if (size < 1 || offset + size > length) {
        diag_error(reader->diags, DIAG_FILE, found[COMPOUND_FILE]->place,
                   "%s has %" PRId64 " bytes, and this argument needs %" PRId64, path, length, offset + MAX(size, 1));
        return false;
    }
    if (size > MOST_ARGUMENT_BYTES) {
        diag_error(reader->diags, DIAG_ARGUMENTS, found[COMPOUND_FILE]->place,
                   "an argument takes at most %d bytes, and this one has %" PRId64, MOST_ARGUMENT_BYTES, size);
        return false;
    }
    const uint8_t *bytes = (const uint8_t *)g_bytes_get_data(contents, NULL) + offset;
    argument->kind = ARGUMENT_BYTES;
    argument->bytes = (__typeof__(argument->bytes)){arena_copy(reader->plan->arena, bytes, (size_t)size),
                                                    (uint32_t)size, (uint32_t)offset, path};
    return reader_spend(reader, (uint64_t)size / sizeof(uint64_t), argument->place);
}

static bool read_placed_value(Reader *reader, const Pair *pair, uint32_t size, PlacedValue *placed) {
    Argument *value = &placed->value;
    placed->place = pair->key.place;
    if (!read_integer(reader, &pair->key, "offset", 0, size - 1, &placed->offset) ||
        !read_argument(reader, &pair->value, false, value))
        return false;
    if (value->kind == ARGUMENT_STRUCT || argument_file(value) || (value->kind == ARGUMENT_NUMBER && !value->is_typed))
        diag_error(reader->diags, DIAG_ARGUMENTS, value->place,
                   "a value in 'at' is a view, a handle, a descriptor, 'bytes', null or a typed number such as i32(3)");
    else if (placed->offset % argument_alignment(value) || size % argument_alignment(value))
        diag_error(reader->diags, DIAG_ARGUMENTS, placed->place,
                   "this value is aligned to %u bytes, so its offset and the argument's size, %u, must be multiples of "
                   "that",
                   argument_alignment(value), size);
    else if (placed->offset + argument_size(value) > size)
        diag_error(reader->diags, DIAG_ARGUMENTS, placed->place, "this value ends past the argument's %u bytes", size);
    else
        return true;
    return false;
}

static void add_piece(Arguments *fields, const Argument *whole, uint32_t from, uint32_t to) {
    if (from == to)
        return;
    Argument *piece = &fields->items[fields->count++];
    *piece = *whole;
    piece->bytes.data += from;
    piece->bytes.file_offset += from;
    piece->bytes.size = to - from;
}

DEFINE_ORDER(compare_offsets, PlacedValue, item->offset)

bool read_argument_file(Reader *reader, const Value *const *found, Argument *argument) {
    const Value *at = found[FILE_AT];
    if (!read_span(reader, found, argument))
        return false;
    if (!at || !at->count)
        return true;
    const Argument whole = *argument;
    g_autofree PlacedValue *values = g_new(PlacedValue, at->count);
    for (uint32_t i = 0; i < at->count; i++)
        if (!read_placed_value(reader, &at->pairs[i], whole.bytes.size, &values[i]))
            return false;
    qsort(values, at->count, sizeof *values, compare_offsets);
    Arguments fields = {ARENA_NEW(reader->plan->arena, Argument, 2 * at->count + 1)};
    uint32_t done = 0;
    for (uint32_t i = 0; i < at->count; i++) {
        if (values[i].offset < done) {
            diag_error(reader->diags, DIAG_ARGUMENTS, values[i].place, "this value overlaps the one at offset %" PRId64,
                       values[i - 1].offset);
            return false;
        }
        add_piece(&fields, &whole, done, (uint32_t)values[i].offset);
        fields.items[fields.count++] = values[i].value;
        done = (uint32_t)values[i].offset + argument_size(&values[i].value);
    }
    add_piece(&fields, &whole, done, whole.bytes.size);
    *argument = (Argument){whole.place, ARGUMENT_STRUCT, .is_from_file = fields.count > at->count, .fields = fields};
    return true;
}

static bool is_piece(const Argument *field) {
    return field->kind == ARGUMENT_BYTES && field->bytes.file;
}

// The first bytes that it has from a file, or NULL. `before` gets the size of what comes before them.
static const Argument *first_piece(const Argument *argument, uint32_t *before) {
    const Argument *piece = argument->is_from_file ? argument->fields.items : argument;
    for (*before = 0; argument->is_from_file && !is_piece(piece); piece++)
        *before += argument_size(piece);
    return is_piece(piece) ? piece : NULL;
}

const char *argument_file(const Argument *argument) {
    const Argument *piece = first_piece(argument, &(uint32_t){0});
    return piece ? piece->bytes.file : NULL;
}

void write_argument_file(const NodeWriter *out, const Argument *argument) {
    uint32_t before = 0;
    const Argument *piece = first_piece(argument, &before);
    writer_text(out->writer, "file");
    write_path(out, piece->bytes.file);
    if (piece->bytes.file_offset > before)
        writer_pair(out->writer, "offset", "%u", piece->bytes.file_offset - before);
    writer_pair(out->writer, "size", "%u", argument_size(argument));
    if (!argument->is_from_file)
        return;
    writer_text(out->writer, "at");
    writer_begin_map(out->writer, LAYOUT_FLOW);
    for (uint32_t i = 0, offset = 0; i < argument->fields.count; i++) {
        const Argument *field = &argument->fields.items[i];
        if (!is_piece(field)) {
            writer_format(out->writer, "%u", offset);
            write_argument(out, field);
        }
        offset += argument_size(field);
    }
    writer_end_map(out->writer);
}
