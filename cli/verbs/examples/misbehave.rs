//! A client that breaks the rules, for testing a server in the lab (`tests/vm/untrusted-peer`).
//!
//! `misbehave ADDRESS:PORT CASE` prints what came of one misdeed.

use std::net::SocketAddr;

use ib_rdma_lat::logic::channel::Channel;
use ib_rdma_lat::logic::client::retrying;
use ib_rdma_lat::logic::fault::{During, Fault, Refusal, Stage};
use ib_rdma_lat::logic::link::{
    Answer, Area, Connection, Endpoint, Grant, Network, PrivateData, Remote, Request, Shape,
};
use ib_rdma_lat::logic::options::{Options, Poll};
use ib_rdma_lat::logic::plan::Plan;
use ib_rdma_lat::logic::units::SECOND;
use ib_rdma_lat::logic::wire::{Message, VERSION};

/// The size that every test announces. It ends in the middle of a page.
const SIZE: u32 = 3000;
/// Where the version stands in a connection request.
const VERSION_OFFSET: usize = 4;

type Outcome = Result<String, Fault>;

/// What the client does once it is connected.
#[derive(Clone, Copy)]
enum Deed<'a> {
    /// Greets properly, then makes a request of the buffer that the server offers.
    Access(&'a dyn Fn(Remote) -> Request),
    /// Greets properly, and holds the connection while it hands the buffer on.
    Lend(&'a dyn Fn(Remote) -> Outcome),
    /// Greets properly, and reads all of the buffer.
    Inspect,
    /// Sends this message in this many bytes, in place of the greeting.
    Greet(Message, u32),
    /// Greets properly, then sends this message.
    Follow(Message),
}

struct Client<N> {
    network: N,
    server: SocketAddr,
}

impl<N: Network> Client<N> {
    fn play(&self, case: &str) -> Outcome {
        let access =
            |op, request: &dyn Fn(Remote) -> Request| self.visit(op, Deed::Access(request));
        let write_to = |remote| access("write", &move |_| Request::Write(1, remote));
        let begin = |size| Message::Begin {
            size,
            marker: 0,
            messages: 0,
        };
        let hello = Message::Hello(Remote::default());
        match case {
            "write-last-byte" => access("write", &|at| Request::Write(1, moved(at, SIZE - 1))),
            "write-past-end" => access("write", &|at| Request::Write(1, moved(at, SIZE))),
            "write-before-start" => access("write", &|at| {
                let address = at.address - 1;
                Request::Write(1, Remote { address, ..at })
            }),
            "read-last-byte" => access("read", &|at| Request::Read(1, moved(at, SIZE - 1))),
            "read-past-end" => access("read", &|at| Request::Read(SIZE + 1, at)),
            "wrong-key" => access("write", &|at| {
                let key = at.key ^ 1;
                Request::Write(1, Remote { key, ..at })
            }),
            "key-of-another-client" => self.visit("write", Deed::Lend(&write_to)),
            "old-key" => {
                let old = std::cell::Cell::default();
                let keep = |remote| {
                    old.set(remote);
                    Ok(String::new())
                };
                self.visit("write", Deed::Lend(&keep))?;
                write_to(old.get())
            }
            "write-in-read-test" => access("read", &|at| Request::Write(1, at)),
            "atomic-in-read-test" => access("read", &Request::FetchAdd),
            "read-in-atomic-test" => access("fetch_add", &|at| Request::Read(1, at)),
            "write-in-atomic-test" => access("fetch_add", &|at| Request::Write(1, at)),
            "offer-in-send-test" => self.visit("send", Deed::Lend(&|at| Ok(format!("{at:x?}")))),
            "inspect" => self.visit("read", Deed::Inspect),
            "proper-greeting" => self.visit("write", Deed::Greet(hello, 64)),
            "short-greeting" => self.visit("write", Deed::Greet(hello, 10)),
            "long-greeting" => self.visit("write", Deed::Greet(hello, SIZE)),
            "greeting-out-of-order" => self.visit("write", Deed::Greet(begin(2), 64)),
            "second-greeting" => self.visit("write", Deed::Follow(hello)),
            "size-not-announced" => self.visit("write", Deed::Follow(begin(SIZE + 1))),
            "newer-version" => self.ask("write", |data| data[VERSION_OFFSET] = VERSION + 1, None),
            "short-request" => self.ask("write", |data| data[VERSION_OFFSET + 1..].fill(0), None),
            _ => Err(Fault::Unsupported("there is no such case")),
        }
    }

    fn visit(&self, op: &str, deed: Deed<'_>) -> Outcome {
        self.ask(op, |_| (), Some(deed))
    }

    /// Asks for a test of `op`, with a request that `spoil` may have changed.
    fn ask(&self, op: &str, spoil: fn(&mut PrivateData), deed: Option<Deed<'_>>) -> Outcome {
        let attempt = || self.ask_once(op, spoil, deed).during(Stage::Connect);
        retrying(&self.network, attempt).map_err(|failure| failure.fault)
    }

    fn ask_once(&self, op: &str, spoil: fn(&mut PrivateData), deed: Option<Deed<'_>>) -> Outcome {
        let size = if op == "fetch_add" { 8 } else { SIZE };
        let line = format!("role=loopback op={op} size={size}");
        let options = Options::parse(&line).map_err(|_| Fault::Unsupported("bad options"))?;
        let mut endpoint = self.network.resolve(self.server)?;
        let plan = Plan::new(&options, endpoint.port())?;
        let shape = Shape {
            datagram: false,
            sends: 16,
            receives: 16,
            outbound: 2 * SIZE,
            readable: false,
            inbound: 2 * SIZE,
            grant: if endpoint.port().iwarp {
                Grant::Write
            } else {
                Grant::Nothing
            },
            reads: u8::from(matches!(op, "read" | "fetch_add")),
        };
        let mut channel = Channel::new(endpoint.open(&shape)?, &shape, Poll::Yield, 120 * SECOND);
        channel.expect_greeting(&plan)?;
        let mut request = plan.encode();
        spoil(&mut request);
        match (channel.link.connect(&request)?, deed) {
            (Answer::Rejected(data), _) => Ok(format!("rejected {:?}", Refusal::decode(&data))),
            (Answer::Accepted(_), None) => Ok("accepted".into()),
            (Answer::Accepted(_), Some(deed)) => {
                channel.nudge_until_answered();
                commit(&mut channel, deed)
            }
        }
    }
}

fn moved(remote: Remote, bytes: u32) -> Remote {
    Remote {
        address: remote.address + u64::from(bytes),
        ..remote
    }
}

fn commit<C: Connection>(channel: &mut Channel<C>, deed: Deed<'_>) -> Outcome {
    match deed {
        Deed::Greet(message, len) => {
            channel.link.store(Area::Data, 0, &message.encode())?;
            channel.post_signalled(Request::Send(Area::Data, len))?;
            verdict(channel.receive())
        }
        Deed::Follow(message) => {
            greet(channel)?;
            verdict(exchange(channel, message))
        }
        Deed::Access(request) => {
            let remote = greet(channel)?;
            channel.post_signalled(request(remote))?;
            // iWARP completes a write before the peer has judged it, so only an answer shows.
            let begin = Message::Begin {
                size: 1,
                marker: 0,
                messages: 0,
            };
            verdict(channel.flush().and_then(|()| exchange(channel, begin)))
        }
        Deed::Lend(borrower) => borrower(greet(channel)?),
        Deed::Inspect => {
            let remote = greet(channel)?;
            channel.post_signalled(Request::Read(SIZE, remote))?;
            channel.flush()?;
            let mut bytes = [1; SIZE as usize];
            channel.link.load(Area::Data, 0, &mut bytes)?;
            let stale = bytes.iter().filter(|&&byte| byte != 0).count();
            Ok(format!("address={:#x} stale={stale}", remote.address))
        }
    }
}

fn greet<C: Connection>(channel: &mut Channel<C>) -> Result<Remote, Fault> {
    let Message::Welcome(remote, _) = exchange(channel, Message::Hello(Remote::default()))? else {
        return Err(Fault::Protocol("did not welcome us"));
    };
    channel.keep_receiving(Area::Control)?;
    Ok(remote)
}

fn exchange<C: Connection>(channel: &mut Channel<C>, message: Message) -> Result<Message, Fault> {
    channel.send(message)?;
    channel.receive()
}

/// Silence is neither: a server must answer or hang up.
fn verdict(answer: Result<Message, Fault>) -> Outcome {
    match answer {
        Ok(_) => Ok("answered".into()),
        Err(fault @ (Fault::Disconnected | Fault::Completion(_))) => {
            Ok(format!("cut off {fault:?}"))
        }
        Err(fault) => Err(fault),
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [server, case] = arguments.as_slice() else {
        return Err("usage: misbehave ADDRESS:PORT CASE".into());
    };
    let client = Client {
        network: rdmalat_verbs::network("role=loopback timeout=120")?,
        server: server.parse()?,
    };
    let outcome = client.play(case).map_err(|fault| format!("{fault:?}"))?;
    println!("{outcome}");
    Ok(())
}
