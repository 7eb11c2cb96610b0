"""What people touch: the chat channels, the cards, the inbox, the command line, and the wiring of the process."""
