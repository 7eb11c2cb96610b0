"""What reviewers learn of agents apart from cards: who is at work, who has finished, and what passed unasked."""
