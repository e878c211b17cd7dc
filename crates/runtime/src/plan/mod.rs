//! From a graph to a [`Plan`], a pass to a file.

mod body;
mod call_shapes;
mod deref;
mod extract;
mod fold;
mod fuse;
mod gradient;
mod hoist;
mod inline;
mod ir;
mod loops;
mod prune;
mod schedule;
mod share;
mod simplify;
mod weights;

use std::sync::Arc;

use ferroflow_tensor::Result;

pub use self::body::instantiate;
pub(crate) use self::call_shapes::call_shapes;
pub(crate) use self::extract::extract;
pub(crate) use self::inline::callee;
pub use self::ir::{Ir, Kind, Node, value_type};
use crate::{Compiler, exec::Plan};

/// Runs every pass.
pub(crate) fn compile(mut ir: Ir, compiler: &Arc<Compiler>) -> Result<Plan> {
    inline::inline_calls(&mut ir, compiler)?;
    prune::prune_and_sort(&mut ir)?;
    compiler.require_kernels(&ir)?;
    deref::insert_derefs(&mut ir)?;
    loops::nest_loops(&mut ir)?;
    finish(ir, compiler)
}

/// The passes that each loop's body goes through by itself.
fn finish(mut ir: Ir, compiler: &Arc<Compiler>) -> Result<Plan> {
    simplify::simplify(&mut ir, compiler);
    if compiler.rewrites() {
        fold::fold_constants(&mut ir);
        share::share_values(&mut ir);
        prune::drop_unused(&mut ir);
        fuse::fuse(&mut ir, compiler);
        hoist::hoist_invariants(&mut ir);
        weights::remember_derived(&mut ir);
    }
    schedule::schedule(ir, compiler)
}
