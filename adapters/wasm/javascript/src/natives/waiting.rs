//! Calls to the gateway, HTTP requests, and waiting for them.

use rquickjs::convert::List;
use rquickjs::function::Func;
use rquickjs::{Ctx, Object, Result};
use witling_io as io;

use super::{Bytes, throw, with_bytes};
use crate::purity;

type Pairs = Vec<List<(String, String)>>;
type Head = List<(u16, &'static str, String, Pairs)>;

pub fn add_to(natives: &Object<'_>) -> Result<()> {
    natives.set("wait", Func::from(wait))?;
    natives.set("close", Func::from(io::close))?;
    natives.set("startCall", Func::from(start_call))?;
    natives.set("finishCall", Func::from(|id| List(io::finish_call(id))))?;
    natives.set("newRequest", Func::from(new_request))?;
    natives.set(
        "send",
        Func::from(|ctx: Ctx<'_>, id, length| or_throw(&ctx, io::send(id, length))),
    )?;
    natives.set(
        "upload",
        Func::from(|id, bytes: Bytes<'_>| with_bytes(&bytes, |bytes| io::upload(id, bytes))),
    )?;
    natives.set("endUpload", Func::from(io::end_upload))?;
    natives.set("response", Func::from(response))?;
    natives.set("redirect", Func::from(redirect))?;
    natives.set("download", Func::from(download))
}

fn or_throw<T>(ctx: &Ctx<'_>, result: std::result::Result<T, String>) -> Result<T> {
    result.map_err(|message| throw(ctx, &message))
}

fn wait(events: Vec<List<(u32, bool)>>, timeout_ms: Option<f64>) -> Vec<u32> {
    io::wait(
        &Vec::from_iter(events.into_iter().map(|List(event)| event)),
        timeout_ms,
    )
}

fn start_call(tool: String, args: String) -> u32 {
    purity::mark();
    io::start_call(&tool, &args)
}

fn new_request(
    ctx: Ctx<'_>,
    method: String,
    url: String,
    headers: Pairs,
    has_body: bool,
) -> Result<u32> {
    purity::mark();
    let headers = headers.into_iter().map(|List(pair)| pair).collect();
    let request = io::new_request(&method, &url, headers, has_body);
    or_throw(&ctx, request.map_err(|why| format!("fetch failed: {why}")))
}

fn response(ctx: Ctx<'_>, id: u32) -> Result<Option<Head>> {
    let head = or_throw(&ctx, io::response(id, true))?;
    Ok(head.map(|(status, reason, url, headers)| {
        List((status, reason, url, headers.into_iter().map(List).collect()))
    }))
}

fn redirect(ctx: Ctx<'_>, id: u32, status: u16, location: String) -> Result<bool> {
    or_throw(&ctx, io::redirect(id, status, &location))
}

fn download(ctx: Ctx<'_>, id: u32) -> Result<Option<Bytes<'_>>> {
    let chunk = or_throw(&ctx, io::download(id))?;
    chunk.map(|chunk| Bytes::new_copy(ctx, chunk)).transpose()
}
