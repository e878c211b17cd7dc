//! The steps of a plan for one set of shapes.
//!
//! Shape arithmetic is already done, a reshape is a new shape for a slot, and each fused op is
//! prepared. Every use of a shape is guarded, since the shape of a value can depend on other
//! values. Past a guard that fails, the plain steps run.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use ferroflow_core::kernel::Run;
use ferroflow_tensor::{Result, Shape, Tensor, try_reserve};

use super::branches::Timing;
use super::fork::Fork;
use crate::exec::{Memory, Plan, PreparedStep, Step};
use crate::threads::max_lanes;

/// Says which runs a binding serves.
#[derive(Clone, Copy, PartialEq)]
pub struct BindingKey {
    /// A hash of the arguments' shapes. The guards make a collision harmless.
    pub shapes: u64,
    /// The serial number of the weight stage's snapshot, or zero if the weights may change.
    pub weights: u64,
}

/// The shapes that some slots must have.
pub type Guards = Box<[(u32, Shape)]>;

/// What is left of a step in a binding.
pub enum Work {
    /// The step runs as it is.
    Plain,
    /// The outputs were computed while recording. Only those that a later step reads are listed.
    Known(Box<[(u32, Tensor)]>),
    /// The output is the first input with this shape.
    View(Box<Shape>),
    /// A fused op, prepared for the guarded shapes.
    Prepared(PreparedStep),
}

/// What a binding does in the place of one step.
pub struct Instruction {
    pub step: usize,
    pub guards: Guards,
    pub work: Work,
}

/// An output that is the same in every run of a binding.
pub struct KnownValue {
    pub step: usize,
    pub slot: u32,
    pub value: Tensor,
}

/// A plan's steps, specialised to the shapes of its [`BindingKey`].
pub struct Binding {
    pub key: BindingKey,
    pub instructions: Vec<Instruction>,
    /// Every known value, even one that no instruction sets. The plain steps need them all after a
    /// guard fails.
    pub known: Vec<KnownValue>,
    /// The ranges of instructions whose branches may run side by side. The first run finds them.
    pub forks: OnceLock<Box<[Fork]>>,
    /// A guard has failed, so the next run records another.
    pub is_stale: AtomicBool,
}

/// Runs instructions until a guard fails, and then returns the index of its step.
pub fn run_in_order(
    instructions: &[Instruction],
    steps: &[Step],
    memory: &mut Memory,
    run: &Arc<Run>,
) -> Result<Option<usize>> {
    for instruction in instructions {
        let index = instruction.step;
        let step = &steps[index];
        let is_violated = |(slot, shape): &(u32, Shape)| {
            let value = memory.slots[*slot as usize].as_ref();
            // A dead value stops the step before its kernel.
            value.is_some_and(|value| value.shape() != shape)
        };
        if instruction.guards.iter().any(is_violated) {
            return Ok(Some(index));
        }
        match &instruction.work {
            Work::Plain => step.run(index, memory, run)?,
            Work::Prepared(kernel) => step.run_prepared(kernel, index, memory, run)?,
            Work::View(shape) => step.reshape(shape, memory)?,
            Work::Known(values) => {
                step.release(memory);
                for (slot, value) in values {
                    memory.slots[*slot as usize] = Some(value.clone());
                }
            }
        }
    }
    Ok(None)
}

impl Binding {
    /// Runs the instructions. If a guard fails, returns the index of its step, and leaves the slots
    /// ready for the plain steps from there on.
    #[inline]
    pub fn run(&self, plan: &Plan, memory: &mut Memory, run: &Arc<Run>) -> Result<Option<usize>> {
        // A trace times one step after another.
        let violated = match self.forks.get() {
            Some(forks) if !forks.is_empty() && !memory.is_traced => {
                self.run_with_forks(forks, plan, memory, run)?
            }
            None if !memory.is_traced => self.run_and_find_forks(plan, memory, run)?,
            _ => run_in_order(&self.instructions, &plan.steps, memory, run)?,
        };
        if let Some(index) = violated {
            self.abandon(&plan.steps[..index], memory);
        }
        Ok(violated)
    }

    #[inline(never)]
    fn run_with_forks(
        &self,
        forks: &[Fork],
        plan: &Plan,
        memory: &mut Memory,
        run: &Arc<Run>,
    ) -> Result<Option<usize>> {
        let mut done = 0;
        for fork in forks {
            let before = &self.instructions[done..fork.range.start];
            if let Some(index) = run_in_order(before, &plan.steps, memory, run)? {
                return Ok(Some(index));
            }
            if let Some(index) = fork.run(&self.instructions, plan, memory, run)? {
                return Ok(Some(index));
            }
            done = fork.range.end;
        }
        run_in_order(&self.instructions[done..], &plan.steps, memory, run)
    }

    /// The first run of a binding, which times each instruction if the run has several threads.
    #[cold]
    fn run_and_find_forks(
        &self,
        plan: &Plan,
        memory: &mut Memory,
        run: &Arc<Run>,
    ) -> Result<Option<usize>> {
        let max_lanes = max_lanes(run.environment());
        if max_lanes == 1 {
            self.forks.get_or_init(Box::default);
            return run_in_order(&self.instructions, &plan.steps, memory, run);
        }

        let mut timings = try_reserve(self.instructions.len())?;
        for instruction in self.instructions.chunks(1) {
            let (outcome, timing) =
                Timing::of(|| run_in_order(instruction, &plan.steps, memory, run));
            if let Some(index) = outcome? {
                return Ok(Some(index));
            }
            timings.push(timing);
        }
        let forks = Fork::find_all(&self.instructions, &timings, plan, max_lanes)?;
        self.forks.get_or_init(|| forks);
        Ok(None)
    }

    /// Marks the binding stale, and fills in the known values that the steps in `done` would have
    /// left in their slots.
    #[cold]
    fn abandon(&self, done: &[Step], memory: &mut Memory) {
        self.is_stale.store(true, Ordering::Relaxed);
        let mut last_writers = vec![usize::MAX; memory.slots.len()];
        for (index, step) in done.iter().enumerate() {
            for &slot in &step.outputs {
                if let Some(writer) = last_writers.get_mut(slot as usize) {
                    *writer = index;
                }
            }
        }
        for known in &self.known {
            if last_writers[known.slot as usize] == known.step {
                memory.slots[known.slot as usize] = Some(known.value.clone());
            }
        }
    }
}
