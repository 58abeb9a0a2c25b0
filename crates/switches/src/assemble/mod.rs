//! Makes a report of the facts.

mod addresses;
mod join;
mod port;
pub(crate) mod value;

use std::collections::BTreeMap;
use std::time::Instant;

use railsight_ethernet::{Device, DeviceReport, MAX_PORTS, Priority, Series, port_key};
use railsight_model::text::natural_key;

use self::join::{Row, rows};
use self::port::{Draft, alias};
use crate::SwitchError;
use crate::facts::Facts;
use crate::vendor::Naming;
use crate::vendor::field::{Field, Property, variable};

/// Of a switch's addresses, and of its aliases.
const MAX_NAMES: usize = 4096;

/// The report's device has no name yet.
pub(crate) fn report(facts: &Facts, now: Instant) -> Result<DeviceReport, SwitchError> {
    let mut report = DeviceReport::new(Device::Switch(String::new()), Vec::new());
    let mut ports =
        Ports { naming: &facts.dialect.naming, all: BTreeMap::new(), aliases: [].into() };
    let (mut counters, mut rules) = (Vec::new(), Vec::new());
    for (index, rule) in facts.dialect.rules.iter().enumerate() {
        match *rule.field() {
            Field::Counter(metric) => counters.push((index, metric, rows(facts, index, now)?)),
            Field::Property(property) => rules.push((property, rows(facts, index, now)?)),
            Field::Link(_) => {}
        }
    }
    let properties = || rules.iter().flat_map(|(it, rows)| rows.iter().map(|row| (*it, row)));
    properties().for_each(|(property, row)| ports.learn_alias(property, row));
    // Only a state or a counter proves a port. Settings outlive ports, and name groups of them.
    for (_, row) in properties().filter(|(property, _)| *property == Property::IsUp) {
        ports.add(row);
    }
    for (rule, metric, rows) in &counters {
        for row in rows {
            for class in classes(row, ports.naming) {
                if let Some(draft) = ports.add(row) {
                    draft.count(Series { metric: *metric, class }, *rule, row.fact);
                }
            }
        }
    }
    for (property, row) in properties() {
        if property.is_of_device() {
            name_device(&mut report.aliases, property, &row.fact.text);
        } else if !property.is_of_address() {
            ports.set(property, row);
        }
    }
    let real = ports.all.into_values().filter(|draft| draft.is_port != Some(false));
    report.ports = real.map(|draft| draft.finish(now)).collect();
    if report.ports.len() > MAX_PORTS {
        return Err(SwitchError::new(
            format!("the switch has more than {MAX_PORTS} ports"),
            "choose among them with `ports` in its vendor file",
        ));
    }
    report.ports.sort_by_cached_key(|port| natural_key(&port.name));
    addresses::add(&mut report, &rules);
    Ok(report)
}

fn name_device(aliases: &mut Vec<String>, property: Property, text: &str) {
    let alias = if property == Property::ChassisId { value::mac(text) } else { text.into() };
    if !alias.is_empty() && aliases.len() < MAX_NAMES && !aliases.contains(&alias) {
        aliases.push(alias);
    }
}

/// None stands for the whole port. A queue that serves no class gives nothing.
fn classes(row: &Row, naming: &Naming) -> Vec<Option<Priority>> {
    match (row.get(variable::CLASS), row.get(variable::CLASS_FROM_1)) {
        (Some(name), _) => value::classes(name, naming).into_iter().map(Some).collect(),
        (None, Some(number)) => {
            let class = || Priority::new(number.parse::<u8>().ok()?.checked_sub(1)?);
            class().into_iter().map(Some).collect()
        }
        (None, None) => vec![None],
    }
}

struct Ports<'a> {
    naming: &'a Naming,
    /// By [`port_key`].
    all: BTreeMap<String, Draft<'a>>,
    /// The name of the port that has each, or None if several have.
    aliases: BTreeMap<String, Option<&'a str>>,
}

impl<'a> Ports<'a> {
    fn learn_alias(&mut self, property: Property, row: &Row<'a>) {
        if matches!(property, Property::Alias | Property::Mac)
            && let Some((alias, name)) =
                alias(property, &row.fact.text).zip(row.get(variable::PORT))
        {
            self.aliases
                .entry(port_key(&alias))
                .or_insert(Some(name))
                .take_if(|known| *known != name);
        }
    }

    fn aliased(&self, alias: &str) -> Option<&'a str> {
        self.aliases.get(&port_key(alias)).copied().flatten()
    }

    /// One port's alias may be another's name, so the vendor file says which it is.
    fn name(&self, row: &Row<'a>) -> Option<&'a str> {
        let by_alias = || row.get(variable::ALIAS).map(|it| self.aliased(it).unwrap_or(it));
        row.get(variable::PORT).or_else(by_alias)
    }

    fn add(&mut self, row: &Row<'a>) -> Option<&mut Draft<'a>> {
        let name = self.name(row).filter(|name| !name.is_empty())?;
        let wanted = self.naming.ports.as_ref();
        let is_wanted = wanted.is_none_or(|all| all.iter().any(|it| it.matches(name, &mut [])));
        is_wanted.then(|| self.all.entry(port_key(name)).or_insert_with(|| Draft::named(name)))
    }

    /// A row that names no port is about them all.
    fn set(&mut self, property: Property, row: &Row<'a>) {
        let classes = classes(row, self.naming);
        let set = |draft: &mut Draft<'a>| {
            for &class in &classes {
                draft.set(property, class, row);
            }
        };
        let Some(names) = self.name(row) else { return self.all.values_mut().for_each(set) };
        for name in names.split(',') {
            let is_known = self.all.contains_key(&port_key(name));
            let name = self.aliased(name).filter(|_| !is_known).unwrap_or(name);
            self.all.get_mut(&port_key(name)).into_iter().for_each(set);
        }
    }
}
