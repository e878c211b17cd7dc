//! Quantisation: simulated on floats for training, and real on integer codes.

mod arithmetic;
mod channels;
mod conversion;
mod fake;
mod normalization;
mod range;
mod round_trip;
mod uniform;

use ferroflow_core::prelude::*;

pub(crate) fn register(ops: &mut Registry) {
    arithmetic::register(ops);
    conversion::register(ops);
    fake::register(ops);
    normalization::register(ops);
    round_trip::register(ops);
    uniform::register(ops);
}

fn input_name<'a>(cx: &Context<'a>, index: usize) -> &'a str {
    let args = &cx.node().def.input_arg;
    &args[index.min(args.len() - 1)].name
}

/// The nearest whole number, and the greater of two that are as near.
fn round_half_up<T: num_traits::Float + Number>(x: T) -> T {
    (x + T::from_f64(0.5)).floor()
}

/// Limits a value, and keeps NaN. Unlike the standard `clamp`, it accepts any limits.
fn limit<T: PartialOrd>(x: T, min: T, max: T) -> T {
    let x = if x > max { max } else { x };
    if x < min { min } else { x }
}
