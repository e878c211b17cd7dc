//! The bindings of a plan, in a small LRU.
//!
//! Shapes get a binding when they come for the second time. So a plan that runs once records
//! nothing, and neither does a service whose every request has a new length.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use ferroflow_core::kernel::Run;
use ferroflow_tensor::{DType, Result};
use parking_lot::Mutex;

use super::binding::{Binding, BindingKey};
use super::recorder::record;
use crate::exec::{Memory, NO_SLOT, Plan};

const MAX_BINDINGS: usize = 8;
/// How many keys without a binding are remembered.
const MAX_CANDIDATES: usize = 16;

#[derive(Default)]
struct State {
    /// The most recently used is last.
    bindings: VecDeque<Arc<Binding>>,
    /// The keys that have come once, the oldest first.
    candidates: VecDeque<BindingKey>,
    /// The steps whose guards have failed. Their shapes depend on values, as those after a `Where`
    /// do.
    varies: Vec<bool>,
}

enum Lookup {
    Found(Arc<Binding>),
    /// The key has come before, so this run records a binding.
    SeenBefore,
    New,
}

impl State {
    fn look_up(&mut self, key: BindingKey) -> Lookup {
        if let Some(position) = self.bindings.iter().position(|binding| binding.key == key)
            && let Some(binding) = self.bindings.remove(position)
        {
            if binding.is_stale.load(Ordering::Relaxed) {
                return Lookup::SeenBefore;
            }
            self.bindings.push_back(binding.clone());
            return Lookup::Found(binding);
        }
        if let Some(position) = self.candidates.iter().position(|&other| other == key) {
            self.candidates.remove(position);
            return Lookup::SeenBefore;
        }
        if self.candidates.len() == MAX_CANDIDATES {
            self.candidates.pop_front();
        }
        self.candidates.push_back(key);
        Lookup::New
    }

    /// Adds a binding. One for the same shapes and older weights can never match again, and is
    /// dropped.
    fn insert(&mut self, binding: Arc<Binding>) {
        self.bindings
            .retain(|other| other.key.shapes != binding.key.shapes);
        if self.bindings.len() == MAX_BINDINGS {
            self.bindings.pop_front();
        }
        self.bindings.push_back(binding);
    }
}

/// The bindings of one plan, which all threads share.
pub struct Bindings {
    /// The slots of the arguments whose shapes make the key.
    argument_slots: Box<[u32]>,
    state: Mutex<State>,
}

impl Bindings {
    pub fn new(arguments: &[(u32, DType)]) -> Bindings {
        let has_shape = |&&(slot, dtype): &&(u32, DType)| {
            slot != NO_SLOT && !matches!(dtype, DType::Resource | DType::Variant)
        };
        Bindings {
            argument_slots: arguments
                .iter()
                .filter(has_shape)
                .map(|&(slot, _)| slot)
                .collect(),
            state: Mutex::default(),
        }
    }

    /// FNV-1a over the ranks and sizes. No step may have run yet, since steps reuse the arguments'
    /// slots.
    #[inline]
    pub fn hash_shapes(&self, memory: &Memory) -> u64 {
        let mix = |hash: u64, word: usize| (hash ^ word as u64).wrapping_mul(0x100_0000_01b3);
        let mut hash = 0xcbf2_9ce4_8422_2325;
        for &slot in &self.argument_slots {
            hash = match &memory.slots[slot as usize] {
                Some(value) => {
                    let sizes = value.shape().iter().copied();
                    sizes.fold(mix(hash, value.rank()), mix)
                }
                None => mix(hash, usize::MAX),
            };
        }
        hash
    }

    /// Runs the steps after the weight stage: from a binding, while recording one, or as they are.
    #[inline]
    pub fn run(
        &self,
        plan: &Plan,
        key: BindingKey,
        memory: &mut Memory,
        run: &Arc<Run>,
    ) -> Result<()> {
        let is_current =
            |last: &Arc<Binding>| last.key == key && !last.is_stale.load(Ordering::Relaxed);
        let lookup = match memory.last_binding.take().filter(is_current) {
            Some(binding) => Lookup::Found(binding),
            None => self.state.lock().look_up(key),
        };
        match lookup {
            Lookup::Found(binding) => {
                if let Some(index) = binding.run(plan, memory, run)? {
                    self.note_varying(plan, index);
                    return plan.run_steps(index..plan.steps.len(), memory, run);
                }
                memory.last_binding = Some(binding);
                Ok(())
            }
            Lookup::SeenBefore => {
                let varies = self.state.lock().varies.clone();
                let binding = record(plan, key, &varies, memory, run)?;
                self.state.lock().insert(Arc::new(binding));
                Ok(())
            }
            Lookup::New => plan.run_steps(plan.body(), memory, run),
        }
    }

    /// Remembers that a step's guard has failed, so that later bindings leave it plain.
    #[cold]
    fn note_varying(&self, plan: &Plan, index: usize) {
        let varies = &mut self.state.lock().varies;
        varies.resize(plan.steps.len(), false);
        varies[index] = true;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Looks a key up as a run does, and says whether it had a binding.
    fn run_with(state: &mut State, shapes: u64) -> bool {
        let key = BindingKey { shapes, weights: 0 };
        let lookup = state.look_up(key);
        if let Lookup::SeenBefore = lookup {
            state.insert(Arc::new(Binding {
                key,
                instructions: Vec::new(),
                known: Vec::new(),
                forks: Default::default(),
                is_stale: false.into(),
            }));
        }
        matches!(lookup, Lookup::Found(_))
    }

    #[test]
    fn the_third_run_is_bound() {
        let mut state = State::default();
        assert_eq!(
            [7; 4].map(|key| run_with(&mut state, key)),
            [false, false, true, true]
        );
    }

    #[test]
    fn shapes_that_come_once_leave_the_others_bound() {
        let mut state = State::default();
        for key in [0, 0].into_iter().chain(1..1000) {
            run_with(&mut state, key);
        }
        assert!(run_with(&mut state, 0));
        assert_eq!(
            [state.bindings.len(), state.candidates.len()],
            [1, MAX_CANDIDATES]
        );
    }

    #[test]
    fn the_binding_that_was_used_longest_ago_goes() {
        let mut state = State::default();
        for key in 0..=MAX_BINDINGS as u64 {
            for key in [key, key, 0] {
                run_with(&mut state, key);
            }
        }
        assert!(run_with(&mut state, 0));
        assert!(!run_with(&mut state, 1));
    }
}
