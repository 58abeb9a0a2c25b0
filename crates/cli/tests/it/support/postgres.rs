//! `lab/postgres`, for the tests of the binary and those of the store.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

/// It ends when it is dropped, or when this process does.
pub(crate) struct Postgres {
    script: Child,
    said: Lines<BufReader<ChildStdout>>,
    pub url: String,
    pub certificate: String,
}

impl Postgres {
    pub(crate) fn start(arguments: &[&str]) -> Self {
        let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../lab/postgres"));
        let command = command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut script = command.spawn().unwrap();
        let mut said = BufReader::new(script.stdout.take().unwrap()).lines();
        let [url, certificate] = [(); 2].map(|()| said.next().expect("no PostgreSQL").unwrap());
        Self { script, said, url, certificate }
    }

    /// One for all tests that do it no harm.
    pub(crate) fn shared() -> &'static Self {
        static SHARED: OnceLock<Postgres> = OnceLock::new();
        SHARED.get_or_init(|| Self::start(&["-c", "fsync=off"]))
    }

    /// Returns its URL.
    pub(crate) fn new_database(&self, options: &str) -> String {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let number = COUNT.fetch_add(1, Ordering::Relaxed);
        psql(&self.url, &format!("CREATE DATABASE railsight{number} {options}"));
        format!("{}{number}", self.url)
    }

    pub(crate) fn password(&self) -> &str {
        self.url.split([':', '@']).nth(2).unwrap()
    }

    pub(crate) fn crash_and_restart(&mut self) {
        writeln!(self.script.stdin.as_ref().unwrap(), "crash").unwrap();
        assert_eq!(self.said.next().unwrap().unwrap(), "restarted");
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // Waiting closes its standard input first.
        self.script.wait().unwrap();
    }
}

/// What a statement prints.
#[track_caller]
pub(crate) fn psql(url: &str, statement: &str) -> String {
    let output = Command::new("psql").args(["-XAtq", url, "-c", statement]).output().unwrap();
    assert!(output.status.success(), "{statement}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().into()
}
