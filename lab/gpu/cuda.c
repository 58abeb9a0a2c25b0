/* Stands in for libcuda.so.1. A context is a GPU's index plus one. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "host.h"

enum { MAX_BLOCKS = 8 * MAX_GPUS };

static int visible[MAX_GPUS], visible_count;
static _Thread_local int current = -1;
static struct block {
    char *start;
    size_t bytes;
    int gpu;
} blocks[MAX_BLOCKS];

int current_gpu(void) { return current; }

bool gpu_holds(int gpu, const void *start, size_t bytes) {
    const char *first = start;
    for (struct block *block = blocks; block < blocks + MAX_BLOCKS; block++)
        if (block->start && block->start <= first && first + bytes <= block->start + block->bytes)
            return block->gpu == gpu;
    return false;
}

static size_t free_bytes(void) {
    size_t bytes = host_number("memory", 80 << 20);
    for (struct block *block = blocks; block < blocks + MAX_BLOCKS; block++)
        if (block->start && block->gpu == current) bytes -= block->bytes;
    return bytes;
}

/* Only the UUID form of CUDA_VISIBLE_DEVICES is known. */
CUresult cuInit(unsigned flags) {
    const char *chosen = getenv("CUDA_VISIBLE_DEVICES");
    char uuid[NVML_DEVICE_UUID_V2_BUFFER_SIZE];
    visible_count = 0;
    for (int gpu = 0; gpu < host_number("gpus", 0) && gpu < MAX_GPUS; gpu++) {
        gpu_uuid(gpu, uuid, sizeof uuid);
        if (!chosen || strstr(chosen, uuid)) visible[visible_count++] = gpu;
    }
    if (flags) return CUDA_ERROR_INVALID_VALUE;
    return visible_count ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuGetErrorString(CUresult error, const char **text) {
    switch (error) {
    case CUDA_ERROR_NO_DEVICE: *text = "no CUDA-capable device is detected"; break;
    case CUDA_ERROR_INVALID_DEVICE: *text = "invalid device ordinal"; break;
    case CUDA_ERROR_INVALID_CONTEXT: *text = "invalid device context"; break;
    case CUDA_ERROR_OUT_OF_MEMORY: *text = "out of memory"; break;
    default: *text = "invalid argument";
    }
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    if (ordinal < 0 || ordinal >= visible_count) return CUDA_ERROR_INVALID_DEVICE;
    *device = visible[ordinal];
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    gpu_enter(device);
    *context = (CUcontext)(intptr_t)(device + 1);
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
    current = (intptr_t)context - 1;
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
    if (current < 0) return CUDA_ERROR_INVALID_CONTEXT;
    if (flags > CU_STREAM_NON_BLOCKING) return CUDA_ERROR_INVALID_VALUE;
    *stream = calloc(1, sizeof **stream);
    (*stream)->gpu = current;
    return CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream stream) {
    return now() < stream->idle_at ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
    sleep_until(stream->idle_at);
    return CUDA_SUCCESS;
}

CUresult cuMemGetInfo(size_t *free, size_t *total) {
    if (current < 0) return CUDA_ERROR_INVALID_CONTEXT;
    *free = free_bytes();
    *total = 80ull << 30;
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
    if (current < 0) return CUDA_ERROR_INVALID_CONTEXT;
    if (bytes == 0) return CUDA_ERROR_INVALID_VALUE;
    struct block *block = blocks;
    while (block < blocks + MAX_BLOCKS && block->start) block++;
    if (block == blocks + MAX_BLOCKS || bytes > free_bytes()) return CUDA_ERROR_OUT_OF_MEMORY;
    /* New memory may hold anything. */
    *block = (struct block){memset(malloc(bytes), 0x55, bytes), bytes, current};
    *address = (CUdeviceptr)block->start;
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
    for (struct block *block = blocks; block < blocks + MAX_BLOCKS; block++) {
        if ((CUdeviceptr)block->start != address) continue;
        free(block->start);
        block->start = NULL;
        return CUDA_SUCCESS;
    }
    return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemAllocHost(void **start, size_t bytes) {
    if (current < 0) return CUDA_ERROR_INVALID_CONTEXT;
    *start = malloc(bytes);
    return CUDA_SUCCESS;
}

static bool reaches(CUstream stream, CUdeviceptr address, size_t bytes) {
    return stream->gpu == current && gpu_holds(current, (void *)address, bytes);
}

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream) {
    if (!reaches(stream, to, count * sizeof value)) return CUDA_ERROR_INVALID_VALUE;
    for (size_t i = 0; i < count; i++) ((unsigned *)to)[i] = value;
    return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream stream) {
    if (!reaches(stream, to, bytes)) return CUDA_ERROR_INVALID_VALUE;
    memcpy((void *)to, from, bytes);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes, CUstream stream) {
    if (!reaches(stream, from, bytes)) return CUDA_ERROR_INVALID_VALUE;
    memcpy(to, (void *)from, bytes);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
    bool overlap = to < from + bytes && from < to + bytes;
    if (overlap || !reaches(stream, to, bytes) || !reaches(stream, from, bytes))
        return CUDA_ERROR_INVALID_VALUE;
    memcpy((void *)to, (void *)from, bytes);
    return CUDA_SUCCESS;
}
