"""Keeps secrets off cards, and out of history.

The names, formats and programs that mark a secret are listed in `table/`. How much is hidden depends on the name: any
literal value under `password`, anything but plain words under `token`, `secret` or `auth`, and only what looks random
under `key` or `signature`.

A declared secret is masked wherever the request repeats it. So is a guess that looks random, except where it says what
runs or what is acted on. A guessed plain word does not spread, so `password: "production"` hides nothing else.

A reviewer's comment and an outcome's note keep their plain words, but lose any password of the request that is more
than one or two plain words. They and the `workflow` are compared with the action's shorter arguments (8 KiB in all) and
the first 8 KiB of its summary, evidence and impact, for as long as the gate holds the action.
"""
