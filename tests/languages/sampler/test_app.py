import unittest
from dataclasses import replace

from trimtab import Access, Action, Kind
from trimtab.testing import GivenReview, decide

from app import Config, module


def sample(name):
    return {"apiVersion": "example.com/v1", "kind": "Sample", "metadata": {"name": name}}


def deployment(name, replicas, **labels):
    metadata = {"name": name, "labels": labels}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": {"replicas": replicas}}


def sized(size):
    metadata = {"name": "a", "namespace": "shop"}
    return {"apiVersion": "example.com/v1", "kind": "Sample", "metadata": metadata, "spec": {"size": size}}


def context_of(reconciled, **given):
    """What a module sees."""
    seen = []
    watcher = replace(module, reconcile=lambda cx, _: seen.append(cx))
    decide(watcher, Config("a"), reconciled, **given)
    return seen[0]


class Sampler(unittest.TestCase):
    def test_reads(self):
        others = [
            deployment("a", 1, app=""),
            deployment("b", 2, app="", tier="c"),
            deployment("c", 4, app="", tier="b"),
            deployment("d", 8, app="", skip=""),
            deployment("e", 16),
        ]
        self.assertEqual(decide(module, Config("a"), sample("count"), others=others).reason, "3 replicas")

    def test_random(self):
        with self.assertRaisesRegex(RuntimeError, "bind_random"):
            decide(module, Config("a"), sample("random"))

    def test_review_of_an_update(self):
        review = GivenReview(old_object=sized(8), username="alice")
        refusal, warning = decide(module, Config("a"), sized(4), review=review).violations
        message = "UPDATE by alice, from size 8"
        self.assertEqual(refusal.to_json(), {"rule": "no-shrinking", "message": message, "severity": "high"})
        self.assertEqual(warning.to_json(), {"rule": "reviewed", "message": message, "warn": True})

    def test_review_of_a_create_with_no_name(self):
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"generateName": "a-"}}
        cx = context_of(pod, review=GivenReview())
        review = cx.review
        self.assertEqual([cx.object.name, review.request["name"]], ["a-xxxxx", ""])
        self.assertEqual([review.operation, review.old_object, review.is_dry_run], ["CREATE", None, False])
        self.assertEqual([review.username, review.groups], ["test-user", ["system:authenticated"]])
        self.assertEqual(review.request["kind"], {"group": "", "version": "v1", "kind": "Pod"})
        self.assertEqual(cx.list(cx.object.kind), [cx.object])

    def test_review_with_a_given_request(self):
        review = GivenReview(old_object=sized(8), groups=["ops"], request={"dryRun": True})
        cx = context_of(sized(4), review=review, purpose="judge")
        self.assertEqual([cx.review.groups, cx.review.is_dry_run, cx.purpose], [["ops"], True, "judge"])
        self.assertEqual([cx.review.request["kind"]["group"], cx.review.request["namespace"]], ["example.com", "shop"])
        self.assertEqual([cx.object.name, cx.review.request["name"]], ["a", "a"])
        self.assertEqual(cx.get(cx.object.ref), sized(4))
        self.assertEqual(cx.list(cx.object.kind), [sized(4)])

    def test_options_have_the_hosts_keys(self):
        pods = Kind("v1", "Pod")
        plain = Access(pods).to_json()
        self.assertFalse({"pod_templates", "podTemplates"} & plain.keys())
        self.assertEqual(Access(pods, pod_templates=True).to_json(), {**plain, "podTemplates": True})
        self.assertEqual(Action.patch(pods.named(None, "a"), {}).final_write().options, {"final": True})
