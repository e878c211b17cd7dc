//! The GPU device, which is built on top of the runtime.

/// Lets later sessions and contexts use GPUs, if the `gpu` feature is on. It loads no driver, and may be called again.
///
/// Sessions and SavedModels call it themselves, so only a program that has nothing but eager contexts needs to.
pub fn register_gpus() {
    #[cfg(feature = "gpu")]
    ferroflow_runtime::accelerator::set_finder(ferroflow_gpu::find);
}
