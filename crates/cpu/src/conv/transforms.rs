//! Winograd's transforms for a 3x3 filter, on tiles of `SIDE` inputs and `SIDE - 2` outputs a side.
//!
//! Tiles of 4 interpolate at 0, 1, -1 and infinity. Tiles of 6 interpolate at 0, plus and minus `A` and `B`, and
//! infinity, which loses fewer digits than the usual 1 and 2 for the same work.
#![allow(clippy::needless_range_loop)]

use std::f32::consts::{FRAC_1_SQRT_2 as A, SQRT_2 as B};

use super::windows::Target;
use crate::simd::{Register, Vector, vectorized};

/// The side of the largest tile. Smaller ones use the start of each array.
const MAX_SIDE: usize = 6;
type Line<V> = [V; MAX_SIDE];

#[inline(always)]
fn input_line<V: Vector, const SIDE: usize>(d: Line<V>) -> Line<V> {
    if SIDE == 4 {
        return [d[0] - d[2], d[1] + d[2], d[2] - d[1], d[3] - d[1], d[4], d[5]];
    }
    let (even_a, odd_a) = (d[4] - (d[2] + d[2]), d[3] - (d[1] + d[1]));
    let (even_b, odd_b) = (d[2].scale_add(-0.5, d[4]), d[1].scale_add(-0.5, d[3]));
    [
        d[2].scale_add(-2.5, d[0] + d[4]),
        odd_a.scale_add(A, even_a),
        odd_a.scale_add(-A, even_a),
        odd_b.scale_add(B, even_b),
        odd_b.scale_add(-B, even_b),
        d[3].scale_add(-2.5, d[1] + d[5]),
    ]
}

#[inline(always)]
fn filter_line<V: Vector, const SIDE: usize>(g: Line<V>) -> Line<V> {
    if SIDE == 4 {
        let even = (g[0] + g[2]) * V::splat(0.5);
        return [g[0], g[1].scale_add(0.5, even), g[1].scale_add(-0.5, even), g[2], g[4], g[5]];
    }
    let even_a = g[2].scale_add(0.5, g[0]) * V::splat(-2.0 / 3.0);
    let even_b = g[2].scale_add(2.0, g[0]) * V::splat(1.0 / 6.0);
    let (odd_a, odd_b) = (g[1] * V::splat(-A / 1.5), g[1] * V::splat(B / 6.0));
    [g[0], even_a + odd_a, even_a - odd_a, even_b + odd_b, even_b - odd_b, g[2]]
}

#[inline(always)]
fn output_line<V: Vector, const SIDE: usize>(m: Line<V>) -> Line<V> {
    let (even_a, odd_a) = (m[1] + m[2], m[1] - m[2]);
    if SIDE == 4 {
        return [m[0] + even_a, odd_a + m[3], m[2], m[3], m[4], m[5]];
    }
    let (even_b, odd_b) = (m[3] + m[4], m[3] - m[4]);
    [
        m[0] + even_a + even_b,
        odd_a.scale_add(A, odd_b * V::splat(B)),
        even_a.scale_add(0.5, even_b + even_b),
        odd_a.scale_add(A / 2.0, odd_b.scale_add(2.0 * B, m[5])),
        m[4],
        m[5],
    ]
}

/// Applies `$line`, which turns `$from` values into `$to`, down the columns of a square and then along its rows.
macro_rules! transform {
    ($line:ident, $from:expr => $to:expr, |$y:ident, $x:ident| $load:expr, |$value:ident| $store:expr) => {{
        let mut half = [[std::mem::MaybeUninit::<V>::uninit(); MAX_SIDE]; MAX_SIDE];
        for $x in 0..$from {
            let mut column = [V::zero(); MAX_SIDE];
            for $y in 0..$from {
                column[$y] = $load;
            }
            let column = $line::<V, SIDE>(column);
            for y in 0..$to {
                half[y][$x].write(column[y]);
            }
        }
        for $y in 0..$to {
            let mut row = [V::zero(); MAX_SIDE];
            for x in 0..$from {
                row[x] = half[$y][x].assume_init();
            }
            let row = $line::<V, SIDE>(row);
            for $x in 0..$to {
                let $value = row[$x];
                $store;
            }
        }
    }};
}

/// The transforms of one tile size and instruction set. A transformed tile is `side * side` rows, `plane` apart.
///
/// Tiles have at least a register of channels, and their last register overlaps the one before it.
#[derive(Clone, Copy)]
pub(super) struct Transforms {
    /// `(from, line stride, channels, to, plane)`
    pub input: unsafe fn(*const f32, usize, usize, *mut f32, usize),
    /// `(from, tap stride, count, to, plane)`: up to a register of channels, filled up with zeros.
    pub filter: unsafe fn(*const f32, usize, usize, *mut f32, usize),
    /// `(from, plane, target, [lines, pixels])`: returns false if a sum was not finite.
    pub output: unsafe fn(*const f32, usize, &Target, [usize; 2]) -> bool,
}

impl Transforms {
    pub fn new(side: usize) -> Transforms {
        crate::simd::with_isa!(V => match side {
            4 => Transforms { input: input::<V, 4>, filter: filter::<V, 4>, output: output::<V, 4> },
            _ => Transforms { input: input::<V, 6>, filter: filter::<V, 6>, output: output::<V, 6> },
        })
    }
}

unsafe fn input<V: Register, const SIDE: usize>(
    from: *const f32,
    line: usize,
    channels: usize,
    to: *mut f32,
    plane: usize,
) {
    // SAFETY: the caller holds the tile and has room for its transform.
    vectorized!(V, unsafe {
        let mut next = 0;
        while next < channels {
            let channel = next.min(channels - V::LANES);
            let (from, to) = (from.add(channel), to.add(channel));
            transform!(input_line, SIDE => SIDE, |y, x| V::load(from.add(y * line + x * channels)), |value| value.store(to.add((y * SIDE + x) * plane)));
            next += V::LANES;
        }
    })
}

unsafe fn filter<V: Register, const SIDE: usize>(
    from: *const f32,
    tap: usize,
    count: usize,
    to: *mut f32,
    plane: usize,
) {
    // SAFETY: the caller holds the nine taps and has room for their transform.
    vectorized!(V, unsafe {
        transform!(filter_line, 3 => SIDE, |y, x| V::load_up_to(from.add((y * 3 + x) * tap), count), |value| value.store(to.add((y * SIDE + x) * plane)));
    })
}

unsafe fn output<V: Register, const SIDE: usize>(
    from: *const f32,
    plane: usize,
    target: &Target,
    size: [usize; 2],
) -> bool {
    // SAFETY: the caller holds the transformed tile, and the target has `size` pixels there.
    vectorized!(V, unsafe {
        let Target { out, channels, strides, finish } = *target;
        // Every product reaches one of the corners, so their sum is finite only if all are.
        let (mut corners, mut next) = (V::zero(), 0);
        while next < channels {
            let channel = next.min(channels - V::LANES);
            let (from, finish) = (from.add(channel), finish.channels::<V>(channel, V::LANES));
            transform!(output_line, SIDE => SIDE - 2, |y, x| V::load(from.add((y * SIDE + x) * plane)), |value| {
                if x == 0 || x == SIDE - 3 {
                    corners = corners + value;
                }
                if y < size[0] && x < size[1] {
                    finish.store(value, out, y * strides[1] + x * strides[0] + channel);
                }
            });
            next += V::LANES;
        }
        corners.sum().is_finite()
    })
}
