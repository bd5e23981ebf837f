// The options of a texture, and the rules that cuda.h gives for them.
#include "arguments.h"

#include "expr/formula.h"

#include <inttypes.h>
#include <math.h>

const Word FILTER_WORDS[] = {{"point", "CU_TR_FILTER_MODE_POINT cudaFilterModePoint"},
                             {"linear", "CU_TR_FILTER_MODE_LINEAR cudaFilterModeLinear"},
                             {0}};
const Word ADDRESS_WORDS[] = {{"wrap", "CU_TR_ADDRESS_MODE_WRAP cudaAddressModeWrap"},
                              {"clamp", "CU_TR_ADDRESS_MODE_CLAMP cudaAddressModeClamp"},
                              {"mirror", "CU_TR_ADDRESS_MODE_MIRROR cudaAddressModeMirror"},
                              {"border", "CU_TR_ADDRESS_MODE_BORDER cudaAddressModeBorder"},
                              {0}};
const Word READ_WORDS[] = {
    {"element", "cudaReadModeElementType"}, {"normalized_float", "cudaReadModeNormalizedFloat"}, {0}};

// The keys that each stand for a flag.
static const struct {
    CompoundKey key;
    uint32_t flag;
} SWITCHES[] = {{TEXTURE_NORMALIZED, CU_TRSF_NORMALIZED_COORDINATES},
                {TEXTURE_SRGB, CU_TRSF_SRGB},
                {TEXTURE_SEAMLESS, CU_TRSF_SEAMLESS_CUBEMAP}};

// How many coordinates a kernel gives, besides a layer or a face.
static uint32_t coordinate_count(const Plan *plan, const Descriptor *descriptor) {
    const Buffer *buffer = plan_buffer(plan, descriptor->tensor.view.buffer);
    return descriptor->tensor.rank - (descriptor->texture.channels > 1) - (buffer->layout != ARRAY_PLAIN);
}

static bool read_address_modes(Reader *reader, const Value *value, Descriptor *descriptor) {
    const uint32_t count = coordinate_count(reader->plan, descriptor);
    if (tree_item_count(value) > 1 && tree_item_count(value) != count) {
        diag_error(reader->diags, DIAG_BAD_VALUE, value->place,
                   "'address' is one mode, or one for each of the %u dimensions", count);
        return false;
    }
    bool ok = true;
    for (uint32_t axis = 0; axis < 3; axis++) {
        int mode = CU_TR_ADDRESS_MODE_CLAMP;
        if (axis < count && tree_item_count(value))
            ok = ok && read_word(reader, tree_item(value, tree_item_count(value) > 1 ? count - 1 - axis : 0),
                                 ADDRESS_WORDS, "address mode", &mode);
        descriptor->texture.address_modes[axis] = (uint32_t)mode;
    }
    return ok;
}

static bool read_border(Reader *reader, const Value *value, float border[4]) {
    if (tree_item_count(value) > 4) {
        diag_error(reader->diags, DIAG_BAD_VALUE, value->place,
                   "'border' has at most four numbers, one for each channel");
        return false;
    }
    bool ok = true;
    for (uint32_t i = 0; i < tree_item_count(value); i++) {
        double real = 0;
        ok &= read_real(reader, tree_item(value, i), &real);
        border[i] = (float)real;
    }
    return ok;
}

bool read_texture_options(Reader *reader, const Value *const *found, Descriptor *descriptor) {
    TextureOptions *texture = &descriptor->texture;
    const Buffer *buffer = plan_buffer(reader->plan, descriptor->tensor.view.buffer);
    int64_t channels = MAX(buffer->channels, 1);
    int is_promoted = false;
    bool ok = read_integer(reader, found[TEXTURE_CHANNELS], "channels", 1, 4, &channels);
    texture->channels = (uint32_t)channels;
    ok &= read_word(reader, found[TEXTURE_FILTER], FILTER_WORDS, "filter", (int *)&texture->filter);
    ok &= read_word(reader, found[TEXTURE_READ], READ_WORDS, "way to read", &is_promoted);
    ok &= read_address_modes(reader, found[TEXTURE_ADDRESS], descriptor);
    ok &= read_border(reader, found[TEXTURE_BORDER], texture->border);
    texture->flags = is_promoted ? 0 : CU_TRSF_READ_AS_INTEGER;
    for (size_t i = 0; i < G_N_ELEMENTS(SWITCHES); i++) {
        bool is_on = false;
        ok &= read_boolean(reader, found[SWITCHES[i].key], &is_on);
        texture->flags |= is_on ? SWITCHES[i].flag : 0;
    }
    return ok;
}

// For a texture that is not of a CUDA array.
static char *memory_problem(const Plan *plan, const Descriptor *descriptor) {
    const Tensor *tensor = &descriptor->tensor;
    const uint32_t channels = descriptor->texture.channels;
    const uint32_t count = coordinate_count(plan, descriptor);
    if (!array_format(tensor->dtype))
        return g_strdup_printf("a texture holds f16, f32 or integers of up to 32 bits, not %s",
                               dtype_name(tensor->dtype));
    if (channels == 3 || (channels > 1 && (tensor->extent[tensor->rank - 1] != channels || !count ||
                                           tensor->stride[count - 1] != channels)))
        return g_strdup("a texture has 1, 2 or 4 channels, and more than one must be the whole of its last dimension");
    if (count > 2)
        return g_strdup_printf("a texture of %u dimensions needs a CUDA array, 'memory: array'", count);
    const uint64_t alignment = (uint64_t)reader_device_attribute(CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT, 512);
    if (view_address_for_alignment(plan, tensor->view) % alignment)
        return g_strdup_printf("a texture's address must be a multiple of %" PRIu64 " bytes, and this one is %" PRIu64
                               " past one",
                               alignment, view_address_for_alignment(plan, tensor->view) % alignment);
    const uint64_t unit = (uint64_t)reader_device_attribute(CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT, 32);
    const uint64_t pitch = tensor->stride[0] * dtype_size(tensor->dtype);
    const uint64_t most_pitch =
        (uint64_t)reader_device_attribute(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_PITCH, 2097120);
    if (count == 2 && (pitch % unit || pitch > most_pitch || tensor->stride[0] < tensor->extent[1] * channels))
        return g_strdup_printf("a texture's rows must not overlap, and must be a multiple of %" PRIu64
                               " bytes apart, up to %" PRIu64 "; these are %" PRIu64 " apart",
                               unit, most_pitch, pitch);
    const int most[] = {count == 1
                            ? reader_device_attribute(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH, 1 << 28)
                            : reader_device_attribute(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_HEIGHT, 65000),
                        reader_device_attribute(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_WIDTH, 1 << 17)};
    for (uint32_t d = 0; d < count; d++)
        if (tensor->extent[d] > (uint64_t)most[d])
            return g_strdup_printf("a texture's extent of %" PRIu64 " is more than the %d that the GPU allows",
                                   tensor->extent[d], most[d]);
    return NULL;
}

char *texture_problem(const Plan *plan, const Descriptor *descriptor, const char **key) {
    const TextureOptions *texture = &descriptor->texture;
    const Buffer *buffer = plan_buffer(plan, descriptor->tensor.view.buffer);
    const DType dtype = descriptor->tensor.dtype;
    const bool is_promoted = !(texture->flags & CU_TRSF_READ_AS_INTEGER);
    const bool is_normalized = texture->flags & CU_TRSF_NORMALIZED_COORDINATES;
    *key = "texture";
    char *problem = buffer->memory == MEMORY_ARRAY ? NULL : memory_problem(plan, descriptor);
    if (problem)
        return problem;
    if (buffer->memory != MEMORY_ARRAY && coordinate_count(plan, descriptor) == 1 &&
        (texture->filter || is_normalized || texture->address_modes[0] != CU_TR_ADDRESS_MODE_CLAMP))
        return g_strdup("one dimension of plain memory is read by tex1Dfetch, which has no filter, address mode or "
                        "normalized coordinates; those need 'memory: array'");
    *key = "read";
    if (is_promoted && (dtype_is_real(dtype) || dtype_size(dtype) > 2))
        return g_strdup_printf("only integers of 8 or 16 bits can be read as normalized floats, not %s",
                               dtype_name(dtype));
    *key = "filter";
    if (texture->filter && !dtype_is_real(dtype) && !is_promoted)
        return g_strdup("a linear filter needs reals, or integers with 'read: normalized_float'");
    *key = "address";
    for (uint32_t axis = 0; axis < 3 && !is_normalized; axis++)
        if (texture->address_modes[axis] == CU_TR_ADDRESS_MODE_WRAP ||
            texture->address_modes[axis] == CU_TR_ADDRESS_MODE_MIRROR)
            return g_strdup_printf("the address mode %s needs 'normalized: true'",
                                   ADDRESS_WORDS[texture->address_modes[axis]].name);
    *key = "seamless";
    if (texture->flags & CU_TRSF_SEAMLESS_CUBEMAP && !(buffer->layout & ARRAY_CUBEMAP))
        return g_strdup("only a cubemap can be seamless");
    return NULL;
}

void write_texture_options(const NodeWriter *out, const Descriptor *descriptor) {
    Writer *writer = out->writer;
    const TextureOptions *texture = &descriptor->texture;
    const uint32_t count = coordinate_count(out->plan, descriptor);
    if (texture->channels > 1 && plan_buffer(out->plan, descriptor->tensor.view.buffer)->memory != MEMORY_ARRAY)
        writer_pair(writer, "channels", "%u", texture->channels);
    if (texture->filter)
        writer_pair(writer, "filter", "%s", FILTER_WORDS[texture->filter].name);
    if (!(texture->flags & CU_TRSF_READ_AS_INTEGER))
        writer_pair(writer, "read", "%s", READ_WORDS[true].name);
    bool is_clamped = true;
    for (uint32_t axis = 0; axis < count; axis++)
        is_clamped &= texture->address_modes[axis] == CU_TR_ADDRESS_MODE_CLAMP;
    if (!is_clamped) {
        writer_text(writer, "address");
        writer_begin_list(writer, LAYOUT_FLOW);
        for (uint32_t axis = count; axis-- > 0;)
            writer_text(writer, ADDRESS_WORDS[texture->address_modes[axis]].name);
        writer_end_list(writer);
    }
    if (texture->border[0] != 0 || texture->border[1] != 0 || texture->border[2] != 0 || texture->border[3] != 0) {
        writer_text(writer, "border");
        writer_begin_list(writer, LAYOUT_FLOW);
        for (size_t i = 0; i < G_N_ELEMENTS(texture->border); i++) {
            const Number value = number_real(texture->border[i]);
            writer_text(writer, (isfinite(value.real) ? dtype_format(DTYPE_F32, value) : number_literal(value)).text);
        }
        writer_end_list(writer);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(SWITCHES); i++)
        if (texture->flags & SWITCHES[i].flag)
            writer_pair(writer, COMPOUND_KEYS[SWITCHES[i].key].name, "true");
}
