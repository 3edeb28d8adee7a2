"""Checking a user's classes, recording what they depend on, and sending them to workers."""
