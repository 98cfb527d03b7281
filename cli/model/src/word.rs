//! Words of a log or a file as types. Another release or another tester may know more of them.

use std::fmt::{self, Display};

use ib_rdma_lat::logic::errno::Errno;
use ib_rdma_lat::logic::fault::Stage;
use ib_rdma_lat::logic::options::{Choice, Op, QpKind, Test};
use serde::{Deserialize, Serialize, Serializer};

/// A type whose values are each written as one word.
pub trait Vocabulary: Display + Sized {
    /// Every value that has a word.
    fn all() -> impl Iterator<Item = Self>;
}

macro_rules! vocabularies {
    ($($type:ty = $all:expr,)*) => {$(
        impl Vocabulary for $type {
            fn all() -> impl Iterator<Item = Self> {
                $all
            }
        }
    )*};
}

vocabularies! {
    Errno = (1..=Errno::ENOTSUPP.0).map(Errno),
    Op = Op::ALL.iter().copied(),
    QpKind = QpKind::ALL.iter().copied(),
    Stage = Stage::ALL.iter().copied(),
    Test = Test::ALL.iter().copied(),
    crate::Metric = crate::Metric::all(),
}

/// A word that was read. It is written back as it was spelt, known or not.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(from = "String", bound = "T: Vocabulary")]
pub enum Word<T> {
    /// One that this release knows.
    Known(T),
    /// Any other; empty if the source gave none.
    Other(String),
}

impl<T> Default for Word<T> {
    fn default() -> Self {
        Self::Other(String::new())
    }
}

impl<T: Vocabulary> From<String> for Word<T> {
    fn from(word: String) -> Self {
        let known = T::all().find(|value| value.to_string() == word);
        known.map_or(Self::Other(word), Self::Known)
    }
}

impl<T: PartialEq> Word<T> {
    /// Whether it is one of `values`.
    pub fn is_among(&self, values: &[T]) -> bool {
        values.iter().any(|value| self == value)
    }
}

impl<T: PartialEq> PartialEq<T> for Word<T> {
    fn eq(&self, value: &T) -> bool {
        matches!(self, Self::Known(known) if known == value)
    }
}

impl<T: Display> Display for Word<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Known(value) => value.fmt(f),
            Self::Other(word) => word.fmt(f),
        }
    }
}

impl<T: Display> Serialize for Word<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
