//! Bandwidth tests.

pub(crate) mod stream;
