#include "surrogates.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

enum { ESCAPE_LENGTH = sizeof "\\ud83d" - 1, PAIR_LENGTH = 2 * ESCAPE_LENGTH };

// The code unit of the escape at `at`, or 0 if that is not a \u.
static uint32_t escaped_unit(const char *at) {
    uint32_t unit = 0;
    for (int i = 2; at[1] == 'u' && i < ESCAPE_LENGTH; i++)
        unit = unit * 16 + (uint32_t)g_ascii_xdigit_value(at[i]);
    return unit;
}

GBytes *surrogates_join(GBytes *bytes) {
    size_t size = 0;
    const char *json = g_bytes_get_data(bytes, &size);
    // In YAML at large a backslash may be plain text. In JSON each one starts a whole escape, and surrogates pair up.
    json_auto_t *parsed = json_loadb(json, size, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL);
    if (!parsed)
        return NULL;
    GString *out = g_string_sized_new(size);
    for (const char *at = json; at < json + size;) {
        const uint32_t unit = *at == '\\' ? escaped_unit(at) : 0;
        if (unit >= 0xd800 && unit < 0xdc00) {
            const uint32_t low = escaped_unit(at + ESCAPE_LENGTH);
            g_string_append_printf(out, "\\U%08x", 0x10000 + ((unit - 0xd800) << 10) + (low - 0xdc00));
            at += PAIR_LENGTH;
            continue;
        }
        const bool is_quote = *at == '"';
        const int length = *at == '\\' ? 2 : 1;
        g_string_append_len(out, at, length);
        at += length;
        while (is_quote && out->len < (size_t)(at - json))
            g_string_append_c(out, ' ');
    }
    return g_string_free_to_bytes(out);
}
