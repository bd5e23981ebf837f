// Device memory at the addresses that buffers ask for. It lasts as long as the context.
#pragma once

#include "gpu/device.h"

Placements *placements_new(Device *device);
void placements_free(Placements *placements);
// Backs every buffer of the plan that has an `address`. The sooner this is done, the likelier they are free.
bool placements_map(Placements *placements, const Plan *plan);
