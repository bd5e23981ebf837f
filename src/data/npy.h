// The header of NumPy's .npy files, versions 1 to 3.
#pragma once

#include "model/buffer.h"

bool path_is_npy(const char *path);
// Reads the header of a whole file. Returns NULL, or what is wrong, to follow the file's name; the caller frees it.
char *npy_read_header(const uint8_t *bytes, size_t size, DataFile *file);
// The shape may have rank 0.
GString *npy_header(DType dtype, const Shape *shape);
