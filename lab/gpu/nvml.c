/* Stands in for libnvidia-ml.so.1. A handle is a GPU's index plus one. */
#include <stdatomic.h>
#include <stdint.h>

#include "host.h"

static atomic_int sessions;

static int index_of(nvmlDevice_t device) { return (intptr_t)device - 1; }
static bool is_busy(nvmlDevice_t device) { return host_number("busy", -1) == index_of(device); }
static unsigned processes(nvmlDevice_t device) {
    return gpu_processes(index_of(device)) + is_busy(device);
}

nvmlReturn_t nvmlInit_v2(void) {
    if (host_number("gpus", 0) == 0) return NVML_ERROR_DRIVER_NOT_LOADED;
    sessions++;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlShutdown(void) {
    sessions--;
    return NVML_SUCCESS;
}

const char *nvmlErrorString(nvmlReturn_t result) {
    return result == NVML_ERROR_UNINITIALIZED ? "Uninitialized" : "Invalid Argument";
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count) {
    *count = host_number("gpus", 0);
    return sessions > 0 ? NVML_SUCCESS : NVML_ERROR_UNINITIALIZED;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device) {
    *device = (nvmlDevice_t)(intptr_t)(index + 1);
    return index < host_number("gpus", 0) ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned room) {
    (void)device;
    snprintf(name, room, "NVIDIA H100 80GB HBM3");
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned room) {
    gpu_uuid(index_of(device), uuid, room);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t *pci) {
    *pci = (nvmlPciInfo_t){.bus = 0x1a + index_of(device)};
    snprintf(pci->busId, sizeof pci->busId, NVML_DEVICE_PCI_BUS_ID_FMT,
             NVML_DEVICE_PCI_BUS_ID_FMT_ARGS(pci));
    return NVML_SUCCESS;
}

/* Whoever has a context is taken to be using it. */
nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *rates) {
    *rates = (nvmlUtilization_t){.gpu = processes(device) ? 100 : 0};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory) {
    if (memory->version != nvmlMemory_v2) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    memory->total = 80ull << 30;
    memory->reserved = 500ull << 20;
    memory->used = (2ull << 30) * processes(device);
    memory->free = memory->total - memory->reserved - memory->used;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned *count,
                                                     nvmlProcessInfo_t *infos) {
    unsigned room = *count;
    *count = processes(device);
    if (*count > room) return NVML_ERROR_INSUFFICIENT_SIZE;
    /* As seen from a container, these are nobody's pids. */
    for (unsigned i = 0; i < *count; i++) infos[i] = (nvmlProcessInfo_t){.pid = 5000000 + i};
    return NVML_SUCCESS;
}
