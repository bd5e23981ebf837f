// What a compiler is given: a module's options, each as one word, and the files that it names.
#pragma once

#include "compile/compile.h"

#include <glib.h>
#include <stdint.h>

// What follows `prefix`, or NULL if the text starts otherwise.
const char *after_prefix(const char *text, const char *prefix);
// Whether the regular expression matches anywhere in the text, which need not be UTF-8.
bool matches(const char *pattern, const char *text);

// Joins each option to its value, under one spelling: "-IDIR", "-DNAME", "--pre-include=FILE", "--gpu-architecture=X".
// Paths then start from the working directory. The array owns the words.
GPtrArray *options_normalize(const ModuleSpec *spec);
// The options in a list such as that of -Xptxas, which spaces or commas separate. Some may be empty.
GStrv options_split(const char *list);
// What follows `prefix` in the last option that starts so, or NULL.
const char *options_find(const GPtrArray *options, const char *prefix);
// Whether one of the normalized options adds a header, or a folder of headers.
bool options_name_headers(const GPtrArray *options);

// Reports each normalized option that lacks its value or could make NVRTC write a file. True if there is none.
bool options_check(const GPtrArray *options, Place place, Diagnostics *diags);

// Appends a copy of each word, up to a NULL, to a command that owns its words.
void add_words(GPtrArray *command, const char *const *words);
// A module's `libraries` as options for a linker: -lNAME, or an absolute path. The array owns the words.
GPtrArray *libraries_to_options(const ModuleSpec *spec);
// Appends the path of each file that a preprocessor says in its output that it has entered.
void preprocessed_list_files(const char *text, const char *directory, GPtrArray *paths);
// A string literal that a compiler reads back as these bytes. The caller frees it.
char *c_string(const char *text);

#define OPTION_PTXAS "--ptxas-options="
#define OPTION_HOST "--compiler-options="
#define OPTION_FRONT_END "--cudafe-options="
#define OPTION_GENCODE "--generate-code="
#define OPTION_RELOCATABLE "--relocatable-device-code="
#define OPTION_ARCH "--gpu-architecture="
#define OPTION_PRE_INCLUDE "--pre-include="

// Reads a regular file, since a pipe or a device may never end. A NUL follows the bytes. On failure it returns NULL
// and sets `reason`, if that is not NULL.
GBytes *file_read(const char *path, const char **reason);
// As file_read, for source: without a byte order mark, and with no NUL inside.
GBytes *file_read_text(const char *path, const char **reason);
