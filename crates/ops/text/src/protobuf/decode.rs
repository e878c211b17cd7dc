//! `DecodeProtoV2`: a padded tensor for each wanted field, in one pass over the wire format.

use std::borrow::Cow;

use ferroflow_core::prelude::*;
use ferroflow_proto::prost::DecodeError;
use ferroflow_proto::prost::encoding::{
    DecodeContext, WireType, decode_key, decode_varint, encode_key, skip_field,
};
use ferroflow_proto::prost_reflect::{DynamicMessage, MessageDescriptor};
use ferroflow_proto::{Message, text};

use super::schema::{EXPANSION, Field, message_type};

pub fn shape(cx: &mut ShapeContext) -> Result<()> {
    let batch = cx.input(0);
    let output = batch.concat(&PartialShape::vector(cx.output_count() - 1));
    cx.set_output(0, output)?;
    let values = batch.concat(&PartialShape::vector(Dim::UNKNOWN));
    for output in 1..cx.output_count() {
        cx.set_output(output, &values)?;
    }
    Ok(())
}

/// How the messages of the input are written.
enum Format {
    Binary,
    /// Parsed whole and written again, which checks it and merges repeated submessages.
    Sanitized,
    Text,
}

pub struct Decoder {
    message: MessageDescriptor,
    format: Format,
    fields: Vec<Field>,
    /// The number and the position of each field, sorted.
    by_number: Vec<(u32, usize)>,
}

/// The values of one field, from all messages in turn. One of the two lists is used.
#[derive(Clone, Default)]
struct Column {
    numbers: Vec<u64>,
    strings: Vec<TString>,
    /// How many values the current message has given.
    count: usize,
}

impl Column {
    /// Counts a value that is about to be pushed. A field that is not repeated keeps only its last.
    fn admit(&mut self, field: &Field) {
        if self.count > 0 && !field.is_repeated {
            self.numbers.pop();
            self.strings.pop();
        } else {
            self.count += 1;
        }
    }

    fn read_number(&mut self, field: &Field, input: &mut &[u8]) -> Result<()> {
        let word = match field.wire_type {
            WireType::Varint => decode_varint(input).map_err(damaged)?,
            WireType::ThirtyTwoBit => fixed_width(input, 4)?,
            _ => fixed_width(input, 8)?,
        };
        self.admit(field);
        self.numbers.try_push(field.number_from_wire(word))
    }

    fn push_string(&mut self, field: &Field, string: TString) -> Result<()> {
        self.admit(field);
        self.strings.try_push(string)
    }

    /// Reads what follows a key. A value of another wire type than the schema's is skipped.
    fn read(&mut self, field: &Field, wire_type: WireType, input: &mut &[u8]) -> Result<()> {
        match wire_type {
            WireType::LengthDelimited if field.is_number() => {
                let mut packed = delimited(input)?;
                while !packed.is_empty() {
                    self.read_number(field, &mut packed)?;
                }
                Ok(())
            }
            _ if wire_type != field.wire_type => skip(field.number, wire_type, input).map(drop),
            WireType::LengthDelimited => self.push_string(field, TString::new(delimited(input)?)?),
            // As in TensorFlow, a group's bytes include the keys that start and end it.
            WireType::StartGroup => {
                let mut key = Vec::new();
                encode_key(field.number, wire_type, &mut key);
                let rest = skip(field.number, wire_type, input)?;
                self.push_string(field, TString::concat(&[&key, rest])?)
            }
            _ => self.read_number(field, input),
        }
    }
}

fn damaged(error: DecodeError) -> Status {
    status!(DataLoss, "{error}")
}

fn take<'a>(input: &mut &'a [u8], len: u64) -> Result<&'a [u8]> {
    let taken = input.split_off(..len as usize);
    taken.ok_or_else(|| status!(DataLoss, "the message ends within a field"))
}

/// Takes a little-endian number of up to 8 bytes.
fn fixed_width(input: &mut &[u8], width: usize) -> Result<u64> {
    let mut bytes = [0; 8];
    bytes[..width].copy_from_slice(take(input, width as u64)?);
    Ok(u64::from_le_bytes(bytes))
}

fn delimited<'a>(input: &mut &'a [u8]) -> Result<&'a [u8]> {
    let len = decode_varint(input).map_err(damaged)?;
    take(input, len)
}

/// Returns the bytes that were skipped.
fn skip<'a>(number: u32, wire_type: WireType, input: &mut &'a [u8]) -> Result<&'a [u8]> {
    let before = *input;
    skip_field(wire_type, number, input, DecodeContext::default()).map_err(damaged)?;
    Ok(&before[..before.len() - input.len()])
}

/// A tensor with a row for each count: that many of the values, and then the default.
fn padded<T: Element>(
    values: Vec<T>,
    counts: impl Iterator<Item = usize>,
    shape: &Shape,
    default: impl Fn() -> Result<T>,
) -> Result<Tensor> {
    let mut tensor = Tensor::for_overwrite(T::DTYPE, shape)?;
    let width = tensor.last_dim();
    let mut values = values.into_iter();
    for (row, count) in tensor.data_mut::<T>()?.chunks_mut(width).zip(counts) {
        let (given, missing) = row.split_at_mut(count);
        for (element, value) in given.iter_mut().zip(&mut values) {
            *element = value;
        }
        for element in missing {
            *element = default()?;
        }
    }
    Ok(tensor)
}

impl Decoder {
    pub fn new(node: &NodeInfo) -> Result<Decoder> {
        let message = message_type(node)?;
        let fields = Field::all(node, &message, &node.attr::<Vec<DType>>("output_types")?)?;
        let format = match &*node.attr::<String>("message_format")? {
            "binary" if node.attr("sanitize")? => Format::Sanitized,
            "binary" => Format::Binary,
            "text" => Format::Text,
            other => bail!("format must be one of binary or text, got {other}"),
        };
        Ok(Decoder::of_fields(message, format, fields))
    }

    fn of_fields(message: MessageDescriptor, format: Format, fields: Vec<Field>) -> Decoder {
        let mut by_number = Vec::from_iter(fields.iter().map(|field| field.number).zip(0..));
        by_number.sort_unstable();
        Decoder {
            message,
            format,
            fields,
            by_number,
        }
    }

    /// A message of the input in the wire format.
    fn binary<'a>(&self, input: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        if let Format::Binary = self.format {
            return Ok(input.into());
        }
        require_room(input.len(), EXPANSION, "parsing a message")?;
        let mut message = DynamicMessage::new(self.message.clone());
        if let Format::Sanitized = self.format {
            message.merge(input).map_err(damaged)?;
            return Ok(message.encode_to_vec().into());
        }
        let text = str::from_utf8(input)
            .map_err(|error| status!(DataLoss, "Unable to parse text protobuf: {error}"))?;
        match text::merge_to_binary(message, text) {
            Ok(binary) => Ok(binary.into()),
            Err(error) => bail!(DataLoss, "Unable to parse text protobuf: {error}"),
        }
    }

    fn read_message(&self, message: &[u8], columns: &mut [Column]) -> Result<()> {
        let mut input = &*self.binary(message)?;
        while !input.is_empty() {
            let (number, wire_type) = decode_key(&mut input).map_err(damaged)?;
            let first = self.by_number.partition_point(|wanted| wanted.0 < number);
            match self.by_number.get(first) {
                Some(&(wanted, index)) if wanted == number => {
                    columns[index].read(&self.fields[index], wire_type, &mut input)?;
                }
                _ => _ = skip(number, wire_type, &mut input)?,
            }
        }
        Ok(())
    }

    /// The count of each field's values in each message, and then a tensor for each field.
    fn decode(&self, messages: &Tensor, dtypes: &[DType]) -> Result<Vec<Tensor>> {
        ensure!(
            !messages.is_empty(),
            "Bufs argument must contain at least one value"
        );
        let field_count = self.fields.len();
        let mut columns = vec![Column::default(); field_count];
        let mut sizes = Tensor::for_overwrite(DType::Int32, messages.shape().then(&[field_count]))?;
        let counts = sizes.data_mut::<i32>()?;
        for (index, message) in messages.data::<TString>()?.iter().enumerate() {
            self.read_message(message, &mut columns)
                .map_err(|status| status.at(format_args!("message {index}")))?;
            for (size, column) in counts[index * field_count..].iter_mut().zip(&mut columns) {
                let count = std::mem::take(&mut column.count);
                *size = i32::try_from(count).map_err(|_| status!("a field has {count} values"))?;
            }
        }

        let mut outputs = vec![sizes.clone()];
        for (index, column) in columns.into_iter().enumerate() {
            let field = &self.fields[index];
            let counts = sizes.data::<i32>()?[index..]
                .iter()
                .step_by(field_count)
                .map(|&count| count as usize);
            let shape = messages.shape().then(&[counts.clone().fold(1, usize::max)]);
            let values = if field.is_number() {
                let default = || Ok(field.default_number());
                let bits = padded(column.numbers, counts, &shape, default)?;
                bits.bitcast(field.wide_dtype(), shape)?
                    .cast(dtypes[index])?
            } else {
                let default = || TString::new(field.default_bytes());
                padded(column.strings, counts, &shape, default)?
            };
            outputs.push(values);
        }
        Ok(outputs)
    }
}

impl Kernel for Decoder {
    fn run(&self, cx: &mut Context) -> Result<()> {
        let dtypes = Vec::from_iter((1..cx.output_count()).map(|output| cx.output_dtype(output)));
        cx.set_outputs(self.decode(cx.input(0), &dtypes)?)
    }
}

#[cfg(test)]
mod tests {
    use ferroflow_proto::{Bytes, TensorProto};

    use super::*;
    use crate::protobuf::descriptors::read_descriptors;

    const DTYPES: [DType; 4] = [DType::Int32, DType::Float, DType::String, DType::Int64];

    fn decoder(format: Format) -> Result<Decoder> {
        let pool = text::pool().unwrap();
        let message = pool.get_message_by_name("tensorflow.TensorProto").unwrap();
        let names = ["dtype", "float_val", "string_val", "int_val"];
        let fields = names
            .iter()
            .map(|name| Field::find(&message, name))
            .try_collect_results()?;
        Ok(Decoder::of_fields(message, format, fields))
    }

    fn sample() -> Vec<u8> {
        let proto = TensorProto {
            dtype: 3,
            float_val: vec![1.5, -2.0],
            int_val: vec![-7, 300, 0],
            string_val: vec![Bytes::from("ab"), Bytes::new()],
            tensor_shape: Some(Default::default()),
            ..Default::default()
        };
        proto.encode_to_vec()
    }

    #[test]
    fn joined_messages_keep_the_last_scalar_and_all_repeated_values() -> Result<()> {
        let joined = [sample(), vec![0x08, 9, 0x38, 5]].concat();
        let messages = Tensor::vector(&[TString::new(joined)?, TString::default()])?;
        let outputs = decoder(Format::Binary)?.decode(&messages, &DTYPES)?;
        assert_eq!(outputs[0].data::<i32>()?, [1, 2, 2, 4, 0, 0, 0, 0]);
        assert_eq!(outputs[1].data::<i32>()?, [9, 0]);
        assert_eq!(outputs[4].data::<i64>()?, [-7, 300, 0, 5, 0, 0, 0, 0]);
        Ok(())
    }

    /// Overwrites a few bytes, and at times cuts the end off.
    fn mutated(whole: &[u8], state: &mut u64) -> Vec<u8> {
        let mut random = || {
            *state = state
                .wrapping_mul(6364136223846793005)
                .wrapping_add(1442695040888963407);
            (*state >> 33) as usize
        };
        let mut bytes = whole.to_vec();
        for _ in 0..=random() % 3 {
            bytes[random() % whole.len()] = random() as u8;
        }
        bytes.truncate(random() % (8 * whole.len()));
        bytes
    }

    #[test]
    fn a_mutated_message_is_read_or_is_data_loss() -> Result<()> {
        let text = b"dtype: DT_INT32 float_val: [1.5, -2] string_val: 'a\\n' \
                     tensor_shape { dim { size: 1 } }";
        let mut state = 1;
        for (format, whole) in [
            (Format::Binary, sample()),
            (Format::Sanitized, sample()),
            (Format::Text, text.to_vec()),
        ] {
            let decoder = decoder(format)?;
            let mut read = 0;
            for _ in 0..2000 {
                let message = Tensor::scalar(TString::new(mutated(&whole, &mut state))?)?;
                match decoder.decode(&message, &DTYPES) {
                    Ok(_) => read += 1,
                    Err(status) => assert_eq!(status.code(), Code::DataLoss),
                }
            }
            assert!((1..2000).contains(&read));
        }
        Ok(())
    }

    #[test]
    fn mutated_descriptors_are_refused_or_usable() -> Result<()> {
        let pool = text::pool().unwrap();
        let file = pool
            .get_file_by_name("tensorflow/core/framework/tensor_shape.proto")
            .unwrap();
        let mut whole = Vec::new();
        ferroflow_proto::prost::encoding::bytes::encode(1, &file.encode_to_vec(), &mut whole);
        let message = Tensor::scalar(TString::new([0x12, 0x02, 0x08, 0x05, 0x18, 0x01])?)?;
        let mut state = 2;
        let mut usable = 0;
        for _ in 0..300 {
            let Ok(pool) = read_descriptors(&mutated(&whole, &mut state)) else {
                continue;
            };
            let Some(descriptor) = pool.get_message_by_name("tensorflow.TensorShapeProto") else {
                continue;
            };
            let fields = descriptor
                .fields()
                .map(|field| Field::find(&descriptor, field.name()))
                .try_collect_results()?;
            let dtypes = Vec::from_iter(fields.iter().map(Field::wide_dtype));
            let decoder = Decoder::of_fields(descriptor, Format::Sanitized, fields);
            usable += usize::from(decoder.decode(&message, &dtypes).is_ok());
        }
        assert!(usable > 0);
        Ok(())
    }
}
