// SPDX-License-Identifier: GPL-2.0

//! Allocations that can fail, and may sleep.

use super::{base, Error, Result};
use crate::sys;

pub(crate) use super::base::{Arc, Box, Opaque, Vec};

pub(super) const NO_MEMORY: Error = Error::no_memory("kmalloc");

pub(crate) fn page_shift() -> u32 {
    // SAFETY: This returns a constant.
    unsafe { sys::shim_page_shift() }
}

/// The bytes that the host has, and those that can be had without swapping or killing.
pub(crate) fn total_and_available() -> [u64; 2] {
    // SAFETY: These only read counters.
    let pages = unsafe {
        [
            sys::shim_total_pages(),
            sys::shim_available_pages().max(0) as usize,
        ]
    };
    pages.map(|pages| (pages as u64) << page_shift())
}

pub(crate) fn boxed<T>(value: T) -> Result<Box<T>> {
    base::boxed(value).ok_or(NO_MEMORY)
}

pub(crate) fn shared<T>(value: T) -> Result<Arc<T>> {
    base::shared(value).ok_or(NO_MEMORY)
}

/// Makes sure that the next `more` pushes succeed.
pub(crate) fn reserve<T>(vector: &mut Vec<T>, more: usize) -> Result {
    base::reserve(vector, more).ok_or(NO_MEMORY)
}

pub(crate) fn push<T>(vector: &mut Vec<T>, element: T) -> Result {
    base::push(vector, element).ok_or(NO_MEMORY)
}

/// `len` elements made by `element`, in memory that need not be physically contiguous.
pub(crate) fn filled<T>(len: usize, element: impl FnMut() -> T) -> Result<Vec<T>> {
    let mut vector = Vec::new();
    extend(&mut vector, core::iter::repeat_with(element).take(len)).map(|()| vector)
}

pub(crate) fn append(vector: &mut Vec<u8>, bytes: &[u8]) -> Result {
    extend(vector, bytes.iter().copied())
}

fn extend<T>(vector: &mut Vec<T>, mut elements: impl Iterator<Item = T>) -> Result {
    reserve(vector, elements.size_hint().0)?;
    elements.try_for_each(|element| push(vector, element))
}

/// A collection in no order, from which any element can be taken.
pub(crate) struct Slots<T>(Vec<Option<T>>);

impl<T> Slots<T> {
    pub(crate) const fn new() -> Self {
        Self(Vec::new())
    }

    /// An empty slot, so that a caller can be sure of room before it makes the element.
    pub(crate) fn vacancy(&mut self) -> Result<&mut Option<T>> {
        if self.0.iter().all(Option::is_some) {
            push(&mut self.0, None)?;
        }
        self.0
            .iter_mut()
            .find(|slot| slot.is_none())
            .ok_or(NO_MEMORY)
    }

    /// An element keeps its slot for as long as it is there.
    pub(crate) fn slot(&self, index: usize) -> Option<&Option<T>> {
        self.0.get(index)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
        self.0.iter().flatten()
    }

    pub(crate) fn retain(&mut self, keep: impl Fn(&T) -> bool) {
        for slot in self.0.iter_mut() {
            slot.take_if(|element| !keep(element));
        }
    }

    /// Removes an element that is `wanted`.
    pub(crate) fn take(&mut self, wanted: impl Fn(&T) -> bool) -> Option<T> {
        self.0
            .iter_mut()
            .find_map(|slot| slot.take_if(|element| wanted(element)))
    }
}
