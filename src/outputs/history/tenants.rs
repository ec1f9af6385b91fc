//! Whose a stack or a cluster is. A cluster with no Magnum above it has no project, so its namespace stands in.

use crate::model::report::Stack;
use crate::text::Text;

/// What tenants are told apart by.
pub fn tenant(stack: &Stack) -> &Text {
    stack.own_namespace().unwrap_or(&stack.project_id)
}

/// Such as `project demo` or `namespace edge`.
pub fn owner(stack: &Stack) -> String {
    match stack.own_namespace() {
        Some(namespace) => format!("namespace {namespace}"),
        None => format!("project {}", stack.project()),
    }
}
