// Sets a stepper up, and runs a node in the plain way.
#include "step/stepper.h"

Stepper *stepper_new(Runner *runner, StepHooks hooks, void *context) {
    g_autoptr(Stepper) stepper = g_new(Stepper, 1);
    *stepper = (Stepper){runner,
                         runner->device,
                         g_ptr_array_new_with_free_func((GDestroyNotify)build_unref),
                         hooks,
                         context,
                         .target = NO_MOMENT,
                         .now = NO_MOMENT,
                         .stuck = NO_MOMENT,
                         .allocations = g_array_new(false, false, sizeof(CUdeviceptr))};
    uint32_t conditionals = 0;
    for (uint32_t i = 0; i < stage_plan_count(runner->stage); i++) {
        Build *build = build_new(runner->buffers, stage_plan(runner->stage, i));
        if (!build)
            return NULL;
        g_ptr_array_add(stepper->builds, build);
        conditionals = MAX(conditionals, build->plan->conditionals->len);
    }
    stepper->values = g_new0(uint32_t, conditionals + 1);
    for (uint32_t i = 0; i < runner->buffers->count; i++)
        if (!buffers_copy_array(runner->buffers, i, ARRAY_TO_MIRROR))
            return NULL;
    return CUDA(runner->device, cuMemAlloc, &stepper->answers, (conditionals + 1) * sizeof(uint32_t))
               ? g_steal_pointer(&stepper)
               : NULL;
}

void stepper_free(Stepper *stepper) {
    if (!stepper)
        return;
    stepper->runner->stepped = NULL;
    for (uint32_t i = 0; i < stepper->allocations->len; i++)
        driver.cuMemFree(g_array_index(stepper->allocations, CUdeviceptr, i));
    if (stepper->answers)
        driver.cuMemFree(stepper->answers);
    g_array_unref(stepper->allocations);
    g_ptr_array_unref(stepper->builds);
    g_free(stepper->values);
    g_free(stepper);
}

bool stepper_reached_target(const Stepper *stepper) {
    if (stepper->has_stopped)
        return true;
    const bool is_stuck = stepper->stuck.id.node != NONE;
    const Moment *moment = is_stuck ? &stepper->stuck : &stepper->target;
    const Plan *plan = stepper_build(stepper, moment->id)->plan;
    const Node *node = plan_node(plan, moment->id.node);
    g_autofree char *text = moment_text(plan, moment);
    diag_moment(diag_error(stepper->device->diags, DIAG_NOT_ALLOWED, node_place(node), "%s %s", text,
                           !is_stuck ? "never runs: its branch is not taken, or its loop ends sooner"
                           : node->type == NODE_KERNEL
                               ? "launches or updates graphs on the device, so the nodes cannot be run one at a time"
                               : "waits for a value that no node writes when they run one at a time"),
                plan, moment);
    return false;
}

static void release(const Stepper *stepper, CUdeviceptr *address) {
    for (uint32_t i = 0; i < stepper->allocations->len && *address; i++) {
        if (g_array_index(stepper->allocations, CUdeviceptr, i) == *address) {
            g_array_remove_index_fast(stepper->allocations, i);
            driver.cuMemFree(*address);
            *address = 0;
        }
    }
}

bool step_plainly(Stepper *stepper) {
    const Build *build = stepper_build(stepper, stepper->now.id);
    const Node *node = stepper_node(stepper, stepper->now.id);
    if (node->type != NODE_ALLOC && node->type != NODE_FREE)
        return launch_alone(stepper, stepper->now.id, stepper->values);
    CUdeviceptr *address = &build->addresses[node->buffer];
    const size_t bytes = buffer_bytes(plan_buffer(build->plan, node->buffer));
    release(stepper, address);
    if (node->type == NODE_FREE)
        return true;
    if (!CALL(stepper->device, cuMemAlloc, address, bytes))
        return device_fail_node(stepper->device, build->plan, node);
    g_array_append_val(stepper->allocations, *address);
    return CUDA(stepper->device, cuMemsetD8Async, *address, 0, bytes, device_stream(stepper->device, 0));
}

static bool wait_is_over(const MemOp *op, uint64_t value) {
    const uint64_t mask = UINT64_MAX >> (64 - 8 * dtype_size(op->dtype));
    return op->comparison == COMPARE_GEQ   ? ((value - op->bits) & mask) <= mask / 2
           : op->comparison == COMPARE_EQ  ? value == op->bits
           : op->comparison == COMPARE_AND ? value & op->bits
                                           : ~(value | op->bits) & mask;
}

// The host does both, so that a wait which is not over holds up nothing.
bool step_operation(const Stepper *stepper, const MemOp *op, bool *is_done) {
    Device *device = stepper->device;
    const bool writes = op->kind == MEM_OP_WRITE;
    const CUdeviceptr address = view_address(&stepper_build(stepper, stepper->now.id)->lowering, op->view);
    uint64_t value = writes ? op->bits : 0;
    if (!device_wait(device) ||
        !CUDA(device, cuMemcpyAsync, writes ? address : (uintptr_t)&value, writes ? (uintptr_t)&value : address,
              dtype_size(op->dtype), device_stream(device, 0)) ||
        !device_wait(device))
        return false;
    *is_done = writes || wait_is_over(op, value);
    return true;
}
