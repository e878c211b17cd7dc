//! Finds the kernel of an op, and runs it.
//!
//! Each running thread has a workspace with a cache of kernels, keyed by the op's definition and
//! its [`Recipe`]. Stateful kernels are also in a cache that all threads share, so that their state
//! is one.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use ferroflow_core::graph::{NodeInfo, PortType};
use ferroflow_core::kernel::{
    Argument, Callable, Cancellation, Environment, Functions, Kernel, KernelCall, Resources, Run,
};
use ferroflow_host::FloatMode;
use ferroflow_proto::{ConfigProto, Message, NameAttrList};
use ferroflow_registry::registry;
use ferroflow_runtime::plan::{LABEL_ATTR, PARTS_ATTR, packed_parts};
use ferroflow_runtime::{Compiler, GpuSupport, Placer, Rewrites, Workspaces, on_cpu, shared_pool};
use ferroflow_tensor::{Code, DType, Recycler, Result, Status, Tensor, ensure, status};
use hashbrown::{DefaultHashBuilder, HashTable};
use parking_lot::Mutex;

use crate::collector::GraphCollector;
use crate::definition::Definition;
use crate::recipe::Recipe;
use crate::stateful::{KERNEL_BYTES, StatefulKernels};
use crate::{Device, Executor, Handles, TensorHandle};

/// A workspace forgets its kernels when their estimated size passes this.
const CACHE_BYTES: usize = 16 << 20;
/// The compiler forgets its plans when those made since it last did weigh more than this.
const PLANS_BYTES: usize = 64 << 20;
/// A guess at a small plan, beside the copies that it holds of its function's attributes.
const PLAN_BYTES: usize = 8 << 10;
const ATTRIBUTE_COPIES: usize = 4;

/// An op that is about to run.
pub(crate) struct OpCall<'a> {
    pub definition: &'a Definition,
    pub recipe: &'a Recipe,
    pub cancellation: Option<&'a Arc<Cancellation>>,
    pub device: &'static Device,
    /// The most results that the caller has room for.
    pub capacity: usize,
}

/// What carries an op out.
enum Body {
    Kernel(Box<dyn Kernel>),
    Function(Arc<dyn Callable>),
    /// A function of a context that has GPUs, which is planned once its device is known.
    Unplaced,
}

/// An op with its attributes, ready to run.
struct Prepared {
    info: NodeInfo,
    arguments: Box<[Argument]>,
    body: Body,
    /// Whether an output may share its storage with a resource or a variant.
    reads_state: bool,
    gpu_support: GpuSupport,
    /// This op as prepared for each GPU and then, if it is [`Body::Unplaced`], for the host. Each
    /// is made on first use. The list is empty for an op that only the host can run.
    placed: Box<[OnceLock<Arc<Prepared>>]>,
}

struct CacheEntry {
    hash: u64,
    /// Its address tells ops apart, and holding it keeps that address from being used again.
    definition: Definition,
    recipe: Recipe,
    cpu_index: u32,
    prepared: Arc<Prepared>,
}

#[derive(Default)]
struct KernelCache {
    entries: HashTable<CacheEntry>,
    hasher: DefaultHashBuilder,
    weight: usize,
}

/// What a thread needs to run an op. Each has a cache of its own, so that a hit takes no lock.
struct Workspace {
    generation: u64,
    /// The ops that it has served as [`Engine::first`] since the idle workspaces were last aged.
    uses: u32,
    cache: KernelCache,
    scratch: Scratch,
}

/// What an op reuses from the one before, so that a warm op allocates only its results.
struct Scratch {
    step: Arc<Run>,
    recycler: Recycler,
    slots: Vec<Option<Tensor>>,
    outputs: Vec<Option<Tensor>>,
}

/// The kernels, functions and resources of a context.
pub(crate) struct Engine {
    pub compiler: Arc<Compiler>,
    pub environment: Arc<Environment>,
    owns_resources: bool,
    /// The run that ops share until the step ends, with resources such as stacks.
    step: Mutex<Arc<Run>>,
    /// The workspace of whichever op finds it free, which then locks once instead of twice.
    first: Mutex<Option<Box<Workspace>>>,
    idle: Workspaces<Box<Workspace>>,
    /// Workspaces of an earlier generation are stale.
    generation: AtomicU64,
    /// By op, attributes and CPU. A seeded random op goes on with its stream, whichever thread runs
    /// it.
    stateful: Mutex<StatefulKernels<Prepared>>,
    /// The estimated size of the plans that were made since the compiler last forgot them.
    plans_weight: AtomicUsize,
    pub collector: Mutex<GraphCollector>,
}

impl Engine {
    /// `shared` resources outlast the engine.
    pub fn new(config: &ConfigProto, placer: Placer, shared: Option<Arc<Resources>>) -> Engine {
        let rewrites = Rewrites::new(config.graph_options.as_ref());
        let compiler = Compiler::new(registry(), rewrites, placer);
        let owns_resources = shared.is_none();
        let environment = Environment::sharing(
            shared_pool(config),
            Some(compiler.clone()),
            shared.unwrap_or_default(),
        );
        environment.config.get_or_init(|| config.clone());
        let step = Mutex::new(Run::new(environment.clone(), None, None));
        Engine {
            compiler,
            environment,
            owns_resources,
            step,
            first: Mutex::default(),
            idle: Workspaces::default(),
            generation: AtomicU64::new(0),
            stateful: Mutex::default(),
            plans_weight: AtomicUsize::new(0),
            collector: Mutex::default(),
        }
    }

    /// Makes every thread look its kernels and functions up again.
    pub fn invalidate(&self) {
        self.generation.fetch_add(1, Ordering::Release);
        let _first = self.first.try_lock().and_then(|mut first| first.take());
        self.idle.clear();
    }

    pub fn forget_kernels(&self) {
        let _old = std::mem::take(&mut *self.stateful.lock());
        self.invalidate();
    }

    pub fn end_step(&self) {
        let next = Run::new(self.environment.clone(), None, None);
        // The step's resources are freed after the lock is released.
        let _ended = std::mem::replace(&mut *self.step.lock(), next);
        self.invalidate();
    }

    /// Lends `work` a workspace of the current generation, which no other thread is using.
    #[inline]
    fn with_workspace<T>(&self, work: impl FnOnce(&mut Workspace) -> T) -> T {
        let generation = self.generation.load(Ordering::Acquire);
        let mut first = self.first.try_lock();
        // The workspace is taken out, so that a panic leaves nothing of its op behind.
        let idle = match &mut first {
            Some(first) => first.take(),
            None => self.idle.take(),
        };
        let idle = idle.filter(|workspace| workspace.generation == generation);
        let mut workspace = idle.unwrap_or_else(|| self.new_workspace(generation));
        let result = work(&mut workspace);
        match &mut first {
            Some(first) => {
                workspace.uses = (workspace.uses + 1) % Recycler::MAX_IDLE_SCOPES;
                if workspace.uses == 0 {
                    self.idle.note_other_runs(Recycler::MAX_IDLE_SCOPES);
                }
                **first = Some(workspace);
            }
            None => self.idle.put_back(workspace),
        }
        result
    }

    #[cold]
    fn new_workspace(&self, generation: u64) -> Box<Workspace> {
        let scratch = Scratch {
            step: self.step.lock().clone(),
            recycler: Recycler::default(),
            slots: Vec::new(),
            outputs: Vec::new(),
        };
        Box::new(Workspace {
            generation,
            uses: 0,
            cache: KernelCache::default(),
            scratch,
        })
    }

    /// Runs an op on this thread. It takes the inputs, unless they do not fit.
    #[inline]
    pub fn execute(
        &self,
        call: &OpCall,
        inputs: &mut Handles,
        results: &mut Handles,
    ) -> Result<()> {
        self.with_workspace(|Workspace { cache, scratch, .. }| {
            let prepared = self.find(cache, call)?;
            check_inputs(&prepared.info, inputs, call.capacity)?;
            self.run(prepared, scratch, call.cancellation, inputs)?;
            for output in scratch.outputs.iter_mut().filter_map(Option::take) {
                results.push(TensorHandle::ready(output, call.device));
            }
            Ok(())
        })
    }

    /// As [`execute`](Self::execute), with results that the executor fills in later.
    pub fn enqueue(
        self: &Arc<Self>,
        executor: &Executor,
        call: &OpCall,
        inputs: &mut Handles,
        results: &mut Handles,
    ) -> Result<()> {
        executor.check()?;
        let prepared =
            self.with_workspace(|workspace| self.find(&mut workspace.cache, call).cloned())?;
        check_inputs(&prepared.info, inputs, call.capacity)?;
        let outputs = prepared.info.outputs.iter();
        let promised: Handles = outputs
            .map(|port| TensorHandle::promised(port.dtype, call.device))
            .collect();
        let engine = self.clone();
        let cancellation = call.cancellation.cloned();
        let mut inputs = std::mem::take(inputs);
        executor.submit(promised.clone(), move || {
            engine.with_workspace(|Workspace { scratch, .. }| {
                engine.run(&prepared, scratch, cancellation.as_ref(), &mut inputs)?;
                Ok(scratch.outputs.drain(..).flatten().collect())
            })
        })?;
        results.extend(promised);
        Ok(())
    }

    /// The op, prepared for the device of the call.
    #[inline]
    fn find<'a>(&self, cache: &'a mut KernelCache, call: &OpCall) -> Result<&'a Arc<Prepared>> {
        let prepared = self.look_up(cache, call)?;
        if prepared.placed.is_empty() {
            Ok(prepared)
        } else {
            self.for_device(prepared, call.device)
        }
    }

    /// The op as prepared for the host, from the cache or else made now.
    #[inline(always)]
    fn look_up<'a>(&self, cache: &'a mut KernelCache, call: &OpCall) -> Result<&'a Arc<Prepared>> {
        if cache.weight > CACHE_BYTES {
            *cache = KernelCache::default();
        }
        let def = call.definition.get();
        let bytes = call.recipe.bytes();
        let hash = cache.hasher.hash_one((Arc::as_ptr(def), bytes));
        let is_it = |entry: &CacheEntry| {
            Arc::ptr_eq(entry.definition.get(), def)
                && entry.cpu_index == call.device.cpu_index
                && entry.recipe.bytes() == bytes
        };
        let entry = match cache.entries.find_entry(hash, is_it) {
            Ok(entry) => entry,
            Err(absent) => {
                let prepared = self.prepare(call)?;
                cache.weight += KERNEL_BYTES + bytes.len();
                let entry = CacheEntry {
                    hash,
                    definition: call.definition.clone(),
                    recipe: call.recipe.clone(),
                    cpu_index: call.device.cpu_index,
                    prepared,
                };
                absent
                    .into_table()
                    .insert_unique(hash, entry, |entry| entry.hash)
            }
        };
        Ok(&entry.into_mut().prepared)
    }

    /// The form of `host` that runs on `device`.
    #[inline(never)]
    fn for_device<'a>(
        &self,
        host: &'a Arc<Prepared>,
        device: &Device,
    ) -> Result<&'a Arc<Prepared>> {
        let placer = self.compiler.placer();
        let gpu_count = placer.gpus.len();
        let is_gpu = device.is_gpu() && (device.index() as usize) < gpu_count;
        let index = if is_gpu {
            device.index() as usize
        } else {
            gpu_count
        };
        let Some(place) = host.placed.get(index) else {
            return Ok(host);
        };
        if let Some(prepared) = place.get() {
            return Ok(prepared);
        }
        let _mode = FloatMode::flushing();
        let info = host.info.clone();
        let device = if is_gpu {
            device.to_string()
        } else {
            String::new()
        };
        let body = match own_kernel(&info)? {
            Some(kernel) => Body::Kernel(placer.offload(&info, &device, kernel)),
            None => self.plan(&info, &device)?,
        };
        let prepared = Prepared {
            info,
            arguments: host.arguments.clone(),
            body,
            reads_state: host.reads_state,
            gpu_support: host.gpu_support,
            placed: Box::default(),
        };
        Ok(place.get_or_init(|| Arc::new(prepared)))
    }

    /// How well a GPU can run the op, which the placer goes by.
    pub fn gpu_support(&self, call: &OpCall) -> Result<GpuSupport> {
        self.with_workspace(|workspace| Ok(self.look_up(&mut workspace.cache, call)?.gpu_support))
    }

    /// The op with its attributes, checked.
    pub fn describe(&self, definition: &Definition, recipe: &Recipe) -> Result<NodeInfo> {
        let name = &definition.get().name;
        // A function may have been removed or replaced since the op was made.
        let def = self.compiler.library().op_def(name)?;
        let mut info = NodeInfo::new(name.clone(), def, recipe.attrs(definition.get())?)?;
        ensure!(
            !info.inputs.iter().any(|port| port.is_ref),
            "{name} takes a ref, which eager execution does not have: use resource variables"
        );
        Arc::make_mut(&mut info.attrs).retain(|name, _| {
            name == LABEL_ATTR
                || name == PARTS_ATTR
                || info.def.attr.iter().any(|def| def.name == *name)
        });
        Ok(info)
    }

    /// Prepares an op that is not in the workspace's cache.
    #[cold]
    fn prepare(&self, call: &OpCall) -> Result<Arc<Prepared>> {
        let _mode = FloatMode::flushing();
        let mut info = self.describe(call.definition, call.recipe)?;
        info.cpu_index = call.device.cpu_index;
        for [argument, _] in packed_parts(&info.attrs, info.inputs.len())? {
            info.inputs.push(info.inputs[argument]);
        }
        let is_stateful = info.def.is_stateful;
        let key = is_stateful.then(|| instance(&info).encode_to_vec());
        if let Some(key) = &key
            && let Some(prepared) = self.stateful.lock().get(key)
        {
            return Ok(prepared);
        }

        let prepared = Arc::new(self.prepare_node(info)?);
        if let Some(key) = key
            && let Body::Kernel(_) = prepared.body
        {
            let mut stateful = self.stateful.lock();
            return Ok(stateful.get_or_insert(key, &prepared.info, &prepared));
        }
        Ok(prepared)
    }

    /// Makes a node's kernel, or plans it as a function.
    fn prepare_node(&self, info: NodeInfo) -> Result<Prepared> {
        let placer = self.compiler.placer();
        let (body, places) = match own_kernel(&info)? {
            Some(kernel) => {
                let has_gpu_kernel = placer.device_kernel(&info, "/device:GPU:0").is_some();
                let places = if has_gpu_kernel { placer.gpus.len() } else { 0 };
                (Body::Kernel(kernel), places)
            }
            None if placer.gpus.is_empty() => (self.plan(&info, "")?, 0),
            None => (Body::Unplaced, placer.gpus.len() + 1),
        };
        let is_object = |port: &PortType| matches!(port.dtype, DType::Resource | DType::Variant);
        let reads_state = info.def.is_stateful
            || info.inputs.iter().any(is_object)
            || !matches!(body, Body::Kernel(_));
        Ok(Prepared {
            gpu_support: GpuSupport::of(&info, places > 0),
            arguments: Argument::in_order(info.inputs.len()).collect(),
            info,
            body,
            reads_state,
            placed: vec![OnceLock::new(); places].into(),
        })
    }

    /// An empty `device` is the host.
    fn plan(&self, info: &NodeInfo, device: &str) -> Result<Body> {
        let function = self.compiler.placer().on_device(instance(info), device);
        let weight = PLAN_BYTES + ATTRIBUTE_COPIES * function.encoded_len();
        if self.plans_weight.fetch_add(weight, Ordering::Relaxed) > PLANS_BYTES {
            // Workspaces keep the plans that are in use, and random streams are not in plans.
            self.plans_weight.store(0, Ordering::Relaxed);
            self.compiler.forget_functions();
        }
        self.compiler
            .instantiate(&function)
            .map(Body::Function)
            .map_err(|status| info.blame(status))
    }

    /// Leaves every output in `scratch.outputs`, whose places are all empty between ops.
    #[inline(always)]
    fn run(
        &self,
        prepared: &Prepared,
        scratch: &mut Scratch,
        cancellation: Option<&Arc<Cancellation>>,
        inputs: &mut Handles,
    ) -> Result<()> {
        let _mode = FloatMode::flushing();
        let Scratch {
            step,
            recycler,
            slots,
            outputs,
        } = scratch;
        recycler.scope(|| {
            let filled = fill_slots(slots, inputs);
            // A tensor whose last handle goes here can be overwritten by the kernel.
            inputs.clear();
            for input in slots.iter().flatten() {
                input.reclaim_if_sole_owner();
            }
            let result = filled.and_then(|()| match (&prepared.body, cancellation) {
                (Body::Kernel(kernel), None) => prepared.run(&**kernel, step, slots, outputs),
                _ => self.run_separately(prepared, cancellation, slots, outputs),
            });
            slots.clear();
            // The caller may keep a result for long, so a small view must not keep a large block
            // alive.
            let result =
                result.and_then(|()| outputs.iter_mut().flatten().try_for_each(Tensor::compact));
            if prepared.reads_state {
                for output in outputs.iter().flatten() {
                    output.mark_kept_if_shared();
                }
            }
            result.inspect_err(|_| outputs.clear())
        })
    }

    /// A function, or an op that can be cancelled, has a run of its own.
    #[inline(never)]
    fn run_separately(
        &self,
        prepared: &Prepared,
        cancellation: Option<&Arc<Cancellation>>,
        slots: &mut Vec<Option<Tensor>>,
        outputs: &mut Vec<Option<Tensor>>,
    ) -> Result<()> {
        let run = Run::new(self.environment.clone(), None, cancellation.cloned());
        match &prepared.body {
            Body::Kernel(kernel) => prepared.run(&**kernel, &run, slots, outputs),
            Body::Function(function) => {
                run.check()?;
                self.collect_graph(&prepared.info)?;
                outputs.clear();
                let arguments = slots.drain(..).flatten().collect();
                let results = function.call(&run, arguments)?;
                outputs.extend(results.into_iter().map(Some));
                Ok(())
            }
            Body::Unplaced => Err(status!(
                Internal,
                "a function was not placed ({})",
                prepared.info
            )),
        }
    }

    fn collect_graph(&self, info: &NodeInfo) -> Result<()> {
        let mut collector = self.collector.lock();
        if collector.is_on {
            collector.add(&*self.compiler.body(&instance(info))?);
        }
        Ok(())
    }
}

impl Drop for Engine {
    /// Resources can hold handles to each other, so they are emptied rather than left to their
    /// counts.
    fn drop(&mut self) {
        self.environment.closed.cancel();
        self.environment.resources.destroy(|_| self.owns_resources);
    }
}

/// An op with its attributes and its CPU, as the compiler names a function to plan.
fn instance(info: &NodeInfo) -> NameAttrList {
    let function = NameAttrList {
        name: info.op().into(),
        attr: (*info.attrs).clone(),
    };
    on_cpu(function, info.cpu_index)
}

/// `None` for a function and for an op that has no kernel of its own, which the planner carries out
/// or refuses.
fn own_kernel(info: &NodeInfo) -> Result<Option<Box<dyn Kernel>>> {
    let Some(op) = registry().get(info.op()) else {
        return Ok(None);
    };
    // A plan reads the value of a ref that it gives.
    if info.outputs.iter().any(|port| port.is_ref) {
        return Ok(None);
    }
    let refuse = |status: Status| {
        status!(
            NotFound,
            "Could not find device for node: {}",
            status.message()
        )
    };
    let checked = op.check(info.op(), &info.attrs).map_err(refuse);
    match checked.and_then(|_| op.kernel(info)) {
        Err(status) if status.code() == Code::Unimplemented => Ok(None),
        kernel => kernel.map(Some).map_err(|status| info.blame(status)),
    }
}

#[inline(always)]
fn fill_slots(slots: &mut Vec<Option<Tensor>>, inputs: &[Arc<TensorHandle>]) -> Result<()> {
    for input in inputs {
        let value = input.local()?;
        if value.dtype() == DType::Bool {
            let mut value = value.clone();
            value.normalize_bools()?;
            slots.push(Some(value));
        } else {
            slots.push(Some(value.clone()));
        }
    }
    Ok(())
}

/// Checks the number and dtypes of the inputs, and that the caller has room for the outputs.
#[inline]
pub(crate) fn check_inputs(
    info: &NodeInfo,
    inputs: &[Arc<TensorHandle>],
    capacity: usize,
) -> Result<()> {
    let NodeInfo {
        name,
        inputs: wanted,
        outputs,
        ..
    } = info;
    ensure!(
        outputs.len() <= capacity,
        "Expecting {} outputs, but *num_retvals is {capacity}",
        outputs.len()
    );
    ensure!(
        wanted.len() == inputs.len(),
        "{name} expected {} inputs, got {}",
        wanted.len(),
        inputs.len()
    );
    for (index, (wanted, given)) in wanted.iter().zip(inputs).enumerate() {
        ensure!(
            wanted.dtype == given.dtype(),
            "cannot compute {name} as input #{index}(zero-based) was expected to be a {wanted} \
             tensor but is a {} tensor",
            given.dtype()
        );
    }
    Ok(())
}

impl Prepared {
    #[inline(always)]
    fn run(
        &self,
        kernel: &dyn Kernel,
        run: &Arc<Run>,
        slots: &mut [Option<Tensor>],
        outputs: &mut Vec<Option<Tensor>>,
    ) -> Result<()> {
        let info = &self.info;
        if outputs.len() != info.outputs.len() {
            outputs.resize_with(info.outputs.len(), || None);
        }
        let call = KernelCall {
            node: info,
            run,
            slots,
            arguments: &self.arguments,
            outputs,
        };
        call.complete(kernel)
    }
}
