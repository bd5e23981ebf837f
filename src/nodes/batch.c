// The batch_mem_op node, which writes and waits for integers.
#include "common.h"

enum { MOST_OPS = 255 };
// The first four are in the order of MemOpKind, and those from GEQ to NOR in that of Comparison.
enum { WRITE, WAIT, BARRIER, FLUSH, VALUE, GEQ, EQ, AND, NOR, DTYPE, OP_KEY_COUNT };

static const Word SCOPE_WORDS[] = {
    {"gpu", "CU_STREAM_MEMORY_BARRIER_TYPE_GPU"}, {"sys", "CU_STREAM_MEMORY_BARRIER_TYPE_SYS"}, {0}};

static const Key OP_KEYS[] = {
    [WRITE] = {"write", "One integer of 4 or 8 bytes to write.", FORM_SCALAR},
    [WAIT] = {"wait", "One integer of 4 or 8 bytes to wait for.", FORM_SCALAR},
    [BARRIER] = {"barrier", "A memory barrier of this scope.", FORM_SCALAR, .words = SCOPE_WORDS},
    [FLUSH] = {"flush", "True flushes writes from other devices: alone, or after a wait.", FORM_SCALAR},
    [VALUE] = {"value", "What to write.", FORM_SCALAR},
    [GEQ] = {"geq", "Wait until the integer minus this, taken as signed, is not negative.", FORM_SCALAR},
    [EQ] = {"eq", "Wait until the integer equals this.", FORM_SCALAR},
    [AND] = {"and", "Wait until the integer has one of these bits.", FORM_SCALAR},
    [NOR] = {"nor", "Wait until a bit is clear both in the integer and in this.", FORM_SCALAR},
    [DTYPE] = VIEW_DTYPE_KEY,
    {0},
};

static const Key KEYS[] = {{"ops", "Up to 255 operations, in order.", FORM_TABLE | FORM_LIST, true, .table = OP_KEYS},
                           {0}};

static bool read_word_and_value(Reader *reader, const Value *const *found, const Value *operand, MemOp *op) {
    const Value *target = found[op->kind];
    Number value = {0};
    Box box;
    const bool has_value = read_number(reader, operand, &value);
    if (!read_view(reader, target, &op->view) || !has_value ||
        !read_view_dtype(reader, found[DTYPE], op->view, &op->dtype, &box))
        return false;
    const Buffer *buffer = plan_buffer(reader->plan, op->view.buffer);
    if (box_count(&box) != 1 || dtype_is_real(op->dtype) || dtype_size(op->dtype) < 4) {
        diag_help(diag_error(reader->diags, DIAG_BAD_VALUE, target->place, "'%s' is not one integer of 4 or 8 bytes",
                             target->text),
                  "name one element, as in flag(0), of an i32, u32, i64 or u64 buffer");
        return false;
    }
    // The driver takes graph memory here, and then refuses every launch.
    if (buffer->memory != MEMORY_DEVICE && buffer->memory != MEMORY_PINNED) {
        diag_error(reader->diags, DIAG_NOT_ALLOWED, target->place,
                   "'%s' is %s memory, and a batch operation needs device or pinned memory", buffer->name,
                   memory_name(buffer->memory));
        return false;
    }
    if (dtype_store(op->dtype, value, &op->bits))
        return true;
    dtype_report_misfit(op->dtype, value, DIAG_BAD_VALUE, operand->place, reader->diags);
    return false;
}

// `operand` is the key from VALUE to NOR that the operation has, or DTYPE if it has none of those.
static bool read_operands(Reader *reader, const Value *const *found, uint32_t operand, MemOp *op) {
    const bool belongs = op->kind == MEM_OP_WRITE ? operand == VALUE : op->kind == MEM_OP_WAIT && operand != VALUE;
    if ((operand != DTYPE && !belongs) || (found[DTYPE] && op->kind > MEM_OP_WAIT)) {
        diag_error(reader->diags, DIAG_BAD_VALUE, found[operand]->place, "'%s' does not go with '%s'",
                   OP_KEYS[operand].name, OP_KEYS[op->kind].name);
        return false;
    }
    if (op->kind == MEM_OP_BARRIER) {
        int scope = 0;
        const bool ok = read_word(reader, found[BARRIER], SCOPE_WORDS, "barrier scope", &scope);
        op->is_system_wide = scope;
        return ok;
    }
    if (op->kind == MEM_OP_FLUSH) {
        bool is_true = true;
        const bool ok = read_boolean(reader, found[FLUSH], &is_true);
        if (!is_true)
            diag_error(reader->diags, DIAG_BAD_VALUE, found[FLUSH]->place, "'flush' can only be true");
        return ok && is_true;
    }
    if (operand == DTYPE) {
        diag_error(reader->diags, DIAG_MISSING_KEY, op->place, "%s",
                   op->kind == MEM_OP_WRITE ? "a write needs a 'value'" : "a wait needs 'geq', 'eq', 'and' or 'nor'");
        return false;
    }
    op->comparison = op->kind == MEM_OP_WAIT ? (Comparison)(operand - GEQ) : COMPARE_GEQ;
    return read_word_and_value(reader, found, found[operand], op);
}

static bool read_op(Reader *reader, const Value *map, MemOp *op) {
    const Value *found[OP_KEY_COUNT];
    bool ok = keys_read(map, &(KeyQuery){"an operation", map->place, OP_KEYS, found}, reader->diags);
    // Beside 'wait', 'flush' is an option and no operation of its own.
    const uint32_t kind = read_choice(reader, OP_KEYS, found, WRITE, found[WAIT] ? FLUSH : VALUE, &ok);
    const uint32_t operand = read_choice(reader, OP_KEYS, found, VALUE, DTYPE, &ok);
    if (ok && kind == VALUE)
        diag_error(reader->diags, DIAG_MISSING_KEY, map->place,
                   "an operation needs 'write', 'wait', 'barrier' or 'flush'");
    *op = (MemOp){.kind = (MemOpKind)kind, .place = map->place};
    return ok && kind != VALUE && read_operands(reader, found, operand, op) &&
           (op->kind != MEM_OP_WAIT || read_boolean(reader, found[FLUSH], &op->flushes));
}

static bool resolve(Reader *reader, Node *node, const Value *const *found) {
    if (!found[0])
        return false;
    const uint32_t count = tree_item_count(found[0]);
    if (count < 1 || count > MOST_OPS) {
        diag_error(reader->diags, DIAG_BAD_VALUE, found[0]->place, "a batch holds 1 to %d operations, not %u", MOST_OPS,
                   count);
        return false;
    }
    MemOp *ops = ARENA_NEW(reader->plan->arena, MemOp, count);
    bool ok = true;
    for (uint32_t i = 0; i < count; i++)
        ok &= read_op(reader, tree_item(found[0], i), &ops[i]);
    node->batch = arena_copy(reader->plan->arena, &(BatchNode){ops, count}, sizeof(BatchNode));
    return ok;
}

static void accesses(G_GNUC_UNUSED const Plan *plan, const Node *node, GArray *out) {
    for (const MemOp *op = node->batch->ops; op < node->batch->ops + node->batch->count; op++)
        if (op->kind == MEM_OP_WRITE || op->kind == MEM_OP_WAIT)
            add_access(out, op->view, op->kind == MEM_OP_WRITE ? ACCESS_WRITE : ACCESS_WAIT);
}

static void lower_op(const Lowering *lowering, const MemOp *op, CUstreamBatchMemOpParams *params) {
    const bool is_wide = dtype_size(op->dtype) == 8;
    switch (op->kind) {
    case MEM_OP_WRITE:
        params->operation = is_wide ? CU_STREAM_MEM_OP_WRITE_VALUE_64 : CU_STREAM_MEM_OP_WRITE_VALUE_32;
        params->writeValue.address = view_address(lowering, op->view);
        params->writeValue.value64 = op->bits;
        // The only other flag, CU_STREAM_WRITE_VALUE_NO_MEMORY_BARRIER, is refused in a graph.
        params->writeValue.flags = CU_STREAM_WRITE_VALUE_DEFAULT;
        break;
    case MEM_OP_WAIT:
        params->operation = is_wide ? CU_STREAM_MEM_OP_WAIT_VALUE_64 : CU_STREAM_MEM_OP_WAIT_VALUE_32;
        params->waitValue.address = view_address(lowering, op->view);
        params->waitValue.value64 = op->bits;
        params->waitValue.flags = op->comparison | (op->flushes ? CU_STREAM_WAIT_VALUE_FLUSH : 0);
        break;
    case MEM_OP_BARRIER:
        params->operation = CU_STREAM_MEM_OP_BARRIER;
        params->memoryBarrier.flags =
            op->is_system_wide ? CU_STREAM_MEMORY_BARRIER_TYPE_SYS : CU_STREAM_MEMORY_BARRIER_TYPE_GPU;
        break;
    case MEM_OP_FLUSH:
        params->operation = CU_STREAM_MEM_OP_FLUSH_REMOTE_WRITES;
        break;
    }
}

static void lower(const Lowering *lowering, const Node *node, CUgraphNodeParams *params) {
    CUstreamBatchMemOpParams *ops = ARENA_NEW(lowering->scratch, CUstreamBatchMemOpParams, node->batch->count);
    for (uint32_t i = 0; i < node->batch->count; i++)
        lower_op(lowering, &node->batch->ops[i], &ops[i]);
    params->memOp = (CUDA_BATCH_MEM_OP_NODE_PARAMS_v2){lowering->context, node->batch->count, ops};
}

static ShortText describe_op(const MemOp *op) {
    ShortText out;
    if (op->kind <= MEM_OP_WAIT)
        snprintf(out.text, sizeof out.text, "a %s of %u bytes", OP_KEYS[op->kind].name, dtype_size(op->dtype));
    else if (op->kind == MEM_OP_BARRIER)
        snprintf(out.text, sizeof out.text, "a %s barrier", SCOPE_WORDS[op->is_system_wide].name);
    else
        snprintf(out.text, sizeof out.text, "a flush");
    return out;
}

static bool diff(const UpdateContext *update, const Node *old_node, const Node *new_node, Refusal *refusal) {
    static const char RULE[] = "only addresses, values and the comparisons of waits may change";
    static const char HELP[] = "keep the same operations, and aim those that are not needed at a spare integer";
    if (old_node->batch->count != new_node->batch->count) {
        refuse(refusal, UPDATE_PARAMETERS_CHANGED, "ops", HELP, "changed its count of ops from %u to %u; %s",
               old_node->batch->count, new_node->batch->count, RULE);
        return true;
    }
    bool is_changed = false;
    for (uint32_t i = 0; i < new_node->batch->count; i++) {
        const MemOp *old = &old_node->batch->ops[i];
        const MemOp *new = &new_node->batch->ops[i];
        if (old->kind != new->kind || old->is_system_wide != new->is_system_wide ||
            dtype_size(old->dtype) != dtype_size(new->dtype)) {
            refuse(refusal, UPDATE_PARAMETERS_CHANGED, "ops", HELP, "changed ops(%u) from %s to %s; %s", i,
                   describe_op(old).text, describe_op(new).text, RULE);
            return true;
        }
        is_changed |= new->kind <= MEM_OP_WAIT &&
                      (old->bits != new->bits || old->flushes != new->flushes || old->comparison != new->comparison ||
                       !same_address(update, old->view, new->view));
    }
    return is_changed;
}

static void write_op(const NodeWriter *out, const MemOp *op) {
    if (op->kind == MEM_OP_BARRIER) {
        writer_pair(out->writer, "barrier", "%s", SCOPE_WORDS[op->is_system_wide].name);
    } else if (op->kind == MEM_OP_FLUSH) {
        writer_pair(out->writer, "flush", "true");
    } else {
        write_view(out, OP_KEYS[op->kind].name, op->view);
        write_view_dtype(out, op->view, op->dtype);
        writer_pair(out->writer, OP_KEYS[op->kind == MEM_OP_WRITE ? VALUE : GEQ + op->comparison].name, "%s",
                    number_format(dtype_load(op->dtype, &op->bits)).text);
        if (op->flushes)
            writer_pair(out->writer, "flush", "true");
    }
}

static void write_keys(const NodeWriter *out, const Node *node) {
    writer_text(out->writer, "ops");
    writer_begin_list(out->writer, LAYOUT_FLOW);
    for (uint32_t i = 0; i < node->batch->count; i++) {
        writer_begin_map(out->writer, LAYOUT_FLOW);
        write_op(out, &node->batch->ops[i]);
        writer_end_map(out->writer);
    }
    writer_end_list(out->writer);
}

static void describe(G_GNUC_UNUSED const Plan *plan, const Node *node, G_GNUC_UNUSED bool is_brief, GString *out) {
    g_string_append_printf(out, ", %u operation%s", node->batch->count, plural(node->batch->count));
}

static Features features(const Node *node) {
    Features used = 0;
    for (const MemOp *op = node->batch->ops; op < node->batch->ops + node->batch->count; op++)
        used |= feature_if(op->kind <= MEM_OP_WAIT && dtype_size(op->dtype) == 8, FEATURE_WIDE_VALUES) |
                feature_if(op->kind == MEM_OP_WAIT && op->comparison == COMPARE_NOR, FEATURE_WAIT_NOR) |
                feature_if(op->kind == MEM_OP_FLUSH || op->flushes, FEATURE_FLUSH);
    return used;
}

static void renumber(Renumbering *map, Node *node) {
    node->batch = ARENA_COPY(map->plan->arena, node->batch);
    MemOp *ops = arena_copy(map->plan->arena, node->batch->ops, node->batch->count * sizeof *ops);
    for (uint32_t i = 0; i < node->batch->count; i++)
        if (ops[i].kind <= MEM_OP_WAIT)
            renumber_buffer(map, &ops[i].view.buffer);
    node->batch->ops = ops;
}

const NodeKind BATCH_MEM_OP_KIND = {
    .help = "Writes integers, and waits for them, without a kernel.",
    .keys = NODE_KEY_TABLE(KEYS),
    .traits = TRAIT_ADDS_ORDER,
    .resolve = resolve,
    .accesses = accesses,
    .lower = lower,
    .diff = diff,
    .write = write_keys,
    .describe = describe,
    .features = features,
    .renumber = renumber,
    .look = {"component", "", "#bcd9f5"},
};
