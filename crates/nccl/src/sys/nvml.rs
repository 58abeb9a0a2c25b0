//! From `nvml.h`. Every driver since 510 has these versions of the functions.

use std::ffi::{c_char, c_uint, c_ulonglong, c_void};

types! {
    nvmlReturn_t = c_uint;
    nvmlDevice_t = *mut c_void;
}

constants! {
    NVML_SUCCESS: nvmlReturn_t = 0;
    NVML_ERROR_NOT_SUPPORTED: nvmlReturn_t = 3;
    NVML_ERROR_NO_PERMISSION: nvmlReturn_t = 4;
    NVML_ERROR_INSUFFICIENT_SIZE: nvmlReturn_t = 7;
    NVML_ERROR_DRIVER_NOT_LOADED: nvmlReturn_t = 9;
    NVML_ERROR_LIBRARY_NOT_FOUND: nvmlReturn_t = 12;
    NVML_DEVICE_NAME_V2_BUFFER_SIZE: usize = 96;
    NVML_DEVICE_UUID_V2_BUFFER_SIZE: usize = 96;
    nvmlMemory_v2: c_uint = 2 << 24 | size_of::<nvmlMemory_v2_t>() as c_uint;
}

structures! {
    nvmlPciInfo_t {
        busIdLegacy: [c_char; 16],
        domain: c_uint,
        bus: c_uint,
        device: c_uint,
        pciDeviceId: c_uint,
        pciSubSystemId: c_uint,
        busId: [c_char; 32],
    }
    nvmlUtilization_t {
        gpu: c_uint,
        memory: c_uint,
    }
    nvmlMemory_v2_t {
        version: c_uint,
        total: c_ulonglong,
        reserved: c_ulonglong,
        free: c_ulonglong,
        used: c_ulonglong,
    }
    nvmlProcessInfo_t {
        pid: c_uint,
        usedGpuMemory: c_ulonglong,
        gpuInstanceId: c_uint,
        computeInstanceId: c_uint,
    }
}

library! {
    Nvml {
        fn nvmlInit_v2() -> nvmlReturn_t;
        fn nvmlShutdown() -> nvmlReturn_t;
        fn nvmlErrorString(nvmlReturn_t) -> *const c_char;
        fn nvmlDeviceGetCount_v2(*mut c_uint) -> nvmlReturn_t;
        fn nvmlDeviceGetHandleByIndex_v2(c_uint, *mut nvmlDevice_t) -> nvmlReturn_t;
        fn nvmlDeviceGetName(nvmlDevice_t, *mut c_char, c_uint) -> nvmlReturn_t;
        fn nvmlDeviceGetUUID(nvmlDevice_t, *mut c_char, c_uint) -> nvmlReturn_t;
        fn nvmlDeviceGetPciInfo_v3(nvmlDevice_t, *mut nvmlPciInfo_t) -> nvmlReturn_t;
        fn nvmlDeviceGetUtilizationRates(nvmlDevice_t, *mut nvmlUtilization_t) -> nvmlReturn_t;
        fn nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t, *mut nvmlMemory_v2_t) -> nvmlReturn_t;
        fn nvmlDeviceGetComputeRunningProcesses_v3(
            nvmlDevice_t, *mut c_uint, *mut nvmlProcessInfo_t
        ) -> nvmlReturn_t;
    }
}
