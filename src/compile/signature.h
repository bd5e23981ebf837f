// What mangled names say: the C++ name, and the types of the parameters.
#pragma once

#include "base/arena.h"
#include "compile/compile.h"

#include <glib.h>
#include <stdbool.h>

// Whether `name` is the symbol itself, or any spelling of its C++ name.
bool symbol_has_name(const char *symbol, const char *name);
// "swish" of "ops::swish<__half, 4>". The caller frees it.
char *name_identifier(const char *name);

static inline bool is_name_character(char c) {
    return g_ascii_isalnum(c) || c == '_' || c == '$';
}

// An empty kernel template. The name of its instance for a kernel's type spells that type out, even for an
// extern "C" kernel, and with the types that depend on template arguments resolved.
#define SIGNATURE_PROBE "cugraphrun_signature"
// A template whose `type` is a kernel's type with an integer in place of each enum. A mangled name cannot tell an enum
// from a struct.
#define SIGNATURE_WITHOUT_ENUMS "cugraphrun_without_enums"

// A template whose `type` is the integer behind an enum, and any other type itself.
#define PASSED_TEMPLATE                                                                                                \
    "template <class T, bool = __is_enum(T)> struct cugraphrun_passed { typedef T type; };\n"                          \
    "template <class T> struct cugraphrun_passed<T, true> { typedef __underlying_type(T) type; };\n"

// nvcc cannot be asked for a symbol, so two more probes carry the number of a question in theirs. The first has the
// parameters of the kernel or the call, and the second has the kernel as a template argument.
#define PARAMETERS_PROBE SIGNATURE_PROBE "_parameters"
#define NAME_PROBE SIGNATURE_PROBE "_name"

// The kernel's name in the symbol of a NAME_PROBE, for the caller to free, or NULL.
char *name_in_probe(const char *symbol);
// In relocatable code, a static symbol has its file's identity in front. This is the rest.
const char *symbol_without_file(const char *symbol);
// The types of a function's parameters as the demangler spells them; none if the symbol does not say.
GPtrArray *signature_types(const char *symbol);
// `type` is spelt as by the demangler, "float const*", and is overwritten.
Parameter signature_describe(char *type, uint32_t size, Arena *arena);

// `symbol` is the kernel's own or that of its probe. A parameter whose type cannot be read, or disagrees with the size
// that it already has, is left as it is.
void signature_read(const char *symbol, Parameter *parameters, uint32_t count, Arena *arena);
