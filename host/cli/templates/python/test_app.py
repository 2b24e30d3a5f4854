import json
import unittest

from wit_world.imports import types

from app import Guest


def decide(labels):
    meta = {"name": "a", "namespace": "default", "uid": "u", "resourceVersion": "7", "labels": labels}
    config, standing = json.dumps({"team": "platform"}), types.Standing.ACTIVE
    request = types.Request("test", json.dumps({"metadata": meta}), None, standing, config, 0, [], [], None)
    return Guest().reconcile(request)


class Team(unittest.TestCase):
    def test_a_map_without_a_team_gets_one(self):
        (action,) = decide({}).actions
        self.assertEqual(json.loads(action.operation.value.value), {"metadata": {"labels": {"team": "platform"}}})

    def test_a_team_stays(self):
        self.assertEqual(decide({"team": "payments"}).actions, [])
