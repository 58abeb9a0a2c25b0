//! Tests of the binary, as a user runs it.

mod api;
mod errors;
mod lab;
mod network;
mod recovery;
mod support;
mod up;
