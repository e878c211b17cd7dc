//! Moving blocks of an image's space into the batch or the channels, and back.

use ferroflow_core::prelude::*;

use crate::arguments::{divide_evenly, int_vector};
use crate::copy::{Strides, strided, strided_as};
use crate::pad::{Paddings, padded, read_paddings};

pub(crate) fn register(ops: &mut Registry) {
    for name in ["SpaceToBatch", "SpaceToBatchND"] {
        ops.add(name, |cx| batch_shape(cx, to_batch_dims), |node| batch_kernel(node, space_to_batch));
    }
    for name in ["BatchToSpace", "BatchToSpaceND"] {
        ops.add(name, |cx| batch_shape(cx, from_batch_dims), |node| batch_kernel(node, batch_to_space));
    }
    for name in ["SpaceToDepth", "DepthToSpace"] {
        ops.add(name, |cx| cx.set_output(0, Depth::new(cx.node())?.output(cx.input(0))?), Depth::new);
    }
}

/// The axes of `input`, seen as having shape `view`, in another order and then as shape `result`.
fn shuffle(pool: &Pool, input: &Tensor, view: &Shape, order: &[usize], result: Shape) -> Result<Tensor> {
    if input.is_empty() {
        return Tensor::zeros(input.dtype(), result);
    }
    let dense = view.strides();
    let strides: Strides = order.iter().map(|&axis| dense[axis]).collect();
    strided_as(pool, input, 0, &order.iter().map(|&axis| view[axis]).collect::<Shape>(), &strides, result)
}

/// Changes the batch and the spatial sizes, given the block and the margins if they are known.
type Resize = fn(&mut [Dim], &[usize], Option<&Paddings>) -> Result<()>;

fn to_batch_dims(dims: &mut [Dim], block: &[usize], paddings: Option<&Paddings>) -> Result<()> {
    dims[0] = dims[0] * checked_product(block)?;
    for (axis, (dim, &block)) in dims[1..].iter_mut().zip(block).enumerate() {
        *dim = divide_evenly(paddings.map_or(Dim::UNKNOWN, |all| *dim + all[axis][0] + all[axis][1]), block)?;
    }
    Ok(())
}

fn from_batch_dims(dims: &mut [Dim], block: &[usize], crops: Option<&Paddings>) -> Result<()> {
    dims[0] = divide_evenly(dims[0], checked_product(block)?)?;
    for (axis, (dim, &block)) in dims[1..].iter_mut().zip(block).enumerate() {
        *dim = crops.map_or(Dim::UNKNOWN, |all| *dim * block - all[axis][0] - all[axis][1]);
    }
    Ok(())
}

fn read_block(block: &Tensor) -> Result<Shape> {
    let block = int_vector(block, "block_shape")?;
    ensure!(block.iter().all(|&size| size > 0), "block_shape must be positive, got {block:?}");
    Shape::from_signed(&block)
}

/// The square block of the ops that take only images.
fn fixed_block(node: &NodeInfo) -> Result<Option<Shape>> {
    (node.inputs.len() == 2).then(|| node.attr("block_size").map(|size: usize| Shape::new(&[size, size]))).transpose()
}

fn resized(input: &PartialShape, block: &[usize], margins: Option<&Paddings>, resize: Resize) -> Result<PartialShape> {
    let Some(mut dims) = input.with_rank_at_least(block.len() + 1)?.dims().map(<[Dim]>::to_vec) else {
        return Ok(input.clone());
    };
    resize(&mut dims, block, margins)?;
    Ok(PartialShape::new(dims))
}

fn batch_shape(cx: &mut ShapeContext, resize: Resize) -> Result<()> {
    let (input, block) = match fixed_block(cx.node())? {
        Some(block) => (cx.input(0).with_rank(4)?, block),
        None => {
            let count = cx.input(1).dims_of_rank::<1>()?[0]
                .known()
                .ok_or_else(|| status!("block_shape must have known size"))?;
            let Some(block) = cx.constant(1) else {
                let rest = cx.input(0).with_rank_at_least(count + 1)?.slice(count as i64 + 1, i64::MAX);
                return cx.set_output(0, PartialShape::of_rank(count + 1)?.concat(&rest));
            };
            (cx.input(0).clone(), read_block(&block)?)
        }
    };
    let margins = cx.constant(cx.input_count() - 1).map(|margins| read_paddings(&margins, block.len(), "the margins"));
    cx.set_output(0, resized(&input, &block, margins.transpose()?.as_ref(), resize)?)
}

type Move = fn(&Pool, &Tensor, &[usize], &Paddings) -> Result<Tensor>;

fn batch_kernel(node: &NodeInfo, run: Move) -> Result<impl Kernel + use<>> {
    let fixed = fixed_block(node)?;
    kernel(move |cx| {
        let (input, block) = match &fixed {
            Some(block) => (cx.input(0).with_rank(4, "input")?, block.clone()),
            None => (cx.input(0), read_block(cx.input(1))?),
        };
        let margins = read_paddings(cx.input(cx.input_count() - 1), block.len(), "paddings or crops")?;
        cx.set_output(0, run(cx.pool(), input, &block, &margins)?)
    })
}

fn output_shape(input: &Tensor, block: &[usize], margins: &Paddings, resize: Resize) -> Result<Shape> {
    let shape = resized(&input.shape().into(), block, Some(margins), resize)?.to_shape();
    shape.ok_or_else(|| status!("margins {margins:?} and block {block:?} do not fit shape {}", input.shape()))
}

fn space_to_batch(pool: &Pool, input: &Tensor, block: &[usize], paddings: &Paddings) -> Result<Tensor> {
    let (shape, count) = (output_shape(input, block, paddings, to_batch_dims)?, block.len());
    let mut all = Paddings::from_elem([0, 0], input.rank());
    all[1..=count].copy_from_slice(paddings);
    let input = padded(pool, input, &all, None)?;
    let space = block.iter().zip(&shape[1..]).flat_map(|(&block, &size)| [size, block]);
    let view: Shape =
        [input.shape()[0]].into_iter().chain(space).chain([input.shape()[count + 1..].iter().product()]).collect();
    let order: Shape =
        (1..=count).map(|axis| 2 * axis).chain([0]).chain((0..=count).map(|axis| 2 * axis + 1)).collect();
    shuffle(pool, &input, &view, &order, shape)
}

fn batch_to_space(pool: &Pool, input: &Tensor, block: &[usize], crops: &Paddings) -> Result<Tensor> {
    let (shape, count) = (output_shape(input, block, crops, from_batch_dims)?, block.len());
    let whole = output_shape(input, block, &Paddings::from_elem([0, 0], count), from_batch_dims)?;
    let rest = input.shape()[count + 1..].iter().product();
    let view = Shape::new(block).then(&shape[..1]).then(&input.shape()[1..=count]).then(&[rest]);
    let space = (0..count).flat_map(|axis| [count + 1 + axis, axis]);
    let order: Shape = [count].into_iter().chain(space).chain([2 * count + 1]).collect();
    let whole = shuffle(pool, input, &view, &order, whole)?;
    let strides = whole.shape().strides();
    let start = crops
        .iter()
        .zip(&strides[1..])
        .fold(0usize, |start, (crop, &stride)| start.wrapping_add(crop[0] * stride as usize));
    strided(pool, &whole, start, &shape, &strides)
}

/// `SpaceToDepth` or its inverse.
struct Depth {
    block: usize,
    to_depth: bool,
    channels_first: bool,
    /// `NCHW_VECT_C` has a fifth axis, of neighbouring channels.
    rank: usize,
}

impl Depth {
    fn new(node: &NodeInfo) -> Result<Depth> {
        let (format, block): (String, usize) = (node.attr("data_format")?, node.attr("block_size")?);
        checked_product(&[block, block])?;
        let rank = if format == "NCHW_VECT_C" { 5 } else { 4 };
        Ok(Depth { block, to_depth: node.op() == "SpaceToDepth", channels_first: format != "NHWC", rank })
    }

    /// The positions of the height, the width and the channels.
    fn axes(&self) -> [usize; 3] {
        if self.channels_first { [2, 3, 1] } else { [1, 2, 3] }
    }

    fn output(&self, input: &PartialShape) -> Result<PartialShape> {
        let mut shape = input.with_rank(self.rank)?;
        let (block, down) = (self.block, self.to_depth);
        for (axis, (factor, shrinks)) in
            self.axes().into_iter().zip([(block, down), (block, down), (block * block, !down)])
        {
            let size = shape.dim(axis as i64);
            shape = shape.with_dim(axis as i64, if shrinks { divide_evenly(size, factor)? } else { size * factor })?;
        }
        Ok(shape)
    }
}

impl Kernel for Depth {
    fn run(&self, cx: &mut Context) -> Result<()> {
        let input = cx.input(0);
        let shape =
            self.output(&input.shape().into())?.to_shape().ok_or_else(|| status!("the output's shape overflows"))?;
        let (deep, wide) = if self.to_depth { (&shape, input.shape()) } else { (input.shape(), &shape) };
        let ([y, x, z], b) = (self.axes(), self.block);
        let (n, h, w, c, lanes) = (deep[0], deep[y], deep[x], wide[z], deep.get(4).copied().unwrap_or(1));
        let (view, order): (Shape, &[usize]) = match (self.channels_first, self.to_depth) {
            (false, true) => ([n, h, b, w, b, c].into(), &[0, 1, 3, 2, 4, 5]),
            (false, false) => ([n, h, w, b, b, c].into(), &[0, 1, 3, 2, 4, 5]),
            (true, true) => ([n, c, h, b, w, b, lanes].into(), &[0, 3, 5, 1, 2, 4, 6]),
            (true, false) => ([n, b, b, c, h, w, lanes].into(), &[0, 3, 4, 1, 5, 2, 6]),
        };
        cx.set_output(0, shuffle(cx.pool(), input, &view, order, shape)?)
    }
}
