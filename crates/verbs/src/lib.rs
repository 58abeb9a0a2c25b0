//! A safe interface to libibverbs and librdmacm, loaded at run time.
