//! Limits how deep plans run inside each other, so that recursion ends in a status and not in a
//! stack overflow.

use std::cell::Cell;

use ferroflow_host::stack::bytes_left;
use ferroflow_tensor::{Result, ensure};

/// How deep functions, branches and loops may be inside each other while they run.
const MAX_CALL_DEPTH: u32 = 200;
/// From this depth on, going deeper also needs [`STACK_RESERVE`].
const SHALLOW_DEPTH: u32 = 3;
/// Enough stack to plan a function and run its kernels.
const STACK_RESERVE: usize = if cfg!(debug_assertions) {
    128 << 10
} else {
    64 << 10
};

thread_local! {
    static DEPTH: Cell<u32> = const { Cell::new(0) };
}

/// How many plans are running inside each other on this thread.
pub fn depth() -> u32 {
    DEPTH.get()
}

/// Runs work that another thread has handed over, at the depth that it had there.
pub fn at_depth<R>(depth: u32, work: impl FnOnce() -> R) -> R {
    struct Restore(u32);
    impl Drop for Restore {
        fn drop(&mut self) {
            DEPTH.set(self.0);
        }
    }
    let _restore = Restore(DEPTH.replace(depth));
    work()
}

/// Counts as one level for as long as it lives.
pub struct Depth;

impl Depth {
    #[inline]
    pub fn enter() -> Result<Depth> {
        let depth = DEPTH.get();
        ensure!(
            depth < MAX_CALL_DEPTH,
            ResourceExhausted,
            "function calls are nested more than {MAX_CALL_DEPTH} deep"
        );
        ensure!(
            depth < SHALLOW_DEPTH || bytes_left().is_none_or(|left| left > STACK_RESERVE),
            ResourceExhausted,
            "function calls are nested more than {depth} deep, \
             which is all that this thread's stack has room for"
        );
        DEPTH.set(depth + 1);
        Ok(Depth)
    }
}

impl Drop for Depth {
    #[inline]
    fn drop(&mut self) {
        DEPTH.set(DEPTH.get() - 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_level_ends_with_its_guard() -> Result<()> {
        let levels: Result<Vec<_>> = (0..MAX_CALL_DEPTH).map(|_| Depth::enter()).collect();
        let levels = levels?;
        assert!(Depth::enter().is_err());
        drop(levels);
        assert_eq!(depth(), 0);
        Ok(())
    }
}
