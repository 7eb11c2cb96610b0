"""`sayso demo`: a tour and a drill, on a real gate and stand-in chats."""
