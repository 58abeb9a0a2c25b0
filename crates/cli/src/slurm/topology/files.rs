//! The text of topology.conf and topology.yaml.

use railsight_formats::hostlist::compress;

use super::Format;
use super::outline::{Outline, Switch};

const HEADING: &str = "# Written by `railsight slurm topology`.\n";
const SWITCHES_NAMED: usize = 16;

pub(super) fn tree(outline: &Outline, format: Format) -> String {
    let entry = |switch: &Switch| {
        let (name, remark) = (&switch.name, remark(switch));
        let (nodes, children) = (compress(&switch.nodes), switch.children.join(","));
        match (format, children.is_empty()) {
            (Format::Conf, true) => format!("SwitchName={name} Nodes={nodes}{remark}\n"),
            (Format::Conf, false) => format!("SwitchName={name} Switches={children}{remark}\n"),
            (Format::Yaml, true) => yaml_entry("switch", switch, "nodes", &nodes),
            (Format::Yaml, false) => yaml_entry("switch", switch, "children", &children),
        }
    };
    let entries: String = outline.switches.iter().map(entry).collect();
    match format {
        Format::Conf => format!("{HEADING}{entries}"),
        Format::Yaml => format!("{}    switches:\n{entries}", yaml_start("tree")),
    }
}

pub(super) fn blocks(outline: &Outline, sizes: &[usize], format: Format) -> String {
    let entry = |leaf: &Switch| {
        let nodes = compress(&leaf.nodes);
        match format {
            Format::Conf => format!("BlockName={} Nodes={nodes}{}\n", leaf.name, remark(leaf)),
            Format::Yaml => yaml_entry("block", leaf, "nodes", &nodes),
        }
    };
    let entries: String = outline.leaves().map(entry).collect();
    let sizes = sizes.iter().map(ToString::to_string).collect::<Vec<_>>().join(",");
    match format {
        Format::Conf => format!("{HEADING}{entries}BlockSizes={sizes}\n"),
        Format::Yaml => {
            format!("{}    block_sizes: [{sizes}]\n    blocks:\n{entries}", yaml_start("block"))
        }
    }
}

fn yaml_start(plugin: &str) -> String {
    format!("{HEADING}---\n- topology: railsight\n  cluster_default: true\n  {plugin}:\n")
}

/// The list is quoted, or a node named `no` or `010` would be no string.
fn yaml_entry(kind: &str, switch: &Switch, key: &str, list: &str) -> String {
    format!("      - {kind}: {}{}\n        {key}: \"{list}\"\n", switch.name, remark(switch))
}

/// A switch chooses its own name, which must neither end this line nor continue it.
fn remark(switch: &Switch) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() || "-_.:/".contains(c) { c } else { '_' };
    let names = switch.stands_for.iter().take(SWITCHES_NAMED);
    let names: Vec<String> = names.map(|name| name.chars().map(plain).collect()).collect();
    match switch.stands_for.len() - names.len() {
        _ if names.is_empty() => String::new(),
        0 => format!("  # {}", names.join(" ")),
        more => format!("  # {} and {more} more", names.join(" ")),
    }
}

#[cfg(test)]
mod tests {
    use railsight_api::{Domain, Topology};
    use railsight_formats::hostlist::expand;

    use super::*;

    fn outline(wanted: &str) -> Outline {
        let domain = |name: &str, tier, switch: &str, nodes, children: &[&str]| Domain {
            name: name.into(),
            tier,
            switches: vec![switch.into()],
            nodes: expand(nodes).unwrap(),
            children: children.iter().map(ToString::to_string).collect(),
        };
        let domains = vec![
            domain("a", 0, "leaf\nNodes=x \\", "n10,n9", &[]),
            domain("b", 0, "leaf2", "n[1-4]", &[]),
            domain("c", 0, "leaf3", "storage1", &[]),
            domain("t1-d", 1, "spine", "", &["a", "b", "c"]),
        ];
        Outline::new(&Topology { domains }, Some(&expand(wanted).unwrap())).unwrap()
    }

    #[test]
    fn a_tree_has_all_of_slurms_nodes_and_no_others() {
        let expected = "\
            SwitchName=t0-a Nodes=n[9-10]  # leaf_Nodes_x__\n\
            SwitchName=t0-b Nodes=n[1-4]  # leaf2\n\
            SwitchName=t1-d Switches=t0-a,t0-b  # spine\n\
            SwitchName=unplaced Nodes=n[5-8]\n\
            SwitchName=cluster Switches=t1-d,unplaced\n";
        assert_eq!(tree(&outline("n[1-10]"), Format::Conf), format!("{HEADING}{expected}"));
    }

    #[test]
    fn yaml_has_the_keys_of_slurms_manual() {
        let expected = r#"---
- topology: railsight
  cluster_default: true
  tree:
    switches:
      - switch: t0-b  # leaf2
        nodes: "n[1-4]"
      - switch: t1-d  # spine
        children: "t0-b"
"#;
        assert_eq!(tree(&outline("n[1-4]"), Format::Yaml), format!("{HEADING}{expected}"));
        let expected = r#"
  block:
    block_sizes: [2,4]
    blocks:
      - block: t0-b  # leaf2
        nodes: "n[1-4]"
"#;
        assert!(blocks(&outline("n[1-5]"), &[2, 4], Format::Yaml).ends_with(expected));
    }

    #[test]
    fn block_sizes_fit_the_smallest_group_and_grow_by_powers_of_two() {
        let outline = outline("n[1-10]");
        let sizes = outline.block_sizes(Vec::new()).unwrap();
        let file = blocks(&outline, &sizes, Format::Conf);
        assert!(file.ends_with("BlockName=t0-b Nodes=n[1-4]  # leaf2\nBlockSizes=2\n"), "{file}");
        assert!(outline.block_sizes(vec![2, 8]).is_ok());
        for sizes in [&[0][..], &[3], &[2, 6], &[2, 2], &[2, 0]] {
            assert!(outline.block_sizes(sizes.into()).is_err(), "{sizes:?}");
        }
    }
}
