#include "data_fixture.h"
#include "scratch_fixture.h"

#include <sys/stat.h>

static const char *path_of(Fixture *fixture, const char *name) {
    return arena_printf(fixture->arena, "%s/%s", g_get_user_cache_dir(), name);
}

static const char *write_file(Fixture *fixture, const char *name, const char *bytes, size_t size) {
    const char *path = path_of(fixture, name);
    g_assert_true(g_file_set_contents(path, bytes, (gssize)size, NULL));
    return path;
}

static const char *write_npy(Fixture *fixture, char version, const char *header, const char *elements, size_t size) {
    g_autoptr(GString) bytes = g_string_new("\x93NUMPY");
    const uint32_t length = (uint32_t)strlen(header);
    g_string_append_len(bytes, (const char[]){version, 0}, 2);
    g_string_append_len(bytes, (const char *)&length, version == 1 ? 2 : 4);
    g_string_append_len(g_string_append(bytes, header), elements, (gssize)size);
    return write_file(fixture, "a.npy", bytes->str, bytes->len);
}

// `expected` is the dtype, the shape and the elements: "u8 2x1: 5 6".
static void assert_holds(Fixture *fixture, const char *path, const char *expected) {
    DataFile file;
    g_assert_true(data_probe(path, NOWHERE, &file, fixture->diags));
    const Buffer buffer = {"x", .dtype = file.dtype, .shape = file.shape, .init = {CONTENTS_FILE, .file = &file}};
    const uint8_t *bytes = filled(fixture, &buffer);
    g_autoptr(GString) found = g_string_new(dtype_name(file.dtype));
    for (uint32_t d = 0; d < file.shape.rank; d++)
        g_string_append_printf(found, "%c%u", d ? 'x' : ' ', (unsigned)file.shape.extent[d]);
    for (uint64_t i = 0; i < shape_count(&file.shape); i++)
        g_string_append_printf(found, "%s %g", i ? "" : ":", element_at(&buffer, bytes, i));
    g_assert_cmpstr(found->str, ==, expected);
}

DATA_TEST(test_read_npy) {
    static const struct {
        char version;
        const char *header;
        const char *elements;
        size_t size;
        const char *expected;
    } FILES[] = {
        {1, "{'descr': '<f4', 'fortran_order': False, 'shape': (1,), }   \n", "\0\0\xc0\x3f", 4, "f32 1: 1.5"},
        {2, "{'descr': '>i2', 'fortran_order': False, 'shape': (2,), }\n", "\1\0\xff\xfe", 4, "i16 2: 256 -2"},
        {3, "{'descr': '|b1', 'fortran_order': False, 'shape': (), }\n", "\1", 1, "u8 1: 1"},
        {1, "{'descr': '|u1', 'fortran_order': True, 'shape': (2, 3), }", "\1\4\2\5\3\6", 6, "u8 2x3: 1 2 3 4 5 6"},
        {1, "{\"shape\":(1L,1L),\"fortran_order\":False,\"descr\":\"|V2\"}", "\x80\x3f", 2, "bf16 1x1: 1"},
        {1, "{'descr': '<f8', 'fortran_order': True, 'shape': (0, 2), }", "", 0, "f64 0x2"},
    };
    for (size_t f = 0; f < G_N_ELEMENTS(FILES); f++)
        assert_holds(fixture, write_npy(fixture, FILES[f].version, FILES[f].header, FILES[f].elements, FILES[f].size),
                     FILES[f].expected);
}

static void assert_refused(Fixture *fixture, const char *path, const char *cause) {
    DataFile file;
    g_assert_false(data_probe(path, NOWHERE, &file, fixture->diags));
    assert_reported(fixture, arena_printf(fixture->arena, "0:0 file: *%s*%s*", path, cause));
}

static void assert_header_refused(Fixture *fixture, const char *descr, const char *shape, const char *cause) {
    const char *header =
        arena_printf(fixture->arena, "{'descr': %s, 'fortran_order': False, 'shape': %s}", descr, shape);
    assert_refused(fixture, write_npy(fixture, 1, header, "1234", 4), cause);
}

DATA_TEST(test_odd_files) {
    assert_header_refused(fixture, "'<f4'", "(2,)",
                          "is cut short: its header promises 8 bytes of data, and it holds 4");
    assert_header_refused(fixture, "'|u1'", "(3,)", "more than one array's bytes");
    assert_header_refused(fixture, "'<U4'", "(1,)", "NumPy's type '<U4'");
    assert_header_refused(fixture, "'|O'", "(1,)", "NumPy's type '|O'");
    assert_header_refused(fixture, "[('a', '<f4')]", "(1,)", "holds records");
    assert_header_refused(fixture, "'<f4'", "(-1,)", "malformed at byte 61");
    assert_header_refused(fixture, "'<f4'", "(1, 1, 1, 1, 1, 1, 1, 1, 1)", "more than the 8 dimensions");
    assert_header_refused(fixture, "'<f4'", "(4611686018427387905,)", "too large");
    assert_refused(fixture, write_npy(fixture, 1, "{'descr': '<f4', 'shape': ()}", "1234", 4), "malformed");
    assert_refused(fixture, write_npy(fixture, 4, "", "", 0), "version 4.0");
    assert_refused(fixture, write_file(fixture, "a.npy", "\x93NUMPY\1\0\x40\0{", 11), "cut short inside its header");
    assert_refused(fixture, write_file(fixture, "a.npy", "PK\3\4", 4), "zip archive");
    assert_refused(fixture, write_file(fixture, "a.npy", "", 0), "does not start as a .npy file does");
    assert_refused(fixture, path_of(fixture, "missing.bin"), "No such file");
    assert_refused(fixture, g_get_user_cache_dir(), "it is a directory");
    g_assert_no_errno(mkfifo(path_of(fixture, "pipe"), 0600));
    assert_refused(fixture, path_of(fixture, "pipe"), "it is not a regular file");
}

DATA_TEST(test_raw_file) {
    DataFile file;
    g_assert_true(data_probe(write_file(fixture, "a.bin", "\1\0\2\0", 4), NOWHERE, &file, fixture->diags));
    g_assert_true(!file.is_npy && file.bytes == 4);
    const Buffer buffer = buffer_of(DTYPE_U16, 2, (Contents){CONTENTS_FILE, .file = &file});
    const uint8_t *bytes = filled(fixture, &buffer);
    g_assert_cmpmem(bytes, 4, "\1\0\2\0", 4);
    write_file(fixture, "a.bin", "\1", 1);
    g_assert_null(filled(fixture, &buffer));
    assert_reported(fixture, "0:0 file: *has changed in size*");
}

// Saves a view of three rows of four u8, which hold their indexes.
static const char *save(Fixture *fixture, View view, const char *name) {
    Buffer buffer = buffer_of(DTYPE_U8, 12, contents_of(fixture, "i", 12));
    buffer.shape = (Shape){2, {3, 4}};
    const Save request = {.view = view, .path = path_of(fixture, name), .dtype = DTYPE_U8};
    return data_save(&request, &buffer, filled(fixture, &buffer), fixture->diags) ? request.path : NULL;
}

static void assert_contents(const char *path, const char *expected, size_t expected_size) {
    g_autofree char *contents = NULL;
    size_t size;
    g_assert_true(g_file_get_contents(path, &contents, &size, NULL));
    g_assert_cmpmem(contents, size, expected, expected_size);
}

DATA_TEST(test_save) {
    const View rectangle = {.first = 5, .end = 11};
    assert_holds(fixture, save(fixture, rectangle, "a.npy"), "u8 2x2: 5 6 9 10");
    assert_holds(fixture, save(fixture, (View){.fixed = 2, .first = 1, .end = 10}, "a.npy"), "u8 3: 1 5 9");
    assert_contents(save(fixture, rectangle, "a.bin"), "\5\6\11\12", 4);
    assert_contents(save(fixture, (View){.fixed = 1, .first = 4, .end = 8}, "a.bin"), "\4\5\6\7", 4);
    assert_contents(save(fixture, (View){.first = 4, .end = 4}, "a.bin"), "", 0);
    static const char SCALAR[] = "\x93NUMPY\1\0\x76\0{'descr': '|u1', 'fortran_order': False, 'shape': (), }"
                                 "                                                              \n\7";
    assert_contents(save(fixture, (View){.fixed = 3, .first = 7, .end = 8}, "a.npy"), SCALAR, sizeof SCALAR - 1);
    g_assert_null(save(fixture, rectangle, "missing/a.npy"));
    assert_reported(fixture, "0:0 file: cannot write *");
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    ADD_DATA_TEST("/files/read-npy", test_read_npy);
    ADD_DATA_TEST("/files/odd", test_odd_files);
    ADD_DATA_TEST("/files/raw", test_raw_file);
    ADD_DATA_TEST("/files/save", test_save);
    return run_tests_in_scratch_folder();
}
