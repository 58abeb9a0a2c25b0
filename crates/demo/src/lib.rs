//! Simulated agents that talk to the real server. They say only what real ones could know.
//!
//! ```text
//!                      ┌─ stage ── calls ──> Rehearsal    a virtual clock: episodes, and the demo's past
//! sim::fleet ── agent ─┤
//!                      └─ live ─── HTTP ───> Server       the wall clock: the demo, and runs at scale
//! ```

mod agent;
pub mod episodes;
mod exporters;
mod live;
#[cfg(test)]
mod repairs;
mod stage;
mod week;

pub use live::{Live, Tally};
pub use stage::{Listener, Stage};
pub use week::Week;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Design(#[from] railsight_sim::fleet::DesignError),
    #[error("the server refused a simulated agent: {0}")]
    Refused(#[from] railsight_server::Refusal),
}
