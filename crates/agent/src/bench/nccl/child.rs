//! The process that calls NCCL.

use std::error::Error;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::sync::mpsc::{self, Receiver};
use std::thread;

use nix::sys::signal::{Signal, raise};
use nix::unistd::dup2_stdout;
use railsight_nccl::Runner;

use super::messages::{Reply, Request};

/// Serves the agent that started this process, and ends the process when that agent goes. Returns
/// only if it cannot begin.
pub fn nccl_worker() -> io::Error {
    let mut replies = match take_stdout() {
        Ok(stdout) => stdout,
        Err(error) => return error,
    };
    let mut reply = |reply: Reply| {
        let line = serde_json::to_string(&reply).unwrap_or_default();
        if writeln!(replies, "{line}").is_err() {
            die();
        }
    };
    if let Err(error) = serve(&listen(), &mut reply) {
        reply(Reply::Failed(error.to_string()));
    }
    die()
}

/// Whatever NCCL and its plugins print from now on goes to stderr.
fn take_stdout() -> io::Result<File> {
    let ours = io::stdout().as_fd().try_clone_to_owned()?;
    dup2_stdout(io::stderr())?;
    Ok(ours.into())
}

/// On a thread of its own, so that the end of stdin is noticed even while a collective hangs.
fn listen() -> Receiver<String> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let _either_end_left =
            io::stdin().lines().map_while(Result::ok).try_for_each(|line| sender.send(line));
        die()
    });
    receiver
}

fn serve(lines: &Receiver<String>, reply: &mut impl FnMut(Reply)) -> Result<(), Box<dyn Error>> {
    let mut runner = None;
    for line in lines {
        runner = Some(match (serde_json::from_str(&line)?, runner) {
            (Request::Open { library, gpus }, None) => Runner::open(library.as_deref(), gpus)?,
            (Request::Prepare { lead }, Some(runner)) => {
                let id = lead.then(|| Runner::new_communicator(&runner)).transpose()?;
                reply(Reply::Ready { communicator: id.map(|id| id.to_string()) });
                runner
            }
            (Request::Run { communicator, sweep }, Some(runner)) => {
                runner.run(&communicator.parse()?, &sweep, |step| reply(Reply::Progress(step)))?
            }
            _ => return Err("the first request must be `open`, and no other may be".into()),
        });
    }
    Ok(())
}

/// An ordinary exit runs CUDA's handlers, which wait for kernels that may never end.
fn die() -> ! {
    let _cannot_fail = raise(Signal::SIGKILL);
    std::process::abort()
}
