//! Bandwidth tests.

#[allow(dead_code, unused_imports)]
pub(crate) mod nccl;
pub(crate) mod stream;
