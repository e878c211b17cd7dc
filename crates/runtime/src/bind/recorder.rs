//! Makes a binding by watching one run.
//!
//! The shapes are those that the kernels give, so there is no second set of shape rules that could
//! disagree with them.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use ferroflow_core::kernel::Run;
use ferroflow_tensor::{DTypeSet, MAX_RANK, Result, Tensor, try_reserve};
use smallvec::SmallVec;

use super::Role;
use super::binding::{Binding, BindingKey, Guards, Instruction, KnownValue, Work};
use crate::exec::{FusedStep, Memory, NO_SLOT, Plan, Step};

/// The most bytes of known values for one step, and for a whole binding. Past them a step stays
/// plain.
const MAX_KNOWN_BYTES: usize = 64 << 10;
const MAX_KNOWN_BYTES_IN_ALL: usize = 256 << 10;

/// What a slot holds in every run of the binding.
#[derive(Clone, Copy, PartialEq)]
enum Contents {
    Unknown,
    /// The same value in every run, but one that the binding must not keep alive.
    Weight,
    /// A constant, or what follows from constants and shapes.
    Known,
}

struct Recorder<'a> {
    plan: &'a Plan,
    memory: &'a mut Memory,
    run: &'a Arc<Run>,
    contents: Vec<Contents>,
    known: Vec<KnownValue>,
    known_bytes: usize,
}

/// Runs the steps after the weights. Those that `varies` marks have seen other shapes under one
/// key, and stay plain.
#[inline(never)]
pub fn record(
    plan: &Plan,
    key: BindingKey,
    varies: &[bool],
    memory: &mut Memory,
    run: &Arc<Run>,
) -> Result<Binding> {
    let contents = initial_contents(plan, key, memory);
    let mut recorder = Recorder {
        plan,
        memory,
        run,
        contents,
        known: Vec::new(),
        known_bytes: 0,
    };
    let mut instructions = try_reserve(plan.body().len())?;
    for index in plan.body() {
        let may_bind = varies.get(index) != Some(&true);
        instructions.push(recorder.run_step(index, may_bind)?);
    }
    drop_unread(plan, &mut instructions);
    Ok(Binding {
        key,
        instructions,
        known: recorder.known,
        forks: OnceLock::new(),
        is_stale: AtomicBool::new(false),
    })
}

/// What the slots hold before the first step of the body: the constants, and what the weight stage
/// exports.
fn initial_contents(plan: &Plan, key: BindingKey, memory: &Memory) -> Vec<Contents> {
    let mut contents = vec![Contents::Unknown; plan.slot_count];
    contents[..plan.constants.len()].fill(Contents::Known);
    if let Some(stage) = &plan.weights
        && key.weights != 0
    {
        let is_shape =
            |value: &Tensor| DTypeSet::INT.contains(value.dtype()) && value.len() <= MAX_RANK;
        for &slot in &stage.exports {
            contents[slot as usize] = match &memory.slots[slot as usize] {
                Some(value) if is_shape(value) => Contents::Known,
                _ => Contents::Weight,
            };
        }
    }
    contents
}

impl Recorder<'_> {
    fn contents(&self, slot: u32) -> Contents {
        self.contents[slot as usize]
    }

    /// The shapes of those inputs that may differ between runs. `None` if an input is dead.
    fn guards(&self, step: &Step) -> Option<Guards> {
        let mut guards = Vec::new();
        for argument in &step.arguments {
            let value = self.memory.slots[argument.slot as usize].as_ref()?;
            if self.contents(argument.slot) == Contents::Unknown {
                guards.push((argument.slot, value.shape().clone()));
            }
        }
        Some(guards.into())
    }

    /// Runs a step, and returns what later runs do in its place.
    fn run_step(&mut self, index: usize, may_bind: bool) -> Result<Instruction> {
        let step = &self.plan.steps[index];
        let is_known_from = |first: usize| {
            let mut arguments = step.arguments.iter().skip(first);
            arguments.all(|argument| self.contents(argument.slot) == Contents::Known)
        };
        let follows_from_known = step.gate.is_none() && is_known_from(0);
        let may_be_view = is_known_from(1);
        let guards = match step.role {
            Role::Plain | Role::Read { .. } => None,
            _ if may_bind => self.guards(step),
            _ => None,
        };
        let work = match &step.role {
            _ if guards.is_none() => self.run_plain(index)?,
            Role::ShapeOf => self.run_known(index)?,
            _ if follows_from_known => self.run_known(index)?,
            Role::MayBeView if may_be_view => self.run_view(index)?,
            Role::Fused(fused) => self.run_fused(index, fused)?,
            _ => self.run_plain(index)?,
        };

        let contents = match work {
            Work::Known(_) => Contents::Known,
            _ => Contents::Unknown,
        };
        for &slot in step.outputs.iter().filter(|&&slot| slot != NO_SLOT) {
            self.contents[slot as usize] = contents;
        }
        let guards = match work {
            Work::Plain => Guards::default(),
            _ => guards.unwrap_or_default(),
        };
        Ok(Instruction {
            step: index,
            guards,
            work,
        })
    }

    fn run_plain(&mut self, index: usize) -> Result<Work> {
        self.plan.steps[index].run(index, self.memory, self.run)?;
        Ok(Work::Plain)
    }

    /// Runs a step whose outputs are the same in every run, and keeps them if they are small.
    fn run_known(&mut self, index: usize) -> Result<Work> {
        self.run_plain(index)?;
        let output = |&slot: &u32| Some((slot, self.memory.slots.get(slot as usize)?.clone()?));
        let values: Box<[_]> = self.plan.steps[index]
            .outputs
            .iter()
            .filter_map(output)
            .collect();

        let bytes: usize = values.iter().map(|(_, value)| value.byte_len()).sum();
        let is_plain = |value: &Tensor| value.dtype().is_plain() && value.device_memory().is_none();
        if bytes > MAX_KNOWN_BYTES
            || self.known_bytes + bytes > MAX_KNOWN_BYTES_IN_ALL
            || !values.iter().all(|(_, value)| is_plain(value))
        {
            return Ok(Work::Plain);
        }

        self.known_bytes += bytes;
        for (slot, value) in &values {
            self.known.push(KnownValue {
                step: index,
                slot: *slot,
                value: value.clone(),
            });
        }
        Ok(Work::Known(values))
    }

    /// Runs a step, and records it as a change of shape if its output shares its input's elements.
    fn run_view(&mut self, index: usize) -> Result<Work> {
        let step = &self.plan.steps[index];
        let input = self.memory.slots[step.arguments[0].slot as usize].clone();
        self.run_plain(index)?;
        let output = self.memory.slots.get(step.outputs[0] as usize);
        if let (Some(input), Some(Some(output))) = (input, output)
            && output.shares_storage_with(&input)
            && output.dtype() == input.dtype()
            && output.len() == input.len()
        {
            return Ok(Work::View(Box::new(output.shape().clone())));
        }
        Ok(Work::Plain)
    }

    /// Prepares and runs a fused op. Later runs reuse that only if every value that went into it is
    /// fixed.
    fn run_fused(&mut self, index: usize, fused: &Arc<FusedStep>) -> Result<Work> {
        let step = &self.plan.steps[index];
        let slots = &self.memory.slots;
        let inputs = step
            .arguments
            .iter()
            .flat_map(|argument| &slots[argument.slot as usize]);
        let inputs: SmallVec<[&Tensor; 16]> = inputs.collect();
        let prepared = fused.prepare(&inputs, self.run);
        drop(inputs);
        let Some(prepared) = prepared else {
            return self.run_plain(index);
        };

        let mut arguments = step.arguments.iter().enumerate();
        let serves_later_runs = arguments.all(|(position, argument)| {
            !prepared.has_taken(position) || self.contents(argument.slot) != Contents::Unknown
        });
        step.run_prepared(&prepared, index, self.memory, self.run)?;
        if serves_later_runs {
            Ok(Work::Prepared(prepared))
        } else {
            Ok(Work::Plain)
        }
    }
}

/// Drops the known values that nothing reads as it runs, and the instructions that are left with
/// nothing to do.
fn drop_unread(plan: &Plan, instructions: &mut Vec<Instruction>) {
    let mut is_read = vec![false; plan.slot_count];
    for result in &plan.results {
        is_read[result.slot as usize] = true;
    }
    for instruction in instructions.iter_mut().rev() {
        let step = &plan.steps[instruction.step];
        if let Work::Known(values) = &mut instruction.work {
            let read = values.iter().filter(|(slot, _)| is_read[*slot as usize]);
            *values = read.cloned().collect();
        }
        for &slot in step.outputs.iter().filter(|&&slot| slot != NO_SLOT) {
            is_read[slot as usize] = false;
        }
        for (position, argument) in step.arguments.iter().enumerate() {
            is_read[argument.slot as usize] |= match &instruction.work {
                Work::Plain => true,
                Work::Known(_) => false,
                Work::View(_) => position == 0,
                // A gate looks at every input.
                Work::Prepared(prepared) => step.gate.is_some() || !prepared.has_taken(position),
            };
        }
    }
    // A step that takes a shape may be the last to read a large value, which it must then release.
    instructions.retain(|instruction| match &instruction.work {
        Work::Known(values) => {
            !values.is_empty() || matches!(plan.steps[instruction.step].role, Role::ShapeOf)
        }
        _ => true,
    });
    instructions.shrink_to_fit();
}
