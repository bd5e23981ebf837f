// What `cugraphrun devices` prints.
#pragma once

#include "report/report.h"

typedef struct {
    const char *name;
    bool is_node_type;
    const char *lack; // what it needs; NULL if the GPU can run it
} Ability;

typedef struct {
    DeviceInfo info;
    int multiprocessors;
    const Ability *abilities;
    uint32_t ability_count;
} DeviceReport;

void print_devices(const DeviceReport *devices, uint32_t count, Diagnostics *diags, ReportForm form);
