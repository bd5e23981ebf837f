// A module's compiler options, each as one word.
#pragma once

#include "compile/compile.h"

// Joins each option to its value, under one spelling: "-IDIR", "-DNAME", "--pre-include=FILE", "--gpu-architecture=X".
// Paths then start from the working directory. The array owns the words.
GPtrArray *options_normalize(const ModuleSpec *spec);
// What follows `prefix`, or NULL if the option starts otherwise.
const char *option_value(const char *option, const char *prefix);
// What follows `prefix` in the last option that starts so, or NULL.
const char *options_find(const GPtrArray *options, const char *prefix);
// Whether one of the normalized options adds a header, or a folder of headers.
bool options_name_headers(const GPtrArray *options);

// Reports each normalized option that lacks its value or could make NVRTC write a file. True if there is none.
bool options_check(const GPtrArray *options, Place place, Diagnostics *diags);

#define OPTION_ARCH "--gpu-architecture="
#define OPTION_PRE_INCLUDE "--pre-include="
