//! What a file says of switches' ports, whichever command wrote it.

use super::DumpedPort;
use super::sections::{Line, Section};
use crate::port_table::{PortTable, next_unnamed};
use crate::remark::{Remark, Warnings};

#[derive(Debug, Default, PartialEq)]
pub struct Dump {
    /// That of the first command, if there are several.
    pub format: &'static str,
    pub ports: Vec<DumpedPort>,
    pub warnings: Vec<Remark>,
}

#[derive(Default)]
pub(super) struct Draft {
    pub(super) format: Option<&'static str>,
    /// What the switch has said in place of an answer.
    pub(super) failure: Option<Remark>,
    pub(super) warnings: Warnings,
    pub(super) ports: Ports,
}

#[derive(Default)]
pub(super) struct Ports {
    all: PortTable<DumpedPort>,
    unnamed: usize,
}

impl Ports {
    pub(super) fn named(&mut self, switch: &Option<String>, name: &str) -> &mut DumpedPort {
        self.all.named(switch, name, || DumpedPort::new(switch.clone(), name))
    }

    /// The port that the section's command names, or else a name that no port has yet.
    pub(super) fn name_in(&mut self, section: &Section) -> String {
        section.interface().map_or_else(|| next_unnamed(&mut self.unnamed), Into::into)
    }
}

impl Draft {
    pub(super) fn claim(&mut self, format: &'static str) {
        self.format.get_or_insert(format);
    }

    pub(super) fn pass_over(&mut self, line: &Line) {
        let cause = if line.is_open { "the last row is cut off" } else { "the row makes no sense" };
        self.warnings.at(line.number, cause);
    }

    pub(super) fn finish(self) -> Option<Result<Dump, Remark>> {
        let format = self.format?;
        Some(self.ports.all.finish().and_then(|ports| match self.failure {
            Some(failure) if ports.is_empty() => Err(failure),
            failure => {
                let warnings = self.warnings.into_vec().into_iter().chain(failure).collect();
                Ok(Dump { format, ports, warnings })
            }
        }))
    }
}
