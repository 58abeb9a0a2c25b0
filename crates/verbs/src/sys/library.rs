//! Loads the two libraries, each on first use.

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::sync::OnceLock;

use libc::sockaddr;
use libloading::Library;

use super::*;
use crate::{Error, ErrorKind};

macro_rules! library {
    ($(#[$meta:meta])* $name:ident in $cell:ident from $file:literal {
        $(fn $function:ident($($argument:ty),*) $(-> $result:ty)?;)+
    }) => {
        $(#[$meta])*
        pub(crate) struct $name {
            $(pub(crate) $function: unsafe extern "C" fn($($argument),*) $(-> $result)?,)+
            _library: Library,
        }

        static $cell: OnceLock<$name> = OnceLock::new();

        impl $name {
            /// A failure is not remembered, so installing the library needs no restart.
            pub(crate) fn load(device: &str) -> Result<&'static Self, Error> {
                if let Some(loaded) = $cell.get() {
                    return Ok(loaded);
                }
                let loaded = Self::open().map_err(|error| {
                    let cause = std::error::Error::source(&error).unwrap_or(&error);
                    Error::new(ErrorKind::NoLibrary, concat!("loading ", $file), device, cause)
                })?;
                Ok($cell.get_or_init(|| loaded))
            }

            fn open() -> Result<Self, libloading::Error> {
                // SAFETY: the library's initialisers ask nothing of us, the signatures are those
                // of its header, and it stays loaded for as long as the pointers beside it exist.
                unsafe {
                    let library = Library::new($file)?;
                    Ok(Self {
                        $($function: *library.get(stringify!($function))?,)+
                        _library: library,
                    })
                }
            }
        }
    };
}

library! {
    /// What libibverbs exports. Its data path is inline in the header, through the context.
    Verbs in VERBS from "libibverbs.so.1" {
        fn ibv_get_device_list(*mut c_int) -> *mut *mut ibv_device;
        fn ibv_free_device_list(*mut *mut ibv_device);
        fn ibv_open_device(*mut ibv_device) -> *mut ibv_context;
        fn ibv_close_device(*mut ibv_context) -> c_int;
        fn ibv_get_async_event(*mut ibv_context, *mut ibv_async_event) -> c_int;
        fn ibv_ack_async_event(*mut ibv_async_event);
        fn ibv_query_port(*mut ibv_context, u8, *mut ibv_port_attr) -> c_int;
        fn ibv_alloc_pd(*mut ibv_context) -> *mut ibv_pd;
        fn ibv_dealloc_pd(*mut ibv_pd) -> c_int;
        fn ibv_reg_mr(*mut ibv_pd, *mut c_void, usize, c_uint) -> *mut ibv_mr;
        fn ibv_dereg_mr(*mut ibv_mr) -> c_int;
        fn ibv_create_comp_channel(*mut ibv_context) -> *mut ibv_comp_channel;
        fn ibv_destroy_comp_channel(*mut ibv_comp_channel) -> c_int;
        fn ibv_create_cq(*mut ibv_context, c_int, *mut c_void, *mut ibv_comp_channel, c_int)
            -> *mut ibv_cq;
        fn ibv_destroy_cq(*mut ibv_cq) -> c_int;
        fn ibv_get_cq_event(*mut ibv_comp_channel, *mut *mut ibv_cq, *mut *mut c_void) -> c_int;
        fn ibv_ack_cq_events(*mut ibv_cq, c_uint);
        fn ibv_create_qp(*mut ibv_pd, *mut ibv_qp_init_attr) -> *mut ibv_qp;
        fn ibv_modify_qp(*mut ibv_qp, *mut ibv_qp_attr, c_int) -> c_int;
        fn ibv_destroy_qp(*mut ibv_qp) -> c_int;
        fn ibv_wc_status_str(c_uint) -> *const c_char;
    }
}

library! {
    /// What librdmacm exports.
    Cm in CM from "librdmacm.so.1" {
        fn rdma_get_devices(*mut c_int) -> *mut *mut ibv_context;
        fn rdma_free_devices(*mut *mut ibv_context);
        fn rdma_create_event_channel() -> *mut rdma_event_channel;
        fn rdma_destroy_event_channel(*mut rdma_event_channel);
        fn rdma_get_cm_event(*mut rdma_event_channel, *mut *mut rdma_cm_event) -> c_int;
        fn rdma_ack_cm_event(*mut rdma_cm_event) -> c_int;
        fn rdma_create_id(*mut rdma_event_channel, *mut *mut rdma_cm_id, *mut c_void, c_uint)
            -> c_int;
        fn rdma_destroy_id(*mut rdma_cm_id) -> c_int;
        fn rdma_set_option(*mut rdma_cm_id, c_int, c_int, *mut c_void, usize) -> c_int;
        fn rdma_bind_addr(*mut rdma_cm_id, *const sockaddr) -> c_int;
        fn rdma_listen(*mut rdma_cm_id, c_int) -> c_int;
        fn rdma_resolve_addr(*mut rdma_cm_id, *const sockaddr, *const sockaddr, c_int) -> c_int;
        fn rdma_resolve_route(*mut rdma_cm_id, c_int) -> c_int;
        fn rdma_init_qp_attr(*mut rdma_cm_id, *mut ibv_qp_attr, *mut c_int) -> c_int;
        fn rdma_connect(*mut rdma_cm_id, *mut rdma_conn_param) -> c_int;
        fn rdma_accept(*mut rdma_cm_id, *mut rdma_conn_param) -> c_int;
        fn rdma_disconnect(*mut rdma_cm_id) -> c_int;
    }
}

impl Cm {
    pub(crate) fn if_loaded() -> Option<&'static Self> {
        CM.get()
    }
}
