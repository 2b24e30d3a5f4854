//! Nothing is removed by accident.

use std::time::Duration;

use super::*;

const QUEUES: &str = "
reads: {list: {apiVersion: v1, kind: ConfigMap, name: list}}
rules:
  - name: queues
    when: reads.list != null
    forEach: reads.list.data.names.split(',')
    generate: {apiVersion: v1, kind: Service, metadata: {name: '${item}'}}";

const TTL: &str = "
rules:
  - name: expire
    deleteAt: timestamp(object.metadata.creationTimestamp) + duration(object.spec.ttl)";

fn services(cluster: &Fake) -> usize {
    cluster.all("Service").len()
}

#[test]
fn a_child_goes_when_its_rule_no_longer_gives_it_and_not_when_it_fails() {
    let (mut cluster, site) = site(QUEUES, json!({}));
    let list = cluster.put(config_map("list", json!({"names": "in,out"})));
    cluster.settle();
    assert_eq!(services(&cluster), 2);

    cluster.patch(&list, json!({"data": {"names": null}}));
    assert!(failure(&cluster, &site).contains("`names`"));

    cluster.patch(&list, json!({"data": {"names": "in"}}));
    assert_eq!(cluster.settle(), ["delete Service out"]);
}

#[test]
fn a_read_that_only_the_cache_lacks_prunes_nothing() {
    let (mut cluster, site) = site(QUEUES, json!({}));
    let list = cluster.put(config_map("list", json!({"names": "in"})));
    cluster.settle();

    let mut stale = cluster.clone();
    stale.delete(&list);
    let decision = stale.decide(&site).unwrap();
    cluster.execute(&decision);
    assert_eq!(services(&cluster), 1);
    stale.execute(&decision);
    assert_eq!(services(&stale), 0);
}

#[test]
fn a_when_that_is_no_boolean_is_an_error_and_not_false() {
    let (cluster, site) = site("when: object.spec.?on\nrules: []", json!({}));
    assert!(failure(&cluster, &site).contains("must give true or false"));
}

#[test]
fn a_rule_that_waits_keeps_its_children() {
    let rules = "
rules:
  - name: first
    readyWhen: object.spec.ready
    generate: {apiVersion: v1, kind: ConfigMap, metadata: {name: first}}
  - name: second
    after: [first]
    generate: {apiVersion: v1, kind: Service, metadata: {name: second}}";
    let (mut cluster, site) = site(rules, json!({"ready": false}));
    for (is_ready, count) in [(false, 0), (true, 1), (false, 1)] {
        cluster.patch(&site, json!({"spec": {"ready": is_ready}}));
        cluster.settle();
        assert_eq!(services(&cluster), count);
    }
}

#[test]
fn it_sleeps_until_the_time_of_deletion() {
    let (mut cluster, site) = site(TTL, json!({"ttl": "1h"}));
    let hour = Duration::from_secs(3600);
    assert_eq!(cluster.decide(&site).unwrap().plan.requeue, Some(hour));
    cluster.advance(hour);
    assert_eq!(cluster.settle(), ["delete Site one"]);
}

#[test]
fn a_ttl_that_was_just_extended_wins() {
    let (mut cluster, site) = site(TTL, json!({"ttl": "1h"}));
    cluster.advance(Duration::from_secs(3600));
    let deletion = cluster.decide(&site).unwrap();
    cluster.patch(&site, json!({"spec": {"ttl": "2h"}}));
    cluster.execute(&deletion);
    assert!(cluster.get(&site).is_some());
}

#[test]
fn so_does_one_in_an_object_that_was_read() {
    let rules = "reads: {lease: {apiVersion: v1, kind: ConfigMap, name: lease}}
rules: [{name: expire, deleteAt: timestamp(reads.lease.data.until)}]";
    let (mut cluster, site) = site(rules, json!({}));
    let lease = cluster.put(config_map(
        "lease",
        json!({"until": "2025-01-01T00:00:00Z"}),
    ));
    let deletion = cluster.decide(&site).unwrap();
    assert!(deletion.plan.reason.contains("deletes it"));
    cluster.patch(&lease, json!({"data": {"until": "2027-01-01T00:00:00Z"}}));
    cluster.execute(&deletion);
    assert!(cluster.get(&site).is_some());
}
