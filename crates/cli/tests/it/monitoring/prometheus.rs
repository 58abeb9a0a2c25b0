//! A Prometheus on loopback, and its query API.

use jiff::Timestamp;
use serde_json::Value;

use crate::support::cluster::{Home, list};
use crate::support::http;
use crate::support::process::Daemon;

pub(super) struct Prometheus {
    address: String,
    _process: Daemon,
}

impl Prometheus {
    pub(super) fn start(home: &Home, settings: &str) -> Self {
        home.write("prometheus.yml", settings);
        let process = Daemon::start(&mut home.script(
            "exec prometheus --config.file prometheus.yml --storage.tsdb.path tsdb \
             --web.listen-address 127.0.0.1:0",
        ));
        let address = process.line_after(r#"msg="Listening on" address="#);
        process.line_after("Server is ready");
        Self { address, _process: process }
    }

    /// The answer's `data`.
    #[track_caller]
    pub(super) fn get(&self, route: &str, parameters: &[(&str, &str)]) -> Value {
        let encode = |text: &str| String::from_iter(text.bytes().map(|it| format!("%{it:02x}")));
        let pair = |(name, value): &(&str, &str)| format!("{}={}&", encode(name), encode(value));
        let request =
            format!("GET /api/v1/{route}?{}", String::from_iter(parameters.iter().map(pair)));
        let (status, body) = http::request(&self.address, &request, None, b"").unwrap();
        assert_eq!(status, 200, "{parameters:?}: {body}");
        serde_json::from_str::<Value>(&body).unwrap()["data"].take()
    }

    #[track_caller]
    pub(super) fn now(&self, query: &str) -> Vec<Value> {
        list(&self.get("query", &[("query", query)])["result"]).to_vec()
    }

    /// Over the last few steps, as a chart asks.
    #[track_caller]
    pub(super) fn lately(&self, query: &str) -> Vec<Value> {
        let now = Timestamp::now().as_second();
        let [start, end] = [now - 4, now].map(|time| time.to_string());
        let parameters = [("query", query), ("start", &start), ("end", &end), ("step", "2")];
        list(&self.get("query_range", &parameters)["result"]).to_vec()
    }

    #[track_caller]
    pub(super) fn label_values(&self, series: &str, label: &str) -> Vec<String> {
        let values = self.get(&format!("label/{label}/values"), &[("match[]", series)]);
        list(&values).iter().map(|value| value.as_str().unwrap().to_owned()).collect()
    }
}
