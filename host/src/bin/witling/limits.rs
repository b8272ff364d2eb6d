//! The options that change a package's limits, and the caps on compiling it.

use std::time::Duration;

use clap::{Args, value_parser};
use witling::{Grant, HostBuilder, Limits};

#[derive(Args)]
pub(crate) struct LimitArgs {
    /// The memory that a call may have, up to 4096 [default: 512]
    #[arg(long, value_name = "MIB", help_heading = "Limits")]
    #[arg(value_parser = value_parser!(u64).range(1..=Limits::MAX_MEMORY >> 20))]
    memory_mib: Option<u64>,

    /// The size that a call's arguments and its answer may have, up to 65536 [default: 1024]
    #[arg(long, value_name = "KIB", help_heading = "Limits")]
    #[arg(value_parser = value_parser!(u64).range(1..=Limits::MAX_PAYLOAD >> 10))]
    payload_kib: Option<u64>,

    /// The memory that compiling a package may take [default: 2048]
    #[arg(long, value_name = "MIB", help_heading = "Limits")]
    #[arg(value_parser = value_parser!(u64).range(64..=1 << 20))]
    compile_memory_mib: Option<u64>,

    /// How long compiling a package may take [default: 300]
    #[arg(long, value_name = "SECONDS", help_heading = "Limits")]
    #[arg(value_parser = value_parser!(u64).range(1..=86_400))]
    compile_timeout: Option<u64>,
}

impl LimitArgs {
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
