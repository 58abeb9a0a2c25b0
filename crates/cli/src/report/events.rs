use railsight_api::{EventList, EventQuery};
use railsight_server::Role;

use crate::args::{EventsArgs, Global};
use crate::connect::client;
use crate::output::{Table, Verdict, local_time, say, show};

pub(crate) async fn events(
    global: &Global,
    EventsArgs { node, since, limit }: EventsArgs,
) -> anyhow::Result<Verdict> {
    let list = client(global, Role::Reader)?
        .events(&EventQuery { node, since, limit: Some(limit) })
        .await?;
    show(global.json, &list, print)?;
    Ok(Verdict::Fine)
}

fn print(list: &EventList) {
    if list.events.is_empty() {
        return say!("No events.");
    }
    let mut table = Table::new(&["TIME", "EVENT", "FINDING", "WHAT"]);
    for event in &list.events {
        let finding = event.finding.map(|id| id.to_string()).unwrap_or_default();
        table.row(&[&local_time(event.at), &event.kind, &finding, &event.summary]);
    }
    say!("{table}");
}
