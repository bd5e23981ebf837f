// Reads and saves data files, raw or in the .npy format of versions 1 to 3.
#include "data/data.h"

#include "source.h"

#include "base/output.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

static const char MAGIC[] = "\x93NUMPY";
enum { MAGIC_BYTES = sizeof MAGIC - 1, VERSION_END = MAGIC_BYTES + 2, ALIGNMENT = 64 };

// By DType, without the byte order. NumPy has no bf16 and no 8-bit reals, and stores those as untyped bytes.
static const char *const CODES[DTYPE_COUNT] = {"i1", "i2", "i4", "i8", "u1", "u2", "u4",
                                               "u8", "f2", "V2", "f4", "f8", "V1", "V1"};

// Codes that are read and never written.
static const struct {
    const char *code;
    DType dtype;
} OTHER_CODES[] = {{"b1", DTYPE_U8}, {"f1", DTYPE_F8E5M2}, {"c8", DTYPE_F32}, {"c16", DTYPE_F64}};

// DTYPE_COUNT if there is none.
static DType dtype_of_code(const char *code) {
    for (size_t i = 0; i < G_N_ELEMENTS(OTHER_CODES); i++)
        if (strcmp(code, OTHER_CODES[i].code) == 0)
            return OTHER_CODES[i].dtype;
    DType dtype = 0;
    while (dtype < DTYPE_COUNT && strcmp(code, CODES[dtype]) != 0)
        dtype++;
    return dtype;
}

// The header is a Python dictionary of three keys.
typedef struct {
    const char *at;
    DataFile *file;
    char *problem; // where there is more to say than that the header is malformed
} NpyReader;

static bool path_is_npy(const char *path) {
    const char *dot = strrchr(path, '.');
    return dot && g_ascii_strcasecmp(dot, ".npy") == 0;
}

static bool accept(NpyReader *reader, const char *text) {
    while (g_ascii_isspace(*reader->at))
        reader->at++;
    if (strncmp(reader->at, text, strlen(text)) != 0)
        return false;
    reader->at += strlen(text);
    return true;
}

static char *read_string(NpyReader *reader) {
    if (!accept(reader, "'") && !accept(reader, "\""))
        return NULL;
    const char *start = reader->at;
    const char *end = strchr(start, start[-1]);
    if (!end)
        return NULL;
    reader->at = end + 1;
    return g_strndup(start, (size_t)(end - start));
}

static bool read_descr(NpyReader *reader) {
    if (accept(reader, "[")) {
        reader->problem = g_strdup("holds records, and a buffer has one dtype: save each field on its own");
        return false;
    }
    g_autofree char *descr = read_string(reader);
    if (!descr || !*descr)
        return false;
    const char *code = descr + (strchr("<>|=", *descr) != NULL);
    if (dtype_of_code(code) != DTYPE_COUNT) {
        reader->file->dtype = dtype_of_code(code);
        reader->file->is_big_endian = *descr == '>';
        reader->file->is_complex = *code == 'c';
        reader->file->is_byte_real = strcmp(code, "V1") == 0;
        return true;
    }
    g_autofree char *shown = g_strescape(descr, NULL);
    reader->problem = g_strdup_printf("holds NumPy's type '%.40s', which no buffer can have: convert it with astype(), "
                                      "or view() it as integers or reals",
                                      shown);
    return false;
}

static bool read_order(NpyReader *reader) {
    reader->file->is_fortran_order = accept(reader, "True");
    return reader->file->is_fortran_order || accept(reader, "False");
}

static bool read_shape(NpyReader *reader) {
    Shape shape = {.extent = {1}};
    if (!accept(reader, "("))
        return false;
    for (bool may_go_on = true; !accept(reader, ")"); may_go_on = accept(reader, ",")) {
        if (!may_go_on || !g_ascii_isdigit(*reader->at))
            return false;
        if (shape.rank == MOST_RANK) {
            reader->problem = g_strdup_printf("has more than the %d dimensions that a buffer may have", MOST_RANK);
            return false;
        }
        char *end;
        shape.extent[shape.rank++] = g_ascii_strtoull(reader->at, &end, 10);
        reader->at = end + (*end == 'L'); // as Python 2 wrote it
    }
    shape.rank = MAX(shape.rank, 1);
    reader->file->shape = shape;
    return true;
}

static bool read_dictionary(NpyReader *reader) {
    static const struct {
        const char *name;
        bool (*read)(NpyReader *reader);
    } KEYS[] = {{"descr", read_descr}, {"fortran_order", read_order}, {"shape", read_shape}};
    uint32_t seen = 0;
    if (!accept(reader, "{"))
        return false;
    for (bool may_go_on = true; !accept(reader, "}"); may_go_on = accept(reader, ",")) {
        g_autofree char *name = may_go_on ? read_string(reader) : NULL;
        size_t k = 0;
        while (k < G_N_ELEMENTS(KEYS) && g_strcmp0(name, KEYS[k].name) != 0)
            k++;
        if (k == G_N_ELEMENTS(KEYS) || seen & 1U << k || !accept(reader, ":") || !KEYS[k].read(reader))
            return false;
        seen |= 1U << k;
    }
    return seen == (1U << G_N_ELEMENTS(KEYS)) - 1 && accept(reader, "") && !*reader->at;
}

static char *check_size(DataFile *file, uint64_t present) {
    // As in NumPy, an empty array too must have other extents that could exist.
    int64_t span = dtype_size(file->dtype);
    for (uint32_t d = 0; d < file->shape.rank; d++)
        if (__builtin_mul_overflow(span, MAX(file->shape.extent[d], 1), &span))
            return g_strdup("has a shape that is too large for any array");
    file->bytes = shape_count(&file->shape) * dtype_size(file->dtype);
    if (file->bytes == present)
        return NULL;
    return g_strdup_printf("%s: its header promises %s byte%s of data, and it holds %s",
                           present < file->bytes ? "is cut short" : "has more than one array's bytes",
                           format_count(file->bytes).text, plural(file->bytes), format_count(present).text);
}

// Reads the header of a whole file. Returns NULL, or what is wrong, to follow the file's name; the caller frees it.
static char *npy_read_header(const uint8_t *bytes, size_t size, DataFile *file) {
    if (size >= 2 && memcmp(bytes, "PK", 2) == 0)
        return g_strdup("is a zip archive, as numpy.savez and torch.save write: save one array with numpy.save");
    if (size < VERSION_END || memcmp(bytes, MAGIC, MAGIC_BYTES) != 0)
        return g_strdup("does not start as a .npy file does: if it is raw data, give it another extension");
    const uint8_t major = bytes[MAGIC_BYTES];
    const uint8_t minor = bytes[MAGIC_BYTES + 1];
    if (major < 1 || major > 3 || minor)
        return g_strdup_printf("is in version %u.%u of the .npy format, and only 1.0 to 3.0 are known", major, minor);
    const size_t start = VERSION_END + (major == 1 ? sizeof(uint16_t) : sizeof(uint32_t));
    uint32_t length = 0;
    if (size >= start)
        memcpy(&length, bytes + VERSION_END, start - VERSION_END);
    if (size < start + length)
        return g_strdup("is cut short inside its header");

    g_autofree char *text = g_strndup((const char *)bytes + start, length);
    NpyReader reader = {.at = text, .file = file};
    if (!read_dictionary(&reader))
        return reader.problem
                   ? reader.problem
                   : g_strdup_printf("has a header that is malformed at byte %zu", start + (size_t)(reader.at - text));
    if (file->is_complex && file->shape.rank == MOST_RANK)
        return g_strdup_printf("has %d dimensions, and its complex numbers would take one more than a buffer may have",
                               MOST_RANK);
    if (file->is_complex)
        file->shape.extent[file->shape.rank++] = 2;
    file->is_npy = true;
    file->offset = start + length;
    return check_size(file, size - file->offset);
}

// The shape may have rank 0.
static GString *npy_header(DType dtype, const Shape *shape) {
    GString *header = g_string_new(MAGIC);
    g_string_append_len(header, "\1\0\0\0", 4);
    const size_t start = header->len;
    g_string_append_printf(header, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                           dtype_size(dtype) == 1 ? '|' : '<', CODES[dtype]);
    for (uint32_t d = 0; d < shape->rank; d++)
        g_string_append_printf(header, "%s%" PRIu64, d ? ", " : "", shape->extent[d]);
    g_string_append(header, shape->rank == 1 ? ",), }" : "), }");
    g_string_append_printf(header, "%*s\n", (int)(ALIGNMENT - 1 - header->len % ALIGNMENT), "");
    const uint16_t length = (uint16_t)(header->len - start);
    memcpy(header->str + VERSION_END, &length, sizeof length);
    return header;
}

GMappedFile *file_map(const char *path, Place place, Diagnostics *diags) {
    struct stat status;
    g_autoptr(GError) error = NULL;
    const char *cause;
    if (stat(path, &status) != 0) {
        cause = g_strerror(errno);
    } else if (!S_ISREG(status.st_mode)) { // to open a pipe could take for ever
        cause = S_ISDIR(status.st_mode) ? "it is a directory" : "it is not a regular file";
    } else {
        GMappedFile *mapping = g_mapped_file_new(path, FALSE, &error);
        if (mapping)
            return mapping;
        cause = error->message;
    }
    diag_error(diags, DIAG_FILE, place, "cannot read %s: %s", path, cause);
    return NULL;
}

bool data_probe(const char *path, Place place, DataFile *file, Diagnostics *diags) {
    g_autoptr(GMappedFile) mapping = file_map(path, place, diags);
    if (!mapping)
        return false;
    *file = (DataFile){.path = path, .bytes = g_mapped_file_get_length(mapping)};
    // A .npz archive is read as .npy so as to be refused by name. As raw data it would only seem to have the wrong
    // size.
    if (!path_is_npy(path) && !g_str_has_suffix(path, ".npz"))
        return true;
    g_autofree char *problem = npy_read_header((const uint8_t *)g_mapped_file_get_contents(mapping), file->bytes, file);
    if (problem)
        diag_error(diags, DIAG_FILE, place, "%s %s", path, problem);
    return !problem;
}

Shape saved_shape(const Save *save, const Buffer *buffer) {
    Shape shape = view_shape(save->view, &buffer->shape);
    const uint64_t row_bytes = (shape.rank ? shape.extent[shape.rank - 1] : 1) * dtype_size(buffer->dtype);
    const uint32_t size = dtype_size(save->dtype);
    if (size == dtype_size(buffer->dtype))
        return shape;
    if (!shape.rank || row_bytes % size)
        return (Shape){1, {shape_count(&shape) * dtype_size(buffer->dtype) / size}};
    shape.extent[shape.rank - 1] = row_bytes / size;
    return shape;
}

bool data_save(const Save *save, const Buffer *buffer, const uint8_t *bytes, Diagnostics *diags) {
    const size_t size = dtype_size(buffer->dtype);
    const uint64_t count = view_count(save->view, &buffer->shape);
    const bool is_npy = path_is_npy(save->path);
    if (!is_npy && count && view_is_contiguous(save->view, &buffer->shape))
        return output_write(save->path, bytes + save->view.first * size, count * size, save->place, diags);

    const Shape shape = saved_shape(save, buffer);
    g_autoptr(GString) header = is_npy ? npy_header(save->dtype, &shape) : g_string_new(NULL);
    const size_t total = header->len + count * size;
    g_autofree uint8_t *contents = g_try_malloc(MAX(total, 1));
    if (!contents) {
        diag_error(diags, DIAG_OUTPUT, save->place, "cannot write %s: there is no memory for its %s", save->path,
                   format_bytes(total).text);
        return false;
    }
    memcpy(contents, header->str, header->len);
    const Box box = box_merged(view_box(save->view, &buffer->shape));
    gather(&box, bytes, size, 0, count, contents + header->len);
    return output_write(save->path, contents, total, save->place, diags);
}
