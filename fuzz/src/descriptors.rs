//! The schemas of `DecodeProtoV2` and `EncodeProto`. The first two bytes of an input pick a recorded
//! case and one of its steps, and the rest takes the place of its descriptors.

use std::sync::LazyLock;

use ferroflow::{Graph, Session};
use ferroflow_proto::attr_value::Value;
use ferroflow_proto::{Bytes, GraphDef, Message};

use crate::{Seeds, cases};

const SCHEME: &[u8] = b"bytes://";

static CASES: LazyLock<Vec<cases::Case>> = LazyLock::new(|| cases::family("protobufs"));

/// The attributes that hold descriptors.
fn sources(graph: &mut GraphDef) -> impl Iterator<Item = &mut Bytes> {
    let attrs = graph
        .node
        .iter_mut()
        .filter_map(|node| node.attr.get_mut("descriptor_source"));
    attrs.filter_map(|attr| match &mut attr.value {
        Some(Value::S(source)) if source.starts_with(SCHEME) => Some(source),
        _ => None,
    })
}

pub fn fuzz(input: &[u8]) {
    let [number, step, descriptors @ ..] = input else {
        return;
    };
    let case = &CASES[usize::from(*number) % CASES.len()];
    let mut definition = GraphDef::decode(&*case.graph).unwrap();
    for source in sources(&mut definition) {
        *source = [SCHEME, descriptors].concat().into();
    }
    let graph = Graph::from_graph_def(&definition.encode_to_vec()).unwrap();
    let session = Session::new(&graph, &cases::options()).unwrap();
    // Each step parses the schema again, so running them all would be slow.
    let step = &case.steps[usize::from(*step) % case.steps.len()];
    let fetches = Vec::from_iter(step.fetches.iter().map(String::as_str));
    _ = session.run(&[], &fetches, &[]);
}

pub fn seeds() -> Seeds {
    let mut seeds = Vec::new();
    for (case, number) in CASES.iter().zip(0..=u8::MAX) {
        let mut definition = GraphDef::decode(&*case.graph).unwrap();
        let Some(source) = sources(&mut definition).next() else {
            continue;
        };
        for step in (0..=u8::MAX).take(case.steps.len()) {
            seeds.push([&[number, step], &source[SCHEME.len()..]].concat());
        }
    }
    seeds
}
