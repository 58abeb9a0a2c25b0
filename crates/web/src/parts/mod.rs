//! What pages are made of.

pub(crate) mod chart;
pub(crate) mod controls;
mod csv;
pub(crate) mod events;
pub(crate) mod findings;
pub(crate) mod frame;
pub(crate) mod heatmap;
pub(crate) mod history;
pub(crate) mod paths;
pub(crate) mod ports;
pub(crate) mod roster;
pub(crate) mod table;
pub(crate) mod tone;
pub(crate) mod unit;
pub(crate) mod words;
