// One rule for all outputs: none replaces a file that the command reads, under any name, and no two are one file.
#pragma once

#include "base/draft_folder.h"
#include "pipeline/workload.h"

// The files that a command is to write.
typedef struct {
    GHashTable *by_identity; // of Output
    bool has_existing;       // only a file that exists can be an input
} Outputs;

Outputs outputs_new(void);
void outputs_clear(Outputs *outputs);
// `place` is that of a `save`, or NOWHERE for the command line. Returns false if the file is among them already, and
// then sets `earlier` to the place that named it.
bool outputs_add(Outputs *outputs, const char *path, Place place, Place *earlier);

// Reports each output that is an input of the workload, as far as that has been loaded. With `will_write`, the C
// preprocessor is asked for the headers of host modules.
bool outputs_spare_inputs(const Outputs *outputs, const Workload *workload, bool will_write, Diagnostics *diags);

// Likewise for a folder that is to be replaced.
bool draft_spares_inputs(const DraftFolder *draft, const Workload *workload, Diagnostics *diags);
// The paths of the graph file, and then of all that it reads. Some may come twice.
GPtrArray *workload_list_inputs(const Workload *workload, bool will_write);

// Does all that for the workload's saves and `output`, which may be NULL.
bool check_outputs(const Workload *workload, const char *output, bool will_write);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Outputs, outputs_clear)
