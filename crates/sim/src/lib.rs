//! Simulated fabrics with injectable faults.

mod dice;
pub mod ethernet;
pub mod fleet;
pub mod ib;
pub mod shapes;
