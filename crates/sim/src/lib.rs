//! Simulated fabrics with injectable faults.

pub mod ib;
pub mod shapes;
