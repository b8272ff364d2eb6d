//! Small requests to servers that the operator named, such as a service of credentials.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderName, HeaderValue, Method, Request};
use http_body_util::{BodyExt, Full, Limited};
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;
use tokio::time::{Instant, timeout};
use url::Url;
use witling_protocol::Size;

use super::{Client, Clients, root_cause};
use crate::policy::{Service, header_name};
use crate::util::lock;

const PATIENCE: Duration = Duration::from_secs(10);
const MAX_ANSWER: Size = Size::kib(16);
const MAX_KEPT: usize = 4096;
const LONGEST_LIFETIME: f64 = 24.0 * 60.0 * 60.0;

type SharedAnswer = Arc<OnceCell<Kept>>;

#[derive(Default)]
pub(super) struct Operator {
    client: OnceCell<Client>,
    /// Requests that have the same question share one answer, and wait for it together.
    answers: Mutex<HashMap<(Url, String), SharedAnswer>>,
}

/// What a service of credentials is sent.
#[derive(Serialize)]
pub(crate) struct Question<'a> {
    pub(crate) subject: Option<&'a str>,
    pub(crate) token: Option<&'a str>,
    pub(crate) session: Option<&'a str>,
    pub(crate) package: &'a str,
    pub(crate) origin: &'a str,
}

#[derive(Deserialize)]
struct Answer {
    headers: BTreeMap<String, String>,
    #[serde(default)]
    expires_in: f64,
}

struct Kept {
    headers: Result<Vec<(HeaderName, String)>, String>,
    until: Instant,
}

impl Clients {
    /// Sends a POST if there is a `body`, and otherwise a GET. No error repeats what either side sent.
    pub(crate) async fn ask(
        &self,
        url: &str,
        headers: &[(String, String)],
        body: Option<Bytes>,
        limit: Size,
    ) -> Result<Bytes, String> {
        let mut request = Request::builder()
            .method(if body.is_some() {
                Method::POST
            } else {
                Method::GET
            })
            .uri(url);
        for (name, value) in headers {
            request = request.header(
                name,
                HeaderValue::try_from(value)
                    .map_err(|_| format!("{name} cannot have that value"))?,
            );
        }
        let body = Full::new(body.unwrap_or_default()).map_err(|never| match never {});
        let request = request
            .body(body.boxed_unsync())
            .map_err(|_| "its URL or a header's name is not valid")?;
        let exchange = async {
            let client = self
                .operator
                .client
                .get_or_init(|| self.for_operator())
                .await;
            let response = client
                .request(request)
                .await
                .map_err(|error| format!("it cannot be reached: {}", root_cause(&error)))?;
            if !response.status().is_success() {
                return Err(format!("it answered {}", response.status()));
            }
            let body = Limited::new(response.into_body(), limit.bytes())
                .collect()
                .await;
            Ok(body
                .map_err(|_| format!("its answer was cut off, or is larger than {limit}"))?
                .to_bytes())
        };
        timeout(PATIENCE, exchange)
            .await
            .map_err(|_| format!("it did not answer within {} s", PATIENCE.as_secs()))?
    }

    /// The headers that `service` gives for `question`, which are kept for as long as it allows.
    pub(crate) async fn credentials(
        &self,
        service: &Service,
        question: Question<'_>,
    ) -> Result<Vec<(HeaderName, String)>, String> {
        let question = serde_json::to_string(&question).expect("it has only text");
        let place = self
            .operator
            .place_for((service.url.clone(), question.clone()));
        let ask = async || match self.ask_service(service, question).await {
            Ok((headers, lifetime)) => Kept {
                headers: Ok(headers),
                until: Instant::now() + lifetime,
            },
            Err(why) => Kept {
                headers: Err(format!("the service of credentials failed: {why}")),
                until: Instant::now(),
            },
        };
        place.get_or_init(ask).await.headers.clone()
    }

    async fn ask_service(
        &self,
        service: &Service,
        question: String,
    ) -> Result<(Vec<(HeaderName, String)>, Duration), String> {
        let mut headers = vec![(CONTENT_TYPE.to_string(), "application/json".into())];
        for (name, secret) in &service.headers {
            headers.push((
                name.to_string(),
                secret.reveal().await.map_err(|why| why.to_string())?,
            ));
        }
        let answer = self
            .ask(
                service.url.as_str(),
                &headers,
                Some(question.into()),
                MAX_ANSWER,
            )
            .await?;
        // serde's own message could quote a secret.
        let answer: Answer = serde_json::from_slice(&answer).map_err(
            |_| r#"its answer is not {"headers": {NAME: VALUE}, "expires_in": SECONDS}"#,
        )?;
        let headers = answer
            .headers
            .into_iter()
            .map(|(name, value)| Ok((header_name(&name).map_err(|why| why.to_string())?, value)));
        Ok((
            headers.collect::<Result<_, String>>()?,
            Duration::from_secs_f64(answer.expires_in.clamp(0.0, LONGEST_LIFETIME)),
        ))
    }
}

impl Operator {
    fn place_for(&self, key: (Url, String)) -> Arc<OnceCell<Kept>> {
        let now = Instant::now();
        let is_fresh = |place: &OnceCell<Kept>| place.get().is_none_or(|kept| kept.until > now);
        let mut answers = lock(&self.answers);
        if let Some(place) = answers.get(&key).filter(|place| is_fresh(place)) {
            return place.clone();
        }
        if answers.len() >= MAX_KEPT {
            // Keeping half at most makes these sweeps rare.
            let mut room = MAX_KEPT / 2;
            answers.retain(|_, place| {
                is_fresh(place) && room.checked_sub(1).inspect(|left| room = *left).is_some()
            });
        }
        answers
            .entry(key)
            .insert_entry(Arc::default())
            .get()
            .clone()
    }
}
