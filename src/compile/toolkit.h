// NVRTC and the headers that go with it, wherever this machine has them.
#pragma once

#include "base/library.h"

#include <nvrtc.h>
#include <stdint.h>

// clang-format off
#define NVRTC_FUNCTIONS(X) \
    X(nvrtcVersion) X(nvrtcGetErrorString) X(nvrtcGetNumSupportedArchs) X(nvrtcGetSupportedArchs) \
    X(nvrtcCreateProgram) X(nvrtcDestroyProgram) X(nvrtcAddNameExpression) X(nvrtcCompileProgram) \
    X(nvrtcGetProgramLogSize) X(nvrtcGetProgramLog) X(nvrtcGetLoweredName) X(nvrtcGetCUBINSize) X(nvrtcGetCUBIN) \
    X(nvrtcGetPTXSize) X(nvrtcGetPTX)
// clang-format on

typedef struct {
    NVRTC_FUNCTIONS(LIBRARY_FIELD)
    char *error; // the loader's, if there is no NVRTC
    int major;
    int minor;
    bool has_headers;
    GPtrArray *options; // that every compile takes
    GPtrArray *paths;   // of the library and the include folders
} Toolkit;

// Makes toolkits that can serve this driver and this GPU come first. It counts only before the first is opened.
void toolkit_suit(int driver_version, uint32_t gpu);
// Whether that holds for a toolkit of this major version.
bool toolkit_is_suitable(int major);
// Each nvcc that this machine has, the one to prefer first.
GPtrArray *toolkit_find_nvccs(void);
// Opens NVRTC at the first call, from any thread. That is slow, so a module that comes from the cache avoids it.
const Toolkit *toolkit_open(void);
// Adds what decides which toolkit would be opened, without opening it.
void toolkit_add_to_key(GChecksum *key);

typedef struct {
    const char *name;
    const char *text;
} SuppliedHeader;

// The C headers that NVRTC lacks. The last has no name.
extern const SuppliedHeader SUPPLIED_HEADERS[];
// The one that is included before any source.
#define PRELUDE_HEADER "cugraphrun_prelude.h"
