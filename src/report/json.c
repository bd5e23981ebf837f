#include "report/json.h"

#include <glib.h>
#include <math.h>

json_t *json_text(const char *text) {
    if (!text)
        return json_null();
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return json_string(valid);
}

json_t *json_number(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *json_time(double microseconds) {
    return json_number(round(microseconds * 1e3) / 1e3);
}

static bool needs_all_digits(json_t *value) {
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    const double real = json_real_value(value);
    bool needs = g_ascii_strtod(g_ascii_formatd(text, sizeof text, "%.15g", real), NULL) != real;
    for (size_t i = 0; i < json_array_size(value) && !needs; i++)
        needs = needs_all_digits(json_array_get(value, i));
    for (void *at = json_object_iter(value); at && !needs; at = json_object_iter_next(value, at))
        needs = needs_all_digits(json_object_iter_value(at));
    return needs;
}

void json_print_line(json_t *value) {
    // With 17 digits 0.1 reads 0.10000000000000001, so they are used only where 15 would change a number.
    json_dumpf(value, stdout, JSON_COMPACT | JSON_REAL_PRECISION(needs_all_digits(value) ? 17 : 15));
    putchar('\n');
    json_decref(value);
}
