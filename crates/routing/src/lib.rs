//! InfiniBand routing engines and route verification.
//!
//! An engine puts the switches in one order and allows the shortest paths that go up that order
//! and then down, which cannot make a credit loop. A [`Router`] keeps whatever valid routes it
//! finds, mends the others along those paths, and orders the writes into safe waves.

mod engine;
mod error;
mod graph;
mod home;
mod mend;
mod multicast;
mod repair;
mod router;
mod trace;
mod traffic;
mod turns;
mod verify;
mod waves;

pub use engine::{Choice, Options};
pub use error::{MAX_SWITCHES, RouteError};
pub use multicast::PortSet;
pub use router::{Router, Update};
pub use verify::{Fault, Unreachable, Verification, verify};
pub use waves::Write;
