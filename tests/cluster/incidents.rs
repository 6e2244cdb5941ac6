//! What people can learn after an eviction.
