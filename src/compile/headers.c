// The parts of the C library's headers that make sense in device code. Types agree with those that the toolkit's own
// headers declare under NVRTC, where 64 bits are long long.
#include "signature.h"
#include "toolkit.h"

#define ONCE "#pragma once\n"
#define DEFINE(name, value) "#ifndef " name "\n#define " name " " value "\n#endif\n"
#define STD(name) "namespace std { using ::" name "; }\n"

// clang-format off
#define INTEGER(lower, upper, type, largest, largest_unsigned) \
    "typedef signed " type " int" lower "_t;\n" \
    "typedef unsigned " type " uint" lower "_t;\n" \
    STD("int" lower "_t") STD("uint" lower "_t") \
    DEFINE("INT" upper "_MAX", largest) \
    DEFINE("INT" upper "_MIN", "(-" largest " - 1)") \
    DEFINE("UINT" upper "_MAX", largest_unsigned)
#define INTEGERS(bits, type, largest, largest_unsigned) \
    INTEGER(bits, bits, type, largest, largest_unsigned) \
    INTEGER("_least" bits, "_LEAST" bits, type, largest, largest_unsigned) \
    INTEGER("_fast" bits, "_FAST" bits, type, largest, largest_unsigned)
#define LITERAL(name, suffix) "#ifndef " name "\n#define " name "(value) value" suffix "\n#endif\n"
#define REAL(prefix, digits, bits, smallest_power, largest_power, epsilon, tiniest, smallest, largest) \
    DEFINE(prefix "_DIG", digits) DEFINE(prefix "_MANT_DIG", bits) \
    DEFINE(prefix "_MIN_EXP", smallest_power) DEFINE(prefix "_MAX_EXP", largest_power) \
    DEFINE(prefix "_EPSILON", epsilon) DEFINE(prefix "_TRUE_MIN", tiniest) \
    DEFINE(prefix "_MIN", smallest) DEFINE(prefix "_MAX", largest)

static const char STDINT[] = ONCE
    INTEGERS("8", "char", "127", "255")
    INTEGERS("16", "short", "32767", "65535")
    INTEGERS("32", "int", "2147483647", "4294967295U")
    INTEGERS("64", "long long", "9223372036854775807LL", "18446744073709551615ULL")
    INTEGER("ptr", "PTR", "long long", "9223372036854775807LL", "18446744073709551615ULL")
    INTEGER("max", "MAX", "long long", "9223372036854775807LL", "18446744073709551615ULL")
    DEFINE("SIZE_MAX", "UINT64_MAX") DEFINE("PTRDIFF_MIN", "INT64_MIN") DEFINE("PTRDIFF_MAX", "INT64_MAX")
    LITERAL("INT8_C", "") LITERAL("INT16_C", "") LITERAL("INT32_C", "") LITERAL("INT64_C", "##LL")
    LITERAL("UINT8_C", "") LITERAL("UINT16_C", "") LITERAL("UINT32_C", "##U") LITERAL("UINT64_C", "##ULL")
    STD("size_t");

static const char LIMITS[] = ONCE
    DEFINE("CHAR_BIT", "8")
    DEFINE("SCHAR_MIN", "(-128)") DEFINE("SCHAR_MAX", "127") DEFINE("UCHAR_MAX", "255")
    "#if '\\xff' > 0\n" DEFINE("CHAR_MIN", "0") DEFINE("CHAR_MAX", "UCHAR_MAX") "#endif\n"
    DEFINE("CHAR_MIN", "SCHAR_MIN") DEFINE("CHAR_MAX", "SCHAR_MAX")
    DEFINE("SHRT_MIN", "(-SHRT_MAX - 1)") DEFINE("SHRT_MAX", "0x7fff") DEFINE("USHRT_MAX", "0xffff")
    DEFINE("INT_MIN", "(-INT_MAX - 1)") DEFINE("INT_MAX", "0x7fffffff") DEFINE("UINT_MAX", "0xffffffff")
    DEFINE("LONG_MIN", "(-LONG_MAX - 1)") DEFINE("LONG_MAX", "0x7fffffffffffffffL")
    DEFINE("ULONG_MAX", "0xffffffffffffffffUL")
    DEFINE("LLONG_MIN", "(-LLONG_MAX - 1)") DEFINE("LLONG_MAX", "0x7fffffffffffffffLL")
    DEFINE("ULLONG_MAX", "0xffffffffffffffffULL");

static const char FLOAT[] = ONCE
    DEFINE("FLT_RADIX", "2")
    REAL("FLT", "6", "24", "(-125)", "128", "0x1p-23f", "0x1p-149f", "0x1p-126f", "0x1.fffffep127f")
    REAL("DBL", "15", "53", "(-1021)", "1024", "0x1p-52", "0x1p-1074", "0x1p-1022", "0x1.fffffffffffffp1023");

static const char MATH[] = ONCE
    DEFINE("INFINITY", "__builtin_bit_cast(float, 0x7f800000)") DEFINE("NAN", "__builtin_bit_cast(float, 0x7fc00000)")
    DEFINE("HUGE_VALF", "INFINITY") DEFINE("HUGE_VAL", "((double)INFINITY)")
    DEFINE("M_E", G_STRINGIFY(G_E)) DEFINE("M_LN2", G_STRINGIFY(G_LN2)) DEFINE("M_LN10", G_STRINGIFY(G_LN10))
    DEFINE("M_LOG2E", "1.4426950408889634") DEFINE("M_LOG10E", "0.4342944819032518")
    DEFINE("M_PI", G_STRINGIFY(G_PI)) DEFINE("M_PI_2", G_STRINGIFY(G_PI_2)) DEFINE("M_PI_4", G_STRINGIFY(G_PI_4))
    DEFINE("M_1_PI", "0.3183098861837907") DEFINE("M_2_PI", "0.6366197723675814")
    DEFINE("M_2_SQRTPI", "1.1283791670955126")
    DEFINE("M_SQRT2", G_STRINGIFY(G_SQRT2)) DEFINE("M_SQRT1_2", "0.7071067811865476");

static const char CMATH[] = ONCE
    STD("abs") STD("fabs") STD("fmin") STD("fmax") STD("fmod") STD("fma") STD("remainder") STD("copysign")
    STD("sqrt") STD("cbrt") STD("hypot") STD("pow") STD("exp") STD("exp2") STD("expm1") STD("frexp") STD("ldexp")
    STD("log") STD("log2") STD("log10") STD("log1p") STD("erf") STD("erfc") STD("lgamma") STD("tgamma")
    STD("sin") STD("cos") STD("tan") STD("asin") STD("acos") STD("atan") STD("atan2")
    STD("sinh") STD("cosh") STD("tanh") STD("asinh") STD("acosh") STD("atanh")
    STD("ceil") STD("floor") STD("trunc") STD("round") STD("lround") STD("rint") STD("nearbyint") STD("modf")
    STD("isnan") STD("isinf") STD("isfinite") STD("signbit") STD("nextafter");

// The real one brings in host code, which NVRTC refuses. These are its parts for device code.
#define CUB(part) "#include <cub/" part ".cuh>\n"
static const char CUB_FOR_DEVICES[] =
    CUB("block/block_adjacent_difference") CUB("block/block_discontinuity") CUB("block/block_exchange")
    CUB("block/block_histogram") CUB("block/block_load") CUB("block/block_merge_sort") CUB("block/block_radix_rank")
    CUB("block/block_radix_sort") CUB("block/block_reduce") CUB("block/block_scan") CUB("block/block_shuffle")
    CUB("block/block_store") CUB("warp/warp_exchange") CUB("warp/warp_load") CUB("warp/warp_merge_sort")
    CUB("warp/warp_reduce") CUB("warp/warp_scan") CUB("warp/warp_store");

// nvcc shows every source file offsetof, the limits and the constants of math.h, so kernels are written to expect them.
static const char PRELUDE[] = ONCE
    "#include <cugraphrun_limits.h>\n"
    "#include <cugraphrun_math.h>\n"
    "#define offsetof(type, member) ((size_t)__INTADDR__(&((type *)0)->member))\n"
    PASSED_TEMPLATE
    "template <class Kernel> struct " SIGNATURE_WITHOUT_ENUMS " { typedef Kernel type; };\n"
    "template <class... T> struct " SIGNATURE_WITHOUT_ENUMS "<void (*)(T...)> {\n"
    "    typedef void (*type)(typename cugraphrun_passed<T>::type...);\n"
    "};\n"
    "template <class Kernel> __global__ void " SIGNATURE_PROBE "() {}\n";
// clang-format on

// NVRTC declares printf, assert, malloc, memcpy and the mathematical functions by itself.
const SuppliedHeader SUPPLIED_HEADERS[] = {
    {PRELUDE_HEADER, PRELUDE},
    {"cugraphrun_limits.h", LIMITS},
    {"cugraphrun_math.h", MATH},
    {"stdint.h", STDINT},
    {"cstdint", "#include <stdint.h>\n"},
    {"inttypes.h", "#include <stdint.h>\n"},
    {"cinttypes", "#include <stdint.h>\n"},
    {"stddef.h", ONCE},
    {"cstddef", STD("size_t") STD("ptrdiff_t")},
    {"float.h", FLOAT},
    {"cfloat", "#include <float.h>\n"},
    {"limits.h", ONCE},
    {"climits", ONCE},
    {"math.h", ONCE},
    {"cmath", CMATH},
    {"stdio.h", ONCE},
    {"cstdio", STD("printf") STD("size_t")},
    {"stdlib.h", ONCE},
    {"cstdlib", STD("malloc") STD("free") STD("abs") STD("size_t")},
    {"string.h", ONCE},
    {"cstring", STD("memcpy") STD("memset") STD("size_t")},
    {"assert.h", ONCE},
    {"cassert", ONCE},
    {"stdbool.h", ONCE},
    {"cub/cub.cuh", CUB_FOR_DEVICES},
    {NULL},
};
