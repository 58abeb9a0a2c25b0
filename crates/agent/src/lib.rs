//! Probes its peers, answers their probes, and reports.
