//! Plans, and the executor that runs them.
//!
//! A [`Plan`] is a list of steps over numbered slots, like the code of a register machine, and a
//! [`Frame`] is one run of it. A plan that cannot wait is walked straight through. One that can is
//! polled as a future, in `resume`.

mod depth;
mod frame_loop;
mod fused;
mod resume;
mod step;

use std::ops::{Deref, DerefMut, Range};
use std::pin::pin;
use std::sync::Arc;
use std::task::{self, Poll, Waker};

use ferroflow_core::kernel::{Argument, Run};
use ferroflow_tensor::{DType, Result, Tensor, ensure, status};
use parking_lot::Mutex;

use self::depth::Depth;
pub(crate) use self::depth::at_depth;
pub use self::depth::depth;
pub use self::frame_loop::Loop;
pub use self::fused::{FusedStep, PreparedStep};
pub use self::step::{Action, Gate, NO_SLOT, Step};
use crate::bind::{Binding, BindingKey, Bindings, WeightStage};
use crate::plan::Folded;
use crate::rendezvous::Position;

/// Steps in an order that respects every edge, over numbered slots. Many threads may run one plan
/// at once.
#[derive(Default)]
pub struct Plan {
    pub steps: Vec<Step>,
    /// How many of the first steps a frame runs only once. They are the invariants of a loop's
    /// body.
    pub prologue: usize,
    /// The steps after the prologue that compute from variables alone, which most runs skip.
    pub(crate) weights: Option<WeightStage>,
    /// The remaining steps, specialised by shape. `None` if that would gain nothing.
    pub(crate) bindings: Option<Bindings>,
    /// The values of the first slots, which no run clears.
    pub constants: Vec<Tensor>,
    /// Those of the constants that were folded, and that other plans may share.
    pub folded: Vec<Folded>,
    pub slot_count: usize,
    /// The slot and the dtype of each argument. One that nothing reads has [`NO_SLOT`].
    pub arguments: Vec<(u32, DType)>,
    pub results: Vec<Argument>,
    pub result_types: Vec<DType>,
    /// Whether a step may have to wait.
    pub waits: bool,
    /// The memory of runs that have ended, for the next ones.
    idle: Mutex<Vec<Memory>>,
}

/// What one run of a plan writes to.
#[derive(Default)]
pub struct Memory {
    /// `None` is an empty slot, or a dead value.
    pub slots: Vec<Option<Tensor>>,
    /// Where a step leaves its outputs before they go to their slots.
    outputs: Vec<Option<Tensor>>,
    /// Whether each step that has a gate ran, as opposed to being on a branch that was not taken.
    alive: Vec<bool>,
    /// The iteration that is running, if the plan is the body of a TensorFlow 1 loop.
    position: Position,
    /// The values of variables, on their way to their slots.
    pub staged: Vec<Tensor>,
    /// The next run is likely to have the same shapes, and then takes no lock to find this.
    pub(crate) last_binding: Option<Arc<Binding>>,
    /// Whether the steps go into a trace.
    pub(crate) is_traced: bool,
}

/// Memory that goes back to its plan when it is dropped.
pub struct Borrowed<'a> {
    plan: &'a Plan,
    memory: Memory,
}

impl Deref for Borrowed<'_> {
    type Target = Memory;

    #[inline]
    fn deref(&self) -> &Memory {
        &self.memory
    }
}

impl DerefMut for Borrowed<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Memory {
        &mut self.memory
    }
}

impl Drop for Borrowed<'_> {
    #[inline]
    fn drop(&mut self) {
        self.plan.give_back(std::mem::take(&mut self.memory));
    }
}

/// One run of a plan, or several in a row. Dropping it empties the slots.
pub struct Frame<'a, M: DerefMut<Target = Memory> = Borrowed<'a>> {
    plan: &'a Plan,
    memory: M,
    /// Where the next run starts: at zero, and later after the prologue.
    first_step: usize,
}

impl Plan {
    /// A frame in memory that it borrows from the plan.
    #[inline]
    pub fn frame(&self) -> Frame<'_> {
        self.frame_in(Borrowed {
            plan: self,
            memory: self.take_memory(),
        })
    }

    /// `memory` comes from this plan's [`take_memory`](Self::take_memory).
    #[inline]
    pub fn frame_in<M: DerefMut<Target = Memory>>(&self, memory: M) -> Frame<'_, M> {
        Frame {
            plan: self,
            memory,
            first_step: 0,
        }
    }

    /// Memory for a run, for a caller that keeps it from one run to the next.
    #[inline]
    pub fn take_memory(&self) -> Memory {
        let idle = self.idle.lock().pop();
        idle.unwrap_or_else(|| self.new_memory())
    }

    #[inline]
    pub fn give_back(&self, memory: Memory) {
        self.idle.lock().push(memory);
    }

    /// Roughly the memory that dropping the plan would free.
    pub fn own_bytes(&self) -> usize {
        // This counts the instructions of a few bindings too.
        const BYTES_PER_STEP: usize = 768;
        let unshared = self
            .folded
            .iter()
            .filter(|values| Arc::strong_count(values) == 1);
        let values = unshared.flat_map(|values| values.iter());
        self.steps.len() * BYTES_PER_STEP + values.map(Tensor::byte_len).sum::<usize>()
    }

    /// The steps that every run takes, which are those after the prologue and the weights.
    #[inline]
    pub(crate) fn body(&self) -> Range<usize> {
        let start = match &self.weights {
            Some(stage) => stage.steps.end,
            None => self.prologue,
        };
        start..self.steps.len()
    }

    #[inline]
    pub(crate) fn run_steps(
        &self,
        steps: Range<usize>,
        memory: &mut Memory,
        run: &Arc<Run>,
    ) -> Result<()> {
        for index in steps {
            self.steps[index].run(index, memory, run)?;
        }
        Ok(())
    }

    pub fn reads_argument(&self, index: usize) -> bool {
        self.arguments[index].0 != NO_SLOT
    }

    #[cold]
    fn new_memory(&self) -> Memory {
        let mut slots: Vec<_> = self.constants.iter().cloned().map(Some).collect();
        slots.resize(self.slot_count, None);
        let most_outputs = self.steps.iter().map(|step| step.outputs.len()).max();
        let outputs = vec![None; most_outputs.unwrap_or(0)];
        Memory {
            slots,
            outputs,
            alive: vec![false; self.steps.len()],
            ..Memory::default()
        }
    }

    /// Runs the plan as a function: its arguments are checked, and none of its results may be dead.
    pub async fn call(&self, run: &Arc<Run>, arguments: Vec<Tensor>) -> Result<Vec<Tensor>> {
        let mut frame = self.frame();
        frame.set_arguments(arguments.into_iter())?;
        frame.run(run).await?;
        (0..self.results.len())
            .map(|index| frame.live_result(index))
            .collect()
    }

    /// Drives work on this plan to its end, on this thread.
    #[inline]
    pub fn block_on<T>(&self, run: &Run, work: impl Future<Output = Result<T>>) -> Result<T> {
        if self.waits {
            run.block_on(work)
        } else {
            finish_now(work)
        }
    }
}

/// The result of work that is known never to wait. Control flow is written once, as futures, and
/// runs straight through like this when nothing in it can pause.
#[inline]
pub fn finish_now<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    match pin!(work).poll(&mut task::Context::from_waker(Waker::noop())) {
        Poll::Ready(result) => result,
        Poll::Pending => Err(status!(Internal, "a plan that cannot wait has paused")),
    }
}

impl<M: DerefMut<Target = Memory>> Frame<'_, M> {
    /// For a caller that runs some of the steps itself.
    pub(crate) fn memory(&mut self) -> &mut Memory {
        &mut self.memory
    }

    /// `None` is a dead value.
    #[inline]
    pub fn set_argument(&mut self, index: usize, value: Option<Tensor>) {
        let slot = self.plan.arguments[index].0;
        if let Some(slot) = self.memory.slots.get_mut(slot as usize) {
            *slot = value;
        }
    }

    /// Sets all the arguments, which must have the right number and dtypes.
    #[inline]
    pub fn set_arguments(&mut self, values: impl ExactSizeIterator<Item = Tensor>) -> Result<()> {
        let wanted = &self.plan.arguments;
        ensure!(
            values.len() == wanted.len(),
            "expected {} arguments, got {}",
            wanted.len(),
            values.len()
        );
        for (index, (value, &(_, dtype))) in values.zip(wanted).enumerate() {
            ensure!(
                value.dtype() == dtype,
                "Expects arg[{index}] to be {dtype} but {} is provided",
                value.dtype()
            );
            self.set_argument(index, Some(value));
        }
        Ok(())
    }

    /// Takes a result. Results are taken in order, and once each.
    #[inline]
    pub fn result(&mut self, index: usize) -> Option<Tensor> {
        let argument = self.plan.results[index];
        self.memory.take(argument)
    }

    #[inline]
    pub fn live_result(&mut self, index: usize) -> Result<Tensor> {
        self.result(index)
            .ok_or_else(|| status!("Retval[{index}] does not have value"))
    }

    /// Runs any plan. The future is ready at once unless the plan waits.
    pub async fn run(&mut self, run: &Arc<Run>) -> Result<()> {
        if self.plan.waits {
            resume::run(self.plan, &mut self.memory, run).await
        } else {
            self.walk(run)
        }
    }

    /// Runs a plan that cannot wait. A timeout or a close ends it between two steps.
    #[inline]
    pub fn walk(&mut self, run: &Arc<Run>) -> Result<()> {
        let _depth = Depth::enter()?;
        let plan = self.plan;
        let memory = &mut *self.memory;
        memory.is_traced = crate::trace::is_on();
        let first = std::mem::replace(&mut self.first_step, plan.prologue);
        if plan.weights.is_none() && plan.bindings.is_none() {
            return plan.run_steps(first..plan.steps.len(), memory, run);
        }
        plan.walk_in_stages(first, memory, run)
    }
}

impl Plan {
    /// Runs the prologue from step `first`, then the weight stage, then the body or its binding.
    #[inline(never)]
    fn walk_in_stages(&self, first: usize, memory: &mut Memory, run: &Arc<Run>) -> Result<()> {
        let shapes = match &self.bindings {
            Some(bindings) => bindings.hash_shapes(memory),
            None => 0,
        };
        self.run_steps(first..self.prologue, memory, run)?;
        let weights = match &self.weights {
            Some(stage) => stage.run(&self.steps, memory, run)?,
            None => 0,
        };
        match &self.bindings {
            Some(bindings) => bindings.run(self, BindingKey { shapes, weights }, memory, run),
            None => self.run_steps(self.body(), memory, run),
        }
    }
}

impl Memory {
    /// Moves a value out of its slot at its last use, and otherwise shares it.
    #[inline]
    fn take(&mut self, argument: Argument) -> Option<Tensor> {
        let slot = &mut self.slots[argument.slot as usize];
        if argument.is_last_use {
            slot.take()
        } else {
            slot.clone()
        }
    }
}

impl<M: DerefMut<Target = Memory>> Drop for Frame<'_, M> {
    #[inline]
    fn drop(&mut self) {
        let memory = &mut *self.memory;
        let slots = &mut memory.slots[self.plan.constants.len()..];
        for slot in slots.iter_mut().chain(&mut memory.outputs) {
            *slot = None;
        }
    }
}
