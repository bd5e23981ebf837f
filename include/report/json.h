// JSON on one line.
#pragma once

#include <jansson.h>
#include <stdbool.h>

// Null for NULL. Bytes that are not UTF-8, as a path may have, become U+FFFD.
json_t *json_text(const char *text);
// Null where it is not finite.
json_t *json_number(double value);
// To the nanosecond.
json_t *json_time(double microseconds);
// Prints it on standard output, and drops the reference.
void json_print_line(json_t *value);
