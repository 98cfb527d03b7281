use std::cell::Cell;
use std::net::IpAddr;

use ib_rdma_lat::logic::client::retrying;
use ib_rdma_lat::logic::errno::Errno;
use ib_rdma_lat::logic::fault::{During, Fault, Stage};
use ib_rdma_lat::logic::link::{Answer, Clock};
use ib_rdma_lat::logic::route::{first_carried, resolve_address, ATTEMPT_MS};
use ib_rdma_lat::logic::units::MILLISECOND;

use crate::parse;

const TIMED_OUT: Fault = Fault::Call("resolving", Errno::ETIMEDOUT);

/// A stand-in whose time passes only in its sleeps.
#[derive(Default)]
struct Sleeper(Cell<u64>);

impl Clock for Sleeper {
    fn now(&self) -> u64 {
        self.0.get()
    }

    fn sleep(&self, nanoseconds: u64) {
        self.0.set(self.0.get() + nanoseconds);
    }

    fn check(&self) -> Result<(), Fault> {
        Ok(())
    }
}

/// The id that resolved, and how many were made.
fn resolve(answer: impl Fn(u32) -> Result<(), Fault>) -> (Result<u32, Fault>, u32) {
    let (clock, mut ids) = (Sleeper::default(), 0);
    let new_id = || {
        ids += 1;
        Ok(ids)
    };
    let outcome = resolve_address(&clock, &parse("role=server timeout=5"), new_id, |id| {
        clock.sleep(u64::from(ATTEMPT_MS) * MILLISECOND);
        answer(*id)
    });
    (outcome, ids)
}

#[test]
fn only_an_unanswered_attempt_is_repeated_and_only_until_the_timeout() {
    let third = |id| if id == 3 { Ok(()) } else { Err(TIMED_OUT) };
    assert_eq!(resolve(third), (Ok(3), 3));
    let unreachable = Err(Fault::Unreachable(Errno::EHOSTUNREACH));
    assert_eq!(resolve(|_| Err(TIMED_OUT)), (unreachable, 5));
    let refused = Fault::Call("resolving", Errno::EHOSTUNREACH);
    assert_eq!(resolve(|_| Err(refused)), (unreachable, 1));
}

#[test]
fn a_client_draws_another_port_while_tcp_holds_its_own_but_not_for_ever() {
    for (taken, draws, outcome) in [(3, 4, Ok(())), (99, 32, Err(Errno::EADDRINUSE))] {
        let mut drawn = 0;
        let connected = retrying(&Sleeper::default(), || {
            drawn += 1;
            if drawn > taken {
                return Ok(());
            }
            Answer::of_failure(Errno::EADDRINUSE)
                .map(drop)
                .during(Stage::Connect)
        });
        assert_eq!(connected.map_err(|failure| failure.fault.errno()), outcome);
        assert_eq!(drawn, draws);
    }
}

#[test]
fn a_request_that_siw_could_not_send_means_a_lost_connection() {
    assert_eq!(Fault::Completion(2).of_siw().errno(), Errno::ECONNRESET);
    assert_eq!(Fault::Completion(10).of_siw().errno(), Errno::EACCES);
}

#[test]
fn a_shortage_on_this_host_is_not_blamed_on_the_address() {
    for errno in [Errno::ENOMEM, Errno::ENOBUFS, Errno::ENFILE, Errno::EMFILE] {
        let fault = Fault::Call("binding", errno);
        assert_eq!([fault.of_bind(), fault.of_route()], [fault; 2]);
    }
    let fault = Fault::Call("binding", Errno::EADDRNOTAVAIL);
    assert_eq!(fault.of_bind(), Fault::Bind(Errno::EADDRNOTAVAIL));
    assert_eq!(fault.of_listener(), Fault::Bind(Errno::EADDRINUSE));
}

#[test]
fn an_address_on_an_excluded_device_explains_more_than_one_on_none() {
    let address = |index: usize| IpAddr::from([192, 0, 2, index as u8]);
    let search = |verdicts: &[Result<(), Fault>]| {
        let mut rest = verdicts.iter();
        first_carried((0..verdicts.len()).map(address), |_| *rest.next().unwrap())
    };
    let (none, excluded) = (Fault::NotCarried, Fault::OtherDevice);
    assert_eq!(search(&[]), Err(none));
    assert_eq!(search(&[Err(excluded), Err(none)]), Err(excluded));
    assert_eq!(search(&[Err(excluded), Ok(()), Ok(())]), Ok(address(1)));
}
