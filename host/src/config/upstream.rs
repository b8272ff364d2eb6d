//! `[upstreams.NAME]`.

use std::collections::BTreeMap;
use std::path;

use serde::Deserialize;
use toml::Spanned;

use super::file::{ConfigFile, RawHeaders};
use crate::policy::check_env_name;
use crate::router::{Address, Upstream};
use crate::types::Error;
use crate::util::expand_home;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `command` or `url`")]
pub(super) struct RawUpstream {
    command: Option<Spanned<String>>,
    #[serde(default)]
    args: Vec<String>,
    #[serde(default)]
    env: BTreeMap<Spanned<String>, Spanned<String>>,
    url: Option<Spanned<String>>,
    #[serde(default)]
    headers: RawHeaders,
    credential_url: Option<Spanned<String>>,
    #[serde(default)]
    credential_url_headers: RawHeaders,
    #[serde(default)]
    listing_headers: RawHeaders,
}

impl ConfigFile<'_> {
    pub(super) fn upstream(
        &self,
        name: Spanned<String>,
        raw: RawUpstream,
    ) -> Result<Upstream, Error> {
        let address = match (raw.command, raw.url) {
            (Some(command), None)
                if raw.headers.is_empty()
                    && raw.listing_headers.is_empty()
                    && raw.credential_url.is_none() =>
            {
                let dir = path::absolute(self.dir().join(".")).map_err(Error::io(self.path))?;
                let env = raw.env.iter().map(|(name, value)| {
                    self.check(name, |name| check_env_name(name))?;
                    Ok((name.get_ref().clone(), self.common_secret(value)?))
                });
                Address::Command {
                    // A bare name is looked for on the PATH.
                    program: if command.get_ref().contains('/') {
                        self.check(&command, |command| expand_home(&dir, command.as_ref()))?
                    } else {
                        command.into_inner().into()
                    },
                    args: raw.args,
                    env: env.collect::<Result<_, Error>>()?,
                    dir,
                }
            }
            (None, Some(url)) if raw.args.is_empty() && raw.env.is_empty() => {
                let service = raw
                    .credential_url
                    .map(|url| self.service(&url, &raw.credential_url_headers));
                Address::Url {
                    url: self.web_url(&url)?,
                    headers: self.headers(&raw.headers, Self::secret)?,
                    service: service.transpose()?.map(Box::new),
                    listing_headers: self.headers(&raw.listing_headers, Self::common_secret)?,
                }
            }
            _ => {
                let rule = "an upstream has either `command`, with `args` and `env`, or `url`, with `headers`";
                return Err(self.error(name.span(), rule));
            }
        };
        let name = name.into_inner();
        Ok(Upstream { name, address })
    }
}
