//! A fused kernel, with the nodes that it stands for.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, OnceLock, Weak};

use ferroflow_core::graph::{NodeId, Port};
use ferroflow_core::kernel::{Callable, Context, Kernel};
use ferroflow_tensor::{Result, Tensor, status};

use crate::Compiler;
use crate::exec::Plan;
use crate::plan::ir::{Ir, Kind, value_type};
use crate::plan::schedule::schedule;

/// The fast way to a group's result.
pub trait Fusion: Send + Sync + 'static {
    /// `None` where the inputs are not of the kind that this handles, bad ones included. It has then taken none.
    fn compute(&self, cx: &mut Context) -> Option<Tensor>;
}

pub struct Group<F> {
    fusion: F,
    nodes: Ir,
    compiler: Weak<Compiler>,
    plain: OnceLock<Result<Plan>>,
}

/// The nodes from `inputs` to `root` as a graph of their own, and the ids of those that are not constants.
fn cut_out(ir: &Ir, root: Port, inputs: &[Port]) -> (Ir, Vec<NodeId>) {
    let mut part = Ir::default();
    let arguments: HashMap<Port, Port> =
        inputs.iter().map(|&port| (port, part.push_argument(value_type(ir.port_type(port).dtype)))).collect();
    let (mut members, mut stack) = (BTreeSet::new(), vec![root]);
    while let Some(port) = stack.pop() {
        if !arguments.contains_key(&port) && members.insert(port.node) {
            stack.extend(&ir.nodes[port.node].inputs);
        }
    }
    let new_ids: HashMap<NodeId, NodeId> = members.iter().copied().zip(part.nodes.len()..).collect();
    let inner =
        |port: Port| arguments.get(&port).copied().unwrap_or_else(|| Port::new(new_ids[&port.node], port.index));
    for &id in &members {
        let mut node = ir.nodes[id].clone();
        node.inputs.iter_mut().for_each(|port| *port = inner(*port));
        part.push(node);
    }
    part.results.push(inner(root));
    (part, members.into_iter().filter(|&id| !matches!(ir.nodes[id].kind, Kind::Constant(_))).collect())
}

impl<F> Group<F> {
    pub fn new(ir: &Ir, root: Port, inputs: &[Port], fusion: F, compiler: &Arc<Compiler>) -> (Self, Vec<NodeId>) {
        let (nodes, members) = cut_out(ir, root, inputs);
        (Group { fusion, nodes, compiler: Arc::downgrade(compiler), plain: OnceLock::new() }, members)
    }

    #[inline(never)]
    fn run_plain(&self, cx: &mut Context) -> Result<()> {
        let plan = self.plain.get_or_init(|| {
            schedule(
                self.nodes.clone(),
                &self.compiler.upgrade().ok_or_else(|| status!(Cancelled, "Session has been closed."))?,
            )
        });
        let inputs = (0..cx.input_count()).map(|index| cx.take_input(index)).collect();
        cx.set_outputs(Callable::call(plan.as_ref().map_err(Clone::clone)?, cx.run(), inputs)?)
    }
}

impl<F: Fusion> Kernel for Group<F> {
    fn run(&self, cx: &mut Context) -> Result<()> {
        match self.fusion.compute(cx) {
            Some(result) => cx.set_output(0, result),
            None => self.run_plain(cx),
        }
    }
}

/// Whether `operand` repeats along the leading axes of `shape` as one block of `len` elements, and adds no axis.
pub fn is_trailing_block(operand: &Tensor, shape: &[usize], len: usize) -> bool {
    let ones = operand.shape().iter().take_while(|&&dim| dim == 1).count();
    operand.len() == len && operand.rank() <= shape.len() && shape.ends_with(&operand.shape()[ones..])
}
