//! The routes of the bandwidth matrix.

use railsight_model::{GateReport, NodeName, PassId, Placement};
use reqwest::Method;

use super::{Client, ClientError};
use crate::{FloorList, FloorQuery, History, HistoryQuery, MatrixQuery, MatrixView, Replacement};
use crate::{
    GateRequest, Order, PassQuery, PassRequest, PassStatus, PlaceRequest, Receipt, Sample,
    WorkRequest,
};

impl Client {
    pub async fn work(&self, request: &WorkRequest) -> Result<Order, ClientError> {
        self.send(self.request(Method::POST, &["bench", "work"]).json(request)).await
    }

    pub async fn add_samples(&self, samples: &[Sample]) -> Result<Receipt, ClientError> {
        self.send(self.request(Method::POST, &["bench", "samples"]).json(samples)).await
    }

    pub async fn forget_figures(&self, node: &NodeName) -> Result<Replacement, ClientError> {
        self.send(self.request(Method::DELETE, &["bench", "hosts", node.as_str()])).await
    }

    pub async fn matrix(&self, query: &MatrixQuery) -> Result<MatrixView, ClientError> {
        self.send(self.request(Method::GET, &["bench", "matrix"]).query(query)).await
    }

    pub async fn history(&self, query: &HistoryQuery) -> Result<History, ClientError> {
        self.send(self.request(Method::GET, &["bench", "history"]).query(query)).await
    }

    pub async fn floors(&self, query: &FloorQuery) -> Result<FloorList, ClientError> {
        self.send(self.request(Method::GET, &["bench", "floors"]).query(query)).await
    }

    pub async fn start_pass(&self, request: &PassRequest) -> Result<PassStatus, ClientError> {
        self.send(self.request(Method::POST, &["bench", "passes"]).json(request)).await
    }

    pub async fn pass(&self, id: PassId, query: &PassQuery) -> Result<PassStatus, ClientError> {
        self.send(self.request(Method::GET, &["bench", "passes", &id.to_string()]).query(query))
            .await
    }

    pub async fn cancel_pass(&self, id: PassId) -> Result<PassStatus, ClientError> {
        self.send(self.request(Method::DELETE, &["bench", "passes", &id.to_string()])).await
    }

    pub async fn gate(&self, request: &GateRequest) -> Result<GateReport, ClientError> {
        self.send(self.request(Method::POST, &["gate"]).json(request)).await
    }

    pub async fn place(&self, request: &PlaceRequest) -> Result<Placement, ClientError> {
        self.send(self.request(Method::POST, &["place"]).json(request)).await
    }
}
