// The helpers of an exported graph.c that make the values of arguments. builder.h has the rules for paragraphs.
#pragma once
#include "builder.h"

// The bytes of a value that a function is given. They last until its node is made.
typedef struct {
    size_t size;
    _Alignas(128) unsigned char bytes[];
} Argument;

#define ARGS(...) ((Argument *const[]){__VA_ARGS__, NULL})

static Argument *bytes_of(Builder *b, const void *value, size_t size) {
    Argument *argument = (Argument *)add_block(&b->scratch, sizeof(Argument) + size);
    argument->size = size;
    if (value)
        memcpy(argument->bytes, value, size);
    return argument;
}

#define DEFINE_ARGUMENT(name, Type)                                                                                    \
    static Argument *name(Builder *b, Type value) {                                                                    \
        return bytes_of(b, &value, sizeof value);                                                                      \
    }

DEFINE_ARGUMENT(pointer, CUdeviceptr)

DEFINE_ARGUMENT(i8, int8_t)

DEFINE_ARGUMENT(i16, int16_t)

DEFINE_ARGUMENT(i32, int32_t)

DEFINE_ARGUMENT(i64, int64_t)

DEFINE_ARGUMENT(u8, uint8_t)

DEFINE_ARGUMENT(u16, uint16_t)

DEFINE_ARGUMENT(u32, uint32_t)

DEFINE_ARGUMENT(u64, uint64_t)

DEFINE_ARGUMENT(f32, float)

DEFINE_ARGUMENT(f64, double)

// Bytes in memory order, in hexadecimal.
static Argument *hex(Builder *b, const char *digits) {
    Argument *argument = bytes_of(b, NULL, strlen(digits) / 2);
    for (size_t i = 0; i < argument->size; i++)
        argument->bytes[i] = (unsigned char)strtoul((const char[]){digits[2 * i], digits[2 * i + 1], 0}, NULL, 16);
    return argument;
}

typedef struct {
    size_t offset;
    const Argument *value;
} Field;

#define FIELDS(...) ((const Field[]){__VA_ARGS__, {0, NULL}})

// A later field may replace some bytes of an earlier one.
static Argument *structure(Builder *b, size_t size, const Field *fields) {
    Argument *whole = bytes_of(b, NULL, size);
    for (; fields && fields->value; fields++)
        memcpy(whole->bytes + fields->offset, fields->value->bytes, fields->value->size);
    return whole;
}

static Argument *condition_of(Builder *b, NodeId id) {
    return u64(b, b->graph->nodes[id].condition);
}

static Argument *device_node_of(Builder *b, NodeId id) {
    return u64(b, (uintptr_t)b->graph->nodes[id].device_node);
}

static Argument *exec_of(Builder *b, GraphId id) {
    return u64(b, (uintptr_t)b->graph->execs[id]);
}

// The lists start with the innermost dimension, which has no stride. `pixels` is 0 for a tiled map.
typedef struct {
    CUtensorMapDataType type;
    unsigned rank;
    CUdeviceptr address;
    cuuint64_t extents[5], strides[4];
    cuuint32_t box[5], element_strides[5];
    int lower[3], upper[3];
    cuuint32_t channels, pixels;
    CUtensorMapInterleave interleave;
    CUtensorMapSwizzle swizzle;
    CUtensorMapL2promotion l2_promotion;
    CUtensorMapFloatOOBfill fill;
} TensorMap;

static Argument *tensor_map(Builder *b, TensorMap map) {
    CUtensorMap encoded = {0};
    if (map.pixels)
        TRY(b, cuTensorMapEncodeIm2col(&encoded, map.type, map.rank, (void *)map.address, map.extents, map.strides,
                                       map.lower, map.upper, map.channels, map.pixels, map.element_strides,
                                       map.interleave, map.swizzle, map.l2_promotion, map.fill));
    else
        TRY(b,
            cuTensorMapEncodeTiled(&encoded, map.type, map.rank, (void *)map.address, map.extents, map.strides, map.box,
                                   map.element_strides, map.interleave, map.swizzle, map.l2_promotion, map.fill));
    return bytes_of(b, &encoded, sizeof encoded);
}

typedef struct {
    CUDA_RESOURCE_DESC resource;
    CUDA_TEXTURE_DESC texture;
    bool is_surface;
    CUtexObject handle;
} TextureObject;

static Argument *texture(Builder *b, TextureObject description) {
    for (const GraphBlock *block = b->graph->textures; block; block = block->next) {
        const TextureObject *known = (const TextureObject *)block->bytes;
        if (known->handle && memcmp(known, &description, offsetof(TextureObject, handle)) == 0)
            return u64(b, known->handle);
    }
    TextureObject *object = (TextureObject *)add_block(&b->graph->textures, sizeof description);
    *object = description;
    if (object->is_surface)
        TRY(b, cuSurfObjectCreate(&object->handle, &object->resource));
    else
        TRY(b, cuTexObjectCreate(&object->handle, &object->resource, &object->texture, NULL));
    return u64(b, object->handle);
}

static void destroy_textures(Graph *graph) {
    for (const GraphBlock *block = graph->textures; block; block = block->next) {
        const TextureObject *object = (const TextureObject *)block->bytes;
        if (object->handle)
            (object->is_surface ? cuSurfObjectDestroy : cuTexObjectDestroy)(object->handle);
    }
    free_blocks(&graph->textures);
}

// A pointer to each value, as cuLaunchKernel takes them, with copies of the values in `list`.
static void **point_to_values(GraphBlock **list, Argument *const *arguments) {
    size_t count = 0;
    while (arguments && arguments[count])
        count++;
    void **values = (void **)add_block(list, count * sizeof(void *));
    for (size_t i = 0; i < count; i++)
        values[i] = memcpy(add_block(list, arguments[i]->size), arguments[i]->bytes, arguments[i]->size);
    return values;
}
