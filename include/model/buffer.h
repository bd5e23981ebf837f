// Buffers, what they start with, and what is expected of them.
#pragma once

#include "base/limits.h"
#include "expr/expr.h"
#include "model/view.h"

typedef enum { MEMORY_DEVICE, MEMORY_PINNED, MEMORY_PAGEABLE, MEMORY_MANAGED, MEMORY_ARRAY, MEMORY_GRAPH } MemoryKind;

// By MemoryKind, without MEMORY_GRAPH, which only an alloc node gives.
extern const Word MEMORY_WORDS[];

typedef struct {
    uint64_t first;
    uint64_t end;
} FileRange;

// A raw file, or a .npy file with its header read.
typedef struct {
    const char *path;
    bool is_npy;
    uint64_t offset; // of the elements
    uint64_t bytes;  // of the elements

    // A raw file may hold only some ranges of a buffer's bytes, one after the other. The rest are zeros.
    const FileRange *ranges;
    uint32_t range_count;

    DType dtype; // this and the rest for .npy only; a 0-d array has the shape [1]
    Shape shape;
    bool is_big_endian;
    bool is_fortran_order;
    bool is_complex;   // its pairs are the last extent of `shape`
    bool is_byte_real; // it holds f8e4m3 or f8e5m2, and does not say which
} DataFile;

typedef enum {
    CONTENTS_NONE, // a symbol as it was loaded, graph memory, or an expectation of bounds alone
    CONTENTS_FORMULA,
    CONTENTS_LIST,
    CONTENTS_FILE,    // whose size and dtype fit: that has been checked
    CONTENTS_UNIFORM, // reals from `low` to below `high`; integers from `low` to `high`, both included
    CONTENTS_NORMAL,
} ContentsKind;

typedef struct {
    ContentsKind kind;
    Place place;
    union {
        const Expr *formula;
        const Expr *const *list; // one formula an element
        const DataFile *file;
        struct {
            Number low;  // or the mean
            Number high; // or the standard deviation
            uint64_t seed;
        } random;
    };
} Contents;

// What the outermost extent of a CUDA array counts. Bit 0 is for layers, and bit 1 for faces.
typedef enum { ARRAY_PLAIN, ARRAY_LAYERED, ARRAY_CUBEMAP, ARRAY_LAYERED_CUBEMAP } ArrayLayout;
extern const Word ARRAY_LAYOUT_WORDS[];

// Memory is mapped in pages of this size, so it is the unit in which buffers can be aliases or differ in kind.
enum { MAPPING_BYTES = 2 << 20 };

typedef struct {
    const char *name; // for graph memory, the alloc node's path
    Place place;
    DType dtype;
    Shape shape;
    MemoryKind memory;
    Contents init;
    uint64_t address;  // 0 for anywhere
    uint32_t symbol;   // in Plan.symbols, or NONE
    uint32_t node;     // the alloc node, or NONE
    const char *alias; // the name of the buffer whose memory it shows at a second address, or NULL
    uint32_t channels; // this and the next for a CUDA array; above 1, the channels are the last extent
    ArrayLayout layout;
} Buffer;

static inline uint64_t buffer_bytes(const Buffer *buffer) {
    return shape_count(&buffer->shape) * dtype_size(buffer->dtype);
}

// A view of this buffer as a file writes it, such as x(2)(0..8) for the name "x". The caller frees it.
char *buffer_view_text(const Buffer *buffer, View view, const char *name);

// A view, merged, in elements of a dtype that its bytes can be read as.
static inline Box view_box_as(const Buffer *buffer, View view, DType dtype) {
    Box box = box_merged(view_box(view, &buffer->shape));
    box_recast(&box, dtype_size(buffer->dtype), dtype_size(dtype));
    return box;
}

// A view of a CUDA array in the array's own terms: bytes in x, then y and z.
typedef struct {
    uint64_t origin[3];
    uint64_t extent[3];
} ArrayBox;

// False if the view takes only some of the channels.
bool array_box(const Buffer *array, View view, ArrayBox *box);

// The CUarray_format for elements of a dtype, or 0 if textures and CUDA arrays cannot hold them.
uint32_t array_format(DType dtype);
// Its name in cuda.h.
const char *array_format_constant(DType dtype);

// An element passes if it is within any one tolerance of the expected value, and within the bounds.
typedef struct {
    const char *text; // the view as written
    Place place;
    View view;
    bool has_dtype; // the view's bytes are read as `dtype`, and not as the buffer's
    DType dtype;
    Contents equals;
    double rtol;
    double atol;
    uint64_t ulp;
    const Expr *min; // formulas; NULL for no bound
    const Expr *max;
} Expectation;

// How many elements it checks. `buffer` is that of its view.
static inline uint64_t expectation_count(const Expectation *expectation, const Buffer *buffer) {
    return view_count(expectation->view, &buffer->shape) * dtype_size(buffer->dtype) /
           dtype_size(expectation->has_dtype ? expectation->dtype : buffer->dtype);
}

enum { MISMATCHES_KEPT = 5 };

typedef struct {
    uint64_t index; // flat, in the view
    Number actual;
    Number expected; // or the bound that it breaks
} Mismatch;

typedef struct {
    const char *view;
    bool ok;
    uint64_t elements;
    uint64_t mismatches;
    double max_abs_error; // over all elements, those within tolerance too; NaN if a NaN met a number
    Mismatch first[MISMATCHES_KEPT];
} CheckResult;

typedef struct {
    Place place;
    View view;
    const char *path; // NULL for a view that is only shown
    const char *text; // the view as written
    DType dtype;      // what its bytes are read as
} Save;

enum { MOST_SHOWN_VALUES = 4096 };

// What --show has found in a view.
typedef struct {
    const char *view;
    DType dtype;
    Shape shape;
    const Number *values; // the first, up to MOST_SHOWN_VALUES
    uint64_t nans;
    uint64_t infinities;
    uint64_t zeros;
    Number min; // this and the rest are of the finite values, and NaN if there is none
    Number max;
    double mean;
} ShownView;
