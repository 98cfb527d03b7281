// SPDX-License-Identifier: GPL-2.0

//! Allocations that can fail, and may sleep.

use kernel::alloc::{flags::GFP_KERNEL, AllocError};

use super::Result;

pub(crate) use kernel::{
    alloc::{KVVec as LargeVec, KVec as SmallVec},
    sync::Arc,
};

pub(crate) fn shared<T>(value: T) -> Result<Arc<T>> {
    Ok(Arc::new(value, GFP_KERNEL)?)
}

/// `len` elements made by `element`, in memory that need not be physically contiguous.
pub(crate) fn filled<T>(len: usize, element: impl FnMut() -> T) -> Result<LargeVec<T>> {
    collect(core::iter::repeat_with(element).take(len))
}

pub(super) fn collect<T>(elements: impl Iterator<Item = T>) -> Result<LargeVec<T>> {
    let mut vector = LargeVec::with_capacity(elements.size_hint().0, GFP_KERNEL)?;
    for element in elements {
        vector.push(element, GFP_KERNEL)?;
    }
    Ok(vector)
}

pub(crate) fn append(vector: &mut LargeVec<u8>, bytes: &[u8]) -> Result {
    Ok(vector.extend_from_slice(bytes, GFP_KERNEL)?)
}

/// A collection in no order, from which any element can be taken.
pub(crate) struct Slots<T>(SmallVec<Option<T>>);

impl<T> Slots<T> {
    pub(crate) const fn new() -> Self {
        Self(SmallVec::new())
    }

    /// An empty slot, so that a caller can be sure of room before it makes the element.
    pub(crate) fn vacancy(&mut self) -> Result<&mut Option<T>> {
        if self.0.iter().all(Option::is_some) {
            self.0.push(None, GFP_KERNEL)?;
        }
        self.0
            .iter_mut()
            .find(|slot| slot.is_none())
            .ok_or(AllocError.into())
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
        self.0.iter().flatten()
    }

    /// Removes an element that is `wanted`.
    pub(crate) fn take(&mut self, wanted: impl Fn(&T) -> bool) -> Option<T> {
        self.0
            .iter_mut()
            .find_map(|slot| slot.take_if(|element| wanted(element)))
    }
}
