//! The HTTP API's types, and its client.
