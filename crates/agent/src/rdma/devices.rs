//! The open devices. The kernel cannot finish removing one until we have let go of it.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use railsight_verbs::{Device, Error};
use tokio_util::sync::CancellationToken;

#[derive(Clone)]
pub(super) struct OpenDevice {
    pub verbs: Arc<Device>,
    /// Tells whoever holds a queue pair on the device to drop it.
    pub removed: CancellationToken,
}

#[derive(Default)]
pub(super) struct Devices(Mutex<HashMap<String, OpenDevice>>);

impl Devices {
    pub(super) fn open(&self, name: &str) -> Result<OpenDevice, Error> {
        let mut devices = self.0.lock();
        if let Some(device) = devices.get(name) {
            return Ok(device.clone());
        }
        let device = OpenDevice { verbs: Device::open(name)?, removed: CancellationToken::new() };
        devices.insert(name.into(), device.clone());
        Ok(device)
    }

    /// Returns whether there were any. One that comes back under its name is opened anew.
    pub(super) fn release_removed(&self) -> bool {
        let removed: Vec<_> =
            self.0.lock().extract_if(|_, device| !device.verbs.is_usable()).collect();
        removed.iter().for_each(|(_, device)| device.removed.cancel());
        !removed.is_empty()
    }
}
