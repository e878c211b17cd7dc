//! Builds a node argument by argument, inferring the attributes that its inputs imply.

use std::collections::BTreeSet;

use ferroflow_core::graph::{
    Attrs, COLOCATION_ATTR, COLOCATION_PREFIX, Graph, NodeId, NodeInfo, Port, ToAttr,
    check_deprecation, get_attr,
};
use ferroflow_proto::op_def::ArgDef;
use ferroflow_proto::{AttrValue, Bytes};
use ferroflow_tensor::{DType, Result, Status, bail, ensure, status};
use smallvec::SmallVec;

/// A node that is not in a graph yet. A mistake is kept until [`finish`](Self::finish) reports it.
#[derive(Default)]
pub struct NodeBuilder {
    name: String,
    op: String,
    pub device: String,
    inputs: SmallVec<[Port; 4]>,
    /// For each argument so far, its length if it was given as a list.
    arguments: SmallVec<[Option<usize>; 4]>,
    control_inputs: Vec<NodeId>,
    attrs: Attrs,
    colocation: BTreeSet<Bytes>,
    error: Option<Status>,
}

impl NodeBuilder {
    pub fn new(op: &str, name: &str) -> Self {
        Self {
            op: op.into(),
            name: name.into(),
            ..Self::default()
        }
    }

    /// Gives the op's next argument, which is one tensor.
    pub fn input(&mut self, port: Port) -> &mut Self {
        self.inputs.push(port);
        self.arguments.push(None);
        self
    }

    /// Gives the op's next argument, which is a list.
    pub fn input_list(&mut self, ports: &[Port]) -> &mut Self {
        self.inputs.extend_from_slice(ports);
        self.arguments.push(Some(ports.len()));
        self
    }

    /// Makes the node run after another.
    pub fn control_input(&mut self, node: NodeId) -> &mut Self {
        self.control_inputs.push(node);
        self
    }

    /// Asks for the device of the node called `name`.
    pub fn colocate_with(&mut self, name: &str) -> &mut Self {
        self.colocation
            .insert(format!("{COLOCATION_PREFIX}{name}").into());
        self
    }

    /// Setting an attribute to two different values is an error, except that the colocation list is
    /// replaced.
    pub fn attr(&mut self, name: &str, value: impl ToAttr) -> &mut Self {
        if let Err(status) = self.set(name, value.to_attr()) {
            self.fail(status);
        }
        self
    }

    /// Makes [`finish`](Self::finish) fail.
    pub fn fail(&mut self, status: Status) {
        self.error.get_or_insert(status);
    }

    fn set(&mut self, name: &str, value: AttrValue) -> Result<()> {
        if name == COLOCATION_ATTR {
            let attrs = Attrs::from([(name.into(), value)]);
            let entries: Vec<Bytes> = get_attr(&attrs, name)?;
            self.colocation = entries.into_iter().collect();
            return Ok(());
        }
        match self.attrs.get(name) {
            None => _ = self.attrs.insert(name.into(), value),
            Some(known) if *known == value => {}
            Some(known) => {
                bail!(
                    "Inconsistent values for attr '{name}' {} vs. {}",
                    summary(known),
                    summary(&value)
                )
            }
        }
        Ok(())
    }

    /// Adds the node to `graph`, or leaves that as it was. Either way the builder is spent.
    pub fn finish(&mut self, graph: &mut Graph) -> Result<NodeId> {
        let info = self.info(graph)?;
        graph.add(info, &self.inputs, std::mem::take(&mut self.control_inputs))
    }

    fn info(&mut self, graph: &Graph) -> Result<NodeInfo> {
        let name = std::mem::take(&mut self.name);
        let op = std::mem::take(&mut self.op);
        // TensorFlow reports every fault of a description with this one code.
        let invalid = |status: Status| {
            status!("{status} while building NodeDef '{name}' using Op<name={op}>")
        };
        let def = graph.library.op_def(&op).map_err(invalid)?;
        self.infer_attrs(graph, &def.input_arg).map_err(invalid)?;
        check_deprecation(&def, graph.versions.producer)?;

        let mut attrs = std::mem::take(&mut self.attrs);
        if !self.colocation.is_empty() {
            let entries: Vec<_> = self.colocation.iter().cloned().collect();
            attrs.insert(COLOCATION_ATTR.into(), entries.to_attr());
        }
        let mut info = NodeInfo::new(name, def, attrs)?;
        info.device.clone_from(&self.device);
        Ok(info)
    }

    fn infer_attrs(&mut self, graph: &Graph, args: &[ArgDef]) -> Result<()> {
        if let Some(status) = self.error.take() {
            return Err(status);
        }
        let given = self.arguments.len();
        let wanted = args.len();
        ensure!(
            given == wanted,
            "{given} inputs specified of {wanted} inputs in Op"
        );

        let dtypes = self
            .inputs
            .iter()
            .map(|&port| Ok(graph.port_type(port)?.dtype))
            .collect::<Result<SmallVec<[DType; 8]>>>()?;
        let mut rest = &dtypes[..];
        for (arg, len) in args.iter().zip(std::mem::take(&mut self.arguments)) {
            let name = &arg.name;
            let is_list = !arg.number_attr.is_empty() || !arg.type_list_attr.is_empty();
            ensure!(
                len.is_some() || !is_list,
                "Single tensor passed to '{name}', expected list"
            );
            ensure!(
                len.is_none() || is_list,
                "List provided to input '{name}' when single Tensor expected"
            );
            let (own, later) = rest.split_at(len.unwrap_or(1));
            self.infer_from_argument(arg, own)?;
            rest = later;
        }
        Ok(())
    }

    /// Sets the attributes that the dtypes of one argument's tensors imply.
    fn infer_from_argument(&mut self, arg: &ArgDef, dtypes: &[DType]) -> Result<()> {
        // Most arguments have no fixed dtype, and an error for each would cost a tenth of a node.
        if arg.r#type != 0
            && let Ok(wanted) = DType::from_i32(arg.r#type)
            && let Some(given) = dtypes.iter().find(|&&given| given != wanted)
        {
            bail!("Input '{}' passed {given} expected {wanted}", arg.name);
        }
        if !arg.number_attr.is_empty() {
            self.set(&arg.number_attr, (dtypes.len() as i64).to_attr())?;
        }
        if !arg.type_list_attr.is_empty() {
            self.set(&arg.type_list_attr, dtypes.to_vec().to_attr())?;
        }
        if !arg.type_attr.is_empty()
            && let Some(first) = dtypes.first()
        {
            self.set(&arg.type_attr, first.to_attr())?;
        }
        Ok(())
    }
}

/// A value in the text format, cut short because it may be a large tensor.
fn summary(value: &AttrValue) -> String {
    let text = ferroflow_proto::text::print_line("tensorflow.AttrValue", value).unwrap_or_default();
    text.chars().take(80).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::graph_with_inputs;

    #[test]
    fn a_list_implies_its_length_and_dtype() -> Result<()> {
        let (mut graph, x, _) = graph_with_inputs()?;
        let id = NodeBuilder::new("AddN", "sum")
            .input_list(&[x; 3])
            .finish(&mut graph)?;
        assert_eq!(graph.node(id).info.attr("N"), Ok(3i64));
        assert_eq!(graph.node(id).info.attr("T"), Ok(DType::Float));
        Ok(())
    }

    #[test]
    fn inputs_that_do_not_fit_the_op_are_refused() -> Result<()> {
        let (mut graph, x, flag) = graph_with_inputs()?;
        let cases: [(&str, &[Port], &str); 4] = [
            ("Neg", &[x, x], "2 inputs specified of 1"),
            ("AddN", &[x], "expected list"),
            ("LogicalNot", &[x], "passed float expected bool"),
            ("Equal", &[x, flag], "Inconsistent values for attr 'T'"),
        ];
        for (op, inputs, words) in cases {
            let mut node = NodeBuilder::new(op, "n");
            for &input in inputs {
                node.input(input);
            }
            let error = node.finish(&mut graph).unwrap_err();
            assert!(error.message().contains(words), "{error}");
        }
        Ok(())
    }
}
