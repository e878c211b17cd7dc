//! The table of op types, each with its shape rule and the constructor of its kernel.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use ferroflow_proto::OpDef;
use ferroflow_tensor::{DType, DTypeSet, Result, Tensor, Variant, ensure, status};

use parking_lot::RwLock;

use super::name_table::NameTable;
use super::{Context, Kernel, ShapeContext};
use crate::graph::{Attrs, NodeInfo, attr_type, get_attr};

type ShapeRule = Box<dyn Fn(&mut ShapeContext) -> Result<()> + Send + Sync>;
type Constructor = Box<dyn Fn(&NodeInfo) -> Result<Box<dyn Kernel>> + Send + Sync>;

/// Makes a variant from the metadata and the tensors that it was serialised as.
pub type VariantDecoder = fn(&[u8], Vec<Tensor>) -> Result<Variant>;

/// What plugins and the host have added to one op type. It may gain kernels, but never loses one.
pub trait Extension: Send + Sync {
    /// The shape rule, which is used where we have none.
    fn infer(&self, cx: &mut ShapeContext) -> Result<()>;

    /// Whether any of the kernels may wait.
    fn may_wait(&self) -> bool;

    /// The number of the kernel for a node with these attributes. `None` picks the built-in kernel,
    /// which is a candidate only if `is_builtin`.
    fn select(&self, attrs: &Attrs, is_builtin: bool) -> Result<Option<usize>>;

    /// Makes the kernel that [`select`](Self::select) has picked.
    fn kernel(&self, selected: usize, node: &NodeInfo) -> Result<Box<dyn Kernel>>;
}

/// The shape rule, the kernel and the flags of one op type.
pub struct Op {
    shape: ShapeRule,
    constructor: Option<Constructor>,
    type_limits: Vec<(&'static str, DTypeSet)>,
    waits: bool,
    planned: bool,
    impure: bool,
    extension: OnceLock<Arc<dyn Extension>>,
}

impl Op {
    fn new(shape: ShapeRule, constructor: Option<Constructor>) -> Op {
        Op {
            shape,
            constructor,
            type_limits: Vec::new(),
            waits: false,
            planned: false,
            impure: false,
            extension: OnceLock::new(),
        }
    }

    /// Narrows a type attribute to the dtypes that the kernel takes, where the op's definition
    /// allows more.
    pub fn types(&mut self, attr: &'static str, dtypes: DTypeSet) -> &mut Op {
        self.type_limits.push((attr, dtypes));
        self
    }

    /// Says that the kernel may call [`Context::wait_for`].
    pub fn waits(&mut self) -> &mut Op {
        self.waits = true;
        self
    }

    /// Says that the kernel reads or changes state, such as a file, although the op's definition
    /// does not.
    pub fn impure(&mut self) -> &mut Op {
        self.impure = true;
        self
    }

    /// Says that the planner carries the op out itself, without a kernel.
    pub fn planned(&mut self) -> &mut Op {
        self.planned = true;
        self
    }

    /// What [`types`](Self::types) has set, by attribute.
    pub fn type_limits(&self) -> &[(&'static str, DTypeSet)] {
        &self.type_limits
    }

    /// Whether a kernel of this op may return a future instead of its outputs.
    pub fn may_wait(&self) -> bool {
        self.waits
            || self
                .extension
                .get()
                .is_some_and(|extension| extension.may_wait())
    }

    /// Whether there is a kernel of ours or of a plugin, or the planner carries the op out.
    pub fn can_run(&self) -> bool {
        self.is_built_in() || self.is_extended()
    }

    fn is_built_in(&self) -> bool {
        self.constructor.is_some() || self.planned
    }

    /// Whether a plugin or the host has registered anything for this op.
    pub fn is_extended(&self) -> bool {
        self.extension.get().is_some()
    }

    /// Fails unless a kernel takes these attributes. Returns whether that kernel comes from the
    /// extension.
    pub fn check(&self, op: &str, attrs: &Attrs) -> Result<bool> {
        self.select(op, attrs).map(|selected| selected.is_some())
    }

    /// Checks the attributes against the limits that [`types`](Self::types) has set.
    fn check_types(&self, op: &str, attrs: &Attrs) -> Result<()> {
        for &(attr, dtypes) in &self.type_limits {
            let dtype = get_attr(attrs, attr)?;
            ensure!(
                dtypes.contains(dtype),
                "No OpKernel was registered to support Op '{op}' with {attr}={dtype}"
            );
        }
        Ok(())
    }

    /// The extension and the number of its kernel for these attributes, or `None` for the built-in
    /// kernel.
    fn select(&self, op: &str, attrs: &Attrs) -> Result<Option<(&dyn Extension, usize)>> {
        let fits = self.check_types(op, attrs);
        let Some(extension) = self.extension.get() else {
            return fits.map(|()| None);
        };
        let selected = extension.select(attrs, self.is_built_in() && fits.is_ok())?;
        Ok(selected.map(|selected| (&**extension, selected)))
    }

    /// Whether a node of this op may read or change state, or wait. A plugin's kernel may do
    /// anything. The functions that the node names are not examined.
    pub fn has_effects(&self, def: &OpDef) -> bool {
        let takes_ref = def.input_arg.iter().any(|arg| arg.is_ref);
        self.waits || self.impure || self.is_extended() || def.is_stateful || takes_ref
    }

    /// Whether the node's kernel only maps values to values, so that it may run early, once, or not
    /// at all.
    pub fn is_pure(&self, node: &NodeInfo) -> bool {
        let mut ports = node.inputs.iter().chain(&node.outputs);
        let mut attrs = node.attrs.values().filter_map(|attr| attr.value.as_ref());
        (self.constructor.is_some() || self.is_extended())
            && !self.may_wait()
            && !self.impure
            && !node.def.is_stateful
            && !ports.any(|port| port.is_ref || port.dtype == DType::Resource)
            && !attrs.any(|value| attr_type(value).contains("func"))
    }

    /// Runs the shape rule.
    pub fn infer(&self, cx: &mut ShapeContext) -> Result<()> {
        (self.shape)(cx)
    }

    /// Makes the kernel for a node.
    pub fn kernel(&self, node: &NodeInfo) -> Result<Box<dyn Kernel>> {
        let op = node.op();
        if let Some((extension, selected)) = self.select(op, &node.attrs)? {
            return extension.kernel(selected, node);
        }
        match &self.constructor {
            Some(constructor) => constructor(node),
            None => Err(status!(
                Unimplemented,
                "Ferroflow has no kernel for op {op}"
            )),
        }
    }
}

/// Ops by type name.
pub struct Registry {
    ops: NameTable<Op>,
    /// The ops that have nothing but an extension. Only a name that `ops` lacks takes the lock.
    added: RwLock<BTreeMap<Box<str>, &'static Op>>,
    variant_decoders: BTreeMap<&'static str, VariantDecoder>,
}

static GLOBAL: OnceLock<Registry> = OnceLock::new();

impl Registry {
    /// The process's registry, which the first call builds.
    pub fn init_global(build: impl FnOnce() -> Registry) -> &'static Registry {
        GLOBAL.get_or_init(build)
    }

    /// The process's registry. It exists by the time that there is a graph or a kernel.
    pub fn global() -> Option<&'static Registry> {
        GLOBAL.get()
    }

    /// An empty registry with room for `ops` op types. Growing the table as they are added would be
    /// a good part of the time to a first result.
    pub fn with_capacity(ops: usize) -> Registry {
        Registry {
            ops: NameTable::with_capacity(ops),
            added: RwLock::default(),
            variant_decoders: BTreeMap::new(),
        }
    }

    /// Adds an op whose kernel is made from its node: `ops.add("TopKV2", shape, TopK::new)`.
    pub fn add<K: Kernel>(
        &mut self,
        name: &'static str,
        shape: impl Fn(&mut ShapeContext) -> Result<()> + Send + Sync + 'static,
        constructor: impl Fn(&NodeInfo) -> Result<K> + Send + Sync + 'static,
    ) -> &mut Op {
        let boxed: Constructor = Box::new(move |node| Ok(Box::new(constructor(node)?)));
        self.insert(name, Box::new(shape), Some(boxed))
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
    pub fn add_shape(
        &mut self,
        name: &'static str,
        shape: fn(&mut ShapeContext) -> Result<()>,
    ) -> &mut Op {
        self.insert(name, Box::new(shape), None)
    }

    #[inline(never)]
    fn insert(
        &mut self,
        name: &'static str,
        shape: ShapeRule,
        constructor: Option<Constructor>,
    ) -> &mut Op {
        self.ops.insert(name, Op::new(shape, constructor))
    }

    /// Says how to read the variants whose serialised form has this type name.
    pub fn add_variant(&mut self, type_name: &'static str, decode: VariantDecoder) {
        self.variant_decoders.insert(type_name, decode);
    }

    /// The variant that was serialised as these parts.
    pub fn decode_variant(
        &self,
        type_name: &str,
        metadata: &[u8],
        tensors: Vec<Tensor>,
    ) -> Result<Variant> {
        if type_name.is_empty() {
            return Ok(Variant::default());
        }
        match self.variant_decoders.get(type_name) {
            Some(decode) => decode(metadata, tensors),
            None => Err(status!(
                Unimplemented,
                "a variant of type {type_name} cannot be read from a TensorProto"
            )),
        }
    }

    /// Gives an op its one extension, for the rest of the process.
    pub fn extend(&self, name: &str, extension: Arc<dyn Extension>) {
        let op = self.ops.get(name).unwrap_or_else(|| {
            let owner = extension.clone();
            let shape: ShapeRule = Box::new(move |cx| owner.infer(cx));
            let new_op = || &*Box::leak(Box::new(Op::new(shape, None)));
            self.added.write().entry(name.into()).or_insert_with(new_op)
        });
        op.extension.get_or_init(|| extension);
    }

    pub fn get(&self, name: &str) -> Option<&Op> {
        self.ops
            .get(name)
            .or_else(|| self.added.read().get(name).copied())
    }

    /// The ops that can run without a plugin, sorted by name.
    pub fn runnable(&self) -> Vec<(&'static str, &Op)> {
        let mut ops: Vec<_> = self.ops.iter().filter(|(_, op)| op.is_built_in()).collect();
        ops.sort_unstable_by_key(|&(name, _)| name);
        ops
    }
}

#[cfg(test)]
mod tests {
    use ferroflow_tensor::Code;

    use super::*;
    use crate::attrs;
    use crate::graph::builtin_op;
    use crate::kernel::shapes;

    fn registry() -> Registry {
        let mut ops = Registry::with_capacity(0);
        ops.add_fn("Neg", shapes::unchanged, |_| Ok(()))
            .types("T", DTypeSet::FLOAT);
        ops.add_fn("Abs", shapes::unchanged, |_| Ok(())).impure();
        ops.add_shape("Sign", shapes::unchanged);
        ops
    }

    fn node(op: &str, dtype: DType) -> NodeInfo {
        let def = builtin_op(op).unwrap().clone();
        NodeInfo::new("n".into(), def, attrs!["T" => dtype]).unwrap()
    }

    #[test]
    fn a_kernel_is_made_only_for_its_dtypes() {
        let ops = registry();
        let cases = [
            ("Neg", DType::Float, None),
            ("Neg", DType::Int32, Some(Code::InvalidArgument)),
            ("Sign", DType::Float, Some(Code::Unimplemented)),
        ];
        for (op, dtype, expected) in cases {
            let kernel = ops.get(op).unwrap().kernel(&node(op, dtype));
            assert_eq!(kernel.err().map(|status| status.code()), expected);
        }
    }

    #[test]
    fn only_a_kernel_without_effects_is_pure() {
        let ops = registry();
        for (op, expected) in [("Neg", true), ("Abs", false), ("Sign", false)] {
            let is_pure = ops.get(op).unwrap().is_pure(&node(op, DType::Float));
            assert_eq!(is_pure, expected, "{op}");
        }
    }
}
