//! InfiniBand discovery, subnet management and administration.
