//! One request for a page: what was asked, by whom, and where the answers are.

use std::cell::{Cell, RefCell};
use std::fmt::Display;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use maud::Markup;
use railsight_model::Finding;
use railsight_server::{Desk, Refusal};

use crate::href::Href;
use crate::http::Visitor;
use crate::map::{Map, MapCache};
use crate::parts::frame::Section;

pub(crate) struct View<'a> {
    pub desk: &'a Desk,
    pub visitor: &'a Visitor,
    pub href: Href,
    pub now: Timestamp,
    /// Open and silenced ones, worst first.
    pub findings: Vec<Finding>,
    pub is_simulated: bool,
    /// The table that `csv=` asks for leaves its text here.
    pub export: RefCell<Option<String>>,
    /// Of the map that the page was made with.
    pub map_age: Cell<Duration>,
    maps: &'a MapCache,
}

pub(crate) struct Page {
    pub title: String,
    pub section: Option<Section>,
    pub body: Markup,
}

impl Page {
    pub(crate) fn new(title: impl Into<String>, section: Section, body: Markup) -> Self {
        Self { title: title.into(), section: Some(section), body }
    }
}

/// Why there is no page.
pub(crate) enum Detour {
    Refused(Refusal),
    Moved(Href),
}

impl From<Refusal> for Detour {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

pub(crate) type Shown = Result<Page, Detour>;

impl<'a> View<'a> {
    pub(crate) fn new(
        desk: &'a Desk,
        maps: &'a MapCache,
        visitor: &'a Visitor,
        href: Href,
    ) -> Self {
        let (now, findings, is_simulated) = (desk.now(), desk.findings(), desk.is_simulated());
        let (export, map_age) = Default::default();
        Self { desk, visitor, href, now, findings, is_simulated, export, map_age, maps }
    }

    pub(crate) fn map(&self) -> Arc<Map> {
        let (map, age) = self.maps.get(self.desk);
        self.map_age.set(age.max(self.map_age.get()));
        map
    }

    /// For a page from which the next click is likely to need it.
    pub(crate) fn prepare_map(&self) {
        self.maps.prepare(self.desk);
    }

    /// Pages are made on threads that may block.
    pub(crate) fn wait<T>(&self, answer: impl Future<Output = T>) -> T {
        tokio::runtime::Handle::current().block_on(answer)
    }

    /// This page, less what only concerns one of its tables.
    pub(crate) fn here(&self) -> Href {
        self.href.clone().without("csv").without("more").without("sort")
    }

    pub(crate) fn text(&self, key: &str) -> Option<&str> {
        self.href.get(key)
    }

    pub(crate) fn value<T: FromStr<Err: Display>>(&self, key: &str) -> Result<Option<T>, Refusal> {
        self.text(key).map(|text| parse(key, text)).transpose()
    }

    pub(crate) fn needed<T: FromStr<Err: Display>>(&self, key: &str) -> Result<T, Refusal> {
        self.value(key)?.ok_or_else(|| Refusal::Invalid(format!("{key}: it must be given")))
    }

    /// The last part of the path, as `F12` of `/findings/F12`.
    pub(crate) fn named<T: FromStr<Err: Display>>(&self) -> Result<T, Refusal> {
        let name = self.href.path().rsplit('/').next().unwrap_or_default();
        name.parse().map_err(|error: T::Err| Refusal::NotFound(error.to_string()))
    }
}

pub(crate) fn parse<T: FromStr<Err: Display>>(field: &str, text: &str) -> Result<T, Refusal> {
    text.trim().parse().map_err(|error| Refusal::Invalid(format!("{field}: {error}")))
}
