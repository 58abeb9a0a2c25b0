//! Simulated fabrics with injectable faults.
