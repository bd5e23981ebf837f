// Converts a recorded kernel node. The bytes of its arguments become numbers, views and handles where they can.
#include "conversion.h"

#include <math.h>
#include <string.h>

enum { WORD = sizeof(uint64_t) };

typedef struct {
    Conversion *conversion;
    const CapturedNode *node;
    const KernelInfo *info;
} KernelCall;

static Argument bytes_argument(const uint8_t *bytes, size_t size) {
    return (Argument){.kind = ARGUMENT_BYTES, .bytes = {bytes, (uint32_t)size}};
}

static bool find_handle(const KernelCall *call, uint64_t word, Argument *argument) {
    const GArray *nodes = call->conversion->nodes;
    for (uint32_t i = 0; call->info->uses_device_runtime && i < nodes->len; i++) {
        const CapturedNode *node = &g_array_index(nodes, CapturedNode, i);
        const Node *own = converted_node(call->conversion, node);
        if (own->type == NODE_CONDITIONAL && node->record->conditional.handle == word) {
            own->conditional->is_argument = true;
            *argument = (Argument){.kind = ARGUMENT_HANDLE, .handle = own->conditional->handle};
            return true;
        }
    }
    return false;
}

// Finds the view or the conditional node that eight bytes stand for. A pointer says nothing of an array's length, so
// the view is of one element, or is empty for a pointer to an array's end.
static bool find_reference(const KernelCall *call, uint64_t word, Argument *argument) {
    if (find_handle(call, word, argument))
        return true;
    Area *area = could_be_address(word) ? areas_find(call->conversion, word) : NULL;
    if (area && area->kind != REGION_PAGEABLE) {
        *argument = (Argument){.kind = ARGUMENT_VIEW, .view = area_element(area, area_use(area, word))};
        return true;
    }
    area = could_be_address(word) ? areas_find(call->conversion, word - 1) : NULL;
    if (!area || area->kind == REGION_PAGEABLE)
        return false;
    area->is_used = true;
    *argument = (Argument){.kind = ARGUMENT_VIEW, .view = {area->buffer, 0, area->size, area->size}};
    return true;
}

static bool lies_before_fixed_memory(const Conversion *conversion, uint64_t address) {
    const Area *area = areas_find(conversion, overhang_end(address));
    return area && area->kind == REGION_DEVICE;
}

static Argument convert_pointer(const KernelCall *call, const uint8_t *bytes) {
    const uint64_t address = word_at(bytes);
    Argument argument = {.kind = ARGUMENT_NULL};
    if (!address || find_reference(call, address, &argument))
        return argument;
    if (could_be_address(address) && !lies_before_fixed_memory(call->conversion, address))
        note_suspicion(call->conversion, call->node->name,
                       "an argument points to memory that is not CUDA's, or was freed, and is not captured");
    return bytes_argument(bytes, WORD);
}

// A pointer off its alignment cannot be a field, and stays valid only if its buffer keeps its address.
static void warn_of_packed_pointers(const KernelCall *call, const uint8_t *bytes, size_t size) {
    for (size_t at = 0; at + WORD <= size; at++) {
        const uint64_t word = word_at(bytes + at);
        const Area *area =
            (at % WORD || size % WORD) && could_be_address(word) ? areas_find(call->conversion, word) : NULL;
        if (area && area->kind != REGION_DEVICE && area->kind != REGION_PAGEABLE)
            note_suspicion(call->conversion, call->node->name,
                           "a packed struct seems to hold an address that will differ in a replay");
    }
}

static Argument convert_struct(const KernelCall *call, const uint8_t *bytes, size_t size) {
    warn_of_packed_pointers(call, bytes, size);
    g_autoptr(GArray) fields = g_array_new(false, false, sizeof(Argument));
    size_t done = 0;
    for (size_t at = 0; size % WORD == 0 && at < size; at += WORD) {
        Argument pair[2] = {bytes_argument(bytes + done, at - done)};
        if (!find_reference(call, word_at(bytes + at), &pair[1]))
            continue;
        g_array_append_vals(fields, &pair[at == done], at == done ? 1 : 2);
        done = at + WORD;
    }
    const Argument rest = bytes_argument(bytes + done, size - done);
    if (!done)
        return rest;
    g_array_append_vals(fields, &rest, done < size);
    return (Argument){
        .kind = ARGUMENT_STRUCT,
        .fields = {arena_copy(call->conversion->arena, fields->data, fields->len * sizeof(Argument)), fields->len}};
}

// Finds the shortest decimal that comes back as the same bits. False for those that have none: NaNs and -0.
static bool find_number(DType dtype, const uint8_t *bytes, Argument *argument) {
    *argument = (Argument){.kind = ARGUMENT_NUMBER, .dtype = dtype, .number = dtype_load(dtype, bytes)};
    if (!dtype_is_real(dtype))
        return true;
    const double real = argument->number.real;
    argument->number.real = g_ascii_strtod(dtype_format(dtype, argument->number).text, NULL);
    return !isnan(real) && !(real == 0 && signbit(real));
}

static Argument convert_argument(const KernelCall *call, const Parameter *parameter, const uint8_t *bytes,
                                 size_t size) {
    const ParameterKind kind = parameter->kind;
    const bool is_wide_integer = size == WORD && kind == PARAMETER_NUMBER && !dtype_is_real(parameter->dtype);
    Argument argument = {.kind = ARGUMENT_NULL};
    // The program's handle of a graph would dangle.
    if (kind == PARAMETER_GRAPH || (is_wide_integer && find_handle(call, word_at(bytes), &argument)) ||
        (size == WORD && kind == PARAMETER_UNKNOWN && find_reference(call, word_at(bytes), &argument)))
        return argument;
    if (kind == PARAMETER_POINTER)
        return convert_pointer(call, bytes);
    const bool is_address = is_wide_integer && areas_find(call->conversion, word_at(bytes));
    if ((kind == PARAMETER_BOOL && bytes[0] <= 1 && find_number(DTYPE_U8, bytes, &argument)) ||
        (kind == PARAMETER_NUMBER && !is_address && find_number(parameter->dtype, bytes, &argument)))
        return argument;
    if (kind != PARAMETER_UNKNOWN || (size != WORD && size != sizeof(int32_t)))
        return convert_struct(call, bytes, size);
    find_number(size == WORD ? DTYPE_I64 : DTYPE_I32, bytes, &argument);
    argument.is_typed = true;
    return argument;
}

static void note_doubts(const KernelCall *call) {
    static const char *const DOUBTS[DOUBT_COUNT] = {
        [DOUBT_SEVERAL_IMAGES] = "several cubins have a kernel of this name, and the one loaded last was taken",
        [DOUBT_DEVICE_UPDATABLE] = "kernels may update this node on the GPU, which a replay does not follow",
        [DOUBT_TEXTURE] = "an argument may be a texture or a surface, and those are not captured",
    };
    static const char *const HINTS[HINT_COUNT] = {
        [HINT_ACCESS_POLICY] = "the L2 access policy window is not kept, which may change the time but not the results",
        [HINT_SYNC_DOMAIN] = "the memory sync domain is not kept, which may change the time but not the results",
        [HINT_CARVEOUT] = "the preferred carveout is not kept, which may change the time but not the results",
        [HINT_CLUSTER_POLICY] =
            "the cluster scheduling policy is not kept, which may change the time but not the results",
    };
    const RecordKernel *kernel = &call->node->record->kernel;
    for (uint32_t doubt = 0; doubt < DOUBT_COUNT; doubt++)
        if (kernel->doubts & 1U << doubt)
            (doubt == DOUBT_TEXTURE ? note_suspicion : note_warning)(call->conversion, call->node->name, DOUBTS[doubt]);
    for (uint32_t hint = 0; hint < HINT_COUNT; hint++)
        if (kernel->hints & 1U << hint)
            note_remark(call->conversion, call->node->name, HINTS[hint]);
    if (call->info->launches_graphs)
        note_warning(call->conversion, call->node->name, "this kernel launches graphs, and those are not captured");
}

const char *kernel_convert(Conversion *conversion, const CapturedNode *node) {
    const RecordKernel *record = &node->record->kernel;
    if (record->doubts & 1U << DOUBT_NO_IMAGE)
        return "CUPTI did not report this kernel's cubin, so an empty node stands in";
    const char *symbol = RECORDED(conversion->recording, record->symbol, char);
    const KernelCall call = {conversion, node, module_kernel(conversion->modules[record->module], symbol, NULL)};
    const uint32_t count = RECORDED_COUNT(record->arguments, Slice);
    if (!call.info || call.info->parameter_count != count)
        return "this kernel cannot be read from its cubin, so an empty node stands in";
    note_doubts(&call);
    KernelNode kernel = {builder_add_symbol(&conversion->builder, SYMBOL_KERNEL, symbol, record->module),
                         .shared = record->shared,
                         .attributes = record->attributes.are_set ? &record->attributes : NULL,
                         .arguments = {ARENA_NEW(conversion->arena, Argument, count), count}};
    memcpy(kernel.grid, record->grid, sizeof kernel.grid);
    memcpy(kernel.block, record->block, sizeof kernel.block);
    for (uint32_t i = 0; i < count; i++) {
        const Slice bytes = RECORDED(conversion->recording, record->arguments, Slice)[i];
        kernel.arguments.items[i] = convert_argument(&call, &call.info->parameters[i],
                                                     RECORDED(conversion->recording, bytes, uint8_t), bytes.size);
    }
    Node *own = converted_node(conversion, node);
    own->type = NODE_KERNEL;
    own->is_disabled = node->record->is_disabled;
    own->kernel = ARENA_COPY(conversion->arena, &kernel);
    return NULL;
}
