//! `/healthz`, `/readyz` and `/metrics`.

use std::convert::Infallible;
use std::fmt::Write;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

/// The scheduler is unwell if its loop has not come round for this long.
const STUCK: Duration = Duration::from_secs(120);

/// The most connections at once, and how long each may last.
const CONNECTIONS: usize = 64;
const PATIENCE: Duration = Duration::from_secs(5);

/// What has happened since the start.
#[derive(Clone, Copy, Default)]
pub(super) struct Counts {
    pub(super) bound: usize,
    pub(super) failed: usize,
    pub(super) evicted: usize,
    pub(super) expired: usize,
}

/// What the scheduler last said of itself.
#[derive(Clone)]
pub(super) struct Health {
    pub(super) at: Instant,
    pub(super) in_sync: bool,
    pub(super) leads: bool,
    pub(super) counts: Counts,
    pub(super) gauges: [(&'static str, usize); 5],
}

impl Health {
    fn metrics(&self) -> String {
        let Counts { bound, failed, evicted, expired } = self.counts;
        let counters = [
            ("bindings_total", bound),
            ("failed_bindings_total", failed),
            ("evictions_total", evicted),
            ("expired_watches_total", expired),
        ];
        let states = [("in_sync", self.in_sync.into()), ("leader", self.leads.into())];
        counters.into_iter().chain(states).chain(self.gauges).fold(String::new(), |mut text, (name, value)| {
            let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
            let _ = writeln!(text, "# TYPE loadloom_{name} {kind}\nloadloom_{name} {value}");
            text
        })
    }

    fn answer(&self, path: &str) -> Response<String> {
        let (status, text) = match path {
            "/metrics" => (StatusCode::OK, self.metrics()),
            "/healthz" if self.at.elapsed() > STUCK => (StatusCode::SERVICE_UNAVAILABLE, "stuck\n".to_owned()),
            "/readyz" if !self.in_sync => {
                (StatusCode::SERVICE_UNAVAILABLE, "not in sync with the API server\n".to_owned())
            }
            "/healthz" | "/readyz" => (StatusCode::OK, "ok\n".to_owned()),
            _ => (StatusCode::NOT_FOUND, "there are /healthz, /readyz and /metrics\n".to_owned()),
        };
        let response = Response::builder().status(status).header("content-type", "text/plain; version=0.0.4");
        response.body(text).unwrap_or_default()
    }
}

pub(super) async fn serve(listener: TcpListener, health: Arc<Mutex<Health>>) {
    let slots = Arc::new(Semaphore::new(CONNECTIONS));
    while let Ok(slot) = Arc::clone(&slots).acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let health = Arc::clone(&health);
        let service = service_fn(move |request| {
            let response = health.lock().unwrap_or_else(PoisonError::into_inner).answer(request.uri().path());
            std::future::ready(Ok::<_, Infallible>(response))
        });
        tokio::spawn(async move {
            let connection = http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service);
            let _ = tokio::time::timeout(PATIENCE, connection).await;
            drop(slot);
        });
    }
}
