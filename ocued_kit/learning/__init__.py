"""The one learner: rollout, advantages and PPO. It knows no environment and no curriculum."""
