#include "stub.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    const char *variable;
    long seen;
} Trigger;

int stub_setting(const char *name, int otherwise) {
    const char *text = getenv(name);
    return text ? (int)strtol(text, NULL, 10) : otherwise;
}

static bool fires(Trigger *trigger, const char *call, size_t length) {
    const char *text = getenv(trigger->variable);
    if (!text)
        return false;
    if (strncmp(text, "cu", 2) != 0)
        return ++trigger->seen == strtol(text, NULL, 10);
    if (strcspn(text, ":") != length || strncmp(text, call, length) != 0)
        return false;
    return !text[length] || ++trigger->seen == strtol(text + length + 1, NULL, 10);
}

CUresult stub_fault;

CUresult stub_enter(const char *call) {
    static Trigger fail = {"STUB_FAIL"};
    static Trigger hang = {"STUB_HANG"};
    const size_t length = strcspn(call, "_");
    const char *path = getenv("STUB_LOG");
    FILE *log = path ? fopen(path, "ae") : NULL;
    if (log) {
        fprintf(log, "%.*s\n", (int)length, call);
        fclose(log);
    }
    if (fires(&hang, call, length))
        for (;;)
            pause();
    return fires(&fail, call, length) ? (CUresult)stub_setting("STUB_ERROR", CUDA_ERROR_UNKNOWN) : stub_fault;
}

CUresult cuGetErrorName(CUresult error, const char **name) {
#define NAME(value) error == (value) ? #value:
    *name = NAME(CUDA_ERROR_INVALID_VALUE) NAME(CUDA_ERROR_OUT_OF_MEMORY) NAME(CUDA_ERROR_NO_DEVICE)
        NAME(CUDA_ERROR_ILLEGAL_ADDRESS) NAME(CUDA_ERROR_NOT_SUPPORTED)
            NAME(CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE) "CUDA_ERROR_UNKNOWN";
    return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char **text) {
    *text = "planted by the stub";
    return CUDA_SUCCESS;
}
