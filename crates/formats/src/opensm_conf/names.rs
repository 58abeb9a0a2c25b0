//! The names of OpenSM's options: to know its file by, and to tell what a slip of the finger meant.

use strsim::levenshtein;

use super::{DEFAULTS, qos};
use crate::transcript;

/// Those that are not in [`DEFAULTS`], apart from the `qos_*` family.
const HONOURED: &str = "allow_both_pkeys guid head_of_queue_lifetime leaf_head_of_queue_lifetime \
    leaf_vl_stall_count lmc lmc_esp0 local_phy_errors_threshold m_key m_key_lease_period \
    m_key_protection_level max_op_vls max_wire_smps no_clients_rereg no_partition_enforcement \
    overrun_errors_threshold packet_life_time part_enforce partition_config_file \
    polling_retry_number qos root_guid_file routing_engine sa_key sm_inactive sm_key sm_priority \
    sm_sl sminfo_polling_timeout subnet_prefix subnet_timeout sweep_interval transaction_retries \
    transaction_timeout vl_stall_count";

fn names() -> impl Iterator<Item = &'static str> {
    HONOURED.split(' ').chain(DEFAULTS.lines().filter_map(|line| line.split(' ').next()))
}

/// The option that the unknown `name` is a misspelling of.
pub fn meant_by(name: &str) -> Option<&'static str> {
    const SHORT: usize = 10;
    let name = name.to_ascii_lowercase();
    let slips = if name.len() < SHORT { 1 } else { 2 };
    // NVIDIA's own options differ from OpenSM's by a class in front, or by a number behind.
    let is_sibling = |known: &str| {
        known.bytes().next() != name.bytes().next() || name.strip_prefix(known) == Some("2")
    };
    let near = names().filter(|known| known.len().abs_diff(name.len()) <= slips);
    let rated = near.filter(|known| !is_sibling(known)).map(|k| (levenshtein(k, &name), k));
    rated.filter(|&(distance, _)| distance <= slips).min().map(|(_, known)| known)
}

/// Other programs have options such as `daemon` and `log_file`, so one among many lines is too few.
pub(crate) fn is_recognised(text: &str) -> bool {
    const LINES_SEARCHED: usize = 2_000;
    let (mut lines, mut options, mut compound) = (0, 0, 0);
    for line in transcript::lines(text).take(LINES_SEARCHED) {
        let content = transcript::unquoted(&line.text).split('#').next().unwrap_or_default();
        let words: Vec<_> = content.split([' ', '\t', '=']).filter(|w| !w.is_empty()).collect();
        let Some(&name) = words.first() else { continue };
        // ibv_devinfo's fields have the names of several options.
        if words.contains(&"hca_id:") {
            return false;
        }
        let is_compound = name.contains('_');
        let is_known = name == "priority"
            || names().any(|known| known == name)
            || qos::unset_marker(name).is_some()
            || is_compound && meant_by(name).is_some();
        lines += 1;
        options += usize::from(is_known && (is_compound || words.len() == 2));
        compound += usize::from(is_known && is_compound);
    }
    compound >= 2 || options > 0 && options * 4 >= lines
}
