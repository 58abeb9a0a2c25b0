//! The subnet manager.

mod operator;

pub use operator::{Brief, Ending, Failure, Intent, Mode, News, NewsKind, Operator, Order, Status};
use railsight_wire::mad::MadPort;

/// Manages the subnet behind `port` until `brief` is fulfilled or `operator` says stop.
pub fn run(
    _port: &mut dyn MadPort,
    _brief: Brief,
    _operator: &mut dyn Operator,
) -> Result<Ending, Failure> {
    unimplemented!()
}
