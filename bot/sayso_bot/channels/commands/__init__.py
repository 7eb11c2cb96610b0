"""The commands that a reviewer types in a chat. A channel proves who typed, and draws the answer."""
