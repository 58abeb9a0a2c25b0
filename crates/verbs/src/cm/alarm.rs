//! Interrupts a system call that has no timeout of its own.

use std::ffi::c_int;
use std::sync::Once;
use std::time::Duration;
use std::{io, mem, ptr};

use crate::error::check;
use crate::wait::timespec;

/// Ignored by default, so a handler that does nothing takes nothing from the rest of the program.
const SIGNAL: c_int = libc::SIGURG;
/// In case the first signal comes before the call has begun to block.
const REPEAT: Duration = Duration::from_millis(10);

/// Once its time has passed and until it is dropped, this thread's blocking calls fail with EINTR.
pub(super) struct Alarm(libc::timer_t);

impl Alarm {
    pub(super) fn after(delay: Duration) -> io::Result<Self> {
        static HANDLER: Once = Once::new();
        HANDLER.call_once(install_handler);

        let mut timer = ptr::null_mut();
        // SAFETY: zero is a valid `sigevent`, and both pointers are valid for the call.
        check(unsafe {
            let mut event: libc::sigevent = mem::zeroed();
            event.sigev_notify = libc::SIGEV_THREAD_ID;
            event.sigev_notify_thread_id = libc::gettid();
            event.sigev_signo = SIGNAL;
            libc::timer_create(libc::CLOCK_MONOTONIC, &mut event, &mut timer)
        })?;
        let alarm = Self(timer);
        // A delay of zero would disarm the timer.
        let times = libc::itimerspec {
            it_value: timespec(delay.max(Duration::from_nanos(1))),
            it_interval: timespec(REPEAT),
        };
        // SAFETY: the timer exists, and the old value is optional.
        check(unsafe { libc::timer_settime(alarm.0, 0, &times, ptr::null_mut()) })?;
        Ok(alarm)
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        // SAFETY: we own the timer.
        unsafe { libc::timer_delete(self.0) };
    }
}

fn install_handler() {
    extern "C" fn do_nothing(_: c_int) {}

    // SAFETY: zero is a valid `sigaction`, one without SA_RESTART, and the handler does nothing.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = do_nothing as extern "C" fn(c_int) as usize;
        libc::sigaction(SIGNAL, &action, ptr::null_mut());
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;

    #[test]
    fn a_call_that_would_block_for_ever_is_interrupted() {
        let (mut reader, _writer) = io::pipe().unwrap();
        for delay in [Duration::ZERO, Duration::from_millis(5)] {
            let _alarm = Alarm::after(delay).unwrap();
            assert_eq!(reader.read(&mut [0]).unwrap_err().kind(), io::ErrorKind::Interrupted);
        }
    }
}
