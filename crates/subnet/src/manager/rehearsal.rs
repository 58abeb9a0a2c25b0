//! The dry run: the master's own work, with every Set withheld, and then what it changed on paper.

use std::collections::BTreeMap;

use railsight_model::ib::{NodeId, PortId, PortNumber};
use railsight_model::text;
use railsight_wire::mad::{AttributeId, PortInfo, PortState, SmInfo};

use super::master::Master;
use super::{Context, Ending, Failure, Intent, Survey, guard, peers};
use crate::smp::attribute_name;
use crate::{Subnet, read};

impl Context<'_> {
    pub(super) fn rehearse(
        &mut self,
        mut survey: Survey,
        master: Option<SmInfo>,
    ) -> Result<Ending, Failure> {
        let subnet = &mut survey.subnet;
        let mut objections = guard::objections(&mut self.exchange, subnet, &self.brief)?.all;
        if self.brief.force {
            objections.clear();
        }
        if let Some(master) = master {
            let (who, reception) = (peers::describe(subnet, &master), &self.exchange.reception);
            if !reception.was_asked_to_serve {
                objections.push(Self::why_not_active(&who));
            } else if !peers::outranks(&reception.me, &master) {
                objections
                    .push(format!("{who} is master and outranks this one, which would stand by"));
            }
        }
        let ports: Vec<_> = subnet.ports_in_use().collect();
        read::pkeys(&mut self.exchange, subnet, &ports)?;
        let before = subnet.clone();
        self.exchange.withheld = Some(BTreeMap::new());
        let after = Master::new(self, survey).rehearse()?;
        let withheld = self.exchange.withheld.take().unwrap_or_default();
        Ok(Ending::DryRun { intents: intents(&before, &after, &withheld), objections })
    }
}

fn intents(
    before: &Subnet,
    after: &Subnet,
    withheld: &BTreeMap<(NodeId, AttributeId), usize>,
) -> Vec<Intent> {
    let mut nodes: Vec<_> = before.topology.nodes().collect();
    nodes.sort_by_cached_key(|(_, node)| (!node.is_switch(), node.name(), node.guid));
    let mut intents = Vec::new();
    for (id, node) in nodes {
        let mut add = |port: Option<PortNumber>, changes: Vec<String>| {
            if !changes.is_empty() {
                intents.push(Intent {
                    node: node.name(),
                    guid: node.guid,
                    port,
                    change: changes.join(", "),
                });
            }
        };
        add(None, node_changes(before, after, id, withheld));
        node.port_numbers()
            .for_each(|number| add(Some(number), port_changes(before, after, id.port(number))));
    }
    intents
}

fn change(name: &str, from: String, to: String) -> Option<String> {
    (from != to).then(|| format!("{name} {from} -> {to}"))
}

fn node_changes(
    before: &Subnet,
    after: &Subnet,
    node: NodeId,
    withheld: &BTreeMap<(NodeId, AttributeId), usize>,
) -> Vec<String> {
    let (old, new) = (&before[node].switch, &after[node].switch);
    let tables = [AttributeId::LINEAR_FORWARDING, AttributeId::SL_TO_VL, AttributeId::ARBITRATION];
    let blocks = tables.into_iter().filter_map(|table| {
        Some(format!(
            "{} of {}",
            text::count(*withheld.get(&(node, table))?, "block"),
            attribute_name(table)
        ))
    });
    let fields = [
        change("LinearFDBTop", old.linear_top().to_string(), new.linear_top().to_string()),
        change("LifeTimeValue", old.lifetime().0.to_string(), new.lifetime().0.to_string()),
    ];
    blocks.chain(fields.into_iter().flatten()).collect()
}

fn port_changes(before: &Subnet, after: &Subnet, port: PortId) -> Vec<String> {
    type Shown = fn(&PortInfo) -> String;
    const FIELDS: [(&str, Shown); 18] = [
        ("state", |info| state_name(info.state()).into()),
        ("LID", |info| info.lid().to_string()),
        ("LMC", |info| info.lmc().to_string()),
        ("MasterSMLID", |info| info.master_lid().to_string()),
        ("MasterSMSL", |info| info.master_sl().to_string()),
        ("GidPrefix", |info| format!("{:#x}", info.subnet_prefix())),
        ("SubnetTimeout", |info| info.subnet_timeout().0.to_string()),
        ("M_KeyLeasePeriod", |info| info.m_key_lease_period().to_string()),
        ("M_KeyProtectBits", |info| info.m_key_protection().to_string()),
        ("NeighborMTU", |info| (128_u32 << info.neighbour_mtu()).to_string()),
        ("OperationalVLs", |info| PortInfo::lanes(info.operational_vls()).to_string()),
        ("VLHighLimit", |info| info.vl_high_limit().to_string()),
        ("HOQLife", |info| info.head_of_queue_lifetime().0.to_string()),
        ("VLStallCount", |info| info.vl_stall_count().to_string()),
        ("LocalPhyErrors", |info| info.local_phy_errors().to_string()),
        ("OverrunErrors", |info| info.overrun_errors().to_string()),
        ("PartitionEnforcementInbound", |info| info.enforces_inbound().to_string()),
        ("PartitionEnforcementOutbound", |info| info.enforces_outbound().to_string()),
    ];
    let (old, new) = (&before[port], &after[port]);
    if old.info == new.info && old.pkeys == new.pkeys {
        return Vec::new();
    }
    let fields =
        FIELDS.iter().map(|(name, shown)| change(name, shown(&old.info), shown(&new.info)));
    let keys = |keys| format!("[{}]", guard::key_list(keys));
    let others = [
        (old.pkeys != new.pkeys)
            .then(|| format!("P_Keys {} -> {}", keys(&old.pkeys), keys(&new.pkeys))),
        (old.info.m_key() != new.info.m_key()).then(|| "M_Key".into()),
        new.info.client_reregister().then(|| "ClientReregister".into()),
    ];
    fields.chain(others).flatten().collect()
}

fn state_name(state: PortState) -> &'static str {
    match state {
        PortState::INITIALIZE => "Initialize",
        PortState::ARMED => "Armed",
        PortState::ACTIVE => "Active",
        _ => "Down",
    }
}
