//! Usage: `extism-peer MODULE FUNCTION INPUT_BYTES OUTPUT_BYTES`.
//!
//! For each line on stdin, it spends that many milliseconds making new plugins from a
//! compiled one and calling each once. It prints a line of their times in nanoseconds.

use std::time::{Duration, Instant};
use std::{env, fs, io};

use extism::{CompiledPlugin, Error, PTR, Plugin, PluginBuilder, UserData};

extism::host_fn!(gateway(request: Vec<u8>) -> Vec<u8> { Ok(request) });

fn main() -> Result<(), Error> {
    let args: Vec<_> = env::args().collect();
    let builder = PluginBuilder::new(fs::read(&args[1])?).with_wasi(true).with_cache_disabled();
    let compiled = CompiledPlugin::new(builder.with_function(
        "gateway",
        [PTR],
        [PTR],
        UserData::new(()),
        gateway,
    ))?;
    let (input, expected): (_, usize) = (vec![b'x'; args[3].parse()?], args[4].parse()?);
    for line in io::stdin().lines() {
        let (end, mut times) = (Instant::now() + Duration::from_millis(line?.parse()?), Vec::new());
        while Instant::now() < end {
            let start = Instant::now();
            let mut plugin = Plugin::new_from_compiled(&compiled)?;
            let output: Vec<u8> = plugin.call(&args[2], &input[..])?;
            drop(plugin);
            times.push(start.elapsed().as_nanos().to_string());
            assert_eq!(output.len(), expected);
        }
        println!("{}", times.join(" "));
    }
    Ok(())
}
