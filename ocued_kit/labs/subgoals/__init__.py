"""Sub-goals from a language model, and a teacher for them (after LgTS, Shukla et al., 2023)."""

from ocued_kit.labs.subgoals.asking import ask, prompt
from ocued_kit.labs.subgoals.drawing import draw_graph
from ocued_kit.labs.subgoals.errands import SubgoalKitchen
from ocued_kit.labs.subgoals.graph import Graph
from ocued_kit.labs.subgoals.predicates import PREDICATES
from ocued_kit.labs.subgoals.teacher import Teacher, edge_states, following, learned_path

__all__ = [
    "PREDICATES",
    "Graph",
    "SubgoalKitchen",
    "Teacher",
    "ask",
    "draw_graph",
    "edge_states",
    "following",
    "learned_path",
    "prompt",
]
