"""Who the reviewers are right now: groups, absences and sign-ins."""
