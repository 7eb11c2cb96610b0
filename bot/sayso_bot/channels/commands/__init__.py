"""The commands that a reviewer types in a chat. A channel proves who typed, and draws the answer.

To add one, write a function from `Invocation` to `Notice`, and list it in `menu.MENU`. Both platforms, the help and
Telegram's menu take it from there. Text that a requester could have written belongs in the notice's `lines`, masked,
because every channel shows those as inert text.
"""
