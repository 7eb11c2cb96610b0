"""What the gate sends to chats, and takes from them: cards, buttons, notices and reminders."""
