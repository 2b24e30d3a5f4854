import unittest

from trimtab.testing import decide

from app import Config, module


class Team(unittest.TestCase):
    def test_a_map_without_a_team_gets_one(self):
        config_map = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}
        (action,) = decide(module, Config(team="platform"), config_map).actions
        self.assertEqual(action.body, {"metadata": {"labels": {"team": "platform"}}})
