//! Which workloads leak, and when they run out of room.
