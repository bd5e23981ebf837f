// One run of NVRTC.
#pragma once

#include "module.h"

// A kernel's name, put to the compiler as an expression.
typedef struct {
    const char *name;
    bool is_asked;
    bool needs_probe;
    char *symbol;
    char *probe;
    char *why;
    bool is_refused;
} Question;

typedef struct {
    GBytes *image;     // if it compiled
    GPtrArray *errors; // of LogError, if it did not
} ProgramResult;

// Fills in the answers to the questions that are asked. If any is refused, the result is empty: run it again.
ProgramResult program_compile(const Module *module, const Scan *scan, const char *arch, GArray *questions);
