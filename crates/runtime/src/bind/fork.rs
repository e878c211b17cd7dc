//! Runs the independent branches of a range of instructions side by side, on the pool.
//!
//! Each lane has slots of its own, with shared copies of its inputs, and the run's slots change only
//! when all lanes have ended. So after an error or a failed guard, the range simply runs again in
//! order. Kernels see the same pool in a lane, and give the same bits. Which way is faster depends
//! on the machine, so a fork tries both before it settles.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use ferroflow_core::kernel::Run;
use ferroflow_core::memory::require_room;
use ferroflow_tensor::{Recycler, Result};
use parking_lot::Mutex;

use super::binding::{Instruction, run_in_order};
use super::branches::{MIN_SAVING, Split, Task, Timing, find_splits};
use crate::exec::{Frame, Memory, NO_SLOT, Plan, at_depth, depth};

/// How many runs try each way.
const TRIAL_RUNS: u32 = 4;

/// The instructions that one thread runs.
struct Lane {
    instructions: Vec<usize>,
    /// The slots that it reads and that were filled before the range.
    inputs: Vec<u32>,
}

/// A range of instructions that only read state, in lanes that read nothing from each other.
pub struct Fork {
    pub range: Range<usize>,
    lanes: Vec<Lane>,
    /// The slots that the range changes, each with the lane that has its last value, if it has one.
    changes: BTreeMap<u32, Option<usize>>,
    trial: Trial,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    InOrder,
    SideBySide,
}

/// Times both ways in turn, and keeps the faster.
#[derive(Default)]
struct Trial {
    verdict: OnceLock<Way>,
    /// By [`Way`].
    records: Mutex<[Record; 2]>,
}

#[derive(Default)]
struct Record {
    runs: u32,
    best: Option<Duration>,
}

impl Trial {
    fn next_way(&self) -> Way {
        if let Some(&way) = self.verdict.get() {
            return way;
        }
        let [in_order, side_by_side] = &*self.records.lock();
        if side_by_side.runs <= in_order.runs {
            Way::SideBySide
        } else {
            Way::InOrder
        }
    }

    fn note(&self, way: Way, time: Duration) {
        if self.verdict.get().is_some() {
            return;
        }
        let mut records = self.records.lock();
        let record = &mut records[way as usize];
        record.runs += 1;
        record.best = Some(record.best.map_or(time, |best| best.min(time)));
        if records.iter().all(|record| record.runs >= TRIAL_RUNS) {
            // Side by side takes more memory and more cores, so it has to win clearly.
            let [in_order, side_by_side] = &*records;
            let has_won = side_by_side.best < in_order.best.map(|best| best * 9 / 10);
            let verdict = if has_won {
                Way::SideBySide
            } else {
                Way::InOrder
            };
            self.verdict.get_or_init(|| verdict);
        }
    }
}

/// Follows which instruction has filled each slot, as the steps of a plan go by.
struct Writers<'a> {
    plan: &'a Plan,
    by_slot: Vec<Option<usize>>,
    next_step: usize,
}

impl<'a> Writers<'a> {
    /// Starts at a step, before which no slot has a writer.
    fn new(plan: &'a Plan, first_step: usize) -> Writers<'a> {
        Writers {
            plan,
            by_slot: vec![None; plan.slot_count],
            next_step: first_step,
        }
    }

    fn set_outputs(&mut self, step: usize, writer: Option<usize>) {
        let outputs = self.plan.steps[step].outputs.iter();
        for &slot in outputs.filter(|&&slot| slot != NO_SLOT) {
            self.by_slot[slot as usize] = writer;
        }
    }

    /// Moves past the instruction with this index, and returns each slot that it reads, with its
    /// writer. The steps that the binding has dropped write values that nothing reads.
    fn pass(&mut self, index: usize, instruction: &Instruction) -> Vec<(u32, Option<usize>)> {
        for dropped in self.next_step..instruction.step {
            self.set_outputs(dropped, None);
        }
        let arguments = self.plan.steps[instruction.step].arguments.iter();
        let reads = arguments.map(|argument| (argument.slot, self.by_slot[argument.slot as usize]));
        let reads = reads.collect();
        self.set_outputs(instruction.step, Some(index));
        self.next_step = instruction.step + 1;
        reads
    }
}

impl Fork {
    /// The forks that are worth a trial, given how each instruction ran.
    pub fn find_all(
        instructions: &[Instruction],
        timings: &[Timing],
        plan: &Plan,
        max_lanes: usize,
    ) -> Result<Box<[Fork]>> {
        let total: Duration = timings.iter().map(|timing| timing.time).sum();
        if total <= MIN_SAVING {
            return Ok(Box::default());
        }
        require_room(instructions.len() + plan.slot_count, 512, "planning a run")?;

        let mut writers = Writers::new(plan, plan.body().start);
        let mut reads = Vec::new();
        let mut tasks = Vec::new();
        for (index, (instruction, timing)) in instructions.iter().zip(timings).enumerate() {
            reads.push(writers.pass(index, instruction));
            tasks.push(Task {
                time: timing.time,
                is_movable: plan.steps[instruction.step].only_reads && timing.leaves_threads_idle(),
                sources: reads[index].iter().filter_map(|read| read.1).collect(),
            });
        }
        let splits = find_splits(&tasks, max_lanes).into_iter();
        let forks = splits.map(|split| Fork::new(split, instructions, &reads, plan));
        Ok(forks.collect())
    }

    /// `reads` has what [`Writers::pass`] gave for each instruction.
    fn new(
        split: Split,
        instructions: &[Instruction],
        reads: &[Vec<(u32, Option<usize>)>],
        plan: &Plan,
    ) -> Fork {
        let range = split.range;
        let mut lane_of = vec![0; range.len()];
        let mut lanes = Vec::new();
        for (number, members) in split.lanes.into_iter().enumerate() {
            let mut inputs = Vec::new();
            for &index in &members {
                lane_of[index - range.start] = number;
                for &(slot, writer) in &reads[index] {
                    // Every frame has the constants.
                    let is_constant = (slot as usize) < plan.constants.len();
                    if !is_constant && writer.is_none_or(|writer| writer < range.start) {
                        inputs.push(slot);
                    }
                }
            }
            inputs.sort_unstable();
            inputs.dedup();
            lanes.push(Lane {
                instructions: members,
                inputs,
            });
        }

        let mut changes = BTreeMap::new();
        for (instruction, lane) in instructions[range.clone()].iter().zip(lane_of) {
            let step = &plan.steps[instruction.step];
            changes.extend(step.release.iter().map(|&slot| (slot, None)));
            changes.extend(step.outputs.iter().map(|&slot| (slot, Some(lane))));
        }
        changes.remove(&NO_SLOT);
        Fork {
            range,
            lanes,
            changes,
            trial: Trial::default(),
        }
    }

    /// Has the effect of [`run_in_order`] on this fork's range of `instructions`.
    pub fn run(
        &self,
        instructions: &[Instruction],
        plan: &Plan,
        memory: &mut Memory,
        run: &Arc<Run>,
    ) -> Result<Option<usize>> {
        let way = self.trial.next_way();
        let start = Instant::now();
        if way == Way::InOrder || !self.try_side_by_side(instructions, plan, memory, run) {
            let own = &instructions[self.range.clone()];
            if let Some(index) = run_in_order(own, &plan.steps, memory, run)? {
                return Ok(Some(index));
            }
        }
        self.trial.note(way, start.elapsed());
        Ok(None)
    }

    /// Returns false, having changed nothing, if a lane meets an error or a guard that fails.
    fn try_side_by_side(
        &self,
        instructions: &[Instruction],
        plan: &Plan,
        memory: &mut Memory,
        run: &Arc<Run>,
    ) -> bool {
        let ended = Vec::from_iter(self.lanes.iter().map(|_| Mutex::new(None)));
        let caller_depth = depth();
        let inputs = &*memory;
        run.environment().pool.for_each(self.lanes.len(), |number| {
            let work = || self.lanes[number].run(instructions, plan, inputs, run);
            *ended[number].lock() = at_depth(caller_depth, || Recycler::with_reuse(work));
        });

        let frames: Option<Vec<Frame>> = ended.into_iter().map(Mutex::into_inner).collect();
        let Some(mut frames) = frames else {
            return false;
        };
        for (&slot, &lane) in &self.changes {
            let slot = slot as usize;
            memory.slots[slot] = lane.and_then(|lane| frames[lane].memory().slots[slot].take());
        }
        true
    }
}

impl Lane {
    /// Returns the lane's slots if all its instructions have run.
    fn run<'a>(
        &self,
        instructions: &[Instruction],
        plan: &'a Plan,
        inputs: &Memory,
        run: &Arc<Run>,
    ) -> Option<Frame<'a>> {
        let mut frame = plan.frame();
        let memory = frame.memory();
        memory.is_traced = false;
        for &slot in &self.inputs {
            memory.slots[slot as usize].clone_from(&inputs.slots[slot as usize]);
        }
        for &index in &self.instructions {
            let outcome = run_in_order(&instructions[index..=index], &plan.steps, memory, run);
            if !matches!(outcome, Ok(None)) {
                return None;
            }
        }
        Some(frame)
    }
}

#[cfg(test)]
mod tests;
