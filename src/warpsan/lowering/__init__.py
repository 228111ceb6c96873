"""Turns a PTX entry into one flat, ordered instruction list, with the static facts the engine needs."""
