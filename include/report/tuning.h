// What a file that `tune` writes says of itself.
#pragma once

#include "model/tuning.h"

// YAML comments, and a blank line. The result has a device and a tuning.
GString *tuning_header(const Result *result);
