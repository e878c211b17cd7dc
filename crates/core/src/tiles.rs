//! Computes an output tile by tile, so that an op on a narrow dtype never holds a wide copy of a
//! whole tensor.

use std::ops::Range;

use ferroflow_pool::Pool;
use ferroflow_tensor::{DType, Recycler, Result, Shape, Tensor, checked_product, ensure};
use smallvec::SmallVec;

/// A range of each axis.
pub type Tile = SmallVec<[Range<usize>; 5]>;

/// The elements of a tensor within a tile. They are copied only if they are not contiguous.
pub fn cut(tensor: &Tensor, tile: &[Range<usize>]) -> Result<Tensor> {
    let strides = tensor.shape().strides();
    let offsets = tile.iter().zip(&strides);
    let start = offsets
        .map(|(range, &stride)| range.start * stride as usize)
        .sum();
    let shape: Shape = tile.iter().map(Range::len).collect();
    tensor.strided(start, shape, &strides)
}

/// Makes a tensor of a plain dtype from tiles of at most `max_len` elements, which threads share
/// out.
///
/// `compute` gives the elements of a tile in any shape, and in any dtype that can be cast. A tile
/// covers an axis whole before it takes a second entry of the axis before. `cost` is the work for
/// one element of the output.
pub fn fill(
    dtype: DType,
    shape: &[usize],
    max_len: usize,
    cost: usize,
    pool: &Pool,
    compute: &(dyn Fn(&Tile) -> Result<Tensor> + Sync),
) -> Result<Tensor> {
    if (1..=max_len).contains(&checked_product(shape)?) {
        let whole = shape.iter().map(|&size| 0..size).collect();
        return compute(&whole)?.cast(dtype)?.reshaped(shape);
    }
    let mut output = Tensor::for_overwrite(dtype, shape)?;
    if output.is_empty() {
        return Ok(output);
    }
    let tiling = Tiling::new(shape, max_len);
    let row_bytes = tiling.row_len * dtype.size();
    let row_cost = cost.saturating_mul(tiling.row_len);
    // Threads take whole tiles where they can, so that no tile is needlessly thin.
    let unit = row_bytes * tiling.rows_per_tile;
    let unit_cost = row_cost.saturating_mul(tiling.rows_per_tile);
    pool.try_for_chunks(output.bytes_mut()?, unit, unit_cost, |first, mut rest| {
        let mut row = first * tiling.rows_per_tile;
        // Each tile reuses the memory of the one before, on a worker too.
        Recycler::with_reuse(|| {
            while !rest.is_empty() {
                let (tile, rows) = tiling.tile(row, rest.len() / row_bytes);
                let values = compute(&tile)?.cast(dtype)?;
                let (place, tail) = std::mem::take(&mut rest).split_at_mut(rows * row_bytes);
                ensure!(
                    values.byte_len() == place.len(),
                    Internal,
                    "{values} does not fill the tile {tile:?}"
                );
                place.copy_from_slice(values.bytes()?);
                rest = tail;
                row += rows;
            }
            Ok(())
        })
    })?;
    Ok(output)
}

/// Sees a shape as rows, each of which is the last axes that fit in a tile together.
struct Tiling<'a> {
    outer: &'a [usize],
    inner: &'a [usize],
    row_len: usize,
    /// The most rows in a tile.
    rows_per_tile: usize,
}

impl<'a> Tiling<'a> {
    fn new(shape: &'a [usize], max_len: usize) -> Tiling<'a> {
        let mut split = shape.len();
        let mut row_len = 1;
        while split > 0 && row_len * shape[split - 1] <= max_len {
            split -= 1;
            row_len *= shape[split];
        }
        let (outer, inner) = shape.split_at(split);
        Tiling {
            outer,
            inner,
            row_len,
            rows_per_tile: (max_len / row_len).max(1),
        }
    }

    /// The tile that begins at a row and has at most `limit` of them, and how many it has.
    fn tile(&self, mut row: usize, limit: usize) -> (Tile, usize) {
        let mut tile = Tile::new();
        for &size in self.outer.iter().rev() {
            let start = row % size;
            let wanted = if tile.is_empty() {
                self.rows_per_tile.min(limit)
            } else {
                1
            };
            tile.push(start..size.min(start + wanted));
            row /= size;
        }
        let rows = tile.first().map_or(1, Range::len);
        tile.reverse();
        tile.extend(self.inner.iter().map(|&size| 0..size));
        (tile, rows)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tiles_of_any_size_cover_the_output_once() -> Result<()> {
        let shapes: [&[usize]; 5] = [&[], &[23], &[3, 0, 2], &[5, 1, 7], &[2, 3, 4, 5]];
        let pool = Pool::new(2);
        for shape in shapes {
            let input = Tensor::from_iter(shape, 0..)?;
            for max_len in [1, 2, 6, 7, 21, 1000] {
                let copy = fill(DType::Int32, shape, max_len, 1 << 20, &pool, &|tile| {
                    let part = cut(&input, tile)?;
                    assert!(part.len() <= max_len);
                    part.cast(DType::Int64)
                })?;
                assert_eq!(copy.data::<i32>()?, input.data::<i32>()?);
            }
        }
        Ok(())
    }
}
