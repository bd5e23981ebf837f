// JSON on one line.
#pragma once

#include "result/result.h"

#include <jansson.h>
#include <stdbool.h>

// Null for NULL. Bytes that are not UTF-8, as a path may have, become U+FFFD.
json_t *json_text(const char *text);
// Null where it is not finite.
json_t *json_number(double value);
// To the nanosecond.
json_t *json_time(double microseconds);
// Null if there are no samples.
json_t *stats_json(const Stats *stats, bool has_samples);
// Prints it on standard output, and drops the reference.
void json_print_line(json_t *value);
