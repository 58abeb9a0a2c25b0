//! A file that is reached only through the C functions that the preload replaces.
//!
//! `std::fs::File` will not do: it opens with `open64`, which the preload misses, and takes its
//! descriptor for one that the kernel knows.

#![expect(unsafe_code)]

use std::ffi::{CString, c_int};
use std::io;
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

use crate::abi::{self, Registration};

pub(crate) struct Descriptor(c_int);

impl Descriptor {
    /// Neither this nor a later read blocks.
    pub(crate) fn open(path: &Path, access: c_int) -> io::Result<Self> {
        let path = CString::new(path.as_os_str().as_bytes())?;
        let flags = access | libc::O_NONBLOCK | libc::O_CLOEXEC;
        // SAFETY: the path ends in a NUL.
        checked(unsafe { libc::open(path.as_ptr(), flags) }).map(Self)
    }

    /// Whether the preload made it up.
    pub(crate) fn is_simulated(&self) -> bool {
        let mut status = MaybeUninit::uninit();
        // SAFETY: there is room for the result.
        unsafe { libc::fstat(self.0, status.as_mut_ptr()) != 0 }
    }

    pub(crate) fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        // SAFETY: the pointer and the length are of one slice.
        match unsafe { libc::read(self.0, buffer.as_mut_ptr().cast(), buffer.len()) } {
            -1 => Err(io::Error::last_os_error()),
            // The preload returns this error in place of setting errno.
            ..-1 => Err(io::ErrorKind::WouldBlock.into()),
            length => Ok(length.unsigned_abs()),
        }
    }

    /// The device takes a message whole or not at all.
    pub(crate) fn write(&self, message: &[u8]) -> io::Result<()> {
        loop {
            // SAFETY: the pointer and the length are of one slice.
            match checked(unsafe { libc::write(self.0, message.as_ptr().cast(), message.len()) }) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => return result.map(drop),
            }
        }
    }

    /// Waits until a read has something to tell, a signal comes, or the time is up.
    pub(crate) fn wait(&self, time: Duration) {
        // The preload counts microseconds in 32 bits.
        const LONGEST: Duration = Duration::from_secs(60);
        let milliseconds = time.min(LONGEST).as_nanos().div_ceil(1_000_000) as c_int;
        let mut watched = libc::pollfd { fd: self.0, events: libc::POLLIN, revents: 0 };
        // SAFETY: there is one entry, as stated.
        unsafe { libc::poll(&mut watched, 1, milliseconds) };
    }

    /// Asks for the longer header. Must come before the first registration.
    pub(crate) fn enable_pkey_index(&self) -> io::Result<()> {
        // SAFETY: this request uses no argument.
        checked(unsafe { libc::ioctl(self.0, abi::ENABLE_PKEY, 0_usize) }).map(drop)
    }

    /// Returns the new agent's id.
    pub(crate) fn register(&self, mut registration: Registration) -> io::Result<u32> {
        // SAFETY: the argument has the type that the request's number encodes.
        checked(unsafe { libc::ioctl(self.0, abi::REGISTER_AGENT, &raw mut registration) })?;
        Ok(registration.id)
    }

    pub(crate) fn unregister(&self, agent: u32) -> io::Result<()> {
        // SAFETY: the argument has the type that the request's number encodes.
        checked(unsafe { libc::ioctl(self.0, abi::UNREGISTER_AGENT, &raw const agent) }).map(drop)
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        // SAFETY: the descriptor is ours, and is not used again.
        unsafe { libc::close(self.0) };
    }
}

fn checked<T: Default + PartialOrd>(result: T) -> io::Result<T> {
    if result < T::default() { Err(io::Error::last_os_error()) } else { Ok(result) }
}
