// Remedies for the errors that source written for nvcc meets under NVRTC.
#include "inline_place.h"
#include "log.h"
#include "toolkit.h"

#include <string.h>

#define UNDEFINED(names) "^identifier \"(" names ")\" is undefined"

static const struct {
    const char *pattern; // of the message
    const char *hint;
} HINTS[] = {
    {UNDEFINED("u?int(8|16|32|64|ptr)_t"), "add #include <stdint.h>"},
    {UNDEFINED("(__)?half2?"), "add #include <cuda_fp16.h>"},
    {UNDEFINED("(__)?nv_bfloat162?"), "add #include <cuda_bf16.h>"},
    {UNDEFINED("(FLT|DBL)_(MIN|MAX|EPSILON)"), "add #include <float.h>"},
    {UNDEFINED("cuda[A-Z]\\w+") "|__host__ function is not allowed",
     "a CUDA module is device code alone: put main() and other host code under #ifndef __CUDACC_RTC__"},
    {"Unresolved extern function '__cudaCDP",
     "kernels get no dynamic parallelism: launch a graph with cudaGraphLaunch(), or use a conditional node"},
};

static const char *hint_for(const LogError *error) {
    if (g_str_has_prefix(error->message, "cannot open source file") && error->line_text &&
        strchr(error->line_text, '<'))
        return toolkit_open()->has_headers
                   ? "device code has no C++ library but <cuda/std/...>; add other folders with -I in options"
                   : "the CUDA Toolkit's headers were not found; set CUDA_HOME to its folder";
    for (size_t i = 0; i < G_N_ELEMENTS(HINTS); i++) {
        if (g_regex_match_simple(HINTS[i].pattern, error->message, G_REGEX_RAW, 0))
            return HINTS[i].hint;
    }
    return NULL;
}

// Joining lines harms only what ends with its line.
static bool may_have_lost_lines(const ModuleSpec *spec, const Diagnostics *diags) {
    return diags && spec->source && (strchr(spec->source, '#') || strstr(spec->source, "//")) &&
           inline_is_folded(spec, diags);
}

void log_add_hints(const GPtrArray *errors, const ModuleSpec *spec, const Diagnostics *diags) {
    for (uint32_t i = 0; i < errors->len; i++) {
        LogError *error = errors->pdata[i];
        if (!error->detail)
            error->detail = g_strdup(hint_for(error));
        if (!error->detail && i == 0 && may_have_lost_lines(spec, diags))
            error->detail = g_strdup("'>' joins lines, which breaks # and //: start the source with '|'");
    }
}
