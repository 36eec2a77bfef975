"""The model: a `Family`, a `Response`, `Term`s, and the `Structure` that holds them together.

`assemble` makes a structure from a request and a table.
"""
