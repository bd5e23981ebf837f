// The stream call that stands for each type of node.
#include "measure/stream_calls.h"

static bool queue_kernel(const Build *build, const Node *node, const CUDA_KERNEL_NODE_PARAMS_v3 *params,
                         bool is_programmatic, CUstream stream) {
    const Graph *root = root_graph(build->plan, node);
    CUlaunchAttribute attributes[ATTRIBUTE_COUNT + 1];
    unsigned count = lower_attributes(&build->lowering, node->kernel, root->flags, attributes);
    CUfunction function = build->lowering.kernels[node->kernel->function];
    if (is_programmatic)
        attributes[count++] = (CUlaunchAttribute){CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                                                  .value.programmaticStreamSerializationAllowed = 1};
    const CUlaunchConfig config = {
        params->gridDimX,  params->gridDimY,       params->gridDimZ, params->blockDimX, params->blockDimY,
        params->blockDimZ, params->sharedMemBytes, stream,           attributes,        count};
    return modules_set_cache(build->device->modules, function, node->kernel->cache) &&
           CALL(build->device, cuLaunchKernelEx, &config, function, params->kernelParams, NULL);
}

static bool queue_copy(Device *device, const CUDA_MEMCPY3D *copy, CUstream stream) {
    if (copy->Height > 1 || copy->Depth > 1 || copy->srcArray || copy->dstArray)
        return CALL(device, cuMemcpy3DAsync, copy, stream);
    return CALL(device, cuMemcpyAsync, copy->dstDevice, copy->srcDevice, copy->WidthInBytes, stream);
}

static bool queue_fill(Device *device, const CUDA_MEMSET_NODE_PARAMS_v2 *fill, CUstream stream) {
    const CUdeviceptr to = fill->dst;
    const uint32_t size = fill->elementSize;
    if (fill->height == 1)
        return size == 1   ? CALL(device, cuMemsetD8Async, to, (uint8_t)fill->value, fill->width, stream)
               : size == 2 ? CALL(device, cuMemsetD16Async, to, (uint16_t)fill->value, fill->width, stream)
                           : CALL(device, cuMemsetD32Async, to, fill->value, fill->width, stream);
    if (size == 1)
        return CALL(device, cuMemsetD2D8Async, to, fill->pitch, (uint8_t)fill->value, fill->width, fill->height,
                    stream);
    if (size == 2)
        return CALL(device, cuMemsetD2D16Async, to, fill->pitch, (uint16_t)fill->value, fill->width, fill->height,
                    stream);
    return CALL(device, cuMemsetD2D32Async, to, fill->pitch, fill->value, fill->width, fill->height, stream);
}

bool queue_node(const Build *build, const Node *node, const CUgraphNodeParams *params, bool is_programmatic,
                CUstream stream) {
    Device *device = build->device;
    switch ((NodeType)node->type) {
    case NODE_KERNEL:
        return queue_kernel(build, node, &params->kernel, is_programmatic, stream);
    case NODE_MEMCPY:
        return queue_copy(device, &params->memcpy.copyParams, stream);
    case NODE_MEMSET:
        return queue_fill(device, &params->memset, stream);
    case NODE_HOST:
        return CALL(device, cuLaunchHostFunc, stream, params->host.fn, params->host.userData);
    case NODE_EVENT_WAIT:
        return CALL(device, cuStreamWaitEvent, stream, params->eventWait.event, 0);
    case NODE_EVENT_RECORD:
        return CALL(device, cuEventRecord, params->eventRecord.event, stream);
    case NODE_SEMAPHORE_SIGNAL:
        return CALL(device, cuSignalExternalSemaphoresAsync, params->extSemSignal.extSemArray,
                    params->extSemSignal.paramsArray, params->extSemSignal.numExtSems, stream);
    case NODE_SEMAPHORE_WAIT:
        return CALL(device, cuWaitExternalSemaphoresAsync, params->extSemWait.extSemArray,
                    params->extSemWait.paramsArray, params->extSemWait.numExtSems, stream);
    case NODE_FREE:
        return CALL(device, cuMemFreeAsync, params->free.dptr, stream);
    case NODE_BATCH_MEM_OP:
        return CALL(device, cuStreamBatchMemOp, stream, params->memOp.count, params->memOp.paramArray, 0);
    // The schedule flattens children and drops empty nodes, the caller allocates and makes library calls, and no stream
    // can hold a conditional.
    case NODE_GRAPH:
    case NODE_EMPTY:
    case NODE_ALLOC:
    case NODE_CONDITIONAL:
    case NODE_TYPE_COUNT:
        break;
    }
    g_assert_not_reached();
}
