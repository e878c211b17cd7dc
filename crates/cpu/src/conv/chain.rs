//! Neighbouring convolutions, run band by band so that the image between them never leaves the cache.

use std::ops::Range;

use ferroflow_pool::Pool;

use super::filter::{Filter, PreparedFilter};
use super::geometry::{Axis, ConvGeometry};
use super::windows::{Target, Windows};
use super::{conv2d, dense_target};
use crate::memory::{Scratch, volume};
use crate::tasks::{part, pieces, run_tasks};
use crate::{Epilogue, OutOfMemory};

/// Floats of a band of the image between the layers.
const BAND: usize = 40 << 10;

/// The arguments of one [`conv2d`].
#[derive(Clone, Copy, Debug)]
pub struct ConvLayer<'a> {
    /// Its sizes.
    pub geometry: ConvGeometry,
    /// Its weights.
    pub filter: &'a [f32],
    /// The same weights, prepared.
    pub prepared: Option<&'a PreparedFilter>,
    /// What follows it.
    pub epilogue: Epilogue<'a>,
}

/// Writes `second(first(input))` without storing the whole image between them where that is large.
///
/// It gains where the layers do little work for each value, as an expanding 1x1 layer and a depthwise one do.
pub fn conv2d_chain(
    pool: &Pool,
    [first, second]: [&ConvLayer; 2],
    input: &[f32],
    out: &mut [f32],
) -> Result<(), OutOfMemory> {
    let ConvGeometry { batch, input: size, in_channels: channels, .. } = second.geometry;
    assert_eq!((batch, size, channels), (first.geometry.batch, first.geometry.output(), first.geometry.out_channels));
    let len = volume([batch, size[0], size[1], channels]);
    first.geometry.check(input.len(), first.filter.len(), len);
    let out_size = second.geometry.check(len, second.filter.len(), out.len());
    if len == 0 || input.is_empty() || out.is_empty() {
        let middle = Scratch::zeroed(len)?;
        // SAFETY: the scratch holds `len` zeros, and nothing else refers to it.
        let middle = unsafe { std::slice::from_raw_parts_mut(middle.ptr(), len) };
        conv2d(pool, &first.geometry, input, first.filter, first.prepared, &first.epilogue, middle)?;
        return conv2d(pool, &second.geometry, middle, second.filter, second.prepared, &second.epilogue, out);
    }
    let stage = |layer: &ConvLayer<'_>, input, size, out, len| {
        let target = dense_target(
            out,
            size,
            layer.geometry.out_channels,
            layer.epilogue.checked(layer.geometry.out_channels, len),
        );
        (layer.geometry.windows(input, size), target)
    };
    let (windows, target) = stage(first, input.as_ptr(), size, std::ptr::null_mut(), len);
    let before =
        Stage { filter: Filter::new(pool, &first.geometry, false, first.filter, first.prepared)?, windows, target };
    let (windows, target) = stage(second, std::ptr::null(), out_size, out.as_mut_ptr(), out.len());
    let after =
        Stage { filter: Filter::new(pool, &second.geometry, false, second.filter, second.prepared)?, windows, target };

    // Lines that two threads need are computed twice, and each band reads all the weights.
    let (y, threads, line) = (windows.y, pool.threads(), size[1] * channels);
    let lines = (BAND / line / y.stride).max(y.reach(1) / y.stride).clamp(1, y.count);
    let banded = len / threads > 2 * BAND
        && batch * size[0] / threads >= 6 * y.reach(1)
        && first.filter.len() + second.filter.len() <= BAND;
    // SAFETY: the tensors were checked against the geometries, and each task writes lines of its own.
    unsafe {
        if !banded {
            let middle = Scratch::new(len)?;
            before.filter.convolve(pool, 0, &before.windows, &Target { out: middle.ptr(), ..before.target })?;
            return after.filter.convolve(pool, 0, &Windows { input: middle.ptr(), ..after.windows }, &after.target);
        }
        run_tasks(pool, threads, &|index| run_bands(&before, &after, part(batch * y.count, 1, threads, index), lines))
    }
}

struct Stage<'a> {
    filter: Filter<'a>,
    windows: Windows,
    target: Target,
}

impl Stage<'_> {
    /// Computes some lines of an image to `out`, from the input lines `held` that start at `input`.
    unsafe fn run(
        &self,
        image: usize,
        lines: Range<usize>,
        input: *const f32,
        held: Range<usize>,
        out: *mut f32,
    ) -> Result<(), OutOfMemory> {
        let (y, strides) = (self.windows.y, self.target.strides);
        let origin = y.origin + (lines.start * y.stride).cast_signed() - held.start.cast_signed();
        let windows =
            Windows { input, batch: 1, y: Axis { size: held.len(), count: lines.len(), origin, ..y }, ..self.windows };
        let target = Target { out, ..self.target.at(0, image * strides[2] + lines.start * strides[1]) };
        // SAFETY: the caller holds every line of the image that these windows reach, and has room for their results.
        unsafe { self.filter.convolve(Pool::serial(), 0, &windows, &target) }
    }
}

/// Computes the output's `rows`, counted through the batch, `band` at a time.
unsafe fn run_bands(before: &Stage, after: &Stage, mut rows: Range<usize>, band: usize) -> Result<(), OutOfMemory> {
    let (y, line, source) = (after.windows.y, after.windows.line_stride(), &before.windows);
    let middle = Scratch::new(y.reach(band).min(y.size) * line)?;
    let position = |distance: usize| distance.saturating_add_signed(y.origin).min(y.size);
    while !rows.is_empty() {
        let (image, first) = (rows.start / y.count, rows.start % y.count);
        let (end, mut held) = (y.count.min(first + rows.len()), 0..0);
        for lines in pieces(first..end, band) {
            let needed = position(lines.start * y.stride)..position(lines.start * y.stride + y.reach(lines.len()));
            let kept = needed.start..held.end.max(needed.start);
            // SAFETY: the scratch holds the lines that a band reaches, and those that are kept were among the last band's.
            unsafe {
                if !kept.is_empty() {
                    middle.ptr().add((kept.start - held.start) * line).copy_to(middle.ptr(), kept.len() * line);
                }
                if kept.end < needed.end {
                    let input = source.input.add(image * source.y.size * source.line_stride());
                    before.run(
                        image,
                        kept.end..needed.end,
                        input,
                        0..source.y.size,
                        middle.ptr().add(kept.len() * line),
                    )?;
                }
                let out = after.target.out.add((image * y.count + lines.start) * after.target.strides[1]);
                after.run(image, lines, middle.ptr(), needed.clone(), out)?;
            }
            held = needed;
        }
        rows.start += end - first;
    }
    Ok(())
}
