"""Clients' sessions, their utterances, and the turns in which those are spoken."""
