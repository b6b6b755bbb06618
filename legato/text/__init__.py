"""Turns text, as people and language models write it, into segments that a talker can speak."""

from legato.text.reader import Reader
from legato.text.segmenter import Segmenter

__all__ = ["Reader", "Segmenter"]
