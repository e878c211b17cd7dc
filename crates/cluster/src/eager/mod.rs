//! Eager execution across tasks.

use std::sync::Arc;

use ferroflow_tensor::Result;

use crate::Task;
use crate::transport::{Call, Reply};

/// `tensorflow.eager.EagerService`.
pub struct Service;

impl Service {
    pub(crate) fn new(_task: &Arc<Task>) -> Arc<Service> {
        Arc::new(Service)
    }

    pub(crate) async fn answer(self: Arc<Self>, call: Call) -> Result<Reply> {
        Err(call.unimplemented())
    }

    pub(crate) fn stop(&self) {}
}
