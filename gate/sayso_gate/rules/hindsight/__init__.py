"""Judges past requests again, from what history kept of them. What it kept too little of is never guessed."""
