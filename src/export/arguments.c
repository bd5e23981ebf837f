// The arguments of a node as C expressions, in the terms of program/builder_arguments.h.
#include "exporter.h"

#include <math.h>
#include <string.h>

enum { BYTES_IN_A_LINE = 48 };

const char *address_text(Exporter *exporter, const Plan *plan, View view) {
    const Buffer *buffer = plan_buffer(plan, view.buffer);
    const char *start = buffer->memory == MEMORY_GRAPH
                            ? FORMAT(exporter, "allocated(b, %s)", plan_code(exporter, plan)->node_ids[buffer->node])
                            : FORMAT(exporter, "in->%s", buffer_input(exporter, buffer));
    return view.first ? FORMAT(exporter, "%s + %" PRIu64, start, view.first * dtype_size(buffer->dtype)) : start;
}

// Sets `type` to the one that the literal is to be passed as. Reals that C cannot spell go as their bits.
static const char *number_literal(Exporter *exporter, const Argument *argument, const char **type) {
    const DType dtype = argument->dtype;
    uint64_t bits = 0;
    dtype_store(dtype, argument->number, &bits);
    const Number stored = dtype_load(dtype, &bits);
    const ShortText text = dtype_format(dtype, stored);
    *type = dtype_name(dtype);
    if (stored.kind == NUMBER_INTEGER && stored.integer == INT64_MIN)
        return "INT64_MIN";
    if (!dtype_is_real(dtype) || (dtype_size(dtype) >= sizeof(float) && isfinite(stored.real)))
        return FORMAT(exporter, "%s%s", text.text, stored.kind == NUMBER_LARGE ? "U" : dtype == DTYPE_F32 ? "f" : "");
    *type = FORMAT(exporter, "u%u", 8 * dtype_size(dtype));
    return FORMAT(exporter, "0x%" PRIx64 " /* %s %s */", bits, dtype_name(dtype), text.text);
}

static const char *number_argument(Exporter *exporter, const Argument *argument) {
    const char *type = NULL;
    const char *literal = number_literal(exporter, argument, &type);
    return FORMAT(exporter, "%s(b, %s)", type, literal);
}

const char *constants_text(Exporter *exporter, const Plan *plan, const Arguments *arguments) {
    g_autoptr(GPtrArray) items = g_ptr_array_new();
    for (const Argument *argument = arguments->items; argument < arguments->items + arguments->count; argument++) {
        const Buffer *buffer = argument->kind == ARGUMENT_VIEW ? plan_buffer(plan, argument->view.buffer) : NULL;
        const char *type = "u64";
        const char *literal = argument->kind == ARGUMENT_NUMBER ? number_literal(exporter, argument, &type) : "0";
        if (argument->kind == ARGUMENT_NUMBER || argument->kind == ARGUMENT_NULL)
            g_ptr_array_add(items, (gpointer)FORMAT(exporter, "NUMBER(%s, %s)", type, literal));
        else if (buffer && buffer->memory != MEMORY_GRAPH)
            g_ptr_array_add(items,
                            (gpointer)FORMAT(exporter, "ADDRESS(%s, %" PRIu64 ")", buffer_input(exporter, buffer),
                                             argument->view.first * dtype_size(buffer->dtype)));
        else
            return NULL;
    }
    return list_of(exporter, "CONSTANTS", items);
}

static const char *bytes_argument(Exporter *exporter, const uint8_t *bytes, uint32_t size) {
    g_autoptr(GString) text = g_string_new("hex(b, \"");
    for (uint32_t i = 0; i < size; i++)
        g_string_append_printf(text, "%s%02x", i && i % BYTES_IN_A_LINE == 0 ? "\" \"" : "", bytes[i]);
    return arena_strdup(exporter->arena, g_string_append(text, "\")")->str);
}

// The driver's lists start with the innermost dimension.
#define APPEND_REVERSED(out, key, count, value)                                                                        \
    for (uint32_t left = (count), d = left - 1; left--; d--)                                                           \
    g_string_append_printf(out, "%s%" PRId64 "%s", d + 1 == (count) ? ", ." key " = {" : "", (int64_t)(value),         \
                           left ? ", " : "}")

static const char *tensor_map_argument(Exporter *exporter, const Plan *plan, const Descriptor *descriptor) {
    // By CUtensorMapDataType.
    static const char *const TYPES[] = {"UINT8",       "UINT16",   "UINT32",      "INT32",   "UINT64",
                                        "INT64",       "FLOAT16",  "FLOAT32",     "FLOAT64", "BFLOAT16",
                                        "FLOAT32_FTZ", "TFLOAT32", "TFLOAT32_FTZ"};
    const Tensor *tensor = &descriptor->tensor;
    const TensorMapOptions *map = &descriptor->map;
    g_autoptr(GString) out = g_string_new(NULL);
    g_string_printf(out, "tensor_map(b, (TensorMap){.type = CU_TENSOR_MAP_DATA_TYPE_%s, .rank = %u, .address = %s",
                    TYPES[tensor_map_type(tensor->dtype, map->conversion)], tensor->rank,
                    address_text(exporter, plan, tensor->view));
    APPEND_REVERSED(out, "extents", tensor->rank, tensor->extent[d]);
    APPEND_REVERSED(out, "strides", tensor->rank - 1, tensor->stride[d] * dtype_size(tensor->dtype));
    APPEND_REVERSED(out, "element_strides", tensor->rank, map->element_strides[d]);
    if (map->pixels) {
        APPEND_REVERSED(out, "lower", tensor->rank - 2, map->lower[d]);
        APPEND_REVERSED(out, "upper", tensor->rank - 2, map->upper[d]);
        g_string_append_printf(out, ", .channels = %u, .pixels = %u", map->channels, map->pixels);
    } else {
        APPEND_REVERSED(out, "box", tensor->rank, map->box[d]);
    }
    const struct {
        const char *field;
        const Word *words;
        uint32_t value;
    } modes[] = {{"interleave", INTERLEAVE_WORDS, map->interleave},
                 {"swizzle", SWIZZLE_WORDS, map->swizzle},
                 {"l2_promotion", PROMOTION_WORDS, map->l2_promotion},
                 {"fill", FILL_WORDS, map->fills_nan}};
    for (size_t i = 0; i < G_N_ELEMENTS(modes); i++)
        if (modes[i].value)
            g_string_append_printf(out, ", .%s = %s", modes[i].field,
                                   driver_constant(exporter, &modes[i].words[modes[i].value]));
    return arena_strdup(exporter->arena, g_string_append(out, "})")->str);
}

static const char *resource_text(Exporter *exporter, const Plan *plan, const Descriptor *descriptor) {
    const Tensor *tensor = &descriptor->tensor;
    const Buffer *buffer = plan_buffer(plan, tensor->view.buffer);
    const uint32_t channels = descriptor->texture.channels;
    if (buffer->memory == MEMORY_ARRAY)
        return FORMAT(exporter, "CU_RESOURCE_TYPE_ARRAY, .res.array.hArray = in->%s", buffer_input(exporter, buffer));
    const char *start = FORMAT(exporter, "%s, %s, %u", address_text(exporter, plan, tensor->view),
                               array_format_constant(tensor->dtype), channels);
    if (tensor->rank - (channels > 1) == 1)
        return FORMAT(exporter, "CU_RESOURCE_TYPE_LINEAR, .res.linear = {%s, %" PRIu64 "}", start,
                      tensor_reach(tensor));
    return FORMAT(exporter, "CU_RESOURCE_TYPE_PITCH2D, .res.pitch2D = {%s, %" PRIu64 ", %" PRIu64 ", %" PRIu64 "}",
                  start, tensor->extent[1], tensor->extent[0], tensor->stride[0] * dtype_size(tensor->dtype));
}

static const char *texture_argument(Exporter *exporter, const Plan *plan, const Argument *argument) {
    const TextureOptions *texture = &argument->descriptor->texture;
    const char *resource = resource_text(exporter, plan, argument->descriptor);
    exporter->graph_has_textures = true;
    if (argument->kind == ARGUMENT_SURFACE)
        return FORMAT(exporter, "texture(b, (TextureObject){.resource = {.resType = %s}, .is_surface = true})",
                      resource);
    g_autoptr(GString) out = g_string_new(NULL);
    g_string_printf(out, "texture(b, (TextureObject){.resource = {.resType = %s}, .texture = {", resource);
    for (uint32_t axis = 0; axis < 3; axis++)
        g_string_append_printf(out, "%s%s", axis ? ", " : ".addressMode = {",
                               driver_constant(exporter, &ADDRESS_WORDS[texture->address_modes[axis]]));
    g_string_append_printf(out, "}, .filterMode = %s, .flags = 0x%x",
                           driver_constant(exporter, &FILTER_WORDS[texture->filter]), texture->flags);
    for (uint32_t channel = 0; channel < 4; channel++)
        g_string_append_printf(out, ", %s%s", channel ? "" : ".borderColor = {",
                               real_literal(exporter, texture->border[channel]));
    return arena_strdup(exporter->arena, g_string_append(out, "}}})")->str);
}

static const char *argument_text(Exporter *exporter, const Plan *plan, const Argument *argument);

typedef struct {
    Exporter *exporter;
    const Plan *plan;
    GPtrArray *fields;
} StructWriter;

static void add_field(const Argument *value, uint32_t offset, void *context) {
    const StructWriter *writer = context;
    g_ptr_array_add(writer->fields, (gpointer)FORMAT(writer->exporter, "{%u, %s}", offset,
                                                     argument_text(writer->exporter, writer->plan, value)));
}

static const char *struct_argument(Exporter *exporter, const Plan *plan, const Argument *argument) {
    g_autoptr(GPtrArray) fields = g_ptr_array_new();
    argument_visit_values(argument, 0, add_field, &(StructWriter){exporter, plan, fields});
    return FORMAT(exporter, "structure(b, %u, %s)", argument_size(argument), list_of(exporter, "FIELDS", fields));
}

static const char *argument_text(Exporter *exporter, const Plan *plan, const Argument *argument) {
    const char *const *ids = plan_code(exporter, plan)->node_ids;
    switch (argument->kind) {
    case ARGUMENT_NUMBER:
        return number_argument(exporter, argument);
    case ARGUMENT_NULL:
        return "pointer(b, 0)";
    case ARGUMENT_VIEW:
        return FORMAT(exporter, "pointer(b, %s)", address_text(exporter, plan, argument->view));
    case ARGUMENT_HANDLE:
        return FORMAT(exporter, "condition_of(b, %s)",
                      ids[g_array_index(plan->conditionals, uint32_t, argument->handle)]);
    case ARGUMENT_DEVICE_NODE:
        return FORMAT(exporter, "device_node_of(b, %s)",
                      ids[g_array_index(plan->device_nodes, uint32_t, argument->handle)]);
    case ARGUMENT_GRAPH:
        return FORMAT(exporter, "exec_of(b, %s)", graph_id(exporter, plan_graph(plan, argument->graph)));
    case ARGUMENT_FAULT_WORD:
        return FORMAT(exporter, "pointer(b, in->%s)", condition_fault_input(exporter));
    case ARGUMENT_STRUCT:
        return struct_argument(exporter, plan, argument);
    case ARGUMENT_BYTES:
        return bytes_argument(exporter, argument->bytes.data, argument->bytes.size);
    case ARGUMENT_TENSOR_MAP:
        return tensor_map_argument(exporter, plan, argument->descriptor);
    case ARGUMENT_TEXTURE:
    case ARGUMENT_SURFACE:
        break;
    }
    return texture_argument(exporter, plan, argument);
}

const char *arguments_text(Exporter *exporter, const Plan *plan, const Arguments *arguments) {
    g_autoptr(GPtrArray) items = g_ptr_array_new();
    for (uint32_t i = 0; i < arguments->count; i++)
        g_ptr_array_add(items, (gpointer)argument_text(exporter, plan, &arguments->items[i]));
    return list_of(exporter, "ARGS", items);
}
