//! Makes the manager's brief from the flags and the files that they name. Flags win.

use std::path::{Path, PathBuf};
use std::time::Duration;

use railsight_formats::guid_list;
use railsight_formats::opensm_conf::{self, Ignored, Standing};
use railsight_model::ib::{Engine, Lmc, Priority};
use railsight_model::{Guid, text};
use railsight_subnet::manager::{Brief, Mode};
use railsight_umad::Wish;

use crate::Error;
use crate::files::{self, PartitionsFile};

/// What the command line says.
#[derive(Clone, Debug, Default)]
pub struct Choices {
    pub mode: Mode,
    pub force: bool,
    pub reroute: bool,
    /// An `opensm.conf`.
    pub config: Option<PathBuf>,
    pub partitions: Option<PathBuf>,
    pub port: Option<Wish>,
    pub priority: Option<Priority>,
    pub engine: Option<Engine>,
    pub lmc: Option<Lmc>,
    pub hold_down: Option<Duration>,
}

#[derive(Debug, Default)]
pub(crate) struct Setup {
    pub brief: Brief,
    pub port: Wish,
    /// For reloading. It may not exist yet.
    pub partitions: Option<PartitionsFile>,
    /// What the site's `opensm.conf` turns on and this manager lacks, as objections to a takeover.
    pub losses: Vec<String>,
}

impl Setup {
    pub(crate) fn read(choices: Choices) -> Result<Self, Error> {
        let mut setup = match &choices.config {
            Some(file) => Self::configured(file, choices.mode)?,
            None => Self::default(),
        };
        let brief = &mut setup.brief;
        (brief.mode, brief.force, brief.reroute) = (choices.mode, choices.force, choices.reroute);
        let settings = &mut brief.settings;
        settings.priority = choices.priority.or(settings.priority);
        settings.engine = choices.engine.unwrap_or(settings.engine);
        settings.lmc = choices.lmc.unwrap_or(settings.lmc);
        settings.hold_down = choices.hold_down.unwrap_or(settings.hold_down);
        setup.port = choices.port.unwrap_or(setup.port);

        let (must_exist, has_qos) = (choices.partitions.is_some(), settings.qos.is_some());
        setup.partitions =
            choices.partitions.map(|path| PartitionsFile { path, has_qos }).or(setup.partitions);
        match setup.partitions.as_ref().map(PartitionsFile::read) {
            Some(Err(error)) if error.is_absent_file() && !must_exist => {
                tracing::warn!("{error}. As under OpenSM, every port may then reach every other");
            }
            partitions => brief.partitions = partitions.transpose()?.unwrap_or_default(),
        }
        Ok(setup)
    }

    fn configured(file: &Path, mode: Mode) -> Result<Self, Error> {
        let conf = files::parse(file, opensm_conf::read)?;
        if conf.is_inactive && mode != Mode::DryRun {
            return Err(Error::Inactive(file.into()));
        }
        files::warn(file, &conf.warnings);
        log_ignored(file, &conf.ignored);
        let mut settings = conf.settings;
        settings.roots =
            conf.root_guid_file.map(|file| roots(&file)).transpose()?.unwrap_or_default();
        let has_qos = settings.qos.is_some();
        let features = [(conf.adaptive_routing, "adaptive routing"), (conf.sharp, "SHARP")];
        let losses = features.into_iter().filter(|&(is_on, _)| is_on).map(|(_, feature)| {
            format!("{} enables {feature}, which railsight does not have", file.display())
        });
        Ok(Self {
            brief: Brief { settings, ..Brief::default() },
            port: conf.port.map_or(Wish::Any, Wish::Guid),
            partitions: conf.partitions_file.map(|path| PartitionsFile { path, has_qos }),
            losses: losses.collect(),
        })
    }
}

fn roots(file: &Path) -> Result<Vec<Guid>, Error> {
    let reading = match files::read(file) {
        Err(error) if error.is_absent_file() => {
            tracing::warn!("{error}. The routing engine finds the roots itself");
            return Ok(Vec::new());
        }
        text => guid_list::read(&text?),
    };
    files::warn(file, &reading.warnings);
    Ok(reading.guids)
}

fn log_ignored(file: &Path, ignored: &[Ignored]) {
    let file = file.display();
    let with = |standing| ignored.iter().filter(move |option| option.standing == standing);
    for Ignored { line, name, .. } in with(Standing::Changed) {
        tracing::warn!("{file}: line {line}: `{name}` is ignored");
    }
    let names = |standing| with(standing).map(|option| option.name.as_str()).collect::<Vec<_>>();
    let (unknown, usual) = (names(Standing::Unknown), names(Standing::Default));
    if !unknown.is_empty() {
        let (count, names) = (text::count(unknown.len(), "unknown option"), unknown.join(", "));
        tracing::warn!("{file}: ignoring {count}: {names}");
    }
    if !usual.is_empty() {
        let (count, names) = (text::count(usual.len(), "option"), usual.join(", "));
        tracing::info!("{file}: ignoring {count} left at OpenSM's default: {names}");
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use railsight_model::ib::Partitions;

    use super::*;

    /// Reads `conf`, in which `DIR` is a folder that holds the other `files`.
    fn read(conf: &str, files: &[(&str, &str)], mut choices: Choices) -> Result<Setup, Error> {
        let folder = tempfile::tempdir().unwrap();
        let conf = conf.replace("DIR", folder.path().to_str().unwrap());
        for (name, text) in files.iter().chain(&[("opensm.conf", conf.as_str())]) {
            fs::write(folder.path().join(name), text).unwrap();
        }
        choices.config = Some(folder.path().join("opensm.conf"));
        choices.partitions = choices.partitions.map(|name| folder.path().join(name));
        Setup::read(choices)
    }

    #[test]
    fn flags_win_over_the_file_and_the_files_that_it_names() {
        let conf =
            "sm_priority 3\nlmc 2\nguid 0x7\npartition_config_file DIR/a\nroot_guid_file DIR/r";
        let files = [("a", "A=1 : ALL;"), ("b", "B=2 : ALL;"), ("r", "0x20\n")];
        let summary = |choices| {
            let Setup { brief: Brief { settings, partitions, .. }, port, .. } =
                read(conf, &files, choices).unwrap();
            assert_eq!((settings.lmc.get(), settings.roots), (2, vec![Guid(0x20)]));
            (settings.priority.unwrap().get(), partitions.0[1].key.0, port)
        };
        assert_eq!(summary(Choices::default()), (3, 1, Wish::Guid(Guid(7))));
        let (priority, port) = (Priority::new(9), Wish::Device("mlx5_1".into(), None));
        let partitions = Some("b".into());
        let flags =
            Choices { priority, partitions, port: Some(port.clone()), ..Choices::default() };
        assert_eq!(summary(flags), (9, 2, port));
    }

    #[test]
    fn a_partitions_file_may_be_absent_only_if_opensm_conf_names_it_and_never_bad() {
        let conf = "partition_config_file DIR/a";
        assert_eq!(
            read(conf, &[], Choices::default()).unwrap().brief.partitions,
            Partitions::default()
        );
        let named = Choices { partitions: Some("a".into()), ..Choices::default() };
        assert!(read(conf, &[], named).unwrap_err().is_absent_file());
        let error = read(conf, &[("a", "\nA=1 : ALL")], Choices::default()).unwrap_err();
        assert!(error.to_string().contains("/a: line 2: "), "{error}");
    }

    #[test]
    fn groups_keep_their_service_level_only_with_qos() {
        let level = |qos| {
            let conf = format!("qos {qos}\npartition_config_file DIR/a");
            let setup =
                read(&conf, &[("a", "Default, ipoib, sl=3 : ALL=full;")], Choices::default());
            setup.unwrap().brief.partitions.0[0].groups[0].service_level
        };
        assert_eq!(["TRUE", "FALSE"].map(level), [3, 0]);
    }

    #[test]
    fn an_inactive_manager_may_only_look_on() {
        let read = |mode| read("sm_inactive TRUE", &[], Choices { mode, ..Choices::default() });
        assert!(matches!(read(Mode::Watch), Err(Error::Inactive(_))));
        assert!(read(Mode::DryRun).is_ok());
    }
}
