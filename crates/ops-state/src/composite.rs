//! An extension type, such as a ragged tensor, packed into one variant.

use ferroflow_core::prelude::*;
use ferroflow_proto::{Bytes, Message, TypeSpecProto};

pub(crate) fn register(ops: &mut Registry) {
    ops.add("CompositeTensorVariantFromComponents", shapes::scalars, pack);
    ops.add("CompositeTensorVariantToComponents", shapes::unknown, unpack);
}

struct Composite {
    metadata: Bytes,
    type_spec: TypeSpecProto,
    components: Vec<Tensor>,
}

impl VariantValue for Composite {
    fn type_name(&self) -> &'static str {
        "CompositeTensorVariant"
    }

    fn encode(&self) -> Result<(Vec<u8>, Vec<Tensor>)> {
        Ok((self.metadata.to_vec(), self.components.clone()))
    }
}

/// The attribute is a message whose one field is the type. Equal types need not have equal bytes.
fn type_of(node: &NodeInfo) -> Result<(Bytes, TypeSpecProto)> {
    let (metadata, mut type_spec) = (node.attr::<Bytes>("metadata")?, TypeSpecProto::default());
    for field in ferroflow_proto::wire::delimited_fields(&metadata) {
        let merged = field.and_then(|(_, range)| type_spec.merge(metadata.slice(range)));
        merged.map_err(|error| status!("Error parsing metadata: {error}"))?;
    }
    Ok((metadata, type_spec))
}

fn pack(node: &NodeInfo) -> Result<impl Kernel + use<>> {
    let (metadata, type_spec) = type_of(node)?;
    kernel(move |cx| {
        let components = (0..cx.input_count()).map(|index| cx.take_input(index)).collect();
        let composite = Composite { metadata: metadata.clone(), type_spec: type_spec.clone(), components };
        cx.set_output(0, Tensor::scalar(Variant::new(composite))?)
    })
}

fn unpack(node: &NodeInfo) -> Result<impl Kernel + use<>> {
    let expected = type_of(node)?.1;
    kernel(move |cx| {
        let composite: &Composite = cx.input(0).as_single::<Variant>("encoded")?.get()?;
        let (wanted, held) = (&expected.type_spec_class_name, &composite.type_spec.type_spec_class_name);
        ensure!(
            composite.type_spec == expected,
            "Expected a {wanted} of the given spec, but encoded is another {held}"
        );
        let count = composite.components.len();
        ensure!(count == cx.output_count(), "Encoded value has {count} components; expected {}", cx.output_count());
        cx.set_outputs(composite.components.iter().cloned())
    })
}
