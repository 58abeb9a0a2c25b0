//! Simulated fabrics with injectable faults.

pub mod shapes;
