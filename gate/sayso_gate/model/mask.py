"""What a reviewer sees in place of a secret. Whoever only draws it need not load the rules that find secrets."""

MASK = "⟦masked⟧"
