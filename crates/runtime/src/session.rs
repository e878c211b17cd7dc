//! Runs parts of a graph, and keeps its state between runs.

use std::sync::Arc;
use std::time::{Duration, Instant};

use ferroflow_core::graph::{Graph, NodeId, Port, Snapshot};
use ferroflow_core::kernel::{Environment, Run};
use ferroflow_host::FloatMode;
use ferroflow_proto::{ConfigProto, DeviceAttributes, RunMetadata, RunOptions};
use ferroflow_tensor::{DType, Recycler, Result, Status, Tensor, ensure, status};
use parking_lot::RwLock;

use crate::exec::{Frame, Memory};
use crate::memory::{PlanCache, SignaturePlan, Workspaces};
use crate::plan::{Ir, extract, separate_streams};
use crate::trace::traced;
use crate::{Compiler, PartialRun, Placer, Rewrites, shared_pool};

/// A graph that its owner may add to while sessions run it.
pub type SharedGraph = Arc<RwLock<Graph>>;

/// What a run is given and asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Signature<'a> {
    pub feeds: &'a [Port],
    pub fetches: &'a [Port],
    pub targets: &'a [NodeId],
}

/// What a thread needs for a run, kept for the next one so that it starts warm.
struct Workspace {
    run: Arc<Run>,
    recycler: Recycler,
    /// The plan of the last run, with its slots. Most hosts ask for the same again, which then
    /// takes no lookup.
    last: Option<(Arc<SignaturePlan>, Memory)>,
}

/// A graph's variables and other state, and a plan for each kind of run that has been asked of it.
pub struct Session {
    graph: SharedGraph,
    /// The nodes as they were when the session took them in. Later edits to those never reach it.
    snapshot: Arc<Snapshot>,
    environment: Arc<Environment>,
    compiler: Arc<Compiler>,
    plans: PlanCache,
    workspaces: Workspaces<Box<Workspace>>,
    devices: Vec<DeviceAttributes>,
    /// For runs that set none of their own. Zero or less is no timeout.
    timeout_ms: i64,
}

impl Session {
    /// With optimizer level `L0` in the graph options, nothing is folded or fused.
    pub fn new(graph: SharedGraph, config: &ConfigProto) -> Result<Session> {
        let placer = Placer::new(config)?;
        let devices = placer.devices().attributes();
        let compiler = Compiler::new(
            crate::registry(),
            Rewrites::new(config.graph_options.as_ref()),
            placer,
        );
        let environment = Environment::new(shared_pool(config), Some(compiler.clone()));
        environment.config.get_or_init(|| config.clone());
        let snapshot = graph.read().snapshot();
        Ok(Session {
            graph,
            snapshot,
            environment,
            compiler,
            plans: PlanCache::default(),
            workspaces: Workspaces::default(),
            devices,
            timeout_ms: config.operation_timeout_in_ms,
        })
    }

    pub fn graph(&self) -> &SharedGraph {
        &self.graph
    }

    pub fn devices(&self) -> &[DeviceAttributes] {
        &self.devices
    }

    pub fn environment(&self) -> &Arc<Environment> {
        &self.environment
    }

    /// Takes in the nodes and functions that the graph has gained. A run does this by itself.
    pub fn extend(&self) -> Result<()> {
        let graph = self.graph.read();
        self.snapshot.take_in(&graph);
        self.compiler.set_library(graph.library.clone());
        Ok(())
    }

    /// Frees the plans and the working memory of the runs so far. State stays.
    pub fn forget_plans(&self) -> Result<()> {
        self.workspaces.clear();
        self.plans.clear();
        self.compiler.forget_functions();
        self.extend()
    }

    /// Cancels the runs in progress, and refuses any more.
    pub fn close(&self) {
        self.environment.closed.cancel();
    }

    /// Runs the graph. `feed` gives the value of each feed. On success, `fetched` gets that of each
    /// fetch, in storage that nothing else shares.
    pub fn run(
        &self,
        signature: Signature,
        options: Option<&RunOptions>,
        metadata: Option<&mut RunMetadata>,
        feed: &mut dyn FnMut(usize) -> Tensor,
        fetched: &mut dyn FnMut(usize, Tensor),
    ) -> Result<()> {
        let _mode = FloatMode::flushing();
        if self.snapshot.is_behind() {
            self.extend()?;
        }
        let idle = self.workspaces.take();
        let mut workspace = idle.unwrap_or_else(|| self.new_workspace());
        let Workspace {
            run,
            recycler,
            last,
        } = &mut *workspace;
        let (cached, memory) = match self.prepare(signature, last) {
            Ok(cached) => cached,
            Err(status) => {
                self.workspaces.put_back(workspace);
                return Err(status);
            }
        };
        let deadline = self.deadline(options);
        if deadline.is_some() {
            *run = self.new_run(deadline);
        }

        let wants_trace = options.is_some_and(|options| options.trace_level > 0);
        let trace = if wants_trace { metadata } else { None };
        let result = recycler.scope(|| {
            run.check()?;
            let mut frame = cached.plan.frame_in(memory);
            for (index, &argument) in cached.arguments.iter().enumerate() {
                let (_, dtype) = cached.plan.arguments[argument];
                let mut value = feed(index);
                self.check_feed(signature.feeds[index], dtype, &mut value)?;
                frame.set_argument(argument, Some(value));
            }
            match trace {
                Some(metadata) => traced(&self.compiler, metadata, || {
                    cached.plan.block_on(run, frame.run(run))
                }),
                None if cached.plan.waits => run.block_on(frame.run(run)),
                None => frame.walk(run),
            }?;
            self.compiler.placer().flush()?;
            self.hand_over(&mut frame, cached, signature.fetches, fetched)
        });

        // A kernel may have kept the run, which then cannot be reused.
        match Arc::get_mut(run) {
            Some(run) => run.reset(None, None),
            None => *run = self.new_run(None),
        }
        self.workspaces.put_back(workspace);
        result
    }

    /// Sets up a run whose feeds and fetches come in several calls. Its plan is not cached.
    pub fn partial_run(&self, signature: Signature) -> Result<PartialRun> {
        let ir = self.extract(signature)?;
        let run = self.new_run(None);
        PartialRun::new(ir, signature, self.graph.clone(), &self.compiler, run)
    }

    #[cold]
    fn new_workspace(&self) -> Box<Workspace> {
        Box::new(Workspace {
            run: self.new_run(None),
            recycler: Recycler::default(),
            last: None,
        })
    }

    fn new_run(&self, deadline: Option<Instant>) -> Arc<Run> {
        Run::new(self.environment.clone(), deadline, None)
    }

    /// When a run that starts now times out. Its own timeout comes before the session's.
    fn deadline(&self, options: Option<&RunOptions>) -> Option<Instant> {
        let timeout_ms = match options {
            Some(options) if options.timeout_in_ms > 0 => options.timeout_in_ms,
            _ => self.timeout_ms,
        };
        if timeout_ms <= 0 {
            return None;
        }
        Instant::now().checked_add(Duration::from_millis(timeout_ms as u64))
    }

    /// The plan of this signature and its memory, which `last` holds afterwards.
    #[inline]
    fn prepare<'a>(
        &self,
        signature: Signature,
        last: &'a mut Option<(Arc<SignaturePlan>, Memory)>,
    ) -> Result<&'a mut (Arc<SignaturePlan>, Memory)> {
        if let Some((other, memory)) = last.take_if(|(cached, _)| !cached.is_for(signature)) {
            other.plan.give_back(memory);
        }
        if let Some(current) = last {
            self.plans.note_use(&current.0);
            return Ok(current);
        }
        let cached = self.find_plan(signature)?;
        let memory = cached.plan.take_memory();
        Ok(last.insert((cached, memory)))
    }

    #[inline(never)]
    fn find_plan(&self, signature: Signature) -> Result<Arc<SignaturePlan>> {
        if let Some(cached) = self.plans.find(signature) {
            return Ok(cached);
        }
        let make = |sorted: Signature| self.compiler.compile(self.extract(sorted)?);
        self.plans.add(signature, make)
    }

    /// The nodes that a run needs, as they were when the session took them in.
    fn needed_nodes(&self, signature: Signature) -> Result<Ir> {
        let read = |graph: &Graph| {
            let mut ir = extract(graph, signature)?;
            ir.check_edits()?;
            self.compiler.placer().place_run(graph, &mut ir)?;
            Ok(ir)
        };
        let graph = self.graph.read();
        if !self.snapshot.has_diverged() {
            return read(&graph);
        }
        drop(graph);
        self.snapshot.view(&mut self.graph.write(), read)
    }

    fn extract(&self, signature: Signature) -> Result<Ir> {
        self.extend()?;
        let mut ir = self.needed_nodes(signature)?;
        separate_streams(&mut ir, signature, &self.compiler)?;
        Ok(ir)
    }

    fn name_of(&self, port: Port) -> String {
        port_name(&self.graph.read(), port)
    }

    /// Checks a feed's dtype, and normalises bools to 0 or 1, since a C client may pass any
    /// non-zero byte as true.
    #[inline]
    fn check_feed(&self, port: Port, dtype: DType, value: &mut Tensor) -> Result<()> {
        ensure!(
            value.dtype() == dtype,
            "the feed for '{}' must be {dtype}, got {value}",
            self.name_of(port)
        );
        value.normalize_bools()
    }

    /// Gives the caller its fetches, in its order. It gets all of them or none.
    #[inline]
    fn hand_over(
        &self,
        frame: &mut Frame<&mut Memory>,
        cached: &SignaturePlan,
        fetches: &[Port],
        fetched: &mut dyn FnMut(usize, Tensor),
    ) -> Result<()> {
        if let [port] = *fetches {
            let Some(mut value) = frame.result(0) else {
                return Err(self.dead_fetch(fetches, port));
            };
            make_private(&mut value)?;
            fetched(0, value);
            return Ok(());
        }

        let mut values = smallvec::SmallVec::<[Option<Tensor>; 2]>::new();
        values.extend((0..fetches.len()).map(|result| frame.result(result)));
        for (&port, &result) in fetches.iter().zip(&cached.results) {
            let Some(value) = &mut values[result] else {
                return Err(self.dead_fetch(fetches, port));
            };
            make_private(value)?;
        }
        let in_order = cached
            .results
            .iter()
            .filter_map(|&result| values[result].take());
        for (index, value) in in_order.enumerate() {
            fetched(index, value);
        }
        Ok(())
    }

    #[cold]
    fn dead_fetch(&self, fetches: &[Port], port: Port) -> Status {
        let index = fetches.iter().take_while(|&&other| other != port).count();
        let name = self.name_of(port);
        status!("Retval[{index}] does not have value")
            .at(format_args!("'{name}' is on a branch that was not taken"))
    }
}

/// A port as `name:index`, for a message.
pub(crate) fn port_name(graph: &Graph, port: Port) -> String {
    format!("{}:{}", graph.node(port.node).info.name, port.index)
}

/// Copies a result that shares its storage, or uses little of it. The client may write to what it
/// gets, and may keep it for long.
#[inline]
fn make_private(value: &mut Tensor) -> Result<()> {
    if !value.is_writable() || value.wastes_storage() {
        *value = Recycler::with_tight_fit(|| value.deep_copy())?;
    }
    Ok(())
}

impl Drop for Session {
    /// Resources can hold handles to each other, so they are emptied rather than left to their
    /// counts.
    fn drop(&mut self) {
        self.close();
        self.environment.resources.destroy(|_| true);
    }
}
