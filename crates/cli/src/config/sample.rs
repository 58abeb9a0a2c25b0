//! Generates `docs/railsight.toml`, and holds what it says to what the program does.

use std::collections::BTreeSet;
use std::fs;

use super::Config;
use super::sections::{LISTS, SECTIONS};
use crate::args::{AgentOptions, Global, ServerArgs};
use crate::{kube, settings, slurm};

const HEAD: &str = "\
# Every setting of railsight. Remove the `#` before a key to set it; the values shown are the
# defaults, except where the comment gives another. Flags win over this file, and a relative path
# starts at this file's folder. `railsight check-config FILE` checks a file without starting anything.
#
# An agent reads [agent] and [runner], `railsight kube` reads [kube], and Slurm's hooks read [slurm].
# The server reads the rest, and hands [probes] on to its agents. `railsight up` is server and agent.
";

pub(super) struct Table {
    pub name: &'static str,
    pub comment: Comment,
    pub keys: &'static [Key],
}

/// The lines of a doc comment, each with the space that follows `///`.
type Comment = &'static [&'static str];

pub(super) struct Key {
    name: &'static str,
    comment: Comment,
    literal: &'static str,
    is_default: bool,
}

impl Key {
    pub(super) const fn default(
        name: &'static str,
        comment: Comment,
        literal: &'static str,
    ) -> Self {
        Self { name, comment, literal, is_default: true }
    }

    pub(super) const fn example(
        name: &'static str,
        comment: Comment,
        literal: &'static str,
    ) -> Self {
        Self { name, comment, literal, is_default: false }
    }

    fn line(&self) -> String {
        let raw = self.literal.strip_prefix("r#\"").and_then(|rest| rest.strip_suffix("\"#"));
        format!("{} = {}\n", self.name, raw.unwrap_or(self.literal))
    }
}

/// `off` stands before each line that would set something.
fn sample(off: &str) -> String {
    let comment = |lines: Comment| String::from_iter(lines.iter().map(|line| format!("#{line}\n")));
    let sections = SECTIONS.iter().map(|it| (it, format!("[{}]", it.name)));
    let lists = LISTS.iter().map(|it| (it, format!("{off}[[{}]]", it.name)));
    let mut text = HEAD.to_owned();
    for (table, heading) in sections.chain(lists) {
        text += &format!("\n{}{heading}\n", comment(table.comment));
        text.extend(table.keys.iter().map(|key| comment(key.comment) + off + &key.line()));
    }
    text
}

/// All that the daemons and the hooks make of a file.
fn settled(text: &str) -> String {
    let (config, global) = (Config::parse(text).unwrap(), Global::default());
    let server = settings::server(&global, &ServerArgs::default(), &config).unwrap();
    let slurm = slurm::Settings::new(&global, &config).unwrap();
    let kube = kube::settings(&config.kube).unwrap();
    let agent = settings::agent(None, AgentOptions::default(), config.agent, config.runner);
    format!("{:#?}", (server, slurm, kube, agent.unwrap()))
}

#[test]
fn the_committed_sample_is_the_generated_one() {
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/railsight.toml");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(file, sample("#")).unwrap();
    }
    assert!(
        fs::read_to_string(file).unwrap() == sample("#"),
        "docs/railsight.toml is out of date; run this test with UPDATE_DOCS=1"
    );
}

#[test]
fn every_value_in_the_sample_can_be_read() {
    assert_eq!(["#", ""].map(|off| Config::parse(&sample(off)).err()), [None, None]);
}

#[test]
fn setting_what_is_shown_as_a_default_changes_nothing() {
    // Without `data` a folder would be made, and without reservations `reserve_for` is not used.
    let always = ["data", "reserve_image", "reserve_priority_class", "reserve_token_file"];
    let [without, with] = [false, true].map(|with_defaults| {
        let is_set = |key: &&Key| always.contains(&key.name) || with_defaults && key.is_default;
        settled(&String::from_iter(SECTIONS.iter().map(|table| {
            let lines = String::from_iter(table.keys.iter().filter(is_set).map(Key::line));
            format!("[{}]\n{lines}", table.name)
        })))
    });
    // With the line before, since a value may stand below its field's name.
    let [without, with] = [&without, &with].map(|text| Vec::from_iter(text.lines().map(str::trim)));
    for (real, shown) in without.windows(2).zip(with.windows(2)) {
        assert_eq!(real, shown, "the real default is on the left");
    }
}

#[test]
fn beside_an_example_the_comment_gives_the_default() {
    for table in SECTIONS {
        let mut comment: Comment = &[];
        for key in table.keys {
            comment = if key.comment.is_empty() { comment } else { key.comment };
            let is_given = key.is_default || comment.concat().contains("Default: ");
            assert!(is_given, "{}.{}", table.name, key.name);
        }
    }
}

#[test]
fn the_entry_of_a_list_has_every_key_of_its_type() {
    for list in LISTS {
        let error = toml::from_str::<Config>(&format!("[[{}]]\nzzz = 1", list.name)).err().unwrap();
        let (_, expected) = error.message().split_once("expected").unwrap();
        let expected = BTreeSet::from_iter(expected.split('`').skip(1).step_by(2));
        assert_eq!(BTreeSet::from_iter(list.keys.iter().map(|key| key.name)), expected);
    }
}
