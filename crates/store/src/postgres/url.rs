//! Where a PostgreSQL database is.

use std::fmt;
use std::str::FromStr;

use sqlx::ConnectOptions;
use sqlx::postgres::PgConnectOptions;
use url::Url;

use crate::StoreError;

/// sqlx passes over any other, and so would take a misspelt `sslmode` for none.
const PARAMETERS: [&str; 12] = [
    "sslmode",
    "sslrootcert",
    "sslcert",
    "sslkey",
    "host",
    "hostaddr",
    "port",
    "dbname",
    "user",
    "password",
    "application_name",
    "options",
];

/// Neither it nor its errors ever show the password.
#[derive(Clone)]
pub struct PostgresUrl(Box<PgConnectOptions>);

impl PostgresUrl {
    pub(crate) fn options(&self) -> &PgConnectOptions {
        &self.0
    }

    pub(crate) fn refusal(&self, cause: String) -> StoreError {
        StoreError::Postgres { database: self.to_string(), cause }
    }

    /// Says which database an error is about.
    pub(crate) fn blame(&self, error: StoreError) -> StoreError {
        match error {
            StoreError::Sql(_) => self.refusal(error.cause()),
            StoreError::Damaged(cause) => StoreError::Damaged(format!("{self}: {cause}")),
            other => other,
        }
    }
}

impl FromStr for PostgresUrl {
    type Err = StoreError;

    fn from_str(text: &str) -> Result<Self, StoreError> {
        const ESCAPE: &str = "; percent-encode any of `/?#@&` in its password";
        let bad = StoreError::Url;
        if !["postgres://", "postgresql://"].iter().any(|scheme| text.trim().starts_with(scheme)) {
            return Err(bad("does not start with postgres://".into()));
        }
        let url =
            Url::parse(text).map_err(|error| bad(format!("cannot be read ({error}){ESCAPE}")))?;
        // Part of the password would be taken for the database's name, and shown.
        if url.fragment().is_some() || url[url::Position::BeforePath..].contains('@') {
            return Err(bad(format!("has a stray `@` or `#`{ESCAPE}")));
        }
        if url.query_pairs().any(|(key, _)| !PARAMETERS.contains(&&*key)) {
            return Err(bad(format!("has a parameter other than {}", PARAMETERS.join(", "))));
        }
        let mut options = PgConnectOptions::from_url(&url)
            .map_err(|_| bad("has a bad sslmode, port, hostaddr or percent-encoding".into()))?;
        if options.get_application_name().is_none() {
            options = options.application_name("railsight");
        }
        Ok(Self(options.into()))
    }
}

impl fmt::Display for PostgresUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (user, port) = (self.0.get_username(), self.0.get_port());
        let name = self.0.get_database().unwrap_or(user);
        match self.0.get_socket() {
            Some(folder) => write!(f, "postgres://{user}@/{name}?host={}", folder.display()),
            None => write!(f, "postgres://{user}@{}:{port}/{name}", self.0.get_host()),
        }
    }
}

impl fmt::Debug for PostgresUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_password_is_never_shown() {
        for good in ["postgres://u:hunter2@h:5/d", "postgresql://u@h:5/d?password=hunter2"] {
            assert_eq!(format!("{:?}", good.parse::<PostgresUrl>().unwrap()), "postgres://u@h:5/d");
        }
        for bad in [
            "mysql://u:hunter2@h/d",
            "host=h password=hunter2",
            "postgres://u:x/hunter2@h/d",
            "postgres://u:12/hunter2@h/d",
            "postgres://u:12#hunter2@h/d",
            "postgres://u@h/d?password=x&hunter2",
            "postgres://u:hunter2@h/d?sslmod=verify-full",
            "postgres://u:hunter2@h/d?sslmode=always",
        ] {
            let error = bad.parse::<PostgresUrl>().unwrap_err().to_string();
            assert!(!error.contains("hunter2"), "{error}");
        }
    }
}
