//! What can go wrong with a call, as a cause and a cure.

use std::path::PathBuf;

use railsight_model::Period;

use super::ServerUrl;

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error("cannot use {} as a certificate authority: {cause}. Give a PEM file", .file.display())]
    Authority { file: PathBuf, cause: String },
    #[error("cannot set up HTTPS: {0}. Install the system's CA certificates, or pass --ca-file")]
    Setup(String),
    #[error(
        "cannot reach the server at {server}: {cause}. Start one with `railsight up`, or name yours with --server or RAILSIGHT_SERVER"
    )]
    Unreachable { server: ServerUrl, cause: String },
    #[error(
        "cannot trust the server at {server}: {cause}. Pass the authority that signed its certificate with --ca-file; the certificate must name this host and not be a CA itself"
    )]
    Untrusted { server: ServerUrl, cause: String },
    #[error(
        "the server at {0} wants a token, and none was given or found on this machine. Set RAILSIGHT_TOKEN or pass --token-file; the server keeps its tokens in its data folder"
    )]
    NoToken(ServerUrl),
    #[error(
        "the server at {0} does not accept this token. Set RAILSIGHT_TOKEN or --token-file to one from the server's data folder: `agent-token` for agents, `read-token` or `token` for people"
    )]
    WrongToken(ServerUrl),
    #[error("{message}")]
    Refused { status: u16, message: String },
    #[error(
        "the server at {server} has more requests waiting than it can store. Try again in {retry_after}"
    )]
    Busy { server: ServerUrl, retry_after: Period },
    #[error(
        "{server} did not answer as a railsight server does: {cause}. Check the port (an agent listens on 5027, the server on 5028) and whether it is http or https"
    )]
    Foreign { server: ServerUrl, cause: String },
}
