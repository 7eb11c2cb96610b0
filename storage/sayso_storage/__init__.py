"""All SQL, the typed records, the migration runner and the embedded Postgres.

Actions and history are stored encrypted. Someone with `psql` or a backup sees the length of each ciphertext, and
only this in the clear:

- Of a request: its id, requester, status and reason, route, stage, version, times, and whether policy or learning
  settled it. While it is pending, also its tool and whether it is risky; these two stay in the inbox's counts until
  the requester asks for something of a new kind. Keyed hashes show which requests share a workflow or an action.
- Of an audit event: its id, position, time, kind, request id, a salted commitment, and whether a chat refused a card
  for good.
- Of a decision: the request id, reviewer, requester, tool, verb, time, seconds taken, and whether the risk was high.
- Of learning's entry: the request id, reviewer, requester, tool, kind, the pattern's family and keyed hash, the time,
  and a grant's end.
- Of a delivery that waits: the request id, requester, the chat or the callback's origin, and the last failure. A
  notice also shows its reviewer, and one of learning its tool.
- Of a call's result or a question's answer: its size for an hour. Until retention or erasure, also the request id,
  the time, and whether an MCP client has received it.
- Of an agent's run: the requester, the keyed hash of its workflow, and times.
- Of people and chats: the ids of chats, messages and group members, absences, who is signed in until when, and the
  time and zone of each daily digest.
"""
