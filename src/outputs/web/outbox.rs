//! Holds replies until their clients have read them. Writing never waits for a client, and memory stays bounded: when
//! there is no room, the reply that has gone unread for longest is cut off.

use std::io;
use std::sync::{Arc, Weak};
use std::task::Poll;
use std::time::Instant;

use axum::body::Body;
use bytes::Bytes;
use futures_util::stream;
use parking_lot::Mutex;
use tokio::sync::mpsc;

pub const PIECE_BYTES: usize = 60 * 1024;

pub struct Outbox {
    max_bytes: usize,
    replies: Mutex<Vec<Weak<Mutex<Unread>>>>,
}

struct Unread {
    /// None once the reply has been cut off.
    pieces: Option<mpsc::UnboundedReceiver<Bytes>>,
    bytes: usize,
    read_at: Instant,
}

/// The reply ends when this is dropped.
pub struct Writer<'a> {
    outbox: &'a Outbox,
    pieces: mpsc::UnboundedSender<Bytes>,
    unread: Weak<Mutex<Unread>>,
}

impl Outbox {
    pub const fn new(max_bytes: usize) -> Self {
        Self { max_bytes, replies: Mutex::new(Vec::new()) }
    }

    pub fn open(&self) -> (Writer<'_>, Body) {
        let (sender, receiver) = mpsc::unbounded_channel();
        let unread = Arc::new(Mutex::new(Unread { pieces: Some(receiver), bytes: 0, read_at: Instant::now() }));
        let writer = Writer { outbox: self, pieces: sender, unread: Arc::downgrade(&unread) };
        let mut replies = self.replies.lock();
        replies.retain(|reply| reply.strong_count() > 0);
        replies.push(Arc::downgrade(&unread));
        let pieces = stream::poll_fn(move |context| {
            let mut unread = unread.lock();
            // An error closes the connection, so that the client cannot take a part for the whole.
            let Some(pieces) = &mut unread.pieces else { return Poll::Ready(Some(Err("the client reads too slowly"))) };
            let piece = std::task::ready!(pieces.poll_recv(context));
            unread.bytes -= piece.as_ref().map_or(0, Bytes::len);
            unread.read_at = Instant::now();
            Poll::Ready(piece.map(Ok))
        });
        (writer, Body::from_stream(pieces))
    }

    /// The reply that is being written is spared, so that one of any size can be served.
    fn make_room(&self, spared: &Arc<Mutex<Unread>>) {
        let replies: Vec<_> = self.replies.lock().iter().filter_map(Weak::upgrade).collect();
        while replies.iter().map(|reply| reply.lock().bytes).sum::<usize>() > self.max_bytes {
            let others = replies.iter().filter(|reply| !Arc::ptr_eq(reply, spared) && reply.lock().bytes > 0);
            let Some(slowest) = others.min_by_key(|reply| reply.lock().read_at) else { return };
            let mut slowest = slowest.lock();
            slowest.pieces = None;
            slowest.bytes = 0;
            tracing::debug!("cut off a reply whose client reads too slowly");
        }
    }
}

impl Writer<'_> {
    /// False once the client has gone.
    pub fn send(&self, piece: Bytes) -> bool {
        let Some(unread) = self.unread.upgrade() else { return false };
        {
            let (mut unread, length) = (unread.lock(), piece.len());
            if self.pieces.send(piece).is_err() {
                return false;
            }
            unread.bytes += length;
        }
        self.outbox.make_room(&unread);
        true
    }
}

impl io::Write for Writer<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // A copy, since a slice would keep the whole alive for as long as the connection holds it.
        let piece = &bytes[..bytes.len().min(PIECE_BYTES)];
        if self.send(Bytes::copy_from_slice(piece)) { Ok(piece.len()) } else { Err(io::ErrorKind::BrokenPipe.into()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use futures_util::StreamExt;

    use super::*;

    #[tokio::test]
    async fn the_reply_that_is_not_being_read_makes_room() {
        let outbox = Outbox::new(6 * PIECE_BYTES);
        let reply = |pieces: usize| {
            let (mut writer, body) = outbox.open();
            writer.write_all(&vec![b'x'; pieces * PIECE_BYTES]).unwrap();
            body
        };
        let length = async |body| axum::body::to_bytes(body, usize::MAX).await.ok().map(|bytes| bytes.len());
        let (mut reading, deaf) = (reply(3).into_data_stream(), reply(3));
        reading.next().await.unwrap().unwrap();
        let newest = reply(3);
        assert_eq!(length(deaf).await, None);
        assert_eq!(length(Body::from_stream(reading)).await, Some(2 * PIECE_BYTES));
        assert_eq!(length(newest).await, Some(3 * PIECE_BYTES));
        assert_eq!(length(reply(9)).await, Some(9 * PIECE_BYTES));
    }
}
