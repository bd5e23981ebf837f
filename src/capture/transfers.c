// Converts recorded memcpy, memset and batch nodes, whose addresses become views.
#include "conversion.h"

static bool is_covered(const Conversion *conversion, const RecordBox *box) {
    if (box->array)
        return areas_find_array(conversion, box->array);
    const Area *area = areas_find(conversion, box->address);
    return area && record_box_reach(box) <= area->size - (box->address - area->address);
}

static const char NOT_COVERED[] = "the memory that this touches is not in one allocation, so an empty node stands in";

// The view of a box in a CUDA array. The driver counts layers in z, even in a layered array of one dimension.
static View array_view(const Conversion *conversion, const RecordBox *box) {
    const Area *area = areas_find_array(conversion, box->array);
    const Buffer *buffer = plan_buffer(conversion->builder.plan, area->buffer);
    const uint32_t rank = buffer->shape.rank - (buffer->channels > 1);
    const uint64_t extents[] = {box->width, box->height, box->depth};
    uint64_t first = 0;
    uint64_t last = 0;
    for (uint32_t d = 0; d < rank; d++) {
        const uint32_t axis = d == 0 && buffer->layout != ARRAY_PLAIN ? 2 : rank - 1 - d;
        const uint64_t unit = axis ? 1 : buffer->channels * dtype_size(buffer->dtype);
        first = first * buffer->shape.extent[d] + box->origin[axis] / unit;
        last = last * buffer->shape.extent[d] + (box->origin[axis] + extents[axis]) / unit - 1;
    }
    return (View){area->buffer, 0, first * buffer->channels, (last + 1) * buffer->channels};
}

// The box is covered. Its view is empty if the area's shape has none for it.
static View box_view(const Conversion *conversion, const RecordBox *box) {
    if (box->array)
        return array_view(conversion, box);
    Area *area = areas_find(conversion, box->address);
    area_use(area, box->address);
    return area_box(area, box);
}

// A pattern of one repeated byte needs no dtype.
static MemsetNode memset_of(const RecordNode *record, View to) {
    const uint32_t mask = UINT32_MAX >> (32 - 8 * record->set.element_size);
    const uint32_t value = record->set.value & mask;
    if (value == ((value & 0xff) * 0x01010101U & mask))
        return (MemsetNode){to, DTYPE_U8, number_integer(value & 0xff)};
    return (MemsetNode){to, record->set.element_size == 2 ? DTYPE_U16 : DTYPE_U32, number_integer(value)};
}

// Leaves the node as it is, and returns false, if the views do not make such a transfer.
static bool set_transfer(const Conversion *conversion, const RecordNode *record, View from, View to, Node *node) {
    const Plan *plan = conversion->builder.plan;
    const bool is_copy = record->type == CU_GRAPH_NODE_TYPE_MEMCPY;
    MemcpyNode copy = {{from}, {to}};
    MemsetNode fill = is_copy ? (MemsetNode){0} : memset_of(record, to);
    if (!from.end || !to.end || !(is_copy ? memcpy_find_geometry(plan, &copy) : memset_find_geometry(plan, &fill)))
        return false;
    node->type = (NodeType)record->type;
    node->is_disabled = record->is_disabled;
    if (is_copy)
        node->copy = ARENA_COPY(conversion->arena, &copy);
    else
        node->fill = ARENA_COPY(conversion->arena, &fill);
    return true;
}

static View row_view(const Conversion *conversion, const RecordBox *box, uint64_t row) {
    if (box->array) {
        const RecordBox one = {
            .width = box->width,
            .height = 1,
            .depth = 1,
            .array = box->array,
            .origin = {box->origin[0], box->origin[1] + row % box->height, box->origin[2] + row / box->height}};
        return array_view(conversion, &one);
    }
    const Area *area = areas_find(conversion, box->address);
    const uint64_t address = box->address + row / box->height * box->plane_pitch + row % box->height * box->row_pitch;
    return area_range(area, address - area->address, box->width);
}

// Makes the node a child graph with a node for each row.
static const char *convert_by_rows(Conversion *conversion, const CapturedNode *node, const RecordBox *from,
                                   const RecordBox *to) {
    const uint64_t count = to->height * to->depth;
    g_autofree Node *rows = count <= LIMIT_NODES ? g_new(Node, count) : NULL;
    for (uint64_t i = 0; i < count; i++) {
        Node row = {"row",
                    converted_node(conversion, node)->label,
                    ARENA_COPY(conversion->arena, &(int64_t){(int64_t)i}),
                    .rank = 1,
                    .partition = (uint8_t)node->record->partition,
                    .origin = NONE};
        if (!rows ||
            !set_transfer(conversion, node->record, row_view(conversion, from, i), row_view(conversion, to, i), &row))
            return "no views of its buffers have these rows, so an empty node stands in";
        rows[i] = row;
    }
    Node *child = converted_node(conversion, node);
    child->type = NODE_GRAPH;
    child->ownership = OWNERSHIP_EITHER;
    const uint32_t graph = plan_nest_graph(conversion->builder.plan, child, NULL, NOWHERE);
    for (uint64_t i = 0; i < count; i++) {
        rows[i].graph = graph;
        builder_add_node(&conversion->builder, rows[i]);
    }
    return "no view of its buffer has this pitch, so it is one node a row: the result is the same, but the time is not";
}

static void warn_if_gone(Conversion *conversion, const CapturedNode *node, const RecordBox *box, const char *verb) {
    const Area *area = box->array ? NULL : areas_find(conversion, box->address);
    if (!box->array && was_freed(conversion, node, box->address))
        note_warning(
            conversion, node->name,
            arena_printf(conversion->arena, "this %s memory that the program freed after it had made this node", verb));
    else if (area && area->is_gone)
        note_warning(conversion, node->name,
                     arena_printf(conversion->arena,
                                  "this %s memory that was freed or cannot be read, and zeros stand in", verb));
}

const char *transfer_convert(Conversion *conversion, const CapturedNode *node) {
    const RecordNode *record = node->record;
    const bool is_copy = record->type == CU_GRAPH_NODE_TYPE_MEMCPY;
    const RecordBox *to = is_copy ? &record->copy.to : &record->set.to;
    const RecordBox *from = is_copy ? &record->copy.from : to;
    if (is_copy)
        warn_if_gone(conversion, node, from, "copies from");
    warn_if_gone(conversion, node, to, is_copy ? "copies to" : "sets");
    if ((from->array && !is_covered(conversion, from)) || (to->array && !is_covered(conversion, to)))
        return "this copies a CUDA array that is gone, sparse, packed or compressed, so an empty node stands in";
    if (!is_covered(conversion, from) || !is_covered(conversion, to))
        return NOT_COVERED;
    if (set_transfer(conversion, record, box_view(conversion, from), box_view(conversion, to),
                     converted_node(conversion, node)))
        return NULL;
    return convert_by_rows(conversion, node, from, to);
}

// False if its address is in no area, or a graph file has no such operation. `op` starts as zeros.
static bool convert_operation(const Conversion *conversion, const CUstreamBatchMemOpParams *operation, MemOp *op) {
    const CUstreamBatchMemOpType type = operation->operation;
    const bool is_wide = type == CU_STREAM_MEM_OP_WAIT_VALUE_64 || type == CU_STREAM_MEM_OP_WRITE_VALUE_64;
    const bool is_wait = type == CU_STREAM_MEM_OP_WAIT_VALUE_32 || type == CU_STREAM_MEM_OP_WAIT_VALUE_64;
    const RecordBox box = {operation_address(operation), is_wide ? 8 : 4, 1, 1};
    if (type == CU_STREAM_MEM_OP_BARRIER)
        *op = (MemOp){MEM_OP_BARRIER,
                      .is_system_wide = operation->memoryBarrier.flags != CU_STREAM_MEMORY_BARRIER_TYPE_GPU};
    else if (type == CU_STREAM_MEM_OP_FLUSH_REMOTE_WRITES)
        *op = (MemOp){MEM_OP_FLUSH};
    else if (is_covered(conversion, &box))
        *op =
            (MemOp){is_wait ? MEM_OP_WAIT : MEM_OP_WRITE,
                    .view = box_view(conversion, &box),
                    .dtype = is_wide ? DTYPE_U64 : DTYPE_U32,
                    .bits = is_wide ? operation->writeValue.value64 : operation->writeValue.value,
                    .comparison = is_wait ? (Comparison)(operation->waitValue.flags % (COMPARE_NOR + 1)) : COMPARE_GEQ,
                    .flushes = is_wait && operation->waitValue.flags & CU_STREAM_WAIT_VALUE_FLUSH};
    return op->kind > MEM_OP_WAIT || op->view.end;
}

const char *batch_convert(Conversion *conversion, const CapturedNode *node) {
    const uint32_t count = RECORDED_COUNT(node->record->operations, CUstreamBatchMemOpParams);
    MemOp *ops = ARENA_NEW(conversion->arena, MemOp, count);
    for (uint32_t i = 0; i < count; i++) {
        const CUstreamBatchMemOpParams *operation =
            &RECORDED(conversion->recording, node->record->operations, CUstreamBatchMemOpParams)[i];
        warn_if_gone(conversion, node, &(RecordBox){operation_address(operation)}, "has an operation on");
        if (!convert_operation(conversion, operation, &ops[i]))
            return operation_address(operation)
                       ? NOT_COVERED
                       : "this has an operation that a graph file lacks, so an empty node stands in";
    }
    converted_node(conversion, node)->type = NODE_BATCH_MEM_OP;
    converted_node(conversion, node)->batch =
        arena_copy(conversion->arena, &(BatchNode){ops, count}, sizeof(BatchNode));
    return NULL;
}
