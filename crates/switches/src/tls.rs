//! Whom to trust and who we are, for gNMI and NX-API alike.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use railsight_model::ByteSize;
use railsight_model::text::root_cause;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};

use crate::limited::read_limited;
use crate::settings::Address;
use crate::{SwitchError, SwitchSettings, TlsMode};

const MAX_PEM: ByteSize = ByteSize(4 << 20);

#[derive(Clone, Debug)]
pub(crate) struct Tls {
    verifies: bool,
    ca_file: Option<PathBuf>,
    pub server_name: Option<String>,
    identity: Option<(PathBuf, PathBuf)>,
}

/// What the files hold now.
pub(crate) struct Loaded {
    pub config: ClientConfig,
    pub verifier: Arc<dyn ServerCertVerifier>,
    /// Our certificate and key, as PEM.
    pub identity: Option<(Vec<u8>, Vec<u8>)>,
}

impl Tls {
    /// For a client that must be given settings, though it will speak plain text.
    pub(crate) const UNUSED: Self =
        Self { verifies: false, ca_file: None, server_name: None, identity: None };

    /// None for plain text.
    pub(crate) fn new(settings: &SwitchSettings) -> Result<Option<Self>, SwitchError> {
        if settings.tls_cert.is_some() != settings.tls_key.is_some() {
            return Err(SwitchError::new("tls_cert and tls_key go together", "set both"));
        }
        Ok((settings.tls != Some(TlsMode::Off)).then(|| Self {
            verifies: settings.tls != Some(TlsMode::Unverified),
            ca_file: settings.ca_file.clone(),
            server_name: settings.server_name.clone(),
            identity: settings.tls_cert.clone().zip(settings.tls_key.clone()),
        }))
    }

    pub(crate) fn load(&self) -> Result<Loaded, SwitchError> {
        #[expect(deprecated, reason = "ring is the provider that the whole product uses")]
        let provider = Arc::new(crypto::ring::default_provider());
        let verifier: Arc<dyn ServerCertVerifier> = Arc::new(self.verifier(&provider)?);
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(|error| SwitchError::new(error, "report this as a bug"))?
            .dangerous()
            .with_custom_certificate_verifier(verifier.clone());
        let Some((cert_file, key_file)) = &self.identity else {
            return Ok(Loaded { config: builder.with_no_client_auth(), verifier, identity: None });
        };
        let (cert_pem, chain) = certificates("tls_cert", cert_file)?;
        let bad_key = |why: &str| unusable("tls_key", key_file, why);
        let key_pem = read_limited(key_file, MAX_PEM).map_err(|why| bad_key(&why.to_string()))?;
        // The parser's own error may quote a line of the key.
        let key = PrivateKeyDer::from_pem_slice(&key_pem)
            .map_err(|_| bad_key("it holds no unencrypted private key"))?;
        let config = builder
            .with_client_auth_cert(chain, key)
            .map_err(|_| bad_key("it is not the key of tls_cert"))?;
        Ok(Loaded { config, verifier, identity: Some((cert_pem, key_pem)) })
    }

    fn verifier(&self, provider: &Arc<CryptoProvider>) -> Result<Verifier, SwitchError> {
        let name = self.server_name.clone().map(ServerName::try_from).transpose();
        let name = name.map_err(|_| {
            SwitchError::new("server_name is not a host name", "give one that the certificate has")
        })?;
        let (mut pinned, provider) = (Vec::new(), provider.clone());
        let authorities: Option<Arc<dyn ServerCertVerifier>> = match &self.ca_file {
            _ if !self.verifies => None,
            Some(file) => {
                pinned = certificates("ca_file", file)?.1;
                let mut roots = RootCertStore::empty();
                roots.add_parsable_certificates(pinned.iter().cloned());
                let built =
                    WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone())
                        .build();
                Some(built.map_err(|error| unusable("ca_file", file, &error.to_string()))?)
            }
            None => Some(Arc::new(
                rustls_platform_verifier::Verifier::new(provider.clone()).map_err(|error| {
                    SwitchError::new(format!("the system trusts nobody ({error})"), "set ca_file")
                })?,
            )),
        };
        Ok(Verifier { authorities, pinned, name, provider })
    }
}

fn unusable(key: &str, file: &Path, why: &str) -> SwitchError {
    SwitchError::new(format!("cannot use {key} {} ({why})", file.display()), "give a PEM file")
}

fn certificates(
    key: &str,
    file: &Path,
) -> Result<(Vec<u8>, Vec<CertificateDer<'static>>), SwitchError> {
    let pem = read_limited(file, MAX_PEM).map_err(|why| unusable(key, file, &why.to_string()))?;
    match CertificateDer::pem_slice_iter(&pem).collect::<Result<Vec<_>, _>>() {
        Ok(all) if !all.is_empty() => Ok((pem, all)),
        _ => Err(unusable(key, file, "it holds no certificate")),
    }
}

/// Why no connection came about. The libraries hide the type of rustls's error, so words decide.
pub(crate) fn explain(address: &Address, error: &dyn std::error::Error) -> SwitchError {
    let why = root_cause(error);
    let says = |words: &[&str]| words.iter().any(|word| why.contains(word));
    let remedy = if says(&["not valid for name", "NotValidForName"]) {
        "set server_name to a name in its certificate, or give that certificate itself as ca_file"
    } else if says(&["invalid peer certificate"]) {
        "set ca_file to its certificate, or to that of the authority that signed it"
    } else if says(&["fatal alert"]) {
        "check tls_cert and tls_key, if it wants a client certificate"
    } else if says(&["corrupt message", "handshake eof"]) {
        "check the port, and turn TLS on at the switch or set tls to off"
    } else if says(&["refused", "timed out", "deadline", "unreachable", "No route"]) {
        "check the address and port, and that the service is on in the management VRF"
    } else {
        "check that the switch is up, and whether it expects TLS or a client certificate"
    };
    SwitchError::new(format!("cannot talk to {address} ({why})"), remedy)
}

#[derive(Debug)]
struct Verifier {
    /// None trusts anybody.
    authorities: Option<Arc<dyn ServerCertVerifier>>,
    /// Switches sign their own certificates, with no usable name, and no chain can prove those.
    pinned: Vec<CertificateDer<'static>>,
    name: Option<ServerName<'static>>,
    provider: Arc<CryptoProvider>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        dialled: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match &self.authorities {
            Some(authorities) if !self.pinned.iter().any(|pinned| pinned == own) => {
                let name = self.name.as_ref().unwrap_or(dialled);
                authorities.verify_server_cert(own, chain, name, ocsp, now)
            }
            _ => Ok(ServerCertVerified::assertion()),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let algorithms = &self.provider.signature_verification_algorithms;
        crypto::verify_tls12_signature(message, certificate, signature, algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let algorithms = &self.provider.signature_verification_algorithms;
        crypto::verify_tls13_signature(message, certificate, signature, algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
