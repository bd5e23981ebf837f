// The keys of a kernel node.
#include "draft.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { WORD = sizeof(uint64_t) };

typedef struct {
    Draft *draft;
    const Step *step;
    const KernelInfo *info;
    Writer *writer;
} Call;

static const KernelInfo *kernel_info(const Draft *draft, const RecordKernel *kernel) {
    return module_kernel(draft->modules[kernel->module], RECORDED(draft->recording, kernel->symbol, char), NULL);
}

const char *kernel_obstacle(const Draft *draft, const Step *step) {
    const RecordKernel *kernel = &step->node->kernel;
    if (kernel->doubts & 1U << DOUBT_NO_IMAGE)
        return "CUPTI did not report this kernel's cubin, so an empty node stands in";
    const KernelInfo *info = kernel_info(draft, kernel);
    if (!info || info->parameter_count != RECORDED_COUNT(kernel->arguments, Slice))
        return "this kernel cannot be read from its cubin, so an empty node stands in";
    return NULL;
}

static void write_bytes(Writer *writer, const uint8_t *bytes, size_t size) {
    g_autoptr(GString) text = g_string_sized_new(3 * size);
    for (size_t i = 0; i < size; i++)
        g_string_append_printf(text, i && i % 4 == 0 ? " %02x" : "%02x", bytes[i]);
    writer_begin_map(writer, LAYOUT_FLOW);
    writer_pair(writer, "bytes", "%s", text->str);
    writer_end_map(writer);
}

static const char *conditional_named_by(const Call *call, uint64_t word) {
    const GPtrArray *steps = call->draft->steps;
    for (uint32_t i = 0; call->info->uses_device_runtime && i < steps->len; i++) {
        const Step *step = steps->pdata[i];
        const RecordNode *node = step->node;
        if (node->type == CU_GRAPH_NODE_TYPE_CONDITIONAL && !node->is_unread && node->conditional.handle == word)
            return step->name;
    }
    return NULL;
}

// The view or the conditional node that eight bytes stand for, or NULL. A pointer says nothing of an array's length, so
// the view is of one element.
static const char *reference(const Call *call, uint64_t word) {
    const char *conditional = conditional_named_by(call, word);
    if (conditional || !could_be_address(word))
        return conditional;
    Area *area = areas_find(call->draft, word);
    if (area && area->kind != REGION_PAGEABLE)
        return area_element(call->draft, area, area_use(area, word));
    area = areas_find(call->draft, word - 1);
    if (!area || area->kind == REGION_PAGEABLE)
        return NULL;
    area->is_used = true;
    return arena_printf(call->draft->arena, "%s(%" PRIu64 "..)", area->name, area->size / MAX(area->row_bytes, 1));
}

static bool lies_before_fixed_memory(const Draft *draft, uint64_t address) {
    const Area *area = areas_find(draft, overhang_end(address));
    return area && area->kind == REGION_DEVICE;
}

static void write_pointer(const Call *call, const uint8_t *bytes) {
    const uint64_t address = word_at(bytes);
    const char *view = address ? reference(call, address) : NULL;
    if (view) {
        writer_text(call->writer, view);
    } else if (!address) {
        writer_null(call->writer);
    } else {
        write_bytes(call->writer, bytes, WORD);
        if (could_be_address(address) && !lies_before_fixed_memory(call->draft, address))
            draft_suspect(call->draft, call->step->name,
                          "an argument points to memory that is not CUDA's, or was freed, and is not captured");
    }
}

// A pointer off its alignment cannot be a field, and stays valid only if its buffer keeps its address.
static void warn_of_packed_pointers(const Call *call, const uint8_t *bytes, size_t size) {
    for (size_t at = 0; at + WORD <= size; at++) {
        const uint64_t word = word_at(bytes + at);
        const Area *area = (at % WORD || size % WORD) && could_be_address(word) ? areas_find(call->draft, word) : NULL;
        if (area && area->kind != REGION_DEVICE && area->kind != REGION_PAGEABLE)
            draft_suspect(call->draft, call->step->name,
                          "a packed struct seems to hold an address that will differ in a replay");
    }
}

static void write_struct(const Call *call, const uint8_t *bytes, size_t size) {
    warn_of_packed_pointers(call, bytes, size);
    size_t written = 0;
    for (size_t at = 0; size % WORD == 0 && at < size; at += WORD) {
        const char *field = reference(call, word_at(bytes + at));
        if (!field)
            continue;
        if (!written) {
            writer_begin_map(call->writer, LAYOUT_FLOW);
            writer_text(call->writer, "struct");
            writer_begin_list(call->writer, LAYOUT_FLOW);
        }
        if (at > written)
            write_bytes(call->writer, bytes + written, at - written);
        writer_text(call->writer, field);
        written = at + WORD;
    }
    if (written < size)
        write_bytes(call->writer, bytes + written, size - written);
    if (written) {
        writer_end_list(call->writer);
        writer_end_map(call->writer);
    }
}

// The shortest decimal that comes back as the same bits. False for those that have none: NaNs and -0.
static bool format_exactly(DType dtype, const uint8_t *bytes, ShortText *text) {
    const Number number = dtype_load(dtype, bytes);
    *text = number_format(number);
    if (!dtype_is_real(dtype))
        return true;
    if (isnan(number.real) || (number.real == 0 && signbit(number.real)))
        return false;
    for (int digits = 1; digits < 10; digits++) {
        uint8_t stored[WORD];
        ShortText rounded;
        snprintf(rounded.text, sizeof rounded.text, "%.*g", digits, number.real);
        const Number shorter = number_real(g_ascii_strtod(rounded.text, NULL));
        if (dtype_store(dtype, shorter, stored) && memcmp(stored, bytes, dtype_size(dtype)) == 0) {
            *text = number_format(shorter);
            break;
        }
    }
    return true;
}

static void write_argument(const Call *call, const Parameter *parameter, const uint8_t *bytes, size_t size) {
    const ParameterKind kind = parameter->kind;
    const bool is_integer = kind == PARAMETER_NUMBER && !dtype_is_real(parameter->dtype);
    const char *name = size == WORD && kind == PARAMETER_UNKNOWN ? reference(call, word_at(bytes)) : NULL;
    ShortText number;
    bool is_address = false;
    if (size == WORD && is_integer) {
        name = conditional_named_by(call, word_at(bytes));
        is_address = areas_find(call->draft, word_at(bytes));
    }

    if (name)
        writer_text(call->writer, name);
    else if (kind == PARAMETER_GRAPH)
        writer_null(call->writer); // the program's handle would dangle
    else if (kind == PARAMETER_POINTER)
        write_pointer(call, bytes);
    else if (kind == PARAMETER_BOOL && bytes[0] <= 1)
        writer_text(call->writer, bytes[0] ? "true" : "false");
    else if (kind == PARAMETER_NUMBER && !is_address && format_exactly(parameter->dtype, bytes, &number))
        writer_text(call->writer, number.text);
    else if (kind == PARAMETER_UNKNOWN && (size == WORD || size == sizeof(int32_t)))
        writer_format(call->writer, "i%zu(%s)", 8 * size,
                      number_format(dtype_load(size == WORD ? DTYPE_I64 : DTYPE_I32, bytes)).text);
    else
        write_struct(call, bytes, size);
}

static void write_dimensions(Writer *writer, const char *key, const uint32_t dimensions[static 3]) {
    if (dimensions[1] == 1 && dimensions[2] == 1) {
        writer_pair(writer, key, "%u", dimensions[0]);
        return;
    }
    writer_text(writer, key);
    writer_begin_list(writer, LAYOUT_FLOW);
    for (int i = 0; i < 3; i++)
        writer_format(writer, "%u", dimensions[i]);
    writer_end_list(writer);
}

static void note_doubts(const Call *call) {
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
    const RecordKernel *kernel = &call->step->node->kernel;
    for (uint32_t doubt = 0; doubt < DOUBT_COUNT; doubt++)
        if (kernel->doubts & 1U << doubt)
            (doubt == DOUBT_TEXTURE ? draft_suspect : draft_warn)(call->draft, call->step->name, DOUBTS[doubt]);
    for (uint32_t hint = 0; hint < HINT_COUNT; hint++)
        if (kernel->hints & 1U << hint)
            draft_remark(call->draft, call->step->name, HINTS[hint]);
    if (call->info->launches_graphs)
        draft_warn(call->draft, call->step->name, "this kernel launches graphs, and those are not captured");
}

void kernel_write(Draft *draft, const Step *step, Writer *writer) {
    const RecordKernel *kernel = &step->node->kernel;
    const Call call = {draft, step, kernel_info(draft, kernel), writer};
    note_doubts(&call);
    writer_pair(writer, "type", "kernel");
    writer_pair(writer, "module", "module_%u", kernel->module);
    writer_pair(writer, "function", "%s", symbol_text(draft, kernel->symbol));
    write_dimensions(writer, "grid", kernel->grid);
    write_dimensions(writer, "block", kernel->block);
    if (kernel->cluster[0])
        write_dimensions(writer, "cluster", kernel->cluster);
    if (kernel->shared)
        writer_pair(writer, "shared", "%u", kernel->shared);
    if (kernel->is_cooperative)
        writer_pair(writer, "cooperative", "true");
    if (kernel->priority)
        writer_pair(writer, "priority", "%d", kernel->priority);
    if (step->node->is_disabled)
        writer_pair(writer, "enabled", "false");
    if (!call.info->parameter_count)
        return;
    writer_text(writer, "args");
    writer_begin_list(writer, LAYOUT_FLOW);
    for (uint32_t i = 0; i < call.info->parameter_count; i++) {
        const Slice argument = RECORDED(draft->recording, kernel->arguments, Slice)[i];
        write_argument(&call, &call.info->parameters[i], RECORDED(draft->recording, argument, uint8_t), argument.size);
    }
    writer_end_list(writer);
}
