// The parts of a Device that only this folder makes, frees or uses.
#pragma once

#include "gpu/device.h"

// For arrays of CUstream.
void stream_destroy(gpointer stream);

// Gives the context the limits and partitions of the first plan that it is called for. False after a report.
bool device_configure(Device *device, const Plan *plan);
// By index in Plan.partitions.
const CUcontext *partition_contexts(const Partitions *partitions);
void partitions_free(Partitions *partitions);

// Tensor maps, textures and surfaces. The last two are made once for each description, and last as long as the context
// or their CUDA array.
Descriptors *descriptors_new(Device *device);
void descriptors_free(Descriptors *descriptors);
// For Lowering.encode.
void descriptors_encode(const Lowering *lowering, const Argument *argument, uint8_t *value);
// Destroys the textures and surfaces of that array.
void descriptors_forget_array(Descriptors *descriptors, CUarray array);

Semaphores *semaphores_new(Device *device);
void semaphores_free(Semaphores *semaphores);
// Made or imported when it is first asked for. NULL after a report.
CUexternalSemaphore semaphores_import(Semaphores *semaphores, const Semaphore *semaphore);
// What is added to the semaphore's values in the next launch.
uint64_t semaphores_base(const Semaphores *semaphores, const Semaphore *semaphore);

Modules *modules_new(Device *device);
void modules_free(Modules *modules);
// Opts the node's function in to the shared memory and the cluster size that it asks for, sets its cache configuration,
// and checks that a cooperative grid fits. False after a report.
bool modules_prepare_kernel(Modules *modules, const Plan *plan, const Node *node, CUfunction function);
