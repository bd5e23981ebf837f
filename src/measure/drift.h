// Widens the interval of each median, so that it says where another process would find that median.
#pragma once

#include "result/result.h"

// `spans` are those of `timing`.
void allow_for_drift(Timing *timing, SpanTime *spans);
