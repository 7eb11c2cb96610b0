"""Absences, group members and sign-ins."""
