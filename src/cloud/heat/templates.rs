//! What only a stack's template tells.
