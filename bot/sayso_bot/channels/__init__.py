"""The chats: each platform in a folder of its own, and the cards and commands that they share."""
