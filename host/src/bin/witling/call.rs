//! `witling call`.

use std::path::PathBuf;

use witling::{
    Config, Error, Gateway, GatewayRequest, Host, Outcome, PackageConfig, ResolveError, Router,
    Source, Tool, ToolTarget,
};

use crate::args::{self, CallArgs};
use crate::output::{self, Output};
use crate::replies::Replies;
use crate::{Result, describe, grants, input, load, trace};

pub(crate) async fn call(args: CallArgs, output: Output) -> Result {
    if args.tool.starts_with(['{', '[']) {
        return Err("the tool's name is missing: it goes before the arguments".into());
    }
    let replies = Replies::new(&args.reply, &args.replies)?;

    let config = args.package.config()?;
    let limits = &args.package.limits;
    let configured = args::configured(args.package.path(), &config);
    let grant = configured
        .map(|package| package.grant.clone())
        .unwrap_or_default();
    let json = input::arguments(args.args, limits.apply_to_grant(grant).limits().payload())?;
    let host = load::host(
        limits.apply_to_host(
            args.host.apply(
                args.package
                    .pull
                    .apply_to_host(config.configure(load::builder())),
            ),
        ),
    )?;
    let session = if args.ephemeral {
        host.ephemeral_session()
    } else {
        host.session(&args.session)?
    };
    let source = args
        .libraries
        .into_iter()
        .try_fold(args.package.source(&config)?, Source::libraries)?;
    let package = load::package(&host, source).await?;

    // Naming something on the command line is what grants it.
    let mut patterns: Vec<_> = replies.tools().into_iter().map(|tool| tool.name).collect();
    let mut offered = Vec::new();
    for argument in &args.with {
        let package = load::package(
            &host,
            args.package
                .pull
                .apply_to_other(args::source(argument, &config)?)?
                .limits(limits.limits()),
        )
        .await?;
        patterns.push(grants::all_tools_of(package.name()));
        offered.push((package, args::configured(argument, &config)));
    }
    let grant_of = |configured: Option<&PackageConfig>| {
        let grant = configured.map(|package| package.grant.clone());
        let grant = patterns
            .iter()
            .fold(grant.unwrap_or_default(), |grant, pattern| {
                grant.allow_tools(pattern)
            });
        args.grants.apply(limits.apply_to_grant(grant))
    };

    let mut router = Router::new();
    for (package, configured) in offered {
        // Whatever is wrong with it, the tool that was asked for has not run.
        let added = router.add(package, grant_of(configured)?).await;
        added.map_err(|error| error.to_string())?;
    }
    if configured.is_some_and(|package| package.grant.has_tools()) {
        add_configured(&mut router, &host, &config, &args.with).await;
    }

    let grant = grant_of(configured)?;
    for warning in grant
        .warnings()
        .into_iter()
        .chain(describe::ungranted(&package, &grant).filter(|_| configured.is_some()))
    {
        output::note(&format!("witling: {warning}"));
    }
    let call = package.call(args.tool, json).grant(grant).isolate_files();
    let mut call = call.session(&session).gateway(Offers {
        replies,
        router,
        suggests_flags: true,
    });
    if args.trace {
        call = call.trace(trace::print);
    }
    Ok(output.report(&call.await))
}

/// Adds the file's upstreams, and those of its packages that are not `offered` already.
pub(crate) async fn add_configured(
    router: &mut Router,
    host: &Host,
    config: &Config,
    offered: &[PathBuf],
) {
    let do_without = |router: &mut Router, name: &str, error: Error| {
        router.add_unavailable(name);
        output::note(&format!("witling: {name} is not on the gateway: {error}"));
    };
    let is_new = |name: &str| !offered.iter().any(|argument| argument == name);
    for (name, other) in config.packages().filter(|(name, _)| is_new(name)) {
        let add = async {
            let package = load::package(host, other.source.clone()).await?;
            router.add(package, other.grant.clone()).await
        };
        if let Err(error) = add.await {
            do_without(router, name, error);
        }
    }
    for upstream in config.upstreams() {
        if let Err(error) = router.add_upstream(host, upstream).await {
            do_without(router, upstream.name(), error);
        }
    }
}

/// What the command line put on the gateway. Canned replies come first.
pub(crate) struct Offers {
    pub(crate) replies: Replies,
    pub(crate) router: Router,
    pub(crate) suggests_flags: bool,
}

impl Gateway for Offers {
    async fn call(&self, request: GatewayRequest) -> Outcome {
        let name = request.tool();
        match self.replies.find(request.package(), name, request.args()) {
            Some(outcome) => outcome,
            None if request.package().is_some() => self.router.call(request).await,
            None => Outcome::Refused(format!("no reply for {name} matches these arguments")),
        }
    }

    fn resolve(&self, name: &str) -> std::result::Result<ToolTarget, ResolveError> {
        match self.router.resolve(name) {
            Err(_) if self.replies.offers(name) => Ok(ToolTarget::new(name)),
            Err(ResolveError::Unknown) if self.suggests_flags => {
                let remedy = format!(
                    "offer it with --with PACKAGE or --reply '{name}=JSON', or with `gateway` in a configuration"
                );
                output::note(&format!("witling: there is no tool named {name}; {remedy}"));
                Err(ResolveError::Unknown)
            }
            resolved => resolved,
        }
    }

    async fn tools(&self) -> std::result::Result<Vec<Tool>, String> {
        let mut tools = self.replies.tools();
        tools.extend(self.router.tools().await?);
        Ok(tools)
    }
}
