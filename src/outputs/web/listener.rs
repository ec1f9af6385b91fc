//! Accepts connections on a thread of its own, so that no client can hold up the poll.

use crate::outputs::web::Site;
use std::collections::VecDeque;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::AbortHandle;
use tokio::time::{sleep, timeout};

const MAX_CONNECTIONS: usize = 256;
const MAX_HEADER_BYTES: usize = 64 * 1024;
/// Left alone, the kernel holds megabytes for each client that does not read, and counts them as our memory.
const SEND_BUFFER_BYTES: u32 = 128 * 1024;
/// For the TLS handshake, for a request's headers, and between requests.
const CLIENT_PATIENCE: Duration = Duration::from_secs(10);
/// After this a connection is closed between requests, and after as long again even in the middle of one.
const CONNECTION_LIFE: Duration = Duration::from_secs(60);

/// Binds, and serves until the process ends.
pub fn start(site: Site) -> Result<SocketAddr> {
    let setup = site.setup();
    let wanted = setup.settings.web.listen;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(2).build()?;
    let bound = {
        let _inside = runtime.enter();
        bind(wanted)
    };
    let listener = match bound {
        Ok(listener) => listener,
        Err(error) => {
            // A plain drop would panic, since the caller is in a runtime too.
            runtime.shutdown_background();
            anyhow::bail!("cannot listen on {wanted}: {error}; stop what holds it, or choose another with --listen");
        }
    };
    let address = listener.local_addr()?;
    let thread = std::thread::Builder::new().name("web".into());
    thread.spawn(move || runtime.block_on(accept_forever(listener, site))).context("cannot start the listener")?;
    tracing::info!("listening on {}://{address}", if setup.access.tls.is_some() { "https" } else { "http" });
    if !setup.access.serves_reports(&setup.settings.web) {
        tracing::warn!("{address} is not loopback and no authentication is set, so only /metrics and /-/… are served");
    }
    Ok(address)
}

fn bind(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.set_send_buffer_size(SEND_BUFFER_BYTES)?;
    socket.bind(address)?;
    socket.listen(1024)
}

struct Connection {
    task: AbortHandle,
    /// Its latest request is for /metrics or a health route.
    is_monitoring: Arc<AtomicBool>,
}

async fn accept_forever(listener: TcpListener, site: Site) {
    let routes = super::routes(site.clone());
    let mut open: VecDeque<Connection> = VecDeque::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Most likely out of file descriptors, which passes.
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        open.retain(|connection| !connection.task.is_finished());
        // Turning the newcomer away would let idle clients lock Prometheus out, so the oldest makes room.
        if open.len() >= MAX_CONNECTIONS {
            let oldest = open.iter().position(|connection| !connection.is_monitoring.load(Relaxed));
            if let Some(evicted) = open.remove(oldest.filter(|&at| at < MAX_CONNECTIONS / 2).unwrap_or(0)) {
                evicted.task.abort();
            }
        }
        let is_monitoring = Arc::new(AtomicBool::new(false));
        let task = tokio::spawn(greet(stream, site.clone(), routes.clone(), is_monitoring.clone())).abort_handle();
        open.push_back(Connection { task, is_monitoring });
        tokio::task::yield_now().await;
    }
}

async fn greet(stream: TcpStream, site: Site, routes: Router, is_monitoring: Arc<AtomicBool>) {
    let _ = stream.set_nodelay(true);
    match site.setup().access.tls.clone() {
        None => serve(Box::new(stream), routes, is_monitoring).await,
        Some(tls) => {
            if let Ok(Ok(stream)) = timeout(CLIENT_PATIENCE, tls.accept(stream)).await {
                serve(Box::new(stream), routes, is_monitoring).await;
            }
        }
    }
}

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

async fn serve(stream: Box<dyn Stream>, routes: Router, is_monitoring: Arc<AtomicBool>) {
    let routes = TowerToHyperService::new(routes);
    let service = service_fn(move |request: hyper::Request<hyper::body::Incoming>| {
        is_monitoring.store(request.uri().path() == "/metrics" || request.uri().path().starts_with("/-/"), Relaxed);
        routes.call(request)
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(CLIENT_PATIENCE).max_buf_size(MAX_HEADER_BYTES);
    let mut connection = pin!(http.serve_connection(TokioIo::new(stream), service));
    if timeout(CONNECTION_LIFE, connection.as_mut()).await.is_err() {
        connection.as_mut().graceful_shutdown();
        let _ = timeout(CONNECTION_LIFE, connection).await;
    }
}
