//! One step of a plan: it takes its arguments from slots, runs a kernel or routes the values, and
//! stores its outputs.
//!
//! As in TensorFlow, a value on a branch that was not taken is *dead*, and so is every step that
//! reads one, but for a `Merge`.

use std::{pin::Pin, sync::Arc};

use ferroflow_core::graph::NodeInfo;
use ferroflow_core::kernel::{
    Argument, Blame, Kernel, KernelCall, Pending, Run, Variable, late_outputs,
};
use ferroflow_tensor::{Handle, Result, Shape, Tensor, ensure, status};

use super::{Loop, Memory, PreparedStep, finish_now};
use crate::bind::Role;
use crate::rendezvous::{self, Edge, Key};

/// In the place of a slot, for a value that nothing reads.
pub const NO_SLOT: u32 = u32::MAX;

/// The outputs of a step that has to wait.
pub type Waiting = Pin<Box<dyn Future<Output = Result<Vec<Option<Tensor>>>> + Send>>;

/// What a step does.
pub enum Action {
    Kernel {
        kernel: Arc<dyn Kernel>,
        /// The kernel runs other nodes, and its errors name them.
        names_errors: bool,
    },
    /// Copies a value to a GPU.
    Upload(Arc<dyn Kernel>),
    /// Passes each argument on.
    Forward,
    /// Reads the variable behind a ref, and passes any other value on.
    Deref,
    /// Does nothing, and is alive even when its control inputs are dead.
    Trigger,
    /// Passes a value to the output that a predicate chooses. The other is dead.
    Switch,
    /// Passes on the first argument that is alive, and its index.
    Merge,
    Loop(Arc<Loop>),
    /// These two run on a branch that is not taken too, to let the other end know.
    Send(Arc<Edge>),
    Receive(Arc<Edge>),
}

/// The conditions on a step that may be dead or late. Both are lists of steps.
pub struct Gate {
    /// The step is dead if one of these is, or if one of its arguments is.
    pub control: Box<[u32]>,
    /// The step cannot start until these have ended.
    pub after: Box<[u32]>,
}

/// An action, and the slots that it reads and writes.
pub struct Step {
    pub action: Action,
    pub info: Arc<NodeInfo>,
    pub arguments: Box<[Argument]>,
    pub outputs: Box<[u32]>,
    /// The slots that no later step reads.
    pub release: Box<[u32]>,
    /// `None` for a step that always runs when the walk reaches it.
    pub gate: Option<Box<Gate>>,
    pub role: Role,
    /// Whether it has outputs and no other effect, so that it may run on any thread, and again.
    pub only_reads: bool,
}

impl Step {
    /// Carries out a step of a plan that cannot wait.
    #[inline(always)]
    pub(crate) fn run(&self, index: usize, memory: &mut Memory, run: &Arc<Run>) -> Result<()> {
        if self.start(index, memory, run)?.is_some() {
            return Err(self.unexpected_pause());
        }
        if memory.is_traced {
            self.trace(index, memory);
        }
        run.check()
    }

    #[cold]
    fn unexpected_pause(&self) -> ferroflow_tensor::Status {
        status!(
            Internal,
            "an op that is not registered to wait has paused ({})",
            self.info
        )
    }

    /// As [`run`](Self::run), for a fused op that a binding has prepared.
    #[inline]
    pub(crate) fn run_prepared(
        &self,
        kernel: &PreparedStep,
        index: usize,
        memory: &mut Memory,
        run: &Arc<Run>,
    ) -> Result<()> {
        let gate = self.gate.as_ref();
        if gate.is_none_or(|gate| self.passes_gate(gate, index, memory)) {
            self.run_kernel(kernel, true, memory, run)?;
        }
        self.finish(memory);
        run.check()
    }

    /// Does the work of a step that is known to give its first input this shape.
    #[inline]
    pub(crate) fn reshape(&self, shape: &Shape, memory: &mut Memory) -> Result<()> {
        let input = memory.take(self.arguments[0]);
        memory.outputs[0] = input.map(|input| input.reshaped(shape)).transpose()?;
        self.finish(memory);
        Ok(())
    }

    /// Adds the row of a step that has ended, unless it was on a branch that was not taken. A fused
    /// op adds its own.
    #[cold]
    pub(super) fn trace(&self, index: usize, memory: &Memory) {
        if (self.gate.is_some() && !memory.alive[index]) || matches!(self.role, Role::Fused(_)) {
            return;
        }
        match &self.action {
            Action::Upload(_) => crate::trace::record(&self.info.name, "Upload", None),
            Action::Loop(inner) => crate::trace::record(&inner.frame_name, "Loop", None),
            Action::Deref => crate::trace::record(&self.info.name, "ReadRef", None),
            _ => crate::trace::record(&self.info.name, self.info.op(), None),
        }
    }

    /// Carries the step out, or returns what it waits for, whose values then go to
    /// [`store`](Self::store).
    #[inline(always)]
    pub(super) fn start(
        &self,
        index: usize,
        memory: &mut Memory,
        run: &Arc<Run>,
    ) -> Result<Option<Waiting>> {
        let waiting = match &self.gate {
            Some(gate) if !self.passes_gate(gate, index, memory) => None,
            _ => match &self.action {
                Action::Kernel {
                    kernel,
                    names_errors,
                } => self.run_kernel(&**kernel, *names_errors, memory, run)?,
                _ => self.route(index, memory, run)?,
            },
        };
        self.finish(memory);
        Ok(waiting)
    }

    /// Clears the inputs that no later step reads.
    #[inline(always)]
    pub(crate) fn release(&self, memory: &mut Memory) {
        for &slot in &self.release {
            memory.slots[slot as usize] = None;
        }
    }

    /// Clears the inputs that no later step reads, and moves the outputs to their slots.
    #[inline(always)]
    fn finish(&self, memory: &mut Memory) {
        self.release(memory);
        for (&slot, output) in self.outputs.iter().zip(&mut memory.outputs) {
            match memory.slots.get_mut(slot as usize) {
                Some(slot) => *slot = output.take(),
                None => *output = None,
            }
        }
    }

    /// Puts the outputs of a step that has waited into their slots.
    pub(super) fn store(&self, outputs: Vec<Option<Tensor>>, memory: &mut Memory) {
        for (&slot, output) in self.outputs.iter().zip(outputs) {
            if slot != NO_SLOT {
                memory.slots[slot as usize] = output;
            }
        }
    }

    /// Whether the step must run. It also notes whether the step is alive, for those that have a
    /// control edge from it.
    fn passes_gate(&self, gate: &Gate, index: usize, memory: &mut Memory) -> bool {
        let takes_dead_inputs = matches!(
            self.action,
            Action::Merge | Action::Trigger | Action::Loop(_)
        );
        let has_run = |&step: &u32| memory.alive[step as usize];
        let has_value = |argument: &Argument| memory.slots[argument.slot as usize].is_some();
        let is_alive = takes_dead_inputs
            || (gate.control.iter().all(has_run) && self.arguments.iter().all(has_value));
        memory.alive[index] = is_alive;
        is_alive || matches!(self.action, Action::Send(_) | Action::Receive(_))
    }

    #[inline(always)]
    fn run_kernel(
        &self,
        kernel: &dyn Kernel,
        names_errors: bool,
        memory: &mut Memory,
        run: &Arc<Run>,
    ) -> Result<Option<Waiting>> {
        let blame = if names_errors {
            Blame::Kernel
        } else {
            Blame::Caller
        };
        let mut call = KernelCall {
            node: &self.info,
            run,
            slots: &mut memory.slots,
            arguments: &self.arguments,
            outputs: &mut memory.outputs[..self.outputs.len()],
        };
        let pending = call.start(kernel, blame)?;
        Ok(pending.map(|pending| self.waiting_for(pending, blame)))
    }

    #[cold]
    fn waiting_for(&self, pending: Pending, blame: Blame) -> Waiting {
        let info = self.info.clone();
        Box::pin(async move {
            let outputs = late_outputs(&info, pending, blame).await?;
            Ok(outputs.into_iter().map(Some).collect())
        })
    }

    /// Carries out the actions that move values and compute nothing.
    fn route(&self, index: usize, memory: &mut Memory, run: &Arc<Run>) -> Result<Option<Waiting>> {
        match &self.action {
            Action::Kernel { .. } | Action::Trigger => {}
            Action::Upload(kernel) => return self.run_kernel(&**kernel, false, memory, run),
            Action::Forward => {
                for (output, &argument) in self.arguments.iter().enumerate() {
                    memory.outputs[output] = memory.take(argument);
                }
            }
            Action::Deref => self.read_ref(memory)?,
            Action::Switch => self.switch(memory)?,
            Action::Merge => self.merge(index, memory)?,
            Action::Send(edge) => {
                let key = Key {
                    edge: edge.clone(),
                    position: memory.position,
                };
                rendezvous::of(run)?.send(key, memory.take(self.arguments[0]))?;
            }
            Action::Receive(edge) => return self.receive(edge, index, memory, run).map(Some),
            Action::Loop(inner) => return self.run_loop(inner, memory, run),
        }
        Ok(None)
    }

    #[inline]
    fn live_argument(&self, position: usize, memory: &mut Memory) -> Result<Tensor> {
        let value = memory.take(self.arguments[position]);
        value.ok_or_else(|| status!(Internal, "an input is dead ({})", self.info))
    }

    #[inline]
    fn read_ref(&self, memory: &mut Memory) -> Result<()> {
        let mut value = self.live_argument(0, memory)?;
        // A ref travels as a handle, so its dtype is not that of the output.
        if value.dtype() != self.info.outputs[0].dtype {
            let handle = value.as_single::<Handle>("a ref")?;
            value = handle.get::<Variable>()?.read()?;
        }
        memory.outputs[0] = Some(value);
        Ok(())
    }

    #[inline]
    fn switch(&self, memory: &mut Memory) -> Result<()> {
        let predicate = self.live_argument(1, memory)?;
        let taken = predicate.as_scalar::<bool>("the predicate");
        let taken = *taken.map_err(|status| self.info.blame(status))?;
        memory.outputs[usize::from(taken)] = Some(self.live_argument(0, memory)?);
        Ok(())
    }

    #[inline]
    fn merge(&self, index: usize, memory: &mut Memory) -> Result<()> {
        let has_value = |argument: &Argument| memory.slots[argument.slot as usize].is_some();
        let live = self.arguments.iter().position(has_value);
        memory.alive[index] = live.is_some();
        let Some(live) = live else {
            return Ok(());
        };
        memory.outputs[0] = Some(self.live_argument(live, memory)?);
        if self.outputs[1] != NO_SLOT {
            memory.outputs[1] = Some(Tensor::scalar(live as i32)?);
        }
        Ok(())
    }

    /// A dead step still takes the value from the rendezvous, and then drops it.
    fn receive(
        &self,
        edge: &Arc<Edge>,
        index: usize,
        memory: &Memory,
        run: &Run,
    ) -> Result<Waiting> {
        let key = Key {
            edge: edge.clone(),
            position: memory.position,
        };
        let receiving = rendezvous::of(run)?.receive(key);
        let info = self.info.clone();
        let is_alive = memory.alive[index];
        Ok(Box::pin(async move {
            let value = receiving.await?;
            let dtype = info.outputs[0].dtype;
            let fits = value.as_ref().is_none_or(|value| value.dtype() == dtype);
            ensure!(
                fits,
                "the value {value:?} does not have the type of the output ({info})"
            );
            Ok(vec![if is_alive { value } else { None }])
        }))
    }

    fn run_loop(
        &self,
        inner: &Arc<Loop>,
        memory: &mut Memory,
        run: &Arc<Run>,
    ) -> Result<Option<Waiting>> {
        let outer = memory.position;
        let arguments = self.arguments.iter();
        let entering = arguments.map(|&argument| memory.take(argument)).collect();
        if inner.body.waits {
            let inner = inner.clone();
            let run = run.clone();
            let waiting = async move { inner.run(&run, outer, entering).await };
            return Ok(Some(Box::pin(waiting)));
        }
        let exits = finish_now(inner.run(run, outer, entering))?;
        for (output, exit) in memory.outputs.iter_mut().zip(exits) {
            *output = exit;
        }
        Ok(None)
    }
}
