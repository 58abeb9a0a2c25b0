//! The kernel's interface to InfiniBand management datagrams.
