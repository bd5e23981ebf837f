// The keys `reads` and `writes`, by which a kernel or a host function states what no signature can tell.
#include "kinds.h"

bool read_stated(Reader *reader, const Value *reads, const Value *writes, const Accesses **stated) {
    if (!reads && !writes)
        return true;
    const uint32_t read_count = tree_item_count(reads);
    const uint32_t count = read_count + tree_item_count(writes);
    if (!reader_afford(reader, count, (reads ? reads : writes)->place))
        return false;
    Access *items = ARENA_NEW(reader->plan->arena, Access, count);
    *stated = arena_copy(reader->plan->arena, &(Accesses){items, count}, sizeof(Accesses));
    bool ok = true;
    for (uint32_t i = 0; i < count; i++) {
        items[i].mode = i < read_count ? ACCESS_READ : ACCESS_WRITE;
        ok &=
            read_view(reader, i < read_count ? tree_item(reads, i) : tree_item(writes, i - read_count), &items[i].view);
    }
    return ok;
}

void apply_stated(const Accesses *stated, GArray *accesses, uint32_t first) {
    if (!stated)
        return;
    for (uint32_t i = first; i < accesses->len; i++) {
        Access *access = &g_array_index(accesses, Access, i);
        bool is_replaced = access->mode == ACCESS_UNKNOWN;
        for (uint32_t k = 0; k < stated->count && !is_replaced; k++)
            is_replaced = stated->items[k].view.buffer == access->view.buffer;
        if (is_replaced)
            access->mode = ACCESS_ADDRESS;
    }
    g_array_append_vals(accesses, stated->items, stated->count);
}

void write_stated(const NodeWriter *out, const Accesses *stated) {
    for (AccessMode mode = ACCESS_READ; stated && mode <= ACCESS_WRITE; mode++) {
        writer_text(out->writer, mode == ACCESS_READ ? "reads" : "writes");
        writer_begin_list(out->writer, LAYOUT_FLOW);
        for (uint32_t i = 0; i < stated->count; i++)
            if (stated->items[i].mode == mode)
                write_view(out, NULL, stated->items[i].view);
        writer_end_list(out->writer);
    }
}
