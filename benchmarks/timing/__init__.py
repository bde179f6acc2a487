"""Everything that users call, timed beside its floor."""
