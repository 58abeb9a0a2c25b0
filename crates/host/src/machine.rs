//! Telling this machine from one that later takes its name.

use railsight_model::text;
use ring::hmac;

use crate::Sysfs;

impl Sysfs {
    /// A keyed hash of `/etc/machine-id`, which every user can read but which is to be kept off the
    /// network. Without that file, a hash of the DMI product UUID, which only root can read.
    pub fn machine_id(&self) -> Option<String> {
        let installed = std::fs::read_to_string("/etc/machine-id").ok();
        installed
            .and_then(|id| disguise(&id))
            .or_else(|| disguise(&self.dir("class/dmi/id").text("product_uuid")?))
    }
}

/// None for what is no id: an image's empty or `uninitialized` file, or firmware's placeholder.
fn disguise(id: &str) -> Option<String> {
    const PLACEHOLDERS: [u128; 3] = [0, u128::MAX, 0x03000200_0400_0500_0006_000700080009];
    let id = u128::from_str_radix(&id.trim().replace('-', ""), 16).ok()?;
    let key = hmac::Key::new(hmac::HMAC_SHA256, &id.to_be_bytes());
    let hash = hmac::sign(&key, b"railsight machine id");
    (!PLACEHOLDERS.contains(&id)).then(|| text::hex(&hash.as_ref()[..16]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_id_is_hidden_and_does_not_depend_on_how_it_is_written() {
        let hash = disguise("4c4c4544004a3510804bb4c04f4e3732\n");
        assert_eq!(hash.as_deref(), Some("b3ba89588d6fdf24b3e0de6ee69c8e38"));
        assert_eq!(disguise("4C4C4544-004A-3510-804B-B4C04F4E3732"), hash);
    }

    #[test]
    fn placeholders_identify_nothing() {
        for id in ["", "uninitialized\n", "00000000-0000-0000-0000-000000000000", &"F".repeat(32)] {
            assert_eq!(disguise(id), None, "{id}");
        }
    }
}
