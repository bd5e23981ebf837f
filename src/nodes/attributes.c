// Reads, lowers, compares and writes the launch attributes of model/attributes.h, and the x, y and z of any launch
// size.
#include "common.h"

#include <inttypes.h>
#include <string.h>

const Word SCHEDULING_WORDS[] = {
    {"default", "CU_CLUSTER_SCHEDULING_POLICY_DEFAULT cudaClusterSchedulingPolicyDefault"},
    {"spread", "CU_CLUSTER_SCHEDULING_POLICY_SPREAD cudaClusterSchedulingPolicySpread"},
    {"load_balancing", "CU_CLUSTER_SCHEDULING_POLICY_LOAD_BALANCING cudaClusterSchedulingPolicyLoadBalancing"},
    {0},
};

const Word DOMAIN_WORDS[] = {
    {"default", "CU_LAUNCH_MEM_SYNC_DOMAIN_DEFAULT cudaLaunchMemSyncDomainDefault"},
    {"remote", "CU_LAUNCH_MEM_SYNC_DOMAIN_REMOTE cudaLaunchMemSyncDomainRemote"},
    {0},
};

const Key DOMAIN_KEYS[] = {
    {"default", "The physical domain of the default one. Default 0.", FORM_SCALAR},
    {"remote", "The physical domain of the remote one. Default 1.", FORM_SCALAR},
    {0},
};

static const Word PROPERTY_WORDS[] = {
    {"normal", "CU_ACCESS_PROPERTY_NORMAL cudaAccessPropertyNormal"},
    {"streaming", "CU_ACCESS_PROPERTY_STREAMING cudaAccessPropertyStreaming"},
    {"persisting", "CU_ACCESS_PROPERTY_PERSISTING cudaAccessPropertyPersisting"},
    {0},
};

// The first three are also the places of their values among the attribute's words.
enum { HIT_RATIO, HIT, MISS, WINDOW, WINDOW_KEY_COUNT };

const Key WINDOW_KEYS[] = {
    [HIT_RATIO] = {"hit_ratio", "The share of its lines that count as hits. Default 1.", FORM_SCALAR},
    [HIT] = {"hit", "How those are kept. Default persisting.", FORM_SCALAR, .words = PROPERTY_WORDS},
    [MISS] = {"miss", "How the others are kept. Default streaming.", FORM_SCALAR, .words = PROPERTY_WORDS},
    [WINDOW] = {"window", "A contiguous view.", FORM_SCALAR, true},
    {0},
};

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

uint32_t dimension_count(const uint32_t size[3]) {
    return size[2] > 1 ? 3 : size[1] > 1 ? 2 : 1;
}

void write_dimensions(Writer *writer, const char *key, const uint32_t size[3]) {
    writer_text(writer, key);
    const uint32_t count = dimension_count(size);
    if (count > 1)
        writer_begin_list(writer, LAYOUT_FLOW);
    for (uint32_t d = 0; d < count; d++)
        writer_format(writer, "%u", size[d]);
    if (count > 1)
        writer_end_list(writer);
}

ShortText format_dimensions(const uint32_t size[3]) {
    ShortText out = {"none"};
    if (dimension_count(size) > 1)
        snprintf(out.text, sizeof out.text, "[%u, %u, %u]", size[0], size[1], size[2]);
    else if (size[0])
        snprintf(out.text, sizeof out.text, "%u", size[0]);
    return out;
}

static bool read_window_view(Reader *reader, const Value *scalar, View *view) {
    if (!read_filled_view(reader, scalar, view) ||
        !require_gpu_visible(reader->plan, view->buffer, DIAG_NOT_ALLOWED, scalar->place, "an access policy",
                             reader->diags))
        return false;
    const int most = reader_device_attribute(CU_DEVICE_ATTRIBUTE_MAX_ACCESS_POLICY_WINDOW_SIZE, 128 << 20);
    if (view_is_contiguous(*view, &plan_buffer(reader->plan, view->buffer)->shape) &&
        view_byte_span(reader->plan, *view) <= (uint64_t)most)
        return true;
    diag_error(reader->diags, DIAG_BAD_VALUE, scalar->place,
               "a window must be contiguous and at most %s, and '%s' is not", format_bytes((uint64_t)most).text,
               scalar->text);
    return false;
}

static bool read_window(Reader *reader, const Value *map, uint32_t words[3], View *view) {
    const Value *found[WINDOW_KEY_COUNT];
    double ratio = 1;
    int hit = CU_ACCESS_PROPERTY_PERSISTING;
    int miss = CU_ACCESS_PROPERTY_STREAMING;
    if (!keys_read(map, &(KeyQuery){"an access policy", map->place, WINDOW_KEYS, found}, reader->diags) ||
        !read_window_view(reader, found[WINDOW], view) || !read_real(reader, found[HIT_RATIO], &ratio) ||
        !read_word(reader, found[HIT], PROPERTY_WORDS, "access property", &hit) ||
        !read_word(reader, found[MISS], PROPERTY_WORDS, "access property", &miss))
        return false;
    const bool is_share = ratio >= 0 && ratio <= 1;
    if (!is_share)
        diag_error(reader->diags, DIAG_BAD_VALUE, found[HIT_RATIO]->place, "'hit_ratio' must be from 0 to 1");
    if (miss == CU_ACCESS_PROPERTY_PERSISTING)
        diag_error(reader->diags, DIAG_BAD_VALUE, found[MISS]->place, "'miss' must be normal or streaming");
    dtype_store(DTYPE_F32, number_real(ratio), &words[HIT_RATIO]);
    words[HIT] = (uint32_t)hit;
    words[MISS] = (uint32_t)miss;
    return is_share && miss != CU_ACCESS_PROPERTY_PERSISTING;
}

static bool read_domains(Reader *reader, const Value *map, uint32_t *word) {
    const Value *found[2];
    const int count = reader_device_attribute(CU_DEVICE_ATTRIBUTE_MEM_SYNC_DOMAIN_COUNT, 4);
    bool ok = keys_read(map, &(KeyQuery){"a map of domains", map->place, DOMAIN_KEYS, found}, reader->diags);
    for (uint32_t i = 0; i < G_N_ELEMENTS(found); i++) {
        int64_t domain = i;
        ok &= read_integer(reader, found[i], DOMAIN_KEYS[i].name, 0, count - 1, &domain);
        *word |= (uint32_t)domain << 8 * i;
    }
    return ok;
}

static bool read_attribute(Reader *reader, Attribute attribute, const Value *value, LaunchAttributes *all) {
    const AttributeKind *kind = &ATTRIBUTE_KINDS[attribute];
    uint32_t *words = all->words[attribute];
    if (kind->form == ATTRIBUTE_WINDOW)
        return read_window(reader, value, words, &all->window);
    if (kind->form == ATTRIBUTE_DOMAINS)
        return read_domains(reader, value, words);
    if (kind->form == ATTRIBUTE_WORD)
        return read_word(reader, value, kind->words, kind->key, (int *)words);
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
        ok &= !found[i] || read_attribute(reader, i, found[i], &all);
        all.are_set |= (uint32_t)(found[i] && (all.words[i][0] || ATTRIBUTE_KINDS[i].form != ATTRIBUTE_BOOLEAN)) << i;
    }
    kernel->attributes = all.are_set ? ARENA_COPY(reader->plan->arena, &all) : NULL;
    return ok;
}

// Where an attribute's words lie in a CUlaunchAttributeValue, and how many bytes they take there.
static size_t words_offset(Attribute attribute) {
    return ATTRIBUTE_KINDS[attribute].form == ATTRIBUTE_WINDOW ? offsetof(CUaccessPolicyWindow, hitRatio) : 0;
}

static size_t words_size(Attribute attribute) {
    const AttributeForm form = ATTRIBUTE_KINDS[attribute].form;
    if (form == ATTRIBUTE_DOMAINS)
        return sizeof(CUlaunchMemSyncDomainMap);
    return (form == ATTRIBUTE_DIMENSIONS || form == ATTRIBUTE_WINDOW ? 3 : 1) * sizeof(uint32_t);
}

uint32_t lower_attributes(const Lowering *lowering, const KernelNode *kernel, uint32_t flags, CUlaunchAttribute *out) {
    uint32_t count = 0;
    for (Attribute i = 0; i < ATTRIBUTE_COUNT && kernel->attributes; i++) {
        if (!kernel_has_attribute(kernel, i) || ATTRIBUTE_KINDS[i].flag & ~flags)
            continue;
        out[count] = (CUlaunchAttribute){ATTRIBUTE_KINDS[i].id};
        CUlaunchAttributeValue *value = &out[count++].value;
        memcpy(value->pad + words_offset(i), kernel_attribute(kernel, i), words_size(i));
        if (i == ATTRIBUTE_ACCESS_POLICY) {
            value->accessPolicyWindow.base_ptr = (void *)(uintptr_t)view_address(lowering, kernel->attributes->window);
            value->accessPolicyWindow.num_bytes = view_byte_span(lowering->plan, kernel->attributes->window);
        }
    }
    return count;
}

void attribute_from_driver(LaunchAttributes *all, Attribute attribute, const CUlaunchAttributeValue *value) {
    all->are_set |= 1U << attribute;
    memcpy(all->words[attribute], value->pad + words_offset(attribute), words_size(attribute));
}

// For any form but ATTRIBUTE_WINDOW.
static ShortText format_attribute(const KernelNode *kernel, Attribute attribute) {
    const AttributeKind *kind = &ATTRIBUTE_KINDS[attribute];
    const uint32_t *words = kernel_attribute(kernel, attribute);
    if (kind->form == ATTRIBUTE_DIMENSIONS)
        return format_dimensions(words);
    ShortText out;
    if (kind->counts_zero && !kernel_has_attribute(kernel, attribute))
        g_strlcpy(out.text, "none", sizeof out.text);
    else if (kind->form == ATTRIBUTE_WORD)
        g_strlcpy(out.text, kind->words[words[0]].name, sizeof out.text);
    else if (kind->form == ATTRIBUTE_BOOLEAN)
        g_strlcpy(out.text, words[0] ? "true" : "false", sizeof out.text);
    else if (kind->form == ATTRIBUTE_DOMAINS)
        snprintf(out.text, sizeof out.text, "{default: %u, remote: %u}", words[0] & 0xff, words[0] >> 8);
    else
        snprintf(out.text, sizeof out.text, "%d", (int32_t)words[0]);
    return out;
}

static bool same_attribute(const UpdateContext *update, const KernelNode *old, const KernelNode *new,
                           Attribute attribute) {
    const bool was_set = kernel_has_attribute(old, attribute);
    const bool is_window = attribute == ATTRIBUTE_ACCESS_POLICY;
    if (memcmp(kernel_attribute(old, attribute), kernel_attribute(new, attribute), sizeof(uint32_t[3])) != 0)
        return false;
    if (was_set != kernel_has_attribute(new, attribute))
        return !is_window && !ATTRIBUTE_KINDS[attribute].counts_zero;
    return !is_window || !was_set ||
           (same_address(update, old->attributes->window, new->attributes->window) &&
            view_byte_span(update->old_plan, old->attributes->window) ==
                view_byte_span(update->new_plan, new->attributes->window));
}

void diff_attributes(const UpdateContext *update, const KernelNode *old, const KernelNode *new, Refusal *refusal) {
    const bool is_by_node = update->method == METHOD_NODES;
    for (Attribute i = 0; i < ATTRIBUTE_COUNT && (old->attributes || new->attributes); i++) {
        const AttributeKind *kind = &ATTRIBUTE_KINDS[i];
        const bool is_fixed = kind->why_fixed && !(kind->flag & ~update->flags);
        if (!(is_fixed || is_by_node) || same_attribute(update, old, new, i))
            continue;
        g_autofree char *values =
            kind->form == ATTRIBUTE_WINDOW
                ? g_strdup("")
                : g_strdup_printf(" from %s to %s", format_attribute(old, i).text, format_attribute(new, i).text);
        refuse(refusal, is_by_node ? UPDATE_NOT_SUPPORTED : UPDATE_ATTRIBUTES_CHANGED, kind->key,
               kind->remedy && (is_fixed || !kind->why_fixed) ? kind->remedy : "use 'method: graph'",
               "changed %s%s%s; %s", kind->form == ATTRIBUTE_BOOLEAN ? "" : "its ", kind->key, values,
               is_fixed ? kind->why_fixed : "cuGraphExecNodeSetParams sets no attributes");
    }
}

static void write_table(const NodeWriter *out, const KernelNode *kernel, Attribute attribute) {
    Writer *writer = out->writer;
    const uint32_t *words = kernel_attribute(kernel, attribute);
    writer_text(writer, ATTRIBUTE_KINDS[attribute].key);
    writer_begin_map(writer, LAYOUT_FLOW);
    if (attribute == ATTRIBUTE_ACCESS_POLICY) {
        write_view(out, WINDOW_KEYS[WINDOW].name, kernel->attributes->window);
        writer_pair(writer, WINDOW_KEYS[HIT_RATIO].name, "%s",
                    dtype_format(DTYPE_F32, dtype_load(DTYPE_F32, &words[HIT_RATIO])).text);
        for (uint32_t key = HIT; key <= MISS; key++)
            writer_pair(writer, WINDOW_KEYS[key].name, "%s", PROPERTY_WORDS[words[key]].name);
    } else {
        for (uint32_t i = 0; DOMAIN_KEYS[i].name; i++)
            writer_pair(writer, DOMAIN_KEYS[i].name, "%u", words[0] >> 8 * i & 0xff);
    }
    writer_end_map(writer);
}

void write_attributes(const NodeWriter *out, const KernelNode *kernel, bool those_with_dimensions) {
    for (Attribute i = 0; i < ATTRIBUTE_COUNT; i++) {
        const AttributeKind *kind = &ATTRIBUTE_KINDS[i];
        if (!kernel_has_attribute(kernel, i) || (kind->form == ATTRIBUTE_DIMENSIONS) != those_with_dimensions)
            continue;
        if (those_with_dimensions)
            write_dimensions(out->writer, kind->key, kernel_attribute(kernel, i));
        else if (kind->keys)
            write_table(out, kernel, i);
        else
            writer_pair(out->writer, kind->key, "%s", format_attribute(kernel, i).text);
    }
}
