//! Sessions: running a graph, with variables and other state that last between runs.

use std::sync::{Arc, Weak};

use ferroflow_core::graph::{NodeId, Port, parse_input};
use ferroflow_proto::{ConfigProto, Message, RunOptions};
use ferroflow_runtime as runtime;
use ferroflow_tensor::{Result, Tensor, bail, status};
use parking_lot::Mutex;

use crate::Graph;

/// The sessions of the process, which a reset reaches.
static SESSIONS: Mutex<Vec<Weak<runtime::Session>>> = Mutex::new(Vec::new());

/// How a session is set up. By default it uses every core.
#[derive(Clone, Debug, Default)]
pub struct SessionOptions {
    config: ConfigProto,
    /// The address of a server to run on.
    #[doc(hidden)]
    pub target: String,
}

impl SessionOptions {
    /// Sets the number of threads that one run may use, counting the caller's. 0 means one for each core.
    pub fn with_threads(mut self, threads: u16) -> Self {
        self.config.intra_op_parallelism_threads = threads.into();
        self.config.inter_op_parallelism_threads = threads.into();
        self
    }

    /// Replaces all settings with those of a serialized `ConfigProto`.
    pub fn set_config(&mut self, bytes: &[u8]) -> Result<()> {
        self.config = ConfigProto::decode(bytes).map_err(|error| status!("Unparseable ConfigProto: {error}"))?;
        Ok(())
    }

    fn check_target(&self) -> Result<()> {
        match &*self.target {
            "" => Ok(()),
            target if target.starts_with("grpc://") => {
                bail!(Unimplemented, "Ferroflow has no remote sessions: {target}")
            }
            target => bail!(NotFound, "No session factory registered for the target \"{target}\""),
        }
    }
}

/// Runs a graph. Many threads may run one session at once.
pub struct Session {
    graph: Graph,
    runtime: Arc<runtime::Session>,
}

/// The feeds, fetches and targets of a run, found by their names.
#[doc(hidden)]
pub struct Endpoints {
    pub feeds: Vec<Port>,
    pub fetches: Vec<Port>,
    pub targets: Vec<NodeId>,
}

impl Endpoints {
    pub fn signature(&self) -> runtime::Signature<'_> {
        runtime::Signature { feeds: &self.feeds, fetches: &self.fetches, targets: &self.targets }
    }
}

impl Session {
    pub fn new(graph: &Graph, options: &SessionOptions) -> Result<Self> {
        options.check_target()?;
        crate::register_file_systems();
        let runtime = Arc::new(runtime::Session::new(graph.0.clone(), &options.config)?);
        let mut sessions = SESSIONS.lock();
        // Sweeping only when the list is full keeps this constant in time, on average.
        if sessions.len() == sessions.capacity() {
            sessions.retain(|session| session.strong_count() > 0);
        }
        sessions.push(Arc::downgrade(&runtime));
        Ok(Self { graph: graph.clone(), runtime })
    }

    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// Gives the tensors named in `feeds` their values, runs the operations named in `targets`, and returns the values
    /// of the tensors named in `fetches`. The session stays usable after an error.
    pub fn run(&self, feeds: &[(&str, Tensor)], fetches: &[&str], targets: &[&str]) -> Result<Vec<Tensor>> {
        self.run_with(None, feeds, fetches, targets)
    }

    pub(crate) fn run_with(
        &self,
        options: Option<&RunOptions>,
        feeds: &[(&str, Tensor)],
        fetches: &[&str],
        targets: &[&str],
    ) -> Result<Vec<Tensor>> {
        let endpoints = self.find(&Vec::from_iter(feeds.iter().map(|feed| feed.0)), fetches, targets)?;
        let mut results = vec![None; fetches.len()];
        let (mut feed, mut fetched) = (|i: usize| feeds[i].1.clone(), |i: usize, value| results[i] = Some(value));
        self.runtime.run(endpoints.signature(), options, None, &mut feed, &mut fetched)?;
        Ok(results.into_iter().flatten().collect())
    }

    /// Cancels the runs in progress, and makes later ones fail.
    pub fn close(&self) {
        self.runtime.close();
    }

    #[doc(hidden)]
    pub fn find(&self, feeds: &[&str], fetches: &[&str], targets: &[&str]) -> Result<Endpoints> {
        let graph = self.graph.read();
        let port = |name: &&str| graph.find_port(name).map_err(|status| status!("{status}"));
        let node = |name: &&str| {
            graph
                .find(parse_input(name).0)
                .ok_or_else(|| status!(NotFound, "Operation {name} was not found in the Graph"))
        };
        Ok(Endpoints {
            feeds: feeds.iter().map(port).collect::<Result<_>>()?,
            fetches: fetches.iter().map(port).collect::<Result<_>>()?,
            targets: targets.iter().map(node).collect::<Result<_>>()?,
        })
    }

    #[doc(hidden)]
    #[inline]
    pub fn runtime(&self) -> &runtime::Session {
        &self.runtime
    }

    /// Closes every session of the process, and drops what they keep in `containers`, or else in the default one.
    #[doc(hidden)]
    pub fn reset_all(options: &SessionOptions, containers: &[&str]) -> Result<()> {
        options.check_target()?;
        let containers = if containers.is_empty() { &["localhost"] } else { containers };
        let sessions = std::mem::take(&mut *SESSIONS.lock());
        for session in sessions.iter().filter_map(Weak::upgrade) {
            session.environment().resources.destroy(|name| containers.contains(&&*name.container));
            session.close();
        }
        Ok(())
    }
}
