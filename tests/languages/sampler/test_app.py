import unittest

from trimtab.testing import decide

from app import Config, module


def sample(name):
    return {"apiVersion": "example.com/v1", "kind": "Sample", "metadata": {"name": name}}


def deployment(name, replicas, **labels):
    metadata = {"name": name, "labels": labels}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": {"replicas": replicas}}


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
