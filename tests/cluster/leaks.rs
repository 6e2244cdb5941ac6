//! Leaks that are named before they hurt.
