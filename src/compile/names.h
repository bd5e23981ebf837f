// C++ names as text.
#pragma once

#include <glib.h>
#include <stdbool.h>

// A form in which spellings of one C++ name compare equal. The caller frees it, and the next.
char *name_normalize(const char *name);
// "swish" of "ops::swish<__half, 4>".
char *name_identifier(const char *name);

static inline bool is_name_character(char c) {
    return g_ascii_isalnum(c) || c == '_' || c == '$';
}
