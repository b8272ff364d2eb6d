//! A command in Rust, for `wasm32-wasip1`.

use std::io;

use serde::Deserialize;
use serde_json::value::RawValue;

#[derive(Deserialize)]
struct Request {
    function: String,
    args: Box<RawValue>,
}

fn main() -> io::Result<()> {
    let Request { function, args } = serde_json::from_str(&read_line()?)?;
    let response = match function.as_str() {
        "t.echo" => format!(r#"{{"result":{args}}}"#),
        "t.log" => {
            println!("{args}");
            r#"{"result":null}"#.into()
        }
        "t.relay" => {
            println!("\0embabel:call\0{args}");
            read_line()?
        }
        "t.fail" => r#"{"error":"failed on purpose"}"#.into(),
        "t.trap" => panic!("trapped on purpose"),
        _ => r#"{"error":"no such function"}"#.into(),
    };
    println!("\0embabel:result\0{response}");
    Ok(())
}

fn read_line() -> io::Result<String> {
    let line = io::stdin().lines().next();
    line.unwrap_or_else(|| Err(io::ErrorKind::UnexpectedEof.into()))
}
