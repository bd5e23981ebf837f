// Set operations on ordered lists of ranges, and a map from ranges to numbers.
#include "model/byte_set.h"

#include <inttypes.h>
#include <string.h>

ByteSet *byte_set_new(void) {
    return g_array_new(false, false, sizeof(ByteRange));
}

void byte_set_add_view(ByteSet *set, View view, const Buffer *shaped, uint32_t buffer) {
    if (view.first == view.end)
        return;
    const Box box = box_merged(view_box(view, &shaped->shape));
    const uint64_t size = dtype_size(shaped->dtype);
    const uint64_t row = box.extent[box.rank - 1];
    for (uint64_t k = 0; k < box_count(&box); k += row) {
        const int64_t first = (int64_t)(box_element(&box, k) * size);
        g_array_append_val(set, ((ByteRange){buffer, first, first + (int64_t)(row * size)}));
    }
}

static int compare_ranges(gconstpointer left, gconstpointer right) {
    const ByteRange *a = left;
    const ByteRange *b = right;
    return a->buffer != b->buffer ? (a->buffer < b->buffer ? -1 : 1) : (a->first > b->first) - (a->first < b->first);
}

ByteSet *byte_set_tidy(ByteSet *set) {
    g_array_sort(set, compare_ranges);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < set->len; i++) {
        const ByteRange range = *byte_range_at(set, i);
        ByteRange *last = kept ? byte_range_at(set, kept - 1) : NULL;
        if (last && last->buffer == range.buffer && range.first <= last->end)
            last->end = MAX(last->end, range.end);
        else
            *byte_range_at(set, kept++) = range;
    }
    return g_array_set_size(set, kept);
}

void byte_set_join(ByteSet *set, const ByteSet *other) {
    const bool was_empty = !set->len;
    g_array_append_vals(set, other->data, other->len);
    if (!was_empty && other->len)
        byte_set_tidy(set);
}

static bool lies_before(const ByteRange *a, const ByteRange *b) {
    return a->buffer != b->buffer ? a->buffer < b->buffer : a->end <= b->first;
}

// Appends to `common`, or stops at the first byte if that is NULL. Returns whether there is any.
static bool find_common(const ByteSet *left, const ByteSet *right, ByteSet *common) {
    for (uint32_t i = 0, k = 0; i < left->len && k < right->len;) {
        const ByteRange *a = byte_range_at(left, i);
        const ByteRange *b = byte_range_at(right, k);
        if (!lies_before(a, b) && !lies_before(b, a)) {
            if (!common)
                return true;
            g_array_append_val(common, ((ByteRange){a->buffer, MAX(a->first, b->first), MIN(a->end, b->end)}));
        }
        ++*((a->buffer != b->buffer ? a->buffer < b->buffer : a->end < b->end) ? &i : &k);
    }
    return common && common->len;
}

ByteSet *byte_set_common(const ByteSet *a, const ByteSet *b) {
    ByteSet *common = byte_set_new();
    find_common(a, b, common);
    return common;
}

bool byte_sets_meet(const ByteSet *a, const ByteSet *b) {
    return find_common(a, b, NULL);
}

ByteSet *byte_set_without(const ByteSet *set, const ByteSet *other) {
    ByteSet *rest = byte_set_new();
    for (uint32_t i = 0, k = 0; i < set->len; i++) {
        ByteRange range = *byte_range_at(set, i);
        while (k < other->len && lies_before(byte_range_at(other, k), &range))
            k++;
        for (uint32_t at = k; at < other->len && !lies_before(&range, byte_range_at(other, at)); at++) {
            const ByteRange *gap = byte_range_at(other, at);
            g_array_append_vals(rest, &(ByteRange){range.buffer, range.first, gap->first}, range.first < gap->first);
            range.first = gap->end;
        }
        g_array_append_vals(rest, &range, range.first < range.end);
    }
    return rest;
}

uint64_t byte_set_count(const ByteSet *set) {
    uint64_t count = 0;
    for (uint32_t i = 0; i < set->len; i++)
        count += (uint64_t)(byte_range_at(set, i)->end - byte_range_at(set, i)->first);
    return count;
}

bool byte_ranges_are_view(const Buffer *buffer, const ByteRange *ranges, uint32_t count, View *view) {
    const int64_t size = dtype_size(buffer->dtype);
    const int64_t end = ranges[count - 1].end;
    if (ranges->first < 0 || end > (int64_t)buffer_bytes(buffer) || ranges->first % size || end % size)
        return false;
    *view = (View){0, 0, (uint64_t)(ranges->first / size), (uint64_t)(end / size)};
    uint64_t low = view->first;
    uint64_t high = view->end - 1;
    for (uint32_t d = buffer->shape.rank; d-- > 0; low /= buffer->shape.extent[d], high /= buffer->shape.extent[d]) {
        if (low % buffer->shape.extent[d] > high % buffer->shape.extent[d])
            return false;
        view->fixed |= (uint8_t)((low == high && d + 1 < buffer->shape.rank) << d);
    }
    const Box box = box_merged(view_box(*view, &buffer->shape));
    if (box_count(&box) / box.extent[box.rank - 1] != count)
        return false;
    g_autoptr(ByteSet) rows = byte_set_new();
    byte_set_add_view(rows, *view, buffer, (uint32_t)ranges->buffer);
    return memcmp(rows->data, ranges, count * sizeof *ranges) == 0;
}

char *byte_ranges_text(const Buffer *buffer, const ByteRange *ranges, uint32_t count) {
    View view;
    if (byte_ranges_are_view(buffer, ranges, count, &view))
        return buffer_view_text(buffer, view, buffer->name);
    return g_strdup_printf("%sbytes %" PRId64 "..%" PRId64 " of %s", count > 1 ? "some of the " : "", ranges->first,
                           ranges[count - 1].end, buffer->name);
}

// A key is where the bytes of a number start. They end at the next key.
struct ByteMap {
    GTree *starts;
};

static gpointer key_of(uint64_t buffer, int64_t offset) {
    return g_memdup2(&(ByteRange){buffer, offset}, sizeof(ByteRange));
}

static int compare_keys(gconstpointer a, gconstpointer b, G_GNUC_UNUSED gpointer unused) {
    return compare_ranges(a, b);
}

ByteMap *byte_map_new(void) {
    ByteMap *map = g_new(ByteMap, 1);
    map->starts = g_tree_new_full(compare_keys, NULL, g_free, NULL);
    g_tree_insert(map->starts, key_of(0, INT64_MIN), GUINT_TO_POINTER(NONE));
    return map;
}

void byte_map_free(ByteMap *map) {
    if (map)
        g_tree_destroy(map->starts);
    g_free(map);
}

static GTreeNode *node_at(const ByteMap *map, uint64_t buffer, int64_t offset) {
    GTreeNode *next = g_tree_upper_bound(map->starts, &(ByteRange){buffer, offset});
    return next ? g_tree_node_previous(next) : g_tree_node_last(map->starts);
}

void byte_map_set(ByteMap *map, ByteRange range, uint32_t number) {
    gpointer after = g_tree_node_value(node_at(map, range.buffer, range.end));
    for (GTreeNode *inner; (inner = g_tree_upper_bound(map->starts, &range));) {
        const ByteRange key = *(const ByteRange *)g_tree_node_key(inner);
        if (key.buffer != range.buffer || key.first >= range.end)
            break;
        g_tree_remove(map->starts, &key);
    }
    g_tree_insert(map->starts, key_of(range.buffer, range.first), GUINT_TO_POINTER(number));
    g_tree_insert(map->starts, key_of(range.buffer, range.end), after);
}

void byte_map_visit(const ByteMap *map, ByteRange range, ByteVisitor *visit, void *context) {
    for (GTreeNode *node = node_at(map, range.buffer, range.first); range.first < range.end;) {
        GTreeNode *next = g_tree_node_next(node);
        const ByteRange *key = next ? g_tree_node_key(next) : NULL;
        const int64_t end = key && key->buffer == range.buffer ? MIN(key->first, range.end) : range.end;
        visit(context, (ByteRange){range.buffer, range.first, end}, GPOINTER_TO_UINT(g_tree_node_value(node)));
        range.first = end;
        node = next;
    }
}
