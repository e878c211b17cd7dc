//! Winograd convolution: a 3x3 filter with a quarter or four ninths of the multiplications.
//!
//! Each point of the transformed tile is a matrix product of its own, with a row for each tile.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ferroflow_pool::Pool;

use super::transforms::Transforms;
use super::windows::{Target, Windows};
use crate::OutOfMemory;
use crate::epilogue::Finish;
use crate::gemm::pack::{Panels, packed_len, panel_width};
use crate::gemm::tile::{Ahead, Block, TILE_ROWS};
use crate::memory::{Scratch, volume};
use crate::simd::lanes;
use crate::tasks::{part, pieces, run_ranges, run_tasks};

/// The most tiles that are transformed before they are multiplied.
const MAX_TILES: usize = 66;
/// Floats that the second cache holds with room to spare.
const CACHED: usize = 80 << 10;
/// Floats between planes, so that the points of a tile fall into different sets of the cache.
const SKEW: usize = 16;

/// Picks the side of the input tile, or `None` if the direct method is as fast.
///
/// `batch` is `None` for a filter that is prepared once. That choice must suit every batch, and so is made for one image.
pub(super) fn choose(output: [usize; 2], inputs: usize, outputs: usize, batch: Option<usize>) -> Option<usize> {
    if inputs.min(outputs) < lanes().max(8) {
        return None;
    }
    // Costs are in multiplications for each pair of channels. Loading a weight takes as long as several.
    let (images, inputs, outputs) = (batch.unwrap_or(1) as f32, inputs as f32, outputs as f32);
    let cost = |points: f32, side: usize| {
        let rows = images * output[0].div_ceil(side) as f32 * output[1].div_ceil(side) as f32;
        let load = if points * inputs * outputs > 1e6 { 12.0 } else { 2.0 };
        let transforms = rows * (0.1 + 10.0 / inputs + 10.0 / outputs) + if batch.is_some() { 16.0 } else { 0.0 };
        points * (rows.max(load) + if side > 1 { transforms } else { 0.0 })
    };
    let costs = [(None, cost(9.0, 1)), (Some(4), cost(16.0, 2)), (Some(6), cost(36.0, 4))];
    costs.into_iter().min_by(|a, b| a.1.total_cmp(&b.1)).and_then(|(side, _)| side)
}

/// The distance between the packed matrices of a transformed filter.
fn filter_plane(inputs: usize, outputs: usize) -> usize {
    packed_len(inputs, outputs).saturating_add(SKEW)
}

/// The floats of a transformed filter.
pub(super) fn filter_len(side: usize, inputs: usize, outputs: usize) -> usize {
    volume([side, side, filter_plane(inputs, outputs)])
}

/// # Safety
/// `filter` is `[3, 3, inputs, outputs]`, and `to` has room for [`filter_len`].
pub(super) unsafe fn transform_filter(
    pool: &Pool,
    side: usize,
    filter: *const f32,
    inputs: usize,
    outputs: usize,
    to: *mut f32,
) -> Result<(), OutOfMemory> {
    let (transform, plane, width, lanes) =
        (Transforms::new(side).filter, filter_plane(inputs, outputs), panel_width(), lanes());
    // SAFETY: the caller's promise, and each task writes rows of its own. Tiles read no register that is left out.
    unsafe {
        run_ranges(pool, inputs, side * side * outputs, &|rows| {
            for band in pieces(rows, 16) {
                for panel in pieces(0..outputs, width) {
                    for row in band.clone() {
                        for cols in pieces(panel.clone(), lanes) {
                            let to = to.add(panel.start * inputs + row * width + (cols.start - panel.start));
                            transform(filter.add(row * outputs + cols.start), inputs * outputs, cols.len(), to, plane);
                        }
                    }
                }
            }
            Ok(())
        })
    }
}

/// Returns false if some sum was not finite. The transforms smear an infinity or a NaN over a whole tile, so the
/// caller must then use the direct method.
///
/// # Safety
/// The windows are 3x3 with no stride or dilation, they and the target are valid, and [`transform_filter`] made `filter`.
pub(super) unsafe fn convolve(
    pool: &Pool,
    side: usize,
    windows: &Windows,
    filter: *const f32,
    target: &Target,
) -> Result<bool, OutOfMemory> {
    let tiling = Tiling::new(side, windows);
    let (tiles, inputs, outputs) = (tiling.count(), windows.channels, target.channels);
    let worth = pool.chunk_count(volume([tiles, side * side, inputs + 16, outputs]) / 16, 1);
    let threads = worth.min(pool.threads());
    // With few tiles the weights are the larger side, so threads share them out and each transforms all the tiles.
    let col_parts = if tiles < threads * MAX_TILES / 2 { threads.min(outputs / (2 * panel_width())).max(1) } else { 1 };
    let row_parts =
        if col_parts > 1 { threads / col_parts } else { worth.min((tiles / (threads * MAX_TILES)).max(1) * threads) };
    let finite = AtomicBool::new(true);
    // SAFETY: the caller's promise, and each task has tiles or channels of its own.
    unsafe {
        run_tasks(pool, row_parts * col_parts, &|index| {
            let (tiles, cols) = (
                part(tiles, TILE_ROWS, row_parts, index / col_parts),
                part(outputs, panel_width(), col_parts, index % col_parts),
            );
            if !tiles.is_empty() && !convolve_part(&tiling, tiles, filter, target, cols)? {
                finite.store(false, Relaxed);
            }
            Ok(())
        })?;
    }
    Ok(finite.into_inner())
}

/// The tiles that cover the windows, numbered along lines and then through the batch.
struct Tiling<'a> {
    side: usize,
    windows: &'a Windows,
    down: usize,
    across: usize,
    transforms: Transforms,
}

impl<'a> Tiling<'a> {
    fn new(side: usize, windows: &'a Windows) -> Self {
        let (down, across) = (windows.y.count.div_ceil(side - 2), windows.x.count.div_ceil(side - 2));
        Tiling { side, windows, down, across, transforms: Transforms::new(side) }
    }

    fn count(&self) -> usize {
        self.windows.batch * self.down * self.across
    }

    /// The image, line and column of each tile's first window.
    fn places(&self, tiles: Range<usize>) -> impl Iterator<Item = [usize; 3]> {
        let (step, line) = (self.side - 2, tiles.start / self.across);
        let first = [line / self.down, line % self.down * step, tiles.start % self.across * step];
        let next = move |&[image, y, x]: &[usize; 3]| {
            Some(match () {
                () if x + step < self.windows.x.count => [image, y, x + step],
                () if y + step < self.windows.y.count => [image, y + step, 0],
                () => [image + 1, 0, 0],
            })
        };
        std::iter::successors(Some(first), next).take(tiles.len())
    }

    /// Transforms each tile to a row of `to`. `patch` has room for one tile that reaches outside the image.
    unsafe fn transform_inputs(
        &self,
        tiles: Range<usize>,
        patch: *mut f32,
        to: *mut f32,
        row_stride: usize,
        plane: usize,
    ) {
        let (windows, side, channels) = (self.windows, self.side, self.windows.channels);
        for (row, [image, y, x]) in self.places(tiles).enumerate() {
            // SAFETY: a tile is read in place only if both its corners are inside the image.
            unsafe {
                let to = to.add(row * row_stride);
                if let (Some(line), Some(column)) = (windows.line(image, y), windows.x.inside(x))
                    && windows.y.inside(y + side - 1).is_some()
                    && column + side <= windows.x.size
                {
                    (self.transforms.input)(line.add(column * channels), windows.line_stride(), channels, to, plane);
                } else {
                    for line in 0..side {
                        windows.copy_padded(
                            windows.line(image, y + line),
                            x..x + side,
                            patch.add(line * side * channels),
                        );
                    }
                    (self.transforms.input)(patch, side * channels, channels, to, plane);
                }
            }
        }
    }

    /// Turns each row of `from` into its tile of the target, and returns whether all were finite.
    unsafe fn transform_outputs(
        &self,
        tiles: Range<usize>,
        from: *const f32,
        row_stride: usize,
        plane: usize,
        target: &Target,
    ) -> bool {
        let (Windows { y: down, x: across, .. }, strides, mut finite) = (self.windows, target.strides, true);
        for (row, [image, y, x]) in self.places(tiles).enumerate() {
            let size = [(down.count - y).min(self.side - 2), (across.count - x).min(self.side - 2)];
            let tile = target.at(0, image * strides[2] + y * strides[1] + x * strides[0]);
            // SAFETY: `size` keeps the tile inside the target.
            unsafe {
                finite &= (self.transforms.output)(from.add(row * row_stride), plane, &tile, size);
                for line in 0..if tile.finish.after.is_some() { size[0] } else { 0 } {
                    tile.finish.activate(tile.out.add(line * strides[1]), size[1], strides[0], tile.channels);
                }
            }
        }
        finite
    }
}

unsafe fn convolve_part(
    tiling: &Tiling,
    tiles: Range<usize>,
    filter: *const f32,
    target: &Target,
    cols: Range<usize>,
) -> Result<bool, OutOfMemory> {
    let (points, inputs, lanes) = (tiling.side * tiling.side, tiling.windows.channels, lanes());
    let filter_plane = filter_plane(inputs, target.channels);
    let weights = |point: usize, col| Panels::packed(filter.wrapping_add(point * filter_plane), inputs).at(0, col);
    // While the filter stays in the cache, few tiles at a time keep their transforms there too. Otherwise it is
    // streamed, and more tiles share each pass over it.
    let streamed = points * inputs * cols.len() > CACHED;
    let block_tiles = if streamed { 48 } else { 12 };
    let blocks = tiles.len().div_ceil(block_tiles).max(1);
    let blocks =
        if tiles.len().div_ceil((blocks - 1).max(1)) <= block_tiles + TILE_ROWS { (blocks - 1).max(1) } else { blocks };
    let most = part(tiles.len(), TILE_ROWS, blocks, 0).len().next_multiple_of(TILE_ROWS);
    let block_cols = 64.min(cols.len().next_multiple_of(panel_width()));
    let (in_row, out_row) = (inputs.next_multiple_of(lanes), block_cols + lanes);
    let (in_plane, out_plane) = ((most * in_row) | SKEW, (most * out_row) | SKEW);
    let scratch = Scratch::new(volume([points, in_plane + out_plane + inputs]))?;
    let a_rows: [usize; MAX_TILES] = std::array::from_fn(|row| row * in_row);
    let mut finite = true;
    // SAFETY: the scratch holds the planes of `most` tiles and a patch, and no block has more than `MAX_TILES`.
    unsafe {
        let (transformed, sums) = (scratch.ptr(), scratch.ptr().add(points * in_plane));
        for block in (0..blocks).map(|index| part(tiles.len(), TILE_ROWS, blocks, index)) {
            let block = tiles.start + block.start..tiles.start + block.end;
            assert!(block.len() <= most.min(MAX_TILES));
            tiling.transform_inputs(block.clone(), sums.add(points * out_plane), transformed, in_row, in_plane);
            let mut col = cols.start;
            while col < cols.end {
                // A remainder of less than a register joins the block before it.
                let count = if cols.end - col < out_row { cols.end - col } else { block_cols };
                let row_stride = count.next_multiple_of(lanes);
                let mut c_rows = [0; MAX_TILES];
                c_rows[..block.len()].iter_mut().enumerate().for_each(|(row, offset)| *offset = row * row_stride);
                let mut product = Block {
                    a: transformed,
                    a_rows: a_rows.as_ptr(),
                    segments: &[0],
                    depth: inputs,
                    a_step: 1,
                    b: weights(0, col),
                    c: sums,
                    c_rows: c_rows.as_ptr(),
                    rows: block.len(),
                    cols: row_stride,
                    accumulate: false,
                    finish: Finish::NONE,
                    ahead: Ahead::none(weights(0, col)),
                };
                for point in 0..points {
                    (product.a, product.b, product.c) =
                        (transformed.add(point * in_plane), weights(point, col), sums.add(point * out_plane));
                    if streamed {
                        let next = if point + 1 < points {
                            weights(point + 1, col)
                        } else {
                            weights(0, if col + count < cols.end { col + count } else { cols.start })
                        };
                        product.ahead = Ahead::spread(next, inputs, block.len().div_ceil(TILE_ROWS), 0);
                    }
                    product.run();
                }
                let target = Target { channels: count, ..target.at(col, 0) };
                finite &= tiling.transform_outputs(block.clone(), sums, row_stride, out_plane, &target);
                col += count;
            }
        }
    }
    Ok(finite)
}
