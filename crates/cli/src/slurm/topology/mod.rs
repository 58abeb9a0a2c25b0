//! `railsight slurm topology`.

mod files;
mod outline;

use std::fs::Permissions;
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::{Args, ValueEnum};
use railsight_formats::hostlist;
use railsight_model::text::{self, count};
use railsight_server::Role;

use self::outline::Outline;
use super::Settings;
use crate::connect::client;
use crate::output::{Verdict, say, show, warn_simulated};

#[derive(Args)]
pub(super) struct TopologyArgs {
    /// topology.conf, or the topology.yaml of Slurm 25.05 and later
    #[arg(long, default_value = "conf")]
    format: Format,
    /// Slurm's topology plugin
    #[arg(long, default_value = "tree")]
    plugin: Plugin,
    /// For the block plugin, such as 18,72 [default: the size of the smallest leaf group]
    #[arg(long, value_name = "N,…", value_delimiter = ',')]
    block_sizes: Vec<usize>,
    /// Slurm's nodes, as `sinfo -aho %N` gives them [default: the hosts whose leaves are known]
    #[arg(long, value_name = "NODES")]
    nodes: Option<String>,
    /// Replace this file at once and whole, or on an error not at all [default: print it]
    #[arg(long, value_name = "FILE", conflicts_with = "json")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Conf,
    Yaml,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Plugin {
    Tree,
    Block,
}

pub(super) async fn run(settings: &Settings, args: TopologyArgs) -> anyhow::Result<Verdict> {
    let is_block = args.plugin == Plugin::Block;
    ensure!(is_block || args.block_sizes.is_empty(), "--block-sizes needs --plugin block");
    let wanted = args.nodes.as_deref().map(hostlist::expand).transpose().context("--nodes")?;
    let client = client(&settings.global, Role::Reader)?.on_simulated(warn_simulated);
    let outline = Outline::new(&client.topology().await?, wanted.as_deref())?;
    if !outline.unplaced.is_empty() {
        let fate = if is_block { "are in no block" } else { "get a switch of their own" };
        let names = text::list(&outline.unplaced);
        tracing::warn!("nodes whose leaves are not known {fate}: {names}");
    }
    let file = match args.plugin {
        Plugin::Tree => files::tree(&outline, args.format),
        Plugin::Block => {
            files::blocks(&outline, &outline.block_sizes(args.block_sizes)?, args.format)
        }
    };
    match &args.output {
        Some(path) => {
            replace(path, &file).with_context(|| format!("cannot write {}", path.display()))?;
            let groups = count(outline.leaves().count(), "leaf group");
            say!("{} has {groups}. `scontrol reconfigure` makes Slurm read it.", path.display());
        }
        None => show(settings.global.json, &outline, |_| say!("{}", file.trim_end()))?,
    }
    Ok(Verdict::Fine)
}

fn replace(path: &Path, content: &str) -> anyhow::Result<()> {
    // Sites often link Slurm's files to a shared folder.
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let old = path.metadata().ok();
    ensure!(old.as_ref().is_none_or(|old| old.is_file()), "it is not a regular file");
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    file.write_all(content.as_bytes())?;
    // Before the mode, since a change of owner clears some of its bits.
    if let Some(old) = &old {
        fchown(file.as_file(), Some(old.uid()), Some(old.gid()))
            .context("its owner and group cannot be kept: run this as its owner or as root")?;
    }
    let permissions = old.map_or(Permissions::from_mode(0o644), |old| old.permissions());
    file.as_file().set_permissions(permissions)?;
    file.as_file().sync_all()?;
    file.persist(path).map(drop).map_err(|error| error.error.into())
}
