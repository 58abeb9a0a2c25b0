//! Turns measurements into findings.
