//! NX-API: `show` commands over HTTP, answered in JSON.

use std::time::{Duration, Instant};

use railsight_ethernet::DeviceReport;
use railsight_model::ByteSize;
use reqwest::header::{CONTENT_TYPE, COOKIE, HeaderValue, SET_COOKIE};
use reqwest::{Client, Response, StatusCode};
use serde_json::{Value, json};

use crate::error::Recovery;
use crate::facts::{Facts, Times};
use crate::secret::Secret;
use crate::tls::{Tls, explain};
use crate::watch::{CONNECT_TIMEOUT, Refusals};
use crate::{Switch, SwitchError, TlsMode, assemble};

const MAX_ANSWER: ByteSize = ByteSize(32 << 20);
const COMMAND_TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) struct Session {
    client: Client,
    url: String,
    login: Option<(String, Secret)>,
    /// With it, the switch need not ask its AAA server about each command.
    cookie: Option<HeaderValue>,
}

/// A command's output, or why the switch gives none.
type Output = Result<Value, String>;

impl Session {
    pub(crate) fn open(
        switch: &Switch,
        tls: Option<&Tls>,
        login: Option<(String, Secret)>,
    ) -> Result<Self, SwitchError> {
        // Neither a proxy nor the target of a redirection is to see the password.
        let client = Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(COMMAND_TIMEOUT)
            .tls_backend_preconfigured(tls.unwrap_or(&Tls::UNUSED).load()?.config)
            .build()
            .map_err(|error| explain(&switch.address, &error))?;
        let url =
            format!("{}://{}/ins", if tls.is_some() { "https" } else { "http" }, switch.address);
        Ok(Self { client, url, login, cookie: None })
    }

    /// Each command goes alone, since a switch drops the rest of a batch after one that it refuses.
    pub(crate) async fn read(
        &mut self,
        switch: &Switch,
        refusals: &Refusals,
    ) -> Result<DeviceReport, SwitchError> {
        let mut facts = Facts::of_one_round(switch.dialect.clone());
        for (place, command) in switch.dialect.commands.iter().enumerate() {
            let output = match self.ask(switch, command).await {
                // The switch has answered another, so this command is what fails.
                Err(error) if place > 0 && error.recovery == Recovery::Reconnect => {
                    Err(error.cause().into())
                }
                outcome => outcome?,
            };
            match output {
                Ok(body) => facts.record(&body, Times::now())?,
                Err(why) => {
                    let hidden = self.login.as_ref().map(|(_, password)| password.hide_in(&why));
                    refusals.note(command, &hidden.unwrap_or(why));
                }
            }
        }
        assemble::report(&facts, Instant::now())
    }

    async fn ask(&mut self, switch: &Switch, command: &str) -> Result<Output, SwitchError> {
        let address = &switch.address;
        let mut response = self.post(command).await;
        let is_unauthorised = |it: &Response| it.status() == StatusCode::UNAUTHORIZED;
        if response.as_ref().is_ok_and(is_unauthorised) && self.cookie.take().is_some() {
            response = self.post(command).await;
        }
        let mut response = response.map_err(|error| explain(address, &error))?;
        let status = response.status();
        if is_unauthorised(&response) {
            return Err(SwitchError::wrong_password(address));
        }
        self.cookie = cookie(&response).or(self.cookie.take());
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| explain(address, &error))? {
            body.extend_from_slice(&chunk);
            if body.len() as u64 > MAX_ANSWER.0 {
                return Ok(Err(format!("its answer is larger than {MAX_ANSWER}")));
            }
        }
        match serde_json::from_str(&String::from_utf8_lossy(&body)) {
            Ok(answer) => Ok(outputs(answer).into_iter().next().unwrap_or(Ok(Value::Null))),
            Err(error) if body.trim_ascii_start().starts_with(b"{") => Ok(Err(error.to_string())),
            Err(_) if matches!(status.as_u16(), 403 | 413 | 500 | 501) => {
                Ok(Err(status.to_string()))
            }
            Err(_) => Err(SwitchError::new(
                format!("{address} answers {status}, and not as NX-API does"),
                format!(
                    "check the port, `feature nxapi`, and whether tls should be {}",
                    TlsMode::Off
                ),
            )),
        }
    }

    async fn post(&self, command: &str) -> reqwest::Result<Response> {
        let parameters = json!({ "cmd": command, "version": 1 });
        let call = json!([{ "jsonrpc": "2.0", "method": "cli", "params": parameters, "id": 1 }]);
        let mut request = self.client.post(&self.url).header(CONTENT_TYPE, "application/json-rpc");
        if let Some((username, password)) = &self.login {
            request = request.basic_auth(username, Some(password.expose()));
        }
        if let Some(cookie) = &self.cookie {
            request = request.header(COOKIE, cookie);
        }
        request.body(call.to_string()).send().await
    }
}

fn cookie(response: &Response) -> Option<HeaderValue> {
    let all = response.headers().get_all(SET_COOKIE).iter();
    let mut pairs = all.filter_map(|header| header.to_str().ok()?.split(';').next());
    let mut cookie: HeaderValue =
        pairs.find(|pair| pair.starts_with("nxapi_auth="))?.parse().ok()?;
    cookie.set_sensitive(true);
    Some(cookie)
}

/// The outputs in an answer of JSON-RPC or of ins_api.
fn outputs(mut answer: Value) -> Vec<Output> {
    let words = |values: &[&Value]| {
        let words: Vec<_> =
            values.iter().filter_map(|value| value.as_str()).map(str::trim).collect();
        Err(words.join(": "))
    };
    if let Value::Array(answers) = answer {
        return answers.into_iter().flat_map(outputs).collect();
    } else if let Some(inner) = answer.pointer_mut("/ins_api/outputs/output") {
        return outputs(inner.take());
    }
    vec![match (answer.get("error"), answer.get("code")) {
        (Some(error), _) => words(&[&error["message"], &error["data"]["msg"]]),
        (_, Some(code)) if code != "200" && code != 200 => {
            words(&[&answer["msg"], &answer["clierror"]])
        }
        _ => {
            let body = ["/result/body", "/body"].iter().find(|it| answer.pointer(it).is_some());
            Ok(body.and_then(|it| answer.pointer_mut(it)).map(Value::take).unwrap_or(answer))
        }
    }]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_envelopes_give_their_body_or_their_complaint() {
        let ins_api = |output| json!({ "ins_api": { "outputs": { "output": output } } });
        let answers = json!([
            { "result": { "body": { "a": 1 } } },
            ins_api(json!({ "code": "200", "body": { "a": 1 } })),
            { "error": { "message": "No", "data": { "msg": "never\n" } } },
            ins_api(json!([{ "code": "400", "msg": "No", "clierror": "never" }])),
        ]);
        let (body, complaint) = (Ok(json!({ "a": 1 })), Err("No: never".into()));
        assert_eq!(outputs(answers), [body.clone(), body, complaint.clone(), complaint]);
    }
}
