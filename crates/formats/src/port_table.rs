//! The ports that a dump tells of, each found again by its device and its name.

use std::collections::HashMap;

use crate::Remark;

/// Stands for an interface that the file does not name. Further ones get a number.
pub const UNNAMED_PORT: &str = "INTERFACE";
const MAX_PORTS: usize = 50_000;

#[derive(Default)]
pub(crate) struct PortTable<T> {
    all: Vec<T>,
    by_name: HashMap<(Option<String>, String), usize>,
}

impl<T> PortTable<T> {
    pub(crate) fn named(
        &mut self,
        device: &Option<String>,
        name: &str,
        new: impl FnOnce() -> T,
    ) -> &mut T {
        let all = &mut self.all;
        // One too many takes all that follow, and the file is refused in the end.
        let index = match all.len() > MAX_PORTS {
            true => MAX_PORTS,
            false => *self.by_name.entry((device.clone(), name.into())).or_insert_with(|| {
                all.push(new());
                all.len() - 1
            }),
        };
        &mut all[index]
    }

    /// In the file's order.
    pub(crate) fn finish(self) -> Result<Vec<T>, Remark> {
        if self.all.len() > MAX_PORTS {
            return Err(Remark::general(format!("it has over {MAX_PORTS} ports: split it")));
        }
        Ok(self.all)
    }
}

/// A name for one more port that has none. `so_far` counts them.
pub(crate) fn next_unnamed(so_far: &mut usize) -> String {
    *so_far += 1;
    match *so_far {
        1 => UNNAMED_PORT.into(),
        number => format!("{UNNAMED_PORT}{number}"),
    }
}
