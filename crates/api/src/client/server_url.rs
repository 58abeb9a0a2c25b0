//! Where a server is.

use std::fmt;
use std::str::FromStr;

use railsight_model::ParseError;
use url::Url;

use crate::DEFAULT_SERVER_PORT;

/// `http://HOST:PORT` or `https://HOST:PORT`, perhaps with a path prefix.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServerUrl(pub(super) Url);

impl ServerUrl {
    /// As `getaddrinfo` takes them: an IPv6 address has no brackets.
    pub fn host_and_port(&self) -> (&str, u16) {
        let host = self.0.host_str().unwrap_or_default().trim_matches(['[', ']']);
        (host, self.0.port_or_known_default().unwrap_or(DEFAULT_SERVER_PORT))
    }
}

impl FromStr for ServerUrl {
    type Err = ParseError;

    /// A bare `HOST` or `HOST:PORT` means plain HTTP.
    fn from_str(text: &str) -> Result<Self, ParseError> {
        let full = match text {
            _ if text.contains("://") => text.into(),
            _ if text.contains(':') && !text.ends_with(']') => format!("http://{text}"),
            _ => format!("http://{text}:{DEFAULT_SERVER_PORT}"),
        };
        let url = Url::parse(&full).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        // The token takes the place of any password, which would only end up in logs.
        let without_login = |mut url: Url| {
            url.set_username("").and(url.set_password(None)).ok().map(|()| Self(url))
        };
        url.and_then(without_login)
            .ok_or_else(|| ParseError::new(text, "a server URL such as http://10.0.0.1:5028"))
    }
}

impl fmt::Display for ServerUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.as_str().trim_end_matches('/'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_may_be_named_briefly() {
        let full = |text: &str| text.parse::<ServerUrl>().map(|url| url.to_string()).ok();
        assert_eq!(full("head").unwrap(), "http://head:5028");
        assert_eq!(full("head:81").unwrap(), "http://head:81");
        assert_eq!(full("[::1]").unwrap(), "http://[::1]:5028");
        assert_eq!(full("https://head/railsight/").unwrap(), "https://head/railsight");
        assert_eq!(full("https://kim:secret@head").unwrap(), "https://head");
        assert_eq!(full("ftp://head"), None);
    }
}
