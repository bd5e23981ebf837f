// What the files that read, bind and write arguments share.
#pragma once

#include "common.h"

// The argument, or the field of one, that is being bound.
typedef struct {
    const Plan *plan;
    const Symbol *function;
    uint32_t position; // from 1
    const char *field; // such as "bias.x", or NULL
    Diagnostics *diags;
    const Arguments *all; // of the node
} ArgumentSite;

// The keys of a compound, which is an argument in braces. The first six say what kind it is.
typedef enum {
    COMPOUND_STRUCT,
    COMPOUND_BYTES,
    COMPOUND_FILE,
    COMPOUND_TENSOR_MAP,
    COMPOUND_TEXTURE,
    COMPOUND_SURFACE,
    TENSOR_DTYPE, // these three are for tensor maps and textures
    TENSOR_SHAPE,
    TENSOR_STRIDES,
    MAP_BOX,
    MAP_IM2COL,
    MAP_ELEMENT_STRIDES,
    MAP_SWIZZLE,
    MAP_INTERLEAVE,
    MAP_L2_PROMOTION,
    MAP_FILL,
    MAP_CONVERT,
    TEXTURE_CHANNELS,
    TEXTURE_FILTER,
    TEXTURE_ADDRESS,
    TEXTURE_READ,
    TEXTURE_BORDER,
    TEXTURE_NORMALIZED,
    TEXTURE_SRGB,
    TEXTURE_SEAMLESS,
    FILE_OFFSET,
    FILE_SIZE,
    FILE_AT,
    COMPOUND_KEY_COUNT
} CompoundKey;

extern const Word CONVERSION_WORDS[], READ_WORDS[];
extern const Key IM2COL_KEYS[];

// cuLaunchKernel takes no more.
enum { MOST_ARGUMENT_BYTES = 32764 };

// `is_field` for a value in a `struct`.
bool read_argument(Reader *reader, const Value *value, bool is_field, Argument *argument);
void write_argument(const NodeWriter *out, const Argument *argument);

// arguments_file.c. `found` goes by CompoundKey.
bool read_argument_file(Reader *reader, const Value *const *found, Argument *argument);
void write_argument_file(const NodeWriter *out, const Argument *argument);

// descriptor.c. `found` goes by CompoundKey, and `kind` is one of the three that make a descriptor.
bool read_descriptor(Reader *reader, const Value *map, const Value *const *found, CompoundKey kind, Argument *argument);
void write_descriptor(const NodeWriter *out, const Argument *argument);
// Exactly `count` integers, from a list or from one alone. An absent value leaves them as they are.
bool read_integers(Reader *reader, const Value *value, const char *what, uint32_t count, int64_t least, int64_t most,
                   int64_t *integers);
void write_integers(Writer *writer, const char *key, const int64_t *integers, uint32_t count);

// tensor_map.c and texture.c: the keys besides those of the tensor, which has been read.
bool read_map_options(Reader *reader, const Value *map, const Value *const *found, Descriptor *descriptor);
void write_map_options(Writer *writer, const Descriptor *descriptor);
bool read_texture_options(Reader *reader, const Value *const *found, Descriptor *descriptor);
void write_texture_options(const NodeWriter *out, const Descriptor *descriptor);

// For a value that no signature describes.
extern const Parameter UNKNOWN_PARAMETER;

// In bytes, once the argument is bound.
uint32_t argument_alignment(const Argument *argument);

// "the field 'n' of argument 1 of 'k'", for the caller to free.
char *site_text(const ArgumentSite *site);
// `given` is a noun with its article.
Diagnostic *report_mismatch(const ArgumentSite *site, const Parameter *parameter, const Argument *argument,
                            const char *given);
bool bind_argument(const ArgumentSite *site, const Parameter *parameter, Argument *argument);
// For a type whose fields are known, at that offset in the argument.
bool bind_struct(const ArgumentSite *site, const Parameter *type, uint32_t offset, Argument *argument);
// Gives the values in a list the offsets that C would, from `offset` on. Their numbers must be typed.
void lay_out_list(Argument *argument, uint32_t offset);
