//! URLs and their queries, by the URL standard.

use rquickjs::convert::List;
use rquickjs::function::Func;
use rquickjs::{Object, Result};
use url::{Url, form_urlencoded, quirks};

type Pairs = Vec<List<(String, String)>>;

pub fn add_to(natives: &Object<'_>) -> Result<()> {
    natives.set("parseUrl", Func::from(parse))?;
    natives.set("urlPart", Func::from(part))?;
    natives.set("withUrlPart", Func::from(with_part))?;
    natives.set("parseQuery", Func::from(parse_query))?;
    natives.set("encodeQuery", Func::from(encode_query))
}

fn parse(url: String, base: Option<String>) -> Option<String> {
    let base = base.map(|base| Url::parse(&base)).transpose().ok()?;
    Some(
        Url::options()
            .base_url(base.as_ref())
            .parse(&url)
            .ok()?
            .into(),
    )
}

fn part(url: String, part: String) -> Option<String> {
    let url = Url::parse(&url).ok()?;
    let get = match &*part {
        "origin" => return Some(quirks::origin(&url)),
        "protocol" => quirks::protocol,
        "username" => quirks::username,
        "password" => quirks::password,
        "host" => quirks::host,
        "hostname" => quirks::hostname,
        "port" => quirks::port,
        "pathname" => quirks::pathname,
        "search" => quirks::search,
        _ => quirks::hash,
    };
    Some(get(&url).into())
}

/// A value that the part cannot have changes nothing, as the standard says.
fn with_part(url: String, part: String, value: String) -> Option<String> {
    let mut url = Url::parse(&url).ok()?;
    match &*part {
        "protocol" => _ = quirks::set_protocol(&mut url, &value),
        "username" => _ = quirks::set_username(&mut url, &value),
        "password" => _ = quirks::set_password(&mut url, &value),
        "host" => _ = quirks::set_host(&mut url, &value),
        "hostname" => _ = quirks::set_hostname(&mut url, &value),
        "port" => _ = quirks::set_port(&mut url, &value),
        "pathname" => quirks::set_pathname(&mut url, &value),
        "search" => quirks::set_search(&mut url, &value),
        _ => quirks::set_hash(&mut url, &value),
    }
    Some(url.into())
}

fn parse_query(query: String) -> Pairs {
    form_urlencoded::parse(query.as_bytes())
        .into_owned()
        .map(List)
        .collect()
}

fn encode_query(pairs: Pairs) -> String {
    let pairs = pairs.into_iter().map(|List(pair)| pair);
    form_urlencoded::Serializer::new(String::new())
        .extend_pairs(pairs)
        .finish()
}
