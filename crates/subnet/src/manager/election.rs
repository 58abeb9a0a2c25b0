//! The DISCOVERING state: finds the subnet and its managers, and decides what to be.

use std::time::Duration;

use railsight_model::Guid;
use railsight_model::ib::SmState;
use railsight_wire::mad::{SmControl, SmInfo};

use super::{Context, Ending, Failure, Mode, NewsKind, Role, Survey, peers};
use crate::discovery::discover;

const POLL: Duration = Duration::from_millis(200);
const LINK_POLL: Duration = Duration::from_secs(1);
/// A standby that outranks us has this long to notice that there is no master. After that we
/// serve, and hand over.
const TIME_TO_STIR: Duration = Duration::from_millis(700);

#[derive(Debug, PartialEq, Eq)]
enum Decision {
    Follow(SmInfo),
    Wait,
    Lead,
}

fn highest_master(managers: &[SmInfo]) -> Option<SmInfo> {
    managers
        .iter()
        .copied()
        .filter(|other| other.state() == SmState::Master)
        .max_by_key(peers::rank)
}

/// `silent` managers are running but have not answered: one of them may be a busy master.
fn decide(
    me: &SmInfo,
    others: &[SmInfo],
    silent: usize,
    waited: Duration,
    patience: Duration,
) -> Decision {
    if let Some(master) = highest_master(others) {
        return Decision::Follow(master);
    }
    let has_precedence = |other: &SmInfo| match other.state() {
        SmState::Discovering => peers::outranks(other, me),
        SmState::Standby => peers::outranks(other, me) && waited < TIME_TO_STIR,
        SmState::NotActive | SmState::Master => false,
    };
    let is_open = silent > 0 || others.iter().any(has_precedence);
    if is_open && waited < patience { Decision::Wait } else { Decision::Lead }
}

impl Context<'_> {
    /// Discovers the subnet, waiting for our own link if need be. `None` if told to stop.
    pub(super) fn survey(&mut self) -> Result<Option<Survey>, Failure> {
        let mut has_complained = false;
        loop {
            let started = self.exchange.now();
            let trouble = match discover(&mut self.exchange)? {
                Some((subnet, changes)) if !subnet.is_cut_off() => {
                    let survey = Survey { subnet, changes, started };
                    self.count(&survey.subnet);
                    let took = (self.exchange.now() - started).as_secs_f64();
                    self.tell(
                        NewsKind::Progress,
                        format!("discovered {} in {took:.2} s", self.census()),
                    );
                    return Ok(Some(survey));
                }
                Some((subnet, _)) if subnet[subnet.local].info.is_up() => {
                    "the node at the far end of the local port's cable does not answer: it is hung, or holds another M_Key"
                }
                Some(_) => "the local port's link is down: check its cable and its switch",
                None => {
                    "the local port does not answer SMPs: it may hold an M_Key that is not in opensm.conf, or be a virtual function"
                }
            };
            if self.brief.mode != Mode::Watch {
                return Err(Failure::Unable(trouble.into()));
            }
            if !std::mem::replace(&mut has_complained, true) {
                // Whoever is there when the link returns, we have no claim against them yet.
                self.set_state(self.exchange.reception.me.state().min(SmState::Discovering));
                self.tell(NewsKind::Problem, format!("{trouble}; waiting"));
            }
            if !self.pause(LINK_POLL)? {
                return Ok(None);
            }
        }
    }

    /// `given_up` is a manager whose silence has lasted long enough already.
    pub(super) fn elect(&mut self, given_up: Option<Guid>) -> Result<Role, Failure> {
        // OpenSM steps down for a higher manager on sight, even if that one then refuses the subnet.
        // So we are not active to others until we know that we would take it.
        let is_willing = self.checks_left == 0 && self.exchange.reception.was_asked_to_serve;
        self.set_state(if is_willing { SmState::Discovering } else { SmState::NotActive });
        let Some(mut survey) = self.survey()? else { return Ok(Role::Ended(Ending::Stopped)) };
        let subnet = &mut survey.subnet;
        if !is_willing {
            let ports = peers::ports(subnet);
            let master = highest_master(&peers::ask(&mut self.exchange, subnet, &ports)?);
            if self.brief.mode == Mode::DryRun {
                return self.rehearse(survey, master).map(Role::Ended);
            }
            if let Some(master) = master.filter(|_| !self.exchange.reception.was_asked_to_serve) {
                return Ok(Role::NotActive(Self::why_not_active(&peers::describe(
                    subnet, &master,
                ))));
            }
            if !self.check_takeover(subnet)? {
                return Ok(Role::Discovering(given_up));
            }
            self.set_state(SmState::Discovering);
        }
        let has_crossed_a_master = std::mem::take(&mut self.has_crossed_a_master);
        let (started, mut ports) = (self.exchange.now(), peers::ports(subnet));
        loop {
            let others = peers::ask(&mut self.exchange, subnet, &ports)?;
            let silent = ports.iter().filter(|&&port| {
                let guid = subnet.topology[port].guid;
                guid != given_up && others.iter().all(|other| Some(other.guid()) != guid)
            });
            let (reception, waited) = (&self.exchange.reception, self.exchange.now() - started);
            let (is_handed_over, was_asked) =
                (reception.me.state() == SmState::Master, reception.was_asked_to_serve);
            let decision = decide(
                &reception.me,
                &others,
                silent.count(),
                waited,
                self.brief.settings.master_patience,
            );
            if let (Decision::Follow(master), true) = (&decision, has_crossed_a_master) {
                // A handover makes it read the subnet again.
                peers::order(&mut self.exchange, subnet, master.guid(), SmControl::HANDOVER)?;
            }
            match decision {
                _ if is_handed_over => return Ok(Role::Master(None)),
                Decision::Lead => return Ok(Role::Master(Some(Box::new(survey)))),
                Decision::Follow(master) if was_asked => {
                    return Ok(Role::Standby(Box::new(survey.subnet), master));
                }
                Decision::Follow(master) => {
                    return Ok(Role::NotActive(Self::why_not_active(&peers::describe(
                        subnet, &master,
                    ))));
                }
                Decision::Wait if self.pause(POLL)? => {
                    ports = peers::still_running(&mut self.exchange, subnet, &ports)?
                }
                Decision::Wait => return Ok(Role::Ended(Ending::Stopped)),
            }
        }
    }

    /// After a handover, reads the subnet as the last master has left it.
    pub(super) fn take_charge(&mut self) -> Result<Role, Failure> {
        self.set_state(SmState::Master);
        self.exchange.reception.calls.clear();
        Ok(match self.survey()? {
            None => Role::Ended(Ending::Stopped),
            // We were cut off meanwhile.
            Some(_) if self.exchange.reception.me.state() != SmState::Master => {
                Role::Discovering(None)
            }
            Some(survey) => Role::Master(Some(Box::new(survey))),
        })
    }

    pub(super) fn why_not_active(master: &str) -> String {
        format!(
            "{master} is master. Give --priority to stand by for it, or with a higher one to take over"
        )
    }
}

#[cfg(test)]
mod tests {
    use railsight_model::ib::Priority;

    use super::*;

    const PATIENCE: Duration = Duration::from_secs(15);

    fn manager(guid: u64, priority: u8, state: SmState) -> SmInfo {
        let priority = Priority::new(priority).expect("a priority");
        *SmInfo::default().set_guid(Guid(guid)).set_priority(priority).set_state(state)
    }

    fn decision(others: &[SmInfo], silent: usize, seconds: u64) -> Decision {
        let me = manager(5, 7, SmState::Discovering);
        decide(&me, others, silent, Duration::from_secs(seconds), PATIENCE)
    }

    #[test]
    fn any_master_is_followed_and_of_two_the_higher() {
        let (low, high) = (manager(1, 0, SmState::Master), manager(9, 3, SmState::Master));
        assert_eq!(decision(&[low], 0, 0), Decision::Follow(low));
        assert_eq!(decision(&[high, low], 1, 0), Decision::Follow(high));
    }

    #[test]
    fn among_equals_the_lower_guid_goes_first() {
        assert_eq!(decision(&[manager(4, 7, SmState::Discovering)], 0, 5), Decision::Wait);
        assert_eq!(decision(&[manager(6, 7, SmState::Discovering)], 0, 0), Decision::Lead);
    }

    #[test]
    fn nobody_is_waited_for_without_end() {
        let sleeper = [manager(1, 15, SmState::Standby)];
        assert_eq!(
            (decision(&sleeper, 0, 0), decision(&sleeper, 0, 1)),
            (Decision::Wait, Decision::Lead)
        );
        assert_eq!((decision(&[], 1, 14), decision(&[], 1, 15)), (Decision::Wait, Decision::Lead));
    }
}
