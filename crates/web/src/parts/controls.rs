//! Tabs and filters. Each choice is a URL.

use std::fmt::Display;

use maud::{Markup, html};

use crate::href::Href;
use crate::view::View;

/// A section's title, and its pages by their titles and URLs.
pub(crate) fn pages(view: &View, title: &str, pages: &[(&str, Href)]) -> Markup {
    html! {
        header.heading {
            h1 { (title) }
            nav.tabs aria-label=(title) {
                @for (title, href) in pages {
                    a href=(href) aria-current=[(href.path() == view.href.path()).then_some("page")] {
                        (title)
                    }
                }
            }
        }
    }
}

/// A few values of one parameter, side by side, each with its title.
pub(crate) fn choice<V: Display, T: Display>(
    view: &View,
    key: &str,
    chosen: impl Display,
    options: impl IntoIterator<Item = (V, T)>,
) -> Markup {
    let chosen = chosen.to_string();
    html! {
        nav.choice aria-label=(key) {
            @for (value, title) in options {
                a href=(view.here().with(key, &value))
                    aria-current=[(value.to_string() == chosen).then_some("true")] { (title) }
            }
        }
    }
}

/// A form that sets the parameters `keys` of this page, and keeps the others.
pub(crate) fn filter(view: &View, keys: &[&str], fields: Markup) -> Markup {
    let here = view.here();
    html! {
        form.filter action=(here.path()) {
            @for (key, value) in here.pairs().iter().filter(|(key, _)| !keys.contains(&key.as_str())) {
                input type="hidden" name=(key) value=(value);
            }
            (fields)
        }
    }
}

/// For a [`filter`], which is sent as soon as the choice changes.
pub(crate) fn menu<V: Display, T: Display>(
    label: &str,
    key: &str,
    chosen: Option<impl Display>,
    options: impl IntoIterator<Item = (V, T)>,
) -> Markup {
    let chosen = chosen.map(|chosen| chosen.to_string()).unwrap_or_default();
    html! {
        label {
            span { (label) }
            select name=(key) {
                @for (value, title) in options {
                    option value=(value) selected[value.to_string() == chosen] { (title) }
                }
            }
        }
    }
}

pub(crate) fn field(view: &View, label: &str, key: &str, example: &str) -> Markup {
    html! {
        label {
            span {
                (label)
            } input name=(key) value=[view.text(key)] placeholder=(example) spellcheck="false";
        }
    }
}
