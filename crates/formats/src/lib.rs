//! Other tools' text formats.
