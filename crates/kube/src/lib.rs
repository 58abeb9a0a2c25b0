//! The Kubernetes controller. It is a client of railsight's server and of the API server, and
//! keeps nothing: all that it must remember is written on the objects.

mod cluster;
mod controller;
mod error;
mod gate;
mod job;
mod lease;
mod mirror;
mod nodes;
mod objects;
mod quantity;
mod reserve;
mod settings;
mod unifabric;

pub use controller::Controller;
pub use error::Error;
pub use job::nodes_of_job;
pub use reserve::{Hook, HookAnswer};
pub use settings::{Reservations, Settings, Tainting};

pub const DEFAULT_PORT: u16 = 5030;
