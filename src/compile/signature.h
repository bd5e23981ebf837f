// What mangled names say: the C++ name, and the types of the parameters.
#pragma once

#include "base/arena.h"
#include "compile/compile.h"

#include <glib.h>
#include <stdbool.h>

// A form in which spellings of one C++ name compare equal. The caller frees it, and the next.
char *name_normalize(const char *name);
// "swish" of "ops::swish<__half, 4>".
char *name_identifier(const char *name);

static inline bool is_name_character(char c) {
    return g_ascii_isalnum(c) || c == '_' || c == '$';
}

// An empty kernel template. The name of its instance for a kernel's type spells that type out, even for an
// extern "C" kernel, and with the types that depend on template arguments resolved.
#define SIGNATURE_PROBE "cugraphrun_signature"
// Its `type` is a kernel's with an integer in place of each enum, which a mangled name cannot tell from a struct.
#define SIGNATURE_WITHOUT_ENUMS "cugraphrun_without_enums"

// `symbol` is the kernel's own or that of its probe. A parameter whose type cannot be read, or disagrees with the size
// that it already has, is left as it is.
void signature_read(const char *symbol, Parameter *parameters, uint32_t count, Arena *arena);
