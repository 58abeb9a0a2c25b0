//! Decides which paths each agent measures.
