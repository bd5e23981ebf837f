// Allocates the buffers between guard bytes, fills them, and puts back what a run has changed.
#include "harness.h"

enum { GUARD_BYTES = 64 << 10, MOST_PINNED_COPY_BYTES = 1 << 30 };

static CUstream stream;

// compute-sanitizer sees an overrun only if there are no guards.
static size_t guard_bytes(const Buffer *buffer) {
    return buffer->guard_pattern && !getenv("NV_SANITIZER_INJECTION_PORT_BASE") ? GUARD_BYTES : 0;
}

// Copies to or from the buffer, or a copy of it. An address of 0 stands for the buffer's CUDA array, which has none.
static void copy(const Buffer *buffer, CUdeviceptr to, CUdeviceptr from, size_t bytes) {
    if (buffer->memory == PAGEABLE) {
        memcpy((void *)to, (const void *)from, bytes);
        return;
    }
    if (to && from) {
        CUDA(cuMemcpyAsync(to, from, bytes, stream));
        return;
    }
    const CUDA_ARRAY3D_DESCRIPTOR *shape = &buffer->shape;
    const size_t width = shape->Width * shape->NumChannels * dtype_size(buffer->dtype);
    const size_t height = shape->Height ? shape->Height : 1;
    const CUmemorytype other = from == buffer->initial_on_device && from ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST;
    const CUDA_MEMCPY3D box = {.srcMemoryType = from ? other : CU_MEMORYTYPE_ARRAY,
                               .srcHost = (const void *)from,
                               .srcDevice = from,
                               .srcArray = buffer->array,
                               .srcPitch = width,
                               .srcHeight = height,
                               .dstMemoryType = to ? other : CU_MEMORYTYPE_ARRAY,
                               .dstHost = (void *)to,
                               .dstArray = buffer->array,
                               .dstPitch = width,
                               .dstHeight = height,
                               .WidthInBytes = width,
                               .Height = height,
                               .Depth = shape->Depth ? shape->Depth : 1};
    CUDA(cuMemcpy3DAsync(&box, stream));
}

static uint8_t *download(const Buffer *buffer, CUdeviceptr from, size_t size) {
    uint8_t *bytes = allocate(size);
    copy(buffer, (uintptr_t)bytes, from, size);
    CUDA(cuStreamSynchronize(stream));
    return bytes;
}

static void upload(const Buffer *buffer, CUdeviceptr to, const uint8_t *bytes, size_t size) {
    copy(buffer, to, (uintptr_t)bytes, size);
    CUDA(cuStreamSynchronize(stream));
}

static void find_variable(Buffer *buffer) {
    size_t size = 0;
    const CUresult result = cuModuleGetGlobal(&buffer->address, &size, load_module(buffer->module), buffer->symbol);
    // The linker drops a variable that no kernel uses.
    if (result == CUDA_ERROR_NOT_FOUND && buffer->memory == VARIABLE)
        return;
    require_success(result, "cuModuleGetGlobal");
    if (buffer->memory == VARIABLE) {
        buffer->bytes = size;
        buffer->loaded = download(buffer, buffer->address, size);
    }
}

static void allocate_buffer(Buffer *buffer) {
    const size_t bytes = buffer->bytes + 2 * guard_bytes(buffer);
    void *host = NULL;
    if (buffer->memory == ARRAY)
        CUDA(cuArray3DCreate(&buffer->array, &buffer->shape));
    else if (buffer->memory == PAGEABLE)
        host = allocate(bytes);
    else if (buffer->memory == PINNED)
        CUDA(cuMemHostAlloc(&host, bytes, CU_MEMHOSTALLOC_DEVICEMAP));
    else if (buffer->memory == MANAGED)
        CUDA(cuMemAllocManaged(&buffer->address, bytes, CU_MEM_ATTACH_GLOBAL));
    else
        CUDA(cuMemAlloc(&buffer->address, bytes));
    buffer->address = (host ? (uintptr_t)host : buffer->address) + guard_bytes(buffer);
}

void bind_buffers(const Stage *stage, CUstream copy_stream) {
    stream = copy_stream;
    EACH(Buffer, buffer, stage->buffers) {
        if (buffer->earlier) {
            buffer->address = buffer->earlier->address;
            buffer->array = buffer->earlier->array;
        } else if (buffer->fixed_address) {
            buffer->address = buffer->fixed_address;
        } else if (!buffer->address && !buffer->array && buffer->memory != GRAPH_MEMORY) {
            (buffer->symbol ? find_variable : allocate_buffer)(buffer);
        }
        if (buffer->input)
            *buffer->input = buffer->address;
        if (buffer->array_input)
            *buffer->array_input = buffer->array;
    }
}

static CUdeviceptr guard_address(const Buffer *buffer, bool is_after) {
    return is_after ? buffer->address + buffer->bytes : buffer->address - GUARD_BYTES;
}

static uint8_t guard_byte(const Buffer *buffer, CUdeviceptr address) {
    return (uint8_t)(buffer->guard_pattern >> 8 * (address % 4));
}

static void fill_guard(const Buffer *buffer, bool is_after) {
    static uint8_t bytes[GUARD_BYTES];
    for (size_t i = 0; i < GUARD_BYTES; i++)
        bytes[i] = guard_byte(buffer, guard_address(buffer, is_after) + i);
    upload(buffer, guard_address(buffer, is_after), bytes, GUARD_BYTES);
}

static bool check_guard(const Buffer *buffer, bool is_after) {
    const CUdeviceptr first = guard_address(buffer, is_after);
    uint8_t *bytes = download(buffer, first, GUARD_BYTES);
    size_t distance = GUARD_BYTES;
    for (; distance; distance--) {
        const size_t offset = is_after ? distance - 1 : GUARD_BYTES - distance;
        if (bytes[offset] != guard_byte(buffer, first + offset))
            break;
    }
    free(bytes);
    if (distance)
        fprintf(stderr, "error: a write went %zu bytes %s of '%s'\n", distance,
                is_after ? "past the end" : "before the start", buffer->name);
    return !distance;
}

static bool has_data(const Buffer *buffer) {
    return buffer->memory != GRAPH_MEMORY && buffer->bytes;
}

// The variables come first in the list, so the `init` of a buffer that stands for one has the last word.
void fill_buffers(const Stage *stage) {
    EACH(Buffer, buffer, stage->buffers) {
        for (int side = 0; side < 2 && guard_bytes(buffer); side++)
            fill_guard(buffer, side);
        if (buffer->loaded)
            upload(buffer, buffer->address, buffer->loaded, buffer->bytes);
        if (!has_data(buffer) || buffer->alias_of || (buffer->symbol && !buffer->init.formula && !buffer->init.file))
            continue;
        uint8_t *bytes = make_contents(&buffer->init, buffer->dtype, buffer->bytes, buffer->name);
        upload(buffer, buffer->address, bytes, buffer->bytes);
        free(bytes);
    }
}

static void drop_copies(Buffer *buffer) {
    if (buffer->initial_on_device)
        CUDA(cuMemFree(buffer->initial_on_device));
    free(buffer->initial);
    free(buffer->current);
    buffer->initial = buffer->current = NULL;
    buffer->initial_on_device = 0;
}

void keep_initial_data(const Stage *stage) {
    EACH(Buffer, buffer, stage->buffers) {
        drop_copies(buffer);
        if (has_data(buffer))
            buffer->initial = download(buffer, buffer->address, buffer->bytes);
    }
}

// The data comes from a copy on the GPU if there is room for one, since that is many times faster. That goes for
// pinned memory too, up to a limit: if the CPU wrote it, that would slow the run that follows.
void reset_buffers(const Stage *stage) {
    size_t pinned_room = MOST_PINNED_COPY_BYTES;
    EACH(Buffer, buffer, stage->buffers) {
        if (!buffer->is_reset || !has_data(buffer))
            continue;
        const size_t pinned_bytes = buffer->memory == PINNED ? buffer->bytes : 0;
        const bool may_be_on_gpu = buffer->memory != PAGEABLE && pinned_bytes <= pinned_room;
        pinned_room -= may_be_on_gpu ? pinned_bytes : 0;
        if (may_be_on_gpu && !buffer->initial_on_device &&
            cuMemAlloc(&buffer->initial_on_device, buffer->bytes) == CUDA_SUCCESS)
            upload(buffer, buffer->initial_on_device, buffer->initial, buffer->bytes);
        copy(buffer, buffer->address,
             buffer->initial_on_device ? buffer->initial_on_device : (uintptr_t)buffer->initial, buffer->bytes);
    }
    CUDA(cuStreamSynchronize(stream));
}

bool fetch_buffers(const Stage *stage, const Graph *graph, const NodeId *unfreed) {
    bool ok = true;
    EACH(Buffer, buffer, stage->buffers) {
        bool is_there = has_data(buffer);
        for (const NodeId *id = unfreed; id && *id; id++)
            is_there |= *id == buffer->alloc_node;
        if (!is_there)
            continue;
        free(buffer->current);
        buffer->current = download(
            buffer, buffer->alloc_node ? allocated_address(graph, buffer->alloc_node) : buffer->address, buffer->bytes);
        buffer->is_reset |= buffer->initial && memcmp(buffer->current, buffer->initial, buffer->bytes) != 0;
        for (int side = 0; side < 2 && guard_bytes(buffer); side++)
            ok &= check_guard(buffer, side);
    }
    return ok;
}

static void free_buffer(const Buffer *buffer) {
    const CUdeviceptr start = buffer->address - guard_bytes(buffer);
    if (buffer->memory == ARRAY)
        CUDA(cuArrayDestroy(buffer->array));
    else if (buffer->memory == PAGEABLE)
        free((void *)start);
    else if (buffer->memory == PINNED)
        CUDA(cuMemFreeHost((void *)start));
    else
        CUDA(cuMemFree(start));
}

void release_buffers(const Stage *stage, const Stage *next) {
    EACH(Buffer, buffer, stage->buffers) {
        bool stays = buffer->symbol || buffer->fixed_address || buffer->memory == GRAPH_MEMORY;
        EACH(Buffer, other, next->buffers) {
            stays |= other->earlier == buffer || buffer->earlier == other;
        }
        drop_copies(buffer);
        if (!stays)
            free_buffer(buffer);
    }
}
