//! Calls one tool, with a gateway written in Rust.
//!
//! ```sh
//! cargo run --example call -- guests/reactors/wat/tools.wat t.relay '{"tool":"rates_get"}'
//! ```

use witling::{GatewayRequest, Grant, Host, Json};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let [package, tool, args] = &*args else {
        return Err("usage: call PACKAGE TOOL ARGS".into());
    };
    let package = Host::new()?.load(package).await?;
    let report = package
        .call(tool, args)
        .grant(Grant::new().allow_tools("rates_*"))
        .gateway(async |_: GatewayRequest| Json::new("1.08"))
        .await;
    println!("{}", report.outcome);
    Ok(())
}
