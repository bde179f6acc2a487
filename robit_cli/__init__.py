"""The `robit` command."""
