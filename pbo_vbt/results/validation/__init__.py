"""Replaying the selection over other splits: a walk-forward, or those of any splitter."""
