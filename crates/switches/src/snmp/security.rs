//! The credentials of SNMP: a community for v2c, or a user with keys for v3.

use async_snmp::{Auth, AuthProtocol, PrivProtocol, UsmConfig};

use crate::secret::SecretSource;
use crate::switch::Login;
use crate::{SnmpAuth, SnmpPrivacy, SwitchError, SwitchSettings};

#[derive(Clone, Debug)]
pub(crate) enum Security {
    Community(SecretSource),
    User { login: Login, auth: SnmpAuth, privacy: SnmpPrivacy, privacy_password: SecretSource },
}

impl Security {
    pub(crate) fn new(
        settings: &SwitchSettings,
        login: Option<Login>,
    ) -> Result<Self, SwitchError> {
        let settings = settings.clone();
        let Some(login) = login else {
            let community =
                SecretSource::new("community", settings.community_file, settings.community_env)?;
            return community.map(Self::Community).ok_or_else(|| {
                SwitchError::new(
                    "SNMP needs credentials",
                    "set community_file or community_env for v2c, or username for v3",
                )
            });
        };
        let (file, variable) = (settings.privacy_password_file, settings.privacy_password_env);
        let privacy_password = SecretSource::new("privacy_password", file, variable)?;
        Ok(Self::User {
            privacy_password: privacy_password.unwrap_or_else(|| login.password.clone()),
            auth: settings.auth.unwrap_or(SnmpAuth::Sha),
            privacy: settings.privacy.unwrap_or(SnmpPrivacy::Aes),
            login,
        })
    }

    pub(crate) fn read(&self) -> Result<Auth, SwitchError> {
        let (login, auth, privacy, privacy_password) = match self {
            Self::Community(source) => return Ok(Auth::v2c(source.read()?.expose().to_owned())),
            Self::User { login, auth, privacy, privacy_password } => {
                (login, auth, privacy, privacy_password.read()?)
            }
        };
        let auth = match auth {
            SnmpAuth::Sha => AuthProtocol::Sha1,
            SnmpAuth::Sha224 => AuthProtocol::Sha224,
            SnmpAuth::Sha256 => AuthProtocol::Sha256,
            SnmpAuth::Sha384 => AuthProtocol::Sha384,
            SnmpAuth::Sha512 => AuthProtocol::Sha512,
        };
        let privacy = match privacy {
            SnmpPrivacy::Aes => PrivProtocol::Aes128,
            SnmpPrivacy::Aes192 => PrivProtocol::Aes192Blumenthal,
            SnmpPrivacy::Aes256 => PrivProtocol::Aes256Blumenthal,
            SnmpPrivacy::Aes192Cisco => PrivProtocol::Aes192Reeder,
            SnmpPrivacy::Aes256Cisco => PrivProtocol::Aes256Reeder,
        };
        let (user, password) = (UsmConfig::new(login.username.clone()), login.password.read()?);
        let user = user.auth_priv(auth, password.expose(), privacy, privacy_password.expose());
        user.map(Auth::from).map_err(|error| {
            SwitchError::new(
                format!("SNMPv3 cannot use these passwords ({error})"),
                "give each at least 8 characters",
            )
        })
    }
}
