//! The console. The server renders every page whole, so each has a URL and works without scripts.
//!
//! ```text
//! http ── who is asking, and for which page ──> pages ── ask ──> the server's desk
//!                                                 │
//!                                 parts (tables, charts, heatmaps), map
//! ```
//!
//! A script asks for the page again every few seconds, and patches in what has changed.

mod href;
mod http;
mod map;
mod pages;
mod parts;
mod view;

pub use http::{pages, signed_in_path};
