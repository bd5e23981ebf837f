// The rules for buffers that are more than plain memory: CUDA arrays, and buffers at fixed addresses.
#include "resolver.h"

#include "base/macros.h"

#include <inttypes.h>
#include <string.h>

static const char *array_problem(const Buffer *buffer) {
    const uint64_t *extent = buffer->shape.extent;
    const uint32_t rank = buffer->shape.rank - (buffer->channels > 1);
    if (!array_format(buffer->dtype))
        return "a CUDA array holds f16, f32 or integers of up to 32 bits";
    if (buffer->channels == 3 || (buffer->channels > 1 && extent[rank] != buffer->channels))
        return "a CUDA array has 1, 2 or 4 channels, and more than one must be its last extent";
    if (rank < 1 || rank > 3)
        return "a CUDA array has one to three dimensions, besides its channels";
    if (buffer->layout == ARRAY_LAYERED && rank < 2)
        return "a layered array has the shape [layers, width] or [layers, height, width]";
    if (buffer->layout & ARRAY_CUBEMAP &&
        (rank != 3 || extent[1] != extent[2] || (buffer->layout == ARRAY_CUBEMAP ? extent[0] != 6 : extent[0] % 6)))
        return "a cubemap has the shape [6, n, n], and a layered one [6 * layers, n, n]";
    return NULL;
}

bool read_array(Reader *reader, const Value *channels, const Value *layout, Buffer *buffer) {
    int64_t count = 1;
    int word = ARRAY_PLAIN;
    if (!read_integer(reader, channels, "channels", 1, 4, &count) ||
        !read_word(reader, layout, ARRAY_LAYOUT_WORDS, "layout", &word))
        return false;
    buffer->channels = (uint32_t)count;
    buffer->layout = (ArrayLayout)word;
    const char *problem = array_problem(buffer);
    if (problem)
        diag_error(reader->diags, DIAG_BAD_VALUE, buffer->place, "'%s' is not a valid CUDA array: %s", buffer->name,
                   problem);
    return !problem;
}

static const char *alias_problem(const Buffer *alias, const Buffer *target) {
    if (!target || !target->address || target->alias || target->memory != MEMORY_DEVICE)
        return "which is no device buffer with an 'address' and memory of its own";
    if (alias->dtype != target->dtype || alias->shape.rank != target->shape.rank ||
        memcmp(alias->shape.extent, target->shape.extent, alias->shape.rank * sizeof(uint64_t)) != 0)
        return "and so must have the same dtype and shape";
    if ((alias->address | target->address | buffer_bytes(alias)) % MAPPING_BYTES)
        return "so their addresses and their size must be multiples of 2 MiB";
    return NULL;
}

static void check_alias(Reader *reader, Buffer *alias) {
    const uint32_t target = plan_find_buffer(reader->plan, alias->alias);
    const char *problem = alias_problem(alias, target == NONE ? NULL : plan_buffer(reader->plan, target));
    if (!problem)
        return;
    diag_error(reader->diags, DIAG_BAD_VALUE, alias->place, "'%s' is an alias of '%s', %s", alias->name, alias->alias,
               problem);
    alias->alias = NULL;
}

DEFINE_ORDER(compare_addresses, Buffer *, (*item)->address)

void check_placed_buffers(Reader *reader) {
    g_autoptr(GPtrArray) placed = g_ptr_array_new();
    for (uint32_t i = 0; i < reader->plan->buffers->len; i++) {
        Buffer *buffer = plan_buffer(reader->plan, i);
        if (buffer->address)
            g_ptr_array_add(placed, buffer);
        if (buffer->alias)
            check_alias(reader, buffer);
    }
    g_ptr_array_sort(placed, compare_addresses);
    for (uint32_t i = 1; i < placed->len; i++) {
        const Buffer *before = placed->pdata[i - 1];
        const Buffer *buffer = placed->pdata[i];
        const uint64_t last = before->address + buffer_bytes(before) - 1;
        if (last >= buffer->address)
            diag_error(reader->diags, DIAG_BAD_VALUE, buffer->place, "'%s' starts at 0x%" PRIx64 ", inside '%s'",
                       buffer->name, buffer->address, before->name);
        else if (before->memory != buffer->memory && last / MAPPING_BYTES == buffer->address / MAPPING_BYTES)
            diag_error(reader->diags, DIAG_BAD_VALUE, buffer->place,
                       "'%s' and '%s' lie in one page of 2 MiB, which cannot be both device and pinned memory",
                       before->name, buffer->name);
    }
}
