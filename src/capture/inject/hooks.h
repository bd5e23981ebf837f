// The program's driver calls, as CUPTI reports them. entry.c calls the hooks of the three tables here.
#pragma once

#include <cupti.h>
#include <stdbool.h>

#define CALL(name) CUPTI_DRIVER_TRACE_CBID_##name

// Gets a call's parameters. Variants of a call share a hook where their parameters start alike.
typedef void Hook(const void *parameters);
typedef void FailureHook(const void *parameters, CUresult error);

// A table of these ends with a row of zeros. Each hook may be NULL.
// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): most rows give just the first two.
typedef struct {
    CUpti_CallbackId call;
    Hook *after; // once it has succeeded
    Hook *before;
    FailureHook *on_failure;
    bool only_at_once; // `after` is left out where a stream capture has turned the call into a node
} CallHooks;

extern const CallHooks GRAPH_HOOKS[], MODULE_HOOKS[], STATE_HOOKS[];

// hooks_modules.c
void modules_enter_call(void);
void modules_note_resource(CUpti_CallbackId id, const CUpti_ModuleResourceData *module);
