#include "analysis/analyse.h"

void analyse(G_GNUC_UNUSED const Plan *plan, G_GNUC_UNUSED GArray *races, G_GNUC_UNUSED Diagnostics *diags) {}
