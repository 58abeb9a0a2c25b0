//! The host's RDMA ports, as sysfs lists them.

use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

use railsight_model::Guid;
use railsight_model::ib::PortNumber;
use railsight_model::text::printable;
use railsight_wire::mad::{Capabilities, PhysicalState, PortState};

use crate::descriptor::Descriptor;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinkLayer {
    InfiniBand,
    /// RoCE or iWARP.
    Ethernet,
    /// Omni-Path, EFA, and the like.
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LocalPort {
    pub device: String,
    pub number: PortNumber,
    pub guid: Guid,
    pub link_layer: LinkLayer,
    pub state: PortState,
    pub physical_state: PhysicalState,
    /// It has queue pair 0, which a virtual function lacks as a rule.
    pub carries_smps: bool,
    /// Its device file for MADs, if `ib_umad` is loaded.
    pub umad: Option<PathBuf>,
    /// The device file that sets IsSM while it is open.
    pub issm: Option<PathBuf>,
}

impl LocalPort {
    /// A switch's own port has no cable to lose.
    pub fn is_up(&self) -> bool {
        self.number == PortNumber::MANAGEMENT || self.state > PortState::DOWN
    }
}

impl fmt::Display for LocalPort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", printable(&self.device), self.number)
    }
}

/// In the order of their names.
pub fn ports() -> io::Result<Vec<LocalPort>> {
    ports_under(Path::new("/sys/class"))
}

fn ports_under(classes: &Path) -> io::Result<Vec<LocalPort>> {
    let (devices, files) = (classes.join("infiniband"), classes.join("infiniband_mad"));
    let file_names = names(&files)?;
    let mut ports = Vec::new();
    for device in names(&devices)? {
        let directory = devices.join(&device).join("ports");
        for name in names(&directory)? {
            let file = |kind: &str| {
                let says = |file, what| text(&files.join(file).join(what));
                let mut candidates = file_names.iter().filter(|file| file.starts_with(kind));
                candidates
                    .find(|&file| says(file, "ibdev") == device && says(file, "port") == name)
                    .map(|file| Path::new("/dev/infiniband").join(file))
            };
            if let Ok(number) = name.parse().map(PortNumber) {
                let directory = directory.join(&name);
                ports.push(port(&device, number, &directory, file("umad"), file("issm")));
            }
        }
    }
    ports.sort_by(|a, b| (&a.device, a.number).cmp(&(&b.device, b.number)));
    Ok(ports)
}

fn port(
    device: &str,
    number: PortNumber,
    directory: &Path,
    umad: Option<PathBuf>,
    issm: Option<PathBuf>,
) -> LocalPort {
    let read = |name| text(&directory.join(name));
    // As in `4: ACTIVE`.
    let code = |name| read(name).split(':').next().and_then(|code| code.parse().ok()).unwrap_or(0);
    let hex = |text: &str| u128::from_str_radix(text.trim_start_matches("0x"), 16).unwrap_or(0);
    let link_layer = match read("link_layer").as_str() {
        // Omni-Path calls itself InfiniBand.
        _ if device.starts_with("hfi1") => LinkLayer::Other,
        // The preload has no such file.
        "InfiniBand" | "" => LinkLayer::InfiniBand,
        "Ethernet" => LinkLayer::Ethernet,
        _ => LinkLayer::Other,
    };
    // Drivers and kernels differ in which of these signs they give.
    let lacks_queue_pair_0 = read("has_smi") == "0"
        || Capabilities(hex(&read("cap_mask")) as u32).has(Capabilities::SM_DISABLED)
        || (umad.is_some() && issm.is_none());
    LocalPort {
        device: device.to_owned(),
        number,
        guid: Guid(hex(&read("gids/0").replace(':', "")) as u64),
        link_layer,
        state: PortState(code("state")),
        physical_state: PhysicalState(code("phys_state")),
        carries_smps: link_layer == LinkLayer::InfiniBand && !lacks_queue_pair_0,
        umad,
        issm,
    }
}

/// A directory that is absent is empty.
fn names(directory: &Path) -> io::Result<Vec<String>> {
    match fs::read_dir(directory) {
        Ok(entries) => {
            entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into())).collect()
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        Err(error) => {
            let message = format!("cannot list {}: {error}", directory.display());
            Err(io::Error::new(error.kind(), message))
        }
    }
}

/// Empty if the file is absent, or its driver has no answer.
fn text(path: &Path) -> String {
    let mut buffer = [0; 128];
    let length = Descriptor::open(path, libc::O_RDONLY).and_then(|file| file.read(&mut buffer));
    String::from_utf8_lossy(&buffer[..length.unwrap_or(0)]).trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listed(files: &[(&str, &str)]) -> Vec<LocalPort> {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, format!("{text}\n")).unwrap();
        }
        ports_under(root.path()).unwrap()
    }

    #[test]
    fn a_port_is_matched_with_its_own_device_files() {
        let ports = listed(&[
            ("infiniband/mlx4_0/ports/1/link_layer", "Ethernet"),
            ("infiniband/mlx4_0/ports/2/link_layer", "InfiniBand"),
            ("infiniband/mlx4_0/ports/2/state", "2: INIT"),
            ("infiniband/mlx4_0/ports/2/phys_state", "5: LinkUp"),
            ("infiniband/mlx4_0/ports/2/cap_mask", "0x02514868"),
            ("infiniband/mlx4_0/ports/2/gids/0", "fe80:0000:0000:0000:0002:c903:00a1:b2c2"),
            ("infiniband_mad/abi_version", "5"),
            ("infiniband_mad/umad0/ibdev", "mlx4_0"),
            ("infiniband_mad/umad0/port", "1"),
            ("infiniband_mad/umad1/ibdev", "mlx4_0"),
            ("infiniband_mad/umad1/port", "2"),
            ("infiniband_mad/issm1/ibdev", "mlx4_0"),
            ("infiniband_mad/issm1/port", "2"),
        ]);
        let expected = LocalPort {
            device: "mlx4_0".into(),
            number: PortNumber(2),
            guid: Guid(0x0002_c903_00a1_b2c2),
            link_layer: LinkLayer::InfiniBand,
            state: PortState::INITIALIZE,
            physical_state: PhysicalState::LINK_UP,
            carries_smps: true,
            umad: Some("/dev/infiniband/umad1".into()),
            issm: Some("/dev/infiniband/issm1".into()),
        };
        assert_eq!((ports[0].link_layer, ports[0].carries_smps), (LinkLayer::Ethernet, false));
        assert_eq!(ports[1], expected);
    }

    #[test]
    fn each_sign_of_a_missing_queue_pair_0_is_read() {
        let ports = listed(&[
            ("infiniband/hfi1_0/ports/1/link_layer", "InfiniBand"),
            ("infiniband/mlx5_1/ports/1/has_smi", "0"),
            ("infiniband/mlx5_2/ports/1/cap_mask", "0x2651ec48"),
            ("infiniband/mlx5_3/ports/1/link_layer", "InfiniBand"),
            ("infiniband_mad/umad3/ibdev", "mlx5_3"),
            ("infiniband_mad/umad3/port", "1"),
        ]);
        assert_eq!(ports.iter().map(|port| port.carries_smps).collect::<Vec<_>>(), [false; 4]);
    }

    #[test]
    fn a_host_without_rdma_has_no_ports() {
        assert_eq!(listed(&[]), []);
    }
}
