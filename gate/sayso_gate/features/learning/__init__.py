"""What reviewers can see of, and do about, what the gate has learned."""
