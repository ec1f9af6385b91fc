//! Whose a stack or a cluster is. A cluster with no Magnum above it has no project, so its namespace stands in.

use crate::model::report::Stack;
use crate::text::Text;

/// What tenants are told apart by.
pub fn tenant(stack: &Stack) -> &Text {
    stack.namespace.as_ref().filter(|_| stack.project_id.is_empty()).unwrap_or(&stack.project_id)
}

/// Such as `project demo` or `namespace edge`.
pub fn owner(stack: &Stack) -> String {
    match &stack.namespace {
        Some(namespace) if stack.project_id.is_empty() => format!("namespace {namespace}"),
        _ => format!("project {}", stack.project()),
    }
}
