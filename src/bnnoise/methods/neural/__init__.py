"""What the torch methods share: one network, its gradient and its training loop."""
