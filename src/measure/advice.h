// What is wrong with a set of samples, and what to do about it.
#pragma once

#include "result/result.h"

void advise_on_samples(Timing *timing, Arena *arena);
