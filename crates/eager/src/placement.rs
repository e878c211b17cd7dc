//! Chooses the device of an op, and sends the op there.

use std::sync::atomic::Ordering::Relaxed;

use ferroflow_log::{self as log, Level};
use ferroflow_tensor::{DType, Result, bail, status};

use crate::engine::Call;
use crate::handle::Content;
use crate::{Device, Handles, Op, TensorHandle, custom};

/// What happens to an input that is not on its op's device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PlacementPolicy {
    /// The op fails.
    Explicit = 0,
    /// The input is copied, with a warning on standard error.
    Warn = 1,
    #[default]
    Silent = 2,
    /// As `Silent` for int32, and as `Explicit` for the rest.
    SilentForInt32 = 3,
}

#[inline]
pub(crate) fn dispatch(op: &mut Op, capacity: usize, results: &mut Handles) -> Result<()> {
    let mut device = Device::host();
    let is_at_home = |input: &TensorHandle| input.device() == device;
    if op.request.is_some() || !op.inputs.iter().all(|input| is_at_home(input)) {
        if custom::intercept(op, capacity, results)? {
            return Ok(());
        }
        device = choose_device(op)?;
        gather_inputs(op, device)?;
    }
    op.placed = Some(device);
    if op.context.logs_placement.load(Relaxed) {
        log::write(Level::Info, format!("Executing op {} in device {device}\n", op.name()));
    }
    let Op { context, definition, recipe, inputs, cancellation, .. } = op;
    let call = Call { definition, recipe, cancellation: cancellation.as_ref(), device, capacity };
    match context.async_executor() {
        None => context.engine.execute(&call, inputs, results),
        Some(executor) => context.engine.enqueue(&executor, &call, inputs, results),
    }
}

/// An op follows the resource that it works on, whatever was asked for.
fn choose_device(op: &Op) -> Result<&'static Device> {
    let is_resource =
        |input: &TensorHandle| input.dtype() == DType::Resource && !matches!(input.content, Content::Packed(_));
    if let Some(resource) = op.inputs.iter().find(|input| is_resource(input)) {
        return Ok(resource.device());
    }
    let Some(request) = &op.request else { return Ok(Device::host()) };
    match op.context.find_device(&request.parts) {
        Err(_) if op.context.places_softly.load(Relaxed) => Ok(Device::host()),
        found => {
            found.map_err(|status| status!("Could not satisfy device specification '{}'. {status}", request.parts))
        }
    }
}

/// The CPU devices share their memory, so an input that the policy lets through needs no copy.
fn gather_inputs(op: &mut Op, device: &'static Device) -> Result<()> {
    let (policy, name) = (op.context.placement_policy(), &op.definition.get().name);
    let is_function = matches!(op.definition, crate::op::Definition::Function(_));
    for (index, input) in op.inputs.iter_mut().enumerate().filter(|(_, input)| input.device() != device) {
        if let Content::Packed(parts) = &input.content {
            let part = parts.iter().find(|part| part.device() == device);
            *input = part.ok_or_else(|| status!("packed input #{index} of {name} has no part on {device}"))?.clone();
            continue;
        }
        let conflict = || format!("input #{index} of {name} is on {}, but the op runs on {device}", input.device());
        match policy {
            PlacementPolicy::Silent => {}
            _ if is_function || input.dtype() == DType::Resource => {}
            PlacementPolicy::SilentForInt32 if input.dtype() == DType::Int32 => {}
            PlacementPolicy::Warn => log::write(Level::Warning, format!("Copying a tensor: {}\n", conflict())),
            _ => bail!("Tensors on conflicting devices: {}. Copy it, or choose another placement policy.", conflict()),
        }
    }
    Ok(())
}
