//! The GPUs of this machine, and which of them each task has.

use std::process::{Command, Stdio};

use loadloom_core::Amounts;

pub(super) const VARIABLE: &str = "CUDA_VISIBLE_DEVICES";

/// The devices as `CUDA_VISIBLE_DEVICES` names them: those that it is already set to, or else all that NVIDIA's driver lists.
pub fn find_gpus() -> Vec<String> {
    let mut devices: Vec<String> = match std::env::var(VARIABLE) {
        // CUDA reads the list up to the first entry that is no device, such as -1.
        Ok(list) => {
            let is_device =
                |name: &&str| name.parse::<u32>().is_ok() || name.starts_with("GPU-") || name.starts_with("MIG-");
            list.split(',').map(str::trim).take_while(is_device).map(str::to_owned).collect()
        }
        Err(_) => {
            let mut driver = Command::new("nvidia-smi");
            let listed = driver.args(["--query-gpu=index", "--format=csv,noheader"]).stdin(Stdio::null()).output();
            let text = listed.ok().filter(|listed| listed.status.success()).map(|listed| listed.stdout);
            let text = String::from_utf8_lossy(text.as_deref().unwrap_or_default());
            text.lines().map(str::trim).filter(|index| index.parse::<u32>().is_ok()).map(str::to_owned).collect()
        }
    };
    let mut seen = std::collections::HashSet::new();
    devices.retain(|device| seen.insert(device.clone()));
    devices
}

/// Positions of devices, with how much of each a task has.
pub(super) type Grant = Vec<(usize, u64)>;

/// Each device with how much of it is free.
pub(super) struct Gpus(Vec<(String, u64)>);

impl Gpus {
    pub(super) fn new(devices: Vec<String>) -> Self {
        Self(devices.into_iter().map(|device| (device, Amounts::ONE)).collect())
    }

    /// Whole devices, and for a fraction the fullest that has room for it. Without devices, none are handed out.
    pub(super) fn take(&mut self, ticks: u64) -> Option<Grant> {
        let (mut grant, mut wanted) = (Grant::new(), ticks.min(self.0.len() as u64 * Amounts::ONE));
        while wanted > 0 {
            let part = wanted.min(Amounts::ONE);
            let is_roomy = |&at: &usize| self.0[at].1 >= part && grant.iter().all(|&(taken, _)| taken != at);
            grant.push(((0..self.0.len()).filter(is_roomy).min_by_key(|&at| self.0[at].1)?, part));
            wanted -= part;
        }
        grant.iter().for_each(|&(at, part)| self.0[at].1 -= part);
        Some(grant)
    }

    pub(super) fn give_back(&mut self, grant: &Grant) {
        grant.iter().for_each(|&(at, part)| self.0[at].1 += part);
    }

    /// The value of `CUDA_VISIBLE_DEVICES`, unless there are no devices to hand out.
    pub(super) fn visible(&self, grant: &Grant) -> Option<String> {
        (!self.0.is_empty()).then(|| Vec::from_iter(grant.iter().map(|&(at, _)| self.0[at].0.as_str())).join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fractions_share_a_device_and_leave_whole_ones_free() {
        let mut gpus = Gpus::new(["0", "1", "2"].map(String::from).into());
        let grants = [4, 4, 15, 6].map(|tenths| gpus.take(tenths * Amounts::ONE / 10));
        let visible = grants.each_ref().map(|grant| gpus.visible(grant.as_ref()?));
        assert_eq!(visible.each_ref().map(Option::as_deref), [Some("0"), Some("0"), Some("1,2"), None]);
        grants.iter().flatten().for_each(|grant| gpus.give_back(grant));
        assert_eq!(gpus.take(3 * Amounts::ONE).unwrap().len(), 3);
    }
}
