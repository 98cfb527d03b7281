//! How well a tree's `Module.symvers` describes the core modules.

use rdmalat_host::Symvers;
use serde::Serialize;

use crate::Core;

/// The core's exports, counted against one tree.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Fit {
    /// Listed with the same CRC.
    pub same_crc: usize,
    /// Listed, where neither side has a CRC.
    pub same_name: usize,
    /// Listed with another CRC.
    pub other_crc: usize,
    /// Exported but not listed, or listed for these modules but not exported.
    pub unmatched: usize,
}

impl Fit {
    pub(crate) fn of(symvers: &Symvers, core: &Core) -> Self {
        let mut fit = Self::default();
        for module in core.modules() {
            for export in &module.exports {
                match symvers.get(&export.name).map(|entry| entry.export.crc) {
                    None => fit.unmatched += 1,
                    Some(crc) if crc != export.crc => fit.other_crc += 1,
                    Some(Some(_)) => fit.same_crc += 1,
                    Some(None) => fit.same_name += 1,
                }
            }
            let listed = symvers.entries().filter(|e| e.module == module.name);
            fit.unmatched += listed
                .filter(|entry| module.export(&entry.export.name).is_none())
                .count();
        }
        fit
    }

    /// How many symbols were looked at.
    pub fn total(self) -> usize {
        self.same_crc + self.same_name + self.other_crc + self.unmatched
    }

    /// Whether there was something to compare and all of it agrees.
    pub fn is_exact(self) -> bool {
        self.total() > 0 && self.other_crc + self.unmatched == 0
    }

    /// The counts in words.
    pub fn summary(self) -> String {
        let total = self.total();
        match self {
            _ if total == 0 => "nothing to compare with".to_owned(),
            Self { same_crc: 0, .. } if self.is_exact() => {
                format!("all {total} symbol names match; there are no CRCs")
            }
            _ if self.is_exact() => format!("all {total} CRCs match"),
            Self { unmatched: 0, .. } => format!("{} of {total} CRCs differ", self.other_crc),
            Self { other_crc: 0, .. } => {
                format!("{} of {total} symbols are on one side only", self.unmatched)
            }
            _ => format!(
                "{} of {total} CRCs differ, and {} symbols are on one side only",
                self.other_crc, self.unmatched
            ),
        }
    }
}
