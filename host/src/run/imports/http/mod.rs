//! `wasi:http`. Every request of every guest leaves through `send`, in this file.
//!
//! `send` checks the request against the grant, adds its `credentials`, and hands it to the
//! host's client. An `exchange` follows the request until its response has ended, and
//! `failure` explains a failure to the guest and to the operator. `memory` says what the
//! guest's handles cost the host, and `fields` refuses too many headers.

mod credentials;
mod exchange;
mod failure;
pub(crate) mod fields;
mod memory;

use std::sync::Arc;
use std::time::Duration;

use http::{Method, Request, Response};
use http_body_util::BodyExt;
use tokio::sync::Semaphore;
use wasmtime::component::ResourceTable;
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};

use witling_protocol::origin::Origin;

use crate::context::{CallContext, Canned};
use crate::net::{Clients, Reach};
use crate::policy::address::is_allowed;
use crate::types::Reservation;
use credentials::Gathered;
use exchange::{Download, Exchange, Received, Upload};
use failure::{Failure, classify, reserved};

/// More than this fail at once. If they waited, it would be for their own guest.
const IN_FLIGHT_PER_CALL: usize = 32;

/// So that a crawler does not leave the host without descriptors.
const KEPT_ORIGINS_PER_CALL: usize = 16;

const MAX_METHOD: usize = 1024;

type Io = Box<dyn Future<Output = Result<(), Error>> + Send>;

/// One call's use of the network.
pub(crate) struct Egress {
    clients: Arc<Clients>,
    context: Arc<CallContext>,
    /// Closed when the call ends.
    slots: Arc<Semaphore>,
    /// Those whose connections are kept for later calls.
    origins: Vec<Origin>,
    memory: Reservation,
    /// Whether the guest has used `wasi:http` since `memory` was counted.
    is_stale: bool,
}

/// How a request may use what all calls share.
struct Share {
    /// A call's only request need not wait behind the many of other calls.
    queues: bool,
    keeps_connection: bool,
}

impl Egress {
    pub(crate) fn new(clients: Arc<Clients>, context: Arc<CallContext>) -> Self {
        Egress {
            memory: Reservation::for_guest(&context.host_memory, 0),
            is_stale: false,
            clients,
            context,
            slots: Arc::new(Semaphore::new(IN_FLIGHT_PER_CALL)),
            origins: Vec::new(),
        }
    }

    pub(crate) fn note_use(&mut self) {
        self.is_stale = true;
    }

    /// Counts the guest's requests and the handles in `table` against the host's total.
    pub(crate) fn count(&mut self, table: &mut ResourceTable) -> Result<(), crate::types::Error> {
        if !std::mem::take(&mut self.is_stale) {
            return Ok(());
        }
        let in_flight = IN_FLIGHT_PER_CALL - self.slots.available_permits();
        self.memory.resize(memory::held(table, in_flight))
    }

    fn share(&mut self, origin: Option<&Origin>) -> Share {
        let is_new = |origin: &&Origin| !self.origins.contains(origin);
        let new = origin.filter(is_new);
        let has_room = self.origins.len() < KEPT_ORIGINS_PER_CALL;
        self.origins.extend(new.filter(|_| has_room).cloned());
        Share {
            queues: self.slots.available_permits() < IN_FLIGHT_PER_CALL,
            keeps_connection: has_room || new.is_none(),
        }
    }
}

impl Drop for Egress {
    fn drop(&mut self) {
        self.slots.close();
    }
}

impl WasiHttpHooks for Egress {
    fn send_request(
        &mut self,
        request: Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Io,
    ) -> Box<dyn Future<Output = Result<(Response<WasiBody>, Io), Error>> + Send> {
        // The count of a request in flight has no room for a name of any length.
        if request.method().as_str().len() > MAX_METHOD {
            return Box::new(async { Err(Error::HttpRequestMethodInvalid) });
        }
        let clients = self.clients.clone();
        let options = options.unwrap_or_default();
        let origin = Origin::of(request.uri());
        let mut exchange = Exchange::new(self.context.clone(), request.method(), origin.as_ref());
        let request = request.map(|body| Upload::new(body, &exchange, self.slots.clone()));
        let share = self.share(origin.as_ref());
        let slot = self.slots.clone().try_acquire_owned();
        Box::new(async move {
            let sending = async {
                exchange.hold(slot.map_err(|_| {
                    let why =
                        format!("the call has {IN_FLIGHT_PER_CALL} requests in flight already");
                    Failure(Error::ConnectionLimitReached, why)
                })?);
                let why = "its URL has a user name or password, or no valid host";
                let origin =
                    origin.ok_or_else(|| Failure(Error::HttpRequestUriInvalid, why.into()))?;
                send(
                    request,
                    &origin,
                    &clients,
                    share,
                    options.connect_timeout,
                    &mut exchange,
                )
                .await
            };
            // This bound also covers the waits for a turn and for credentials.
            let connecting = options.connect_timeout.unwrap_or_default();
            let patience = options
                .first_byte_timeout
                .map(|first| first.saturating_add(connecting));
            let late = |_| {
                Err(Failure(
                    Error::HttpResponseTimeout,
                    "it did not answer in time".into(),
                ))
            };
            let patience = patience.unwrap_or(Duration::MAX);
            match tokio::time::timeout(patience, sending)
                .await
                .unwrap_or_else(late)
            {
                Ok(response) => {
                    exchange.answered(response.status());
                    let between = options.between_bytes_timeout;
                    let download = |body| Download::new(body, exchange, between).boxed_unsync();
                    Ok((response.map(download), Box::new(async { Ok(()) }) as Io))
                }
                Err(Failure(code, why)) => {
                    exchange.fail(why);
                    Err(code)
                }
            }
        })
    }

    /// The client sets it, from the origin that was checked.
    fn set_host_header(&mut self) -> bool {
        false
    }

    /// Each of a guest's bodies holds this much of the host's memory, twice.
    fn p2_outgoing_body_chunk_size(&mut self) -> usize {
        64 << 10
    }
}

async fn send(
    mut request: Request<Upload>,
    origin: &Origin,
    clients: &Clients,
    share: Share,
    connect_timeout: Option<Duration>,
    exchange: &mut Exchange,
) -> Result<Response<Received>, Failure> {
    let context = exchange.context().clone();
    // A tunnel would pass every later check, and an echo would show the credentials.
    let refused = [Method::CONNECT.as_str(), Method::TRACE.as_str(), "TRACK"];
    if refused
        .iter()
        .any(|name| name.eq_ignore_ascii_case(request.method().as_str()))
    {
        return Err(Failure(
            Error::HttpRequestMethodInvalid,
            "that method is never allowed".into(),
        ));
    }
    if !context.grant.is_declared(|needs| needs.has_host(origin)) {
        let why = "it is not among the hosts in the package's `needs`";
        return Err(Failure(Error::HttpRequestDenied, why.into()));
    }
    if let Some(canned) = &context.canned {
        return answer_from(canned, request, origin).await;
    }
    let exceptions = context.grant.network().admit(origin).ok_or_else(|| {
        let pattern = origin.pattern();
        let why = format!(
            "it is not granted; add `--allow-host {pattern}`, or \"{pattern}\" in allow_hosts"
        );
        Failure(Error::HttpRequestDenied, why)
    })?;
    // The connector asks the resolver only about names.
    if let Some(address) = origin
        .address()
        .filter(|&address| !is_allowed(address, &exceptions))
    {
        return Err(reserved(address));
    }

    let gathered = credentials::gather(origin, &context, clients).await;
    let Gathered { headers, replacing } = gathered.map_err(|why| {
        let told = format!("credential-unavailable: the credential for {origin} is not available");
        Failure(
            Error::InternalError(Some(told)),
            format!("its credential is not available: {why}"),
        )
    })?;
    if let Some(name) = headers
        .keys()
        .find(|&name| request.headers().contains_key(name) && !replacing.contains(name))
    {
        let why = format!("the request sets {name}, which a credential for {origin} sets");
        return Err(Failure(
            Error::InternalError(Some(format!("credential-header: {why}"))),
            why + "; to overwrite it, give the credential `replace = true`",
        ));
    }
    request.headers_mut().extend(headers);

    let path = request
        .uri()
        .path_and_query()
        .map_or("/", |path| path.as_str());
    // Anything else would run on into the origin.
    let uri = path
        .starts_with(['/', '?'])
        .then(|| format!("{origin}{path}").parse().ok());
    let invalid = || Failure(Error::HttpRequestUriInvalid, "its path is not valid".into());
    *request.uri_mut() = uri.flatten().ok_or_else(invalid)?;

    if share.queues
        && let Ok(permit) = clients.in_flight.clone().acquire_owned().await
    {
        exchange.hold(permit);
    }
    let reach = Reach {
        exceptions,
        keeps_connection: share.keeps_connection,
        connect_timeout,
    };
    let sent = clients
        .send(request.map(BodyExt::boxed_unsync), reach)
        .await;
    let response = sent.map_err(|error| classify(&*error).with_advice(clients))?;
    Ok(response.map(Received::Left))
}

async fn answer_from(
    canned: &Canned,
    mut request: Request<Upload>,
    origin: &Origin,
) -> Result<Response<Received>, Failure> {
    while let Some(Ok(_)) = request.body_mut().frame().await {}
    let url = format!(
        "{origin}{}",
        request
            .uri()
            .path_and_query()
            .map_or("/", |path| path.as_str())
    );
    let response = canned.take(request.method(), &url).ok_or_else(|| {
        let why = format!("no canned response is for {} {url:.500}", request.method());
        Failure(Error::ConnectionRefused, why)
    })?;
    Ok(response.map(|body| Received::Right(body.into())))
}
