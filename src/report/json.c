// Makes JSON values and prints them on one line.
#include "forms.h"

#include <math.h>

json_t *json_text(const char *text) {
    if (!text)
        return json_null();
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return json_string(valid);
}

json_t *json_texts(const GPtrArray *texts) {
    json_t *list = json_array();
    for (uint32_t i = 0; i < texts->len; i++)
        json_array_append_new(list, json_text(texts->pdata[i]));
    return list;
}

json_t *json_number(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *json_time(double microseconds) {
    return json_number(round(microseconds * 1e3) / 1e3);
}

json_t *stats_json(const Stats *stats, bool has_samples) {
    if (!stats->count)
        return json_null();
    json_t *interval =
        isnan(stats->ci95[0]) ? json_null() : json_pack("[oo]", json_time(stats->ci95[0]), json_time(stats->ci95[1]));
    json_t *object = json_pack("{so so so so so so so so so}", "median", json_time(stats->median), "mean",
                               json_time(stats->mean), "stddev", json_time(stats->stddev), "min", json_time(stats->min),
                               "max", json_time(stats->max), "p5", json_time(stats->p5), "p95", json_time(stats->p95),
                               "ci95", interval, "drift", json_time(stats->drift));
    if (has_samples) {
        json_t *samples = json_array();
        for (uint32_t i = 0; i < stats->count; i++)
            json_array_append_new(samples, json_time(stats->samples[i]));
        json_object_set_new(object, "raw", samples);
    }
    return object;
}

static bool needs_all_digits(double real) {
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    return g_ascii_strtod(g_ascii_formatd(text, sizeof text, "%.15g", real), NULL) != real;
}

// jansson has one precision for a whole text. With 15 digits some reals would change, and with 17, 0.1 would read
// 0.10000000000000001, which jq 1.7 holds to be another number. So it is given each scalar by itself.
static void print_value(json_t *value) {
    if (json_is_array(value)) {
        putchar('[');
        for (size_t i = 0; i < json_array_size(value); i++) {
            fputs(i ? "," : "", stdout);
            print_value(json_array_get(value, i));
        }
        putchar(']');
    } else if (json_is_object(value)) {
        putchar('{');
        for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
            json_auto_t *key = json_string(json_object_iter_key(at));
            fputs(at == json_object_iter(value) ? "" : ",", stdout);
            print_value(key);
            putchar(':');
            print_value(json_object_iter_value(at));
        }
        putchar('}');
    } else {
        const int digits = needs_all_digits(json_real_value(value)) ? 17 : 15;
        json_dumpf(value, stdout, JSON_ENCODE_ANY | JSON_REAL_PRECISION(digits));
    }
}

void json_print_line(json_t *value) {
    print_value(value);
    putchar('\n');
    json_decref(value);
}
