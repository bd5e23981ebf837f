// Words from a fixed set, "did you mean", and quantities with their units.
#pragma once

#include "base/diag.h"
#include "base/macros.h"

// A table of words ends with a NULL name. A word's value is its index.
typedef struct {
    const char *name;
    const char *aliases; // other spellings, separated by spaces; may be NULL
} Word;

// Ignores letter case and takes '-' for '_'. Returns -1 if there is none.
int word_find(const Word *words, const char *text);
// As word_find, and reports a miss. `what` is a noun: "node type".
int word_read(const Word *words, const char *text, const char *what, Place place, Diagnostics *diags);

// Start with {.wanted = name} and offer each candidate; `best` stays NULL unless one is close.
typedef struct {
    const char *wanted;
    const char *best;
    uint32_t distance;
} Suggestion;

void suggestion_offer(Suggestion *suggestion, const char *candidate);
// Sets the help to "did you mean", if there is a candidate.
Diagnostic *diag_suggest(Diagnostic *diagnostic, const Suggestion *suggestion);

// Editors may start a file of UTF-8 with this.
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
// 0 if the text does not start with one.
size_t byte_order_mark_length(const char *text, size_t size);

bool text_is_identifier(const char *text);
// The text as it may go to a terminal: control characters and bytes that are not UTF-8 are spelt out, as in \x1b. Those
// in `kept`, such as "\n", stay as they are. The result is `text` itself, or lasts as long as the process.
const char *printable_except(const char *text, const char *kept);

static inline const char *printable(const char *text) {
    return printable_except(text, "");
}
// "" or "s".
const char *plural(uint64_t count);

// Returned by value, so that `format_time(us).text` can stand in a call.
typedef struct {
    char text[40];
} ShortText;

ShortText format_time(double microseconds);
ShortText format_bytes(uint64_t bytes);
ShortText format_count(uint64_t count);
// "2.51 TB/s" for the unit "B", in powers of ten.
ShortText format_rate(double per_second, const char *unit);
