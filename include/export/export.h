// `export`: a graph file as a C program on the driver API.
#pragma once

#include "pipeline/workload.h"
#include "report/report.h"

typedef struct {
    const char *folder;
    bool replaces;
    int device; // whose architecture the kernels are compiled for, if it is there
} ExportOptions;

void export_file(const LoadOptions *load, const ExportOptions *options, Printer *printer);
