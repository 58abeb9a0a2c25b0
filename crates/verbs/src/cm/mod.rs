//! Connections through rdma_cm, the only way that iWARP has.
//!
//! librdmacm opens devices for itself. Our queue pairs are made on our [`Device`](crate::Device)
//! and given to it by number, so they share that device's scratch page.

mod alarm;
mod channel;
mod connect;
mod id;
mod listener;

pub use connect::connect;
pub(crate) use id::Id;
pub use listener::{Listener, Request};

use crate::sys::Cm;

const TICKET_BYTES: usize = 16;

/// The private data of a connection request, by which the listener knows whom to accept.
pub type Ticket = [u8; TICKET_BYTES];

/// librdmacm keeps a removed device open until it next lists them, and siw cannot finish a removal
/// while it does. Listing closes nothing if no device is left.
pub(crate) fn close_removed_devices() {
    let Some(library) = Cm::if_loaded() else { return };
    // SAFETY: the count is optional, and the list is freed once and not otherwise used.
    unsafe {
        let list = (library.rdma_get_devices)(std::ptr::null_mut());
        if !list.is_null() {
            (library.rdma_free_devices)(list);
        }
    }
}
