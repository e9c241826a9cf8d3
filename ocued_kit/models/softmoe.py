"""The encoder `softmoe`, which follows the convolutions."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from ocued_kit.models.convolution import in_chunks


class SoftMoE(nn.Module):
    """A soft mixture of experts (Puigcerver et al., 2024), with the cells as its tokens."""

    experts: int
    slots: int  # For each expert.
    width: int = 64

    @nn.compact
    def __call__(self, tokens: Array) -> Array:
        """From [time, batch, token, feature] to [time, batch, token, width]."""
        features, xavier = tokens.shape[-1], nn.initializers.xavier_uniform
        router = self.param("router", xavier(), (features, self.experts, self.slots))
        kernel = self.param("kernel", xavier(batch_axis=0), (self.experts, features, self.width))
        bias = self.param("bias", nn.initializers.zeros, (self.experts, 1, self.width))
        router, kernel, bias = (x.astype(tokens.dtype) for x in (router, kernel, bias))

        def mix(tokens: Array) -> Array:
            affinity = tokens @ router.reshape(features, -1)  # [..., token, slot]
            dispatch, combine = nn.softmax(affinity, axis=-2), nn.softmax(affinity, axis=-1)
            slots = jnp.einsum("...ts,...tf->...sf", dispatch, tokens)
            slots = slots.reshape(*tokens.shape[:-2], self.experts, self.slots, features)
            answers = jnp.einsum("...esf,efw->...esw", slots, kernel) + bias
            return combine @ answers.reshape(*tokens.shape[:-2], -1, self.width)

        # All at once, the affinities of one of the paper's minibatches would take 3 GB of a GPU.
        on_cpu, on_gpu = (partial(in_chunks, mix, size=size) for size in (32, 2048))
        return jax.lax.platform_dependent(tokens, cpu=on_cpu, default=on_gpu)
