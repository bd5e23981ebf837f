// The errors and warnings in what a compiler printed.
#pragma once

#include "module.h"

typedef struct {
    char *path;      // NULL if the error has no place
    uint32_t line;   // 0 for the end of the source
    uint32_t column; // in bytes; 0 if unknown
    char *message;
    char *detail;    // further lines of the message, or NULL
    char *line_text; // as the compiler quoted it, or NULL
    char *origin;    // of the outermost instantiation that led here: "at line 3 of PATH", or NULL
    bool is_warning;
} LogError;

typedef enum { LOG_ERRORS, LOG_WARNINGS } LogSeverity;

// An array that owns its LogErrors. A log in which no error has a place gives one error with all its lines.
GPtrArray *log_read(const char *log, LogSeverity severity);
// Gives errors a remedy as their detail, where there is a usual cause.
void log_add_hints(const GPtrArray *errors, const ModuleSpec *spec, const Diagnostics *diags);
// Whether NVRTC's errors are those of host code or of nvcc's options.
bool log_shows_host_code(const GPtrArray *errors);
bool log_shows_unknown_target(const GPtrArray *errors);
// Whether the errors are those of a kernel that launches kernels, and so needs -rdc.
bool log_shows_launch(const GPtrArray *errors);
// `main_path` is what the compiler called the module's own source, unless it used the module's `line_path`.
void log_report(const GPtrArray *errors, const Module *module, const char *main_path, Diagnostics *diags);

// Where the byte at `offset` of a module's inline source was written, or else where the source starts.
Place inline_place(const ModuleSpec *spec, size_t offset, const Diagnostics *diags);
// Whether the inline source is a YAML block that starts with '>', which joins its lines.
bool inline_is_folded(const ModuleSpec *spec, const Diagnostics *diags);
