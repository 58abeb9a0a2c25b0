use reqwest::Method;

use super::{Client, ClientError};
use crate::Topology;

impl Client {
    pub async fn topology(&self) -> Result<Topology, ClientError> {
        self.send(self.request(Method::GET, &["topology"])).await
    }
}
