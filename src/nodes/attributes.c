// Reads, lowers, compares and writes the launch attributes of model/attributes.h, and the x, y and z of any launch
// size.
#include "common.h"

#include <inttypes.h>
#include <string.h>

#define ATTRIBUTE_ROW(name, driver_name, key, help, ...) {key, CU_LAUNCH_ATTRIBUTE_##driver_name, __VA_ARGS__},
const AttributeKind ATTRIBUTE_KINDS[ATTRIBUTE_COUNT] = {LAUNCH_ATTRIBUTES(ATTRIBUTE_ROW)};

uint64_t volume(const uint32_t size[3]) {
    return (uint64_t)size[0] * size[1] * size[2];
}

bool read_dimensions(Reader *reader, const Value *value, const char *what, const int64_t most[3],
                     const uint32_t unit[3], uint32_t size[3]) {
    if (!value)
        return true;
    const uint32_t count = tree_item_count(value);
    if (count < 1 || count > 3) {
        diag_error(reader->diags, DIAG_BAD_VALUE, value->place, "'%s' is a number or [x, y, z], not %u numbers", what,
                   count);
        return false;
    }
    bool ok = true;
    for (uint32_t d = 0; d < 3; d++) {
        int64_t extent = 1;
        ok &= read_integer(reader, d < count ? tree_item(value, d) : NULL, what, 1, most[d] * unit[d], &extent);
        size[d] = (uint32_t)((extent + unit[d] - 1) / unit[d]);
    }
    return ok;
}

bool require_volume(Reader *reader, const Value *value, const char *what, const uint32_t size[3], uint64_t most) {
    if (volume(size) <= most)
        return true;
    diag_error(reader->diags, DIAG_BAD_VALUE, value->place, "'%s' comes to %" PRIu64 ", and must be at most %" PRIu64,
               what, volume(size), most);
    return false;
}

void write_dimensions(Writer *writer, const char *key, const uint32_t size[3]) {
    writer_text(writer, key);
    const uint32_t count = size[2] > 1 ? 3 : size[1] > 1 ? 2 : 1;
    if (count > 1)
        writer_begin_list(writer, LAYOUT_FLOW);
    for (uint32_t d = 0; d < count; d++)
        writer_format(writer, "%u", size[d]);
    if (count > 1)
        writer_end_list(writer);
}

ShortText format_dimensions(const uint32_t size[3]) {
    ShortText out = {"none"};
    if (size[1] > 1 || size[2] > 1)
        snprintf(out.text, sizeof out.text, "[%u, %u, %u]", size[0], size[1], size[2]);
    else if (size[0])
        snprintf(out.text, sizeof out.text, "%u", size[0]);
    return out;
}

static bool read_attribute(Reader *reader, const AttributeKind *kind, const Value *value, uint32_t words[3]) {
    if (kind->form == ATTRIBUTE_DIMENSIONS)
        return read_dimensions(reader, value, kind->key, (int64_t[]){kind->most, kind->most, kind->most},
                               (uint32_t[]){1, 1, 1}, words) &&
               require_volume(reader, value, kind->key, words, (uint64_t)kind->most);
    int64_t integer = 0;
    bool is_true = false;
    const bool ok = kind->form == ATTRIBUTE_BOOLEAN
                        ? read_boolean(reader, value, &is_true)
                        : read_integer(reader, value, kind->key, kind->least, kind->most, &integer);
    words[0] = is_true ? 1 : (uint32_t)integer;
    return ok;
}

bool read_attributes(Reader *reader, const Value *const *found, KernelNode *kernel) {
    LaunchAttributes all = {0};
    bool ok = true;
    for (Attribute i = 0; i < ATTRIBUTE_COUNT; i++) {
        ok &= !found[i] || read_attribute(reader, &ATTRIBUTE_KINDS[i], found[i], all.words[i]);
        all.are_set |= (uint32_t)(found[i] && (all.words[i][0] || ATTRIBUTE_KINDS[i].form != ATTRIBUTE_BOOLEAN)) << i;
    }
    kernel->attributes = all.are_set ? ARENA_COPY(reader->plan->arena, &all) : NULL;
    return ok;
}

uint32_t lower_attributes(const KernelNode *kernel, uint32_t flags, CUlaunchAttribute *out) {
    uint32_t count = 0;
    for (Attribute i = 0; i < ATTRIBUTE_COUNT; i++) {
        if (!kernel_has_attribute(kernel, i) || ATTRIBUTE_KINDS[i].flag & ~flags)
            continue;
        out[count] = (CUlaunchAttribute){ATTRIBUTE_KINDS[i].id};
        memcpy(&out[count++].value, kernel_attribute(kernel, i), sizeof(uint32_t[3]));
    }
    return count;
}

static ShortText format_attribute(const KernelNode *kernel, Attribute attribute) {
    const uint32_t *words = kernel_attribute(kernel, attribute);
    if (ATTRIBUTE_KINDS[attribute].form == ATTRIBUTE_BOOLEAN)
        return words[0] ? (ShortText){"true"} : (ShortText){"false"};
    return ATTRIBUTE_KINDS[attribute].form == ATTRIBUTE_DIMENSIONS ? format_dimensions(words)
                                                                   : number_format(number_integer((int32_t)words[0]));
}

void diff_attributes(const UpdateContext *update, const KernelNode *old, const KernelNode *new, Refusal *refusal) {
    const bool is_by_node = update->method == METHOD_NODES;
    for (Attribute i = 0; i < ATTRIBUTE_COUNT; i++) {
        const AttributeKind *kind = &ATTRIBUTE_KINDS[i];
        const bool is_fixed = kind->why_fixed && !(kind->flag & ~update->flags);
        if ((is_fixed || is_by_node) &&
            memcmp(kernel_attribute(old, i), kernel_attribute(new, i), sizeof(uint32_t[3])) != 0)
            refuse(refusal, is_by_node ? UPDATE_NOT_SUPPORTED : UPDATE_ATTRIBUTES_CHANGED, kind->key,
                   is_fixed || !kind->why_fixed ? kind->remedy : "use 'method: graph'",
                   "changed %s%s from %s to %s; %s", kind->form == ATTRIBUTE_BOOLEAN ? "" : "its ", kind->key,
                   format_attribute(old, i).text, format_attribute(new, i).text,
                   is_fixed ? kind->why_fixed : "cuGraphExecNodeSetParams sets no attributes");
    }
}

void write_attributes(Writer *writer, const KernelNode *kernel, bool those_with_dimensions) {
    for (Attribute i = 0; i < ATTRIBUTE_COUNT; i++) {
        if (!kernel_has_attribute(kernel, i) ||
            (ATTRIBUTE_KINDS[i].form == ATTRIBUTE_DIMENSIONS) != those_with_dimensions)
            continue;
        if (those_with_dimensions)
            write_dimensions(writer, ATTRIBUTE_KINDS[i].key, kernel_attribute(kernel, i));
        else
            writer_pair(writer, ATTRIBUTE_KINDS[i].key, "%s", format_attribute(kernel, i).text);
    }
}
