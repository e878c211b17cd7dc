//! The threads that a `ConfigProto` asks for.

use std::sync::{Arc, Weak};

use ferroflow_core::kernel::Environment;
use ferroflow_pool::{Cpus, Pool, PoolOptions};
use ferroflow_proto::ConfigProto;
use parking_lot::Mutex;

/// A count that is not positive, or a variable that is no number, asks for nothing.
fn requested_threads(mut count: i32, variable: &str) -> Option<usize> {
    if count <= 0 {
        let value = std::env::var(variable).unwrap_or_default();
        count = value.trim().parse().unwrap_or(0);
    }
    (count > 0).then_some(count as usize)
}

/// How many branches of one run may run side by side: `inter_op_parallelism_threads`, or else
/// `TF_NUM_INTEROP_THREADS`, and no more than the pool has threads. As in TensorFlow, a negative
/// count keeps all ops on the calling thread.
pub(crate) fn max_lanes(environment: &Environment) -> usize {
    let threads = environment.pool.threads();
    let config = environment.config.get();
    let count = config.map_or(0, |config| config.inter_op_parallelism_threads);
    if threads == 1 || count < 0 {
        return 1;
    }
    let asked = requested_threads(count, "TF_NUM_INTEROP_THREADS");
    threads.min(asked.unwrap_or(usize::MAX))
}

/// The pool for `intra_op_parallelism_threads`, or else `TF_NUM_INTRAOP_THREADS`, and never for
/// more than the CPUs that the process may use. Sessions that ask for the same share one.
pub fn shared_pool(config: &ConfigProto) -> Arc<Pool> {
    static POOLS: Mutex<Vec<Weak<Pool>>> = Mutex::new(Vec::new());
    let asked = requested_threads(
        config.intra_op_parallelism_threads,
        "TF_NUM_INTRAOP_THREADS",
    );
    // The CPUs are read now, since the thread that starts the workers may be pinned by then.
    let cpus = (asked != Some(1)).then(Cpus::of_process);
    let available = cpus.as_ref().map_or(1, Cpus::count);
    let threads = available.min(asked.unwrap_or(usize::MAX));
    let experimental = config.experimental.as_ref();
    let options = PoolOptions {
        cpus,
        spins: !experimental.is_some_and(|options| options.disable_thread_spinning),
    };

    let mut pools = POOLS.lock();
    pools.retain(|pool| pool.strong_count() > 0);
    let mut alive = pools.iter().filter_map(Weak::upgrade);
    if let Some(pool) = alive.find(|pool| pool.threads() == threads && *pool.options() == options) {
        return pool;
    }
    let pool = Arc::new(Pool::with_options(threads, options));
    pools.push(Arc::downgrade(&pool));
    pool
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pool_and_the_inter_op_count_both_limit_the_lanes() {
        for (threads, inter_op, expected) in [(4, 2, 2), (4, 8, 4), (1, 8, 1), (4, -1, 1)] {
            let environment = Environment::new(Arc::new(Pool::new(threads)), None);
            environment.config.get_or_init(|| ConfigProto {
                inter_op_parallelism_threads: inter_op,
                ..ConfigProto::default()
            });
            assert_eq!(max_lanes(&environment), expected);
        }
    }
}
