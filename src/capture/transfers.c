// Converts recorded memcpy, memset and batch nodes, whose addresses become views.
#include "conversion.h"

static bool is_covered(const Conversion *conversion, const RecordBox *box) {
    const Area *area = areas_find(conversion, box->address);
    return area && record_box_reach(box) <= area->size - (box->address - area->address);
}

static const char NOT_COVERED[] = "the memory that this touches is not in one allocation, so an empty node stands in";

// The box is covered. Its view is empty if the area's shape has none for it.
static View box_view(const Conversion *conversion, const RecordBox *box) {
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
        Node row = {"row", arena_copy(conversion->arena, &(int64_t){(int64_t)i}, sizeof(int64_t)), .rank = 1,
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
    return "no view of its buffer has this pitch, so it is one node a row: the same result, in another time";
}

const char *transfer_convert(Conversion *conversion, const CapturedNode *node) {
    const RecordNode *record = node->record;
    const bool is_copy = record->type == CU_GRAPH_NODE_TYPE_MEMCPY;
    const RecordBox *to = is_copy ? &record->copy.to : &record->set.to;
    const RecordBox *from = is_copy ? &record->copy.from : to;
    if (is_copy && (!from->address || !to->address))
        return "CUDA arrays are not captured, so an empty node stands in for this copy";
    if (!is_covered(conversion, from) || !is_covered(conversion, to))
        return NOT_COVERED;
    if (set_transfer(conversion, record, box_view(conversion, from), box_view(conversion, to),
                     converted_node(conversion, node)))
        return NULL;
    return convert_by_rows(conversion, node, from, to);
}

// False if its address is in no area.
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
            (MemOp){is_wait ? MEM_OP_WAIT : MEM_OP_WRITE, .view = box_view(conversion, &box),
                    .dtype = is_wide ? DTYPE_U64 : DTYPE_U32,
                    .bits = is_wide ? operation->writeValue.value64 : operation->writeValue.value,
                    .comparison = is_wait ? (Comparison)(operation->waitValue.flags % (COMPARE_NOR + 1)) : COMPARE_GEQ};
    return op->kind > MEM_OP_WAIT || op->view.end;
}

const char *batch_convert(Conversion *conversion, const CapturedNode *node) {
    const uint32_t count = RECORDED_COUNT(node->record->operations, CUstreamBatchMemOpParams);
    MemOp *ops = ARENA_NEW(conversion->arena, MemOp, count);
    for (uint32_t i = 0; i < count; i++)
        if (!convert_operation(conversion,
                               &RECORDED(conversion->recording, node->record->operations, CUstreamBatchMemOpParams)[i],
                               &ops[i]))
            return NOT_COVERED;
    converted_node(conversion, node)->type = NODE_BATCH_MEM_OP;
    converted_node(conversion, node)->batch =
        arena_copy(conversion->arena, &(BatchNode){ops, count}, sizeof(BatchNode));
    return NULL;
}
