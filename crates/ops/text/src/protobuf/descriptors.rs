//! Reads a user's `FileDescriptorSet`.
//!
//! prost-reflect trusts its input as if protoc had written it, and panics or recurses without end on
//! some that is not. So the descriptors are checked first, and what the ops do not need is removed.

use std::collections::HashMap;

use ferroflow_core::prelude::*;
use ferroflow_proto::prost_reflect::DescriptorPool;
use ferroflow_proto::prost_reflect::prost_types::field_descriptor_proto::{Label, Type};
use ferroflow_proto::prost_reflect::prost_types::{
    DescriptorProto, EnumDescriptorProto, FieldDescriptorProto, FileDescriptorProto,
    FileDescriptorSet,
};
use ferroflow_proto::{Message, text};

use super::schema::EXPANSION;
use crate::strings::excerpt;

/// The most files that one file may reach through public imports, counting each path.
const MAX_PUBLIC_IMPORTS: usize = 1000;

/// The schemas of a serialised `FileDescriptorSet`.
pub fn read_descriptors(descriptors: &[u8]) -> Result<DescriptorPool> {
    require_room(descriptors.len(), EXPANSION, "reading protobuf descriptors")?;
    let mut set = FileDescriptorSet::decode(descriptors).map_err(invalid)?;
    check_public_imports(&set.file)?;
    set.file.iter_mut().try_for_each(clean_file)?;
    text::pool_of(&set.encode_to_vec()).map_err(invalid)
}

fn invalid(error: impl std::fmt::Display) -> Status {
    status!("descriptor_source is not a valid FileDescriptorSet: {error}")
}

/// As in TensorFlow, a file must come after those that it imports, which rules out a cycle.
fn check_public_imports(files: &[FileDescriptorProto]) -> Result<()> {
    let mut reach_of = HashMap::new();
    for file in files {
        let name = excerpt(file.name().as_bytes());
        let mut reach = 0;
        for &index in &file.public_dependency {
            let import = file.dependency.get(index as usize);
            let Some(theirs) = import.and_then(|import| reach_of.get(import.as_str())) else {
                bail!("the file {name} has a public import that does not come before it");
            };
            reach += 1 + theirs;
            ensure!(
                reach <= MAX_PUBLIC_IMPORTS,
                "the file {name} reaches over {MAX_PUBLIC_IMPORTS} files through public imports"
            );
        }
        reach_of.entry(file.name()).or_insert(reach);
    }
    Ok(())
}

fn clean_file(file: &mut FileDescriptorProto) -> Result<()> {
    if let Some(syntax) = &file.syntax {
        ensure!(
            syntax == "proto2" || syntax == "proto3",
            Unimplemented,
            "descriptors of the syntax {} cannot be read",
            excerpt(syntax.as_bytes())
        );
    }
    file.options = None;
    file.source_code_info = None;
    file.service.clear();
    file.enum_type.iter_mut().for_each(clean_enum);
    file.extension.iter_mut().try_for_each(clean_field)?;
    file.message_type.iter_mut().try_for_each(clean_message)
}

/// The decoder has limited the nesting, and so this recursion.
fn clean_message(message: &mut DescriptorProto) -> Result<()> {
    if let Some(options) = &mut message.options {
        options.uninterpreted_option.clear();
        ensure!(
            !options.map_entry() || is_map_entry(&message.field),
            "the map entry {} needs a key of a simple type and a value, numbered 1 and 2",
            excerpt(message.name().as_bytes())
        );
    }
    for range in &mut message.extension_range {
        range.options = None;
    }
    for oneof in &mut message.oneof_decl {
        oneof.options = None;
    }
    message.enum_type.iter_mut().for_each(clean_enum);
    message.field.iter_mut().try_for_each(clean_field)?;
    message.extension.iter_mut().try_for_each(clean_field)?;
    message.nested_type.iter_mut().try_for_each(clean_message)
}

fn is_map_entry(fields: &[FieldDescriptorProto]) -> bool {
    use Type::{Bytes, Double, Enum, Float, Group, Message};
    let [key, value] = fields else {
        return false;
    };
    let is_repeated = |field: &FieldDescriptorProto| field.label() == Label::Repeated;
    [key.number(), value.number()] == [1, 2]
        && !fields.iter().any(is_repeated)
        && key.type_name().is_empty()
        && !matches!(
            key.r#type(),
            Bytes | Double | Enum | Float | Group | Message
        )
}

fn clean_enum(enumeration: &mut EnumDescriptorProto) {
    if let Some(options) = &mut enumeration.options {
        options.uninterpreted_option.clear();
    }
    for value in &mut enumeration.value {
        value.options = None;
    }
}

fn clean_field(field: &mut FieldDescriptorProto) -> Result<()> {
    if let Some(options) = &mut field.options {
        options.uninterpreted_option.clear();
    }
    ensure!(
        field.r#type() != Type::Bytes || has_safe_escapes(field.default_value().as_bytes()),
        "the default of the field {} has an invalid escape",
        excerpt(field.name().as_bytes())
    );
    Ok(())
}

/// Whether each octal escape fits a byte, and no hexadecimal one runs into a longer character.
fn has_safe_escapes(mut text: &[u8]) -> bool {
    while !text.is_empty() {
        text = match text {
            [b'\\', b'4'..=b'7', b'0'..=b'7', b'0'..=b'7', ..] => return false,
            [b'\\', b'x' | b'X', high, low, ..] if ![*high, *low].is_ascii() => return false,
            [b'\\', _, rest @ ..] => rest,
            _ => &text[1..],
        };
    }
    true
}

#[cfg(test)]
mod tests {
    use ferroflow_proto::prost_reflect::prost_types::MessageOptions;

    use super::*;

    fn field(number: i32, kind: Type) -> FieldDescriptorProto {
        FieldDescriptorProto {
            name: Some(format!("field_{number}")),
            number: Some(number),
            r#type: Some(kind.into()),
            ..Default::default()
        }
    }

    fn read(file: Vec<FileDescriptorProto>) -> Result<DescriptorPool> {
        read_descriptors(&FileDescriptorSet { file }.encode_to_vec())
    }

    /// Reads a schema with a nested message of these fields.
    fn read_nested(field: Vec<FieldDescriptorProto>, is_map_entry: bool) -> Result<DescriptorPool> {
        let options = MessageOptions {
            map_entry: Some(is_map_entry),
            ..Default::default()
        };
        let inner = DescriptorProto {
            name: Some("Inner".into()),
            field,
            options: Some(options),
            ..Default::default()
        };
        let outer = DescriptorProto {
            name: Some("Outer".into()),
            nested_type: vec![inner],
            ..Default::default()
        };
        read(vec![FileDescriptorProto {
            name: Some("a.proto".into()),
            message_type: vec![outer],
            ..Default::default()
        }])
    }

    fn assert_refused(outcome: Result<DescriptorPool>, words: &str) {
        let error = outcome.unwrap_err();
        assert!(error.message().contains(words), "{error}");
    }

    #[test]
    fn a_bad_escape_in_a_default_is_refused() {
        let with_default = |kind, default: &str| {
            let mut field = field(1, kind);
            field.default_value = Some(default.into());
            read_nested(vec![field], false)
        };
        for default in [r"\400", r"a\777", r"\x4é", r"\x€"] {
            assert_refused(with_default(Type::Bytes, default), "invalid escape");
            assert!(with_default(Type::String, default).is_ok());
        }
        for default in [r"\377", r"\\777", r"\77", r"\x41é"] {
            assert!(with_default(Type::Bytes, default).is_ok());
        }
    }

    #[test]
    fn a_map_entry_needs_a_key_and_a_value() {
        let entry = |key, number| vec![field(1, key), field(number, Type::Float)];
        assert!(read_nested(entry(Type::String, 2), true).is_ok());
        for fields in [Vec::new(), entry(Type::Float, 2), entry(Type::Int32, 3)] {
            assert_refused(read_nested(fields, true), "map entry");
        }
    }

    #[test]
    fn public_imports_may_neither_loop_nor_multiply() {
        let file = |number: usize, imports: std::ops::Range<usize>| FileDescriptorProto {
            name: Some(format!("{number}.proto")),
            public_dependency: (0..imports.len() as i32).collect(),
            dependency: imports.map(|import| format!("{import}.proto")).collect(),
            ..Default::default()
        };
        assert_refused(read(vec![file(0, 0..1)]), "does not come before");
        let each_imports_all = |count| (0..count).map(|number| file(number, 0..number)).collect();
        assert!(read(each_imports_all(5)).is_ok());
        assert_refused(read(each_imports_all(60)), "over 1000 files");
    }
}
