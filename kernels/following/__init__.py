"""The score follower."""
