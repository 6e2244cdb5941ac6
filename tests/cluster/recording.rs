//! The recording of a node, and its replay.
