//! Colour spaces, and adjustments of hue, saturation and contrast.

use fearless_simd::Level;
use ferroflow_core::prelude::*;
use num_traits::Float;

pub(crate) fn register(ops: &mut Registry) {
    ops.add_fn("RGBToHSV", conversion_shape, |cx| dispatch!(Wide, wide_dtype(cx), T => map_pixels(cx, 1, to_hsv::<T>)));
    ops.add_fn("HSVToRGB", conversion_shape, |cx| dispatch!(Wide, wide_dtype(cx), T => map_pixels(cx, 1, to_rgb::<T>)));
    ops.add_fn("AdjustHue", adjustment_shape, adjust_hue);
    ops.add_fn("AdjustSaturation", adjustment_shape, adjust_saturation);
    ops.add_fn("AdjustContrastv2", adjustment_shape, adjust_contrast);
}

fn conversion_shape(cx: &mut ShapeContext) -> Result<()> {
    let shape = cx.input(0).with_rank_at_least(1)?;
    cx.set_output(0, shape.with_dim(-1, shape.dim(-1).merge(3)?)?)
}

fn adjustment_shape(cx: &mut ShapeContext) -> Result<()> {
    cx.require_rank([1], 0)?;
    cx.set_output(0, cx.input(0).with_rank_at_least(3)?)
}

fn wide_dtype(cx: &Context) -> DType {
    if cx.input(0).dtype() == DType::Double { DType::Double } else { DType::Float }
}

fn map_pixels<T: Element + Copy>(
    cx: &mut Context,
    rank: usize,
    convert: impl Fn([T; 3]) -> [T; 3] + Sync,
) -> Result<()> {
    ensure!(cx.input(0).with_rank_at_least(rank, "images")?.last_dim() == 3, "images must have 3 channels");
    let mut images = cx.take_input(0);
    images = images.widened()?;
    cx.pool().for_chunks(images.data_mut::<T>()?.as_chunks_mut().0, 1, 8, |_, pixels| {
        fearless_simd::dispatch!(Level::new(), _ => for pixel in pixels {
            *pixel = convert(*pixel);
        })
    });
    cx.set_output(0, images.cast(cx.output_dtype(0))?)
}

/// The hue in sixths of a turn, from -1 to 5, the greatest channel, and its distance from the least.
#[inline(always)]
fn hexagon<T: Float + Number>([red, green, blue]: [T; 3]) -> [T; 3] {
    let value = red.max(green).max(blue);
    let range = value - red.min(green).min(blue);
    let (difference, sector) = match value {
        _ if value == red => (green - blue, 0.0),
        _ if value == green => (blue - red, 2.0),
        _ => (red - green, 4.0),
    };
    [if range > T::ZERO { difference / range + T::from_f64(sector) } else { T::ZERO }, value, range]
}

/// The inverse of `hexagon`, for a hue from 0 to 6.
#[inline(always)]
fn from_hexagon<T: Float + Number>([hue, value, range]: [T; 3]) -> [T; 3] {
    let [two, three, four] = [2.0, 3.0, 4.0].map(T::from_f64);
    let shares = [(hue - three).abs() - T::ONE, two - (hue - two).abs(), two - (hue - four).abs()];
    shares.map(|share| value - range + range * share.max(T::ZERO).min(T::ONE))
}

#[inline(always)]
fn to_hsv<T: Float + Number>(rgb: [T; 3]) -> [T; 3] {
    let [hue, value, range] = hexagon(rgb);
    let turn = hue / T::from_f64(6.0);
    [if turn < T::ZERO { turn + T::ONE } else { turn }, if value > T::ZERO { range / value } else { T::ZERO }, value]
}

#[inline(always)]
fn to_rgb<T: Float + Number>([turn, saturation, value]: [T; 3]) -> [T; 3] {
    from_hexagon([turn * T::from_f64(6.0), value, saturation * value])
}

fn adjust_hue(cx: &mut Context) -> Result<()> {
    let shift = cx.input(1).as_scalar::<f32>("delta")? * 6.0;
    map_pixels(
        cx,
        3,
        #[inline(always)]
        |rgb| {
            let [hue, value, range] = hexagon::<f32>(rgb);
            from_hexagon([hue + shift - 6.0 * ((hue + shift) / 6.0).floor(), value, range])
        },
    )
}

fn adjust_saturation(cx: &mut Context) -> Result<()> {
    let scale = *cx.input(1).as_scalar::<f32>("scale")?;
    map_pixels(
        cx,
        3,
        #[inline(always)]
        |rgb| {
            let [turn, saturation, value] = to_hsv::<f32>(rgb);
            to_rgb([turn, (saturation * scale).clamp(0.0, 1.0), value])
        },
    )
}

fn adjust_contrast(cx: &mut Context) -> Result<()> {
    /// Pixels are taken in groups, which makes loops long enough to vectorize.
    const GROUP: usize = 32;
    let factor = *cx.input(1).as_scalar::<f32>("contrast_factor")?;
    let mut images = cx.take_input(0);
    images = images.with_rank_at_least(3, "images")?.widened()?;
    let (channels, len) = (images.last_dim(), images.shape()[images.rank() - 3..].iter().product());
    cx.pool().for_chunks(images.data_mut::<f32>()?, len, len, |_, images| {
        for image in images.chunks_mut(len) {
            let mut sums = vec![0.0; len.min(GROUP * channels)];
            for group in image.chunks(sums.len()) {
                sums.iter_mut().zip(group).for_each(|(sum, &value)| *sum += f64::from(value));
            }
            let mean = |channel: usize| sums[channel..].iter().step_by(channels).sum::<f64>() / (len / channels) as f64;
            let means =
                (0..channels).map(|channel| mean(channel) as f32).collect::<Vec<_>>().repeat(sums.len() / channels);
            for group in image.chunks_mut(means.len()) {
                group.iter_mut().zip(&means).for_each(|(value, mean)| *value = (*value - mean) * factor + mean);
            }
        }
    });
    cx.set_output(0, images.cast(cx.output_dtype(0))?)
}
