// Two idioms that C makes long. DEFINE_ORDER needs no GLib, so the capture library may use it.
#pragma once

// Defines a comparison for qsort and its kin, by a key that is written in terms of `item`, which points to a `Type`.
#define DEFINE_ORDER(name, Type, key)                                                                                  \
    static int name(const void *left, const void *right) {                                                             \
        __typeof__(Type) const *item = left;                                                                           \
        const __auto_type first = (key);                                                                               \
        item = right;                                                                                                  \
        return (first > (key)) - (first < (key));                                                                      \
    }

// In a function that takes a printf format and `...`: the formatted text, for the caller to free.
#define FORMAT_ARGUMENTS(format)                                                                                       \
    ({                                                                                                                 \
        va_list arguments_;                                                                                            \
        va_start(arguments_, format);                                                                                  \
        char *text_ = g_strdup_vprintf(format, arguments_);                                                            \
        va_end(arguments_);                                                                                            \
        text_;                                                                                                         \
    })
