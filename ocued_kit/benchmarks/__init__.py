"""What `ocued bench` measures. Peers are timed in the same process, taking turns with the kit."""
