"""The card that reviewers see, whatever the channel: its model, its wording, and how it is made to fit."""
