//! Which GPUs this host has, and whether anybody is using them.

use std::ffi::{c_char, c_uint};
use std::ptr;
use std::sync::OnceLock;

use railsight_model::Gpu;

use crate::Error;
use crate::sys::*;

/// What is running on one GPU.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Load {
    pub uuid: String,
    /// Those with a compute context. Only a count: NVML's pids may be of another namespace.
    pub processes: u32,
    /// Over the last second or less. Zero where the GPU does not tell, as under MIG.
    pub utilisation_percent: u32,
    /// Leaves out what the driver reserves for itself.
    pub memory_used_bytes: u64,
}

/// The GPUs that this process may use, in NVML's order. None where there is no driver.
pub fn gpus() -> Result<Vec<Gpu>, Error> {
    of_each_gpu(|device| {
        Ok(Gpu { model: device.model()?, uuid: device.uuid()?, pci_address: device.pci_address()? })
    })
}

/// One for each of [`gpus`].
pub fn loads() -> Result<Vec<Load>, Error> {
    of_each_gpu(|device| {
        Ok(Load {
            uuid: device.uuid()?,
            processes: device.processes()?,
            utilisation_percent: device.utilisation_percent()?,
            memory_used_bytes: device.memory_used_bytes()?,
        })
    })
}

fn of_each_gpu<T>(read: impl Fn(&Device) -> Result<T, Error>) -> Result<Vec<T>, Error> {
    match Session::open()? {
        Some(session) => session.devices()?.iter().map(read).collect(),
        None => Ok(Vec::new()),
    }
}

/// Lasts for one look, because a process that keeps NVML open blocks GPU resets and driver updates.
struct Session(&'static Nvml);

impl Session {
    fn open() -> Result<Option<Self>, Error> {
        static LIBRARY: OnceLock<Nvml> = OnceLock::new();
        let nvml = match LIBRARY.get() {
            Some(nvml) => nvml,
            None => match Nvml::open("libnvidia-ml.so.1".as_ref()) {
                Err(Error::NoLibrary { .. }) => return Ok(None),
                opened => opened.map(|nvml| LIBRARY.get_or_init(|| nvml))?,
            },
        };
        // SAFETY: NVML is thread-safe, and counts its initialisations.
        match unsafe { (nvml.nvmlInit_v2)() } {
            NVML_ERROR_DRIVER_NOT_LOADED | NVML_ERROR_LIBRARY_NOT_FOUND => Ok(None),
            status => nvml.check("nvmlInit", status).map(|()| Some(Self(nvml))),
        }
    }

    fn devices(&self) -> Result<Vec<Device<'_>>, Error> {
        let nvml = self.0;
        let mut count = 0;
        // SAFETY: `count` is valid for writing.
        nvml.check("nvmlDeviceGetCount", unsafe { (nvml.nvmlDeviceGetCount_v2)(&mut count) })?;
        let mut devices = Vec::new();
        for index in 0..count {
            let mut handle = ptr::null_mut();
            // SAFETY: `handle` is valid for writing.
            let status = unsafe { (nvml.nvmlDeviceGetHandleByIndex_v2)(index, &mut handle) };
            // The count includes GPUs that a cgroup keeps from us.
            if status != NVML_ERROR_NO_PERMISSION {
                nvml.check("nvmlDeviceGetHandleByIndex", status)?;
                devices.push(Device { nvml, handle });
            }
        }
        Ok(devices)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // SAFETY: pairs with the initialisation, and no device outlives the session.
        unsafe { (self.0.nvmlShutdown)() };
    }
}

struct Device<'session> {
    nvml: &'session Nvml,
    handle: nvmlDevice_t,
}

type TextQuery = unsafe extern "C" fn(nvmlDevice_t, *mut c_char, c_uint) -> nvmlReturn_t;

impl Device<'_> {
    fn model(&self) -> Result<String, Error> {
        let query = self.nvml.nvmlDeviceGetName;
        self.text("nvmlDeviceGetName", query, NVML_DEVICE_NAME_V2_BUFFER_SIZE)
    }

    fn uuid(&self) -> Result<String, Error> {
        let query = self.nvml.nvmlDeviceGetUUID;
        self.text("nvmlDeviceGetUUID", query, NVML_DEVICE_UUID_V2_BUFFER_SIZE)
    }

    fn text(&self, call: &'static str, query: TextQuery, room: usize) -> Result<String, Error> {
        let mut text = vec![0; room + 1];
        // SAFETY: `text` has the room that is stated, and a zero beyond it.
        unsafe {
            self.nvml.check(call, query(self.handle, text.as_mut_ptr(), room as c_uint))?;
            Ok(c_text(text.as_ptr()))
        }
    }

    fn pci_address(&self) -> Result<String, Error> {
        let mut pci = nvmlPciInfo_t::default();
        // SAFETY: `pci` is valid for writing.
        let status = unsafe { (self.nvml.nvmlDeviceGetPciInfo_v3)(self.handle, &mut pci) };
        self.nvml.check("nvmlDeviceGetPciInfo", status)?;
        Ok(format!("{:04x}:{:02x}:{:02x}.0", pci.domain, pci.bus, pci.device))
    }

    fn processes(&self) -> Result<u32, Error> {
        const ROOM: usize = 64;
        // Twice the room, since some drivers write longer entries than the header declares.
        let mut processes = [nvmlProcessInfo_t::default(); 2 * ROOM];
        let mut count = ROOM as c_uint;
        let query = self.nvml.nvmlDeviceGetComputeRunningProcesses_v3;
        // SAFETY: `processes` has at least the room that is stated.
        match unsafe { query(self.handle, &mut count, processes.as_mut_ptr()) } {
            NVML_ERROR_INSUFFICIENT_SIZE => Ok(count),
            status => self.if_supported("nvmlDeviceGetComputeRunningProcesses", status, count),
        }
    }

    fn utilisation_percent(&self) -> Result<u32, Error> {
        let mut rates = nvmlUtilization_t::default();
        // SAFETY: `rates` is valid for writing.
        let status = unsafe { (self.nvml.nvmlDeviceGetUtilizationRates)(self.handle, &mut rates) };
        self.if_supported("nvmlDeviceGetUtilizationRates", status, rates.gpu)
    }

    fn memory_used_bytes(&self) -> Result<u64, Error> {
        let mut memory = nvmlMemory_v2_t { version: nvmlMemory_v2, ..Default::default() };
        // SAFETY: `memory` is valid for writing, and of the version that it states.
        let status = unsafe { (self.nvml.nvmlDeviceGetMemoryInfo_v2)(self.handle, &mut memory) };
        self.if_supported("nvmlDeviceGetMemoryInfo", status, memory.used)
    }

    fn if_supported<T: Default>(
        &self,
        call: &'static str,
        status: nvmlReturn_t,
        value: T,
    ) -> Result<T, Error> {
        match status {
            NVML_ERROR_NOT_SUPPORTED => Ok(T::default()),
            status => self.nvml.check(call, status).map(|()| value),
        }
    }
}

impl Nvml {
    fn check(&self, call: &'static str, status: nvmlReturn_t) -> Result<(), Error> {
        if status == NVML_SUCCESS {
            return Ok(());
        }
        // SAFETY: it returns a constant string for any value.
        Err(Error::Call { call, cause: unsafe { c_text((self.nvmlErrorString)(status)) } })
    }
}
