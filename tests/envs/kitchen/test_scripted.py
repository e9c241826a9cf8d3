from helpers import level

import ocued_kit as ok
from ocued_kit.envs import kitchen

CORRIDORS = {
    "no way past": level("WWPWWWW", "OA   AW", "WWWWW W", "WX    B", "WWWWWWW"),
    "one siding": level("WPWWWWW", "OA   AX", "WWW WBW", "WWWWWWW"),
}


def test_two_scripted_chefs_solve_test_kitchens_handoffs_and_corridors(optimised):
    handoffs = {n: x for n, x in kitchen.validation_levels().items() if n.endswith(("-0", "-1"))}
    played = ok.evaluate("scripted", kitchen.test_levels() | handoffs | CORRIDORS, episodes=1)
    returns = played.set_index("level")["return"]
    assert returns.min() >= 60, returns
    assert returns[list(kitchen.test_levels())].min() >= 160, returns


def test_it_goes_round_a_partner_who_stands_still():
    played = ok.evaluate("scripted", ["asymm_advantages", "counter_circuit"], "stay", episodes=1)
    assert played["return"].min() >= 60, played
