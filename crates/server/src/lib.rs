//! Plans probes, keeps results and findings, and serves the API.
