// Any .npy file is refused with a message, or fills a buffer that then equals it.
#include "data/data.h"

#include <sys/mman.h>
#include <unistd.h>

static char *path;
static int descriptor;

static void remove_link(void) {
    unlink(path);
}

// A file in memory, under a name that ends in .npy.
static void make_file(void) {
    descriptor = memfd_create("npy", 0);
    path = g_strdup_printf("%s/fuzz-%d.npy", g_get_tmp_dir(), getpid());
    g_autofree char *target = g_strdup_printf("/proc/self/fd/%d", descriptor);
    g_assert_no_errno(symlink(target, path));
    g_assert_no_errno(atexit(remove_link));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!path)
        make_file();
    g_assert_no_errno(ftruncate(descriptor, (off_t)size));
    g_assert_true(pwrite(descriptor, data, size, 0) == (ssize_t)size);

    g_autoptr(Diagnostics) diags = diagnostics_new(false);
    DataFile file;
    if (!data_probe(path, NOWHERE, &file, diags)) {
        g_assert_cmpuint(diag_count(diags), ==, 1);
        return 0;
    }
    const Buffer buffer = {"x", .dtype = file.dtype, .shape = file.shape, .init = {CONTENTS_FILE, .file = &file}};
    g_assert_true(buffer_bytes(&buffer) == file.bytes && file.offset + file.bytes == size);
    g_autofree uint8_t *bytes = g_malloc(file.bytes);
    g_assert_true(data_fill(&buffer, bytes, diags));
    const uint8_t *const current[] = {bytes};
    const Expectation expectation = {"x", .view = view_whole(0, &buffer.shape), .equals = buffer.init};
    g_assert_true(data_check(&expectation, &buffer, &(Arrays){current}, "", diags).ok);
    return 0;
}
