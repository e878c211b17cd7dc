//! Finds the ranges of a binding that fall into independent branches, and shares those out.
//!
//! A range starts after a value with several readers. It grows one task at a time, while union-find
//! tracks its connected components, and ends where running them side by side would save the most.
//! The components then go to lanes by the longest-processing-time rule.

use std::cmp::Reverse;
use std::ops::Range;
use std::time::{Duration, Instant};

use ferroflow_pool::shared_loops;
use smallvec::SmallVec;

/// A smaller saving would not pay for waking a worker, and for moving the values to its cache.
pub const MIN_SAVING: Duration = Duration::from_micros(100);
/// A kernel whose parallel loops last this long keeps all threads busy by itself.
const LONG_LOOP: Duration = Duration::from_micros(50);
/// The search visits each task at most this often on average, which keeps it linear.
const VISITS_PER_TASK: usize = 64;

/// How an instruction ran.
#[derive(Clone, Copy)]
pub struct Timing {
    pub time: Duration,
    /// How many loops it shared with the pool's workers.
    loops: u32,
}

impl Timing {
    pub fn of<R>(work: impl FnOnce() -> R) -> (R, Timing) {
        let loops_before = shared_loops();
        let start = Instant::now();
        let result = work();
        let timing = Timing {
            time: start.elapsed(),
            loops: u32::try_from(shared_loops() - loops_before).unwrap_or(u32::MAX),
        };
        (result, timing)
    }

    /// Whether the instruction did not split its work, or only in pieces too short to scale.
    pub fn leaves_threads_idle(self) -> bool {
        self.loops == 0 || self.time / self.loops < LONG_LOOP
    }
}

/// What the search knows of an instruction.
pub struct Task {
    pub time: Duration,
    /// Whether it may be part of a branch.
    pub is_movable: bool,
    /// The earlier tasks whose outputs it reads.
    pub sources: SmallVec<[usize; 4]>,
}

/// A range of tasks, in lanes that read nothing from each other.
#[derive(Debug, PartialEq)]
pub struct Split {
    pub range: Range<usize>,
    /// The tasks of each lane, in their order.
    pub lanes: Vec<Vec<usize>>,
}

/// The connected components of a growing range of tasks.
struct Components {
    start: usize,
    /// The union-find forest. Like `times`, it counts from `start`.
    parents: Vec<usize>,
    /// The time of each component, at its root.
    times: Vec<Duration>,
    total: Duration,
    longest: Duration,
}

impl Components {
    fn starting_at(start: usize) -> Components {
        Components {
            start,
            parents: Vec::new(),
            times: Vec::new(),
            total: Duration::ZERO,
            longest: Duration::ZERO,
        }
    }

    fn root(&mut self, mut member: usize) -> usize {
        while self.parents[member] != member {
            self.parents[member] = self.parents[self.parents[member]];
            member = self.parents[member];
        }
        member
    }

    /// Adds the next task, which becomes the root of all that it reads within the range.
    fn add(&mut self, task: &Task) {
        let own = self.parents.len();
        self.parents.push(own);
        self.times.push(task.time);
        for &source in &task.sources {
            let Some(member) = source.checked_sub(self.start) else {
                continue;
            };
            let root = self.root(member);
            if root != own {
                self.parents[root] = own;
                let joined = self.times[root];
                self.times[own] += joined;
            }
        }
        self.total += task.time;
        self.longest = self.longest.max(self.times[own]);
    }

    /// What the best spread over so many lanes could save.
    fn saving(&self, max_lanes: usize) -> Duration {
        self.total - self.longest.max(self.total / max_lanes as u32)
    }

    /// Gives each component, the longest first, to the lane that has the least so far.
    fn into_lanes(mut self, max_lanes: usize) -> Vec<Vec<usize>> {
        let members = 0..self.parents.len();
        let is_root = |&member: &usize| self.parents[member] == member;
        let mut roots = Vec::from_iter(members.clone().filter(is_root));
        roots.sort_by_key(|&root| Reverse(self.times[root]));

        // Lanes beyond these would not end the range sooner.
        let useful = self.total.div_duration_f64(self.longest).ceil() as usize;
        let mut loads = vec![Duration::ZERO; useful.min(max_lanes)];
        let mut lane_of = vec![0; members.len()];
        for root in roots {
            let lightest = (0..loads.len()).min_by_key(|&lane| loads[lane]);
            lane_of[root] = lightest.unwrap_or(0);
            loads[lane_of[root]] += self.times[root];
        }

        let mut lanes = vec![Vec::new(); loads.len()];
        for member in members {
            lanes[lane_of[self.root(member)]].push(self.start + member);
        }
        lanes
    }
}

struct Search<'a> {
    tasks: &'a [Task],
    max_lanes: usize,
    visits_left: usize,
}

impl Search<'_> {
    /// The end of the best range from `start`, if one saves enough. `heads` are the first tasks of
    /// the branches, in order, if they are known. The search then stops once they have all joined.
    fn best_end(&mut self, start: usize, mut heads: &[usize]) -> Option<usize> {
        let mut components = Components::starting_at(start);
        let mut best_saving = MIN_SAVING;
        let mut best_end = None;
        for (index, task) in self.tasks.iter().enumerate().skip(start) {
            if !task.is_movable || self.visits_left == 0 {
                break;
            }
            self.visits_left -= 1;
            components.add(task);
            let saving = components.saving(self.max_lanes);
            // A long range with a short side branch would hide better ranges inside it.
            if saving > best_saving && saving >= components.total / 4 {
                best_saving = saving;
                best_end = Some(index + 1);
            }
            while let [first, second, ..] = *heads
                && second <= index
                && components.root(first - start) == components.root(second - start)
            {
                heads = &heads[1..];
            }
            if heads.len() == 1 {
                break;
            }
        }
        best_end
    }

    fn split(&self, range: Range<usize>) -> Split {
        let mut components = Components::starting_at(range.start);
        for task in &self.tasks[range.clone()] {
            components.add(task);
        }
        Split {
            range,
            lanes: components.into_lanes(self.max_lanes),
        }
    }
}

/// The tasks that read each task, in order.
fn readers(tasks: &[Task]) -> Vec<SmallVec<[usize; 2]>> {
    let mut readers = vec![SmallVec::new(); tasks.len()];
    for (index, task) in tasks.iter().enumerate() {
        for &source in &task.sources {
            readers[source].push(index);
        }
    }
    readers
}

/// The ranges that are worth splitting into two to `max_lanes` lanes, in order and disjoint.
pub fn find_splits(tasks: &[Task], max_lanes: usize) -> Vec<Split> {
    let readers = readers(tasks);
    let mut search = Search {
        tasks,
        max_lanes,
        visits_left: VISITS_PER_TASK * tasks.len(),
    };
    let mut splits = Vec::new();
    let mut start = 0;
    // Whether nothing before `start` can be part of a range, so that any later task may branch off.
    let mut is_fresh = true;
    while start < tasks.len() {
        let end = if is_fresh {
            search.best_end(start, &[])
        } else if readers[start - 1].len() > 1 {
            search.best_end(start, &readers[start - 1])
        } else {
            None
        };
        is_fresh = end.is_some() || !tasks[start].is_movable;
        if let Some(end) = end {
            splits.push(search.split(start..end));
        }
        start = end.unwrap_or(start + 1);
    }
    splits
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Tasks from their microseconds and their sources.
    fn tasks(rows: &[(u64, &[usize])]) -> Vec<Task> {
        let task = |&(micros, sources): &(u64, &[usize])| Task {
            time: Duration::from_micros(micros),
            is_movable: true,
            sources: sources.into(),
        };
        rows.iter().map(task).collect()
    }

    fn lanes(tasks: &[Task], max_lanes: usize) -> Vec<Vec<Vec<usize>>> {
        let splits = find_splits(tasks, max_lanes).into_iter();
        splits.map(|split| split.lanes).collect()
    }

    #[test]
    fn interleaved_branches_run_between_their_source_and_their_join() {
        let diamond = tasks(&[
            (500, &[]),
            (300, &[0]),
            (200, &[0]),
            (300, &[1]),
            (300, &[2]),
            (500, &[3, 4]),
        ]);
        let expected = Split {
            range: 1..5,
            lanes: vec![vec![1, 3], vec![2, 4]],
        };
        assert_eq!(find_splits(&diamond, 8), [expected]);
    }

    #[test]
    fn a_branch_may_begin_with_short_tasks() {
        let two_directions = tasks(&[
            (1, &[]),
            (900, &[0]),
            (5, &[0]),
            (5, &[2]),
            (900, &[3]),
            (5, &[1, 4]),
        ]);
        assert_eq!(lanes(&two_directions, 2), [[vec![2, 3, 4], vec![1]]]);
    }

    #[test]
    fn more_branches_than_lanes_are_balanced() {
        let towers = tasks(&[(200, &[]), (500, &[]), (300, &[]), (10, &[0, 1, 2])]);
        assert_eq!(lanes(&towers, 2), [[vec![1], vec![0, 2]]]);
    }

    #[test]
    fn chains_short_branches_and_lopsided_ones_stay_whole() {
        let chain = tasks(&[(900, &[]), (900, &[0]), (900, &[0, 1])]);
        let short = tasks(&[(50, &[]), (50, &[])]);
        let lopsided = tasks(&[(9000, &[]), (200, &[])]);
        for tasks in [chain, short, lopsided] {
            assert!(find_splits(&tasks, 4).is_empty());
        }
    }

    #[test]
    fn no_range_crosses_a_task_that_cannot_move() {
        let mut all = tasks(&[(500, &[]), (1, &[]), (500, &[]), (400, &[])]);
        all[1].is_movable = false;
        assert_eq!(lanes(&all, 4), [[[2], [3]]]);
    }

    #[test]
    fn lanes_of_random_graphs_cover_their_range_and_read_nothing_from_each_other() {
        let mut split_count = 0;
        for seed in 0..200 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let all = Vec::from_iter((0..30).map(|index: usize| {
                let source_count = rng.usize(..=index.min(2));
                let sources = (0..source_count).map(|_| rng.usize(..index)).collect();
                Task {
                    time: Duration::from_micros(rng.u64(..400)),
                    is_movable: rng.u8(..10) > 0,
                    sources,
                }
            }));
            for Split { range, lanes } in find_splits(&all, 3) {
                assert!((2..=3).contains(&lanes.len()));
                let mut covered = lanes.concat();
                covered.sort_unstable();
                assert!(covered.into_iter().eq(range.clone()));
                for lane in &lanes {
                    let is_at_hand =
                        |source: &usize| *source < range.start || lane.contains(source);
                    for &index in lane {
                        assert!(all[index].is_movable && all[index].sources.iter().all(is_at_hand));
                    }
                }
                split_count += 1;
            }
        }
        assert!(split_count > 200);
    }

    #[test]
    fn only_long_parallel_loops_keep_the_threads_busy() {
        for (loops, expected) in [(0, true), (2, false), (100, true)] {
            let time = Duration::from_millis(1);
            assert_eq!(Timing { time, loops }.leaves_threads_idle(), expected);
        }
    }
}
