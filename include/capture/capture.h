// Runs a program with the capture library in it, and turns the graphs that it launched into graph files.
#pragma once

#include "base/diag.h"
#include "capture/record.h"

typedef struct {
    const char *directory;
    char **command;   // ends with NULL
    const char *tool; // this binary, which has the library near it
    RecordRequest request;
    bool replaces; // existing graph folders
    bool verifies;
    bool is_quiet;
} CaptureOptions;

// Prints each graph's diagnostics and summary on standard error as it goes. Returns how the program ended, as waitpid
// tells it; 0 if it was never started.
int capture_run(const CaptureOptions *options, Diagnostics *diags);
