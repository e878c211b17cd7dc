//! Softmax and its logarithm, along the last axis.

use ferroflow_core::prelude::*;

pub(crate) fn register(ops: &mut Registry) {
    ops.add_fn("Softmax", shape, |cx| run(cx, Form::Probabilities));
    ops.add_fn("LogSoftmax", shape, |cx| run(cx, Form::Logarithms));
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Form {
    Probabilities,
    Logarithms,
}

fn shape(cx: &mut ShapeContext) -> Result<()> {
    cx.set_output(0, cx.input(0).with_rank_at_least(1)?)
}

fn run(cx: &Context, form: Form) -> Result<()> {
    let logits = cx.input(0).with_rank_at_least(1, "logits")?.widened()?;
    cx.set_output(0, softmax(&logits, form, cx.pool())?.cast(cx.output_dtype(0))?)
}

/// Takes floats or doubles.
pub(crate) fn softmax(logits: &Tensor, form: Form, pool: &Pool) -> Result<Tensor> {
    let (mut output, classes) = (Tensor::for_overwrite(logits.dtype(), logits.shape())?, logits.last_dim());
    match (logits.dtype(), form) {
        _ if logits.is_empty() => {}
        (DType::Float, Form::Probabilities) => {
            ferroflow_cpu::softmax(pool, logits.data()?, classes, output.data_mut()?)
        }
        (DType::Float, Form::Logarithms) => {
            ferroflow_cpu::log_softmax(pool, logits.data()?, classes, output.data_mut()?)
        }
        _ => {
            let logits = logits.data::<f64>()?;
            pool.for_chunks(output.data_mut()?, classes, 20 * classes, |first, output| {
                let rows = logits[first * classes..].chunks_exact(classes).zip(output.chunks_exact_mut(classes));
                rows.for_each(|(logits, output)| softmax_of_doubles(logits, form, output));
            });
        }
    }
    Ok(output)
}

fn softmax_of_doubles(logits: &[f64], form: Form, output: &mut [f64]) {
    let largest = logits.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    output.iter_mut().zip(logits).for_each(|(power, logit)| *power = (logit - largest).exp());
    let sum: f64 = output.iter().sum();
    if form == Form::Probabilities {
        output.iter_mut().for_each(|power| *power /= sum);
    } else {
        let logarithm = sum.ln();
        output.iter_mut().zip(logits).for_each(|(output, logit)| *output = logit - largest - logarithm);
    }
}
