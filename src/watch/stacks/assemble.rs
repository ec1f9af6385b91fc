//! Joins Heat's flat list of resources into a tree.

use std::collections::{HashMap, HashSet};

use super::Gaps;
use crate::cloud::heat::{Registry, Row, StackRef};
use crate::cloud::{CallCounters, Limit};
use crate::model::observation::Branch;
use crate::model::status::Status;
use crate::text::Text;

pub const PART_OF_TREE: &str = "part of the tree";
const MAX_RESOURCES: usize = 50_000;
const MAX_DEPTH: usize = 20;

pub fn tree(root: &StackRef, rows: Vec<Row>, registry: &Registry, counters: &CallCounters, gaps: &mut Gaps) -> Branch {
    if registry.is_cut {
        gaps.add(PART_OF_TREE, "its resource_registry is over the limit, so some aliased types are not resolved");
    }
    Assembly::new(rows, registry, counters, gaps).branch(root.clone(), &mut Vec::new())
}

struct Assembly<'a> {
    /// By stack id.
    rows: HashMap<Text, Vec<Row>>,
    /// A link to one of these again is a cycle.
    begun: HashSet<Text>,
    registry: &'a Registry,
    counters: &'a CallCounters,
    gaps: &'a mut Gaps,
}

impl<'a> Assembly<'a> {
    fn new(mut flat: Vec<Row>, registry: &'a Registry, counters: &'a CallCounters, gaps: &'a mut Gaps) -> Self {
        if flat.len() > MAX_RESOURCES {
            // What runs is kept first.
            flat.sort_by_key(|row| row.resource.status == Status::Complete);
            flat.truncate(MAX_RESOURCES);
            counters.cut(Limit::Resources);
            gaps.add(PART_OF_TREE, format_args!("it has over {MAX_RESOURCES} resources"));
        }
        let mut rows: HashMap<Text, Vec<Row>> = HashMap::new();
        for row in flat {
            rows.entry(row.stack.id.clone()).or_default().push(row);
        }
        Self { rows, begun: HashSet::new(), registry, counters, gaps }
    }

    fn branch(&mut self, stack: StackRef, path: &mut Vec<Text>) -> Branch {
        self.begun.insert(stack.id.clone());
        let mut rows = self.rows.remove(&stack.id).unwrap_or_default();
        // Heat's order changes from call to call.
        rows.sort_by(|a, b| a.resource.name.cmp(&b.resource.name));
        let mut resources = Vec::with_capacity(rows.len());
        for Row { mut resource, nested, .. } in rows {
            path.push(resource.name.clone());
            let names: Vec<&str> = path.iter().map(Text::as_str).collect();
            resource.real_type = self.registry.resolve(&names, &resource.written_type);
            let by_id = || Some(self.rows.get(resource.physical_id.as_ref()?)?.first()?.stack.clone());
            match nested.or_else(by_id) {
                Some(_) if path.len() > MAX_DEPTH => {
                    self.counters.cut(Limit::Depth);
                    self.gaps.add(PART_OF_TREE, format_args!("it nests over {MAX_DEPTH} deep"));
                }
                Some(nested) if !self.begun.contains(&nested.id) => {
                    resource.nested = Some(Box::new(self.branch(nested, path)))
                }
                _ => {}
            }
            path.pop();
            resources.push(resource);
        }
        Branch { id: stack.id, name: stack.name, events: None, resources }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::observation::Resource;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn any_links_give_a_tree_that_holds_each_row_at_most_once(
            links in prop::collection::vec((0..30_u8, prop::option::of(0..30_u8)), 0..120),
        ) {
            let stack = |number: u8| StackRef { id: number.to_string().into(), name: "s".into() };
            let rows = links.iter().enumerate().map(|(at, &(home, nested))| Row {
                stack: stack(home),
                nested: nested.map(stack),
                resource: Resource { name: at.to_string().into(), ..Resource::default() },
            });
            let root = tree(&stack(0), rows.collect(), &Registry::default(), &CallCounters::default(), &mut Gaps::default());
            let (mut names, mut visits) = (HashSet::new(), 0);
            root.visit(&mut |place| {
                names.insert(&place.resource.name);
                visits += 1;
            });
            let reachable: HashSet<_> = root.branches().iter().map(|branch| branch.id.clone()).collect();
            let expected = links.iter().filter(|(home, _)| reachable.contains(&stack(*home).id)).count();
            prop_assert_eq!((visits, names.len(), reachable.len()), (expected, expected, root.branches().len()));
        }
    }
}
