//! Requests to the API server. The kube crate brings the kubeconfig, the credentials and TLS.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use futures_util::AsyncBufRead;
use hyper::{Method, Request};
use kube::config::{KubeConfigOptions, Kubeconfig};
use loadloom_live::Error;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// How long a reply may take.
const PATIENCE: Duration = Duration::from_secs(30);

/// Why a request failed.
#[derive(Clone, Debug)]
pub(super) struct Failure {
    /// The HTTP status, if the server answered.
    pub(super) status: Option<u16>,
    message: String,
}

impl Failure {
    pub(super) fn new(status: Option<u16>, message: impl fmt::Display) -> Self {
        Self { status, message: message.to_string() }
    }

    /// The error for a request without which the scheduler cannot begin.
    pub(super) fn fatal(&self, doing: &str) -> Error {
        let cure = match self.status {
            Some(401) => "check the credentials in the kubeconfig",
            Some(403) => "grant the roles in deploy/loadloom.yaml",
            _ => "check that `kubectl get nodes` works with this kubeconfig",
        };
        Error::run(format!("cannot {doing}: {self}"), cure)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// The innermost cause, since the outer ones only name the layers that it passed.
fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().map(ToString::to_string).unwrap_or_default()
}

impl From<kube::Error> for Failure {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::new(Some(status.code), status.message),
            other => Self::new(None, root_cause(&other)),
        }
    }
}

impl From<serde_json::Error> for Failure {
    fn from(error: serde_json::Error) -> Self {
        Self::new(None, format!("the reply cannot be read: {error}"))
    }
}

/// Gives up on a request after `limit`.
pub(super) async fn within<T, E: Into<Failure>>(
    limit: Duration,
    request: impl Future<Output = Result<T, E>>,
) -> Result<T, Failure> {
    let late = |_| Failure::new(None, format!("no reply in {} s", limit.as_secs()));
    tokio::time::timeout(limit, request).await.map_err(late)?.map_err(Into::into)
}

#[derive(Clone)]
pub(super) struct Client(kube::Client);

impl Client {
    /// A client and its server's address. Without a `kubeconfig`, it looks where kubectl does, and then in the pod.
    pub(super) async fn connect(kubeconfig: Option<&Path>, context: Option<&str>) -> Result<(Self, String), Error> {
        let unusable = |cause: String| {
            let place = kubeconfig.map_or("the kubeconfig".to_owned(), |path| path.display().to_string());
            Error::input(
                format!("{place}: {cause}"),
                "give a working file with --kubeconfig, or run inside the cluster",
            )
        };
        let options = KubeConfigOptions { context: context.map(str::to_owned), ..KubeConfigOptions::default() };
        let config = if kubeconfig.is_none() && context.is_none() {
            kube::Config::infer().await.map_err(|error| error.to_string())
        } else {
            let file = kubeconfig.map_or_else(Kubeconfig::read, Kubeconfig::read_from);
            let file = file.map_err(|error| unusable(root_cause(&error)))?;
            kube::Config::from_custom_kubeconfig(file, &options).await.map_err(|error| error.to_string())
        };
        let mut config = config.map_err(unusable)?;
        let agent = concat!("loadloom/", env!("CARGO_PKG_VERSION"));
        config.headers.push((hyper::header::USER_AGENT, hyper::header::HeaderValue::from_static(agent)));
        let server = config.cluster_url.to_string();
        Ok((Self(config.try_into().map_err(|error: kube::Error| unusable(error.to_string()))?), server))
    }

    fn request(method: Method, path: &str, body: Option<&Value>) -> Result<Request<Vec<u8>>, Failure> {
        let kind = if method == Method::PATCH { "application/strategic-merge-patch+json" } else { "application/json" };
        let request = Request::builder().method(method).uri(path).header("content-type", kind);
        request.body(body.map(Value::to_string).unwrap_or_default().into()).map_err(|error| Failure::new(None, error))
    }

    pub(super) async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Failure> {
        let text = within(PATIENCE, self.0.request_text(Self::request(Method::GET, path, None)?)).await?;
        Ok(serde_json::from_str(&text)?)
    }

    pub(super) async fn send(&self, method: Method, path: &str, body: &Value) -> Result<(), Failure> {
        within(PATIENCE, self.0.request_text(Self::request(method, path, Some(body))?)).await.map(drop)
    }

    pub(super) async fn stream(&self, path: &str) -> Result<impl AsyncBufRead + use<>, Failure> {
        within(PATIENCE, self.0.request_stream(Self::request(Method::GET, path, None)?)).await
    }
}
