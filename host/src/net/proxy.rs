//! The HTTP proxy that an operator names.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderValue, Uri};
use percent_encoding::percent_decode_str;
use url::{Position, Url};

/// curl and most other programs take a proxy from these.
const VARIABLES: [&str; 6] = [
    "HTTPS_PROXY",
    "https_proxy",
    "HTTP_PROXY",
    "http_proxy",
    "ALL_PROXY",
    "all_proxy",
];

/// Its `Debug` hides the password, because the header is marked as sensitive.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Proxy {
    pub(super) uri: Uri,
    pub(super) authorization: Option<HeaderValue>,
}

impl Proxy {
    /// An error does not repeat `text`, which may have a password.
    pub(crate) fn parse(text: &str) -> Result<Self, &'static str> {
        const FORM: &str = "a proxy is written http://HOST:PORT, or http://USER:PASSWORD@HOST:PORT";
        let scheme = if text.contains("://") { "" } else { "http://" };
        let url = Url::parse(&[scheme, text].concat()).ok();
        let mut url = url
            .filter(|url| url.scheme() == "http" && &url[Position::BeforePath..] == "/")
            .ok_or(FORM)?;
        Ok(Proxy {
            authorization: take_password(&mut url),
            uri: url.as_str().parse().map_err(|_| FORM)?,
        })
    }
}

/// Moves the user name and password of `url`, if it has them, into the value of a header.
pub(crate) fn take_password(url: &mut Url) -> Option<HeaderValue> {
    if url.username().is_empty() && url.password().is_none() {
        return None;
    }
    let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    let encoded = BASE64_STANDARD.encode(Vec::from_iter(percent_decode_str(&pair)));
    let mut value =
        HeaderValue::try_from(format!("Basic {encoded}")).expect("base64 is valid in a header");
    value.set_sensitive(true);
    // These fail only for a URL with no host, which has no password either.
    _ = (url.set_username(""), url.set_password(None));
    Some(value)
}

/// What the operator should know about proxies when a connection fails.
pub(super) fn advice(proxy: Option<&Proxy>) -> Option<String> {
    if let Some(Proxy { uri, .. }) = proxy {
        return Some(format!("it was sent to the proxy {}", uri.authority()?));
    }
    let is_set = |name: &&str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    let name = VARIABLES.into_iter().find(is_set)?;
    Some(format!(
        "{name} is set, but witling uses a proxy only if `--proxy URL`, or `proxy` in the \
         configuration, names it"
    ))
}
