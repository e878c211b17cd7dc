//! The registry of every op that we have.

use std::sync::LazyLock;

use ferroflow_core::kernel::Registry;

/// Built on first use.
pub fn registry() -> &'static Registry {
    static REGISTRY: LazyLock<Registry> = LazyLock::new(|| {
        let mut ops = Registry::with_capacity(1500);
        ferroflow_ops_array::register(&mut ops);
        ferroflow_ops_data::register(&mut ops);
        ferroflow_ops_image::register(&mut ops);
        ferroflow_ops_io::register(&mut ops);
        ferroflow_ops_linalg::register(&mut ops);
        ferroflow_ops_math::register(&mut ops);
        ferroflow_ops_nn::register(&mut ops);
        ferroflow_ops_random::register(&mut ops);
        ferroflow_ops_signal::register(&mut ops);
        ferroflow_ops_sparse::register(&mut ops);
        ferroflow_ops_state::register(&mut ops);
        ferroflow_ops_text::register(&mut ops);
        ferroflow_ops_train::register(&mut ops);
        crate::builtin::register(&mut ops);
        ops
    });
    &REGISTRY
}
