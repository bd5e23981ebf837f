// Looks up words, suggests near misses, and formats text and quantities for people.
#include "base/text.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { LONGEST_COMPARED = 64 };

static char folded(char character) {
    return (char)(character == '-' ? '_' : g_ascii_tolower(character));
}

static bool is_among(const char *spellings, const char *text) {
    while (spellings) {
        size_t i = 0;
        while (text[i] && text[i] != ' ' && folded(text[i]) == folded(spellings[i]))
            i++;
        if (!text[i] && (!spellings[i] || spellings[i] == ' '))
            return true;
        spellings = strchr(spellings + i, ' ');
        spellings = spellings ? spellings + 1 : NULL;
    }
    return false;
}

int word_find(const Word *words, const char *text) {
    for (int i = 0; words[i].name; i++)
        if (is_among(words[i].name, text) || is_among(words[i].aliases, text))
            return i;
    return -1;
}

int word_read(const Word *words, const char *text, const char *what, Place place, Diagnostics *diags) {
    const int found = word_find(words, text);
    if (found >= 0)
        return found;
    Suggestion suggestion = {.wanted = text};
    g_autoptr(GString) all = g_string_new(NULL);
    for (int i = 0; words[i].name; i++) {
        suggestion_offer(&suggestion, words[i].name);
        g_string_append_printf(all, "%s%s", i ? ", " : "", words[i].name);
    }
    Diagnostic *error = diag_error(diags, DIAG_BAD_VALUE, place, "unknown %s '%s'", what, text);
    diag_suggest(diag_help(error, "use one of %s", all->str), &suggestion);
    return -1;
}

// Insertions, deletions, replacements and swaps of neighbours, ignoring letter case.
static uint32_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length) {
    uint8_t cost[LONGEST_COMPARED + 1][LONGEST_COMPARED + 1];
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            if (!i || !j) {
                cost[i][j] = (uint8_t)(i + j);
                continue;
            }
            int best = cost[i - 1][j - 1] + (folded(a[i - 1]) != folded(b[j - 1]));
            best = MIN(best, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = (uint8_t)best;
        }
    }
    return cost[a_length][b_length];
}

void suggestion_offer(Suggestion *suggestion, const char *candidate) {
    const size_t wanted_length = strlen(suggestion->wanted);
    const size_t length = strlen(candidate);
    const size_t longer = MAX(length, wanted_length);
    const size_t allowed = (longer + 1) / 3;
    if (longer > LONGEST_COMPARED || longer - MIN(length, wanted_length) > allowed)
        return;
    const uint32_t distance = edit_distance(suggestion->wanted, wanted_length, candidate, length);
    if (distance > allowed)
        return;
    // Ties go by name, so that the order of the offers does not matter.
    if (!suggestion->best || distance < suggestion->distance ||
        (distance == suggestion->distance && strcmp(candidate, suggestion->best) < 0)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}

Diagnostic *diag_suggest(Diagnostic *diagnostic, const Suggestion *suggestion) {
    return suggestion->best ? diag_help(diagnostic, "did you mean '%s'?", suggestion->best) : diagnostic;
}

const char *printable_except(const char *text, const char *kept) {
    g_autoptr(GString) shown = g_string_new(NULL);
    for (const char *at = text; *at;) {
        const gunichar character = g_utf8_get_char_validated(at, -1);
        const bool is_valid = g_unichar_validate(character);
        const char *end = is_valid ? g_utf8_next_char(at) : at + 1;
        const bool is_plain = (is_valid && !g_unichar_iscntrl(character)) || strchr(kept, *at);
        for (; at < end; at++) {
            if (is_plain)
                g_string_append_c(shown, *at);
            else
                g_string_append_printf(shown, "\\x%02x", (uint8_t)*at);
        }
    }
    return shown->len == strlen(text) ? text : g_intern_string(shown->str);
}

size_t byte_order_mark_length(const char *text, size_t size) {
    const size_t length = strlen(BYTE_ORDER_MARK);
    return size >= length && memcmp(text, BYTE_ORDER_MARK, length) == 0 ? length : 0;
}

bool text_is_identifier(const char *text) {
    if (!*text || g_ascii_isdigit(*text))
        return false;
    while (g_ascii_isalnum(*text) || *text == '_')
        text++;
    return !*text;
}

const char *plural(uint64_t count) {
    return count == 1 ? "" : "s";
}

ShortText format_time(double microseconds) {
    const double size = fabs(microseconds);
    const double scaled = size >= 1e6 ? microseconds / 1e6 : size >= 1e3 ? microseconds / 1e3 : microseconds;
    const char *unit = size >= 1e6 ? "s" : size >= 1e3 ? "ms" : "µs";
    const int decimals = fabs(scaled) >= 100 ? 1 : fabs(scaled) >= 10 || size < 1e3 ? 2 : 3;
    ShortText result;
    g_snprintf(result.text, sizeof result.text, "%.*f %s", decimals, scaled, unit);
    return result;
}

ShortText format_bytes(uint64_t bytes) {
    static const char *const UNITS[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double scaled = (double)bytes;
    size_t unit = 0;
    for (; scaled >= 1024; unit++)
        scaled /= 1024;
    ShortText result;
    g_snprintf(result.text, sizeof result.text, "%.*f %s", scaled == floor(scaled) ? 0 : 1, scaled, UNITS[unit]);
    return result;
}

ShortText format_rate(double per_second, const char *unit) {
    static const char *const PREFIXES[] = {"", "k", "M", "G", "T", "P", "E"};
    size_t prefix = 0;
    for (; per_second >= 999.5 && prefix + 1 < G_N_ELEMENTS(PREFIXES); prefix++)
        per_second /= 1000;
    ShortText result;
    g_snprintf(result.text, sizeof result.text, "%.3g %s%s/s", per_second, PREFIXES[prefix], unit);
    return result;
}

ShortText format_count(uint64_t count) {
    char digits[24];
    const int length = g_snprintf(digits, sizeof digits, "%" PRIu64, count);
    ShortText result = {0};
    for (int i = 0, at = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            result.text[at++] = ',';
        result.text[at++] = digits[i];
    }
    return result;
}
