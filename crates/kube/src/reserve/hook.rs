//! The agent's end: its `reserve` and `release` hooks.

use std::time::Duration;

use railsight_api::Secret;
use railsight_model::text::root_cause;
use railsight_model::{NodeName, PassId, Problem};
use reqwest::header::AUTHORIZATION;
use reqwest::{Method, StatusCode};

use super::signature;

/// Within the minute that an agent gives its hook.
const PATIENCE: Duration = Duration::from_secs(50);

pub struct Hook {
    /// `http://HOST:PORT`
    pub controller: String,
    pub token: Secret,
    pub node: NodeName,
    pub pass: PassId,
}

pub enum HookAnswer {
    Done,
    Refused(String),
}

impl Hook {
    pub async fn reserve(&self) -> Result<HookAnswer, Problem> {
        self.send(Method::PUT).await
    }

    pub async fn release(&self) -> Result<HookAnswer, Problem> {
        self.send(Method::DELETE).await
    }

    async fn send(&self, method: Method) -> Result<HookAnswer, Problem> {
        let Self { controller, token, node, pass } = self;
        let _already_installed = railsight_api::tls_provider().install_default();
        let exchange = async {
            let builder =
                reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(PATIENCE);
            let client = builder.redirect(reqwest::redirect::Policy::none()).build()?;
            let signature = signature(token, method.as_str(), node, *pass);
            let url = format!("{}/reservations/{node}/{pass}", controller.trim_end_matches('/'));
            let response =
                client.request(method, url).header(AUTHORIZATION, signature).send().await?;
            Ok((response.status(), response.text().await?))
        };
        let (status, body) = exchange.await.map_err(|error: reqwest::Error| {
            Problem::new(
                format!("cannot reach the controller at {controller}: {}", root_cause(&error)),
                "Give --controller the address of `railsight kube`, such as http://NAME:5030.",
            )
        })?;
        let body = crate::cluster::clip(&body);
        match status {
            StatusCode::NO_CONTENT => Ok(HookAnswer::Done),
            StatusCode::CONFLICT => Ok(HookAnswer::Refused(body)),
            _ => Err(Problem::new(
                format!("{controller} answered {status}: {}", body.trim_end_matches('.')),
                "Check the [kube] settings of `railsight kube`, and its log.",
            )),
        }
    }
}
