// The keys of memcpy, memset and batch nodes.
#include "draft.h"

#include <inttypes.h>

static bool is_covered(const Draft *draft, const RecordBox *box) {
    const Area *area = areas_find(draft, box->address);
    return area && record_box_reach(box) <= area->size - (box->address - area->address);
}

static uint32_t operation_size(const CUstreamBatchMemOpParams *operation) {
    const CUstreamBatchMemOpType type = operation->operation;
    return type == CU_STREAM_MEM_OP_WAIT_VALUE_64 || type == CU_STREAM_MEM_OP_WRITE_VALUE_64 ? 8 : 4;
}

static RecordBox operation_box(const CUstreamBatchMemOpParams *operation) {
    return (RecordBox){operation_address(operation), operation_size(operation), 1, 1};
}

const char *transfer_obstacle(const Draft *draft, const Step *step) {
    const RecordNode *node = step->node;
    bool is_captured = true;
    if (node->type == CU_GRAPH_NODE_TYPE_MEMCPY) {
        if (!node->copy.from.address || !node->copy.to.address)
            return "CUDA arrays are not captured, so an empty node stands in for this copy";
        is_captured = is_covered(draft, &node->copy.from) && is_covered(draft, &node->copy.to);
    } else if (node->type == CU_GRAPH_NODE_TYPE_MEMSET) {
        is_captured = is_covered(draft, &node->set.to);
    } else {
        for (uint32_t i = 0; i < RECORDED_COUNT(node->operations, CUstreamBatchMemOpParams); i++) {
            const RecordBox box =
                operation_box(&RECORDED(draft->recording, node->operations, CUstreamBatchMemOpParams)[i]);
            is_captured &= !box.address || is_covered(draft, &box);
        }
    }
    return is_captured ? NULL : "the memory that this touches is not in one allocation, so an empty node stands in";
}

static const char *box_view(Draft *draft, const RecordBox *box) {
    Area *area = areas_find(draft, box->address);
    area_use(area, box->address);
    return area_box(draft, area, box);
}

// One row of a box, by the loop indexes `plane` and `row`.
static const char *row_view(Draft *draft, const RecordBox *box) {
    const Area *area = areas_find(draft, box->address);
    const uint64_t offset = box->address - area->address;
    const char *steps = arena_printf(draft->arena, "row * %" PRIu64, box->row_pitch);
    if (box->depth > 1)
        steps = arena_printf(draft->arena, "plane * %" PRIu64 " + %s", box->plane_pitch, steps);
    if (!area->row_bytes)
        return arena_printf(draft->arena, "%s(%s + %" PRIu64 "..%s + %" PRIu64 ")", area->name, steps, offset, steps,
                            offset + box->width);
    const char *start = arena_printf(draft->arena, "(%s + %" PRIu64 ")", steps, offset);
    return arena_printf(draft->arena, "%s(%s // %" PRIu64 ")(%s %% %" PRIu64 "..%s %% %" PRIu64 " + %" PRIu64 ")",
                        area->name, start, area->row_bytes, start, area->row_bytes, start, area->row_bytes, box->width);
}

static void write_value(const RecordNode *node, Writer *writer) {
    const uint32_t bits = 8 * node->set.element_size;
    const uint32_t mask = UINT32_MAX >> (32 - bits);
    const uint32_t value = node->set.value & mask;
    const bool is_one_byte = value == ((value & 0xff) * 0x01010101U & mask);
    if (!is_one_byte)
        writer_pair(writer, "dtype", "u%u", bits);
    if (value)
        writer_pair(writer, "value", "0x%x", is_one_byte ? value & 0xff : value);
}

static void write_keys(const Step *step, const char *from, const char *to, Writer *writer) {
    const bool is_copy = step->node->type == CU_GRAPH_NODE_TYPE_MEMCPY;
    writer_pair(writer, "type", "%s", is_copy ? "memcpy" : "memset");
    if (is_copy)
        writer_pair(writer, "from", "%s", from);
    writer_pair(writer, "to", "%s", to);
    if (!is_copy)
        write_value(step->node, writer);
    if (step->node->is_disabled)
        writer_pair(writer, "enabled", "false");
}

static void write_loop(Writer *writer, const char *index, uint64_t count) {
    writer_begin_map(writer, LAYOUT_FLOW);
    writer_pair(writer, index, "%" PRIu64, count);
    writer_end_map(writer);
}

static void write_by_rows(Draft *draft, const Step *step, const RecordBox *from, const RecordBox *to, Writer *writer) {
    draft_warn(draft, step->name,
               "no view of its buffer has this pitch, so it is one node a row: the same result, in another time");
    writer_pair(writer, "type", "graph");
    writer_text(writer, "nodes");
    writer_begin_map(writer, LAYOUT_FLOW);
    writer_text(writer, "rows");
    writer_begin_map(writer, LAYOUT_FLOW);
    writer_text(writer, "for");
    writer_begin_list(writer, LAYOUT_FLOW);
    if (to->depth > 1)
        write_loop(writer, "plane", to->depth);
    write_loop(writer, "row", to->height);
    writer_end_list(writer);
    write_keys(step, row_view(draft, from), row_view(draft, to), writer);
    writer_end_map(writer);
    writer_end_map(writer);
}

void transfer_write(Draft *draft, const Step *step, Writer *writer) {
    const RecordNode *node = step->node;
    const bool is_copy = node->type == CU_GRAPH_NODE_TYPE_MEMCPY;
    const RecordBox *to = is_copy ? &node->copy.to : &node->set.to;
    const RecordBox *from = is_copy ? &node->copy.from : to;
    const char *from_view = box_view(draft, from);
    const char *to_view = box_view(draft, to);
    if (from_view && to_view)
        write_keys(step, from_view, to_view, writer);
    else
        write_by_rows(draft, step, from, to, writer);
}

static void write_operation(Draft *draft, const CUstreamBatchMemOpParams *operation, Writer *writer) {
    static const char *const TESTS[] = {[CU_STREAM_WAIT_VALUE_GEQ] = "geq",
                                        [CU_STREAM_WAIT_VALUE_EQ] = "eq",
                                        [CU_STREAM_WAIT_VALUE_AND] = "and",
                                        [CU_STREAM_WAIT_VALUE_NOR] = "nor"};
    const CUstreamBatchMemOpType type = operation->operation;
    if (type == CU_STREAM_MEM_OP_FLUSH_REMOTE_WRITES) {
        writer_pair(writer, "flush", "true");
        return;
    }
    if (type == CU_STREAM_MEM_OP_BARRIER) {
        writer_pair(writer, "barrier", "%s",
                    operation->memoryBarrier.flags == CU_STREAM_MEMORY_BARRIER_TYPE_GPU ? "gpu" : "sys");
        return;
    }
    const bool is_wait = type == CU_STREAM_MEM_OP_WAIT_VALUE_32 || type == CU_STREAM_MEM_OP_WAIT_VALUE_64;
    const RecordBox box = operation_box(operation);
    writer_pair(writer, is_wait ? "wait" : "write", "%s", box_view(draft, &box));
    writer_pair(writer, "dtype", "u%u", 8 * operation_size(operation));
    writer_pair(writer, is_wait ? TESTS[operation->waitValue.flags % G_N_ELEMENTS(TESTS)] : "value", "%" PRIu64,
                box.width == 8 ? operation->writeValue.value64 : operation->writeValue.value);
}

void batch_write(Draft *draft, const Step *step, Writer *writer) {
    const Slice operations = step->node->operations;
    writer_pair(writer, "type", "batch_mem_op");
    writer_text(writer, "ops");
    writer_begin_list(writer, LAYOUT_FLOW);
    for (uint32_t i = 0; i < RECORDED_COUNT(operations, CUstreamBatchMemOpParams); i++) {
        writer_begin_map(writer, LAYOUT_FLOW);
        write_operation(draft, &RECORDED(draft->recording, operations, CUstreamBatchMemOpParams)[i], writer);
        writer_end_map(writer);
    }
    writer_end_list(writer);
}
