//! What a peer sends: whatever is accepted must survive being sent again.

#![no_main]

use ib_rdma_lat::logic::fault::Refusal;
use ib_rdma_lat::logic::plan::Plan;
use ib_rdma_lat::logic::wire::Message;

fn padded<const N: usize>(data: &[u8]) -> [u8; N] {
    std::array::from_fn(|index| data.get(index).copied().unwrap_or(0))
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if let Ok(plan) = Plan::decode(&padded(data)) {
        assert_eq!(Plan::decode(&plan.encode()), Ok(plan));
    }
    if let Some(refusal) = Refusal::decode(&padded(data)) {
        assert_eq!(Refusal::decode(&refusal.encode()), Some(refusal));
    }
    if let Some(message) = Message::decode(&padded(data)) {
        assert_eq!(Message::decode(&message.encode()), Some(message));
    }
});
