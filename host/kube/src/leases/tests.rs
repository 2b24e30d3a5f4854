//! Replicas on a virtual clock, against a server that holds only Leases.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use tokio::time::Instant;
use trimtab_model::schema::Catalog;
use trimtab_model::{Key, Object, RefusalKind, Reply, Request, Verb, write};

use super::candidate::{Candidate, Round};
use super::shards::Shards;

/// A holder may write for 8 of these seconds.
const LEASE_SECONDS: u64 = 12;

#[derive(Default)]
struct Server {
    leases: BTreeMap<Key, Object>,
    revision: u64,
}

impl Server {
    fn send(&mut self, request: &Request) -> Reply {
        let current = self.leases.get(&request.target);
        if let Some(cause) = request.guard.broken_by(current) {
            return Err(RefusalKind::Conflict.because(cause));
        }
        if let Verb::Delete(_) = request.verb {
            self.leases.remove(&request.target);
            return Ok(None);
        }

        let info = Catalog::default().get(&request.target.kind);
        let current = current.map(Object::whole);
        let mut body = write::perform(&info, current.as_ref(), request)?.object;
        self.revision += 1;
        body["metadata"]["resourceVersion"] = self.revision.to_string().into();

        let lease = Object::new("", body).unwrap();
        self.leases.insert(request.target.clone(), lease.clone());
        Ok(Some(lease))
    }
}

struct Replica {
    candidate: Candidate,
    /// Its own monotonic clock.
    now: Instant,
    /// How far that clock moves in one true second.
    second: Duration,
    wall_time: Timestamp,
    is_connected: bool,
    has_plans_in_flight: bool,
}

#[derive(Default)]
struct Group {
    server: Server,
    replicas: BTreeMap<&'static str, Replica>,
}

impl Group {
    /// Replicas that have joined one after the other, and have shared the shards out.
    fn settled(names: &[&'static str], shard_count: usize) -> Self {
        let mut group = Self::default();
        for name in names {
            group.join(name, shard_count);
            group.run(5);
        }
        group
    }

    fn join(&mut self, name: &'static str, shard_count: usize) {
        self.join_with_duration(name, shard_count, LEASE_SECONDS);
    }

    fn join_with_duration(&mut self, name: &'static str, shard_count: usize, seconds: u64) {
        let duration = Duration::from_secs(seconds);
        let replica = Replica {
            candidate: Candidate::new("system", "host", name, shard_count, duration),
            now: Instant::now(),
            second: Duration::from_secs(1),
            wall_time: "2025-01-01T00:00:00Z".parse().unwrap(),
            is_connected: true,
            has_plans_in_flight: false,
        };
        self.replicas.insert(name, replica);
    }

    fn replica(&mut self, name: &str) -> &mut Replica {
        self.replicas.get_mut(name).unwrap()
    }

    fn list(&mut self, name: &str) {
        let leases = self.server.leases.values().cloned().collect();
        let replica = self.replica(name);
        replica.candidate.observe(leases, replica.now);
    }

    fn plan(&mut self, name: &str) -> Round {
        self.list(name);
        let replica = self.replica(name);
        replica.candidate.plan_round(replica.now, replica.wall_time)
    }

    fn send(&mut self, name: &str, round: &Round) {
        for request in round.deletes.iter().chain(&round.releases) {
            let _ = self.server.send(request);
        }
        for claim in &round.claims {
            let reply = self.server.send(&claim.request);
            self.replica(name)
                .candidate
                .handle_claim_reply(claim, &reply);
        }
        let _ = self.server.send(&round.heartbeat);
        self.assert_no_shard_has_two_writers();
    }

    fn leave(&mut self, name: &str) {
        self.replica(name).candidate.stop_writing();
        self.list(name);
        let replica = self.replica(name);
        replica.is_connected = false;
        for request in replica.candidate.plan_departure(replica.now) {
            self.server.send(&request).unwrap();
        }
    }

    fn pass_time(&mut self, seconds: u32) {
        for replica in self.replicas.values_mut() {
            replica.now += replica.second * seconds;
            replica.wall_time += replica.second * seconds;
        }
    }

    /// After each second, every connected replica has a round.
    fn run(&mut self, seconds: u64) {
        let names: Vec<_> = self.replicas.keys().copied().collect();
        for _ in 0..seconds {
            self.pass_time(1);
            for name in &names {
                let replica = self.replica(name);
                replica
                    .candidate
                    .shards()
                    .drain(|_| !replica.has_plans_in_flight);
                if replica.is_connected {
                    let round = self.plan(name);
                    self.send(name, &round);
                }
            }
        }
    }

    fn active(&self, name: &str) -> Vec<usize> {
        let replica = &self.replicas[name];
        Vec::from_iter(replica.candidate.shards().active_at(replica.now))
    }

    fn may_write(&self, name: &str, shard: usize) -> bool {
        let replica = &self.replicas[name];
        let deadline = replica.candidate.shards().deadline(shard);
        deadline.is_some_and(|deadline| deadline > replica.now)
    }

    fn assert_no_shard_has_two_writers(&self) {
        let mut writers = BTreeMap::new();
        for (name, replica) in &self.replicas {
            for shard in 0..replica.candidate.shards().count {
                if self.may_write(name, shard)
                    && let Some(other) = writers.insert(shard, name)
                {
                    panic!("both {other} and {name} may write for shard {shard}");
                }
            }
        }
    }
}

#[test]
fn a_lone_replica_acquires_every_shard_in_its_first_round() {
    let mut group = Group::default();
    group.join("a", 2);
    assert!(group.active("a").is_empty());

    group.run(1);
    assert_eq!(group.active("a"), [0, 1]);

    // Replicas of other releases look for these names.
    let names: Vec<_> = group.server.leases.keys().map(|key| &*key.name).collect();
    assert_eq!(
        names,
        ["host-replica-a", "host-shard-0-of-2", "host-shard-1-of-2"]
    );
}

#[test]
fn a_lease_that_is_renewed_stays_with_its_holder() {
    let mut group = Group::settled(&["b", "a"], 1);
    for _ in 0..5 * LEASE_SECONDS {
        group.run(1);
        assert_eq!(group.active("b"), [0]);
    }
}

#[test]
fn a_holder_that_cannot_renew_stops_after_two_thirds_of_the_lease() {
    let mut group = Group::settled(&["a"], 1);
    group.replica("a").is_connected = false;

    group.run(7);
    assert_eq!(group.active("a"), [0]);
    group.run(1);
    assert!(group.active("a").is_empty());
}

#[test]
fn a_slow_renewal_counts_from_before_it_was_sent() {
    let mut group = Group::settled(&["a"], 1);
    let round = group.plan("a");
    group.pass_time(9);
    group.send("a", &round);
    assert!(!group.may_write("a", 0));
}

#[test]
fn a_lease_is_taken_over_once_it_has_been_seen_unchanged_for_its_duration() {
    let mut group = Group::settled(&["a", "b"], 1);
    group.replica("a").is_connected = false;

    group.run(LEASE_SECONDS - 1);
    assert!(group.active("b").is_empty());
    group.run(1);
    assert_eq!(group.active("b"), [0]);

    let mut names = group.server.leases.keys().map(|key| &*key.name);
    assert!(names.all(|name| name != "host-replica-a"));
}

#[test]
fn a_lease_expires_by_its_holders_duration() {
    let mut group = Group::settled(&["a"], 1);
    group.replica("a").is_connected = false;
    group.join_with_duration("b", 1, 3);

    group.run(LEASE_SECONDS);
    assert!(group.active("b").is_empty());
    group.run(1);
    assert_eq!(group.active("b"), [0]);
}

#[test]
fn of_two_replicas_that_claim_at_once_only_one_wins() {
    let mut released = Group::settled(&["earlier"], 1);
    released.leave("earlier");

    for mut group in [Group::default(), released] {
        group.join("a", 1);
        group.join("b", 1);
        let round_of_a = group.plan("a");
        let round_of_b = group.plan("b");

        group.send("a", &round_of_a);
        group.send("b", &round_of_b);
        assert_eq!(group.active("a"), [0]);
        assert!(group.active("b").is_empty());
    }
}

#[test]
fn a_wrong_wall_clock_neither_hastens_nor_delays_a_takeover() {
    for hours in [-24, 24] {
        let mut group = Group::settled(&["a", "b"], 1);
        group.replica("a").wall_time += SignedDuration::from_hours(hours);
        group.run(2 * LEASE_SECONDS);
        assert_eq!(group.active("a"), [0]);

        group.replica("a").is_connected = false;
        group.run(LEASE_SECONDS);
        assert_eq!(group.active("b"), [0]);
    }
}

#[test]
fn a_holder_whose_clock_runs_slow_still_stops_before_the_takeover() {
    let mut group = Group::settled(&["a", "b"], 1);
    group.replica("a").second = Duration::from_millis(700);
    group.replica("a").is_connected = false;

    group.run(LEASE_SECONDS);
    assert_eq!(group.active("b"), [0]);
    assert!(!group.may_write("a", 0));
}

#[test]
fn a_paused_holder_cannot_renew_a_lease_that_it_has_lost() {
    let mut group = Group::settled(&["a", "b"], 1);
    let late_round = group.plan("a");
    group.replica("a").is_connected = false;
    group.run(LEASE_SECONDS);

    group.send("a", &late_round);
    group.replica("a").is_connected = true;
    group.run(5);
    assert_eq!(group.active("b"), [0]);
    assert!(!group.may_write("a", 0));
}

#[test]
fn a_holder_that_finds_another_name_in_its_lease_stops_at_once() {
    let mut group = Group::settled(&["a"], 1);
    let key = group.plan("a").claims[0].request.target.clone();
    let patch = serde_json::json!({"spec": {"holderIdentity": "someone"}});
    let edit = Request::new("kubectl", key, Verb::MergePatch(patch));
    group.server.send(&edit).unwrap();

    group.run(1);
    assert!(!group.may_write("a", 0));
}

#[test]
fn a_replica_that_joins_gets_the_surplus_once_its_plans_have_ended() {
    let mut group = Group::settled(&["a"], 4);
    group.replica("a").has_plans_in_flight = true;
    group.join("b", 4);

    group.run(2 * LEASE_SECONDS);
    assert_eq!(group.active("a"), [0, 1]);
    assert!(group.may_write("a", 2) && group.may_write("a", 3));
    assert!(group.active("b").is_empty());

    group.replica("a").has_plans_in_flight = false;
    group.run(1);
    assert_eq!(group.active("a"), [0, 1]);
    assert_eq!(group.active("b"), [2, 3]);
}

#[test]
fn only_the_shards_of_a_replica_that_leaves_move_and_without_a_wait() {
    let mut group = Group::settled(&["a", "b", "c"], 6);
    assert_eq!(group.active("a"), [0, 1]);
    assert_eq!(group.active("b"), [3, 4]);
    assert_eq!(group.active("c"), [2, 5]);

    group.leave("c");
    group.run(1);
    assert_eq!(group.active("a"), [0, 1, 2]);
    assert_eq!(group.active("b"), [3, 4, 5]);

    let members = group.replica("a").candidate.shards().members();
    assert_eq!(members, BTreeSet::from(["a".into(), "b".into()]));
}

#[test]
fn every_object_has_exactly_one_owner() {
    let names = ["a", "b", "c", "d"];
    for shard_count in [1, 3, 8] {
        for size in 1..=names.len() {
            let group = Group::settled(&names[..size], shard_count);
            for number in 0..30 {
                let mut owners = Vec::new();
                for (name, replica) in &group.replicas {
                    let shard = replica
                        .candidate
                        .shards()
                        .of("module", &format!("team-{number}"));
                    if group.active(name).contains(&shard) {
                        owners.push(name);
                    }
                }
                assert_eq!(owners.len(), 1, "{size} replicas, {shard_count} shards");
            }
        }
    }
}

#[test]
fn a_replica_with_another_shard_count_waits_for_the_old_ones_to_go() {
    let mut group = Group::settled(&["a"], 2);
    group.join("b", 3);
    group.run(2 * LEASE_SECONDS);
    assert!(group.active("b").is_empty());

    group.leave("a");
    group.run(1);
    assert_eq!(group.active("b"), [0, 1, 2]);
}

#[test]
fn objects_fall_into_the_shards_that_released_versions_choose() {
    let shards = Shards::new(16);
    assert_eq!(shards.of("workload", "default"), 0);
    assert_eq!(shards.of("workload", "team-a"), 8);
    assert_eq!(shards.of("rules", ""), 3);
    assert_eq!(Shards::new(7).of("workload", "default"), 5);
}
