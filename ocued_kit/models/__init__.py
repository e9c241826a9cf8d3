"""Networks, and the policy that is saved from them."""
