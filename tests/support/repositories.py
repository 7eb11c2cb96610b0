"""Makes real Git repositories."""

import subprocess


def git(folder, *words):
    identity = "-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgSign=false"
    return subprocess.run(["git", "-C", folder, *identity, *words], check=True, capture_output=True, text=True).stdout


def commit(folder, *paths):
    git(folder, "add", "--force", "--all", "--", *paths)
    git(folder, "commit", "--message", "Change")
