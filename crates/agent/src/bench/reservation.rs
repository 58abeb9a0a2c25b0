//! An idle GPU may still be allocated, so load that nobody asked for needs the site's leave.

use std::time::Duration;

use railsight_model::{PassId, Period};
use tokio::time::{Instant, timeout_at};

use super::process::{Argv, Process};
use crate::Settings;

const HOOK_TIME: Period = Period(Duration::from_secs(60));

/// Asked for at most once in a pass.
pub(super) struct Reservation {
    reserve: Option<Argv>,
    release: Option<Argv>,
    environment: [(String, String); 2],
    /// Kept here, so that a job that is called off leaves the hook running for the next.
    asking: Option<Hook>,
    answer: Option<Result<(), Denial>>,
}

#[derive(Clone)]
struct Denial {
    detail: String,
    /// The hook was cut off, perhaps with half of its work done.
    may_hold: bool,
}

impl Reservation {
    pub(super) fn new(settings: &Settings, pass: PassId) -> Self {
        Self {
            reserve: settings.runner.reserve.clone(),
            release: settings.runner.release.clone(),
            environment: [
                ("RAILSIGHT_NODE".into(), settings.node.to_string()),
                ("RAILSIGHT_PASS".into(), pass.to_string()),
            ],
            asking: None,
            answer: None,
        }
    }

    pub(super) async fn obtain(&mut self) -> Result<(), String> {
        let answer = match self.answer.clone() {
            Some(answer) => answer,
            None => self.ask().await,
        };
        self.asking = None;
        self.answer.insert(answer).clone().map_err(|denial| denial.detail)
    }

    async fn ask(&mut self) -> Result<(), Denial> {
        let hook = match (&mut self.asking, &self.reserve) {
            (Some(hook), _) => hook,
            (asking, Some(reserve)) => {
                asking.insert(Hook::start("reserve", reserve, &self.environment)?)
            }
            (_, None) => {
                let detail = "scheduled tests need a `reserve` command under [runner] on this host";
                return Err(Denial { detail: detail.into(), may_hold: false });
            }
        };
        hook.finish().await
    }

    /// Not after a refusal: the host is then somebody else's, and must stay so.
    pub(super) async fn release(mut self) {
        let answer = match &mut self.asking {
            Some(hook) => Some(hook.finish().await),
            None => self.answer,
        };
        let holds = answer.is_some_and(|answer| answer.err().is_none_or(|denial| denial.may_hold));
        let Some(release) = self.release.filter(|_| holds) else { return };
        let released =
            async { Hook::start("release", &release, &self.environment)?.finish().await };
        if let Err(Denial { detail, .. }) = released.await {
            tracing::error!("{detail}. This host may still be reserved");
        }
    }
}

struct Hook {
    name: &'static str,
    process: Process,
    deadline: Instant,
}

impl Hook {
    fn start(
        name: &'static str,
        argv: &Argv,
        environment: &[(String, String)],
    ) -> Result<Self, Denial> {
        let process = Process::start(argv, environment).map_err(|cause| Denial {
            detail: format!("the {name} hook failed: {cause}"),
            may_hold: false,
        })?;
        Ok(Self { name, process, deadline: Instant::now() + HOOK_TIME.0 })
    }

    async fn finish(&mut self) -> Result<(), Denial> {
        let (how, may_hold) = match timeout_at(self.deadline, self.process.exit()).await {
            Ok(Ok(status)) if status.success() => return Ok(()),
            Ok(Ok(status)) => (format!("ended with {status}"), status.code().is_none()),
            Ok(Err(error)) => (format!("was lost ({error})"), true),
            Err(_) => {
                self.process.stop().await;
                (format!("had not finished after {HOOK_TIME}"), true)
            }
        };
        Err(Denial {
            detail: self.process.quote_after(format!("the {} hook {how}", self.name)),
            may_hold,
        })
    }
}

#[cfg(test)]
mod tests {
    use railsight_model::NodeName;

    use super::*;

    #[tokio::test]
    async fn a_hook_that_hangs_denies_the_host_and_is_undone() {
        let released = tempfile::NamedTempFile::new().unwrap().into_temp_path();
        let argv = |words: [&str; 2]| Argv::try_from(Vec::from(words.map(String::from))).ok();
        let mut settings = Settings::new(NodeName::lossy("a"));
        settings.runner.reserve = argv(["sleep", "600"]);
        settings.runner.release = argv(["rm", released.to_str().unwrap()]);
        let mut reservation = Reservation::new(&settings, PassId(1));

        timeout_at(Instant::now(), reservation.obtain()).await.unwrap_err();
        reservation.asking.as_mut().unwrap().deadline = Instant::now();
        assert_eq!(
            reservation.obtain().await.unwrap_err(),
            "the reserve hook had not finished after 1m"
        );
        reservation.release().await;
        assert!(!released.exists());
    }
}
