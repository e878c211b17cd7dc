//! The thread pool, and the CPUs that it may use.
//!
//! A [`Pool`] runs fork-join loops. Each thread starts on its own range of the tasks, and steals
//! from the others when that is done.
#![allow(unsafe_code)]

mod affinity;
mod cgroup;
mod cpus;
mod workers;

use std::cell::Cell;
use std::sync::{Mutex, PoisonError};

pub use cpus::{Cpus, available_cpus};
use workers::LazyWorkers;

/// The least work, in cycles, that pays for handing a chunk to another thread.
const MIN_CHUNK_COST: usize = 4_000;
/// Several chunks per thread even out a worker that starts late or is preempted.
const CHUNKS_PER_THREAD: usize = 4;

thread_local! {
    static SHARED_LOOPS: Cell<u64> = const { Cell::new(0) };
}

/// How many loops this thread has offered to the workers of any pool. The difference over a kernel
/// says whether it split its work, and how often.
pub fn shared_loops() -> u64 {
    SHARED_LOOPS.get()
}

/// Where a pool's workers run, and how they wait.
#[derive(Clone, PartialEq, Eq)]
pub struct PoolOptions {
    /// Without them, the workers take those that the process has when they start.
    pub cpus: Option<Cpus>,
    /// Whether a thread polls for a moment before it sleeps.
    pub spins: bool,
}

/// Runs loops on the calling thread and up to `threads - 1` workers.
///
/// Calls may nest and may come from many threads at once. A forked child makes workers of its own.
pub struct Pool {
    threads: usize,
    options: PoolOptions,
    workers: LazyWorkers,
}

impl Pool {
    /// Starts no thread until the first parallel call. Zero counts as one.
    pub const fn new(threads: usize) -> Pool {
        let options = PoolOptions {
            cpus: None,
            spins: true,
        };
        Pool::with_options(threads, options)
    }

    /// As [`Pool::new`].
    pub const fn with_options(threads: usize, options: PoolOptions) -> Pool {
        Pool {
            threads: if threads == 0 { 1 } else { threads },
            options,
            workers: LazyWorkers::new(),
        }
    }

    /// The pool that runs everything on the calling thread.
    pub fn serial() -> &'static Pool {
        static SERIAL: Pool = Pool::new(1);
        &SERIAL
    }

    /// The number of threads, counting the caller.
    #[inline]
    pub fn threads(&self) -> usize {
        self.threads
    }

    /// What it was made with.
    pub fn options(&self) -> &PoolOptions {
        &self.options
    }

    /// Calls `f` once for each of `0..tasks`. A panic in a task is resumed here once no task is
    /// running.
    #[inline]
    pub fn for_each(&self, tasks: usize, f: impl Fn(usize) + Sync) {
        self.run(tasks, &f);
    }

    /// Splits `out` at multiples of `unit` and calls `f` with the index of each chunk's first unit.
    ///
    /// `cost_per_unit` is in cycles, roughly. The last unit may be short, an empty `out` makes no
    /// call, and a `unit` of zero leaves `out` whole. The split depends only on the arguments and
    /// the thread count.
    #[inline]
    pub fn for_chunks<T: Send>(
        &self,
        out: &mut [T],
        unit: usize,
        cost_per_unit: usize,
        f: impl Fn(usize, &mut [T]) + Sync,
    ) {
        let base = SharedBase(out.as_mut_ptr());
        self.split(out.len(), unit, cost_per_unit, &|first, start, len| {
            // SAFETY: `split` hands out disjoint ranges of `0..out.len()`, and `out` stays mutably
            // borrowed until it returns.
            let chunk = unsafe { std::slice::from_raw_parts_mut(base.get().add(start), len) };
            f(first, chunk);
        });
    }

    /// As [`Pool::for_chunks`], and returns the error of the lowest chunk that failed.
    #[inline]
    pub fn try_for_chunks<T: Send, E: Send>(
        &self,
        out: &mut [T],
        unit: usize,
        cost_per_unit: usize,
        f: impl Fn(usize, &mut [T]) -> Result<(), E> + Sync,
    ) -> Result<(), E> {
        let lowest = Mutex::new(None);
        self.for_chunks(out, unit, cost_per_unit, |first, chunk| {
            if let Err(error) = f(first, chunk) {
                keep_lowest(&lowest, first, error);
            }
        });
        match lowest.into_inner().unwrap_or_else(PoisonError::into_inner) {
            Some((_, error)) => Err(error),
            None => Ok(()),
        }
    }

    /// How many chunks `units` units of work are worth: at least one, and a multiple of the threads
    /// where it can be.
    #[inline]
    pub fn chunk_count(&self, units: usize, cost_per_unit: usize) -> usize {
        if self.threads == 1 {
            return 1;
        }
        let worth = units.saturating_mul(cost_per_unit.max(1)) / MIN_CHUNK_COST;
        let most = self.threads.saturating_mul(CHUNKS_PER_THREAD);
        let chunks = worth.min(units).min(most).max(1);
        if chunks > self.threads {
            chunks - chunks % self.threads
        } else {
            chunks
        }
    }

    /// Calls `f(first unit, first element, elements)` for each chunk.
    fn split(
        &self,
        len: usize,
        unit: usize,
        cost_per_unit: usize,
        f: &(dyn Fn(usize, usize, usize) + Sync),
    ) {
        if len == 0 {
            return;
        }
        let units = if self.threads == 1 || unit == 0 {
            1
        } else {
            len.div_ceil(unit)
        };
        let chunks = self.chunk_count(units, cost_per_unit);
        if chunks == 1 {
            return f(0, 0, len);
        }

        // The first `units % chunks` chunks have one unit more than the others.
        let first_unit = |chunk: usize| chunk * (units / chunks) + chunk.min(units % chunks);
        self.run(chunks, &|chunk| {
            let first = first_unit(chunk);
            let start = first * unit;
            let end = first_unit(chunk + 1).saturating_mul(unit).min(len);
            f(first, start, end - start);
        });
    }

    /// Runs the tasks on the workers, or on this thread alone if there are none or only one task.
    fn run(&self, tasks: usize, f: &(dyn Fn(usize) + Sync)) {
        let workers = || self.workers.get(self.threads - 1, &self.options);
        if tasks >= 2 && self.threads > 1 && workers().try_run(tasks, f) {
            SHARED_LOOPS.set(SHARED_LOOPS.get() + 1);
            return;
        }
        for task in 0..tasks {
            f(task);
        }
    }
}

impl std::fmt::Debug for Pool {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Pool")
            .field("threads", &self.threads)
            .finish_non_exhaustive()
    }
}

#[cold]
fn keep_lowest<E>(lowest: &Mutex<Option<(usize, E)>>, index: usize, error: E) {
    let mut lowest = lowest.lock().unwrap_or_else(PoisonError::into_inner);
    if lowest.as_ref().is_none_or(|(kept, _)| index < *kept) {
        *lowest = Some((index, error));
    }
}

/// The start of a slice whose disjoint parts go to different threads.
struct SharedBase<T>(*mut T);

// SAFETY: each element is reached by only one thread, so sharing the pointer amounts to sending the
// elements, and `T` is `Send`.
unsafe impl<T: Send> Sync for SharedBase<T> {}

impl<T> SharedBase<T> {
    /// A closure that calls this captures the whole wrapper, and not the pointer, which is not
    /// `Sync`.
    fn get(&self) -> *mut T {
        self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loops_that_reach_the_workers_count_as_shared() {
        for (threads, tasks, expected) in [(1, 8, 0), (2, 1, 0), (2, 8, 1)] {
            let before = shared_loops();
            Pool::new(threads).for_each(tasks, |_| {});
            assert_eq!(shared_loops() - before, expected);
        }
    }

    #[test]
    fn chunks_are_worth_their_hand_off_and_even_out() {
        // The threads, the units, the cost of a unit, and the chunks.
        let cases = [
            (1, 1000, 1 << 20, 1),
            (4, 1000, 1, 1),
            (4, 1000, 12, 3),
            (4, 1000, 28, 4),
            (4, 1000, 1 << 20, 16),
            (4, 2, 1 << 20, 2),
            (4, 0, 1 << 20, 1),
        ];
        for (threads, units, cost, expected) in cases {
            assert_eq!(
                Pool::new(threads).chunk_count(units, cost),
                expected,
                "{units} x {cost}"
            );
        }
    }
}
