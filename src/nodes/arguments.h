// What binding an argument and binding the fields of a struct share.
#pragma once

#include "common.h"

typedef struct {
    const Plan *plan;
    const Symbol *function;
    uint32_t position; // from 1
    const char *field; // such as "bias.x", or NULL
    Diagnostics *diags;
} ArgumentSite;

// For a value that no signature describes.
extern const Parameter UNKNOWN_PARAMETER;

// The bytes that the argument takes, once bound.
uint32_t argument_size(const Argument *argument);

// "the field 'n' of argument 1 of 'k'", for the caller to free.
char *site_text(const ArgumentSite *site);
// `given` is a noun with its article.
Diagnostic *report_mismatch(const ArgumentSite *site, const Parameter *parameter, const Argument *argument,
                            const char *given);
bool bind_argument(const ArgumentSite *site, const Parameter *parameter, Argument *argument);
// For a type whose fields are known, at that offset in the argument.
bool bind_struct(const ArgumentSite *site, const Parameter *type, uint32_t offset, Argument *argument);
// Gives the values in a list the offsets that C would, from `offset` on. Their numbers must be typed.
void lay_out_list(Argument *argument, uint32_t offset);
