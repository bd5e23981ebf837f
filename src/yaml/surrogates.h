// JSON writers escape a character above U+FFFF as a pair of surrogates, which libyaml refuses.
#pragma once

#include <glib.h>

// A copy of `bytes` with each pair as one YAML escape, and every value where it was. NULL if `bytes` is not JSON.
GBytes *surrogates_join(GBytes *bytes);
