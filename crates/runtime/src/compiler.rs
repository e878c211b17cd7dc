//! What the plans of a session share: its functions in their compiled forms, and its stateful
//! kernels.
//!
//! A function goes through two cached stages. Its body is the graph for one set of attributes,
//! which calls inline. Its plan is that body compiled for one call site, which branches, loops and
//! kernels run.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use ferroflow_core::graph::{Attrs, Library, named_functions, registered_op};
use ferroflow_core::kernel::{Callable, Functions, Kernel, Registry, Run};
use ferroflow_proto::{Message, NameAttrList};
use ferroflow_tensor::{Recycler, Result, Tensor, bail, status};
use hashbrown::HashMap;
use parking_lot::{Mutex, MutexGuard, RwLock};

use crate::exec::{Action, Plan};
use crate::function_summary::FunctionSummary;
use crate::memory::functions::FunctionCache;
use crate::plan::{self, FoldedValues, Ir, Kind, Node, Scope, UsedResults};
use crate::rendezvous::{Edge, is_receive, is_send};
use crate::stateful_kernels::StatefulKernels;
use crate::{Placer, Rewrites, Workspaces, builtin, expansion};

/// A function with its attributes, encoded.
type Instance = Vec<u8>;

#[derive(Default)]
struct Caches {
    bodies: FunctionCache<Instance, Ir>,
    plans: FunctionCache<PlanKey, Plan>,
    /// By the function's name, so it grows only with the library and the graph.
    summaries: Mutex<HashMap<String, Arc<FunctionSummary>>>,
}

/// What tells one plan of a function from another.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct PlanKey {
    /// It names the function and the call site, each of which has stateful kernels of its own.
    pub scope: Scope,
    pub is_loop_body: bool,
    /// `None` runs the whole function.
    pub used_results: Option<UsedResults>,
}

/// What a compiler has in common with its [siblings](Compiler::sibling).
#[derive(Default)]
struct Shared {
    stateful_kernels: Mutex<StatefulKernels>,
    workspaces: Workspaces<Box<Recycler>>,
}

/// Compiles graphs and functions for one session or eager context.
pub struct Compiler {
    this: Weak<Compiler>,
    registry: &'static Registry,
    library: RwLock<Library>,
    caches: Caches,
    /// The functions that were [defined](Compiler::define) as graphs.
    graphs: Mutex<HashMap<String, Ir>>,
    folded_values: Arc<Mutex<FoldedValues>>,
    shared: Arc<Shared>,
    rewrites: Rewrites,
    placer: Arc<Placer>,
}

impl Compiler {
    pub fn new(registry: &'static Registry, rewrites: Rewrites, placer: Placer) -> Arc<Compiler> {
        Compiler::assemble(
            registry,
            Library::default(),
            Arc::default(),
            rewrites,
            placer,
        )
    }

    /// A compiler for another graph of the same session, which has functions of its own but the
    /// same stateful kernels. It uses no GPU.
    pub fn sibling(&self, library: Library, rewrites: Rewrites) -> Arc<Compiler> {
        Compiler::assemble(
            self.registry,
            library,
            self.shared.clone(),
            rewrites,
            Placer::default(),
        )
    }

    fn assemble(
        registry: &'static Registry,
        library: Library,
        shared: Arc<Shared>,
        rewrites: Rewrites,
        placer: Placer,
    ) -> Arc<Compiler> {
        Arc::new_cyclic(|this| Compiler {
            this: this.clone(),
            registry,
            library: library.into(),
            caches: Caches::default(),
            graphs: Mutex::default(),
            folded_values: Arc::default(),
            shared,
            rewrites,
            placer: Arc::new(placer),
        })
    }

    /// A compiler for the graph of one [expansion](crate::expansion), whose functions and plans end
    /// with it.
    pub(crate) fn for_expansion(&self) -> Arc<Compiler> {
        Arc::new_cyclic(|this| Compiler {
            this: this.clone(),
            registry: self.registry,
            library: self.library().into(),
            caches: Caches::default(),
            graphs: Mutex::default(),
            folded_values: self.folded_values.clone(),
            shared: self.shared.clone(),
            // Grappler does not see such a graph.
            rewrites: Rewrites {
                arithmetic: false,
                constant_folding: false,
                ..self.rewrites
            },
            placer: self.placer.clone(),
        })
    }

    /// The compiler behind a kernel's weak pointer. It is gone once its session is.
    pub(crate) fn upgrade(compiler: &Weak<Compiler>) -> Result<Arc<Compiler>> {
        let compiler = compiler.upgrade();
        compiler.ok_or_else(|| status!(Cancelled, "Session has been closed."))
    }

    pub fn registry(&self) -> &'static Registry {
        self.registry
    }

    /// Makes a function of a graph, none of whose nodes waits, for a `While` or `Case` node to
    /// name.
    pub fn define(&self, body: Ir) -> NameAttrList {
        let mut graphs = self.graphs.lock();
        let name = format!("<region {}>", graphs.len());
        graphs.insert(name.clone(), body);
        NameAttrList {
            name,
            attr: Attrs::new(),
        }
    }

    #[inline]
    pub fn placer(&self) -> &Placer {
        &self.placer
    }

    pub(crate) fn rewrites(&self) -> Rewrites {
        self.rewrites
    }

    /// For the runs of a task's partitions, which have no local session to lend them a workspace.
    pub fn workspaces(&self) -> &Workspaces<Box<Recycler>> {
        &self.shared.workspaces
    }

    /// One plan folds at a time, so that several first calls at once compute a value once.
    pub(crate) fn folded_values(&self) -> MutexGuard<'_, FoldedValues> {
        self.folded_values.lock()
    }

    pub fn library(&self) -> Library {
        self.library.read().clone()
    }

    /// If a function was removed or replaced, also call
    /// [`forget_functions`](Self::forget_functions).
    pub fn set_library(&self, library: Library) {
        *self.library.write() = library;
    }

    /// Drops the bodies and plans of all functions. Each is made again when it is next called.
    pub fn forget_functions(&self) {
        self.caches.bodies.clear();
        self.caches.summaries.lock().clear();
        self.caches.plans.clear();
    }

    /// Drops the stateful kernels of a function's nodes, or with `None` those of all nodes.
    pub fn forget_kernels(&self, function: Option<&str>) {
        // They are dropped once the lock is free.
        if let Some(function) = function {
            let _old = self.shared.stateful_kernels.lock().remove_inside(function);
        } else {
            let _old = std::mem::take(&mut *self.shared.stateful_kernels.lock());
        }
    }

    /// The name of the function that runs where this one is called.
    fn implementation<'a>(&self, library: &'a Library, name: &'a str) -> &'a str {
        match plan::preferred(library, name) {
            Some(function) if self.rewrites.implementation_selector => function.name(),
            _ => name,
        }
    }

    /// The graph of a function for the attributes of one call, with its nodes placed.
    pub fn body(&self, function: &NameAttrList) -> Result<Arc<Ir>> {
        let instance = function.encode_to_vec();
        if let Some(body) = self.caches.bodies.get(&instance) {
            return Ok(body);
        }

        let library = self.library();
        let implementation = NameAttrList {
            name: self.implementation(&library, &function.name).into(),
            attr: function.attr.clone(),
        };
        let defined = self.graphs.lock().get(&function.name).cloned();
        let mut body = match defined {
            Some(body) => body,
            None => plan::instantiate(&library, &implementation)?,
        };
        if plan::is_jit_compiled(&library, &implementation) {
            plan::apply_xla_index_rules(&mut body)?;
        }
        self.placer.place_body(&mut body, function);
        plan::unpack_arguments(&mut body, &function.attr, self)?;
        Ok(self.caches.bodies.insert(instance, body))
    }

    /// The plan of a function at one call site.
    pub(crate) fn function_plan(&self, function: &NameAttrList, key: PlanKey) -> Result<Arc<Plan>> {
        if let Some(plan) = self.caches.plans.get(&key) {
            return Ok(plan);
        }

        let mut ir = Ir::clone(&*self.body(function)?);
        ir.is_loop_body = key.is_loop_body;
        if let Some(used) = &key.used_results {
            plan::cut_unused_results(&mut ir, used)?;
        }
        for node in &mut ir.nodes {
            node.scope = key.scope.clone();
        }
        let plan = self.compile(ir)?;
        Ok(self.caches.plans.insert(key, plan))
    }

    pub(crate) fn compile(&self, ir: Ir) -> Result<Plan> {
        plan::compile(ir, &self.this.upgrade().expect("the compiler is in use"))
    }

    /// A graph as a function that is ready to run.
    pub fn compile_callable(&self, ir: Ir) -> Result<Arc<dyn Callable>> {
        Ok(Arc::new(self.compile(ir)?))
    }

    fn summary(&self, function: &str) -> Arc<FunctionSummary> {
        if let Some(summary) = self.caches.summaries.lock().get(function) {
            return summary.clone();
        }
        let library = self.library();
        let resolve = |name: &str| {
            library
                .get(self.implementation(&library, name))
                .map(|found| found.def())
        };
        let summary = Arc::new(FunctionSummary::of(function, self.registry, &resolve));
        let mut summaries = self.caches.summaries.lock();
        summaries.entry_ref(function).or_insert(summary).clone()
    }

    /// Whether a function, or one that it names, has an op with a random stream.
    pub(crate) fn has_random_ops(&self, function: &str) -> bool {
        self.summary(function).has_random_ops
    }

    /// The summary of each function that a node runs.
    fn callee_summaries(&self, node: &Node) -> Vec<Arc<FunctionSummary>> {
        if self.registry.get(node.op()).is_none() {
            return vec![self.summary(node.op())];
        }
        named_functions(&node.info.attrs)
            .map(|function| self.summary(&function.name))
            .collect()
    }

    /// Whether a function that a node runs does more than read state and compute.
    pub(crate) fn callees_have_effects(&self, node: &Node) -> bool {
        let summaries = self.callee_summaries(node);
        summaries.iter().any(|summary| summary.has_effects)
    }

    /// Whether a node may have to wait, as a dequeue does, or runs a function that may.
    pub(crate) fn may_wait(&self, node: &Node) -> bool {
        match &node.kind {
            Kind::Op if builtin::runs_functions(node.op()) => self
                .callee_summaries(node)
                .iter()
                .any(|summary| summary.may_wait),
            Kind::Op => self.registry.get(node.op()).is_some_and(|op| op.may_wait()),
            Kind::Kernel { waits, .. } => *waits,
            Kind::Loop(inner) => inner.body.nodes.iter().any(|node| self.may_wait(node)),
            _ => false,
        }
    }

    /// Fails if a node of the graph has no kernel, and then lists every op that is missing, in its
    /// functions too.
    pub(crate) fn require_kernels(&self, ir: &Ir) -> Result<()> {
        let ops = || ir.nodes.iter().filter(|node| matches!(node.kind, Kind::Op));
        let is_missing = |node: &Node| {
            registered_op(node.op()).is_some()
                && !self.registry.get(node.op()).is_some_and(|op| op.can_run())
        };
        if !ops().any(is_missing) {
            return Ok(());
        }

        let mut missing = BTreeMap::new();
        for node in ops() {
            if is_missing(node) {
                let entry = missing.entry(node.op().to_owned());
                entry.or_insert_with(|| node.info.name.clone());
            } else {
                for summary in self.callee_summaries(node) {
                    missing.extend(summary.missing_kernels.clone());
                }
            }
        }
        let list: Vec<_> = missing
            .iter()
            .map(|(op, node)| format!("{op} (node \"{node}\")"))
            .collect();
        bail!(
            Unimplemented,
            "Ferroflow has no kernel for {}",
            list.join(", ")
        )
    }

    /// The action of a node that is an op or a call.
    pub(crate) fn action(&self, node: &Node) -> Result<Action> {
        if is_send(node.op()) {
            return Ok(Action::Send(Edge::of(&node.info)?));
        }
        if is_receive(node.op()) {
            return Ok(Action::Receive(Edge::of(&node.info)?));
        }
        let runs_functions = builtin::runs_functions(node.op());
        let kernel = if runs_functions {
            builtin::function_kernel(node, &self.this, &self.placer, self.may_wait(node))?
        } else if let Some(kernel) = expansion::kernel(&node.info, &self.this)? {
            kernel
        } else {
            self.registered_kernel(node)?
        };
        Ok(Action::Kernel {
            kernel,
            names_errors: runs_functions,
        })
    }

    /// The registry's kernel for a node. A stateful one is shared by all the plans that run the
    /// node.
    fn registered_kernel(&self, node: &Node) -> Result<Arc<dyn Kernel>> {
        let Some(op) = self.registry.get(node.op()) else {
            bail!(Unimplemented, "Ferroflow has no kernel for this op")
        };
        let info = &node.info;
        let make = || {
            let host = op.kernel(info)?;
            Ok(Arc::from(self.placer.offload(info, &info.device, host)))
        };
        if !info.def.is_stateful || node.op() == "ReadVariableOp" {
            return make();
        }
        let mut kernels = self.shared.stateful_kernels.lock();
        kernels.get_or_make(&node.scope, &info.name, make)
    }
}

impl Callable for Plan {
    fn call(&self, run: &Arc<Run>, arguments: Vec<Tensor>) -> Result<Vec<Tensor>> {
        self.block_on(run, Plan::call(self, run, arguments))
    }
}

/// A function whose stateful kernels are its own, and end with it.
struct FreshInstance {
    plan: Arc<dyn Callable>,
    /// It plans the branches and loops inside the function when they are first reached.
    _compiler: Arc<Compiler>,
}

impl Callable for FreshInstance {
    fn call(&self, run: &Arc<Run>, arguments: Vec<Tensor>) -> Result<Vec<Tensor>> {
        self.plan.call(run, arguments)
    }
}

impl Functions for Compiler {
    /// The functions that kernels call, such as those of datasets, stay on the host.
    fn instantiate(&self, function: &NameAttrList) -> Result<Arc<dyn Callable>> {
        let function = self.placer.on_device(function.clone(), "/device:CPU:0");
        let key = PlanKey {
            scope: Scope::default().enter("", &function),
            is_loop_body: false,
            used_results: None,
        };
        Ok(self.function_plan(&function, key)?)
    }

    fn instantiate_fresh(&self, function: &NameAttrList) -> Result<Arc<dyn Callable>> {
        if !self.has_random_ops(&function.name) {
            return self.instantiate(function);
        }
        let library = self.library();
        let compiler = Compiler::assemble(
            self.registry,
            library,
            Arc::default(),
            self.rewrites,
            Placer::default(),
        );
        Ok(Arc::new(FreshInstance {
            plan: compiler.instantiate(function)?,
            _compiler: compiler,
        }))
    }

    fn definitions(&self) -> Library {
        self.library()
    }
}

#[cfg(test)]
mod tests {
    use ferroflow_core::attrs;
    use ferroflow_tensor::DType;

    use super::*;
    use crate::memory::functions::SWEEP_INTERVAL;
    use crate::plan::testing::compiler;

    #[test]
    fn ever_new_attributes_do_not_grow_the_caches() -> Result<()> {
        let compiler = compiler();
        let leaky_relu = |alpha: usize| NameAttrList {
            name: "LeakyRelu".into(),
            attr: attrs!["T" => DType::Float, "alpha" => alpha as f32],
        };
        for alpha in 0..SWEEP_INTERVAL + 10 {
            compiler.instantiate(&leaky_relu(alpha))?;
        }
        assert_eq!(compiler.caches.plans.len(), 10);
        assert_eq!(compiler.caches.bodies.len(), 10);

        // An evicted function is compiled again.
        let function = compiler.instantiate(&leaky_relu(3))?;
        let results = function.call(&Run::bare(), vec![Tensor::scalar(-2f32)?])?;
        assert_eq!(results[0].data::<f32>()?, [-6.0]);
        Ok(())
    }
}
