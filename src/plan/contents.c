// Reads and checks lists and files of elements, for `init` and `expect`.
#include "resolver.h"

#include "data/data.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
    Reader *reader;
    const Shape *shape;
    uint32_t abilities;
    GPtrArray *formulas;
    GHashTable *rows; // the items of an innermost list to where their formulas start, since an alias shares them
} ListReader;

// If this row has been read before, through a YAML alias, appends its formulas again and returns true.
static bool repeat_row(const ListReader *listing, const Value *row) {
    gpointer start = NULL;
    if (!g_hash_table_lookup_extended(listing->rows, row->items, NULL, &start)) {
        g_hash_table_insert(listing->rows, (gpointer)row->items, GUINT_TO_POINTER(listing->formulas->len));
        return false;
    }
    for (uint32_t i = 0; i < row->count; i++)
        g_ptr_array_add(listing->formulas, listing->formulas->pdata[GPOINTER_TO_UINT(start) + i]);
    return true;
}

static bool read_items(const ListReader *listing, const Value *value, uint32_t level) {
    Reader *reader = listing->reader;
    if (level == listing->shape->rank) {
        const Expr *formula = read_formula(reader, value, listing->abilities);
        g_ptr_array_add(listing->formulas, (gpointer)formula);
        return formula;
    }
    if (value->kind != VALUE_LIST || value->count != listing->shape->extent[level]) {
        diag_error(reader->diags, DIAG_BAD_VALUE, value->place, "a list of %" PRIu64 " is needed here, like the first",
                   listing->shape->extent[level]);
        return false;
    }
    if (level + 1 == listing->shape->rank && repeat_row(listing, value))
        return reader_spend(reader, value->count, value->place);
    bool ok = true;
    for (uint32_t i = 0; i < value->count && !reader->is_exhausted; i++)
        ok &= read_items(listing, &value->items[i], level + 1);
    return ok && !reader->is_exhausted;
}

bool read_list(Reader *reader, const Value *list, uint32_t abilities, Contents *contents, Shape *shape) {
    *shape = (Shape){0};
    for (const Value *inner = list; inner->kind == VALUE_LIST && shape->rank < MOST_RANK; inner = inner->items) {
        if (!inner->count) {
            diag_error(reader->diags, DIAG_BAD_VALUE, inner->place, "this list has no elements");
            return false;
        }
        shape->extent[shape->rank++] = inner->count;
    }
    g_autoptr(GHashTable) rows = g_hash_table_new(NULL, NULL);
    const ListReader listing = {reader, shape, abilities, g_ptr_array_new(), rows};
    const bool ok = read_items(&listing, list, 0);
    gpointer *formulas = g_ptr_array_free(listing.formulas, false);
    arena_adopt(reader->plan->arena, formulas);
    if (ok)
        *contents = (Contents){CONTENTS_LIST, list->place, .list = (const Expr *const *)formulas};
    return ok;
}

bool read_data_file(Reader *reader, const Value *path, Contents *contents) {
    DataFile *file = ARENA_NEW(reader->plan->arena, DataFile, 1);
    const char *name = NULL;
    if (!read_path(reader, path, &name) || !data_probe(name, path->place, file, reader->diags))
        return false;
    *contents = (Contents){CONTENTS_FILE, path->place, .file = file};
    return true;
}

static bool read_file_range(Reader *reader, const Value *scalar, uint64_t least, FileRange *range) {
    const Expr *syntax = read_syntax(reader, scalar);
    const bool is_range = syntax && syntax->kind == EXPR_RANGE && syntax->operand[0] && syntax->operand[1];
    int64_t ends[2] = {0, 0};
    for (size_t i = 0; i < G_N_ELEMENTS(ends) && is_range; i++)
        if (!reader_evaluate_integer(reader, scalar, syntax->operand[i], &ends[i]))
            return false;
    *range = (FileRange){(uint64_t)ends[0], (uint64_t)ends[1]};
    const bool ok = ends[0] >= (int64_t)least && ends[0] < ends[1];
    if (syntax && !ok)
        diag_error(reader->diags, DIAG_BAD_VALUE, scalar->place,
                   "'bytes' takes ranges such as 64..128, each of which is not empty and comes after the one before");
    return ok;
}

bool read_file_ranges(Reader *reader, const Value *list, Contents *contents) {
    DataFile *file = ARENA_COPY(reader->plan->arena, contents->file);
    file->range_count = tree_item_count(list);
    FileRange *ranges = ARENA_NEW(reader->plan->arena, FileRange, file->range_count + 1);
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < file->range_count; i++) {
        if (!read_file_range(reader, tree_item(list, i), i ? ranges[i - 1].end : 0, &ranges[i]))
            return false;
        bytes += ranges[i].end - ranges[i].first;
    }
    if (file->is_npy || bytes != file->bytes || !bytes) {
        diag_error(reader->diags, DIAG_FILE, list->place,
                   "'bytes' needs a raw file with the %" PRIu64 " bytes of its ranges, and %s is not one", bytes,
                   file->path);
        return false;
    }
    file->ranges = ranges;
    contents->file = file;
    return true;
}

// The extents above 1.
static Shape squeezed(const Shape *shape) {
    Shape result = {0};
    for (uint32_t d = 0; d < shape->rank; d++)
        if (shape->extent[d] != 1)
            result.extent[result.rank++] = shape->extent[d];
    return result;
}

static char *shape_text(const Shape *shape) {
    GString *text = g_string_new("[");
    for (uint32_t d = 0; d < shape->rank; d++)
        g_string_append_printf(text, "%s%" PRIu64, d ? ", " : "", shape->extent[d]);
    return g_string_free(g_string_append_c(text, ']'), false);
}

// Flat data fits any shape of its size, but [2, 3] for [3, 2] is a mistake.
static bool check_shape(Reader *reader, const Contents *contents, const Shape *given, const Shape *shape,
                        const char *what) {
    const bool is_file = contents->kind == CONTENTS_FILE;
    const char *source = is_file ? contents->file->path : "this list";
    if (shape_count(given) != shape_count(shape)) {
        diag_error(reader->diags, is_file ? DIAG_FILE : DIAG_BAD_VALUE, contents->place,
                   "%s has %" PRIu64 " element%s, and '%s' has %" PRIu64, source, shape_count(given),
                   plural(shape_count(given)), what, shape_count(shape));
        return false;
    }
    const Shape a = squeezed(given);
    const Shape b = squeezed(shape);
    if (a.rank < 2 || a.rank != b.rank || memcmp(a.extent, b.extent, sizeof a.extent) == 0)
        return true;
    g_autofree char *given_text = shape_text(given);
    g_autofree char *own_text = shape_text(shape);
    diag_error(reader->diags, is_file ? DIAG_FILE : DIAG_BAD_VALUE, contents->place,
               "%s has the shape %s, and '%s' has %s", source, given_text, what, own_text);
    return false;
}

bool check_contents(Reader *reader, const Contents *contents, const Shape *given, DType dtype, const Shape *shape,
                    const char *what) {
    if (contents->kind == CONTENTS_LIST && !check_shape(reader, contents, given, shape, what))
        return false;
    if (contents->kind != CONTENTS_FILE)
        return data_verify(contents, dtype, shape_count(shape), reader->diags);
    const DataFile *file = contents->file;
    const bool is_byte_real = dtype_is_real(dtype) && dtype_size(dtype) == 1;
    if (file->is_npy && file->dtype != dtype && !(file->is_byte_real && is_byte_real)) {
        diag_help(diag_error(reader->diags, DIAG_FILE, contents->place, "%s holds %s, and '%s' holds %s", file->path,
                             file->is_byte_real ? "8-bit reals" : dtype_name(file->dtype), what, dtype_name(dtype)),
                  "a file's values are never converted: use astype() before numpy.save");
        return false;
    }
    if (file->is_npy)
        return check_shape(reader, contents, &file->shape, shape, what);
    const uint64_t bytes = shape_count(shape) * dtype_size(dtype);
    if (file->ranges) {
        const bool fits = file->ranges[file->range_count - 1].end <= bytes;
        if (!fits)
            diag_error(reader->diags, DIAG_BOUNDS, contents->place, "'bytes' goes past the %" PRIu64 " bytes of '%s'",
                       bytes, what);
        return fits;
    }
    if (file->bytes != bytes)
        diag_error(reader->diags, DIAG_FILE, contents->place,
                   "%s has %" PRIu64 " bytes, and '%s' needs %" PRIu64 " (%" PRIu64 " of %s)", file->path, file->bytes,
                   what, bytes, shape_count(shape), dtype_name(dtype));
    return file->bytes == bytes;
}
