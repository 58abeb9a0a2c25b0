//! Ownership of what the C libraries allocate.

use std::ffi::c_int;
use std::io;
use std::ptr::NonNull;

/// A C object that is destroyed on drop. An owner declares it before whatever it depends on, since
/// fields are dropped in order.
pub(crate) struct Owned<T> {
    object: NonNull<T>,
    destroy: unsafe extern "C" fn(*mut T) -> c_int,
}

// SAFETY: both libraries lock internally, and no object of theirs belongs to a thread.
unsafe impl<T> Send for Owned<T> {}
// SAFETY: as for `Send`; and a shared `Owned` gives out nothing but a raw pointer.
unsafe impl<T> Sync for Owned<T> {}

impl<T> Owned<T> {
    /// Takes the result of a constructor that returns null and sets `errno` on failure.
    ///
    /// # Safety
    ///
    /// Nothing else owns `object`, `destroy` is its destructor, and what it was made from outlives
    /// the result.
    pub(crate) unsafe fn new(
        object: *mut T,
        destroy: unsafe extern "C" fn(*mut T) -> c_int,
    ) -> io::Result<Self> {
        let object = NonNull::new(object).ok_or_else(io::Error::last_os_error)?;
        Ok(Self { object, destroy })
    }

    pub(crate) fn as_ptr(&self) -> *mut T {
        self.object.as_ptr()
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: the contract of `new`. It fails only when the device has been removed, and by
        // then the kernel has destroyed its side of the object.
        unsafe { (self.destroy)(self.as_ptr()) };
    }
}
