//! What the planner must know about a function before it compiles it, found by a depth-first search
//! of the call graph.

use std::collections::BTreeMap;

use ferroflow_core::graph::{possible_callees, registered_op};
use ferroflow_core::kernel::Registry;
use ferroflow_proto::{FunctionDef, OpDef};
use hashbrown::HashSet;

use crate::builtin::runs_functions;

/// The ops that read state and change none.
pub const STATE_READERS: [&str; 6] = [
    "LookupTableFindV2",
    "LookupTableSizeV2",
    "ReadVariableOp",
    "ResourceGather",
    "ResourceGatherNd",
    "VariableShape",
];

/// Facts about the ops that a function runs, itself or through the functions that it names.
#[derive(Default)]
pub struct FunctionSummary {
    pub may_wait: bool,
    /// Whether an op may do more than read state and compute. An assertion counts as an effect.
    pub has_effects: bool,
    /// Whether an op keeps a random stream in its kernel.
    pub has_random_ops: bool,
    /// Each op without a kernel, and a node that uses it.
    pub missing_kernels: BTreeMap<String, String>,
}

impl FunctionSummary {
    /// `resolve` gives the definition of the function that a name stands for, and `None` for an op.
    pub fn of<'a>(
        function: &str,
        registry: &Registry,
        resolve: &dyn Fn(&str) -> Option<&'a FunctionDef>,
    ) -> FunctionSummary {
        let mut summary = FunctionSummary::default();
        let mut seen = HashSet::new();
        // Each op or function to visit, with the name of a node that uses it.
        let mut stack = vec![(function, function)];
        while let Some((op, user)) = stack.pop() {
            if let Some(definition) = resolve(op) {
                if !seen.insert(op) {
                    continue;
                }
                for node in &definition.node_def {
                    let callees = possible_callees(&node.op, &node.attr);
                    stack.extend(callees.map(|callee| (callee, &*node.name)));
                }
            } else if let Some(runnable) = registry.get(op).filter(|op| op.can_run()) {
                summary.may_wait |= runnable.may_wait();
                let def = registered_op(op);
                summary.has_random_ops |= def.is_some_and(|def| has_seed(def));
                // The effects of a call are those of its callees, which are on the stack.
                if !runs_functions(op) && !STATE_READERS.contains(&op) {
                    summary.has_effects |= def.is_none_or(|def| runnable.has_effects(def));
                }
            } else {
                // It may be a function that was defined as a graph, whose ops are not known here.
                summary.has_effects = true;
                if registered_op(op).is_some() {
                    let entry = summary.missing_kernels.entry(op.into());
                    entry.or_insert_with(|| user.into());
                }
            }
        }
        summary
    }
}

fn has_seed(def: &OpDef) -> bool {
    def.attr.iter().any(|attr| attr.name == "seed")
}

#[cfg(test)]
mod tests {
    use ferroflow_proto::NodeDef;

    use super::*;
    use crate::plan::testing::compiler;

    fn function(ops: &[&str]) -> FunctionDef {
        let node = |op: &&str| NodeDef {
            name: op.to_lowercase(),
            op: op.to_string(),
            ..NodeDef::default()
        };
        FunctionDef {
            node_def: ops.iter().map(node).collect(),
            ..FunctionDef::default()
        }
    }

    #[test]
    fn reading_state_is_no_effect() {
        let cases: [(&[&str], bool); 7] = [
            (&["Const", "MatMul", "Identity", "NoOp"], false),
            (&["ReadVariableOp", "While", "TensorListSetItem"], false),
            (&["AssignVariableOp"], true),
            (&["Assign"], true),
            (&["RandomUniform"], true),
            (&["Assert"], true),
            (&["unknown_function"], true),
        ];
        for (ops, expected) in cases {
            let body = function(ops);
            let resolve = |name: &str| (name == "body").then_some(&body);
            let summary = FunctionSummary::of("body", compiler().registry(), &resolve);
            assert_eq!(summary.has_effects, expected, "{ops:?}");
        }
    }

    #[test]
    fn a_summary_covers_callees_and_survives_recursion() {
        let outer = function(&["QueueDequeueV2", "inner"]);
        let inner = function(&["RandomUniform", "CrossReplicaSum", "inner"]);
        let resolve = |name: &str| match name {
            "outer" => Some(&outer),
            "inner" => Some(&inner),
            _ => None,
        };
        let registry = compiler().registry();
        for (name, may_wait) in [("outer", true), ("inner", false)] {
            let summary = FunctionSummary::of(name, registry, &resolve);
            assert_eq!(summary.may_wait, may_wait, "{name}");
            assert!(summary.has_random_ops, "{name}");
            assert_eq!(
                summary.missing_kernels["CrossReplicaSum"],
                "crossreplicasum"
            );
        }
    }
}
