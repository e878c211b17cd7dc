//! Connectionist temporal classification: its loss, and two decoders. All compute in double precision.

mod beam_search;
mod decoders;
mod loss;

use ferroflow_core::prelude::*;

use crate::softmax::{Form, softmax};

pub(crate) fn register(ops: &mut Registry) {
    decoders::register(ops);
    loss::register(ops);
}

/// The logarithm of a probability of zero.
const NEVER: f64 = f64::NEG_INFINITY;

/// Adds probabilities that are given, and returned, as logarithms.
fn log_add(a: f64, b: f64) -> f64 {
    let (high, low) = if a > b { (a, b) } else { (b, a) };
    if low == NEVER { high } else { high + (low - high).exp().ln_1p() }
}

/// The static size of the batch, which the logits and the sequence lengths both tell.
fn batch_dim(cx: &ShapeContext, lengths: usize) -> Result<Dim> {
    cx.input(0).with_rank(3)?.dim(1).merge(cx.input(lengths).with_rank(1)?.dim(0))
}

/// A batch of sequences of scores: `[steps, batch, classes]`.
struct Scores {
    values: Tensor,
    classes: usize,
    lengths: Vec<usize>,
}

impl Scores {
    fn read(logits: &Tensor, lengths: &Tensor) -> Result<Scores> {
        let [steps, batch, classes] = logits.dims("inputs")?;
        ensure!(steps > 0 && classes > 0, "inputs must have steps and classes, got shape {}", logits.shape());
        let lengths = lengths.as_vector::<i32>("sequence_length")?;
        ensure!(
            lengths.len() == batch,
            FailedPrecondition,
            "{} sequence lengths for a batch of {batch}",
            lengths.len()
        );
        let length = |&length: &i32| {
            let length = usize::try_from(length).map_err(|_| status!("a sequence length is negative: {length}"))?;
            ensure!(length <= steps, FailedPrecondition, "a sequence length of {length} is over the {steps} steps");
            Ok(length)
        };
        Ok(Scores {
            values: logits.cast(DType::Double)?,
            classes,
            lengths: lengths.iter().map(length).collect::<Result<_>>()?,
        })
    }

    /// The same as logarithms of probabilities.
    fn normalized(self, pool: &Pool) -> Result<Scores> {
        Ok(Scores { values: softmax(&self.values, Form::Logarithms, pool)?, ..self })
    }

    /// The scores at each step of one sequence.
    fn sequence(&self, index: usize) -> Result<Vec<&[f64]>> {
        let rows = self.values.data::<f64>()?.chunks_exact(self.classes);
        Ok(rows.skip(index).step_by(self.lengths.len()).take(self.lengths[index]).collect())
    }
}
