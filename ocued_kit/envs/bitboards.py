"""Sets of cells as bits. A flood over these costs a small part of one over masks."""

import operator
from dataclasses import dataclass
from functools import reduce
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

WORD = 32


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Bitboard:
    """A set of flat indices, or an array of such sets."""

    words: list[Array]  # uint32[...] each. As one array, XLA would not vectorise over the sets.

    @classmethod
    def of(cls, mask: Array) -> "Bitboard":
        """From bool[..., cell]."""
        bits = mask.astype(jnp.uint32) << jnp.arange(mask.shape[-1], dtype=jnp.uint32) % WORD
        return cls([bits[..., at : at + WORD].sum(-1) for at in range(0, mask.shape[-1], WORD)])

    def __and__(self, other: "Bitboard") -> "Bitboard":
        return jax.tree.map(operator.and_, self, other)

    def __or__(self, other: "Bitboard") -> "Bitboard":
        return jax.tree.map(operator.or_, self, other)

    def __xor__(self, other: "Bitboard") -> "Bitboard":
        return jax.tree.map(operator.xor, self, other)

    def shifted(self, by: int) -> "Bitboard":
        """With `by` added to every index. It is from -32 to 32, and not 0."""
        words: list[Any] = [jnp.uint32(0), *self.words, jnp.uint32(0)]
        if by > 0:
            pairs = zip(words, self.words, strict=False)
            return Bitboard([word << by | below >> WORD - by for below, word in pairs])
        pairs = zip(self.words, words[2:], strict=True)
        return Bitboard([word >> -by | above << WORD + by for word, above in pairs])

    def any(self) -> Array:
        """bool[...]: which of the sets are not empty."""
        return reduce(operator.or_, self.words) != 0
