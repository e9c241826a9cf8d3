"""Write `held-out-rules`: python scripts/make_rules.py FOLDER."""

import sys

import numpy as np

import ocued_kit as ok
from ocued_kit.challenge.rule_followers import Rules
from ocued_kit.evaluation.population import Member, Meta
from ocued_kit.models.policy import PolicyCard

FOLLOWERS = {
    "cook": {  # These can make whole soups.
        "stubborn": Rules(),
        "roundabout": Rules(goes_round=1),
        "polite": Rules(goes_round=1, gives_way=1),
        "first-pot": Rules(only=1),
        "last-pot": Rules(only=-1, gives_way=1),
        "clockwise": Rules(circles=1),
        "anticlockwise": Rules(circles=-1, gives_way=1),
        "slow": Rules(slow=1),
        "doorway": Rules(idles=1),
        "untidy": Rules(litters=1, gives_way=1),
    },
    "helper": {
        "onions": Rules(plates=0),
        "polite-onions": Rules(plates=0, goes_round=1, gives_way=1),
        "plates": Rules(onions=0),
        "polite-plates": Rules(onions=0, goes_round=1, gives_way=1),
    },
}

if __name__ == "__main__":
    network = {"architecture": "rule-follower"}
    card = PolicyCard(env={}, view="grid", network=network, compact=True, held_out=True)
    members = {
        name: Member(ok.Policy(card, {"actor_rules": np.float32(rules)}), Meta(skill=skill))
        for skill, followers in FOLLOWERS.items()
        for name, rules in followers.items()
    }
    ok.Population(members).save(sys.argv[1])
