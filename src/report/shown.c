// Prints the views of --show, as text and as JSON.
#include "forms.h"

#include "base/terminal.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

// Up to so many values are all printed. Of more, the first few are, and a summary.
enum { MOST_PRINTED = 128, FIRST_PRINTED = 16, VALUES_IN_LINE = 8 };

static void print_values(const ShownView *shown, uint64_t count) {
    const uint64_t row = shown->shape.rank > 1 ? shown->shape.extent[shown->shape.rank - 1] : count;
    int width = 0;
    for (uint64_t i = 0; i < count; i++)
        width = MAX(width, (int)strlen(dtype_format(shown->dtype, shown->values[i]).text));
    for (uint64_t i = 0; i < count; i++) {
        if (i % row % VALUES_IN_LINE == 0)
            printf("\n    %3" PRIu64 ":", i);
        printf(" %*s", width, dtype_format(shown->dtype, shown->values[i]).text);
    }
}

void print_shown(const ShownView *shown) {
    const uint64_t count = shape_count(&shown->shape);
    printf("\n  %s%s%s: %s", terminal_style(stdout, STYLE_BOLD), printable(shown->view),
           terminal_style(stdout, STYLE_PLAIN), dtype_name(shown->dtype));
    for (uint32_t d = 0; d < shown->shape.rank; d++)
        printf("%s%" PRIu64 "%s", d ? ", " : "[", shown->shape.extent[d], d + 1 == shown->shape.rank ? "]" : "");
    print_values(shown, count > MOST_PRINTED ? FIRST_PRINTED : count);
    if (count > MOST_PRINTED) {
        printf(" ...\n    ");
        if (!isnan(shown->mean))
            printf("from %s to %s, mean %.6g; ", dtype_format(shown->dtype, shown->min).text,
                   dtype_format(shown->dtype, shown->max).text, shown->mean);
        printf("%s zero%s", format_count(shown->zeros).text, plural(shown->zeros));
        if (dtype_is_real(shown->dtype))
            printf(", %s NaN%s, %s infinite", format_count(shown->nans).text, plural(shown->nans),
                   format_count(shown->infinities).text);
    }
    putchar('\n');
}

// JSON has no NaN or infinity, and jansson no integer from 2^63 on, so those are text.
static json_t *value_json(DType dtype, Number value) {
    const ShortText text = dtype_format(dtype, value);
    if (value.kind == NUMBER_INTEGER)
        return json_integer(value.integer);
    return value.kind == NUMBER_REAL && isfinite(value.real) ? json_real(g_ascii_strtod(text.text, NULL))
                                                             : json_string(text.text);
}

json_t *shown_json(const GArray *all) {
    json_t *list = json_array();
    for (uint32_t k = 0; k < all->len; k++) {
        const ShownView *shown = &g_array_index(all, ShownView, k);
        const uint64_t count = shape_count(&shown->shape);
        json_t *shape = json_array();
        json_t *values = json_array();
        for (uint32_t d = 0; d < shown->shape.rank; d++)
            json_array_append_new(shape, json_integer((json_int_t)shown->shape.extent[d]));
        for (uint64_t i = 0; i < MIN(count, MOST_SHOWN_VALUES); i++)
            json_array_append_new(values, value_json(shown->dtype, shown->values[i]));
        const bool has_range = !isnan(shown->mean);
        json_array_append_new(list, json_pack("{so ss so sI so so so so sI sI sI}", "view", json_text(shown->view),
                                              "dtype", dtype_name(shown->dtype), "shape", shape, "elements",
                                              (json_int_t)count, "values", values, "min",
                                              has_range ? value_json(shown->dtype, shown->min) : json_null(), "max",
                                              has_range ? value_json(shown->dtype, shown->max) : json_null(), "mean",
                                              json_number(shown->mean), "nans", (json_int_t)shown->nans, "infinities",
                                              (json_int_t)shown->infinities, "zeros", (json_int_t)shown->zeros));
    }
    return list;
}
