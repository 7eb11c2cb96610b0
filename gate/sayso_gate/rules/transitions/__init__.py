"""The rules of each transition, as pure functions from a request to the change that should be committed.

A step takes a `Context` and a request. It returns a `Change`, returns None if there is nothing to do, or raises a
`Refusal`. Its inputs may be out of date, so the change carries guards, which the commit checks against the database. If
one fails, the engine runs the step again. A step must therefore have no effect of its own.
"""
