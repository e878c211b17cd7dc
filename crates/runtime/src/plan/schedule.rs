//! The last pass: turns each node into a step, with its kernel, its slots and its gate.

use std::sync::Arc;

use ferroflow_core::graph::{NodeId, Port};
use ferroflow_tensor::{Result, bail};

use super::ir::{Ir, Kind, Node};
use super::readiness::{Readiness, readiness};
use super::slots::SlotAllocator;
use super::sparse_reads::SPARSE_READERS;
use super::uploads::upload_kernel;
use super::weight_stage::is_read;
use crate::Compiler;
use crate::bind::{Bindings, Role, WeightStage};
use crate::builtin::runs_functions;
use crate::exec::{Action, FusedStep, Gate, Loop, NO_SLOT, Plan, Step};
use crate::function_summary::STATE_READERS;

/// Lays out a sorted graph as a plan, in the order of its nodes.
pub fn schedule(ir: Ir, compiler: &Arc<Compiler>) -> Result<Plan> {
    let readiness = readiness(&ir, compiler);
    let mut slots = SlotAllocator::new(&ir, &readiness);
    let mut plan = begin_plan(&ir, &mut slots);
    plan.waits = readiness.iter().any(|node| node.may_be_late);
    let roles = Vec::from_iter((0..ir.nodes.len()).map(|id| role_of(&ir, id)));

    let mut step_of = vec![None; ir.nodes.len()];
    for (id, (node, role)) in ir.nodes.into_iter().zip(roles).enumerate() {
        let gate = gate_of(&node, id, &readiness, &step_of);
        if !needs_step(&node, gate.is_some()) {
            continue;
        }
        let step = make_step(node, id, role, gate, &mut slots, !plan.waits, compiler)?;
        step_of[id] = Some(plan.steps.len() as u32);
        plan.steps.push(step);
        if id < ir.hoisted {
            plan.prologue += 1;
        }
        if id + 1 == ir.weight_stage.end {
            let exports = slots.live(ir.weight_stage.clone());
            plan.weights = Some(WeightStage::new(plan.prologue..plan.steps.len(), exports));
        }
    }

    if compiler.rewrites().optimizes && !plan.waits && gains_by_binding(&plan.steps[plan.body()]) {
        plan.bindings = Some(Bindings::new(&plan.arguments));
    }
    plan.results = ir.results.iter().map(|&port| slots.read(port)).collect();
    plan.slot_count = slots.count();
    Ok(plan)
}

/// Whether the steps have shapes to specialise, or branches that might run side by side.
fn gains_by_binding(steps: &[Step]) -> bool {
    let has_shapes =
        |step: &Step| matches!(step.role, Role::ShapeOf | Role::MayBeView | Role::Fused(_));
    let are_independent = |(first, second): (&Step, &Step)| {
        let mut slots = second.arguments.iter().map(|argument| argument.slot);
        first.only_reads && second.only_reads && !slots.any(|slot| first.outputs.contains(&slot))
    };
    let mut neighbours = steps.iter().zip(steps.iter().skip(1));
    steps.iter().any(has_shapes) || neighbours.any(are_independent)
}

/// A plan with its constants and arguments, and no step yet. The constants get the first slots.
fn begin_plan(ir: &Ir, slots: &mut SlotAllocator) -> Plan {
    let mut plan = Plan::default();
    plan.folded = ir.folded.clone();
    for (id, node) in ir.nodes.iter().enumerate() {
        let Kind::Constant(values) = &node.kind else {
            continue;
        };
        for (index, value) in values.iter().enumerate() {
            if slots.define(Port::new(id, index)) != NO_SLOT {
                plan.constants.push(value.clone());
            }
        }
    }

    let dtype = |port: Port| ir.port_type(port).dtype;
    let arguments = ir.arguments.iter().map(|&id| Port::new(id, 0));
    plan.arguments = arguments
        .map(|port| (slots.define(port), dtype(port)))
        .collect();
    plan.result_types = ir.results.iter().map(|&port| dtype(port)).collect();
    plan
}

/// The role of a node, unless it is a fused op or has a gate.
fn role_of(ir: &Ir, id: NodeId) -> Role {
    let node = &ir.nodes[id];
    if is_read(node) && ir.weight_stage.contains(&id) {
        let from_argument = ir.nodes[node.inputs[0].node].is_argument();
        return Role::Read { from_argument };
    }
    match node.op() {
        "Shape" | "ShapeN" | "Size" | "Rank" => Role::ShapeOf,
        "Reshape" | "Squeeze" | "ExpandDims" | "Transpose" | "EnsureShape" | "BroadcastTo"
        | "Tile" | "Slice" | "StridedSlice" | "Pack" | "Cast" => Role::MayBeView,
        "Assert" => Role::Pure,
        _ if node.is_pure() => Role::Pure,
        _ => Role::Plain,
    }
}

/// The gate of a node that may not be able to run when the executor reaches it. `step_of` has the
/// step of each earlier node that has one.
fn gate_of(
    node: &Node,
    id: NodeId,
    readiness: &[Readiness],
    step_of: &[Option<u32>],
) -> Option<Box<Gate>> {
    if readiness[id].is_certain() && node.control.is_empty() {
        return None;
    }
    let control = node.control.iter().filter(|&&id| readiness[id].may_be_dead);
    let after = node.sources().filter(|&id| readiness[id].may_be_late);
    Some(Box::new(Gate {
        control: control.filter_map(|&id| step_of[id]).collect(),
        after: after.filter_map(|id| step_of[id]).collect(),
    }))
}

fn needs_step(node: &Node, has_gate: bool) -> bool {
    match node.kind {
        Kind::Argument | Kind::Constant(_) => false,
        Kind::NoOp | Kind::Forward => has_gate || !node.inputs.is_empty(),
        _ => true,
    }
}

/// Slots are reused only where the steps run in order.
fn make_step(
    node: Node,
    id: NodeId,
    role: Role,
    gate: Option<Box<Gate>>,
    slots: &mut SlotAllocator,
    reuses_slots: bool,
    compiler: &Arc<Compiler>,
) -> Result<Step> {
    let (arguments, release) = slots.read_all(&node.inputs);
    // A step's outputs are stored after its inputs are cleared, so they can have the same slots.
    if reuses_slots {
        slots.reuse(&release);
    }
    let output_count = match node.kind {
        Kind::Forward | Kind::NoOp => node.inputs.len(),
        _ => node.info.outputs.len(),
    };
    let outputs = (0..output_count)
        .map(|index| slots.define(Port::new(id, index)))
        .collect();

    let info = node.info.clone();
    let mut role = if gate.is_some() { Role::Plain } else { role };
    let only_reads = gate.is_none() && only_reads(&node, compiler);
    let action = action_of(node, &mut role, compiler)?;
    Ok(Step {
        action,
        info,
        arguments,
        outputs,
        release,
        gate,
        role,
        only_reads,
    })
}

/// Whether a node has outputs and no other effect. A GPU has one queue, so none counts there.
fn only_reads(node: &Node, compiler: &Compiler) -> bool {
    if node.info.outputs.is_empty() || !compiler.placer().gpus.is_empty() {
        return false;
    }
    let has_plugin_kernel = || {
        compiler
            .registry()
            .get(node.op())
            .is_some_and(|op| op.is_extended())
    };
    match node.kind {
        Kind::Op if runs_functions(node.op()) => !compiler.callees_have_effects(node),
        Kind::Op if has_plugin_kernel() => false,
        Kind::Op => node.is_pure() || STATE_READERS.contains(&node.op()),
        Kind::Kernel { .. } => SPARSE_READERS.contains(&node.info.op()),
        Kind::Fused(_) | Kind::Forward | Kind::Deref => true,
        _ => false,
    }
}

/// Makes the node's kernel, if it has one. A fused op also gets its `role`, which holds that
/// kernel.
fn action_of(node: Node, role: &mut Role, compiler: &Arc<Compiler>) -> Result<Action> {
    Ok(match node.kind {
        Kind::Op => compiler
            .action(&node)
            .map_err(|status| node.info.blame(status))?,
        Kind::Kernel { kernel, .. } => Action::Kernel {
            kernel,
            names_errors: true,
        },
        Kind::Fused(group) => {
            let kernel = Arc::new(FusedStep::new(group, &node.info.device, compiler));
            *role = Role::Fused(kernel.clone());
            Action::Kernel {
                kernel,
                names_errors: true,
            }
        }
        Kind::Upload(gpu) => {
            let gpu = compiler.placer().gpus[gpu as usize].clone();
            Action::Upload(upload_kernel(gpu))
        }
        Kind::Forward | Kind::NoOp => Action::Forward,
        Kind::Deref => Action::Deref,
        Kind::Trigger => Action::Trigger,
        Kind::Switch => Action::Switch,
        Kind::Merge => Action::Merge,
        Kind::Loop(inner) => Action::Loop(Arc::new(Loop {
            body: super::finish(inner.body, compiler)?,
            is_invariant: inner.is_invariant,
            frame_name: inner.frame_name,
        })),
        Kind::Enter | Kind::Exit | Kind::NextIteration => {
            bail!(Internal, "a loop was not nested ({})", node.info)
        }
        Kind::Argument | Kind::Constant(_) => {
            bail!(Internal, "a source needs no step ({})", node.info)
        }
    })
}
