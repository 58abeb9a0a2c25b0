//! Starts `gnmi_server.py`, whose first lines say what a script holds.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::places::installed;
use crate::support::process::{Daemon, sh};

pub(crate) const PASSWORD: &str = "correct horse";

pub(crate) struct GnmiSwitch {
    pub address: String,
    pub server: Daemon,
    folder: TempDir,
}

impl GnmiSwitch {
    /// `mode` is `plain`, `tls` or `mutual`. Its certificate is for `switch.test`.
    pub(crate) fn start(mode: &str, script: &Value) -> Self {
        let folder = tempfile::tempdir().unwrap();
        sh(&format!(
            "cd {}; printf '{PASSWORD}' > accepted; echo '{PASSWORD}' > password
             new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'
             $new -subj /CN=ca -keyout ca.key -out ca.pem
             for name in server client; do
                 $new -subj /CN=$name -keyout $name.key -out $name.pem -CA ca.pem -CAkey ca.key \
                     -addext subjectAltName=DNS:switch.test -addext basicConstraints=CA:FALSE
             done",
            folder.path().display()
        ));
        write_script(folder.path(), script);
        let program =
            Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/it/switches/gnmi_server.py");
        let mut python = Command::new(installed("gnmi/bin/python"));
        let server = Daemon::start(python.arg(program).arg(folder.path()).arg(mode));
        Self { address: server.line_after("listening on "), server, folder }
    }

    /// From the next sample on.
    pub(crate) fn play(&self, script: &Value) {
        write_script(self.folder(), script);
    }

    /// It has `password`, `ca.pem`, `server.pem`, `client.pem` and `client.key`.
    pub(crate) fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// The keys of its `[[switches]]` entry, in the mode `tls`.
    pub(crate) fn entry(&self, name: &str, vendor: &str) -> String {
        let (address, folder) = (&self.address, self.folder().display());
        format!(
            "name = '{name}'\naddress = '{address}'\nprotocol = 'gnmi'\nvendor = '{vendor}'\n\
             interval = '500ms'\nusername = 'admin'\npassword_file = '{folder}/password'\n\
             ca_file = '{folder}/ca.pem'\nserver_name = 'switch.test'\n"
        )
    }
}

fn write_script(folder: &Path, script: &Value) {
    fs::write(folder.join("next.json"), script.to_string()).unwrap();
    fs::rename(folder.join("next.json"), folder.join("switch.json")).unwrap();
}
