//! InfiniBand routing engines and route verification.

mod router;

pub use router::{Choice, Options, PortSet, RouteError, Router, Update, Write};
