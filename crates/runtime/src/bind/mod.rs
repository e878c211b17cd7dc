//! Work that a plan does once and reuses in later runs.
//!
//! `weights` caches what is computed from variables, until one of them changes. `binding` is a plan
//! specialised to one set of input shapes, which `recorder` makes by tracing a run and `cache`
//! keeps. `branches` finds the parts of a binding that do not depend on each other, and `fork` runs
//! them side by side.

mod binding;
mod branches;
mod cache;
mod fork;
mod recorder;
mod weights;

use std::sync::Arc;

pub(crate) use self::binding::{Binding, BindingKey};
pub(crate) use self::cache::Bindings;
pub(crate) use self::weights::WeightStage;
use crate::exec::FusedStep;

/// What the weight stage and the bindings may assume about a step.
#[derive(Clone, Default)]
pub enum Role {
    /// Nothing: it runs every time.
    #[default]
    Plain,
    /// It reads a variable, in the stage of the weights.
    Read {
        /// The handle is an argument of the plan, and may be another in each run.
        from_argument: bool,
    },
    /// Its outputs depend only on the shapes of its inputs.
    ShapeOf,
    /// Its outputs depend only on its inputs.
    Pure,
    /// It is pure, and may give its first input another shape without moving an element.
    MayBeView,
    /// It is a fused op, which a binding prepares for its shapes.
    Fused(Arc<FusedStep>),
}
