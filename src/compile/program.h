// One run of NVRTC.
#pragma once

#include "includes.h"

// A kernel's name, put to the compiler as an expression.
typedef struct {
    const char *name;
    bool is_relevant; // the source may declare it, so its answer is a part of the cache entry
    bool is_asked;
    bool needs_probe;
    char *symbol;
    char *probe;
    char *why;
    bool is_refused;
} Question;

typedef struct {
    GBytes *image;      // if it compiled
    GBytes *ptx;        // likewise
    Includes *includes; // likewise, unless NVRTC could not list them
    GPtrArray *errors;  // of LogError, if it did not compile
} ProgramResult;

void program_result_clear(ProgramResult *result);

// Fills in the answers to the questions that are asked. A name that is refused is not asked again.
ProgramResult program_compile(const Module *module, const char *arch, GArray *questions);
