//! Finds a message's fields in its descriptor, and converts their values from and to the wire.
//!
//! Between the wire and a tensor, a number of any type is 64 bits: a sign-extended integer, or a
//! double.

use ferroflow_core::prelude::*;
use ferroflow_files::{fs, path};
use ferroflow_proto::prost::encoding::WireType;
use ferroflow_proto::prost_reflect::{Kind, MessageDescriptor, Value};
use ferroflow_proto::{Bytes, text};

use super::descriptors::read_descriptors;

/// About how many times larger descriptors and dynamic messages are in memory than serialised.
pub const EXPANSION: usize = 64;

/// The descriptor that a node's `descriptor_source` and `message_type` name.
pub fn message_type(node: &NodeInfo) -> Result<MessageDescriptor> {
    let source: Bytes = node.attr("descriptor_source")?;
    let pool = if source.is_empty() || source == "local://" {
        text::pool().map_err(|error| status!(Internal, "{error}"))?
    } else if let Some(inline) = source.strip_prefix(b"bytes://") {
        read_descriptors(inline)?
    } else {
        read_descriptors(&fs::read(path::from_bytes(&source)?)?)?
    };
    let name: String = node.attr("message_type")?;
    pool.get_message_by_name(&name)
        .ok_or_else(|| status!("No descriptor found for message type {name}"))
}

/// What the ops need to know of a field or an extension.
pub struct Field {
    pub number: u32,
    pub kind: Kind,
    pub wire_type: WireType,
    pub is_repeated: bool,
    pub is_packed: bool,
    pub default: Value,
}

impl Field {
    /// The fields of a node's `field_names`, which must suit these dtypes.
    pub fn all(
        node: &NodeInfo,
        message: &MessageDescriptor,
        dtypes: &[DType],
    ) -> Result<Vec<Field>> {
        let names: Vec<String> = node.attr("field_names")?;
        ensure!(
            names.len() == dtypes.len(),
            "there are {} field_names for {} dtypes",
            names.len(),
            dtypes.len()
        );
        let mut fields = Vec::new();
        for (name, dtype) in names.iter().zip(dtypes) {
            let field = Field::find(message, name)?;
            ensure!(
                field.dtypes().contains(dtype),
                "field {name} takes {:?}, not {dtype}",
                field.dtypes()
            );
            fields.push(field);
        }
        Ok(fields)
    }

    /// An extension goes by its full name.
    pub fn find(message: &MessageDescriptor, name: &str) -> Result<Field> {
        // The two kinds of descriptor have the same methods, but no trait in common.
        macro_rules! describe {
            ($field:ident) => {{
                let kind = $field.kind();
                let is_repeated = $field.is_list() || $field.is_map();
                Field {
                    number: $field.number(),
                    wire_type: if $field.is_group() {
                        WireType::StartGroup
                    } else {
                        kind.wire_type()
                    },
                    is_repeated,
                    is_packed: $field.is_packed(),
                    default: if is_repeated {
                        Value::default_value(&kind)
                    } else {
                        $field.default_value()
                    },
                    kind,
                }
            }};
        }
        if let Some(field) = message.get_field_by_name(name) {
            return Ok(describe!(field));
        }
        match message.get_extension_by_full_name(name) {
            Some(extension) => Ok(describe!(extension)),
            None => bail!(
                "Unknown field: {name} in message type {}",
                message.full_name()
            ),
        }
    }

    /// The dtypes that a tensor of this field's values may have.
    fn dtypes(&self) -> &'static [DType] {
        match self.kind {
            Kind::Double => &[DType::Double],
            Kind::Float => &[DType::Float, DType::Double],
            Kind::Int32 | Kind::Sint32 | Kind::Sfixed32 => &[DType::Int32, DType::Int64],
            Kind::Int64 | Kind::Sint64 | Kind::Sfixed64 => &[DType::Int64],
            Kind::Uint32 | Kind::Fixed32 => &[DType::UInt32, DType::UInt64],
            Kind::Uint64 | Kind::Fixed64 => &[DType::UInt64],
            Kind::Bool => &[DType::Bool],
            Kind::Enum(_) => &[DType::Int32],
            Kind::String | Kind::Bytes | Kind::Message(_) => &[DType::String],
        }
    }

    pub fn is_number(&self) -> bool {
        self.dtypes() != [DType::String]
    }

    /// The dtype whose bits hold the field's numbers.
    pub fn wide_dtype(&self) -> DType {
        match self.kind {
            Kind::Double | Kind::Float => DType::Double,
            Kind::Uint32 | Kind::Fixed32 | Kind::Uint64 | Kind::Fixed64 => DType::UInt64,
            _ => DType::Int64,
        }
    }

    pub fn default_number(&self) -> u64 {
        match self.default {
            Value::Bool(value) => value.into(),
            Value::I32(value) | Value::EnumNumber(value) => value as u64,
            Value::I64(value) => value as u64,
            Value::U32(value) => value.into(),
            Value::U64(value) => value,
            Value::F32(value) => f64::from(value).to_bits(),
            Value::F64(value) => value.to_bits(),
            _ => 0,
        }
    }

    pub fn default_bytes(&self) -> &[u8] {
        match &self.default {
            Value::String(text) => text.as_bytes(),
            Value::Bytes(bytes) => bytes,
            _ => &[],
        }
    }

    /// The number that a varint or a fixed-width word stands for.
    pub fn number_from_wire(&self, word: u64) -> u64 {
        let unzigzag = |word: u64| (word >> 1) ^ (word & 1).wrapping_neg();
        match self.kind {
            Kind::Float => f64::from(f32::from_bits(word as u32)).to_bits(),
            Kind::Int32 | Kind::Sfixed32 | Kind::Enum(_) => word as i32 as u64,
            Kind::Uint32 => word as u32 as u64,
            Kind::Sint32 => unzigzag(word as u32 as u64),
            Kind::Sint64 => unzigzag(word),
            _ => word,
        }
    }

    /// The inverse of [`number_from_wire`](Self::number_from_wire). A number that is too wide for
    /// the field wraps.
    pub fn number_to_wire(&self, number: u64) -> u64 {
        let zigzag = |number: i64| ((number << 1) ^ (number >> 63)) as u64;
        match self.kind {
            Kind::Float => (f64::from_bits(number) as f32).to_bits().into(),
            Kind::Int32 | Kind::Enum(_) => number as i32 as u64,
            Kind::Uint32 => number as u32 as u64,
            Kind::Sint32 => zigzag((number as i32).into()),
            Kind::Sint64 => zigzag(number as i64),
            _ => number,
        }
    }
}
