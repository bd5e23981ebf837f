#include "npy.h"

#include <inttypes.h>
#include <string.h>

static const char MAGIC[] = "\x93NUMPY";
enum { MAGIC_BYTES = sizeof MAGIC - 1, VERSION_END = MAGIC_BYTES + 2, ALIGNMENT = 64 };

// By DType, without the byte order.
static const char *const CODES[DTYPE_COUNT] = {"i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "V2", "f4", "f8"};

// The header is a Python dictionary of three keys.
typedef struct {
    const char *at;
    DataFile *file;
    char *problem; // where there is more to say than that the header is malformed
} Reader;

bool path_is_npy(const char *path) {
    const char *dot = strrchr(path, '.');
    return dot && g_ascii_strcasecmp(dot, ".npy") == 0;
}

static bool accept(Reader *reader, const char *text) {
    while (g_ascii_isspace(*reader->at))
        reader->at++;
    if (strncmp(reader->at, text, strlen(text)) != 0)
        return false;
    reader->at += strlen(text);
    return true;
}

static char *read_string(Reader *reader) {
    if (!accept(reader, "'") && !accept(reader, "\""))
        return NULL;
    const char *start = reader->at;
    const char *end = strchr(start, start[-1]);
    if (!end)
        return NULL;
    reader->at = end + 1;
    return g_strndup(start, (size_t)(end - start));
}

static bool read_descr(Reader *reader) {
    if (accept(reader, "[")) {
        reader->problem = g_strdup("holds records, and a buffer has one dtype: save each field on its own");
        return false;
    }
    g_autofree char *descr = read_string(reader);
    if (!descr || !*descr)
        return false;
    const char *code = descr + (strchr("<>|=", *descr) != NULL);
    for (DType dtype = 0; dtype < DTYPE_COUNT; dtype++) {
        if (strcmp(code, CODES[dtype]) == 0 || (dtype == DTYPE_U8 && strcmp(code, "b1") == 0)) {
            reader->file->dtype = dtype;
            reader->file->is_big_endian = *descr == '>';
            return true;
        }
    }
    g_autofree char *shown = g_strescape(descr, NULL);
    reader->problem = g_strdup_printf("holds NumPy's type '%.40s', which no buffer can have: convert it with astype(), "
                                      "or view() it as integers or reals",
                                      shown);
    return false;
}

static bool read_order(Reader *reader) {
    reader->file->is_fortran_order = accept(reader, "True");
    return reader->file->is_fortran_order || accept(reader, "False");
}

static bool read_shape(Reader *reader) {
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

static bool read_dictionary(Reader *reader) {
    static const struct {
        const char *name;
        bool (*read)(Reader *reader);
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

char *npy_read_header(const uint8_t *bytes, size_t size, DataFile *file) {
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
    Reader reader = {.at = text, .file = file};
    if (!read_dictionary(&reader))
        return reader.problem
                   ? reader.problem
                   : g_strdup_printf("has a header that is malformed at byte %zu", start + (size_t)(reader.at - text));
    file->is_npy = true;
    file->offset = start + length;
    return check_size(file, size - file->offset);
}

GString *npy_header(DType dtype, const Shape *shape) {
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
