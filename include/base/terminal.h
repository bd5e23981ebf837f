// Colour and progress, which appear on a terminal only.
#pragma once

#include <stdio.h>

typedef enum { STYLE_PLAIN, STYLE_BOLD, STYLE_DIM, STYLE_GOOD, STYLE_BAD, STYLE_WARNING, STYLE_NOTE } Style;

// The escape sequence, or "" where `out` is no terminal or NO_COLOR is set.
const char *terminal_style(FILE *out, Style style);

// Draws a bar on standard error, once the process has run long enough for one to help. Cheap to call often.
void progress_show(const char *label, double fraction);
// From now on the bar shows that `part` of `count` parts are done, and ignores fractions. A count of 0 ends that.
void progress_enter(unsigned part, unsigned count);
void progress_clear(void);
