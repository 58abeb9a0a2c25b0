//! How this host runs bandwidth tests. What it tests, and when, comes from the server.

use std::num::NonZeroU8;

use railsight_model::{Problem, text};

use super::{Argv, LaunchCommand, NcclSettings};

#[derive(Clone, Debug)]
pub struct RunnerSettings {
    pub enabled: bool,
    pub nccl: NcclSettings,
    /// Starts nccl-tests or rccl-tests, in place of our own runner.
    pub launch: Option<LaunchCommand>,
    /// Keeps jobs off this host for a scheduled pass, or fails.
    pub reserve: Option<Argv>,
    pub release: Option<Argv>,
    /// Exits with 0 if the GPUs are in use, and with 1 if they are not.
    pub busy: Option<Argv>,
    /// How many GPUs there are, where NVML cannot say.
    pub gpus: Option<NonZeroU8>,
    /// Run whether or not the GPUs are in use.
    pub share_gpus: bool,
}

impl RunnerSettings {
    pub(crate) fn check(&self) -> Result<(), Problem> {
        let is_name = |name: &str| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        if let Some(name) = self.nccl.env.keys().find(|name| !is_name(name)) {
            return Err(Problem::new(
                format!("`{}` cannot be the name of a variable for NCCL", text::excerpt(name)),
                "Use letters, digits and `_`, as in NCCL_IB_GID_INDEX.",
            ));
        }
        if self.gpus.is_some() && (self.launch.is_none() || self.busy.is_none() && !self.share_gpus)
        {
            return Err(Problem::new(
                "runner.gpus is for GPUs that NVML does not see, on which the agent can neither run tests nor notice jobs",
                "Set runner.launch and runner.busy too, or remove runner.gpus.",
            ));
        }
        if self.release.is_some() && self.reserve.is_none() {
            return Err(Problem::new("runner.release would never run", "Set runner.reserve too."));
        }
        Ok(())
    }
}

impl Default for RunnerSettings {
    fn default() -> Self {
        Self {
            enabled: true,
            nccl: NcclSettings::default(),
            launch: None,
            reserve: None,
            release: None,
            busy: None,
            gpus: None,
            share_gpus: false,
        }
    }
}
