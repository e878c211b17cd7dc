//! The ops that have a shape rule or a kernel.

use ferroflow_tensor::{DType, DTypeSet, Result, ensure, status};
use hashbrown::HashMap;

use super::{Context, Kernel, ShapeContext};
use crate::graph::{NodeInfo, attr_type};

type ShapeRule = Box<dyn Fn(&mut ShapeContext) -> Result<()> + Send + Sync>;
type Constructor = Box<dyn Fn(&NodeInfo) -> Result<Box<dyn Kernel>> + Send + Sync>;

/// What we have of one op type.
pub struct Op {
    shape: ShapeRule,
    make: Option<Constructor>,
    types: Vec<(&'static str, DTypeSet)>,
    waits: bool,
    planned: bool,
    impure: bool,
}

impl Op {
    /// Narrows a type attribute to the dtypes that the kernel takes, where the op's definition allows more.
    pub fn types(&mut self, attr: &'static str, dtypes: DTypeSet) -> &mut Op {
        self.types.push((attr, dtypes));
        self
    }

    /// Says that the kernel may call [`Context::wait_for`].
    pub fn waits(&mut self) -> &mut Op {
        self.waits = true;
        self
    }

    /// Says that the kernel reads or changes state, such as a file, although the op's definition does not.
    pub fn impure(&mut self) -> &mut Op {
        self.impure = true;
        self
    }

    /// Says that the planner carries the op out itself, without a kernel.
    pub fn planned(&mut self) -> &mut Op {
        self.planned = true;
        self
    }

    pub fn type_limits(&self) -> &[(&'static str, DTypeSet)] {
        &self.types
    }

    pub fn may_wait(&self) -> bool {
        self.waits
    }

    pub fn can_run(&self) -> bool {
        self.make.is_some() || self.planned
    }

    /// Whether the node's kernel only maps values to values, so that it may run early, once, or not at all.
    pub fn is_pure(&self, node: &NodeInfo) -> bool {
        let mut ports = node.inputs.iter().chain(&node.outputs);
        let mut attrs = node.attrs.values().filter_map(|attr| attr.value.as_ref());
        self.make.is_some()
            && !self.waits
            && !self.impure
            && !node.def.is_stateful
            && !ports.any(|port| port.is_ref || port.dtype == DType::Resource)
            && !attrs.any(|value| attr_type(value).contains("func"))
    }

    pub fn infer(&self, cx: &mut ShapeContext) -> Result<()> {
        (self.shape)(cx)
    }

    pub fn kernel(&self, node: &NodeInfo) -> Result<Box<dyn Kernel>> {
        let op = node.op();
        let make = self.make.as_ref().ok_or_else(|| status!(Unimplemented, "Ferroflow has no kernel for op {op}"))?;
        for &(attr, dtypes) in &self.types {
            let dtype = node.attr(attr)?;
            ensure!(dtypes.contains(dtype), "No OpKernel was registered to support Op '{op}' with {attr}={dtype}");
        }
        make(node)
    }
}

/// Ops by type name.
pub struct Registry {
    ops: HashMap<&'static str, Op>,
}

impl Registry {
    /// Growing the table would be a good part of the time to a first result.
    pub fn with_capacity(ops: usize) -> Registry {
        Registry { ops: HashMap::with_capacity(ops) }
    }

    /// Adds an op whose kernel is made from its node: `ops.add("TopKV2", shape, TopK::new)`.
    pub fn add<K: Kernel>(
        &mut self,
        name: &'static str,
        shape: impl Fn(&mut ShapeContext) -> Result<()> + Send + Sync + 'static,
        make: impl Fn(&NodeInfo) -> Result<K> + Send + Sync + 'static,
    ) -> &mut Op {
        self.insert(name, Box::new(shape), Some(Box::new(move |node| Ok(Box::new(make(node)?)))))
    }

    /// Adds an op whose kernel needs nothing parsed.
    pub fn add_fn(
        &mut self,
        name: &'static str,
        shape: fn(&mut ShapeContext) -> Result<()>,
        run: fn(&mut Context) -> Result<()>,
    ) -> &mut Op {
        self.add(name, shape, move |_| Ok(run))
    }

    /// Adds a shape rule without a kernel.
    pub fn add_shape(&mut self, name: &'static str, shape: fn(&mut ShapeContext) -> Result<()>) -> &mut Op {
        self.insert(name, Box::new(shape), None)
    }

    #[inline(never)]
    fn insert(&mut self, name: &'static str, shape: ShapeRule, make: Option<Constructor>) -> &mut Op {
        let op = Op { shape, make, types: Vec::new(), waits: false, planned: false, impure: false };
        self.ops.entry(name).insert(op).into_mut()
    }

    pub fn get(&self, name: &str) -> Option<&Op> {
        self.ops.get(name)
    }

    /// The ops that can run, sorted by name.
    pub fn runnable(&self) -> Vec<(&'static str, &Op)> {
        let mut ops: Vec<_> = self.ops.iter().filter(|(_, op)| op.can_run()).map(|(&name, op)| (name, op)).collect();
        ops.sort_unstable_by_key(|&(name, _)| name);
        ops
    }
}
