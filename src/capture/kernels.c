// Converts a recorded kernel node. The bytes of its arguments become numbers, views and handles where they can.
#include "conversion.h"

#include <math.h>
#include <string.h>

typedef struct {
    Conversion *conversion;
    const CapturedNode *node;
    const KernelInfo *info;
} KernelCall;

static Argument bytes_argument(const uint8_t *bytes, size_t size) {
    return (Argument){.kind = ARGUMENT_BYTES, .bytes = {bytes, (uint32_t)size}};
}

// Up to this size, the bytes of an argument are written into the graph file.
enum { MOST_INLINE_BYTES = 32 };

static bool find_handle(const KernelCall *call, uint64_t word, Argument *argument) {
    if (find_object(call->conversion, call->node->name, word, argument))
        return true;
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

// Finds the view or the handle that eight bytes stand for. A pointer says nothing of an array's length, so
// the view is of one element, or is empty for a pointer to an array's end.
static bool find_reference(const KernelCall *call, uint64_t word, Argument *argument) {
    if (find_handle(call, word, argument))
        return true;
    if (could_be_address(word) && was_freed(call->conversion, call->node, word))
        note_warning(call->conversion, call->node->name,
                     "an argument points to memory that the program freed after it had made this node");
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
    return area && area->keeps_address;
}

static Argument convert_pointer(const KernelCall *call, const uint8_t *bytes) {
    const uint64_t address = word_at(bytes);
    Argument argument = {.kind = ARGUMENT_NULL};
    if (!address || find_reference(call, address, &argument))
        return argument;
    if (could_be_address(address) && !lies_before_fixed_memory(call->conversion, address) &&
        !was_freed(call->conversion, call->node, address))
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
        if (area && !area->keeps_address && area->kind != REGION_PAGEABLE)
            note_suspicion(call->conversion, call->node->name,
                           "a packed struct seems to hold an address that will differ in a replay");
    }
}

// Puts an argument's bytes into the arguments file, where equal arguments share one place.
static void move_to_file(Conversion *conversion, const uint8_t *bytes, size_t size, Argument *argument) {
    GBytes *key = g_bytes_new_static(bytes, size);
    uint32_t offset = GPOINTER_TO_UINT(g_hash_table_lookup(conversion->argument_offsets, key)) - 1;
    if (offset == NONE) {
        offset = conversion->argument_bytes->len;
        g_byte_array_append(conversion->argument_bytes, bytes, (guint)size);
    }
    g_hash_table_insert(conversion->argument_offsets, key, GUINT_TO_POINTER(offset + 1));
    const char *path = folder_arguments_path(conversion);
    argument->is_from_file = argument->kind == ARGUMENT_STRUCT;
    for (uint32_t i = 0; i < (argument->is_from_file ? argument->fields.count : 1); i++) {
        Argument *piece = argument->is_from_file ? &argument->fields.items[i] : argument;
        if (piece->kind != ARGUMENT_BYTES)
            continue;
        piece->bytes.file = path;
        piece->bytes.file_offset = offset + (uint32_t)(piece->bytes.data - bytes);
    }
}

// The size of the field that starts there, or 0 if it is only bytes.
static size_t find_field(const KernelCall *call, const uint8_t *bytes, size_t at, size_t size, Argument *field) {
    if ((at | size) % TENSOR_MAP_ALIGNMENT == 0 && at + sizeof(CUtensorMap) <= size &&
        find_tensor_map(call->conversion, bytes + at, field))
        return sizeof(CUtensorMap);
    return find_reference(call, word_at(bytes + at), field) ? WORD : 0;
}

static Argument convert_struct(const KernelCall *call, const uint8_t *bytes, size_t size) {
    warn_of_packed_pointers(call, bytes, size);
    g_autoptr(GArray) fields = g_array_new(false, false, sizeof(Argument));
    size_t done = 0; // the end of the last field that is more than bytes
    size_t plain_bytes = size;
    for (size_t at = 0; size % WORD == 0 && at < size; at = MAX(at + WORD, done)) {
        Argument field = {0};
        const size_t length = find_field(call, bytes, at, size, &field);
        if (!length)
            continue;
        if (length == size && field.kind == ARGUMENT_TENSOR_MAP)
            return field;
        const Argument gap = bytes_argument(bytes + done, at - done);
        if (at > done)
            g_array_append_val(fields, gap);
        g_array_append_val(fields, field);
        done = at + length;
        plain_bytes -= length;
    }
    Argument whole = bytes_argument(bytes, size);
    if (done) {
        const Argument rest = bytes_argument(bytes + done, size - done);
        if (done < size)
            g_array_append_val(fields, rest);
        Argument *items = arena_copy(call->conversion->arena, fields->data, fields->len * sizeof(Argument));
        whole = (Argument){.kind = ARGUMENT_STRUCT, .fields = {items, fields->len}};
    }
    if (plain_bytes > MOST_INLINE_BYTES)
        move_to_file(call->conversion, bytes, size, &whole);
    return whole;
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
    // A graph's handle becomes null, since the program's would mean nothing in a replay.
    if (kind == PARAMETER_GRAPH || (is_wide_integer && find_handle(call, word_at(bytes), &argument)) ||
        (size == WORD && kind == PARAMETER_UNKNOWN && find_reference(call, word_at(bytes), &argument)))
        return argument;
    if (kind == PARAMETER_POINTER)
        return convert_pointer(call, bytes);
    const bool is_address = is_wide_integer && (areas_find(call->conversion, word_at(bytes)) ||
                                                was_freed(call->conversion, call->node, word_at(bytes)));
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
    Conversion *conversion = call->conversion;
    const uint32_t doubts = call->node->record->kernel.doubts;
    if (doubts >> DOUBT_SEVERAL_IMAGES & 1)
        note_warning(conversion, call->node->name,
                     "several cubins have a kernel of this name, and the one loaded last was taken");
    if (doubts >> DOUBT_UNKNOWN_ATTRIBUTE & 1)
        note_loss(conversion, call->node->name, "this kernel has a launch attribute that a graph file lacks");
    if (call->info->launches_graphs)
        note_loss(conversion, call->node->name, "this kernel launches graphs, and those are not captured");
    if (call->node->device_node && conversion->recording->record->launch)
        note_suspicion(conversion, call->node->name,
                       "kernels may have updated this node in earlier launches, and it is saved as the host made it");
}

// NULL if it has none. A cluster that the function requires needs no attribute.
static const LaunchAttributes *convert_attributes(const KernelCall *call) {
    const RecordKernel *record = &call->node->record->kernel;
    LaunchAttributes all = {0};
    for (Attribute i = 0; i < ATTRIBUTE_COUNT; i++) {
        if (!(record->attributes_set >> i & 1) || (i == ATTRIBUTE_CLUSTER && call->info->required_cluster[0]) ||
            (i == ATTRIBUTE_DEVICE_UPDATABLE && !call->node->device_node))
            continue;
        CUlaunchAttributeValue value = {0};
        memcpy(&value, &record->attributes[i], sizeof record->attributes[i]);
        if (i == ATTRIBUTE_ACCESS_POLICY)
            all.window = areas_use_range(call->conversion, (uintptr_t)value.accessPolicyWindow.base_ptr,
                                         value.accessPolicyWindow.num_bytes);
        if (i != ATTRIBUTE_ACCESS_POLICY || all.window.end)
            attribute_from_driver(&all, i, &value);
        else
            note_loss(
                call->conversion, call->node->name,
                "the L2 access policy is not kept, since its window is no view of a buffer; this may change the time");
    }
    return all.are_set ? ARENA_COPY(call->conversion->arena, &all) : NULL;
}

static const KernelInfo *kernel_info(const Conversion *conversion, const RecordKernel *record) {
    return module_kernel(conversion->modules[record->module], RECORDED(conversion->recording, record->symbol, char),
                         NULL);
}

const char *kernel_problem(const Conversion *conversion, const RecordNode *record) {
    if (record->is_unread || record->kernel.doubts & 1U << DOUBT_NO_IMAGE)
        return "CUPTI did not report this kernel's cubin, so an empty node stands in";
    const KernelInfo *info = kernel_info(conversion, &record->kernel);
    if (!info || info->parameter_count != RECORDED_COUNT(record->kernel.arguments, Slice))
        return "this kernel cannot be read from its cubin, so an empty node stands in";
    return NULL;
}

const char *kernel_convert(Conversion *conversion, const CapturedNode *node) {
    const RecordKernel *record = &node->record->kernel;
    const char *problem = kernel_problem(conversion, node->record);
    if (problem)
        return problem;
    const char *symbol = RECORDED(conversion->recording, record->symbol, char);
    const KernelCall call = {conversion, node, kernel_info(conversion, record)};
    const uint32_t count = call.info->parameter_count;
    note_doubts(&call);
    KernelNode kernel = {builder_add_symbol(&conversion->builder, SYMBOL_KERNEL, symbol, record->module),
                         .shared = record->shared,
                         .cache = (CacheConfig)record->cache,
                         .device_node = node->device_node,
                         .attributes = convert_attributes(&call),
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
