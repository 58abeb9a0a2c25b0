//! Asks Ethernet switches for their counters, neighbours and settings.
//!
//! Every protocol's answers become JSON trees. A vendor file's rules pick facts out of those, and
//! the facts are joined into a [`railsight_ethernet::DeviceReport`]:
//!
//! ```text
//! gnmi ──┐
//! nxapi ─┼─ trees ─▶ facts ─▶ assemble ─▶ Switch::watch
//! snmp ──┘             ▲
//!                    vendor
//! ```

mod assemble;
mod error;
mod facts;
mod gnmi;
mod limited;
mod nxapi;
mod secret;
mod settings;
mod snmp;
mod switch;
mod tls;
mod vendor;
mod watch;

pub use error::{SwitchError, VendorError};
pub use settings::{Protocol, SnmpAuth, SnmpPrivacy, SwitchSettings, TlsMode};
pub use switch::Switch;
pub use vendor::{Vendor, Vendors};
