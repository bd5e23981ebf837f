// Data files: what one holds, and saving one.
#include "data/data.h"

#include "base/output.h"
#include "file.h"
#include "gather.h"
#include "npy.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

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
    // An archive would pass for raw data, and its error be one of size.
    if (!path_is_npy(path) && !g_str_has_suffix(path, ".npz"))
        return true;
    g_autofree char *problem = npy_read_header((const uint8_t *)g_mapped_file_get_contents(mapping), file->bytes, file);
    if (problem)
        diag_error(diags, DIAG_FILE, place, "%s %s", path, problem);
    return !problem;
}

bool data_save(const Save *save, const Buffer *buffer, const uint8_t *bytes, Diagnostics *diags) {
    const size_t size = dtype_size(buffer->dtype);
    const uint64_t count = view_count(save->view, &buffer->shape);
    const bool is_npy = path_is_npy(save->path);
    if (!is_npy && count && view_is_contiguous(save->view, &buffer->shape))
        return output_write(save->path, bytes + save->view.first * size, count * size, save->place, diags);

    const Shape shape = view_shape(save->view, &buffer->shape);
    g_autoptr(GString) header = is_npy ? npy_header(buffer->dtype, &shape) : g_string_new(NULL);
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
