// Draws colour and the progress bar where there is a terminal.
#include "base/terminal.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <unistd.h>

enum { BAR_COLUMNS = 24, QUIET_START_US = 400000, REDRAW_US = 100000 };

static int64_t next_draw;
static bool is_drawn;
static unsigned current_part;
static unsigned part_count;

static bool is_terminal(FILE *out) {
    return isatty(fileno(out)) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

const char *terminal_style(FILE *out, Style style) {
    static const char *const SEQUENCES[] = {
        [STYLE_PLAIN] = "\033[0m",   [STYLE_BOLD] = "\033[1m",   [STYLE_DIM] = "\033[2m",
        [STYLE_GOOD] = "\033[1;32m", [STYLE_BAD] = "\033[1;31m", [STYLE_WARNING] = "\033[1;33m",
        [STYLE_NOTE] = "\033[1;36m",
    };
    const char *no_color = g_getenv("NO_COLOR");
    return is_terminal(out) && !(no_color && *no_color) ? SEQUENCES[style] : "";
}

void progress_show(const char *label, double fraction) {
    const int64_t now = g_get_monotonic_time();
    if (!next_draw)
        next_draw = is_terminal(stderr) ? now + QUIET_START_US : INT64_MAX;
    if (now < next_draw)
        return;
    next_draw = now + REDRAW_US;
    fraction = CLAMP(fraction, 0, 1);
    g_autofree char *part = part_count ? g_strdup_printf("%u of %u: ", current_part + 1, part_count) : g_strdup("");
    if (part_count)
        fraction = (double)current_part / part_count;
    char bar[BAR_COLUMNS + 1] = {0};
    for (int i = 0; i < BAR_COLUMNS; i++)
        bar[i] = i < fraction * BAR_COLUMNS ? '#' : '.';
    fprintf(stderr, "\r[%s] %3.0f%% %s%.30s\033[K", bar, 100 * fraction, part, label);
    is_drawn = true;
}

void progress_enter(unsigned part, unsigned count) {
    current_part = part;
    part_count = count;
    if (count)
        progress_show("starting", 0);
}

void progress_clear(void) {
    if (is_drawn)
        fputs("\r\033[K", stderr);
    is_drawn = false;
}
