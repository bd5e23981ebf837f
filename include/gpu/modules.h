// Images that are loaded into a context, each once, and their kernels and variables.
#pragma once

#include "gpu/device.h"

Modules *modules_new(Device *device);
void modules_free(Modules *modules);

// These give NULL, 0 or false after a report.
CUfunction modules_kernel(Modules *modules, const Plan *plan, uint32_t symbol);
CUfunction modules_builtin(Modules *modules, const Plan *plan, const char *name);
// Opts the node's function in to the shared memory and the cluster size that it asks for, and checks its arguments
// if only the driver knows what the function takes.
bool modules_prepare_kernel(Modules *modules, const Plan *plan, const Node *node, CUfunction function);
typedef struct {
    CUdeviceptr address;
    size_t size;
    const uint8_t *loaded; // its bytes as they were when it was first asked for; they last as long as the context
} Variable;

// The address stays 0, with no report, if the driver knows no such symbol.
bool modules_variable(Modules *modules, const PlanModule *module, const char *symbol, Variable *variable);
