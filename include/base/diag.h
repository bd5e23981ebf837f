// Errors and warnings with their places in the source, and the exit status that they add up to.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

// Lines and columns count from 1, columns in characters. Line 0 is the whole source; source 0 is none.
typedef struct {
    uint32_t line;
    uint32_t column;
    uint16_t source;
    uint16_t width;
} Place;

#define NOWHERE ((Place){0})

typedef enum {
    STATUS_OK = 0,
    STATUS_UNMET = 1,
    STATUS_BAD_INPUT = 2,
    STATUS_FAILED = 3,
    STATUS_TIMEOUT = 4,
    STATUS_UNAVAILABLE = 5,
    STATUS_UNCLEAR = 6,
} ExitStatus;

typedef enum {
    DIAG_SYNTAX,
    DIAG_UNKNOWN_KEY,
    DIAG_DUPLICATE_KEY,
    DIAG_MISSING_KEY,
    DIAG_BAD_VALUE,
    DIAG_UNKNOWN_NAME,
    DIAG_CYCLE,
    DIAG_BOUNDS,
    DIAG_COMPILE,
    DIAG_ARGUMENTS,
    DIAG_NOT_ALLOWED,
    DIAG_LIFETIME,
    DIAG_LIMIT,
    DIAG_FILE,
    DIAG_BATCH,
    DIAG_RACE,
    DIAG_RACE_INCOMPLETE,
    DIAG_IGNORED,
    DIAG_HANG,
    DIAG_STALE_UPDATE, // from here on, one place may have several messages with one format
    DIAG_UNINITIALISED,
    DIAG_UPDATE,
    DIAG_CAPTURE,
    DIAG_COMPARE,
    DIAG_RUN_FAILED, // shown as "compare": a report is of a run that failed
    DIAG_EXPECT,
    DIAG_OVERRUN,
    DIAG_NAN,
    DIAG_CUDA,
    DIAG_OUTPUT, // shown as "file": an output could not be written
    DIAG_TIMEOUT,
    DIAG_NO_GPU, // also a library or a feature that is missing
    DIAG_CODE_COUNT
} DiagCode;

typedef struct {
    DiagCode code;
    bool is_error;
    bool is_printed;
    ExitStatus status;
    Place place;
    char *message;
    char *help;
    char *node;
    char *other_node;
    int64_t launch;    // in which `node` did it, or -1
    int64_t iteration; // of the innermost loop around it, or -1
    Place note_place;
    char *note;
} Diagnostic;

typedef struct Diagnostics Diagnostics;

// With `strict`, warnings are errors.
Diagnostics *diagnostics_new(bool strict);
void diagnostics_free(Diagnostics *diags);

// Registers UTF-8 text for places to refer to, and keeps a reference to it. `text` may be NULL.
uint16_t diag_add_source(Diagnostics *diags, const char *path, GBytes *text);
const char *diag_source_path(const Diagnostics *diags, uint16_t source);
// One line without its end, or NULL. The caller frees it.
char *diag_source_line(const Diagnostics *diags, uint16_t source, uint32_t line);

// These return NULL, and add nothing, when `diags` is NULL, when it has too many already, and for a repeat. A repeat
// has the same place, code and format. Without a line, and from DIAG_STALE_UPDATE on, the whole message must be the
// same. The functions that take the result accept NULL.
Diagnostic *diag_error(Diagnostics *diags, DiagCode code, Place place, const char *format, ...) G_GNUC_PRINTF(4, 5);
Diagnostic *diag_warning(Diagnostics *diags, DiagCode code, Place place, const char *format, ...) G_GNUC_PRINTF(4, 5);
// Another program's warning, such as a compiler's. It stays a warning under `strict`.
Diagnostic *diag_relay_warning(Diagnostics *diags, DiagCode code, Place place, const char *format, ...)
    G_GNUC_PRINTF(4, 5);
// A warning about two places, which is a repeat only if `other` is the same too.
Diagnostic *diag_pair_warning(Diagnostics *diags, DiagCode code, Place place, Place other, const char *format, ...)
    G_GNUC_PRINTF(5, 6);
Diagnostic *diag_help(Diagnostic *diagnostic, const char *format, ...) G_GNUC_PRINTF(2, 3);
// Replaces the message.
Diagnostic *diag_reword(Diagnostic *diagnostic, const char *format, ...) G_GNUC_PRINTF(2, 3);
// Adds a second place, with a sentence that says what is there.
Diagnostic *diag_note(Diagnostic *diagnostic, Place place, const char *format, ...) G_GNUC_PRINTF(3, 4);
Diagnostic *diag_node(Diagnostic *diagnostic, const char *path);
Diagnostic *diag_other_node(Diagnostic *diagnostic, const char *path);

// Diagnostics about the node at that path show its label.
void diag_add_label(Diagnostics *diags, const char *path, const char *label);
// NULL if there is none, or no path.
const char *diag_label(const Diagnostics *diags, const char *path);

// Counts repeats too, so a rise always means that the work in between failed.
uint64_t diag_error_count(const Diagnostics *diags);
uint32_t diag_count(const Diagnostics *diags);
Diagnostic *diag_at(const Diagnostics *diags, uint32_t index);
// NULL if there is none.
const Diagnostic *diag_first_error(const Diagnostics *diags);
ExitStatus diag_status(const Diagnostics *diags);
const char *diag_code_name(DiagCode code);

// Prints those not yet printed, in the order of their places.
void diag_print(Diagnostics *diags, FILE *out);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Diagnostics, diagnostics_free)
