//! The process around the subnet manager.
