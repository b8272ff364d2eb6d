//! Takes one call from its options to its report.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use super::{Instance, Program, Runtime};
use crate::context::{CallContext, CallOptions, Transcript};
use crate::storage::{Purpose, Volume};
use crate::types::{Answer, Error, Json, Level, Outcome, Report};

/// The report of a call that has no log.
fn refused(why: impl ToString, elapsed: Duration) -> Report {
    Report {
        outcome: Outcome::Refused(why.to_string()),
        logs: Vec::new(),
        logs_truncated: false,
        elapsed,
        gateway_calls: 0,
    }
}

impl Runtime {
    /// Starts a call's time. With a `parent`, the call is nested in that one.
    pub(crate) fn begin(
        &self,
        options: CallOptions,
        parent: Option<&CallContext>,
    ) -> Result<Arc<CallContext>, Box<Report>> {
        let context = CallContext::new(options, parent, &self.storage, &self.memory);
        context
            .map(Arc::new)
            .map_err(|why| Box::new(refused(why, Duration::ZERO)))
    }

    /// Calls `tool` in a fresh instance of `program`.
    pub(crate) async fn call(
        &self,
        program: &Program,
        tool: &str,
        args: String,
        context: Arc<CallContext>,
        parent: Option<&CallContext>,
    ) -> Report {
        let program = program.under(&context.grant);
        let started = context.started;
        let args = match context.limits.check_request(tool, args) {
            Ok(args) => args,
            Err(why) => return refused(why, started.elapsed()),
        };
        let _args_memory = match context.reserve(args.as_str().len()) {
            Ok(memory) => memory,
            Err(busy) => return refused(busy, started.elapsed()),
        };

        let (outcome, gateway_calls) = match self.admit(program, &context).await {
            Ok(mut instance) => {
                let result = {
                    let answering = pin!(answer(&mut instance, program, tool, args));
                    let answering = self
                        .turns
                        .meter(context.user.as_ref().map(|user| &user.id), answering);
                    // The timer ends a guest that waits, and the epoch ends one that computes.
                    context.deadline.bound(answering).await
                };
                let mut outcome = instance
                    .conclude(result)
                    .map_or_else(|outcome| outcome, Outcome::Ok);
                if let Some(sync) = instance.store.data_mut().files.sync(&context)
                    && let Err(failure) = Box::pin(sync).await
                    && matches!(outcome, Outcome::Ok(_))
                {
                    outcome = failure;
                }
                (outcome, instance.store.data().gateway.calls())
            }
            Err(message) => (Outcome::Refused(message), 0),
        };

        context.logs.flush();
        if let Some(why) = context.writes.refusal() {
            context
                .logs
                .push(Level::Warn, format!("a write was refused: {why}"));
        }
        if let Some(parent) = parent {
            parent.logs.adopt(&context.logs, &program.name);
        }
        let (logs, logs_truncated) = context.logs.take();
        let elapsed = started.elapsed();
        tracing::trace!(
            package = program.name,
            status = outcome.status(),
            ?elapsed,
            "a call ended"
        );
        Report {
            outcome,
            logs,
            logs_truncated,
            elapsed,
            gateway_calls,
        }
    }

    /// Calls the runner `program`, as a call that is nested in `parent` and has all that it has.
    pub(super) async fn run_script(
        &self,
        program: &Program,
        args: String,
        parent: &CallContext,
        transcript: Arc<Transcript>,
    ) -> Report {
        let options = CallOptions {
            package: parent.package.clone(),
            package_name: parent.package_name.clone(),
            ..CallOptions::default()
        };
        let mut context = match CallContext::new(options, Some(parent), &self.storage, &self.memory)
        {
            Ok(context) => context,
            Err(why) => return refused(why, Duration::ZERO),
        };
        context.deadline = context.deadline.a_little_sooner();
        context.transcript = Some(transcript);
        Box::pin(self.call(program, "run", args, context.into(), Some(parent))).await
    }

    /// Waits for the call's session, and for room in the pool. An error is for the caller.
    async fn admit<'a>(
        &'a self,
        program: &'a Program,
        context: &Arc<CallContext>,
    ) -> Result<Instance<'a>, String> {
        // The session comes first, so that a call that waits for it has no place in the pool.
        let volume = self.prepare_files(program, context).await?;
        let admission = self.queue.admit(program.weight, context.depth);
        let Ok(permit) = context.deadline.bound(admission).await else {
            return Err("the host is busy: no instance came free in time".into());
        };
        let mut instance = Instance::new(self, program, context.clone(), volume, permit);
        let limiter = &mut instance.store.data_mut().limiter;
        limiter.count_stack().map_err(|busy| busy.to_string())?;
        Ok(instance)
    }

    /// Any call keeps a named session alive, but only one with files creates it.
    async fn prepare_files(
        &self,
        program: &Program,
        context: &CallContext,
    ) -> Result<Option<Arc<Volume>>, String> {
        // A refusal can reach a model or a guest, so the host's paths go to the log.
        let unavailable = |what: &str, why: String| {
            context.logs.push(Level::Warn, why);
            format!("{what} is not available; the call's log says why")
        };
        let failed = |error| match error {
            Error::State { .. } => unavailable("the session's volume", error.to_string()),
            _ => error.to_string(),
        };
        if let Some((what, dir)) = context.grant.folders().find(|(_, dir)| !dir.is_dir()) {
            let why = format!("{} is not a folder", dir.display());
            return Err(unavailable(&what, why));
        }
        let purpose = if program.uses_files {
            self.storage
                .prepare()
                .map_err(|cause| failed(self.storage.error(cause)))?;
            Purpose::Create
        } else if context.isolates_files {
            // `Isolation` keeps the session alive, without making the call wait for it.
            return Ok(None);
        } else {
            Purpose::Use
        };
        let Some(session) = context
            .session
            .as_ref()
            .filter(|session| session.name().is_some())
        else {
            return Ok(None);
        };
        match Box::pin(context.deadline.bound(session.enter(purpose))).await {
            Ok(entered) => entered.map_err(failed),
            Err(_) => Err("the session is busy: it is still being cleared".into()),
        }
    }
}

/// A schema can be slow to check, so the checks have the call's place in the queue and its
/// deadline, as the guest does.
async fn answer(
    instance: &mut Instance<'_>,
    program: &Program,
    tool: &str,
    args: Json,
) -> Result<Answer, Outcome> {
    let Some(contract) = &program.contract else {
        return instance.call(tool, args).await;
    };
    Box::pin(async {
        let context = instance.context().clone();
        let admitted = contract.admit(tool, &args, &context).await;
        let (schemas, tidied) = admitted.map_err(Outcome::Refused)?;
        let memory = tidied
            .as_ref()
            .map(|args| context.reserve(args.as_str().len()));
        let _memory = memory
            .transpose()
            .map_err(|busy| Outcome::Refused(busy.to_string()))?;
        let answer = instance.call(&schemas.name, tidied.unwrap_or(args)).await?;
        schemas.accept(answer, &context).await
    })
    .await
}
