//! Max and average pooling of NHWC images.

use std::ops::Range;

use ferroflow_pool::Pool;

use crate::conv::output_len;
use crate::memory::volume;
use crate::simd::{Pair, Register, Vector, dispatch};

/// The sizes of a pooling. Pairs are height, then width. Padding takes no part in a maximum or an average.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PoolGeometry {
    /// Images.
    pub batch: usize,
    /// The size of an input image.
    pub input: [usize; 2],
    /// Values of a pixel.
    pub channels: usize,
    /// The size of the window, which is not zero.
    pub window: [usize; 2],
    /// The distance between windows, which is not zero.
    pub strides: [usize; 2],
    /// Top, bottom, left and right.
    pub pads: [usize; 4],
}

impl PoolGeometry {
    /// The size of an output image.
    pub fn output(&self) -> [usize; 2] {
        [0, 1].map(|axis| {
            let pads = [self.pads[2 * axis], self.pads[2 * axis + 1]];
            output_len(self.input[axis], pads, self.window[axis], self.strides[axis], 1)
        })
    }

    /// Returns the size of an output image.
    fn check(&self, input: usize, output: usize) -> [usize; 2] {
        let [height, width] = self.output();
        assert_eq!(input, volume([self.batch, self.input[0], self.input[1], self.channels]));
        assert_eq!(output, volume([self.batch, height, width, self.channels]));
        [height, width]
    }

    /// The input positions under the window at output `position`.
    #[inline]
    fn covered(&self, axis: usize, position: usize) -> Range<usize> {
        let inside = |padded: usize| padded.saturating_sub(self.pads[2 * axis]).min(self.input[axis]);
        inside(position * self.strides[axis])..inside(position * self.strides[axis] + self.window[axis])
    }

    fn window_cost(&self) -> usize {
        volume([self.window[0].min(self.input[0]), self.window[1].min(self.input[1]), self.channels.div_ceil(4)])
    }
}

/// Writes the maximum of each window, or `f32::MIN` if it holds nothing larger. As in TensorFlow, NaN is passed over.
pub fn max_pool(pool: &Pool, geometry: &PoolGeometry, input: &[f32], out: &mut [f32]) {
    pool_windows::<true>(pool, geometry, input, out);
}

/// Writes the mean of each window.
pub fn avg_pool(pool: &Pool, geometry: &PoolGeometry, input: &[f32], out: &mut [f32]) {
    pool_windows::<false>(pool, geometry, input, out);
}

fn pool_windows<const MAX: bool>(pool: &Pool, geometry: &PoolGeometry, input: &[f32], out: &mut [f32]) {
    let [height, width] = geometry.check(input.len(), out.len());
    let (channels, line) = (geometry.channels, geometry.input[1].saturating_mul(geometry.channels));
    let out_line = width.saturating_mul(channels);
    pool.for_chunks(out, out_line, width.saturating_mul(geometry.window_cost()), |first, out| {
        // SAFETY: `covered` stays inside the image, and no load or store passes a pixel's channels.
        dispatch!(V => unsafe {
            for (row, out) in (first..).zip(out.chunks_exact_mut(out_line)) {
                let (image, ys) = (input.as_ptr().add(row / height * geometry.input[0] * line), geometry.covered(0, row % height));
                for (x, out) in out.chunks_exact_mut(channels).enumerate() {
                    let xs = geometry.covered(1, x);
                    let count = (ys.len() * xs.len()) as isize as f32;
                    macro_rules! combine {
                        ($W:ty, |$at:ident| $load:expr) => {{
                            let mut total = <$W>::splat(if MAX { f32::MIN } else { 0.0 });
                            for y in ys.clone() {
                                for x in xs.clone() {
                                    let $at = image.add(y * line + x * channels);
                                    let value: $W = $load;
                                    total = if MAX { <$W>::select(total.less(value), value, total) } else { total + value };
                                }
                            }
                            if MAX { total } else { total / <$W>::splat(count) }
                        }};
                    }
                    let (to, mut channel) = (out.as_mut_ptr(), 0);
                    while channels - channel >= 4 * V::LANES {
                        combine!(Pair<Pair<V>>, |at| Vector::load(at.add(channel))).store(to.add(channel));
                        channel += 4 * V::LANES;
                    }
                    if channels - channel >= 2 * V::LANES {
                        combine!(Pair<V>, |at| Vector::load(at.add(channel))).store(to.add(channel));
                        channel += 2 * V::LANES;
                    }
                    while channel < channels {
                        let left = channels - channel;
                        combine!(V, |at| V::load_up_to(at.add(channel), left)).store_up_to(to.add(channel), left);
                        channel += V::LANES;
                    }
                }
            }
        })
    });
}

/// Writes the gradient of [`max_pool`] by its `input`. Each window's `gradient` goes to the first of its largest
/// values, or to its first value if that is NaN.
pub fn max_pool_backward(pool: &Pool, geometry: &PoolGeometry, input: &[f32], gradient: &[f32], out: &mut [f32]) {
    let [height, width] = geometry.check(input.len(), gradient.len());
    assert_eq!(input.len(), out.len());
    let (channels, line) = (geometry.channels, geometry.input[1].saturating_mul(geometry.channels));
    let size = line.saturating_mul(geometry.input[0]);
    let in_squares = (geometry.window, geometry.strides, geometry.pads) == ([2; 2], [2; 2], [0; 4]);
    pool.for_chunks(out, size, volume([height, width, 2, geometry.window_cost()]), |first, out| {
        // SAFETY: `covered` stays inside the image, and no load or store passes a pixel's channels.
        dispatch!(V => unsafe {
            for (image, out) in (first..).zip(out.chunks_exact_mut(size)) {
                if in_squares && channels >= V::LANES {
                    let gradient = gradient.as_ptr().add(image * height * width * channels);
                    route_squares::<V>(input.as_ptr().add(image * size), gradient, line, channels, out);
                    continue;
                }
                out.fill(0.0);
                let (from, to) = (input.as_ptr().add(image * size), out.as_mut_ptr());
                for y in 0..height {
                    let ys = geometry.covered(0, y);
                    for x in 0..width {
                        let window = Window { ys: ys.clone(), xs: geometry.covered(1, x), line, channels };
                        let gradient = gradient.as_ptr().add(((image * height + y) * width + x) * channels);
                        let mut channel = 0;
                        while channels - channel >= V::LANES {
                            window.route::<V>(from.add(channel), gradient.add(channel), to.add(channel), V::LANES);
                            channel += V::LANES;
                        }
                        if channel < channels {
                            window.route::<V>(from.add(channel), gradient.add(channel), to.add(channel), channels - channel);
                        }
                    }
                }
            }
        })
    });
}

/// The gradient of one image under 2x2 windows that lie side by side, where each value is written just once.
#[inline(always)]
unsafe fn route_squares<V: Register>(
    input: *const f32,
    mut gradient: *const f32,
    line: usize,
    channels: usize,
    out: &mut [f32],
) {
    let (mut pairs, covered) = (out.chunks_exact_mut(2 * line), line - line % (2 * channels));
    for (y, lines) in pairs.by_ref().enumerate() {
        // SAFETY: the input has the same lines as the output, and the gradient a pixel for each square. A pixel's last
        // register overlaps the one before it.
        unsafe {
            let (from, to) = (input.add(2 * y * line), lines.as_mut_ptr());
            for square in (0..covered).step_by(2 * channels) {
                for channel in (0..channels).step_by(V::LANES).map(|next| next.min(channels - V::LANES)) {
                    let places = [0, channels, line, line + channels].map(|corner| square + channel + corner);
                    let (mut best, mut rest) = (V::load(from.add(places[0])), V::load(gradient.add(channel)));
                    let mut better = [best.less(best); 4];
                    for (better, place) in better.iter_mut().zip(places) {
                        let value = V::load(from.add(place));
                        *better = best.less(value);
                        best = V::select(*better, value, best);
                    }
                    for corner in (1..4).rev() {
                        let share = V::select(better[corner], rest, V::zero());
                        share.store(to.add(places[corner]));
                        rest = rest.xor(share);
                    }
                    rest.store(to.add(places[0]));
                }
                gradient = gradient.add(channels);
            }
        }
        lines.chunks_exact_mut(line).for_each(|line| line[covered..].fill(0.0));
    }
    pairs.into_remainder().fill(0.0);
}

struct Window {
    ys: Range<usize>,
    xs: Range<usize>,
    line: usize,
    channels: usize,
}

impl Window {
    /// Adds `count` channels of the gradient to the places of their maxima.
    #[inline(always)]
    unsafe fn route<V: Register>(&self, input: *const f32, gradient: *const f32, out: *mut f32, count: usize) {
        // Places are counted in the bits of floats from 1.0 up, which all differ when compared.
        let (first, step) = (V::splat(1.0), V::bits(1));
        let (mut winner, mut place) = (first, first);
        if self.ys.is_empty() || self.xs.is_empty() {
            return;
        }
        // SAFETY: the caller holds `count` channels of each pixel of the window.
        unsafe {
            let mut best = V::load_up_to(input.add(self.ys.start * self.line + self.xs.start * self.channels), count);
            for y in self.ys.clone() {
                for x in self.xs.clone() {
                    let value = V::load_up_to(input.add(y * self.line + x * self.channels), count);
                    let better = best.less(value);
                    (best, winner) = (V::select(better, value, best), V::select(better, place, winner));
                    place = place.add_bits(step);
                }
            }
            let (gradient, mut place) = (V::load_up_to(gradient, count), first);
            for y in self.ys.clone() {
                for x in self.xs.clone() {
                    let to = out.add(y * self.line + x * self.channels);
                    (V::load_up_to(to, count) + V::select(place.equal(winner), gradient, V::zero()))
                        .store_up_to(to, count);
                    place = place.add_bits(step);
                }
            }
        }
    }
}
