//! The timeline of a stack.
