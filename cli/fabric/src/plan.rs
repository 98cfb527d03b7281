//! Which pairs run when. In a round no node has two partners, so pairs do not disturb each other.

use std::collections::HashSet;

/// A node's place in the host list.
pub type NodeId = usize;

/// Two nodes: the client, then the server.
pub type Ends = [NodeId; 2];

/// A round-robin tournament, made one round at a time.
///
/// The first two rounds pair each node with its neighbours in the host list, which likely share
/// its switch. The others come in a scrambled but fixed order, so the first few make a fair sample.
pub struct Tournament {
    /// Who sits where. With an odd count one seat is empty, and its partner rests.
    seats: Vec<Option<NodeId>>,
    order: Vec<usize>,
}

impl Tournament {
    /// Plans all pairs of `nodes`.
    pub fn new(nodes: &[NodeId]) -> Self {
        let count = nodes.len().next_multiple_of(2);
        let mut seats = vec![None; count];
        // Rounds 0 and 1 together form one cycle through all seats: seat the nodes along it.
        let mut seat = 0;
        for (step, &node) in nodes.iter().enumerate() {
            seats[seat] = Some(node);
            seat = opponent(seat, step % 2, count);
        }
        let mut order: Vec<usize> = (0..count.saturating_sub(1)).collect();
        if let Some(later) = order.get_mut(2..) {
            fastrand::Rng::with_seed(count as u64).shuffle(later);
        }
        Self { seats, order }
    }

    /// The rounds, in the order to run them.
    pub fn rounds(&self) -> impl ExactSizeIterator<Item = Vec<Ends>> {
        self.order.iter().map(|&round| {
            let pair = |seat| {
                let other = opponent(seat, round, self.seats.len());
                // Each pair once. The sides alternate, so that no node is always the client.
                let is_client = (seat < other) == (round % 2 == 0);
                is_client.then_some([self.seats[seat]?, self.seats[other]?])
            };
            (0..self.seats.len()).filter_map(pair).collect()
        })
    }
}

/// The circle method: seats that add up to twice the round meet; the one left meets the last seat.
fn opponent(seat: usize, round: usize, seats: usize) -> usize {
    let last = seats - 1;
    match seat {
        _ if seat == last => round,
        _ if seat == round => last,
        _ => (2 * round + last - seat) % last,
    }
}

/// Removes one round's worth of pairs from `waiting`, earliest first.
pub fn take_round(waiting: &mut Vec<Ends>) -> Vec<Ends> {
    let mut busy = HashSet::new();
    let mut round = Vec::new();
    waiting.retain(|&ends| {
        let must_wait = ends.iter().any(|node| busy.contains(node));
        if !must_wait {
            busy.extend(ends);
            round.push(ends);
        }
        must_wait
    });
    round
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rounds(count: usize) -> Vec<Vec<Ends>> {
        Tournament::new(&Vec::from_iter(0..count))
            .rounds()
            .collect()
    }

    fn sorted([a, b]: Ends) -> Ends {
        [a.min(b), a.max(b)]
    }

    #[test]
    fn every_pair_meets_once_in_the_fewest_rounds() {
        for count in 2..=41 {
            let rounds = rounds(count);
            assert_eq!(rounds.len(), count - 1 + count % 2);
            for round in &rounds {
                let nodes: HashSet<_> = round.iter().flatten().collect();
                assert_eq!((round.len(), nodes.len()), (count / 2, count / 2 * 2));
            }
            let pairs: HashSet<Ends> = rounds.concat().into_iter().map(sorted).collect();
            assert_eq!(pairs.len(), count * (count - 1) / 2);
        }
    }

    #[test]
    fn neighbours_meet_first() {
        for count in 3..=41 {
            let first: Vec<Ends> = rounds(count)[..2]
                .concat()
                .into_iter()
                .map(sorted)
                .collect();
            assert!((1..count).all(|node| first.contains(&[node - 1, node])));
        }
    }

    #[test]
    fn a_round_takes_each_node_once() {
        let mut waiting = vec![[0, 1], [2, 1], [2, 3], [0, 3]];
        assert_eq!(take_round(&mut waiting), [[0, 1], [2, 3]]);
        assert_eq!(waiting, [[2, 1], [0, 3]]);
    }
}
