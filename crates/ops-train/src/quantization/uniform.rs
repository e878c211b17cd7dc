//! The `Uniform*` ops, whose codes stand for `(code - zero_point) * scale`.

use ferroflow_core::prelude::*;

use super::channels::{Channels, axis_attr};
use super::range::{codes, narrowed};
use super::rounding::{limit, round_half_up};

pub(super) fn register(ops: &mut Registry) {
    ops.add_fn("UniformQuantize", shapes::unchanged, quantize);
    ops.add_fn("UniformDequantize", shapes::unchanged, dequantize);
    ops.add_fn("UniformRequantize", shapes::unchanged, requantize);
    ops.add_fn("UniformQuantizedClipByValue", shapes::unchanged, clip);
    ops.add_fn("UniformQuantizedAdd", shapes::broadcast, add);
    ops.add_fn("UniformQuantizedDot", dot_shape, dot);
    ops.add_fn("UniformQuantizedDotHybrid", dot_shape, hybrid_dot);
}

/// The scales and zero points of one tensor, and the limits of its codes.
struct Quantization {
    channels: Channels,
    parameters: Vec<(f32, i32)>,
    limits: [i32; 2],
}

impl Quantization {
    /// Reads the attributes that start with `prefix`, and the two inputs from `first` on.
    fn read(cx: &Context, prefix: &str, shape: &Shape, first: usize) -> Result<Quantization> {
        let channels = Channels::of(shape, axis_attr(cx.node(), &format!("{prefix}quantization_axis"))?)?;
        let scales = cx.input(first).with_shape(&channels.shape(), "the scales")?.data::<f32>()?;
        let zeros = cx.input(first + 1).with_shape(&channels.shape(), "the zero points")?.data::<i32>()?;
        ensure!(scales.iter().all(|&scale| scale > 0.0), "the scales must be positive");
        let [min, max] = ["min", "max"].map(|side| cx.node().attr::<i64>(&format!("{prefix}quantization_{side}_val")));
        let parameters = scales.iter().copied().zip(zeros.iter().copied()).collect();
        Ok(Quantization { channels, parameters, limits: [min? as i32, max? as i32] })
    }

    /// A channel's scale and zero point. Those of a whole tensor serve every channel.
    fn at(&self, channel: usize) -> (f32, i32) {
        self.parameters[if self.channels.axis.is_some() { channel } else { 0 }]
    }

    fn limit(&self, code: i32) -> i32 {
        limit(code, self.limits[0], self.limits[1])
    }
}

/// Multiplies integers by a positive number, in fixed point.
struct Multiplier {
    mantissa: i64,
    /// From 1 to 62.
    shift: i32,
}

impl Multiplier {
    fn new(factor: f64) -> Result<Multiplier> {
        ensure!(
            factor.is_normal() && factor > 0.0,
            "the ratio of the scales must be positive and finite, got {factor}"
        );
        let exponent = (factor.to_bits() >> 52) as i32 - 1022;
        let mantissa = (factor * 2f64.powi(31 - exponent)).round() as i64;
        let (mantissa, exponent) = if mantissa == 1 << 31 { (1 << 30, exponent + 1) } else { (mantissa, exponent) };
        Ok(match exponent {
            ..-31 => Multiplier { mantissa: 0, shift: 31 },
            31.. => Multiplier { mantissa: i32::MAX.into(), shift: 1 },
            _ => Multiplier { mantissa, shift: 31 - exponent },
        })
    }

    fn apply(&self, x: i32) -> i32 {
        let product = (i64::from(x) * self.mantissa + (1 << (self.shift - 1))) >> self.shift;
        product.clamp(i32::MIN.into(), i32::MAX.into()) as i32
    }
}

fn set_codes(cx: &Context, codes: Tensor) -> Result<()> {
    cx.set_output(0, narrowed(&codes, cx.output_dtype(0))?)
}

fn encode(x: f32, density: f32, zero: i32) -> i32 {
    (round_half_up(x * density) as i32).saturating_add(zero)
}

fn quantize(cx: &mut Context) -> Result<()> {
    let target = Quantization::read(cx, "", cx.input(0).shape(), 1)?;
    let code = |x: f32, &(scale, zero): &(f32, i32)| target.limit(encode(x, scale.recip(), zero));
    set_codes(cx, target.channels.map(cx.input(0), &target.parameters, code)?)
}

fn dequantize(cx: &mut Context) -> Result<()> {
    let source = Quantization::read(cx, "", cx.input(0).shape(), 1)?;
    let value = |code: i32, &(scale, zero): &(f32, i32)| code.wrapping_sub(zero) as f32 * scale;
    cx.set_output(0, source.channels.map(&codes(cx.input(0))?, &source.parameters, value)?)
}

/// The codes of `input`, less their zero point, in the scale of `target`; then mapped with the target's zero point.
fn rescale(
    input: &Tensor,
    source: &Quantization,
    target: &Quantization,
    finish: impl Fn(i32, i32) -> i32,
) -> Result<Tensor> {
    let axes = source.channels.axis.zip(target.channels.axis);
    ensure!(axes.is_none_or(|(a, b)| a == b), "the axes of quantisation must be equal where neither is -1");
    let channels = Channels::of(input.shape(), source.channels.axis.or(target.channels.axis))?;
    let line = |channel: usize| {
        let ((from, from_zero), (to, to_zero)) = (source.at(channel), target.at(channel));
        Ok((from_zero, Multiplier::new(f64::from(from) / f64::from(to))?, to_zero))
    };
    let lines = (0..channels.count).map(line).collect::<Result<Vec<_>>>()?;
    channels.map(&codes(input)?, &lines, |code: i32, (from, by, to)| finish(by.apply(code.wrapping_sub(*from)), *to))
}

fn requantize(cx: &mut Context) -> Result<()> {
    let input = cx.input(0);
    let source = Quantization::read(cx, "input_", input.shape(), 1)?;
    let target = Quantization::read(cx, "output_", input.shape(), 3)?;
    set_codes(cx, rescale(input, &source, &target, |code, zero| target.limit(code.wrapping_add(zero)))?)
}

fn clip(cx: &mut Context) -> Result<()> {
    let channels = Quantization::read(cx, "", cx.input(0).shape(), 3)?.channels;
    let [mins, maxes] = [1, 2].map(|index| cx.input(index).with_shape(&channels.shape(), "min and max")?.data::<i32>());
    let limits: Vec<_> = mins?.iter().zip(maxes?).collect();
    set_codes(cx, channels.map(cx.input(0), &limits, |code: i32, &(&min, &max)| code.max(min).min(max))?)
}

fn add(cx: &mut Context) -> Result<()> {
    let shape = Shape::broadcast(cx.input(0).shape(), cx.input(1).shape())?;
    let target = Quantization::read(cx, "output_", &shape, 6)?;
    let term = |operand: usize, prefix: &str| {
        let input = cx.input(operand);
        let mut source = Quantization::read(cx, prefix, input.shape(), 2 + 2 * operand)?;
        if let Some(axis) = &mut source.channels.axis {
            *axis += shape.len() - input.rank();
            ensure!(shape[*axis] == source.channels.count, "the axis of quantisation must not be broadcast");
        }
        rescale(&input.broadcast_to(&shape)?, &source, &target, |code, _| target.limit(code))
    };
    let mut sum = term(0, "lhs_")?;
    sum.accumulate(&term(1, "rhs_")?)?;
    let code = |sum: i32, &(_, zero): &(f32, i32)| target.limit(sum.wrapping_add(zero));
    set_codes(cx, target.channels.map(&sum, &target.parameters, code)?)
}

fn dot_shape(cx: &mut ShapeContext) -> Result<()> {
    let ([rows, depth], [rhs_depth, columns]) = (cx.input(0).dims_of_rank()?, cx.input(1).dims_of_rank()?);
    depth.merge(rhs_depth)?;
    cx.set_output(0, [rows, columns])
}

/// A matrix's codes less their zero points, where only columns may have their own.
fn centered(matrix: &Tensor, quantization: &Quantization) -> Result<Tensor> {
    ensure!(quantization.channels.axis.is_none_or(|axis| axis == 1), "only columns can have scales of their own");
    quantization
        .channels
        .map(&codes(matrix)?, &quantization.parameters, |code: i32, &(_, zero)| code.wrapping_sub(zero))
}

fn integer_product(lhs: &Tensor, rhs: &Tensor) -> Result<Tensor> {
    let ([rows, depth], [rhs_depth, columns]) = (lhs.dims("lhs")?, rhs.dims("rhs")?);
    ensure!(depth == rhs_depth, "lhs and rhs must be equally deep, got shapes {} and {}", lhs.shape(), rhs.shape());
    let (mut output, rhs) = (Tensor::zeros(DType::Int32, [rows, columns])?, rhs.data::<i32>()?);
    for (sums, lhs) in output.data_mut::<i32>()?.chunks_mut(columns.max(1)).zip(lhs.data::<i32>()?.chunks(depth.max(1)))
    {
        for (&x, weights) in lhs.iter().zip(rhs.chunks(columns)) {
            sums.iter_mut().zip(weights).for_each(|(sum, &weight)| *sum = sum.plus(x.times(weight)));
        }
    }
    Ok(output)
}

fn dot(cx: &mut Context) -> Result<()> {
    let [lhs, rhs] = cx.inputs();
    let (left, mut right) =
        (Quantization::read(cx, "lhs_", lhs.shape(), 2)?, Quantization::read(cx, "rhs_", rhs.shape(), 4)?);
    ensure!(left.channels.axis.is_none(), "lhs must have one scale");
    let sums = integer_product(&centered(lhs, &left)?, &centered(rhs, &right)?)?;
    let target = Quantization::read(cx, "output_", sums.shape(), 6)?;
    right.parameters.iter_mut().for_each(|(scale, zero)| (*scale, *zero) = (*scale * left.at(0).0, 0));
    set_codes(cx, rescale(&sums, &right, &target, |code, zero| target.limit(code.wrapping_add(zero)))?)
}

/// Spreads a row over the codes of eight bits. Writes those less their zero point, and returns the scale.
fn quantize_row(row: &[f32], centered: &mut [i32]) -> f32 {
    let [min, max] = row.iter().fold([0f32; 2], |[min, max], &x| [min.min(x), max.max(x)]).map(f64::from);
    let (scale, density) = (((max - min) / 255.0) as f32, (255.0 / (max - min)) as f32);
    if scale == 0.0 || !density.is_finite() {
        return 1.0;
    }
    // The limit that is nearer to zero gives the zero point with less error.
    let [below, above] = [min, max].map(|limit| limit / f64::from(scale));
    let zero = if 128.0 - below < 127.0 + above { -128.0 - below } else { 127.0 - above };
    let zero = limit(zero, -128.0, 127.0).round() as i32;
    centered.iter_mut().zip(row).for_each(|(code, &x)| *code = encode(x, density, zero).clamp(-128, 127) - zero);
    scale
}

fn hybrid_dot(cx: &mut Context) -> Result<()> {
    let [lhs, rhs] = cx.inputs();
    let (right, mut left) =
        (Quantization::read(cx, "rhs_", rhs.shape(), 2)?, Tensor::zeros(DType::Int32, lhs.shape())?);
    let depth = lhs.last_dim().max(1);
    let rows = lhs.data()?.chunks(depth).zip(left.data_mut()?.chunks_mut(depth));
    let scales: Vec<_> = rows.map(|(row, centered)| quantize_row(row, centered)).collect();
    let mut output = integer_product(&left, &centered(rhs, &right)?)?.cast(DType::Float)?;
    for (row, scale) in output.data_mut::<f32>()?.chunks_mut(rhs.last_dim().max(1)).zip(scales) {
        row.iter_mut().enumerate().for_each(|(column, sum)| *sum *= scale * right.at(column).0);
    }
    cx.set_output(0, output)
}
