//! The configuration file. Every key is optional, and an unknown one is an error.

#[cfg(test)]
mod sample;
mod sections;

use std::path::Path;

use anyhow::{Context, anyhow, bail};
use railsight_model::{ByteSize, text};

pub(crate) use self::sections::*;

const MAX_BYTES: u64 = 1 << 20;

impl Config {
    /// Without a file, every key is absent.
    pub(crate) fn load(file: Option<&Path>) -> anyhow::Result<Self> {
        let Some(file) = file else { return Ok(Self::default()) };
        let text = read(file)
            .with_context(|| format!("cannot read the configuration file {}", file.display()))?;
        let mut config =
            Self::parse(&text).map_err(|error| anyhow!("{}, {error}", file.display()))?;
        config.anchor_paths(file.parent().unwrap_or(file));
        Ok(config)
    }

    fn parse(text: &str) -> Result<Self, String> {
        toml::from_str(text).map_err(|error| {
            let before =
                &text[..text.floor_char_boundary(error.span().map_or(0, |span| span.start))];
            let number = before.matches('\n').count() + 1;
            let unknown = error
                .message()
                .strip_prefix("unknown field `")
                .and_then(|rest| rest.split_once("`, expected "));
            match unknown {
                Some((key, expected)) => format!(
                    "line {number}: unknown key `{}`. {}",
                    text::excerpt(key),
                    suggestion(key, expected)
                ),
                None => {
                    let line = text.lines().nth(number - 1).unwrap_or_default().trim();
                    // Secrets do not belong in this file, but somebody may try.
                    let is_secret = ["password", "community", "url", "database"]
                        .iter()
                        .any(|it| line.contains(it));
                    let line = line.split('=').next().filter(|_| is_secret).unwrap_or(line).trim();
                    format!("line {number} (`{}`): {}", text::excerpt(line), error.message())
                }
            }
        })
    }

    /// A relative path starts at the file's own folder, wherever the program was started.
    fn anchor_paths(&mut self, folder: &Path) {
        let Self { server, agent, runner, infiniband, ethernet, switches, receivers, .. } = self;
        receivers.iter_mut().for_each(|receiver| receiver.anchor_paths(folder));
        switches.iter_mut().for_each(|switch| switch.anchor_paths(folder));
        let tls = [&mut server.tls_cert, &mut server.tls_key, &mut agent.ca_file];
        let tokens = [
            &mut server.token_file,
            &mut server.agent_token_file,
            &mut server.read_token_file,
            &mut agent.token_file,
            &mut self.kube.reserve_token_file,
        ];
        for path in [
            &mut server.data,
            &mut agent.lldpd_socket,
            &mut agent.tailscale_socket,
            &mut agent.m_key_file,
            &mut infiniband.node_name_map,
            &mut ethernet.vendors,
            &mut ethernet.addresses_file,
            &mut runner.nccl_library,
        ]
        .into_iter()
        .chain(tls)
        .chain(tokens)
        .chain([&mut self.slurm.token_file, &mut self.slurm.ca_file])
        .flatten()
        {
            *path = folder.join(&path);
        }
    }
}

fn read(file: &Path) -> anyhow::Result<String> {
    use std::io::Read;
    let mut bytes = Vec::new();
    std::fs::File::open(file)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_BYTES {
        bail!("it is larger than {}", ByteSize(MAX_BYTES));
    }
    Ok(text::decode(&bytes))
}

/// `expected` is serde's list of the keys that may stand where `key` does.
fn suggestion(key: &str, expected: &str) -> String {
    let here = expected.split('`').skip(1).step_by(2).map(|known| (known, None));
    let elsewhere = KEYS
        .iter()
        .flat_map(|&(section, keys)| keys.iter().map(move |&known| (known, Some(section))));
    let key = key.to_lowercase().replace('-', "_");
    let likeness = |known: &str| strsim::jaro_winkler(&key, known);
    // Of equals the first wins, and so a key of this section.
    let best = here.chain(elsewhere).min_by(|a, b| likeness(b.0).total_cmp(&likeness(a.0)));
    match best.filter(|(known, _)| likeness(known) > 0.8) {
        Some((known, None)) => format!("Did you mean `{known}`?"),
        Some((known, Some(section))) => format!("Did you mean `{known}` under [{section}]?"),
        None => format!("Expected {expected}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn error(text: &str) -> String {
        Config::parse(text).err().unwrap()
    }

    #[test]
    fn an_unknown_key_gets_its_line_and_a_suggestion() {
        assert_eq!(
            error("[probes]\n\nintervall = \"1s\""),
            "line 3: unknown key `intervall`. Did you mean `interval`?"
        );
        assert_eq!(
            error("stratgy = \"topo\""),
            "line 1: unknown key `stratgy`. Did you mean `strategy` under [plan]?"
        );
        assert_eq!(error("[probe]"), "line 1: unknown key `probe`. Did you mean `probes`?");
        assert!(error("[retention]\nzzz = 1").ends_with(
            "Expected one of `reports`, `reports_size`, `history`, `bandwidth`, `latency`"
        ));
    }

    #[test]
    fn a_bad_value_gets_its_line_and_an_example() {
        assert_eq!(
            error("[probes]\ninterval = 5"),
            "line 2 (`interval = 5`): `5` is not a duration such as 500ms, 10s, 5m, 2h or 7d"
        );
    }

    #[test]
    fn a_password_in_the_file_is_refused_and_not_repeated() {
        for value in ["hunter2", "'hunter2'"] {
            let error = error(&format!("[[switches]]\npassword = {value}"));
            assert!(error.starts_with("line 2") && !error.contains("hunter2"), "{error}");
        }
    }
}
