//! The options that change a package's limits, and the caps on compiling it.

use std::ops::RangeInclusive;
use std::time::Duration;

use clap::Args;
use witling::{Grant, HostBuilder, Limits};

#[derive(Args)]
pub(crate) struct LimitArgs {
    /// The memory that a call may have, up to 4096 [default: 512]
    #[arg(long, value_name = "MIB", help_heading = "Limits")]
    #[arg(value_parser = within(1..=Limits::MAX_MEMORY >> 20), allow_negative_numbers = true)]
    memory_mib: Option<u64>,

    /// The size that a call's arguments and its answer may have, up to 65536 [default: 1024]
    #[arg(long, value_name = "KIB", help_heading = "Limits")]
    #[arg(value_parser = within(1..=Limits::MAX_PAYLOAD >> 10), allow_negative_numbers = true)]
    payload_kib: Option<u64>,

    /// The memory that compiling a package may take, at least 64 [default: 2048]
    #[arg(long, value_name = "MIB", help_heading = "Limits")]
    #[arg(value_parser = within(64..=1 << 20), allow_negative_numbers = true)]
    compile_memory_mib: Option<u64>,

    /// How long compiling a package may take, up to a day [default: 300]
    #[arg(long, value_name = "SECONDS", help_heading = "Limits")]
    #[arg(value_parser = within(1..=86_400), allow_negative_numbers = true)]
    compile_timeout: Option<u64>,
}

fn within(range: RangeInclusive<u64>) -> impl Fn(&str) -> Result<u64, String> + Clone {
    move |text| {
        let number = text.parse().ok().filter(|number| range.contains(number));
        let (least, most) = (range.start(), range.end());
        number.ok_or_else(|| format!("it must be a whole number from {least} to {most}"))
    }
}

impl LimitArgs {
    pub(crate) fn sets_payload(&self) -> bool {
        self.payload_kib.is_some()
    }

    pub(crate) fn apply_to_grant(&self, mut grant: Grant) -> Grant {
        if let Some(mib) = self.memory_mib {
            grant = grant.memory(mib << 20);
        }
        if let Some(kib) = self.payload_kib {
            grant = grant.payload(kib << 10);
        }
        grant
    }

    /// The limits of a package that has no grant but these options.
    pub(crate) fn limits(&self) -> Limits {
        self.apply_to_grant(Grant::new()).limits()
    }

    pub(crate) fn apply_to_host(&self, mut host: HostBuilder) -> HostBuilder {
        if let Some(mib) = self.compile_memory_mib {
            host = host.compile_memory(mib << 20);
        }
        if let Some(seconds) = self.compile_timeout {
            host = host.compile_timeout(Duration::from_secs(seconds));
        }
        host
    }
}
