//! Reading and writing chosen fields of any protobuf message whose schema is known.

mod decode;
mod descriptors;
mod encode;
mod schema;

use ferroflow_core::prelude::Registry;

pub(crate) fn register(ops: &mut Registry) {
    ops.add("DecodeProtoV2", decode::shape, decode::Decoder::new);
    ops.add("EncodeProto", encode::shape, encode::Encoder::new);
}
