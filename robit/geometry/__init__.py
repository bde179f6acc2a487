"""Oriented boxes, and cutting or warping an image together with them."""
